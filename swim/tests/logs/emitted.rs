//! The simulator and the validator agree on simulated runs.

use std::ops::Range;

use stepwell_core::Rng;
use stepwell_core::sim::{Document, Execution, Logs, Outcome, Scenario};
use stepwell_core::validate::{Finality, Judgement};
use stepwell_swim::spec::{JUSTIFIED_DEATH, JUSTIFIED_INCARNATION, MONOTONIC_VIEW};
use stepwell_swim::{Membership, SimulatedSwim, Subject};

use crate::{judge, verdict};

const RULES: [&str; 3] = [MONOTONIC_VIEW, JUSTIFIED_INCARNATION, JUSTIFIED_DEATH];

fn runs<S: Subject>(
    seeds: Range<u64>,
    execution: Execution<'_>,
) -> impl Iterator<Item = (u64, Outcome, Logs)> {
    let swim = const { &Membership::<S>::new() };
    let scenario = Scenario::new(swim, Document::swarm(), None).unwrap();
    seeds.map(move |seed| {
        let (outcome, logs) = execution.logged(swim, &scenario.plan(seed)).unwrap();
        (seed, outcome, logs)
    })
}

fn judge_all(logs: &Logs) -> Judgement {
    judge(logs.values().map(String::as_str), Some(logs.len()))
}

fn are_valid(seeds: Range<u64>) {
    let mut actions = 0;
    for (seed, _, logs) in runs::<SimulatedSwim>(seeds.clone(), Execution::default()) {
        let judgement = judge_all(&logs);
        assert_eq!(judgement.problem, None, "seed {seed}");
        let changes = logs.values().flat_map(|log| log.lines());
        let changes = changes.filter(|line| !line.ends_with(r#""end"}"#)).count();
        assert_eq!(judgement.actions, changes as u64, "seed {seed}");
        actions += judgement.actions;
    }
    println!("seeds {seeds:?}: all valid, with {actions} actions");
}

#[test]
fn the_logs_of_a_correct_node_are_valid() {
    are_valid(0..200);
}

#[test]
#[ignore = "slow unless optimised"]
fn the_logs_of_ten_thousand_seeds_are_valid() {
    are_valid(0..10_000);
}

#[test]
#[cfg(feature = "foca")]
fn the_logs_of_another_subject_get_the_verdict_of_its_run() {
    let (seeds, mut valid) = (if cfg!(debug_assertions) { 30 } else { 2_000 }, 0);
    for (seed, outcome, logs) in runs::<stepwell_swim::foca::Foca>(0..seeds, Execution::default()) {
        let problem = judge_all(&logs).problem;
        let expected = RULES.iter().any(|rule| outcome.violation(rule).is_some());
        assert_eq!(
            problem.is_some(),
            expected,
            "seed {seed}: {problem:?}, {:?}",
            outcome.violations
        );
        valid += u64::from(problem.is_none());
    }
    println!("foca: {valid} of {seeds} seeds valid");
    assert!(valid > seeds / 4);
}

#[test]
fn logs_that_are_cut_short_or_left_out_are_never_invalid() {
    let mut incomplete = 0;
    for (seed, _, logs) in runs::<SimulatedSwim>(200..240, Execution::default()) {
        let rng = &mut Rng::new(seed, 0);
        for _ in 0..3 {
            let cut = |log: &String| {
                // A log that is cut at an end record passes for whole, so those are left out.
                let kept = log.lines().take(rng.index(2 * log.lines().count()));
                kept.filter(|line| !line.ends_with(r#""end"}"#)).collect::<Vec<_>>().join("\n")
            };
            let logs: Vec<_> = logs.values().map(cut).collect();
            let judgement = judge(logs.iter().map(String::as_str), None);
            let standing = judgement.problem.as_ref().map(|problem| problem.finality);
            assert!(
                standing.is_none_or(|it| it == Finality::Incomplete),
                "seed {seed}: {}",
                verdict(&judgement)
            );
            incomplete += u32::from(standing.is_some());
        }
    }
    assert!(incomplete > 20);
}

#[cfg(feature = "bugs")]
mod planted {
    use stepwell_core::sim::Until;
    use stepwell_swim::Bug;

    use super::*;

    /// Whether a run's logs are rejected. They must be if it broke a rule of the specification,
    /// and at a record of the kind that such a bug writes.
    fn is_caught(bug: &str, (seed, outcome, logs): (u64, Outcome, Logs)) -> bool {
        let broken = Vec::from_iter(RULES.iter().filter_map(|rule| outcome.violation(rule)));
        let judgement = judge_all(&logs);
        let context = format!("{bug}, seed {seed}: {broken:?}, {:?}", judgement.problem);
        let Some(problem) = judgement.problem else {
            assert!(broken.is_empty(), "{context}");
            return false;
        };
        assert!(
            problem.finality != Finality::Incomplete && RULES.contains(&problem.rule),
            "{context}"
        );
        let place = problem.citations[0].place;
        let log = logs.values().nth(place.log()).unwrap();
        let line = log.lines().nth(place.line() as usize - 1).unwrap();
        let marks: &[&str] = match problem.rule {
            JUSTIFIED_INCARNATION => &[r#""kind":"raise""#],
            JUSTIFIED_DEATH => &[r#""kind":"dead""#],
            _ => &[r#""kind":"dead""#, r#""kind":"forget""#],
        };
        assert!(marks.iter().any(|mark| line.contains(mark)), "{context}");
        true
    }

    /// Goes on after a violation, as a real node does, so that later records could excuse it.
    fn planted(bug: &str) -> Execution<'_> {
        Execution { bug: Some(bug), until: Until::End, max_steps: Some(30_000), interrupt: None }
    }

    #[test]
    fn the_logs_of_each_bug_that_breaks_a_safety_rule_are_rejected_at_the_line() {
        for bug in ["stale-dead", "repeat-refutation", "stale-suspicion-timer", "no-tombstone"] {
            let caught = runs::<SimulatedSwim>(0..300, planted(bug)).map(|run| is_caught(bug, run));
            assert_eq!(caught.filter(|&caught| caught).take(3).count(), 3, "{bug}");
        }
    }

    #[test]
    #[ignore = "slow unless optimised"]
    fn logs_show_every_safety_violation_that_the_simulator_sees() {
        for (bug, _) in Bug::ALL {
            let (mut seen, mut caught) = (0, 0);
            for run in runs::<SimulatedSwim>(0..500, planted(bug)) {
                seen += u32::from(RULES.iter().any(|rule| run.1.violation(rule).is_some()));
                caught += u32::from(is_caught(bug, run));
            }
            println!("{bug}: of 500 seeds, the simulator fails {seen} and the logs {caught}");
        }
    }
}
