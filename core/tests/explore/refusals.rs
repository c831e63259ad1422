//! What a search cannot cover is never a pass, and what it can makes no needless state.

use std::sync::atomic::{AtomicU64, Ordering};

use stepwell_core::explore::{Explored, Search};
use stepwell_core::report::Verdict;
use stepwell_core::sim::{Checker, Findings, Nodes, Property, Simulation, Step};
use stepwell_core::{Cluster, Context, Error, Input, Node, NodeId, Ratio, Time, TimerId};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Probe {
    habit: usize,
    value: u64,
    timer: Option<TimerId>,
}

static TICKS: AtomicU64 = AtomicU64::new(0);

type Habit = fn(&mut Probe, &mut Context<Probe>);

/// What the node does on each tick.
const HABITS: &[(&str, Habit)] = &[
    ("nothing", |_, _| {}),
    ("clock", |node, cx| node.value = u64::from(cx.now() > Time::secs(9))),
    ("disk", |_, cx| cx.disk().append("log", b"x")),
    ("sync", |_, cx| cx.sync(Time::secs(1), false)),
    ("bits", |node, cx| node.value = cx.rng().next_u64() % 2),
    ("fork", |node, cx| node.value = cx.rng().fork().below(2)),
    ("rare", |node, cx| node.value = u64::from(cx.rng().below(1 << 40) == 7)),
    ("static", |node, _| node.value = TICKS.fetch_add(1, Ordering::Relaxed).min(1)),
    ("id", |node, cx| {
        let id = cx.after(Time::secs(1), false);
        node.value = u64::from(id.0 > 500);
        cx.cancel(id);
    }),
    ("late delay", |node, cx| {
        let delay = cx.rng().time(Time::ZERO, Time::secs(9));
        node.value = u64::from(delay > Time::secs(8));
        node.timer.replace(cx.after(delay, false)).into_iter().for_each(|old| cx.cancel(old));
    }),
    ("delay", |node, cx| {
        let delay = cx.rng().time(Time::ZERO, Time::secs(9));
        node.timer.replace(cx.after(delay, false)).into_iter().for_each(|old| cx.cancel(old));
    }),
    ("few delays", |node, cx| {
        let delay = Time::secs(cx.rng().between(1, 9));
        node.timer.replace(cx.after(delay, false)).into_iter().for_each(|old| cx.cancel(old));
    }),
    ("choices", |node, cx| {
        let mut digits = [1, 2, 3];
        cx.rng().shuffle(&mut digits);
        node.value =
            digits[0] * 10 + digits[1] + 100 * u64::from(cx.rng().chance(Ratio::percent(1)));
    }),
    ("panic", |node, _| {
        node.value += 1;
        assert!(node.value < 3, "too many");
    }),
    ("flood", |node, cx| (0..2_000).for_each(|it| cx.send(0, it + node.value))),
];

impl Node for Probe {
    type Settings = usize;
    type Message = u64;
    type Timer = bool;
    type Event = ();

    fn start(&habit: &usize, cx: &mut Context<Self>) -> Self {
        if HABITS[habit].0 == "static" {
            TICKS.store(0, Ordering::Relaxed);
        }
        cx.every(Time::secs(1), true);
        Self { habit, ..Self::default() }
    }

    fn receive(&mut self, _: NodeId, _: &u64, _: &mut Context<Self>) {}

    fn timer(&mut self, &is_tick: &bool, cx: &mut Context<Self>) {
        if is_tick {
            HABITS[self.habit].1(self, cx);
        }
    }
}

fn probe(habit: &str) -> Simulation<Nodes<Probe>> {
    let habit = HABITS.iter().position(|it| it.0 == habit).unwrap();
    Simulation::new("probe", move |setup| Cluster::new(habit, setup.nodes, 0)).explorable()
}

fn search(protocol: Simulation<Nodes<Probe>>) -> Result<Explored, Error> {
    protocol.search(&Search::nodes(1))
}

#[track_caller]
fn refuses(protocol: Simulation<Nodes<Probe>>, why: &str) {
    let error = search(protocol).unwrap_err().to_string();
    assert!(error.contains(why), "{error}");
}

#[test]
fn a_node_that_uses_more_than_its_state_is_refused() {
    refuses(probe("clock"), "on timer true, node 0 reads the clock");
    refuses(probe("disk"), "uses the disk");
    refuses(probe("sync"), "uses the disk");
    refuses(probe("bits"), "draws raw bits");
    refuses(probe("fork"), "draws raw bits");
    refuses(probe("rare"), "something other than a timer's delay");
    refuses(probe("late delay"), "something other than a timer's delay");
    refuses(probe("static"), "does different things from one state");
    refuses(probe("id"), "does different things from one state");
    refuses(probe("flood"), "may have no end");
}

#[test]
fn choices_are_enumerated_while_delays_and_ids_make_no_state() {
    assert_eq!(search(probe("choices")).unwrap().states, 1 + 6 * 2);
    // It has no timer yet, one that is set, or the id of one that has fired.
    assert_eq!(search(probe("delay")).unwrap().states, 3);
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
    let unless = |wrong: bool| if wrong { Err("wrong".to_owned()) } else { Ok(()) };
    refuses(probe("nothing").always("few", counting), "the check of few may remember");
    refuses(probe("nothing").check(Property::always("own"), Own), "the check of own may remember");
    refuses(
        probe("nothing").always("soon", move |it| unless(it.world.now() > Time::ZERO)),
        "soon asks for the time",
    );
    refuses(
        probe("nothing").always("soon", move |it| unless(it.action.now > Time::secs(9))),
        "more than the state",
    );
    refuses(
        probe("nothing").always("few", move |it| unless(it.number > 99)),
        "more than the state",
    );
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
    refuses(late, "late depends on a step's number or time");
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
    assert_eq!(status, stepwell_core::report::PropertyStatus::NotJudged);
}

#[test]
fn a_protocol_with_clients_is_refused() {
    use stepwell_core::history::KeyValue;
    refuses(probe("nothing").clients(KeyValue, KeyValue::workload), "clients");
}
