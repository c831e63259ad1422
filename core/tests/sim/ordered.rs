//! Ordered links deliver in order and once, and lose messages only where both ends hear of it.

use serde::Serialize;
use serde::de::DeserializeOwned;
use stepwell_core::logs::LineId;
use stepwell_core::sim::*;
use stepwell_core::validate::Validation;
use stepwell_core::{Context, Enabled, Host, Input, Node, NodeId, Time};

use crate::toy::{scenario, seeds};

/// Its sender's life, its number, and how many breaks its sender had heard of.
type Numbered = (u32, u64, u32);

#[derive(Clone, Default)]
struct Peer {
    sent: u64,
    breaks: u32,
    /// The last message from it, and the breaks that this node had heard of by then.
    last: Option<(Numbered, u32)>,
}

struct Counter(Vec<Peer>);

impl Node for Counter {
    type Settings = ();
    type Message = Numbered;
    type Timer = ();
    /// A gap, and whether it was allowed.
    type Event = bool;

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.every(Time::millis(100), ());
        Self(vec![Peer::default(); cx.nodes()])
    }

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        for (to, peer) in self.0.iter_mut().enumerate() {
            for _ in 0..2 {
                peer.sent += 1;
                cx.send(to, (cx.life(), peer.sent, peer.breaks));
            }
        }
    }

    fn receive(&mut self, from: NodeId, new: &Numbered, cx: &mut Context<Self>) {
        let peer = &mut self.0[from];
        if let Some((old, breaks)) = peer.last.replace((*new, peer.breaks))
            && (new.0, new.1) != (old.0, old.1 + 1)
        {
            let sender_knew = new.0 > old.0 || new.2 > old.2;
            cx.emit((new.0, new.1) > (old.0, old.1) && sender_knew && peer.breaks > breaks);
        }
    }

    fn disconnected(&mut self, peer: NodeId, _: &mut Context<Self>) {
        self.0[peer].breaks += 1;
    }
}

fn counter() -> Simulation<Nodes<Counter>> {
    simulate::<Counter>("counter")
        .sizes(2..=3)
        .always("gaps-are-announced", |step| match step.effects.events[..] {
            [false] => Err("a message came out of order, or after a silent loss".into()),
            _ => Ok(()),
        })
        .sometimes("a-gap", |step| step.effects.events == [true])
}

#[test]
fn a_gap_comes_only_after_both_ends_heard_of_a_break() {
    assert_eq!(counter().ordered_links().sweep(&seeds(400)).unwrap().failures, []);
    let unordered = counter().sweep(&Sweep { shrink: false, ..seeds(5) }).unwrap();
    assert_eq!(unordered.failures[0].rule, "gaps-are-announced");
}

/// The rule that fails if node 0 sends four messages and is killed, and node 1 then takes `inputs`.
fn broken_rule(protocol: Simulation<Nodes<Counter>>, inputs: &[Input<Numbered, ()>]) -> String {
    let ticks = Vec::from([100, 200].map(|at| (Time::millis(at), Input::Timer(()))));
    let inputs = inputs.iter().map(|input| (Time::millis(201), input.clone()));
    broken_rule_in(protocol, [ticks, inputs.collect()])
}

type Inputs<M> = Vec<(Time, Input<M, ()>)>;

/// The rule that fails, if any, in the logs of two nodes that take these inputs.
fn broken_rule_in<N>(protocol: Simulation<Nodes<N>>, inputs: [Inputs<N::Message>; 2]) -> String
where
    N: Node<Settings = (), Timer = (), Message: Serialize + DeserializeOwned> + 'static,
{
    let mut log = vec![];
    for (node, inputs) in inputs.into_iter().enumerate() {
        let setup = Setup { settings: &(), nodes: 2, seed: 0 };
        let mut host = Host::<N, _>::new("LINKS", setup, node, &mut log).common_clock();
        host.step(Time::ZERO, Input::Start { new_identity: false }).unwrap();
        for (at, input) in inputs {
            host.step(at, input).unwrap();
        }
    }
    let records = str::from_utf8(&log).unwrap().lines().map(|line| &line["LINKS ".len()..]);
    let records = (1..).map(|line| LineId::new(0, line)).zip(records);
    let problem = protocol.logs("LINKS").validate_records(records, None).unwrap().problem;
    problem.map(|problem| problem.violation.rule).unwrap_or_default()
}

#[test]
fn no_logged_message_overtakes_another_on_an_ordered_link() {
    let arriving =
        |order: [u64; 2]| order.map(|number| Input::Receive { from: 0, message: (0, number, 0) });
    let plain = || simulate("counter");
    assert_eq!(broken_rule(plain().ordered_links(), &arriving([1, 2])), "");
    assert_eq!(broken_rule(plain().ordered_links(), &arriving([2, 1])), "delivery");
    assert_eq!(broken_rule(plain(), &arriving([2, 1])), "");
}

#[test]
fn a_logged_message_is_lost_on_an_ordered_link_only_with_its_connection() {
    let gets = |number| Input::Receive { from: 0, message: (0, number, 0) };
    let told = || Input::Disconnect { peer: 0 };
    let rule = |inputs: &[_]| broken_rule(simulate("counter").ordered_links(), inputs);
    assert_eq!(rule(&[gets(1), gets(3)]), "delivery");
    assert_eq!(rule(&[gets(1), told(), gets(3), gets(4)]), "");
    assert_eq!(rule(&[told(), gets(1), gets(3)]), "delivery");
    assert_eq!(rule(&[gets(2), told(), gets(1)]), "delivery");
    // What was sent before it was up is lost.
    assert_eq!(rule(&[gets(2), gets(3)]), "");
}

/// Node 0 sends 0, 2, 0, 4 and so on. Node 1 rejects 6.
struct Beating(u32);

impl Node for Beating {
    type Settings = ();
    type Message = u32;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.every(Time::secs(1 + 99 * cx.id() as u64), ());
        Self(0)
    }

    fn enabled(&self, input: &Input<u32, ()>) -> Enabled {
        match input {
            Input::Receive { message: 6, .. } => Enabled::no("stale", "it is stale"),
            _ => Enabled::Yes,
        }
    }

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        self.0 += 1;
        cx.send(1, if self.0 % 2 == 1 { 0 } else { self.0 });
    }

    fn receive(&mut self, _: NodeId, _: &u32, _: &mut Context<Self>) {}
}

/// Whether the logs are valid if these messages arrive, each just after so many seconds.
fn can_arrive(arrivals: &[(u64, u32)]) -> bool {
    let ticks = Vec::from_iter((1..=8).map(|at| (Time::secs(at), Input::Timer(()))));
    let arrival =
        |&(at, message)| (Time::millis(at * 1_000 + 1), Input::Receive { from: 0, message });
    let inputs = [ticks, arrivals.iter().map(arrival).collect()];
    broken_rule_in(simulate::<Beating>("beating").ordered_links(), inputs).is_empty()
}

#[test]
fn a_repeated_message_hides_no_gap() {
    assert!(can_arrive(&[(3, 0), (4, 4)]));
    assert!(!can_arrive(&[(1, 0), (4, 4)]));
}

#[test]
fn a_message_that_is_not_enabled_is_no_gap() {
    assert!(can_arrive(&[(4, 4), (5, 0), (6, 6), (7, 0), (8, 8)]));
    assert!(!can_arrive(&[(4, 4), (5, 0), (7, 0), (8, 8)]));
    has_valid_logs(simulate::<Beating>("beating").sizes(2..=2));
}

#[test]
fn a_disconnection_shows_that_a_node_is_down_only_if_no_packet_can_be_lost() {
    use FaultKind::{Burst, Cut, Deaf, Loss, Mute, Partition};
    let protocol = || {
        simulate("counter").ordered_links().always("down", |step| {
            let is_told = matches!(step.action.input, Input::Disconnect { .. });
            if is_told && step.model.nodes().count() == 2 {
                Err("both are up".into())
            } else {
                Ok(())
            }
        })
    };
    let told = [Input::Disconnect { peer: 0 }];
    assert_eq!(broken_rule(protocol(), &told), "down");
    assert_eq!(
        broken_rule(protocol().without([Loss, Burst, Partition, Mute, Deaf, Cut]), &told),
        ""
    );
}

#[test]
fn the_logs_of_runs_on_ordered_links_are_valid() {
    has_valid_logs(counter());
}

fn has_valid_logs<N>(protocol: Simulation<Nodes<N>>)
where
    N: Node<Settings = (), Message: Serialize + DeserializeOwned> + 'static,
{
    let (protocol, folder) = (protocol.ordered_links().logs("LINKS"), tempfile::tempdir().unwrap());
    let output = Output { logs: Some(folder.path().into()), ..Output::default() };
    protocol.sweep(&Sweep { output, ..seeds(15) }).unwrap();
    for seed in 0..15 {
        let logs = Validation::of([folder.path().join(seed.to_string())]);
        assert_eq!(protocol.validate_logs(&logs).unwrap().problem, None, "seed {seed}");
    }
}

#[test]
fn a_node_that_panics_at_a_break_is_heard_again_after_its_restart() {
    struct Fragile;
    impl Node for Fragile {
        type Settings = ();
        type Message = u32;
        type Timer = ();
        type Event = ();

        fn start(_: &(), cx: &mut Context<Self>) -> Self {
            cx.every(Time::millis(100), ());
            Self
        }

        fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
            cx.broadcast(cx.life());
        }

        fn receive(&mut self, _: NodeId, _: &u32, _: &mut Context<Self>) {}

        fn disconnected(&mut self, _: NodeId, cx: &mut Context<Self>) {
            assert!(cx.id() == 0 || cx.life() > 0);
        }
    }
    let protocol = simulate::<Fragile>("fragile").ordered_links().sometimes("heard", |step| {
        matches!(step.action.input, Input::Receive { from: 1, message: 1 })
    });
    let script = "nodes = 2\nlatency = { min = '1ms', max = '1ms' }\nfaults = [
        { kind = 'burst', at = '1s', for = '0.2s' }, { kind = 'restart', at = '2s', nodes = [1] }]";
    let sweep = Sweep { scenario: scenario(script), expect: vec!["hygiene".into()], ..seeds(1) };
    let summary = protocol.sweep(&sweep).unwrap();
    assert!(summary.expected.len() == 1 && summary.properties["heard"].exercised.times > 0);
}

#[test]
fn with_no_fault_no_connection_breaks() {
    let sweep = Sweep { scenario: scenario("faults = []"), ..seeds(5) };
    let summary = counter().ordered_links().sweep(&sweep).unwrap();
    assert_eq!(summary.properties["a-gap"].exercised.times, 0);
}

/// Greets the others as it starts, and whenever a connection breaks.
struct Eager;
impl Node for Eager {
    type Settings = ();
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.broadcast(());
        Self
    }

    fn timer(&mut self, (): &(), _: &mut Context<Self>) {}

    fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<Self>) {}

    fn disconnected(&mut self, peer: NodeId, cx: &mut Context<Self>) {
        cx.send(peer, ());
    }
}

#[test]
fn what_is_sent_as_nodes_start_together_arrives() {
    let protocol =
        simulate::<Eager>("eager").ordered_links().always("connected", |step| {
            match step.action.input {
                Input::Disconnect { .. } => Err("a connection broke".into()),
                _ => Ok(()),
            }
        });
    let sweep = |script| protocol.sweep(&Sweep { scenario: scenario(script), ..seeds(1) }).unwrap();
    let together = sweep("nodes = 3\nfaults = []");
    assert_eq!((together.failures.len(), together.packets), (0, 6));
    let late = sweep("nodes = 3\nfaults = [{ kind = 'join', at = '1s', nodes = [2] }]");
    assert_eq!(late.failures[0].rule, "connected");
}

#[test]
fn a_node_that_reconnects_at_once_is_slowed_down() {
    let protocol = simulate::<Eager>("eager").ordered_links();
    let protocol =
        protocol.sometimes("told", |step| step.action.input == Input::Disconnect { peer: 0 });
    let script = "nodes = 2\nlatency = { min = '1ms', max = '1ms' }
        faults = [{ kind = 'burst', for = '10s' }]";
    let summary = protocol.sweep(&Sweep { scenario: scenario(script), ..seeds(1) }).unwrap();
    let told = summary.properties["told"].exercised.times;
    assert!((20..60).contains(&told) && summary.packets > 0, "{summary}");
}
