//! The node, rule by rule. Each test drives node 0 by hand, and plays its peers.

mod dissemination;
mod failure_detector;
mod lifeguard;
mod membership;

use stepwell_core::{Rng, Time};
use stepwell_swim::{Body, Event, Identity, Message, Record, Settings, State, Swim, Update};

type Sent = Vec<(u16, Message<u16>)>;

const fn id(address: u16) -> Identity<u16> {
    Identity { address, generation: 0 }
}

const fn news(address: u16, state: State, incarnation: u32) -> Update<Identity<u16>> {
    Update::new(id(address), Record::new(state, incarnation))
}

fn message(from: u16, body: Body<u16>, updates: &[Update<Identity<u16>>]) -> Message<u16> {
    Message { from: id(from), incarnation: 0, body, accusation: None, updates: updates.to_vec() }
}

struct Driver {
    node: Swim<u16>,
    now: Time,
    rng: Rng,
}

impl Driver {
    fn alone(seeds: &[u16], settings: Settings) -> Self {
        let mut rng = Rng::new(7, 0);
        let node = Swim::new(id(0), seeds.iter().copied(), settings, Time::ZERO, &mut rng);
        Self { node, now: Time::ZERO, rng }
    }

    /// Node 0 of a settled cluster of `size`, with nothing left to gossip.
    fn among(size: u16, settings: Settings) -> Self {
        let mut driver = Self::alone(&[], Settings { state_exchange: false, ..settings });
        let state: Vec<_> = (1..size).map(|peer| news(peer, State::Alive, 0)).collect();
        driver.hear(message(1, Body::State { pulled: true }, &state));
        driver.events();
        driver
    }

    fn hear(&mut self, message: Message<u16>) -> Sent {
        self.node.step(self.now, &message);
        self.node.drain_outbox().collect()
    }

    /// Has node 1 pass on some news.
    fn gossip(&mut self, updates: &[Update<Identity<u16>>]) {
        self.hear(message(1, Body::State { pulled: false }, updates));
    }

    /// Has node 1 ping it, and returns the ack.
    fn ack(&mut self) -> Message<u16> {
        self.hear(message(1, Body::Ping { seq: 1, target: id(0) }, &[])).remove(0).1
    }

    /// Goes to its next deadline.
    fn tick(&mut self) -> Sent {
        self.now = self.now.max(self.node.next_deadline());
        self.node.tick(self.now, &mut self.rng);
        self.node.drain_outbox().collect()
    }

    /// Goes to its next probe, and returns the target and the number of that.
    fn probe(&mut self) -> (u16, u32) {
        loop {
            if let Some(&(to, Message { body: Body::Ping { seq, .. }, .. })) = self.tick().first() {
                return (to, seq);
            }
        }
    }

    /// Runs until `end` with every ping acked, and returns all that it sent.
    fn run_until(&mut self, end: Time) -> Sent {
        let mut all = vec![];
        while self.node.next_deadline() <= end {
            for (to, sent) in self.tick() {
                if let Body::Ping { seq, .. } = sent.body {
                    self.hear(message(to, Body::Ack { seq }, &[]));
                }
                all.push((to, sent));
            }
        }
        self.now = end;
        all
    }

    fn holds(&self, address: u16) -> Option<(State, u32)> {
        let held = self.node.view().find(|(member, _)| *member == id(address));
        held.map(|(_, record)| (record.state, record.incarnation))
    }

    fn events(&mut self) -> Vec<Event<u16>> {
        self.node.drain_events().collect()
    }
}
