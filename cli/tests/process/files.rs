//! No user's file is lost, no earlier pass outlives a failed job, and paths stay text.
#![cfg(unix)]

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use crate::{BINARY, Finished, Sandbox, root};

const PASS: &str = "simulate --protocol recovery --scenario quorum --seed 1";

impl Sandbox {
    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs a script in which `pass` is a job that passes.
    fn shell(&self, script: &str) -> Finished {
        let script = format!("pass() {{ \"$0\" {PASS} \"$@\"; }}\n{script}");
        let mut command = Command::new("sh");
        command.args(["-ec", &script, BINARY]).current_dir(&self.0).output().unwrap().into()
    }

    #[track_caller]
    fn refuses(&self, arguments: &str, cause: &str) {
        let Finished { status, err, .. } = self.run(arguments);
        assert!(status == 2 && err.contains(cause), "{arguments}: {err}");
    }
}

#[test]
fn a_report_replaces_no_file_of_the_users_even_behind_a_link() {
    for (name, text) in [
        ("pom.xml", "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<project>stepwell</project>"),
        ("other.xml", "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"pytest\" >"),
        ("index.html", "<!doctype html>\n<html lang=\"en\">\n<title>✓ Passed: Stepwell</title>"),
        ("a.out", "the only copy"),
        ("begun.log", ""),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write(name, text);
        symlink(name, sandbox.path("link")).unwrap();
        for command in
            [&format!("{PASS} --html"), "validate-trace . --junit", "check-schema . --junit"]
        {
            for path in [name, "link", &format!("none/../{name}"), &format!("{name}/.")] {
                sandbox.refuses(&format!("{command} {path}"), "is not an earlier report");
                sandbox.refuses(&format!("{command} {path} --mistake"), "unexpected argument");
            }
        }
        sandbox.refuses(&format!("{PASS} --junit {name}/"), "is a directory");
        assert_eq!(sandbox.read(name), text);
    }
}

#[test]
fn an_earlier_report_or_an_empty_file_is_replaced_and_a_link_to_it_stays() {
    let stored = |name| fs::read_to_string(root().join("fixtures/formats").join(name)).unwrap();
    for earlier in [stored("junit-0.1.0.xml"), stored("page-0.1.0-head.html"), String::new()] {
        let sandbox = Sandbox::new();
        sandbox.write("report", &earlier);
        symlink("report", sandbox.path("link")).unwrap();
        for (arguments, status, start) in [
            (&*format!("{PASS} --html link"), 0, "<!doctype"),
            (
                "simulate --seeds 0..99 --fail-fast --no-shrink --bug double-tick --html link",
                1,
                "<!doc",
            ),
            (&*format!("{PASS} --junit link"), 0, "<?xml"),
            (&*format!("{PASS} --html report"), 0, "<!doctype"),
        ] {
            assert_eq!(sandbox.run(arguments).status, status, "{arguments}");
            assert!(sandbox.read("report").starts_with(start) && sandbox.path("link").is_symlink());
        }
    }
}

#[test]
fn an_earlier_pass_does_not_outlive_a_job_that_fails() {
    let sandbox = Sandbox::new();
    sandbox.write("mine", "text");
    symlink("report", sandbox.path("link")).unwrap();
    for arguments in [
        "simulate --seed 1 --bug none --junit report",
        "simulate --seed 1 --bug none --html link",
        "simulate --seeds 5..5 --junit report",
        "simulate --mistake --junit=link",
        "simulat --html report",
        "simulate --seed 1 --junit mine --html report",
        "simulate --seed 1 --junit report --html .",
        "simulate --seed 1 --junit report --html link",
        "--participants 0 --junit report a.out",
        "check-schema --junit report",
        "merge --junit report report",
    ] {
        assert_eq!(sandbox.run(&format!("{PASS} --junit report")).status, 0);
        assert_eq!(sandbox.run("simulate --junit report --help").status, 0);
        assert!(sandbox.path("report").exists());
        assert_eq!(sandbox.run(arguments).status, 2, "{arguments}");
        assert!(!sandbox.path("report").exists(), "{arguments}");
    }
}

#[test]
fn an_earlier_pass_does_not_outlive_a_job_that_is_killed() {
    let sandbox = Sandbox::new();
    symlink("report", sandbox.path("link")).unwrap();
    assert_eq!(sandbox.run(&format!("{PASS} --junit link")).status, 0);
    let mut command =
        sandbox.command("simulate --seeds 0..999999999 --log-level info --junit link");
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let begun = BufReader::new(child.stderr.take().unwrap()).lines().next();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(begun.is_some() && !sandbox.path("report").exists());
}

#[test]
fn a_report_takes_no_path_that_the_job_has_another_use_for() {
    let sandbox = Sandbox::new();
    symlink("late", sandbox.path("link")).unwrap();
    symlink("loop", sandbox.path("loop")).unwrap();
    sandbox.refuses(&format!("{PASS} --junit loop"), "symbolic links");
    sandbox.refuses("validate-trace late --junit ./late", "also reads");
    sandbox.refuses("validate-trace link --html late", "also reads");
    sandbox.refuses(&format!("{PASS} --emit-logs late --html link"), "also reads or writes");
    sandbox.refuses(&format!("{PASS} --junit ./late --html link"), "both name");
    sandbox.refuses(&format!("{PASS} --emit-logs . --junit 0.out"), "is not an earlier report");
    assert!(sandbox.read("0.out").contains("RDP_TRACE") && !sandbox.path("late").exists());
}

#[test]
fn a_device_a_pipe_or_a_descriptor_is_only_written_to() {
    for script in [
        "{ echo before; pass --junit /dev/stdout; echo after; } >all",
        "{ echo before; pass --junit /dev/stdout; echo after; } | cat >all",
        "{ echo before; pass --junit all; echo after; } >all",
        "{ echo before; pass --junit /dev/stderr; echo after; } >all 2>&1",
        "echo before >all; pass --junit /dev/fd/3 3>>all >out; cat out >>all; echo after >>all",
        "mkfifo pipe; { echo before; pass --junit pipe >out & cat pipe; wait; cat out; echo after; } >all",
    ] {
        let sandbox = Sandbox::new();
        assert_eq!(sandbox.shell(script).status, 0, "{script}");
        let all = sandbox.read("all");
        assert!(all.starts_with("before\n") && all.ends_with("\nafter\n"), "{script}: {all}");
        for part in ["recovery (stepwell), scenario", "\npass: ", "<?xml", "</testsuites>"] {
            assert!(all.contains(part), "{script}: {all}");
        }
    }
    assert_eq!(Sandbox::new().shell("pass --junit /dev/null --html /dev/null").status, 0);
}

#[test]
fn emitted_logs_replace_only_emitted_logs() {
    for (protocol, log) in [("swim", "logs/1.log"), ("recovery", "logs/1.out")] {
        let sandbox = Sandbox::new();
        let emit = |seed| {
            format!(
                "simulate --protocol {protocol} --scenario quiet --nodes 3 --seed {seed} --emit-logs logs"
            )
        };
        let emitted = |seed| (sandbox.run(&emit(seed)).status, sandbox.read(log));
        let [first, second, third] = [1, 2, 1].map(emitted);
        assert!((first.0, second.0) == (0, 0) && first != second && first == third, "{protocol}");

        sandbox.write(log, "the only copy");
        sandbox.refuses(&emit(2), &format!("{log} is not a log as Stepwell wrote it"));
        fs::rename(sandbox.path(log), sandbox.path("real")).unwrap();
        symlink("../real", sandbox.path(log)).unwrap();
        sandbox.refuses(&emit(2), "is not a log as Stepwell wrote it");
        assert_eq!(sandbox.read("real"), "the only copy");
    }
}

#[test]
fn a_newline_in_a_path_starts_no_line() {
    let sandbox = Sandbox::new();
    sandbox.write("a\nforged.toml", "nodes = 2");
    sandbox.write("bad\nforged.toml", "nodes = true");
    sandbox.write("empty\nforged.toml", "");
    sandbox.write("a\nforged.out", "RDP_TRACE {}\n");
    fs::copy(root().join("fixtures/formats/repro-1.toml"), sandbox.path("repro\nforged")).unwrap();
    for arguments in [
        "simulate --seed 1 --scenario a\nforged.toml",
        "simulate --seed 1 --scenario bad\nforged.toml",
        "simulate --seed 1 --scenario empty\nforged.toml",
        "simulate --seed 1 --scenario none\nforged.toml",
        "simulate --seed 1 --junit a\nforged.toml",
        "simulate --seed 1 --emit-logs a\nforged.toml",
        "simulate --seeds 0..99 --fail-fast --no-shrink --bug double-tick --out out\nforged",
        "replay repro\nforged",
        "replay a\nforged.toml",
        "replay one two\nforged",
        "merge a\nforged.toml none\nforged",
        "validate-trace --wait-ms 0 a\nforged.out",
        "check-schema a\nforged.out",
    ] {
        let output = sandbox.command("").args(arguments.split(' ')).output().unwrap();
        let Finished { out, err, .. } = output.into();
        let all = out + &err;
        assert!(all.contains("\\nforged") && !all.contains("\nforged"), "{arguments:?}: {all}");
    }
    let mut json = sandbox.command("replay --format json");
    let report = Finished::from(json.arg("repro\nforged").output().unwrap()).json();
    assert_eq!(report["failures"][0]["repro"], "repro\nforged");
}
