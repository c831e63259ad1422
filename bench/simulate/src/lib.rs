//! foca in the `lossy-crash` scenario, as each peer hosts it, and how a peer reports its rate.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::num::NonZeroU32;
use std::ops::Range;
use std::time::{Duration, Instant};

use foca::{Config, Foca, NoCustomBroadcast, Notification, PostcardCodec, Runtime, State, Timer};
use rand::SeedableRng;
use rand::rngs::SmallRng;
use serde::{Deserialize, Serialize};

pub const LOSS_PERCENT: u32 = 5;
pub const LATENCY: Range<Duration> = Duration::from_millis(1)..Duration::from_millis(20);
pub const CRASH: Duration = Duration::from_secs(20);
pub const END: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Id {
    node: u16,
    generation: u16,
}

impl foca::Identity for Id {
    type Addr = u16;

    fn renew(&self) -> Option<Self> {
        Some(Self { generation: self.generation + 1, ..*self })
    }

    fn addr(&self) -> u16 {
        self.node
    }

    fn win_addr_conflict(&self, other: &Self) -> bool {
        self.generation > other.generation
    }
}

/// One of foca's timers, or `None` for the host's own, which retries the join.
pub type HostTimer = Option<Timer<Id>>;

/// What a node asks of the peer that hosts it.
pub trait Io {
    fn send(&mut self, to: usize, packet: &[u8]);
    fn set(&mut self, after: Duration, timer: HostTimer);
}

struct Bridge<'a, I> {
    io: &'a mut I,
    alone: bool,
}

impl<I: Io> Runtime<Id> for Bridge<'_, I> {
    fn notify(&mut self, notification: Notification<'_, Id>) {
        self.alone |= matches!(notification, Notification::Idle | Notification::Rejoin(_));
    }

    fn send_to(&mut self, to: Id, packet: &[u8]) {
        self.io.send(to.node.into(), packet);
    }

    fn submit_after(&mut self, timer: Timer<Id>, after: Duration) {
        self.io.set(after, Some(timer));
    }
}

/// foca in its LAN profile, joining through node 0.
pub struct Member {
    foca: Foca<Id, PostcardCodec, SmallRng, NoCustomBroadcast>,
    pub packets: u64,
}

impl Member {
    pub fn start(node: usize, nodes: usize, seed: u64, io: &mut impl Io) -> Self {
        let config = Config::new_lan(NonZeroU32::new(nodes as u32).expect("a cluster has nodes"));
        let rng = SmallRng::seed_from_u64(seed << 16 | node as u64);
        let id = Id { node: node as u16, generation: 0 };
        let mut member = Self { foca: Foca::new(id, config, rng, PostcardCodec), packets: 0 };
        member.on_timer(None, io);
        member
    }

    pub fn receive(&mut self, packet: &[u8], io: &mut impl Io) {
        self.packets += 1;
        let mut bridge = Bridge { io, alone: false };
        let _ = self.foca.handle_data(packet, &mut bridge);
        bridge.finish();
    }

    pub fn on_timer(&mut self, timer: HostTimer, io: &mut impl Io) {
        let mut bridge = Bridge { io, alone: false };
        if let Some(timer) = timer {
            let _ = self.foca.handle_timer(timer, &mut bridge);
        } else if self.foca.num_members() == 0 && self.foca.identity().node != 0 {
            let _ = self.foca.announce(Id { node: 0, generation: 0 }, &mut bridge);
            bridge.alone = true;
        }
        bridge.finish();
    }

    /// The peers' only check: it has heard of `node`, and does not hold it alive.
    pub fn detected(&self, node: usize) -> bool {
        let mut members = self.foca.iter_membership_state();
        members.any(|each| usize::from(each.id().node) == node && each.state() != State::Alive)
    }
}

impl<I: Io> Bridge<'_, I> {
    fn finish(self) {
        if self.alone {
            self.io.set(RETRY, None);
        }
    }
}

/// The outbox and the timers of a node that runs as one async task, which is cheaper in either
/// runtime than a task for each timer.
#[derive(Default)]
pub struct Task {
    pub now: Duration,
    pub outbox: Vec<(usize, Vec<u8>)>,
    timers: BinaryHeap<Reverse<(Duration, HostTimer)>>,
}

impl Io for Task {
    fn send(&mut self, to: usize, packet: &[u8]) {
        self.outbox.push((to, packet.to_vec()));
    }

    fn set(&mut self, after: Duration, timer: HostTimer) {
        self.timers.push(Reverse((self.now + after, timer)));
    }
}

impl Task {
    pub fn deadline(&self) -> Duration {
        self.timers.peek().map_or(END * 2, |timer| timer.0.0)
    }

    pub fn fire_due_timers(&mut self, member: &mut Member) {
        while self.deadline() <= self.now
            && let Some(Reverse((_, timer))) = self.timers.pop()
        {
            member.on_timer(timer, self);
        }
    }
}

/// What some seeds came to, under the names of Stepwell's JSON report.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub seeds: u64,
    pub events: u64,
    pub packets: u64,
    pub counters: Counters,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counters {
    #[serde(rename = "crash-detected", default)]
    pub detected: u64,
}

impl Tally {
    /// One seed, from its nodes at the end. The last is the one that crashed.
    pub fn of<'a>(members: impl ExactSizeIterator<Item = &'a Member>) -> Self {
        let crashed = members.len() - 1;
        let mut tally = Self { seeds: 1, counters: Counters { detected: 1 }, ..Self::default() };
        for (node, member) in members.enumerate() {
            tally.packets += member.packets;
            tally.counters.detected &= u64::from(node == crashed || member.detected(crashed));
        }
        tally
    }
}

/// A peer's `main`: takes `NODES MILLISECONDS`, runs seeds for that long, and prints their tally.
#[expect(clippy::disallowed_methods, reason = "a benchmark reads the wall clock")]
pub fn measure(mut run: impl FnMut(usize, u64) -> Tally) {
    let argument = |n| std::env::args().nth(n)?.parse::<u64>().ok();
    let (nodes, millis) = argument(1).zip(argument(2)).expect("usage: NODES MILLISECONDS");
    let (start, mut total) = (Instant::now(), Tally::default());
    while total.seeds == 0 || start.elapsed() < Duration::from_millis(millis) {
        let tally = run(nodes as usize, total.seeds);
        total.seeds += tally.seeds;
        total.events += tally.events;
        total.packets += tally.packets;
        total.counters.detected += tally.counters.detected;
    }
    println!("{}", serde_json::to_string(&total).expect("a tally is plain data"));
}
