//! `validate-trace` and `check-schema` on recovery logs, run as a process.
#![cfg(feature = "recovery")]

mod input;
mod limits;
#[cfg(feature = "schema")]
mod schema;
mod waiting;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_stepwell");
const NODES: [&str; 3] = ["a.out", "b.out", "c.out"];

/// The text of each node's log in a sample run.
fn sample(name: &str) -> [String; 3] {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/recovery").join(name);
    NODES.map(|node| fs::read_to_string(folder.join(node)).unwrap())
}

/// A folder to run in.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn with(logs: [impl AsRef<[u8]>; 3]) -> Self {
        let folder = Self::new();
        NODES.iter().zip(logs).for_each(|(name, log)| folder.write(name, log));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn start(&self, arguments: &str) -> Child {
        let mut command = Command::new(BINARY);
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    fn run(&self, arguments: &str) -> Answer {
        finish(self.start(arguments))
    }

    /// Validates `paths` as they are.
    fn validate(&self, paths: &str) -> Answer {
        self.run(&format!("validate-trace --format json --wait-ms 0 {paths}"))
    }

    /// Runs a shell script, in which `stepwell` is the binary.
    #[cfg(unix)]
    fn shell(&self, script: &str) -> Answer {
        let script = format!("stepwell() {{ \"$STEPWELL\" \"$@\"; }}\n{script}");
        let mut command = Command::new("sh");
        command.args(["-c", &script]).env("STEPWELL", BINARY).current_dir(&self.0);
        command.output().unwrap().into()
    }
}

#[derive(Debug)]
struct Answer {
    status: i32,
    out: String,
    err: String,
}

fn finish(child: Child) -> Answer {
    child.wait_with_output().unwrap().into()
}

impl From<Output> for Answer {
    fn from(output: Output) -> Self {
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { status: output.status.code().expect("no signal ended it"), out, err }
    }
}

impl Answer {
    fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }

    /// It is the answer for the whole of the `quorum` sample.
    #[track_caller]
    fn assert_valid(&self) {
        let report = self.json();
        let counts = (report["actions"].as_u64(), report["observations"].as_u64());
        assert_eq!((self.status, counts), (0, (Some(26), Some(62))), "{self:?}");
    }

    #[track_caller]
    fn assert_fails(&self, verdict: &str, rule: &str) {
        let report = self.json();
        let answer = (self.status, report["verdict"].as_str(), report["error"]["rule"].as_str());
        assert_eq!(answer, (1, Some(verdict), Some(rule)), "{self:?}");
    }

    #[track_caller]
    fn assert_error(&self, words: &str) {
        assert!(self.status == 2 && self.out.is_empty() && self.err.contains(words), "{self:?}");
    }
}

#[test]
fn ccfs_harness_needs_no_subcommand() {
    let answer = Folder::with(sample("quorum")).run("--participants 3 a.out b.out c.out");
    let counts = "replayed 26 actions and 62 observations of 3 participants\n";
    assert!(answer.status == 0 && answer.out.starts_with(counts), "{answer:?}");
}

#[test]
fn bad_arguments_are_errors() {
    let folder = Folder::with(sample("quorum"));
    folder.validate("--participants 0 .").assert_error("--participants");
    folder.validate("--protocol raft .").assert_error("unknown protocol \"raft\"");
    folder.validate("").assert_error("<PATH>");
}

#[test]
fn a_failure_is_also_given_as_junit_and_as_a_page() {
    let folder = Folder::with(sample("wrong-choice"));
    folder.validate("--junit report.xml --html run.html .").assert_fails("invalid", "replay");
    let [junit, page] =
        ["report.xml", "run.html"].map(|it| fs::read_to_string(folder.path(it)).unwrap());
    assert!(junit.contains("failures=\"1\"") && junit.contains("b.out:8"), "{junit}");
    assert!(page.contains("The trace is invalid") && page.contains("gossip 2.104"));
}

#[test]
fn the_trace_level_logs_each_step_once() {
    let answer = Folder::with(sample("quorum")).validate("--log-level trace .");
    assert_eq!(answer.err.lines().filter(|line| line.starts_with("TRACE")).count(), 3 + 26);
    assert!(answer.err.contains("node b: receive from a: vote; opening by quorum"), "{answer:?}");
}
