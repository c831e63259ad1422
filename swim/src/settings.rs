//! How the node is configured.

use serde::{Deserialize, Serialize};
use stepwell_core::Time;
use stepwell_core::sim::BadSetting;

use crate::{Address, Incarnation, Message, scale};

/// The settings of a [`Swim`](crate::Swim) node. The defaults follow the LAN profile of
/// hashicorp/memberlist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The time from one probe to the next.
    pub period: Time,
    /// How long a probe waits for an ack before it asks helpers.
    pub timeout: Time,
    /// How many helpers it asks.
    pub helpers: u32,
    /// The most bytes in a packet.
    pub packet_size: usize,
    /// An update is sent this many times ⌈log₁₀(n + 1)⌉.
    pub retransmit_factor: u32,
    /// A suspicion lasts at least this many periods times max(1, log₁₀ n).
    pub suspicion_factor: u32,
    /// Lifeguard: a suspicion starts long, and shortens as others confirm it.
    pub dynamic_suspicion: bool,
    /// How many times longer than its minimum it starts.
    pub max_suspicion_factor: u32,
    /// How many confirmations bring it down to its minimum.
    pub confirmations: u32,
    /// Lifeguard: a node that seems slow itself stretches its period and its timeout.
    pub local_health: bool,
    /// The most that it stretches them by.
    pub max_health: u32,
    /// Lifeguard: a ping to a suspect carries the accusation.
    pub accusing_pings: bool,
    /// Whether nodes go on exchanging their whole state after they have joined.
    pub state_exchange: bool,
    /// The time between those exchanges, which is longer above 32 members.
    pub exchange_interval: Time,
    /// The time between attempts to reach a dead member and a missing seed.
    pub reconnect_interval: Time,
    /// Whether a node that has joined goes on trying its missing seeds.
    pub retry_seeds: bool,
    /// How long a dead member is remembered.
    pub tombstone_lifetime: Time,
    /// In a simulation, how many of the first addresses are seeds.
    pub seeds: usize,
    /// The incarnation at which a node starts.
    pub first_incarnation: Incarnation,
    /// The bug to plant.
    #[cfg(feature = "bugs")]
    #[serde(skip)]
    pub bug: Option<crate::Bug>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            period: Time::secs(1),
            timeout: Time::millis(500),
            helpers: 3,
            packet_size: 1_400,
            retransmit_factor: 4,
            suspicion_factor: 4,
            dynamic_suspicion: true,
            max_suspicion_factor: 6,
            confirmations: 2,
            local_health: true,
            max_health: 8,
            accusing_pings: true,
            state_exchange: true,
            exchange_interval: Time::secs(30),
            reconnect_interval: Time::secs(10),
            retry_seeds: true,
            tombstone_lifetime: Time::secs(3_600),
            seeds: 1,
            first_incarnation: 0,
            #[cfg(feature = "bugs")]
            bug: None,
        }
    }
}

impl Settings {
    /// Refuses settings that cannot work with addresses of type `A`.
    pub fn validate<A: Address>(&self) -> Result<(), BadSetting> {
        let bad = |key, must: String| Err(BadSetting { key, message: format!("{key} {must}") });
        if self.period < Time::millis(1) || self.period > Time::secs(3_600) {
            return bad("period", "must be from 1ms to 1h".into());
        }
        if self.timeout == Time::ZERO || self.timeout >= self.period {
            return bad(
                "timeout",
                format!("must be above 0 and below the period, {}", self.period),
            );
        }
        let counts = [
            ("helpers", self.helpers as usize, 0..=100),
            ("packet_size", self.packet_size, Message::<A>::size(1)..=65_507),
            ("retransmit_factor", self.retransmit_factor as usize, 1..=100),
            ("suspicion_factor", self.suspicion_factor as usize, 1..=1_000),
            ("max_suspicion_factor", self.max_suspicion_factor as usize, 1..=100),
            ("confirmations", self.confirmations as usize, 1..=100),
            ("max_health", self.max_health as usize, 1..=100),
            ("seeds", self.seeds, 1..=100),
        ];
        if let Some((key, _, range)) = counts.iter().find(|(_, n, range)| !range.contains(n)) {
            return bad(key, format!("must be from {} to {}", range.start(), range.end()));
        }
        let intervals = [
            ("exchange_interval", self.exchange_interval),
            ("reconnect_interval", self.reconnect_interval),
            ("tombstone_lifetime", self.tombstone_lifetime),
        ];
        match intervals.iter().find(|(_, interval)| *interval < self.period) {
            Some((key, _)) => bad(key, format!("must be at least the period, {}", self.period)),
            None => Ok(()),
        }
    }

    /// The shortest and the longest suspicion among so many members, the node included.
    pub fn suspicion(&self, members: u32) -> (Time, Time) {
        let base = self.period * self.suspicion_factor.into();
        let min = if members > 10 { scale::times_log(base, members, 10) } else { base };
        // Neither the suspect nor its first accuser can confirm.
        let confirmable = self.dynamic_suspicion && members >= self.confirmations + 2;
        (min, if confirmable { min * self.max_suspicion_factor.into() } else { min })
    }

    /// How many times an update is sent among so many members.
    pub fn sends(&self, members: u32) -> u32 {
        self.retransmit_factor * (members.max(1).ilog10() + 1)
    }

    /// The time between state exchanges among so many members.
    pub(crate) fn exchange_every(&self, members: u32) -> Time {
        self.exchange_interval * u64::from(members.max(32).next_power_of_two().ilog2() - 4)
    }

    /// The number of confirmations that count.
    pub(crate) fn enough_confirmations(&self) -> u32 {
        if self.dynamic_suspicion { self.confirmations } else { 0 }
    }

    /// The largest health multiplier.
    pub(crate) fn worst_health(&self) -> u32 {
        if self.local_health { self.max_health } else { 1 }
    }

    /// How long a helper waits for an ack before it nacks: half of what the prober gives it.
    pub(crate) fn nack_after(&self) -> Time {
        (self.period - self.timeout) / 2
    }
}
