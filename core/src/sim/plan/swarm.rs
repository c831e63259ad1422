//! Draws the shape and the faults of a run from its seed.
//!
//! Each run turns on only some kinds of fault, since one kind often masks what another would show
//! (Groce et al., "Swarm Testing"). Times and sizes are drawn across orders of magnitude, and
//! faults cluster in time and on a few nodes, since most bugs need two faults to meet.

use std::ops::RangeInclusive;

use crate::definition::{Definition, RareRange};
use crate::fault::{Fault, FaultEffect, FaultKind, Packets};
use crate::sim::Latency;
use crate::{NodeId, Ratio, Rng, Time};

/// The most rounds of a fault phase, but for the rare long one.
pub(super) const USUAL_ROUNDS: u64 = 80;
const MAX_STORM: usize = 60;
/// How many kinds of fault a run turns on: one of these.
const KINDS_A_RUN: [usize; 20] =
    [0, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 5, 6, 8, 11, usize::MAX];

/// A cluster size. Small ones are quicker and show most bugs, so they come more often.
pub(crate) fn size(sizes: RangeInclusive<usize>, rng: &mut Rng) -> usize {
    let (low, high) = (*sizes.start() as u64, *sizes.end() as u64);
    let cap = if rng.one_in(4) { high } else { high.min(low + 4) };
    rng.between(low, cap) as usize
}

/// A large size or a large number of rounds, or most often neither. A round that is not declared says
/// nothing of the longest timer, such as a lease's, and a store may compact its log only after hundreds
/// of writes. So by default some of their runs are long.
pub(crate) fn rare(protocol: &Definition, rng: &mut Rng) -> (Option<usize>, Option<u64>) {
    let needs_long = protocol.round.is_none() || protocol.workload.is_some();
    let rounds = protocol.rare_rounds.clone().or(needs_long.then_some((32, 200..=1_000)));
    let mut draw = |(one_in, range): &RareRange| {
        rng.one_in(*one_in).then(|| rng.between(*range.start() as u64, *range.end() as u64))
    };
    match protocol.rare_sizes.iter().find_map(&mut draw) {
        Some(size) => (Some(size as usize), None),
        None => (None, rounds.as_ref().and_then(draw)),
    }
}

/// The delay of a packet that no fault hits: at most a fifth of a round.
pub(crate) fn latency(round: Time, rng: &mut Rng) -> Latency {
    let max = span(round / 200, round / 5, rng).max(Time::micros(1));
    Latency { min: max / rng.pick(&[2, 10, 20]), max }
}

/// The length of the fault phase.
pub(crate) fn duration(round: Time, rng: &mut Rng) -> Time {
    round * rng.between(10, USUAL_ROUNDS)
}

/// The fault phase of a cluster above the `usual` size. The work of a round grows at least with
/// the size, so a few long runs of large clusters would take most of a sweep's time.
pub(crate) fn shortened(duration: Time, usual: usize, nodes: usize) -> Time {
    rounded(duration * usual as u64 / nodes.max(usual) as u64)
}

/// Some faults of some of `kinds`.
pub(crate) fn faults(
    kinds: &[FaultKind],
    nodes: usize,
    (round, duration): (Time, Time),
    rng: &mut Rng,
) -> Vec<Fault> {
    let returns =
        [FaultKind::Restart, FaultKind::Replace].into_iter().filter(|it| kinds.contains(it));
    let returns = Vec::from_iter(returns);
    let mut kinds = kinds.to_vec();
    kinds.retain(|kind| nodes > 1 || !kind.blocks_links());
    let mut outages = vec![FaultKind::Partition, FaultKind::Partition, FaultKind::Restart];
    outages.retain(|kind| kinds.contains(kind));
    rng.shuffle(&mut kinds);
    kinds.truncate(rng.pick(&KINDS_A_RUN));
    let victims = [rng.index(nodes), rng.index(nodes)];
    let mut drawer = FaultDrawer { rng, nodes, round, duration, victims, moments: vec![] };
    let mut faults = vec![];
    for kind in kinds {
        if kind.has_end() && drawer.rng.one_in(4) {
            faults.extend(drawer.storm(kind));
            continue;
        }
        let most = if matches!(kind, FaultKind::Absent) { 1 } else { drawer.rng.pick(&[1, 2, 4]) };
        for _ in 0..drawer.rng.between(1, most) {
            faults.push(drawer.fault(kind));
        }
    }
    // A node that has left comes back, while the others still remember that.
    for index in 0..faults.len() {
        if faults[index].kind() == FaultKind::Leave && !returns.is_empty() && drawer.rng.one_in(2) {
            let kind = drawer.rng.pick(&returns);
            let at = faults[index].at + span(round / 10, round * 16, drawer.rng);
            let nodes = faults[index].nodes.clone();
            faults.push(Fault { at, nodes, ..drawer.fault(kind) });
        }
    }
    // Nodes give up on a peer, or forget it, only after far longer than the usual fault lasts.
    if duration > round * USUAL_ROUNDS && !outages.is_empty() && drawer.rng.one_in(2) {
        let kind = drawer.rng.pick(&outages);
        let lasts = rounded(drawer.rng.time(duration / 4, duration * 7 / 8));
        // If it lasts until the calm phase, no later fault or request can help the nodes to recover.
        let (at, lasts) = match kind.is_network() && drawer.rng.one_in(2) {
            true => (rounded(duration - lasts), None),
            false => (rounded(drawer.rng.time(Time::ZERO, duration - lasts)), Some(lasts)),
        };
        faults.push(Fault { at, lasts, ..drawer.fault(kind) });
    }
    // A run has at most one such fault, so this leaves a node that starts.
    faults.retain(|fault| nodes > 1 || fault.kind() != FaultKind::Absent);
    tiny_sort::stable::sort_by_key(&mut faults, |fault| fault.at);
    faults
}

struct FaultDrawer<'a> {
    rng: &'a mut Rng,
    nodes: usize,
    round: Time,
    duration: Time,
    victims: [NodeId; 2],
    /// When the faults so far begin and end.
    moments: Vec<Time>,
}

impl FaultDrawer<'_> {
    fn fault(&mut self, kind: FaultKind) -> Fault {
        use FaultKind::*;
        let mut fault = Fault {
            at: self.moment(),
            nodes: vec![self.node()],
            ..Fault::of(FaultEffect::Plain(kind))
        };
        let round = self.round;
        if kind.hits_packets() && !self.rng.one_in(3) {
            fault.nodes.clear();
        }
        match kind {
            Loss => fault.effect = FaultEffect::Loss(self.share(&[1, 5, 10, 20, 40, 60])),
            Burst => fault.effect = FaultEffect::Burst,
            Duplicate | Delay => {
                let effect =
                    if kind == Delay { FaultEffect::Delay } else { FaultEffect::Duplicate };
                fault.effect =
                    effect(self.share(&[2, 10, 30, 100]), span(round / 10, round * 30, self.rng));
            }
            Partition | Mute | Deaf => fault.nodes = self.group(1),
            Cut => fault.nodes = self.group(2),
            Slow => fault.effect = FaultEffect::Slow(span(round / 10, round * 4, self.rng)),
            Drift => {
                fault.effect =
                    FaultEffect::Drift(Ratio::percent(self.rng.pick(&[90, 95, 99, 101, 105, 110])))
            }
            Crash | Restart | Replace | Pause | Join | Leave | Absent => {}
        }
        fault.lasts = match kind {
            Burst => Some(span(round / 4, round * 4, self.rng)),
            Restart | Replace => Some(span(round / 20, round * 30, self.rng)),
            Pause => Some(span(round / 4, round * 30, self.rng)),
            _ if kind.has_end() && !self.rng.one_in(4) => Some(span(round, round * 60, self.rng)),
            _ => None,
        };
        if matches!(kind, Drift | Absent) || kind.is_network() && self.rng.one_in(8) {
            fault.at = Time::ZERO;
        }
        fault.lasts.take_if(|lasts| kind.is_network() && fault.at + *lasts >= self.duration);
        self.moments.push(fault.at);
        self.moments.extend(fault.lasts.map(|lasts| fault.at + lasts));
        fault
    }

    /// One kind of fault, brief and again and again: a crash loop, or a flapping link. It hits the
    /// narrow windows, such as between two messages, that a few faults would miss.
    fn storm(&mut self, kind: FaultKind) -> Vec<Fault> {
        let gap = span(self.round / 4, self.round * 4, self.rng);
        let longest = span(gap / 16, gap * 4, self.rng);
        let mut at = if self.rng.one_in(2) { Time::ZERO } else { self.moment() };
        let mut faults = vec![];
        while at < self.duration && faults.len() < MAX_STORM {
            let lasts = Some(rounded(self.rng.time(Time::micros(1), longest)));
            faults.push(Fault { at: rounded(at), lasts, ..self.fault(kind) });
            self.moments.truncate(8);
            at += self.rng.time(Time::micros(1), gap * 2);
        }
        faults
    }

    /// A time in the fault phase: half the time, soon after another fault begins or ends.
    fn moment(&mut self) -> Time {
        if !self.moments.is_empty() && self.rng.one_in(2) {
            let soon =
                self.rng.pick(&self.moments) + span(self.round / 10, self.round * 8, self.rng);
            if soon < self.duration {
                return soon;
            }
        }
        rounded(self.rng.time(Time::ZERO, self.duration))
    }

    fn share(&mut self, percentages: &[u32]) -> Packets {
        Packets::Share(Ratio::percent(self.rng.pick(percentages)))
    }

    fn node(&mut self) -> NodeId {
        if self.rng.one_in(2) { self.rng.pick(&self.victims) } else { self.rng.index(self.nodes) }
    }

    /// At least `least` nodes, and all of them only if there are no more.
    fn group(&mut self, least: usize) -> Vec<NodeId> {
        let first = self.node();
        let mut group: Vec<NodeId> = (0..self.nodes).filter(|&node| node != first).collect();
        self.rng.shuffle(&mut group);
        let extra = if self.rng.one_in(2) { 0 } else { self.rng.index(self.nodes - least) };
        group.truncate(least - 1 + extra);
        group.sort_unstable();
        group.insert(0, first);
        group
    }
}

/// A time from `low` to `high`, as likely in each doubling as in the next.
pub(super) fn span(low: Time, high: Time, rng: &mut Rng) -> Time {
    let low = low.max(Time::micros(1));
    let doublings = (high.as_micros() / low.as_micros()).max(1).ilog2();
    let from = low * (1 << rng.between(0, doublings.into()));
    rounded(rng.time(from, (from * 2).min(high).max(from)))
}

/// Keeps three digits, so that a plan is easy to read.
pub(super) fn rounded(time: Time) -> Time {
    let unit = 10u64.pow(time.as_micros().max(1).ilog10().saturating_sub(2));
    time / unit * unit
}
