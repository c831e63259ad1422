//! The `stepwell` binary, run as a process.

mod docs;
mod explore;
mod files;
mod history;
mod job_files;
mod simulate;
mod stored;
mod swim_node;
mod usage;
mod wasm;

use std::env;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use tempfile::TempDir;

const BINARY: &str = env!("CARGO_BIN_EXE_stepwell");

/// The binary under test. `.ci/wasm` names one that has the feature `wasm`.
fn binary() -> &'static Path {
    static NAMED: LazyLock<Option<OsString>> = LazyLock::new(|| env::var_os("STEPWELL_WASM"));
    NAMED.as_ref().map_or(Path::new(BINARY), Path::new)
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// An empty folder to run in.
struct Sandbox(TempDir);

struct Finished {
    status: i32,
    out: String,
    err: String,
}

impl Sandbox {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(binary());
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }

    fn run(&self, arguments: &str) -> Finished {
        self.command(arguments).output().unwrap().into()
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }
}

impl From<std::process::Output> for Finished {
    fn from(output: std::process::Output) -> Self {
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().expect("no signal ended it"), out, err }
    }
}

impl Finished {
    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{}{}", self.out, self.err))
    }
}
