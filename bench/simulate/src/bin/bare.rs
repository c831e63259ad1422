//! foca in a bare event loop on a binary heap, with no checks but one at the end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use bench_simulate::{CRASH, END, HostTimer, Io, LATENCY, LOSS_PERCENT, Member, Tally, measure};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

enum Event {
    Packet(Vec<u8>),
    HostTimer(HostTimer),
}

struct Loop {
    now: u64,
    rng: SmallRng,
    /// Times in microseconds, each with an index into `events`, so that the heap moves little.
    heap: BinaryHeap<Reverse<(u64, u32)>>,
    events: Vec<Option<(usize, Event)>>,
    free: Vec<u32>,
    acting: usize,
}

impl Loop {
    fn push(&mut self, after: u64, node: usize, event: Event) {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.events.push(None);
            self.events.len() as u32 - 1
        });
        self.events[slot as usize] = Some((node, event));
        self.heap.push(Reverse((self.now + after, slot)));
    }
}

fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}

impl Io for Loop {
    fn send(&mut self, to: usize, packet: &[u8]) {
        if !self.rng.random_ratio(LOSS_PERCENT, 100) {
            let delay = self.rng.random_range(micros(LATENCY.start)..=micros(LATENCY.end));
            self.push(delay, to, Event::Packet(packet.to_vec()));
        }
    }

    fn set(&mut self, after: Duration, timer: HostTimer) {
        self.push(micros(after), self.acting, Event::HostTimer(timer));
    }
}

fn run(nodes: usize, seed: u64) -> Tally {
    let rng = SmallRng::seed_from_u64(seed);
    let mut io =
        Loop { now: 0, rng, heap: BinaryHeap::new(), events: vec![], free: vec![], acting: 0 };
    let start = |node| {
        io.acting = node;
        Member::start(node, nodes, seed, &mut io)
    };
    let mut members: Vec<_> = (0..nodes).map(start).collect();
    while let Some(Reverse((now, slot))) = io.heap.pop()
        && now < micros(END)
    {
        let (node, event) = io.events[slot as usize].take().expect("the slot is in use");
        io.free.push(slot);
        (io.now, io.acting) = (now, node);
        match event {
            _ if node == nodes - 1 && now >= micros(CRASH) => {}
            Event::Packet(packet) => members[node].receive(&packet, &mut io),
            Event::HostTimer(timer) => members[node].on_timer(timer, &mut io),
        }
    }
    Tally::of(members.iter())
}

fn main() {
    measure(run);
}
