//! What `simulate` and `replay` print.

use insta::assert_snapshot;
use stepwell::{App, Status};

fn printed(arguments: &str, status: Status) -> String {
    let (folder, mut out, mut err) = (tempfile::tempdir().unwrap(), vec![], vec![]);
    let folder = folder.path().to_str().unwrap();
    let arguments = ["simulate", "--out", folder].into_iter().chain(arguments.split(' '));
    assert_eq!(App::built_in().run(arguments, &mut out, &mut err), status);
    String::from_utf8([out, err].concat()).unwrap().replace(folder, "OUT")
}

#[test]
fn one_seed() {
    assert_snapshot!(printed("--seed 42", Status::Passed));
}

#[test]
fn a_sweep_of_recovery() {
    assert_snapshot!(printed("--protocol recovery --seeds 0..100", Status::Passed));
}

#[test]
fn a_shrunk_failure_of_safety() {
    let report = printed("--bug late-ack-ignored --seed 8", Status::Failed);
    assert_snapshot!(report);
}

#[test]
fn a_shrunk_failure_of_liveness() {
    let report = printed("--bug dead-forever --seeds 0..60", Status::Failed);
    assert_snapshot!(report[report.find("convergence/agreement failed").unwrap()..]);
}

#[test]
fn a_shrunk_failure_of_recovery() {
    assert_snapshot!(printed("--protocol recovery --seed 26 --bug txids-as-text", Status::Failed));
}
