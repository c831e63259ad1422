//! Decides the fate of each packet.

use crate::rng::{mix, scale, stream};
use crate::sim::{Fault, FaultKind, Latency, PacketId};
use crate::{NodeId, Ratio, Rng, Time};

/// A network that delivers, delays, reorders, repeats or drops each packet.
///
/// A packet's fate is a hash of the seed, its link and its ordinal on that link, so removing one
/// fault leaves the fate of other packets alone. It is drawn when the packet is sent.
pub struct SimNetwork {
    key: u64,
    nodes: usize,
    latency: Latency,
    /// How many packets each link has carried.
    ordinals: Vec<u32>,
    /// The faults in force, each with its index in the plan and the salt of its draws.
    active: Vec<(usize, Fault, u64)>,
    /// The faults that name one packet, sorted by it.
    singles: Vec<(PacketId, usize, Fault)>,
    drained_at: Time,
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

/// A fault's strike on one packet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strike {
    /// The fault's index in the plan.
    pub(crate) fault: usize,
    pub(crate) packet: PacketId,
    /// The extra delay of the packet or its copy.
    pub(crate) by: Time,
}

impl SimNetwork {
    pub(crate) fn new(seed: u64, nodes: usize, latency: Latency, faults: &[Fault]) -> Self {
        let single = |(index, fault): (usize, &Fault)| Some((fault.packet?, index, fault.clone()));
        let mut singles: Vec<_> = faults.iter().enumerate().filter_map(single).collect();
        singles.sort_by_key(|(packet, ..)| *packet);
        Self {
            key: Rng::new(seed, stream::NETWORK).next_u64(),
            nodes,
            latency,
            ordinals: vec![0; nodes * nodes],
            active: vec![],
            singles,
            drained_at: Time::ZERO,
        }
    }

    /// Whether a partition or a cut blocks packets from one node to another.
    pub fn is_blocked(&self, from: NodeId, to: NodeId) -> bool {
        self.faults().any(|fault| blocks(fault, from, to))
    }

    /// Whether any link may be blocked.
    pub fn has_blocked_links(&self) -> bool {
        self.faults().any(|fault| fault.kind.divides() || fault.kind == FaultKind::Cut)
    }

    /// Whether a packet may be lost on a link that is not blocked.
    pub fn is_lossy(&self) -> bool {
        self.faults().any(|fault| matches!(fault.kind, FaultKind::Loss | FaultKind::Burst))
    }

    /// The longest that the first copy of a packet sent now can travel, but for a fault that names
    /// that very packet.
    pub fn max_delay(&self) -> Time {
        let late = self.faults().filter(|f| matches!(f.kind, FaultKind::Delay | FaultKind::Slow));
        late.fold(self.latency.max, |sum, fault| sum + fault.by.unwrap_or_default())
    }

    /// The time by which every packet sent so far, and every copy, has arrived.
    #[inline]
    pub fn drained_at(&self) -> Time {
        self.drained_at
    }

    fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.active.iter().map(|(_, fault, _)| fault)
    }

    pub(crate) fn begin(&mut self, index: usize, fault: &Fault) {
        // The salt comes from what the fault is, since its index changes as others are removed.
        let base = u64::from(fault.rate.map_or(0, Ratio::as_ppm)) << 8 | fault.kind as u64;
        let twins =
            self.active.iter().map(|&(.., salt)| salt).filter(|salt| salt << 24 == base << 24);
        let salt = twins.max().map_or(base, |taken| taken + (1 << 40));
        self.active.push((index, fault.clone(), salt));
    }

    pub(crate) fn repair(&mut self, index: usize) {
        self.active.retain(|(active, ..)| *active != index);
    }

    /// Draws the fate of a packet, and tells `struck` of each fault that had a hand in it. Faults
    /// that name one packet strike only while `faulty`.
    #[inline(always)]
    pub(crate) fn send(
        &mut self,
        (from, to): (NodeId, NodeId),
        (now, faulty): (Time, bool),
        mut struck: impl FnMut(&Fault, Strike),
    ) -> Fate {
        let ordinal = &mut self.ordinals[from * self.nodes + to];
        *ordinal = ordinal.wrapping_add(1);
        let packet = PacketId { from, to, nth: *ordinal };
        let hash = mix(self.key ^ ((from as u64) << 48 | (to as u64) << 32 | u64::from(*ordinal)));
        let spread = (self.latency.max - self.latency.min).as_micros() + 1;
        let delay = self.latency.min + Time::micros(scale(hash, spread));
        let mut fate = Fate { delay, ..Fate::default() };
        let mut strike = |index, fault: &Fault, by| {
            if fate.lost.is_some() {
                return;
            }
            match fault.kind {
                FaultKind::Delay | FaultKind::Slow => fate.delay += by,
                FaultKind::Duplicate => fate.copy = Some(by),
                kind => fate.lost = Some(kind),
            }
            struck(fault, Strike { fault: index, packet, by });
        };
        for (index, fault, salt) in &self.active {
            if let Some(by) = draw(fault, from, to, hash ^ salt) {
                strike(*index, fault, by);
            }
        }
        if faulty && !self.singles.is_empty() {
            let first = self.singles.partition_point(|(named, ..)| *named < packet);
            for (_, index, fault) in self.singles[first..].iter().take_while(|s| s.0 == packet) {
                strike(*index, fault, fault.by.unwrap_or_default());
            }
        }
        if fate.lost.is_none() {
            self.drained_at = self.drained_at.max(now + fate.delay + fate.copy.unwrap_or_default());
        }
        fate
    }
}

/// Whether `fault` strikes the packet with this hash and, if so, with what extra delay.
#[inline]
fn draw(fault: &Fault, from: NodeId, to: NodeId, hash: u64) -> Option<Time> {
    if !fault.kind.strikes_packets() && fault.kind != FaultKind::Slow {
        return blocks(fault, from, to).then_some(Time::ZERO);
    }
    let hash = mix(hash);
    let named = fault.nodes.is_empty() || fault.nodes.contains(&from) || fault.nodes.contains(&to);
    let by = || Time::micros(scale(hash, fault.by.unwrap_or_default().as_micros() + 1));
    (named && fault.rate.unwrap_or(Ratio::ONE).covers(hash as u32)).then(by)
}

#[inline]
fn blocks(fault: &Fault, from: NodeId, to: NodeId) -> bool {
    let named = |node| fault.nodes.contains(&node);
    match fault.kind {
        FaultKind::Partition => named(from) != named(to),
        FaultKind::Mute => named(from) && !named(to),
        FaultKind::Deaf => !named(from) && named(to),
        FaultKind::Cut => {
            let hub = fault.nodes[0];
            (from == hub) != (to == hub) && named(from) && named(to)
        }
        _ => false,
    }
}
