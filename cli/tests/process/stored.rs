//! Files that users stored with a release open in this one.

use std::fs;

use serde_json::Value;

use crate::{Finished, Sandbox, root};

fn run(arguments: &str) -> Finished {
    Sandbox::new().command(arguments).current_dir(root().join("fixtures")).output().unwrap().into()
}

#[test]
fn each_planted_bug_has_a_repro_that_fails_with_it_and_passes_without() {
    let swim = stepwell_swim::swim().catalog().clone();
    let recovery = stepwell_recovery::recovery().catalog().clone();
    assert!(swim.bugs.len() >= 14 && recovery.bugs.len() >= 4);
    for declared in [swim, recovery] {
        for bug in declared.bugs {
            let replay = format!("replay repros/{}-{bug}.toml --format json", declared.protocol);
            let (with, without) = (run(&replay), run(&format!("{replay} --no-bug")));
            let report = with.json();
            let failures = report["failures"].as_array().unwrap();
            assert!(failures.iter().any(|each| each["property"] == report["replay"]["property"]));
            assert_eq!((with.status, &report["job"]["bug"], without.status), (1, &bug.into(), 0));
        }
    }
}

#[test]
fn a_repro_that_lacks_a_setting_runs_as_it_did_before_there_was_one() {
    for bug in &stepwell_recovery::recovery().catalog().bugs {
        let report = run(&format!("replay repros/recovery-{bug}.toml --format json")).json();
        assert_eq!(report["replay"]["same_run"], true, "{bug}");
    }
}

#[test]
fn a_scenario_of_format_1_fires_each_fault_that_it_names() {
    let report = run("simulate --scenario formats/scenario-1.toml --seed 0 --format json").json();
    assert_eq!(report["verdict"], "pass");
    for (kind, fired) in report["faults"].as_object().unwrap() {
        assert_eq!(fired["seeds"], 1, "{kind}");
    }
}

#[test]
fn a_repro_of_each_format_fails_as_it_did() {
    for format in [1, 2] {
        let report = run(&format!("replay formats/repro-{format}.toml --format json")).json();
        assert_eq!(report["failures"][0]["property"], report["replay"]["property"]);
    }
}

#[test]
fn a_report_of_format_1_opens_whole() {
    let stored = fs::read_to_string(root().join("fixtures/formats/report-1.json")).unwrap();
    let merged = run("merge formats/report-1.json --format json").json();
    assert!(holds(&merged, &serde_json::from_str(&stored).unwrap()), "{merged:#}");
    assert_eq!(merged["failures"][0]["rule"], merged["failures"][0]["property"]);
}

/// Whether `new` says all that `old` does. It may have more keys.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| holds(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}
