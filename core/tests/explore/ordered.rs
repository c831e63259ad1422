//! Ordered links, and their breaks.

use std::collections::BTreeSet;

use stepwell_core::explore::Search;
use stepwell_core::report::Verdict;
use stepwell_core::sim::{FaultKind, Nodes, Simulation, Test, simulate};
use stepwell_core::{Context, Node, NodeId, Time};

use crate::{LOSSES, collecting};

/// Node 0 sends 1 and 2, and 3 each time that it is disconnected. Node 1 keeps what it gets, with a 0
/// for each break.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Stream(Vec<u8>);

impl Node for Stream {
    type Settings = ();
    type Message = u8;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.after(Time::secs(1), ());
        Self(vec![])
    }

    fn receive(&mut self, _: NodeId, &message: &u8, _: &mut Context<Self>) {
        self.0.push(message);
    }

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        if cx.id() == 0 {
            cx.send(1, 1);
            cx.send(1, 2);
        }
    }

    fn disconnected(&mut self, _: NodeId, cx: &mut Context<Self>) {
        if cx.id() == 0 { cx.send(1, 3) } else { self.0.push(0) }
    }
}

fn stream() -> Simulation<Nodes<Stream>> {
    simulate::<Stream>("stream").ordered_links().explorable()
}

/// All that node 1 can come to hold.
fn received(protocol: Simulation<Nodes<Stream>>) -> BTreeSet<String> {
    let (protocol, seen) =
        collecting(protocol, |nodes| String::from_iter(nodes[1].0.iter().map(u8::to_string)));
    protocol.explore(Search::nodes(2));
    seen.lock().unwrap().clone()
}

#[test]
fn packets_arrive_in_order_and_a_break_loses_only_the_last() {
    assert!(received(stream().without(LOSSES)).iter().eq(["", "1", "12"]));
    let broken = ["", "0", "03", "031", "0312", "1", "10", "103", "12", "120", "1203"];
    assert!(received(stream()).iter().eq(broken), "{:?}", received(stream()));
}

#[test]
fn a_break_can_keep_a_packet_from_ever_arriving() {
    let protocol = || {
        stream().eventually("gets-two", Time::secs(5), |cluster| {
            if cluster.nodes().any(|(_, it)| it.0.contains(&2)) {
                Ok(())
            } else {
                Err("no 2".into())
            }
        })
    };
    protocol().explore(Search { breaks: 0, ..Search::nodes(2) });
    let explored = protocol().search(&Search::nodes(2)).unwrap();
    assert_eq!(explored.verdict, Verdict::Fail);
    assert!(explored.failures[0].story.iter().any(|line| line.contains("(connection broken): 2")));
}

/// Node 0 sends twice and node 1 once, and then node 0 exits. Each keeps on its disk what it gets,
/// with a 0 for each break and a 9 for each restart.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Peer(Vec<u8>);

impl Node for Peer {
    type Settings = ();
    type Message = u8;
    type Timer = u8;
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.after(Time::millis(300 + 200 * cx.id() as u64), 1 + cx.id() as u8);
        Self(vec![])
    }

    fn restart(mut self, _: &(), cx: &mut Context<Self>) -> Self {
        self.0.push(9);
        cx.after(Time::millis(1), 3);
        self
    }

    fn receive(&mut self, _: NodeId, &message: &u8, _: &mut Context<Self>) {
        self.0.push(message);
    }

    fn timer(&mut self, &message: &u8, cx: &mut Context<Self>) {
        cx.broadcast(message);
        match message {
            1 => _ = cx.after(Time::secs(2), 4),
            4 => cx.stop(),
            _ => {}
        }
    }

    fn disconnected(&mut self, _: NodeId, _: &mut Context<Self>) {
        self.0.push(0);
    }
}

fn peers() -> Simulation<Nodes<Peer>> {
    let late = [FaultKind::Join, FaultKind::Absent, FaultKind::Replace];
    simulate::<Peer>("peers").sizes(2..=2).round(Time::millis(200)).ordered_links().without(late)
}

#[test]
fn a_node_that_exits_closes_its_connections_after_its_last_message() {
    let (protocol, seen) = collecting(peers().without(LOSSES), |nodes| nodes[1].0.clone());
    protocol.explore(Search::nodes(2));
    assert!(seen.lock().unwrap().iter().eq([&[][..], &[1], &[1, 4], &[1, 4, 0], &[1, 4, 0, 0]]));
}

#[test]
fn with_crashes_it_reaches_all_that_a_sweep_does() {
    let view = |nodes: Vec<&Peer>| [nodes[0].0.clone(), nodes[1].0.clone()];
    let (protocol, searched) = collecting(peers(), view);
    protocol.explore(Search { crashes: 3, breaks: 2, ..Search::nodes(2).restarts(1) });
    let (protocol, swept) = collecting(peers(), view);
    Test::new(&protocol).seeds(0..1_000).run();

    let count = |log: &[u8], mark| log.iter().filter(|&&it| it == mark).count();
    let mut swept = swept.lock().unwrap();
    swept.retain(|logs| count(&logs.concat(), 9) <= 1 && logs.iter().all(|it| count(it, 0) <= 2));
    let missed = Vec::from_iter(swept.difference(&searched.lock().unwrap()).cloned());
    assert!(swept.len() > 30 && missed.is_empty(), "{} {missed:?}", swept.len());
}
