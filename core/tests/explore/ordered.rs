//! Ordered links, and their breaks.

use std::collections::BTreeSet;

use stepwell_core::explore::Search;
use stepwell_core::report::Verdict;
use stepwell_core::sim::{Nodes, Simulation, simulate};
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

#[test]
fn a_crash_on_ordered_links_is_refused() {
    let error = stream().search(&Search::nodes(2).restarts(1)).unwrap_err();
    assert!(error.to_string().contains("covers no crash"));
}
