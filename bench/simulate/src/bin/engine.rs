//! The same nodes as in `wheel`, under Stepwell's engine.

use std::num::NonZeroUsize;

use bench_simulate::{Tally, measure};
use stepwell_core::sim::{Document, Seeds, Sweep, simulate};
use stepwell_core::{Context, Node, NodeId, Time};

#[derive(Clone, Debug)]
enum Message {
    Ping,
    Ack,
}

struct Pinger {
    cursor: NodeId,
}

impl Node for Pinger {
    type Settings = ();
    type Message = Message;
    type Timer = ();
    type Event = ();

    fn start((): &(), cx: &mut Context<Self>) -> Self {
        cx.every(Time::secs(1), ());
        Self { cursor: cx.id() }
    }

    fn receive(&mut self, from: NodeId, message: &Message, cx: &mut Context<Self>) {
        if let Message::Ping = message {
            cx.send(from, Message::Ack);
        }
    }

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        self.cursor = if self.cursor + 1 == cx.nodes() { 0 } else { self.cursor + 1 };
        cx.send(self.cursor, Message::Ping);
    }
}

fn main() {
    let protocol = simulate::<Pinger>("ping");
    measure(|nodes, first| {
        let text = "duration = '60s'\ncalm = false\nlatency = { min = '1ms', max = '20ms' }
            faults = [{ kind = 'loss', rate = '5%' }, { kind = 'crash', at = '20s', nodes = ['last'] }]";
        // Enough seeds for reading the scenario not to count.
        let seeds = Seeds::new(first, first + 1 + 5_000 / nodes as u64).expect("it is not empty");
        let (scenario, jobs) = (Document::new("ping", text), Some(NonZeroUsize::MIN));
        let sweep = Sweep { scenario, nodes: Some(nodes), jobs, ..Sweep::new(seeds) };
        let total = protocol.sweep(&sweep).expect("the scenario is valid");
        Tally {
            seeds: total.seeds,
            events: total.events,
            packets: total.packets,
            ..Tally::default()
        }
    });
}
