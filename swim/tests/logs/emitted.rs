//! The simulator and the validator agree on simulated runs.

use std::ops::Range;

use stepwell_core::Rng;
use stepwell_core::sim::{Nodes, Output, Seeds, Simulation, Summary, Sweep};
use stepwell_core::trace::{Finality, Logs};
use stepwell_core::validate::Validated;
use stepwell_swim::spec::{JUSTIFIED_DEATH, JUSTIFIED_INCARNATION, MONOTONIC_VIEW};
use stepwell_swim::{SimulatedSwim, Subject, swim};

use super::{replay, verdict};

const RULES: [&str; 3] = [MONOTONIC_VIEW, JUSTIFIED_INCARNATION, JUSTIFIED_DEATH];

/// Without the rare large clusters, one of which takes a minute in a debug build.
fn small_clusters() -> Simulation<Nodes<SimulatedSwim>> {
    swim().sizes(2..=12)
}

/// With a bug, a run goes on after a violation, as a real node does, so that later records could
/// excuse it.
fn runs<S: Subject>(
    protocol: Simulation<Nodes<S>>,
    seeds: Range<u64>,
    bug: Option<&str>,
) -> impl Iterator<Item = (u64, Summary, Logs)> {
    seeds.map(move |seed| {
        let folder = tempfile::tempdir().unwrap();
        let output = Output { logs: Some(folder.path().into()), ..Output::default() };
        let one = Sweep::new(Seeds::one(seed).unwrap());
        let sweep = Sweep { bug, keep_going: bug.is_some(), shrink: false, output, ..one };
        let summary = protocol.sweep(&sweep).unwrap();
        let read = |name: String| {
            let text = std::fs::read_to_string(folder.path().join(&name)).unwrap();
            (name, text)
        };
        let files = std::fs::read_dir(folder.path()).unwrap();
        let names = files.map(|file| file.unwrap().file_name().into_string().unwrap());
        (seed, summary, names.filter(|name| name.ends_with(".log")).map(read).collect())
    })
}

fn breaks_a_rule(summary: &Summary) -> bool {
    // A log states only the shortest suspicion of the smallest cluster.
    let mut failures = summary.failures.iter().filter(|it| !it.rule.ends_with("/scaled-suspicion"));
    failures.any(|failure| RULES.contains(&&*failure.property))
}

fn replay_all(logs: &Logs) -> Validated {
    replay(logs.values().map(String::as_str), Some(logs.len()))
}

fn are_valid(protocol: Simulation<Nodes<SimulatedSwim>>, seeds: Range<u64>) {
    let mut actions = 0;
    for (seed, _, logs) in runs(protocol, seeds.clone(), None) {
        let validated = replay_all(&logs);
        assert_eq!(validated.problem, None, "seed {seed}");
        let changes = logs.values().flat_map(|log| log.lines());
        let changes = changes.filter(|line| !line.ends_with(r#""end"}"#)).count();
        assert_eq!(validated.actions, changes as u64, "seed {seed}");
        actions += validated.actions;
    }
    println!("seeds {seeds:?}: all valid, with {actions} actions");
}

#[test]
fn the_logs_of_a_correct_node_are_valid() {
    are_valid(small_clusters(), 0..200);
    are_valid(swim().sizes(20..=20), 0..1);
}

#[test]
#[ignore = "slow unless optimised"]
fn the_logs_of_ten_thousand_seeds_are_valid() {
    are_valid(swim(), 0..10_000);
}

#[test]
#[cfg(feature = "foca")]
fn the_logs_of_another_subject_get_the_verdict_of_its_run() {
    let (seeds, mut valid) = (if cfg!(debug_assertions) { 30 } else { 2_000 }, 0);
    for (seed, outcome, logs) in
        runs(stepwell_swim::foca::simulation().sizes(2..=12), 0..seeds, None)
    {
        let problem = replay_all(&logs).problem;
        let expected = breaks_a_rule(&outcome);
        assert_eq!(problem.is_some(), expected, "seed {seed}: {problem:?}, {:?}", outcome.failures);
        valid += u64::from(problem.is_none());
    }
    println!("foca: {valid} of {seeds} seeds valid");
    assert!(valid > seeds / 4);
}

#[test]
fn logs_that_are_cut_short_or_left_out_are_never_invalid() {
    let mut incomplete = 0;
    for (seed, _, logs) in runs(small_clusters(), 200..240, None) {
        let rng = &mut Rng::new(seed, 0);
        for _ in 0..3 {
            let cut = |log: &String| {
                // A log that is cut at an end record passes for whole, so those are left out.
                let kept = log.lines().take(rng.index(2 * log.lines().count()));
                kept.filter(|line| !line.ends_with(r#""end"}"#)).collect::<Vec<_>>().join("\n")
            };
            let logs: Vec<_> = logs.values().map(cut).collect();
            if logs.iter().all(String::is_empty) {
                continue;
            }
            let validated = replay(logs.iter().map(String::as_str), None);
            let finality = validated.problem.as_ref().map(|problem| problem.finality);
            assert!(
                finality.is_none_or(|it| it == Finality::Incomplete),
                "seed {seed}: {}",
                verdict(&validated)
            );
            incomplete += u32::from(finality.is_some());
        }
    }
    assert!(incomplete > 20);
}

#[cfg(feature = "bugs")]
mod planted {
    use super::*;

    /// Whether a run's logs are rejected. They must be if it broke a rule of the specification,
    /// and at a record of the kind that such a bug writes.
    fn is_caught(bug: &str, (seed, outcome, logs): (u64, Summary, Logs)) -> bool {
        let broken = breaks_a_rule(&outcome);
        let validated = replay_all(&logs);
        let context = format!("{bug}, seed {seed}: {broken:?}, {:?}", validated.problem);
        let Some(problem) = validated.problem else {
            assert!(!broken, "{context}");
            return false;
        };
        assert!(
            problem.finality != Finality::Incomplete && RULES.contains(&&*problem.violation.rule),
            "{context}"
        );
        let cited = problem.citations[0].line;
        let log = logs.values().nth(cited.log()).unwrap();
        let line = log.lines().nth(cited.line() as usize - 1).unwrap();
        let marks: &[&str] = match &*problem.violation.rule {
            JUSTIFIED_INCARNATION => &[r#""kind":"raise""#],
            JUSTIFIED_DEATH => &[r#""kind":"dead""#],
            _ => &[r#""kind":"dead""#, r#""kind":"forget""#],
        };
        assert!(marks.iter().any(|mark| line.contains(mark)), "{context}");
        true
    }

    #[test]
    fn the_logs_of_each_bug_that_breaks_a_safety_rule_are_rejected_at_the_line() {
        for bug in ["stale-dead", "repeat-refutation", "stale-suspicion-timer", "no-tombstone"] {
            let caught = runs(small_clusters(), 0..300, Some(bug)).map(|run| is_caught(bug, run));
            assert_eq!(caught.filter(|&caught| caught).take(3).count(), 3, "{bug}");
        }
    }

    #[test]
    #[ignore = "slow unless optimised"]
    fn logs_show_every_safety_violation_that_the_simulator_sees() {
        for bug in swim().catalog().bugs.clone() {
            let (mut seen, mut caught) = (0, 0);
            for run in runs(swim(), 0..500, Some(bug)) {
                seen += u32::from(breaks_a_rule(&run.1));
                caught += u32::from(is_caught(bug, run));
            }
            println!("{bug}: of 500 seeds, the simulator fails {seen} and the logs {caught}");
        }
    }
}
