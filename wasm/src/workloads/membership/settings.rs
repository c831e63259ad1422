//! What a SWIM promises, beyond what its start record declares.

use serde::{Deserialize, Serialize};
use stepwell_core::Time;
use stepwell_core::sim::BadSetting;
use stepwell_swim::Bounds;
use stepwell_swim::spec::Declared;

use crate::limits::{ABOVE_ZERO, require};
use crate::{Limits, Program};

/// A guest's timers may be early or late by less than this.
const SLACK: Time = Time::millis(1);

/// `[settings]` in a scenario for `membership`. Each is as in [`Bounds`]. The defaults claim
/// little, so that they hold for most SWIMs with a period of a second.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MemberSettings {
    /// The time from one probe to the next.
    pub period: Time,
    /// How long a probe waits before it asks helpers; by default half the period.
    pub timeout: Option<Time>,
    /// How many helpers it asks, at least.
    pub helpers: u32,
    /// The longest suspicion; by default ten times the shortest for each digit of the members' number.
    pub max_suspicion: Option<Time>,
    /// The most by which it stretches its period.
    pub max_health: u32,
    /// How early or late its timers may fire.
    pub slack: Time,
    /// How many of the first nodes it tries until it has joined.
    pub seeds: usize,
    /// The interval of whatever repairs missed news. Without one, views need not converge.
    pub repair_interval: Option<Time>,
    /// Whether nodes that hold each other Dead find each other again.
    pub heals_partitions: bool,
    /// What each node may use.
    pub limits: Limits,
    #[serde(skip)]
    pub(super) loaded: Option<(Program, Declared)>,
}

impl Default for MemberSettings {
    fn default() -> Self {
        Self {
            period: Time::secs(1),
            timeout: None,
            helpers: 1,
            max_suspicion: None,
            max_health: 8,
            slack: Time::ZERO,
            seeds: 1,
            repair_interval: None,
            heals_partitions: false,
            limits: Limits::default(),
            loaded: None,
        }
    }
}

impl MemberSettings {
    pub(super) fn bounds(&self, members: u32) -> Bounds {
        let declared = self.loaded.as_ref().map(|(_, declared)| *declared).unwrap_or_default();
        // Zero would say that there is no Suspect state, which records cannot.
        let shortest = declared.min_suspicion.max(Time::micros(1));
        let digits = u64::from(members.max(1).ilog10() + 1);
        Bounds {
            helpers: self.helpers,
            slack: self.slack + SLACK,
            max_suspicion: self
                .max_suspicion
                .unwrap_or(shortest.max(self.period) * 10 * digits)
                .max(shortest),
            max_health: self.max_health,
            tombstone_lifetime: declared.tombstone_lifetime,
            seeds: self.seeds,
            repair_interval: self.repair_interval,
            heals_partitions: self.heals_partitions,
            dead_is_final: declared.dead_is_final,
            takes_over_addresses: declared.takes_over_addresses,
            ..Bounds::new(self.period, self.timeout.unwrap_or(self.period / 2), shortest)
        }
    }

    pub(super) fn validate(&self, nodes: usize) -> Result<(), BadSetting> {
        require(self.period > Time::ZERO, "period", ABOVE_ZERO)?;
        require(self.timeout != Some(Time::ZERO), "timeout", ABOVE_ZERO)?;
        require(self.timeout <= Some(self.period), "timeout", "this must be at most `period`")?;
        require(self.max_health > 0, "max_health", ABOVE_ZERO)?;
        require(self.repair_interval != Some(Time::ZERO), "repair_interval", ABOVE_ZERO)?;
        self.limits.validate(nodes)
    }
}
