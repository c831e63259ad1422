//! What a subject says of itself.

use stepwell_core::Time;

/// What a subject promises under given settings. Durations are on its own clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The time from one probe to the next, at full health.
    pub period: Time,
    /// How long a probe waits before it asks helpers, at full health.
    pub timeout: Time,
    /// How long it then waits for them, at full health.
    pub indirect_window: Time,
    /// How many distinct helpers it asks.
    pub helpers: u32,
    /// How early or late a timer may fire, as in a node that is ticked at this interval.
    pub slack: Time,
    /// The shortest suspicion. Zero says that the protocol has no Suspect state.
    pub min_suspicion: Time,
    /// The longest. With no Suspect state, the longest that it takes to notice a silence.
    pub max_suspicion: Time,
    /// The most by which it stretches its period and its timeout.
    pub max_health: u32,
    /// How long a dead member is remembered; for ever, if none.
    pub tombstone_lifetime: Option<Time>,
    /// How many of the first addresses it keeps trying until it has had a member. Zero if it gives
    /// up. `convergence/agreement` holds it to that, so it matters only with a `repair_interval`.
    pub seeds: usize,
    /// The interval of whatever repairs missed news. If none, views need not converge.
    pub repair_interval: Option<Time>,
    /// Whether it heals any partition that a live seed or a kept record spans. If not,
    /// `convergence` is exercised only in runs in which no live member was held Dead.
    pub heals_partitions: bool,
    /// The most bytes in a packet.
    pub packet_size: usize,
    /// Dead outranks every record of that identity, so a node that is held Dead must take another.
    pub dead_is_final: bool,
    /// A newer identity at an address displaces the record of an older one, or makes it Dead.
    pub takes_over_addresses: bool,
}

/// The style rules that a subject follows. They say how our node does things, and no other needs them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Style {
    /// Rules of [`Style::ALL`], or properties, which stand for their style rules.
    pub rules: Vec<&'static str>,
    /// For `gossip`: how many times each update is sent.
    pub sends: u32,
    /// For `lifeguard`: how many confirmations take a suspicion from the longest to the shortest.
    pub confirmations: u32,
}

impl Bounds {
    /// The SWIM of the paper: three helpers, one seed, a fixed suspicion, tombstones that stay, no
    /// Lifeguard and no repair.
    pub fn new(
        period: impl Into<Time>,
        timeout: impl Into<Time>,
        suspicion: impl Into<Time>,
    ) -> Self {
        let (period, timeout, suspicion) = (period.into(), timeout.into(), suspicion.into());
        Self {
            period,
            timeout,
            indirect_window: period - timeout,
            helpers: 3,
            slack: Time::ZERO,
            min_suspicion: suspicion,
            max_suspicion: suspicion,
            max_health: 1,
            tombstone_lifetime: None,
            seeds: 1,
            repair_interval: None,
            heals_partitions: false,
            packet_size: 65_507,
            dead_is_final: false,
            takes_over_addresses: false,
        }
    }

    /// How long a probe waits in all, at full health.
    pub(crate) fn probe_length(&self) -> Time {
        self.timeout + self.indirect_window
    }

    /// The longest from one probe to the next, at full health.
    pub(crate) fn turn(&self) -> Time {
        self.period.max(self.probe_length())
    }
}
