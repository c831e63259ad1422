//! What a search cannot cover is never a pass, and what it can makes no needless state.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use stepwell_core::explore::{Explored, Search};
use stepwell_core::sim::{Nodes, Simulation};
use stepwell_core::{Cluster, Context, Error, Node, NodeId, Ratio, Time, TimerId};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Probe {
    habit: usize,
    pub(crate) value: u64,
    timer: Option<TimerId>,
    pub(crate) hidden: Hidden,
    shared: Shared,
}

/// A number that `Eq` and `Hash` leave out.
#[derive(Clone, Debug, Default, Eq)]
pub(crate) struct Hidden(pub(crate) u64);

impl PartialEq for Hidden {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Hash for Hidden {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// A number that clones share.
#[derive(Clone, Default)]
struct Shared(Arc<AtomicU64>);

impl Eq for Shared {}

impl PartialEq for Shared {
    fn eq(&self, other: &Self) -> bool {
        self.0.load(Ordering::Relaxed) == other.0.load(Ordering::Relaxed)
    }
}

impl Hash for Shared {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.load(Ordering::Relaxed).hash(hasher);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Message {
    Number(u64),
    Hidden(Hidden),
    Id(TimerId),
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
    ("flood", |node, cx| (0..2_000).for_each(|it| cx.send(0, Message::Number(it + node.value)))),
    ("timers", |_, cx| _ = cx.after(Time::secs(1), false)),
    ("grow", |node, _| node.value += 1),
    ("count", |node, _| node.hidden.0 += 1),
    ("hidden", |node, _| {
        node.hidden.0 += 1;
        node.value = u64::from(node.hidden.0 > 1_000);
    }),
    ("shared", |node, _| node.shared.0.store(1, Ordering::Relaxed)),
    ("hidden in a message", |_, cx| {
        let number = cx.rng().below(3);
        cx.send(0, Message::Hidden(Hidden(number)));
    }),
    ("id in a message", |node, cx| match node.timer {
        None => node.timer = Some(cx.after(Time::secs(1), false)),
        Some(id) => cx.send(0, Message::Id(id)),
    }),
    ("one in", |node, cx| node.value = u64::from(cx.rng().one_in(1 << 40))),
    ("wide", |node, cx| node.value = u64::from(cx.rng().below(3_000) == 1_234)),
    ("one delay", |node, cx| {
        let delay = cx.rng().between(1_000, 3_000);
        node.value = u64::from(delay == 1_234);
        let id = cx.after(Time::millis(delay), false);
        cx.cancel(id);
    }),
    ("some delays", |node, cx| {
        let delay = cx.rng().time(Time::ZERO, Time::secs(9));
        node.value = u64::from(delay.as_micros() % 200 == 77);
        let id = cx.after(delay, false);
        cx.cancel(id);
    }),
];

impl Node for Probe {
    type Settings = usize;
    type Message = Message;
    type Timer = bool;
    type Event = ();

    fn start(&habit: &usize, cx: &mut Context<Self>) -> Self {
        if HABITS[habit].0 == "static" {
            TICKS.store(0, Ordering::Relaxed);
        }
        cx.every(Time::secs(1), true);
        Self { habit, ..Self::default() }
    }

    fn receive(&mut self, _: NodeId, message: &Message, _: &mut Context<Self>) {
        if let Message::Hidden(Hidden(number)) = message {
            self.value = *number;
        }
    }

    fn timer(&mut self, &is_tick: &bool, cx: &mut Context<Self>) {
        if is_tick {
            HABITS[self.habit].1(self, cx);
        }
    }
}

pub(crate) fn probe(habit: &str) -> Simulation<Nodes<Probe>> {
    let habit = HABITS.iter().position(|it| it.0 == habit).unwrap();
    Simulation::new("probe", move |setup| Cluster::new(habit, setup.nodes, 0)).explorable()
}

pub(crate) fn search(protocol: Simulation<Nodes<Probe>>) -> Result<Explored, Error> {
    protocol.search(&Search::nodes(1))
}

#[track_caller]
pub(crate) fn refuses(protocol: Simulation<Nodes<Probe>>, why: &str) {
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
    refuses(probe("hidden"), "does different things from one state");
    refuses(probe("some delays"), "delay");
    refuses(probe("shared"), "changes memory that its clones share");
    refuses(probe("id in a message"), "puts a timer's id in a message");
    refuses(probe("flood"), "may have no end");
    refuses(probe("timers"), "has over 100 timers set");
}

#[test]
fn choices_are_enumerated_while_delays_and_ids_make_no_state() {
    assert_eq!(search(probe("choices")).unwrap().states, 1 + 6 * 2);
    // It has no timer yet, one that is set, or the id of one that has fired.
    assert_eq!(search(probe("delay")).unwrap().states, 3);
}

#[test]
fn a_rare_answer_or_a_field_that_a_message_hides_is_still_found() {
    for habit in ["one in", "wide", "one delay", "hidden in a message"] {
        let never_one = probe(habit).invariant("never-one", |cluster| {
            cluster.nodes().find(|(_, it)| it.value == 1).map_or(Ok(()), |_| Err("one".to_owned()))
        });
        assert!(search(never_one).unwrap().failures[0].steps.is_some(), "{habit}");
    }
}

#[test]
fn a_pass_says_what_it_has_only_sampled() {
    let text = |habit| search(probe(habit)).unwrap().report(|_| None).text();
    let (exact, sampled) = (text("few delays"), text("delay"));
    assert!(exact.contains("no static") && !exact.contains("only sets a timer's delay"), "{exact}");
    assert!(sampled.contains("only sets a timer's delay"), "{sampled}");
}
