//! A node whose runs differ fails `determinism`, and gets no repro.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use stepwell_core::report::{PropertyStatus, Verdict};
use stepwell_core::sim::*;
use stepwell_core::{Context, Node, NodeId, Time};

use crate::toy::{bank, scenario, seeds};

/// Tells node 0 what it knows. Among `CROWD` nodes or more, that comes from a static.
struct Chatter<const CROWD: usize>;

impl<const CROWD: usize> Node for Chatter<CROWD> {
    type Settings = ();
    type Message = u32;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.after(Time::secs(1), ());
        Self
    }

    fn receive(&mut self, _: NodeId, _: &u32, _: &mut Context<Self>) {}

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        cx.send(0, if cx.nodes() >= CROWD { NEXT.fetch_add(1, Relaxed) } else { 0 });
    }

    fn label(news: &u32) -> String {
        format!("news {news}")
    }
}

fn pair(end: u64) -> Sweep<'static> {
    Sweep { scenario: scenario("nodes = 2\nfaults = []"), ..seeds(end) }
}

fn rules(summary: &Summary) -> Vec<&str> {
    let mut rules = Vec::from_iter(summary.failures.iter().map(|failure| &*failure.rule));
    rules.sort_unstable();
    rules
}

/// Fails once the nodes have spoken, if there are `least` or more.
fn silent<const CROWD: usize>(least: usize) -> Simulation<Nodes<Chatter<CROWD>>> {
    simulate::<Chatter<CROWD>>("chatter").always("silent", move |step| {
        let spoke = step.model.size() >= least && !step.effects.sends.is_empty();
        if spoke { Err("it spoke".into()) } else { Ok(()) }
    })
}

#[test]
fn any_sweep_shows_the_first_step_that_differs_in_the_nodes_labels() {
    for sweep in [pair(1), pair(50), Sweep { shard: "2/2".parse().ok(), ..pair(50) }] {
        let summary = simulate::<Chatter<2>>("chatter").sweep(&sweep).unwrap();
        assert_eq!(rules(&summary), [DETERMINISM]);
        let quote = "at step 3\n  first:  at 1s, node 0: timer tick; send to 0: news ";
        for expected in [quote, "^", "HashMap"] {
            assert!(summary.failures[0].message.contains(expected), "{summary}");
        }
    }
}

#[test]
fn every_seed_can_run_twice() {
    let summary = bank().sweep(&Sweep { twice: true, ..seeds(20) }).unwrap();
    let coverage = &summary.properties[DETERMINISM];
    assert_eq!((coverage.status, coverage.exercised.seeds), (PropertyStatus::Held, 20));
}

#[test]
fn a_failure_whose_runs_differ_gets_no_repro_even_if_the_first_seeds_repeat() {
    let folder = tempfile::tempdir().unwrap();
    let is_crowd = |seed| {
        let sweep = Sweep { shrink: false, ..Sweep::new(Seeds::one(seed).unwrap()) };
        silent::<99>(7).sweep(&sweep).unwrap().verdict == Verdict::Fail
    };
    let start = (0..).find(|&start| !(start..start + 5).any(is_crowd)).unwrap();
    let seeds = Seeds::new(start, start + 150).unwrap();
    let sweep = Sweep { out: Some(folder.path().into()), ..Sweep::new(seeds) };
    let summary = silent::<7>(7).sweep(&sweep).unwrap();
    assert_eq!(rules(&summary), [DETERMINISM, "silent"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_repro_does_not_pass_once_its_runs_differ() {
    let folder = tempfile::tempdir().unwrap();
    let sweep = Sweep { out: Some(folder.path().into()), ..pair(1) };
    let path = silent::<9>(2).sweep(&sweep).unwrap().failures[0].repro.clone().unwrap();
    let repro = Document::read(path.as_ref()).unwrap();
    let replayed = silent::<2>(9).reproduce(&repro, &Reproduce::default()).unwrap();
    assert_eq!(rules(&replayed), [DETERMINISM]);
}

#[test]
fn it_can_be_expected_or_excluded() {
    let expecting = Sweep { expect: vec![DETERMINISM.into()], ..pair(9) };
    let expected = silent::<2>(9).sweep(&expecting).unwrap();
    assert_eq!((expected.verdict, expected.expected.len()), (Verdict::Pass, 1));
    let excluded = silent::<2>(2).excluding(DETERMINISM, "it counts").sweep(&pair(9)).unwrap();
    assert_eq!((rules(&excluded), excluded.runs.len()), (vec!["silent"], 1));
}

/// Fails in the runs with these numbers, counted from 0.
fn flaky(failing: &'static [u32]) -> Simulation<Nodes<Chatter<99>>> {
    let runs = Arc::new(AtomicU32::new(0));
    simulate::<Chatter<99>>("chatter").always("silent", move |step| {
        match step.number == 0 && failing.contains(&runs.fetch_add(1, Relaxed)) {
            true => Err("it spoke".into()),
            false => Ok(()),
        }
    })
}

#[test]
fn a_failure_of_a_repro_counts_even_if_it_does_not_come_again() {
    let folder = tempfile::tempdir().unwrap();
    let sweep = Sweep { out: Some(folder.path().into()), ..pair(1) };
    let path = silent::<9>(2).sweep(&sweep).unwrap().failures[0].repro.clone().unwrap();
    let repro = Document::read(path.as_ref()).unwrap();
    let replay = |failing, expect: &[&str]| {
        let expect = expect.iter().map(|&name| name.to_owned()).collect();
        let options = Reproduce { expect, ..Reproduce::default() };
        flaky(failing).reproduce(&repro, &options).unwrap()
    };
    // In the two runs that are compared, or in one of those near them.
    for failing in [&[0, 1][..], &[50]] {
        assert_eq!(rules(&replay(failing, &[])), [DETERMINISM, "silent"]);
    }
    for failing in [&[0][..], &[1, 50]] {
        let summary = replay(failing, &[DETERMINISM]);
        assert_eq!(rules(&summary), ["silent"]);
        assert!(summary.to_string().contains("it spoke"), "{summary}");
    }
}

#[test]
fn a_failure_that_is_gone_when_it_is_recorded_keeps_its_message() {
    let sweep = Sweep { shrink: false, ..pair(1) };
    let summary = flaky(&[0, 1, 2]).excluding(DETERMINISM, "it counts").sweep(&sweep).unwrap();
    let text = summary.to_string();
    assert!(text.contains("it spoke\n  It has no story or repro"), "{text}");
}

#[test]
fn a_seed_whose_second_run_is_interrupted_is_no_pass() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    static INTERRUPT: AtomicBool = AtomicBool::new(false);
    let protocol = bank().always("any", |step| {
        INTERRUPT.fetch_or(step.number == 0 && RUNS.fetch_add(1, Relaxed) == 1, Relaxed);
        Ok(())
    });
    let summary = protocol.sweep(&Sweep { interrupt: Some(&INTERRUPT), ..pair(1) }).unwrap();
    assert_eq!((summary.verdict, summary.stopped), (Verdict::Unfinished, Some(Stop::Interrupted)));
}

#[test]
#[should_panic(expected = "determinism")]
fn a_failure_that_does_not_repeat_catches_no_planted_bug() {
    Test::new(&silent::<2>(2).bug("harmless", |()| {})).bug("harmless").run();
}
