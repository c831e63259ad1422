//! The time, and the conditions that nodes run under.

use std::cell::Cell;

use crate::fault::{Fault, FaultEffect};
use crate::{NodeId, Ratio, Time};

/// Whether a node runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// It has not started, or it crashed or exited.
    Down,
    /// It handles its inputs as they come.
    Running,
    /// Its inputs queue up.
    Paused,
}

/// What a checker may know beyond the model: the time, and the faults in force.
///
/// The simulator knows all of it. Logs tell no faults, and the time only if they declare a common
/// clock. A checker that asks for more is not believed: its properties are reported as not judged.
pub struct World {
    pub(crate) now: Time,
    pub(crate) calm_since: Option<Time>,
    /// When the last packet of the fault phase arrives. The calm phase lasts at least that long.
    pub(crate) late_packets_until: Time,
    /// When the clients of the calm phase begin. It is none while they wait for the nodes to settle.
    pub(crate) clients_begin: Option<Time>,
    /// When a client last made a request.
    pub(crate) last_request: Time,
    pub(crate) disturbed_at: Option<Time>,
    pub(crate) status: Vec<Status>,
    /// The speed of each node's clock.
    pub(crate) speeds: Vec<Ratio>,
    pub(crate) network: Network,
    /// Why the driver does not know the time, and why not the faults.
    pub(crate) no_time: Option<&'static str>,
    pub(crate) no_faults: Option<&'static str>,
    /// Whether a search drives the run. Its steps have no times, but their order is the real one.
    pub(crate) is_searched: bool,
    /// Whether the run is an attempt to shrink a failure, and so need not be decided if that is hard.
    pub(crate) is_attempt: bool,
    /// The first of those reasons that the running checker has run into.
    pub(crate) asked_for_unknown: Cell<Option<&'static str>>,
}

impl World {
    /// The start of a run: every node is down, and no fault is in force.
    pub(crate) fn new(nodes: usize) -> Self {
        Self {
            now: Time::ZERO,
            calm_since: None,
            late_packets_until: Time::MAX,
            disturbed_at: None,
            last_request: Time::ZERO,
            clients_begin: None,
            status: vec![Status::Down; nodes],
            speeds: vec![Ratio::ONE; nodes],
            network: Network::default(),
            is_searched: false,
            is_attempt: false,
            no_time: None,
            no_faults: None,
            asked_for_unknown: Cell::new(None),
        }
    }

    #[inline]
    fn need(&self, unknown: Option<&'static str>) {
        if unknown.is_some() {
            std::hint::cold_path();
            self.asked_for_unknown.set(self.asked_for_unknown.get().or(unknown));
        }
    }

    /// The true time.
    #[inline]
    pub fn now(&self) -> Time {
        self.need(self.no_time);
        self.now
    }

    /// The number of addresses.
    #[inline]
    pub fn nodes(&self) -> usize {
        self.status.len()
    }

    /// When the calm phase began, if it has. No fault but drift is in force after that.
    #[inline]
    pub fn calm_since(&self) -> Option<Time> {
        self.need(self.no_faults);
        self.calm_since
    }

    pub(crate) fn late_packets_until(&self) -> Time {
        self.need(self.no_faults);
        self.late_packets_until
    }

    /// When a fault of any kind last began or ended, if one has.
    #[inline]
    pub fn disturbed_at(&self) -> Option<Time> {
        self.need(self.no_faults);
        self.disturbed_at
    }

    /// Whether a node runs.
    #[inline]
    pub fn status(&self, node: NodeId) -> Status {
        self.need(self.no_faults);
        self.status[node]
    }

    /// The nodes that are neither down nor paused.
    #[inline]
    pub fn running(&self) -> impl Iterator<Item = NodeId> {
        (0..self.nodes()).filter(|&node| self.status(node) == Status::Running)
    }

    /// A node's clock. It starts at 0 with the run, and goes on while the node is down or paused.
    #[inline]
    pub fn clock(&self, node: NodeId) -> Time {
        match self.clock_speed(node) {
            Ratio::ONE => self.now,
            speed => Time::micros(self.now.as_micros() * u64::from(speed.as_ppm()) / 1_000_000),
        }
    }

    /// The speed of a node's clock, which is the same throughout the run.
    #[inline]
    pub fn clock_speed(&self, node: NodeId) -> Ratio {
        self.need(self.no_faults);
        self.speeds[node]
    }

    /// The network.
    #[inline]
    pub fn network(&self) -> &Network {
        self.need(self.no_faults);
        &self.network
    }

    /// The first true time, from now, at which `delay` has passed on a node's clock.
    #[inline]
    pub(crate) fn after(&self, node: NodeId, delay: Time) -> Time {
        match self.speeds[node] {
            Ratio::ONE => self.now + delay,
            speed => {
                let ticks = ((self.clock(node) + delay) * 1_000_000).as_micros();
                Time::micros(ticks.div_ceil(speed.as_ppm().into())).max(self.now)
            }
        }
    }
}

/// The state of the network.
#[derive(Default)]
pub struct Network {
    pub(crate) max_latency: Time,
    pub(crate) active: Vec<ActiveFault>,
    pub(crate) drained_at: Time,
}

/// A fault of the network that is in force.
pub(crate) struct ActiveFault {
    /// Its place in the plan.
    pub(crate) index: usize,
    pub(crate) fault: Fault,
    /// The share of the packets on its links that it hits.
    pub(crate) rate: Ratio,
    /// What makes its draws independent of those of other faults.
    pub(crate) salt: u64,
}

impl Network {
    /// Whether a partition or a cut blocks packets from one node to another.
    pub fn is_blocked(&self, from: NodeId, to: NodeId) -> bool {
        self.faults().any(|fault| fault.blocks(from, to))
    }

    /// Whether any link may be blocked.
    pub fn has_blocked_links(&self) -> bool {
        self.faults().any(|fault| fault.kind().blocks_links())
    }

    /// Whether a packet may be lost on a link that is not blocked.
    pub fn is_lossy(&self) -> bool {
        self.faults().any(|fault| matches!(fault.effect, FaultEffect::Loss(_) | FaultEffect::Burst))
    }

    /// The longest that the first copy of a packet sent now can travel, but for a fault that names
    /// that very packet.
    pub fn max_delay(&self) -> Time {
        self.faults().fold(self.max_latency, |sum, fault| match fault.effect {
            FaultEffect::Delay(_, by) | FaultEffect::Slow(by) => sum + by,
            _ => sum,
        })
    }

    /// The time by which every packet sent so far, and every copy, has arrived.
    #[inline]
    pub fn drained_at(&self) -> Time {
        self.drained_at
    }

    fn faults(&self) -> impl Iterator<Item = &Fault> {
        self.active.iter().map(|active| &active.fault)
    }
}
