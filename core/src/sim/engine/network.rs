//! Decides the fate of each packet.

use crate::check::Network;
use crate::fault::{Effect, Fault, FaultKind, PacketId};
use crate::rng::{mix, scale, stream};
use crate::sim::Latency;
use crate::{NodeId, Ratio, Rng, Time};

/// The links between nodes, which deliver, delay, reorder, repeat or drop each packet.
///
/// A packet's fate is a hash of the seed, its link and its ordinal on that link, so removing one
/// fault leaves the fate of other packets alone. It is drawn when the packet is sent.
pub(crate) struct Links {
    key: u64,
    nodes: usize,
    latency: Latency,
    /// How many packets each link has carried.
    ordinals: Vec<u32>,
    /// The faults that name one packet, sorted by it.
    singles: Vec<(PacketId, usize, Fault)>,
}

/// What happens to one packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fate {
    /// How long it travels, unless it is lost.
    pub(crate) delay: Time,
    /// The fault that lost it.
    pub(crate) lost: Option<FaultKind>,
    /// How long after it a copy arrives.
    pub(crate) copy: Option<Time>,
}

/// A fault's hit on one packet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hit {
    /// The fault's index in the plan.
    pub(crate) fault: usize,
    pub(crate) packet: PacketId,
    /// The extra delay of the packet or its copy.
    pub(crate) by: Time,
}

impl Links {
    pub(crate) fn new(seed: u64, nodes: usize, latency: Latency, faults: &[Fault]) -> Self {
        let single =
            |(index, fault): (usize, &Fault)| Some((fault.packet()?, index, fault.clone()));
        let mut singles: Vec<_> = faults.iter().enumerate().filter_map(single).collect();
        singles.sort_by_key(|(packet, ..)| *packet);
        Self {
            key: Rng::new(seed, stream::NETWORK).next_u64(),
            nodes,
            latency,
            ordinals: vec![0; nodes * nodes],
            singles,
        }
    }

    /// Draws the fate of a packet, and tells of each fault that had a hand in it. Faults
    /// that name one packet hit only while `faulty`.
    #[inline(always)]
    pub(crate) fn send(
        &mut self,
        network: &mut Network,
        (from, to): (NodeId, NodeId),
        (now, faulty): (Time, bool),
        mut tell: impl FnMut(&Fault, Hit),
    ) -> Fate {
        let ordinal = &mut self.ordinals[from * self.nodes + to];
        *ordinal = ordinal.wrapping_add(1);
        let packet = PacketId { from, to, nth: *ordinal };
        let hash = mix(self.key ^ ((from as u64) << 48 | (to as u64) << 32 | u64::from(*ordinal)));
        let spread = (self.latency.max - self.latency.min).as_micros() + 1;
        let delay = self.latency.min + Time::micros(scale(hash, spread));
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
            tell(fault, Hit { fault: index, packet, by });
        };
        for (index, fault, salt) in &network.active {
            if let Some(by) = draw(fault, from, to, hash ^ salt) {
                hit(*index, fault, by);
            }
        }
        if faulty && !self.singles.is_empty() {
            let first = self.singles.partition_point(|(named, ..)| *named < packet);
            for (_, index, fault) in self.singles[first..].iter().take_while(|s| s.0 == packet) {
                hit(*index, fault, fault.effect.delay().unwrap_or_default());
            }
        }
        if fate.lost.is_none() {
            network.drained_at =
                network.drained_at.max(now + fate.delay + fate.copy.unwrap_or_default());
        }
        fate
    }
}

/// Whether `fault` hits the packet with this hash and, if so, with what extra delay.
#[inline]
fn draw(fault: &Fault, from: NodeId, to: NodeId, hash: u64) -> Option<Time> {
    if let Effect::Plain(_) = fault.effect {
        return fault.blocks(from, to).then_some(Time::ZERO);
    }
    let hash = mix(hash);
    let named = fault.nodes.is_empty() || fault.nodes.contains(&from) || fault.nodes.contains(&to);
    let by = || Time::micros(scale(hash, fault.effect.delay().unwrap_or_default().as_micros() + 1));
    (named && fault.effect.rate().unwrap_or(Ratio::ONE).covers(hash as u32)).then(by)
}

impl Network {
    pub(crate) fn begin(&mut self, index: usize, fault: &Fault) {
        // The salt comes from what the fault is, since its index changes as others are removed.
        let base =
            u64::from(fault.effect.rate().map_or(0, Ratio::as_ppm)) << 8 | fault.kind() as u64;
        let twins =
            self.active.iter().map(|&(.., salt)| salt).filter(|salt| salt << 24 == base << 24);
        let salt = twins.max().map_or(base, |taken| taken + (1 << 40));
        self.active.push((index, fault.clone(), salt));
    }

    pub(crate) fn repair(&mut self, index: usize) {
        self.active.retain(|(active, ..)| *active != index);
    }
}
