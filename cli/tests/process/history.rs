//! `check-history`.

use std::fs::{self, File};

use serde_json::json;

use crate::{Finished, Sandbox, root};

/// A folder with a history that fails, and one that passes.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let stale = fs::read_to_string(root().join("fixtures/histories/stale-read.jsonl")).unwrap();
    sandbox.write("stale", &stale);
    sandbox.write(
        "fresh",
        &stale.replace(r#""read", "key": "a", "value": 1"#, r#""read", "value": 2"#),
    );
    sandbox
}

#[test]
fn a_failure_is_in_every_report() {
    let sandbox = sandbox();
    let done = sandbox.run("check-history stale --format json --junit r.xml --html r.html");
    let failure = &done.json()["failures"][0];
    assert_eq!((done.status, &failure["rule"]), (1, &json!("linearizability")));
    assert_eq!(
        failure["sources"],
        json!([{"invoked": 1, "completed": 2, "text": "process 0, key \"a\": write 1"}])
    );
    for report in ["r.xml", "r.html"] {
        assert!(sandbox.read(report).contains("cas from 1 to 2"), "{report}");
    }
}

#[test]
fn a_history_can_come_from_standard_input() {
    let sandbox = sandbox();
    let input = File::open(sandbox.0.path().join("fresh")).unwrap();
    let mut command = sandbox.command("check-history - --format json");
    let done = Finished::from(command.stdin(input).output().unwrap());
    assert_eq!((done.status, &done.json()["verdict"]), (0, &json!("pass")));
}

#[test]
fn a_spent_budget_is_no_pass() {
    let done = sandbox().run("check-history fresh --max-steps 1 --format json");
    assert_eq!((done.status, &done.json()["verdict"]), (2, &json!("unfinished")));
}

#[test]
fn a_store_that_never_answered_does_not_pass() {
    let sandbox = sandbox();
    sandbox.write("down", &sandbox.read("stale").replace(r#""ok""#, r#""fail""#));
    let done = sandbox.run("check-history down --format json");
    assert_eq!((done.status, &done.json()["verdict"]), (2, &json!("unfinished")));
}

#[test]
fn a_bad_file_is_an_error() {
    let sandbox = sandbox();
    sandbox.write("empty", "");
    sandbox.write("cut", &sandbox.read("fresh")[..100]);
    for (name, error) in [("empty", "no operations"), ("cut", "cut:2: "), ("gone", "gone: ")] {
        let done = sandbox.run(&format!("check-history {name}"));
        assert!(done.status == 2 && done.err.contains(error), "{}", done.err);
    }
}
