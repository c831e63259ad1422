//! Nodes that only ping and ack, on a bare timing wheel with a slot for each millisecond.

use bench_simulate::{CRASH, END, LOSS_PERCENT, Tally, measure};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

const SLOTS: usize = 1024;

#[derive(Clone, Copy)]
enum Event {
    Tick(u32),
    Ping { from: u32, to: u32 },
    Ack(u32),
}

struct Wheel {
    slots: Vec<Vec<Event>>,
    occupied: [u64; SLOTS / 64],
    rng: SmallRng,
}

impl Wheel {
    fn push(&mut self, at: usize, event: Event) {
        self.slots[at % SLOTS].push(event);
        self.occupied[at % SLOTS / 64] |= 1 << (at % 64);
    }

    fn send(&mut self, now: usize, event: Event) {
        if !self.rng.random_ratio(LOSS_PERCENT, 100) {
            let at = now + self.rng.random_range(1..=20);
            self.push(at, event);
        }
    }

    /// The first occupied slot from `from` on. A tick is always pending, so there is one.
    fn next(&self, mut from: usize) -> usize {
        loop {
            match self.occupied[from % SLOTS / 64] >> (from % 64) {
                0 => from = (from / 64 + 1) * 64,
                word => return from + word.trailing_zeros() as usize,
            }
        }
    }
}

fn run(wheel: &mut Wheel, nodes: usize, seed: u64) -> Tally {
    wheel.slots.iter_mut().for_each(Vec::clear);
    (wheel.occupied, wheel.rng) = ([0; SLOTS / 64], SmallRng::seed_from_u64(seed));
    let (nodes, mut tally) = (nodes as u32, Tally { seeds: 1, ..Tally::default() });
    let mut cursors: Vec<u32> = (0..nodes).collect();
    (0..nodes).for_each(|node| wheel.push(1_000, Event::Tick(node)));
    let (mut now, mut due) = (1_000, vec![]);
    while now < END.as_millis() as usize {
        std::mem::swap(&mut due, &mut wheel.slots[now % SLOTS]);
        wheel.occupied[now % SLOTS / 64] &= !(1 << (now % 64));
        let crashed = if now >= CRASH.as_millis() as usize { nodes - 1 } else { u32::MAX };
        for event in due.drain(..) {
            match event {
                Event::Tick(node) | Event::Ping { to: node, .. } | Event::Ack(node)
                    if node == crashed =>
                {
                    continue;
                }
                Event::Tick(from) => {
                    let cursor = &mut cursors[from as usize];
                    *cursor = if *cursor + 1 == nodes { 0 } else { *cursor + 1 };
                    wheel.push(now + 1_000, event);
                    wheel.send(now, Event::Ping { from, to: *cursor });
                }
                Event::Ping { from, .. } => wheel.send(now, Event::Ack(from)),
                Event::Ack(_) => {}
            }
            tally.events += 1;
            tally.packets += u64::from(!matches!(event, Event::Tick(_)));
        }
        now = wheel.next(now + 1);
    }
    tally
}

fn main() {
    let rng = SmallRng::seed_from_u64(0);
    let mut wheel = Wheel { slots: vec![vec![]; SLOTS], occupied: [0; SLOTS / 64], rng };
    measure(|nodes, seed| run(&mut wheel, nodes, seed));
}
