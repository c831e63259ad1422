//! Sweeps give one answer however they are split, and never pass what they did not run.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use stepwell_core::Time;
use stepwell_core::report::{PropertyStatus, Verdict};
use stepwell_core::sim::*;

use crate::toy::{bank, buggy, scenario, seeds};

fn report(sweep: Sweep) -> Summary {
    bank().sweep(&sweep).unwrap()
}

#[test]
fn a_report_is_the_same_for_any_number_of_threads() {
    let [one, many] =
        [1, 5].map(|jobs| report(Sweep { jobs: NonZeroUsize::new(jobs), ..buggy(60) }));
    assert_eq!(one, many);
    assert_eq!((one.verdict, one.seeds), (Verdict::Fail, 60));
}

#[test]
fn different_seeds_have_different_digests() {
    let digest = |seed| {
        serde_json::json!(report(Sweep::new(Seeds::one(seed).unwrap())))["digest"].to_string()
    };
    assert_eq!((0..50).map(digest).collect::<std::collections::BTreeSet<_>>().len(), 50);
}

#[test]
fn a_property_passes_only_if_it_was_exercised() {
    let report = report(seeds(50));
    let status = |name: &str| report.properties[name].status;
    assert_eq!(report.verdict, Verdict::Pass);
    assert_eq!(status("paid-once"), PropertyStatus::Held);
    assert_eq!(status("never-relevant"), PropertyStatus::NotExercised);
    assert!(report.to_string().contains("not exercised: nobody asked"));
    assert_eq!(status("interest"), PropertyStatus::Excluded);
    assert_eq!(report.counters["refunds"], 0);
    let says_so = |line: &str| line.contains("stayed at zero") && line.ends_with("refunds");
    assert!(report.to_string().lines().any(says_so));
    assert_eq!(report.counters["payments"], report.properties["paid-once"].exercised.times);
    assert_eq!(report.faults_left_out, [FaultKind::Leave]);
}

#[test]
fn a_sweep_in_which_no_node_hears_from_another_is_no_pass() {
    for faults in ["{ kind = 'absent', nodes = [0, 1] }", "{ kind = 'burst' }"] {
        let text = format!("nodes = 2\ncalm = false\nfaults = [{faults}]");
        let report = report(Sweep { scenario: scenario(&text), ..seeds(3) });
        assert_eq!(report.verdict, Verdict::Unfinished, "{faults}");
        assert!(report.to_string().contains("no packet was delivered"));
    }
}

#[test]
fn stopping_at_the_first_failure_finds_the_lowest() {
    let (all, first) = (report(buggy(200)), report(Sweep { fail_fast: true, ..buggy(200) }));
    assert_eq!(first.failures[0].seed, all.failures[0].seed);
    assert_eq!(first.stopped, Some(Stop::FirstFailure));
    assert_eq!(first.ran, [Seeds::new(0, first.seeds).unwrap()]);
}

#[test]
fn a_sweep_for_a_length_of_time_says_how_far_it_got() {
    let report = report(Sweep { time: Some(Duration::from_nanos(1)), ..seeds(u64::MAX) });
    assert_eq!((report.verdict, report.stopped), (Verdict::Pass, Some(Stop::TimeUp)));
    assert_eq!(report.ran, [Seeds::new(0, report.seeds).unwrap()]);
}

fn interrupted(sweep: Sweep, after: u64) -> Summary {
    let (flag, done) = (AtomicBool::new(false), AtomicU64::new(0));
    let progress = &|| {
        if done.fetch_add(1, Relaxed) + 1 >= after {
            flag.store(true, Relaxed);
        }
    };
    report(Sweep { interrupt: Some(&flag), progress, ..sweep })
}

#[test]
fn an_interrupted_sweep_keeps_its_failures_and_never_passes() {
    let clean = interrupted(seeds(10_000), 40);
    assert_eq!((clean.verdict, clean.stopped), (Verdict::Unfinished, Some(Stop::Interrupted)));
    assert_eq!(clean.ran.iter().map(|part| part.count()).sum::<u64>(), clean.seeds);
    let failed = interrupted(buggy(10_000), 40);
    assert_eq!(failed.verdict, Verdict::Fail);
    assert!(!failed.failures[0].story.is_empty());
}

#[test]
fn an_interrupted_sweep_says_what_a_long_run_was_sending() {
    static FLAG: AtomicBool = AtomicBool::new(false);
    let protocol = bank().always("brief", |step| {
        FLAG.fetch_or(step.number > 10_000, Relaxed);
        Ok(())
    });
    let script = "nodes = 3\nfaults = []\nduration = '9s'\nlatency = { min = '1s', max = '1s' }
        [settings]\nretry = '1ms'";
    let sweep = Sweep { scenario: scenario(script), interrupt: Some(&FLAG), ..seeds(1) };
    let warning = protocol.sweep(&sweep).unwrap().warnings.concat();
    assert!(warning.starts_with("seed 0 was abandoned at "), "{warning}");
    assert!(
        warning.contains("; of 4000 in flight, most are Ack (2000) and Pay (2000)"),
        "{warning}"
    );
}

#[test]
fn an_interrupted_sweep_does_not_run_a_long_failure_again() {
    static FLAG: AtomicBool = AtomicBool::new(false);
    static FAILURES: AtomicU64 = AtomicU64::new(0);
    let protocol = bank().always("brief", |step| {
        if step.number < 150_000 {
            return Ok(());
        }
        FLAG.store(true, Relaxed);
        FAILURES.fetch_add(1, Relaxed);
        Err("it is long".into())
    });
    let script = "nodes = 3\nfaults = []\nduration = '900s'\n[settings]\nretry = '10ms'";
    let sweep = Sweep { scenario: scenario(script), interrupt: Some(&FLAG), ..seeds(1) };
    let summary = protocol.sweep(&sweep).unwrap();
    assert_eq!((summary.verdict, FAILURES.load(Relaxed)), (Verdict::Fail, 1));
    assert!(summary.to_string().contains("and the sweep was interrupted"), "{summary}");
}

fn stored(name: &str, report: &Summary) -> Document {
    Document::new(name, serde_json::to_string(report).unwrap())
}

fn shard(shard: &str, sweep: Sweep) -> Document {
    stored(&shard.replace('/', "-of-"), &report(Sweep { shard: shard.parse().ok(), ..sweep }))
}

/// A summary as its JSON report holds it.
fn without_runs(mut summary: Summary) -> Summary {
    summary.runs.clear();
    summary
}

#[test]
fn a_report_has_the_next_seeds_that_fail_and_the_round_that_was_measured() {
    let summary = report(Sweep { shrink: false, ..buggy(50) });
    let fails = |&seed: &u64| {
        let seeds = Seeds::one(seed).unwrap();
        report(Sweep { seeds, shrink: false, ..buggy(1) }).verdict == Verdict::Fail
    };
    let failing = Vec::from_iter((0..50).filter(fails).take(6));
    assert_eq!(summary.failures[0].next_seeds, failing[1..]);
    assert!(summary.to_string().contains("700ms, as measured"), "{summary}");
}

#[test]
fn merged_shards_are_the_whole_sweep() {
    let shards = ["3/3", "1/3", "2/3"].map(|name| Ok(shard(name, buggy(50))));
    assert_eq!(Summary::merge(shards).unwrap(), without_runs(report(buggy(50))));
}

#[test]
fn merge_names_the_shard_to_run_again() {
    let refusal = |second: Option<Document>| {
        let others = [shard("1/3", seeds(30)), shard("3/3", seeds(30))];
        Summary::merge(second.into_iter().chain(others).map(Ok)).unwrap_err().to_string()
    };
    let second = report(Sweep { shard: "2/3".parse().ok(), ..seeds(30) });
    let cut_short = interrupted(Sweep { shard: "2/3".parse().ok(), ..seeds(30) }, 2);
    let mut lie = second;
    lie.verdict = Verdict::Fail;
    for (second, expected) in [
        (None, "shard 2/3 is missing"),
        (Some(shard("1/3", seeds(30))), "both are shard 1/3"),
        (Some(stored("cut", &cut_short)), "cut is unfinished: run shard 2/3 again"),
        (
            Some(shard("2/3", seeds(31))),
            "2-of-3 has range \"0..31\", but 1-of-3 has \"0..30\": run shard 2/3",
        ),
        (Some(shard("2/3", buggy(30))), "2-of-3 has bug"),
        (Some(shard("2/3", Sweep { nodes: Some(3), ..seeds(30) })), "has nodes 3"),
        (
            Some(shard("2/3", Sweep { scenario: scenario("faults = []"), ..seeds(30) })),
            "another scen",
        ),
        (Some(stored("lie", &lie)), "contradicts itself"),
        (Some(shard("2/4", seeds(30))), "has number of shards 4"),
        (Some(Document::new("empty", "")), "shard 2/3 is missing"),
        (Some(Document::new("new", r#"{"format": 2}"#)), "a newer Stepwell wrote it"),
    ] {
        let refusal = refusal(second);
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[test]
fn what_should_happen_sometimes_is_judged_over_the_whole_range() {
    let protocol = bank()
        .sometimes("crowd", |step| step.world.nodes() == 7)
        .sometimes("stadium", |step| step.world.nodes() == 8);
    let run = |shard| protocol.sweep(&Sweep { shard, ..seeds(120) }).unwrap();
    let whole = run(None);
    assert_eq!(Vec::from_iter(whole.failures.iter().map(|each| &each.property)), ["stadium"]);
    let shards = Vec::from_iter((1..=40).map(|k| run(format!("{k}/40").parse().ok())));
    assert!(shards.iter().all(|shard| shard.verdict == Verdict::Pass));
    assert_eq!(Summary::merge(shards.iter().map(|shard| Ok(stored("", shard)))).unwrap(), whole);
}

#[test]
fn what_should_happen_sometimes_fails_no_sweep_that_could_not_show_it() {
    let protocol = bank().sometimes("stadium", |step| step.world.nodes() == 8);
    let with = |text| Sweep { scenario: scenario(text), ..seeds(100) };
    for sweep in [seeds(3), with("faults = []"), Sweep { nodes: Some(3), ..seeds(100) }] {
        let summary = protocol.sweep(&sweep).unwrap();
        assert_eq!(summary.verdict, Verdict::Pass);
        assert!(summary.to_string().contains("it never happened, which is a failure only in 100"));
    }
    let open = protocol.sweep(&with("exclude = ['paid-once']")).unwrap();
    assert_eq!(rules(&open.failures), [("stadium", "stadium")]);
}

#[test]
fn what_should_happen_sometimes_does_not_fail_because_another_failure_came_first() {
    let protocol = ordered().sometimes("late", |step| step.number > 3);
    let summary = protocol.sweep(&Sweep { shrink: false, ..seeds(120) }).unwrap();
    assert_eq!(rules(&summary.failures), [("order", "order/first")]);
}

#[test]
fn expecting_a_panic_does_not_pass_runs_that_a_checker_cut_short() {
    let in_a_step = bank().always("broken", |_| panic!("no"));
    let at_once = bank().checker([Property::always("broken")], |_| -> Order { panic!("no") });
    for protocol in [in_a_step, at_once] {
        let summary =
            protocol.sweep(&Sweep { expect: vec!["hygiene/panic".into()], ..buggy(30) }).unwrap();
        assert_ne!(summary.verdict, Verdict::Pass);
        assert!(summary.to_string().contains("hit a panic in a checker"), "{summary}");
    }
}

#[test]
fn a_failure_that_needs_no_planted_bug_says_so() {
    let failures = ordered().sweep(&Sweep { keep_going: true, ..buggy(30) }).unwrap().failures;
    for (rule, without_bug) in [("order/first", true), ("paid-once", false)] {
        let failure = failures.iter().find(|failure| failure.rule == rule).unwrap();
        let says = failure.story.join("\n").contains("also fails without the planted bug");
        assert_eq!((failure.without_bug, says), (without_bug, without_bug), "{rule}");
    }
}

/// Fails `order/first` in every run, and `order/second` later in those of 7 nodes.
#[derive(Clone)]
struct Order;

impl<M: stepwell_core::Model> Checker<M> for Order {
    fn step(&mut self, step: &Step<M>, findings: &mut Findings) {
        findings.exercise("order");
        findings.fail("order/first", &[], || "at once".into());
        if step.number > 40 && step.world.nodes() == 7 {
            findings.fail("order/second", &[], || "later".into());
        }
    }
}

fn ordered() -> Simulation<Nodes<crate::toy::Account>> {
    bank().check(Property::always("order").rules(&["order/first", "order/second"]), Order)
}

fn rules(failures: &[Failure]) -> Vec<(&str, &str)> {
    failures.iter().map(|failure| (&*failure.property, &*failure.rule)).collect()
}

#[test]
fn an_expected_rule_is_counted_and_hides_no_other() {
    let expecting = |names: &[&str], shard: &str| {
        let expect = names.iter().map(|&name| name.to_owned()).collect();
        ordered().sweep(&Sweep { expect, shard: shard.parse().ok(), ..seeds(120) })
    };
    assert_eq!(rules(&expecting(&[], "").unwrap().failures), [("order", "order/first")]);
    let first = expecting(&["order/first"], "").unwrap();
    assert_eq!(
        (rules(&first.failures), first.expected[0].count),
        (vec![("order", "order/second")], 120)
    );
    assert!(first.failures[0].story.join("\n").contains("order/second failed"), "{first}");
    let shards =
        ["1/2", "2/2"].map(|shard| Ok(stored("", &expecting(&["order/first"], shard).unwrap())));
    assert_eq!(Summary::merge(shards).unwrap(), without_runs(first));

    let all = expecting(&["order", "paid-once"], "").unwrap();
    assert_eq!(
        (all.verdict, all.properties["order"].status),
        (Verdict::Pass, PropertyStatus::FailedAsExpected)
    );
    assert!(all.to_string().contains("warning: paid-once is expected to fail, but no longer did"));
    assert!(expecting(&["order/third"], "").unwrap_err().to_string().starts_with("unknown rule"));
}

#[test]
fn a_rule_can_be_excluded_alone() {
    let by_code = ordered().excluding("order/first", "it is noise").sweep(&seeds(120));
    let by_file =
        ordered().sweep(&Sweep { scenario: scenario("exclude = ['order/first']"), ..seeds(120) });
    for summary in [by_code, by_file].map(|simulated| simulated.unwrap()) {
        assert_eq!(rules(&summary.failures), [("order", "order/second")]);
        assert_eq!(summary.properties["order/first"].status, PropertyStatus::Excluded);
    }
}

#[test]
fn a_latency_that_turns_a_property_off_is_refused_unless_that_is_meant() {
    let protocol = bank().needs_latency_below("paid-once", |_| Time::millis(500));
    let sweep = |max: &str, more: &str| {
        let text = format!("latency = {{ min = '1ms', max = '{max}' }}\n{more}");
        protocol.sweep(&Sweep { scenario: scenario(&text), ..seeds(3) }).map(|it| it.verdict)
    };
    let refused = sweep("500ms", "").unwrap_err().to_string();
    assert!(refused.contains("below 500ms") && refused.contains("test.toml:1:"), "{refused}");
    for (max, more) in [("499ms", ""), ("1s", "calm = false"), ("1s", "exclude = ['paid-once']")] {
        assert_eq!(sweep(max, more).unwrap(), Verdict::Pass);
    }
}

#[test]
fn one_node_that_hears_from_nobody_is_no_pass() {
    for end in [1, 20] {
        assert_eq!(report(Sweep { nodes: Some(1), ..seeds(end) }).verdict, Verdict::Unfinished);
    }
    assert!(report(seeds(20)).to_string().ends_with("20 seeds; 1 property was not exercised\n"));
}
