//! Decides the fate of each packet.

use crate::check::{ActiveFault, Network, World};
use crate::fault::{Fault, FaultEffect, FaultKind, PacketId};
use crate::rng::{mix, scale, stream};
use crate::sim::Latency;
use crate::sim::observer::{Fate, Hit, Observer, Origin, notify};
use crate::{Networked, NodeId, Ratio, Rng, Time};

/// The links between nodes, which deliver, delay, reorder, repeat or drop each packet.
///
/// A packet's fate is a hash of the seed, its link and its ordinal on that link, so removing one
/// fault leaves the fate of other packets alone. It is drawn when the packet is sent.
pub(crate) struct Links {
    key: u64,
    nodes: usize,
    latency: Time,
    /// How many latencies there are, from that one on.
    spread: u64,
    /// How many packets each link has carried.
    ordinals: Vec<u32>,
    /// The faults that name one packet, sorted by it.
    singles: Vec<(PacketId, usize, Fault)>,
    /// Whether one of those has hit, since this was last cleared.
    pub(super) disturbed: bool,
    /// How many packets each kind of fault has hit, of the kinds that hit them one by one.
    pub(super) hits: [u64; FaultKind::ALL.len()],
}

impl Links {
    pub(crate) fn new(seed: u64, nodes: usize, latency: Latency, faults: &[Fault]) -> Self {
        let single =
            |(index, fault): (usize, &Fault)| Some((fault.packet()?, index, fault.clone()));
        let mut singles: Vec<_> = faults.iter().enumerate().filter_map(single).collect();
        tiny_sort::stable::sort_by_key(&mut singles, |(packet, ..)| *packet);
        Self {
            key: Rng::new(seed, stream::NETWORK).next_u64(),
            nodes,
            latency: latency.min,
            spread: (latency.max - latency.min).as_micros() + 1,
            ordinals: vec![0; nodes * nodes],
            singles,
            disturbed: false,
            hits: Default::default(),
        }
    }

    /// Draws the fate of a packet, and tells the observers.
    #[inline(always)]
    pub(crate) fn send<M: Networked>(
        &mut self,
        world: &mut World,
        (from, to): (NodeId, NodeId),
        origin: Origin,
        observers: &mut [&mut dyn Observer<M>],
    ) -> Fate {
        let ordinal = &mut self.ordinals[from * self.nodes + to];
        *ordinal = ordinal.wrapping_add(1);
        let packet = PacketId { from, to, nth: *ordinal };
        let hash = mix(self.key ^ ((from as u64) << 48 | (to as u64) << 32 | u64::from(*ordinal)));
        let delay = self.latency + Time::micros(scale(hash, self.spread));
        let may_hit = |active: &ActiveFault| active.rate.covers(mix(hash ^ active.salt) as u32);
        let fate = if world.network.active.iter().any(may_hit) || !self.singles.is_empty() {
            self.under_faults(world, packet, hash, delay, &mut |hit| {
                notify(observers, |each| each.hit(hit));
            })
        } else {
            world.network.drained_at = world.network.drained_at.max(world.now + delay);
            Fate { delay, ..Fate::default() }
        };
        notify(observers, |each| each.sent(origin, fate));
        fate
    }

    /// The fate of a packet that faults may hit. It tells of each that has a hand in it.
    fn under_faults(
        &mut self,
        World { network, now, calm_since, .. }: &mut World,
        packet: PacketId,
        hash: u64,
        delay: Time,
        tell: &mut dyn FnMut(Hit),
    ) -> Fate {
        let mut fate = Fate { delay, ..Fate::default() };
        let mut hit = |index, fault: &Fault, by| {
            if fate.lost.is_some() {
                return;
            }
            match fault.kind() {
                FaultKind::Delay | FaultKind::Slow => fate.delay += by,
                FaultKind::Duplicate => fate.copy = Some(by),
                kind => fate.lost = Some(kind),
            }
            self.hits[fault.kind() as usize] += u64::from(fault.kind().hits_packets());
            self.disturbed |= fault.packet().is_some();
            tell(Hit { fault: index, packet, by });
        };
        for active in &network.active {
            if let Some(by) = active.draw(packet, hash) {
                hit(active.index, &active.fault, by);
            }
        }
        if calm_since.is_none() && !self.singles.is_empty() {
            let first = self.singles.partition_point(|(named, ..)| *named < packet);
            for (_, index, fault) in self.singles[first..].iter().take_while(|s| s.0 == packet) {
                hit(*index, fault, fault.effect.delay().unwrap_or_default());
            }
        }
        if fate.lost.is_none() {
            let arrival = *now + fate.delay + fate.copy.unwrap_or_default();
            network.drained_at = network.drained_at.max(arrival);
        }
        fate
    }
}

impl ActiveFault {
    /// Whether it hits the packet with this hash and, if so, with what extra delay.
    fn draw(&self, PacketId { from, to, .. }: PacketId, hash: u64) -> Option<Time> {
        let Fault { effect, nodes, .. } = &self.fault;
        if let FaultEffect::Plain(_) = effect {
            return self.fault.blocks(from, to).then_some(Time::ZERO);
        }
        let hash = mix(hash ^ self.salt);
        let named = || nodes.is_empty() || nodes.iter().any(|&node| node == from || node == to);
        let by = || Time::micros(scale(hash, effect.delay().unwrap_or_default().as_micros() + 1));
        (self.rate.covers(hash as u32) && named()).then(by)
    }
}

impl Network {
    pub(crate) fn begin(&mut self, index: usize, fault: &Fault) {
        // The salt comes from what the fault is, since its index changes as others are removed.
        let base =
            u64::from(fault.effect.rate().map_or(0, Ratio::as_ppm)) << 8 | fault.kind() as u64;
        let twins =
            self.active.iter().map(|active| active.salt).filter(|salt| salt << 24 == base << 24);
        let salt = twins.max().map_or(base, |taken| taken + (1 << 40));
        let rate = fault.effect.rate().unwrap_or(Ratio::ONE);
        self.active.push(ActiveFault { index, fault: fault.clone(), rate, salt });
    }

    pub(crate) fn repair(&mut self, index: usize) {
        self.active.retain(|active| active.index != index);
    }
}
