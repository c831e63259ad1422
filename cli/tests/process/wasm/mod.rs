//! `--wasm`. Most of these tests need Go, clang and a binary with the feature, so `.ci/wasm` runs them.
#![cfg(unix)]

mod guests;
mod membership;
mod modules;
mod workloads;

use serde_json::Value;

use crate::docs::{blocks, follow, shell};
use crate::{Finished, Sandbox, root};

impl Sandbox {
    fn script(&self, script: &str) {
        let done = shell(&script.replace("ROOT", &root().to_string_lossy()), self.0.path());
        assert_eq!(done.status, 0, "{script}\n{}", done.out);
    }

    /// Builds one of the C guests as `node.wasm`, with a planted bug unless that is empty.
    fn with_c(guest: &str, bug: &str) -> Self {
        let sandbox = Self::new();
        sandbox.build_c(guest, bug, "node.wasm");
        sandbox
    }

    fn build_c(&self, guest: &str, bug: &str, module: &str) {
        self.script(&format!(
            "clang --target=wasm32-wasi -O1 -mbulk-memory -Wall -Wextra -Werror \
             -DBUG='\"{bug}\"' 'ROOT/wasm/guests/{guest}.c' -o {module}"
        ));
    }

    /// Sweeps `node.wasm`.
    fn sweep(&self, workload: &str, options: &str) -> Finished {
        self.run(&format!("simulate --wasm node.wasm --workload {workload} {options}"))
    }

    /// The report of such a sweep, which must pass, and in which these properties must be exercised.
    fn passes(&self, workload: &str, options: &str, exercised: &[&str]) -> Value {
        let report = self.sweep(workload, &format!("{options} --format json")).json();
        assert_eq!(report["verdict"], "pass", "{report:#}");
        for property in exercised {
            assert_eq!(report["properties"][property]["status"], "held", "{property}");
        }
        report
    }

    /// The failure of `rule` in such a sweep.
    fn fails(&self, workload: &str, options: &str, rule: &str) -> Value {
        let done = self.sweep(workload, &format!("{options} --format json"));
        let (report, is_of_rule) = (done.json(), |failure: &&Value| failure["rule"] == rule);
        let failure = report["failures"].as_array().unwrap().iter().find(is_of_rule);
        assert_eq!(done.status, 1, "{rule}: {report:#}");
        failure.unwrap_or_else(|| panic!("{rule}: {:#}", report["failures"])).clone()
    }
}

#[test]
#[cfg(not(feature = "wasm"))]
fn a_build_without_the_feature_says_how_to_get_it() {
    let repro = root().join("fixtures/memberlist/no-helper.toml");
    let replay = format!("replay {}", repro.display());
    for command in ["simulate --wasm node.wasm --workload echo --seed 1", &replay] {
        let done = Sandbox::new().run(command);
        assert!(done.status == 2 && done.err.contains("--features wasm"), "{}", done.err);
    }
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn a_reader_can_follow_the_manual() {
    let sandbox = Sandbox::new();
    sandbox.script("cp 'ROOT/examples/broadcast/go.mod' 'ROOT/examples/broadcast/main.go' .");
    for (info, body) in blocks(&root().join("docs/any-language.md")) {
        follow(&info, &body, sandbox.0.path());
    }
}
