//! Simulated time, and the conditions that nodes run under.

use crate::sim::engine::network::SimNetwork;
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
pub struct World {
    pub(crate) now: Time,
    pub(crate) calm_since: Option<Time>,
    /// When the last packet of the fault phase arrives. The calm phase lasts at least that long.
    pub(crate) stragglers_until: Time,
    pub(crate) disturbed_at: Option<Time>,
    pub(crate) status: Vec<Status>,
    /// The speed of each node's clock.
    pub(crate) speeds: Vec<Ratio>,
    pub(crate) network: SimNetwork,
}

impl World {
    /// The true time.
    #[inline]
    pub fn now(&self) -> Time {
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
        self.calm_since
    }

    /// When a fault of any kind last began or ended, if one has.
    #[inline]
    pub fn disturbed_at(&self) -> Option<Time> {
        self.disturbed_at
    }

    /// Whether a node runs.
    #[inline]
    pub fn status(&self, node: NodeId) -> Status {
        self.status[node]
    }

    /// A node's clock. It starts at 0 with the run, and goes on while the node is down or paused.
    #[inline]
    pub fn clock(&self, node: NodeId) -> Time {
        match self.speeds[node] {
            Ratio::ONE => self.now,
            speed => Time::micros(self.now.as_micros() * u64::from(speed.as_ppm()) / 1_000_000),
        }
    }

    /// The speed of a node's clock, which is the same throughout the run.
    #[inline]
    pub fn clock_speed(&self, node: NodeId) -> Ratio {
        self.speeds[node]
    }

    /// The network.
    #[inline]
    pub fn network(&self) -> &SimNetwork {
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
