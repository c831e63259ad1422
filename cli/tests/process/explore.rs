//! `explore`, the replay of its paths, and the coverage of logs.

use serde_json::json;

use crate::{Sandbox, root};

#[test]
fn a_counterexample_is_in_every_report_and_its_repro_fails_only_with_the_bug() {
    let sandbox = Sandbox::new();
    let done = sandbox
        .run("explore --nodes 2 --bug small-quorum --format json --junit r.xml --html r.html");
    let failure = &done.json()["failures"][0];
    assert_eq!((done.status, &failure["rule"]), (1, &json!("quorum-opener-fresh")), "{failure}");
    for report in ["r.xml", "r.html"] {
        assert!(sandbox.read(report).contains("opening by quorum"), "{report}");
    }
    let repro = failure["repro"].as_str().unwrap();
    let again = sandbox.run(&format!("replay {repro} --format json --html again.html"));
    assert_eq!((again.status, &again.json()["failures"][0]), (1, failure));
    assert_eq!(sandbox.run(&format!("replay {repro} --no-bug")).status, 0);

    let text = sandbox.read(repro);
    for end in [text.len() / 2, text.rfind("message").unwrap()] {
        sandbox.write("cut.toml", &text[..end]);
        assert_eq!(sandbox.run("replay cut.toml").status, 2);
    }
}

#[test]
fn the_stored_paths_still_fail_and_pass_only_after_a_search() {
    for name in ["path-2.toml", "loop-2.toml"] {
        let replay = |arguments| {
            let mut command = Sandbox::new().command(arguments);
            command.current_dir(root()).arg(format!("fixtures/formats/{name}"));
            crate::Finished::from(command.output().unwrap())
        };
        assert_eq!(replay("replay").status, 1, "{name}");
        let fixed = replay("replay --no-bug --format json");
        assert_eq!((fixed.status, &fixed.json()["complete"]), (0, &json!(true)), "{name}");
    }
}

#[test]
fn a_valid_run_lists_its_kinds_of_transition_unasked() {
    let run = |arguments: &str| {
        let mut command = Sandbox::new().command(arguments);
        crate::Finished::from(command.current_dir(root()).output().unwrap())
    };
    let coverage =
        run("validate-trace --format json fixtures/recovery/fork").json()["coverage"].take();
    assert_eq!(coverage["exercised"]["Gossiping on message gossip"], 2, "{coverage}");
    assert!(coverage.get("missed").is_none());
    assert!(run("validate-trace fixtures/recovery/fork").out.contains("exercised 7 kinds"));
}

#[test]
fn a_limit_is_no_pass() {
    for limit in ["--max-states 1000", "--max-memory 1"] {
        let done = Sandbox::new().run(&format!("explore --nodes 4 {limit} --format json"));
        assert_eq!((done.status, &done.json()["verdict"]), (2, &json!("unfinished")));
    }
}

#[test]
fn what_cannot_be_searched_is_refused_with_the_reason() {
    let refusals = [
        ("--protocol swim", "it is timed"),
        ("--protocol swim --subject foca", "cannot be explored"),
        ("--restarts 1", "leave out restarts"),
        ("--nodes 0", "node"),
        ("--nodes 500", "1 to 32 nodes"),
        ("--bug none", "unknown bug"),
    ];
    for (arguments, why) in refusals {
        let done = Sandbox::new().run(&format!("explore {arguments}"));
        assert!(done.status == 2 && done.err.contains(why), "{arguments}: {}", done.err);
    }
}

#[test]
fn coverage_divides_the_kinds_of_transition_between_two_lists() {
    let mut command = Sandbox::new().command("validate-trace --coverage --format json");
    let done = crate::Finished::from(
        command.current_dir(root()).arg("fixtures/recovery/fork").output().unwrap(),
    );
    let coverage = &done.json()["coverage"];
    assert_eq!(
        coverage["exercised"]["Voting on timer timeout to Opening, opening"], 2,
        "{coverage}"
    );
    let missed = coverage["missed"].as_array().unwrap();
    assert!(
        missed.iter().all(|it| coverage["exercised"].get(it["kind"].as_str().unwrap()).is_none())
    );
    let late = missed.iter().find(|it| it["kind"] == "Joining on timer timeout, restart").unwrap();
    assert!(late["way"].as_array().unwrap().last().unwrap().as_str().unwrap().ends_with("Timeout"));
}
