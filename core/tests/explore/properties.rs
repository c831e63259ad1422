//! How a search judges each kind of property.

use std::collections::BTreeSet;

use stepwell_core::explore::Search;
use stepwell_core::report::{PropertyStatus, Verdict};
use stepwell_core::sim::{Checker, Findings, Property, Step};
use stepwell_core::{Cluster, Input, Time};

use crate::assumptions::{Probe, probe, refuses, search};

fn unless(wrong: bool) -> Result<(), String> {
    if wrong { Err("wrong".to_owned()) } else { Ok(()) }
}

fn value(cluster: &Cluster<Probe>) -> u64 {
    cluster.last(0).map_or(0, |node| node.value)
}

#[test]
fn a_property_that_uses_more_than_the_state_is_refused() {
    #[derive(Clone)]
    struct Own;
    impl Checker<Cluster<Probe>> for Own {
        fn step(&mut self, _: &Step<'_, Cluster<Probe>>, _: &mut Findings) {}
    }
    let mut steps = 0;
    let counting = move |_: &Step<'_, Cluster<Probe>>| {
        steps += 1;
        if steps < 1_000 { Ok(()) } else { Err("too many".to_owned()) }
    };
    refuses(probe("nothing").always("few", counting), "its own memory");
    refuses(probe("nothing").check(Property::always("own"), Own), "the check of own may remember");
    refuses(
        probe("nothing").always("soon", |it| unless(it.world.now() > Time::ZERO)),
        "soon asks for the time",
    );
    refuses(
        probe("nothing").always("soon", |it| unless(it.action.now > Time::secs(9))),
        "more than the state",
    );
    refuses(probe("nothing").always("few", |it| unless(it.number > 99)), "more than the state");
    let excluded = probe("nothing").always("few", counting).excluding("few", "it counts");
    assert_eq!(search(excluded).unwrap().verdict, Verdict::Pass);
}

#[test]
fn a_step_that_changes_nothing_is_judged_too() {
    let protocol = probe("nothing").always("no-tick", |step| match step.action.input {
        Input::Timer(_) => Err("it ticked".to_owned()),
        _ => Ok(()),
    });
    assert_eq!(search(protocol).unwrap().failures[0].steps, Some(2));
}

#[test]
fn what_never_happens_fails_a_whole_search() {
    let protocol = probe("choices")
        .sometimes("rare", |step| step.model.nodes().any(|(_, node)| node.value == 132))
        .sometimes("impossible", |step| step.model.nodes().any(|(_, node)| node.value == 11));
    let failures = search(protocol).unwrap().failures;
    assert_eq!(Vec::from_iter(failures.iter().map(|it| &*it.rule)), ["impossible"]);
}

#[test]
fn a_panic_is_a_failure_with_a_path() {
    let of_node = search(probe("panic")).unwrap().failures.remove(0);
    assert_eq!((&*of_node.rule, of_node.steps), ("hygiene/panic", Some(4)));
    assert!(of_node.message.starts_with("node 0 panicked: too many"));
    let of_check = search(probe("nothing").invariant("any", |_| panic!("no"))).unwrap();
    assert!(of_check.failures[0].message.starts_with("a checker panicked: no"));
}

#[test]
fn an_expected_failure_does_not_end_the_search() {
    let protocol = probe("choices").invariant("zero", |cluster| {
        cluster.nodes().find(|(_, it)| it.value > 0).map_or(Ok(()), |_| Err("more".to_owned()))
    });
    let explored = protocol.explore(Search { expect: vec!["zero".into()], ..Search::nodes(1) });
    assert_eq!((explored.states, explored.expected.len()), (13, 1));
}

#[test]
fn a_property_that_looks_at_delays_sees_both_ends_of_their_draw() {
    for habit in ["delay", "few delays"] {
        let brief = probe(habit).always("brief", |step| {
            let is_long = step.effects.timers.iter().any(|timer| timer.delay > Time::secs(8));
            if is_long { Err("it is long".to_owned()) } else { Ok(()) }
        });
        refuses(brief, "a timer's delay");
    }
}

#[test]
fn what_happens_only_late_is_refused_and_does_not_fail() {
    let late = probe("nothing").sometimes("late", |step| step.action.now > Time::secs(9));
    refuses(late, "a step's number or time");
}

#[test]
fn a_refusal_stands_even_if_the_node_can_be_explored() {
    refuses(probe("nothing").not_explorable("it is timed").explorable(), "it is timed");
}

#[test]
fn an_expected_panic_leaves_nothing_unjudged_in_silence() {
    let expecting = Search { expect: vec!["hygiene/panic".into()], ..Search::nodes(1) };
    let of_check = probe("nothing").invariant("any", |_| panic!("no")).search(&expecting);
    assert!(of_check.unwrap_err().to_string().contains("a checker panicked: no"));
    let never = probe("panic").eventually("never", Time::secs(1), |_| Err("not yet".to_owned()));
    let status = never.search(&expecting).unwrap().properties["never"].status;
    assert_eq!(status, PropertyStatus::NotJudged);
}

#[test]
fn a_closure_may_read_what_it_captures() {
    let allowed = BTreeSet::from([0, 12, 13, 21, 23, 31, 32]);
    let (most, rare) = (132, 132);
    let protocol = || {
        probe("choices").sometimes("rare", move |step| value(step.model) == rare).eventually(
            "small",
            Time::secs(1),
            move |cluster| unless(value(cluster) > most),
        )
    };
    let assumed = search(protocol()).unwrap().assumed;
    assert!(assumed.iter().any(|it| it.ends_with("remembered between steps by rare and small")));
    let strict =
        protocol().always("allowed", move |it| unless(!allowed.contains(&value(it.model))));
    assert_eq!(search(strict).unwrap().failures[0].steps, Some(2));
}

#[test]
fn a_closure_that_remembers_is_refused() {
    let mut seen = BTreeSet::new();
    let few = probe("choices").always("few", move |step| {
        seen.insert(value(step.model));
        unless(seen.len() > 12)
    });
    refuses(few, "the check of few remembers earlier steps");

    let mut last = 0;
    let changed = probe("choices").sometimes("changed", move |step| {
        std::mem::replace(&mut last, value(step.model)) == 132 && last == 12
    });
    refuses(changed, "changed");

    let mut polls = 0;
    let patient = probe("nothing").eventually("patient", Time::secs(1), move |_| {
        polls += 1;
        unless(polls > 1)
    });
    refuses(patient, "the check of patient remembers earlier steps");
}

#[test]
fn a_property_of_a_field_that_eq_leaves_out_is_refused() {
    let hidden = |cluster: &Cluster<Probe>| cluster.last(0).map_or(0, |node| node.hidden.0);
    let why = "few gives one answer in the search and another in a run";
    refuses(probe("count").invariant("few", move |it| unless(hidden(it) > 500)), why);
    refuses(probe("count").eventually("few", Time::secs(1), move |it| unless(hidden(it) > 9)), why);
}

#[test]
fn what_the_bounds_may_rule_out_is_not_judged_and_does_not_fail() {
    let cut = probe("grow").bound("up to 3", |node| node.value <= 3);
    let restarts = probe("nothing").sometimes("it", |step| step.action.input == Input::Crash);
    let larger = probe("nothing").sometimes("it", |step| step.model.size() > 1);
    let never = probe("grow").bound("up to 3", |node| node.value <= 3);
    for protocol in [
        cut.sometimes("it", |step| value(step.model) == 9),
        never.eventually("it", Time::secs(1), |cluster| unless(value(cluster) < 9)),
        restarts,
        larger,
    ] {
        let explored = search(protocol).unwrap();
        assert_eq!(explored.verdict, Verdict::Pass);
        assert_eq!(explored.properties["it"].status, PropertyStatus::NotJudged);
        assert!(explored.warnings[0].starts_with("it is not judged"), "{explored:?}");
    }
}

#[test]
fn only_what_was_judged_is_said_to_hold_against_expectation() {
    for (rule, warning) in [
        ("any", "but holds"),
        ("hygiene", "but holds"),
        ("determinism", "does not judge it"),
        ("hygiene/flood", "does not judge it"),
        ("other", "does not judge it"),
    ] {
        let protocol = probe("nothing").invariant("any", |_| Ok(())).invariant("other", |_| Ok(()));
        let search = Search { expect: vec![rule.into()], ..Search::nodes(1) };
        let warnings = protocol.excluding("other", "why").search(&search).unwrap().warnings;
        assert!(warnings[0].contains(warning), "{rule}: {warnings:?}");
    }
}
