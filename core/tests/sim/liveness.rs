//! What `eventually` and `eventually_always` mean to a sweep.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stepwell_core::history::KeyValue;
use stepwell_core::sim::{Nodes, Simulation, Sweep, simulate};
use stepwell_core::{Call, Context, Node, NodeId, Time};

use crate::toy::{scenario, seeds};

/// For how many milliseconds a lamp is off and on in turn, after which it stays as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Pattern {
    spans: Vec<u64>,
}

struct Lamp(bool);

impl Node for Lamp {
    type Settings = Pattern;
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(pattern: &Pattern, cx: &mut Context<Self>) -> Self {
        for switches in 1..=pattern.spans.len() {
            cx.after(Time::millis(pattern.spans[..switches].iter().sum()), ());
        }
        Self(false)
    }

    fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {}

    fn timer(&mut self, _: &(), _: &mut Context<Self>) {
        self.0 = !self.0;
    }
}

const WITHIN: Time = Time::secs(10);

fn is_on(cluster: &Nodes<Lamp>) -> Result<(), String> {
    if cluster.nodes().all(|(_, lamp)| lamp.0) { Ok(()) } else { Err("it is off".into()) }
}

/// The message of the failure, if any, where the faults stop after a second.
fn failure(protocol: Simulation<Nodes<Lamp>>, spans: &[u64]) -> Option<String> {
    let text = format!("nodes = 1\nduration = '1s'\nfaults = []\n[settings]\nspans = {spans:?}");
    let summary = protocol.sweep(&Sweep { scenario: scenario(&text), shrink: false, ..seeds(1) });
    let mut summary = summary.unwrap();
    assert_eq!(summary.properties["on"].exercised.times, 1);
    summary.failures.pop().map(|failure| failure.message)
}

#[test]
fn what_holds_only_between_two_rounds_fails_and_says_so() {
    let failure = |spans| failure(simulate("lamp").eventually("on", WITHIN, is_on), spans);
    assert!(failure(&[8_100, 2]).unwrap().contains("It held for moments"));
    assert_eq!(failure(&[8_100, 1_000]), None);
    assert_eq!(failure(&[2_100, 2]).unwrap(), "10s after the faults stopped, it is off");
    assert!(failure(&[11_100]).is_some());
}

#[test]
fn a_check_that_counts_its_calls_counts_rounds() {
    let mut rounds = 0;
    let for_three_rounds = move |cluster: &Nodes<Lamp>| {
        rounds = if is_on(cluster).is_ok() { rounds + 1 } else { 0 };
        if rounds >= 3 { Ok(()) } else { Err("not yet".to_owned()) }
    };
    let protocol = || simulate("lamp").sizes(1..=3).eventually("on", WITHIN, for_three_rounds);
    assert_eq!(failure(protocol(), &[8_100]), None);
    assert!(failure(protocol(), &[9_100]).is_some());
}

#[test]
fn what_must_stay_fails_if_it_stops_for_a_moment_after_its_time() {
    let failure = |spans| failure(simulate("lamp").eventually_always("on", WITHIN, is_on), spans);
    assert_eq!(failure(&[2_100, 3_000, 5_000]), None);
    assert_eq!(
        failure(&[2_100, 3_000, 2, 8_000, 2]).unwrap(),
        "12.102s after the faults stopped, it is off; it had held for 8s\n\
         If it may lapse while messages are on their way, use `always_eventually`."
    );
    assert_eq!(failure(&[11_100]).unwrap(), "10s after the faults stopped, it is off");
}

#[test]
fn what_must_recur_may_lapse_for_less_than_its_time() {
    let failure =
        |spans: &[u64]| failure(simulate("lamp").always_eventually("on", WITHIN, is_on), spans);
    assert_eq!(failure(&[2_100, 3_000, 2, 6_000, 8_000]), None);
    assert_eq!(
        failure(&[2_100, 9_000]).unwrap(),
        "21s after the faults stopped, it is off; that had lasted for 10.9s"
    );
    assert!(failure(&[2_100, 9_000, 10_800]).is_some());
    let blinks = [[3_998, 2]; 20].concat();
    assert_eq!(failure(&[&[100, 2][..], &blinks].concat()), None);
    assert_eq!(failure(&[11_100]).unwrap(), "10s after the faults stopped, it is off");
}

#[test]
fn what_must_stay_is_judged_for_as_long_as_the_run_lasts() {
    let mut rounds = 0;
    let slow = move |_: &Nodes<Lamp>| {
        rounds += 1;
        if rounds < 40 { Err("not yet".to_owned()) } else { Ok(()) }
    };
    let protocol = simulate("lamp").eventually_always("on", WITHIN, is_on);
    let message = failure(protocol.eventually("slow", WITHIN * 6, slow), &[2_100, 20_000]);
    assert!(message.unwrap().contains("it had held for 20s"));
}

/// Keeps the highest id of any request, and tells the others at once, and again if it `GOSSIPS`.
struct Highest<const GOSSIPS: bool>(u64);

impl<const GOSSIPS: bool> Node for Highest<GOSSIPS> {
    type Settings = ();
    type Message = u64;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.every(Time::secs(1), ());
        Self(0)
    }

    fn request(&mut self, call: &Call, cx: &mut Context<Self>) {
        self.0 = self.0.max(call.id);
        cx.broadcast(self.0);
        cx.reply(call.id, ());
    }

    fn receive(&mut self, _: NodeId, id: &u64, _: &mut Context<Self>) {
        self.0 = self.0.max(*id);
    }

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        if GOSSIPS {
            cx.broadcast(self.0);
        }
    }
}

#[test]
fn replicas_must_agree_while_no_client_asks() {
    fn failures<const GOSSIPS: bool>() -> Vec<String> {
        let protocol = simulate::<Highest<GOSSIPS>>("highest")
            .clients(KeyValue, KeyValue::workload)
            .answers_within(WITHIN)
            .eventually("asked", WITHIN, |cluster| {
                let is_asked = cluster.nodes().all(|(_, node)| node.0 >= 1_000_000);
                if is_asked { Ok(()) } else { Err("no client has come".into()) }
            })
            .excluding("linearizability", "it is eventually consistent")
            .eventually_always("agree", WITHIN, |cluster| {
                let values = Vec::from_iter(cluster.nodes().map(|(_, node)| node.0));
                let agree = values.iter().all(|&it| it == values[0]);
                if agree { Ok(()) } else { Err("they differ".into()) }
            });
        let summary = protocol.sweep(&Sweep { shrink: false, ..seeds(50) }).unwrap();
        summary.failures.into_iter().map(|failure| failure.rule).collect()
    }
    assert_eq!(failures::<true>(), [""; 0]);
    assert_eq!(failures::<false>(), ["agree"]);
}

/// Sends all that it has to whoever lacks some of it, and after a request to all. It relays nothing.
struct Set(BTreeSet<u64>);

impl Node for Set {
    type Settings = ();
    type Message = BTreeSet<u64>;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        Self(BTreeSet::new()).restart(&(), cx)
    }

    fn restart(self, _: &(), cx: &mut Context<Self>) -> Self {
        cx.broadcast(self.0.clone());
        self
    }

    fn request(&mut self, call: &Call, cx: &mut Context<Self>) {
        self.0.insert(call.id);
        cx.broadcast(self.0.clone());
        cx.reply(call.id, ());
    }

    fn receive(&mut self, from: NodeId, items: &BTreeSet<u64>, cx: &mut Context<Self>) {
        self.0.extend(items);
        if self.0 != *items {
            cx.send(from, self.0.clone());
        }
    }

    fn disconnected(&mut self, peer: NodeId, cx: &mut Context<Self>) {
        cx.send(peer, self.0.clone());
    }

    fn timer(&mut self, _: &(), _: &mut Context<Self>) {}
}

#[test]
fn a_bug_that_any_later_request_repairs_is_found() {
    let protocol = simulate::<Set>("set").ordered_links().unchecked_clients(|_, _| (), |_, _| ());
    let protocol = protocol.eventually_always("agree", WITHIN, |cluster| {
        let sets = BTreeSet::from_iter(cluster.nodes().map(|(_, node)| &node.0));
        if sets.len() > 1 { Err("they differ".into()) } else { Ok(()) }
    });
    let summary = protocol.sweep(&Sweep { shrink: false, ..seeds(1_000) }).unwrap();
    assert!(summary.failures[0].count >= 5, "{summary}");
}

#[test]
fn shrinking_drops_the_requests_of_the_calm_phase() {
    let protocol = simulate::<Late>("late").unchecked_clients(|_, _| (), |_, _| ());
    let protocol = protocol.eventually_always("never", WITHIN, |_| Err("no".into()));
    let has_requests = |shrink| {
        let summary = protocol.sweep(&Sweep { shrink, ..seeds(1) }).unwrap();
        summary.runs[0].steps.iter().any(|step| step.request >= Some(1_000_000))
    };
    assert_eq!([false, true].map(has_requests), [true, false]);
}

/// Counts requests, and refuses them for its first 20 s.
struct Late(u32);

impl Node for Late {
    type Settings = ();
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(_: &(), _: &mut Context<Self>) -> Self {
        Self(0)
    }

    fn request(&mut self, call: &Call, cx: &mut Context<Self>) {
        self.0 += 1;
        if cx.now() < Time::secs(20) { cx.refuse(call.id) } else { cx.reply(call.id, ()) }
    }

    fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {}

    fn timer(&mut self, _: &(), _: &mut Context<Self>) {}
}

/// Each rule that fails in two seeds that have requests only in the calm phase, and how often.
fn calm_failures(protocol: Simulation<Nodes<Late>>) -> Vec<(String, u64)> {
    let scenario = scenario("nodes = 1\nduration = '1s'\nfaults = []\nrequests = []");
    let summary = protocol.sweep(&Sweep { scenario, shrink: false, ..seeds(2) }).unwrap();
    summary.failures.into_iter().map(|failure| (failure.rule, failure.count)).collect()
}

#[test]
fn what_must_settle_does_not_hide_slow_progress() {
    let protocol = simulate("late")
        .clients(KeyValue, KeyValue::workload)
        .excluding("linearizability", "it stores nothing")
        .answers_within(Time::secs(5))
        .eventually_always("true", WITHIN * 6, |_| Ok(()));
    assert_eq!(calm_failures(protocol), [("progress".to_owned(), 1)]);
}

#[test]
fn the_time_to_answer_can_depend_on_the_fault_phase() {
    let failures = |factor: u64| {
        let store = simulate("late").clients(KeyValue, KeyValue::workload);
        let store = store.excluding("linearizability", "it stores nothing");
        calm_failures(
            store.answers_within_from(move |_, world| world.calm_since().unwrap() * factor),
        )
    };
    assert_eq!(failures(10), [("progress".to_owned(), 2)]);
    assert_eq!(failures(30), []);
}

#[test]
fn what_must_settle_is_judged_after_calm_requests_too() {
    let protocol = simulate::<Late>("late").unchecked_clients(|_, _| (), |_, _| ());
    let protocol = protocol.eventually_always("unasked", WITHIN, |cluster| {
        if cluster.nodes().all(|(_, node)| node.0 == 0) { Ok(()) } else { Err("asked".into()) }
    });
    assert_eq!(calm_failures(protocol), [("unasked".to_owned(), 2)]);
}
