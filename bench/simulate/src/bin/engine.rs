//! The same nodes as in `wheel`, under Stepwell's engine.

use bench_simulate::{Tally, measure};
use stepwell_core::sim::{Document, Scenario, execute, simulate};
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
    let mut scenario = None;
    measure(|nodes, seed| {
        let scenario = scenario.get_or_insert_with(|| {
            let text = format!(
                "duration = '60s'\ncalm = false\nlatency = {{ min = '1ms', max = '20ms' }}
                faults = [{{ kind = 'loss', rate = '5%' }}, {{ kind = 'crash', at = '20s', nodes = [{}] }}]",
                nodes - 1
            );
            Scenario::new(&protocol, Document::new("ping", text), Some(nodes)).expect("it is valid")
        });
        let outcome = execute(&protocol, &scenario.plan(seed), None);
        Tally { seeds: 1, events: outcome.events, packets: outcome.packets, ..Tally::default() }
    });
}
