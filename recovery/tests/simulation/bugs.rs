//! Each planted bug is caught by a sweep, and again by validating the logs of its runs.

use std::path::Path;

use stepwell_core::report::Verdict;
use stepwell_core::sim::{DETERMINISM, Document, HYGIENE, Reproduce, Sweep};
use stepwell_recovery::recovery;
use tempfile::TempDir;

use crate::{Emitted, run, seeds, sweep};

#[test]
fn a_sweep_catches_each_bug_and_its_repro_passes_without_it() {
    let out = TempDir::new().unwrap();
    for bug in recovery().catalog().bugs.clone() {
        let out = Some(out.path().to_owned());
        let report =
            run(&Sweep { bug: Some(bug), out, fail_fast: true, ..sweep("swarm", 0..2_000) });
        let failure = report.failures.first().unwrap_or_else(|| panic!("{bug} was not caught"));
        assert_ne!(failure.property, HYGIENE, "{bug}");
        let repro = Document::read(Path::new(failure.repro.as_ref().unwrap())).unwrap();
        let replay = |without_bug| {
            recovery()
                .reproduce(&repro, &Reproduce { without_bug, ..Reproduce::default() })
                .unwrap()
        };
        assert_eq!(serde_json::json!(replay(false))["replay"]["same_run"], true, "{bug}");
        assert_eq!(replay(true).verdict, Verdict::Pass, "{bug}");
    }
}

#[test]
fn validation_rejects_the_logs_of_each_bug() {
    for bug in recovery().catalog().bugs.clone() {
        let rejected = |seed: &u64| {
            let emitted = Emitted::new("swarm", *seed, Some(bug));
            let Some(report) = emitted.validate() else { return false };
            let valid = report.verdict == Verdict::Pass;
            assert!(!valid || emitted.report.failures.is_empty(), "{bug} passed in seed {seed}");
            report.error.is_some_and(|error| error.rule != "scenario")
        };
        let count = seeds(25).filter(rejected).count();
        println!("{bug}: the logs of {count} of {} runs were rejected", seeds(25).end);
        assert!(count > 0, "{bug}");
    }
}

#[test]
fn a_run_that_keeps_going_ends_although_a_node_never_joins() {
    let scenario =
        "nodes = 2\nfaults = []\n[settings]\ntimeout = \"0s\"\ntxids = [\"3.1\", \"2.1\"]";
    let job = Sweep { bug: Some("short-announcement"), keep_going: true, ..sweep(scenario, 0..1) };
    let report = run(&job);
    assert_eq!(report.failures[0].property, "one-opens-rest-join");
    assert_eq!(report.counters["stranded"], 1);
}

#[test]
fn each_property_is_broken_by_some_bug() {
    let mut unbroken = run(&sweep("swarm", 0..1)).properties.keys().cloned().collect::<Vec<_>>();
    for bug in recovery().catalog().bugs.clone() {
        let job =
            Sweep { bug: Some(bug), keep_going: true, shrink: false, ..sweep("swarm", 0..200) };
        let failures = run(&job).failures;
        unbroken.retain(|name| failures.iter().all(|failure| failure.property != *name));
    }
    assert_eq!(unbroken, [DETERMINISM, HYGIENE]);
}
