//! What any program gives foca: an identity and a configuration. Seeds vary the latter.

use std::num::{NonZeroU32, NonZeroUsize};

use foca::Config;
use serde::{Deserialize, Serialize};
use stepwell_core::Rng;
use stepwell_core::sim::{BadSetting, Nodes, Simulation};

use super::Foca;
use crate::{Bounds, membership};

/// SWIM, with foca as the subject.
pub fn simulation() -> Simulation<Nodes<Foca>> {
    membership("foca").draw(Settings::draw).validate_settings(Settings::validate)
}

pub(super) type Id = crate::Identity<u16>;

/// The generations that each start leaves for renewals.
pub(super) const RENEWALS: u32 = 1_000_000;

impl foca::Identity for Id {
    type Addr = u16;

    fn renew(&self) -> Option<Self> {
        Some(Self { generation: self.generation + 1, ..*self })
    }

    fn addr(&self) -> u16 {
        self.address
    }

    fn win_addr_conflict(&self, other: &Self) -> bool {
        self.generation > other.generation
    }
}

/// Departures from foca's LAN profile, `Config::new_lan`. The default has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Whether it tells down members that they are, and announces itself to them now and then.
    pub healing: bool,
    /// Whether it gossips between probes.
    pub periodic_gossip: bool,
    /// The most bytes in a packet.
    pub packet_size: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { healing: true, periodic_gossip: true, packet_size: 1_400 }
    }
}

impl Settings {
    fn draw(_nodes: usize, rng: &mut Rng) -> Self {
        Self {
            healing: !rng.one_in(8),
            periodic_gossip: !rng.one_in(4),
            packet_size: if rng.one_in(4) { 48 } else { Self::default().packet_size },
        }
    }

    fn validate(&self, _nodes: usize) -> Result<(), BadSetting> {
        let message = "packet_size must be from 48 to 65507".to_owned();
        let fits = (48..=65_507).contains(&self.packet_size);
        fits.then_some(()).ok_or(BadSetting { key: "packet_size", message })
    }

    pub(super) fn config(&self, nodes: usize) -> Config {
        let lan = Config::new_lan(NonZeroU32::new(nodes as u32).unwrap_or(NonZeroU32::MIN));
        let to_down = lan.periodic_announce_to_down_members;
        Config {
            notify_down_members: self.healing,
            periodic_announce_to_down_members: to_down.filter(|_| self.healing),
            periodic_gossip: lan.periodic_gossip.filter(|_| self.periodic_gossip),
            max_packet_size: NonZeroUsize::new(self.packet_size).unwrap_or(lan.max_packet_size),
            ..lan
        }
    }

    pub(super) fn bounds(&self, nodes: usize) -> Bounds {
        let config = self.config(nodes);
        let repair = config.periodic_announce_to_down_members.or(config.periodic_announce);
        Bounds {
            helpers: config.num_indirect_probes.get() as u32,
            tombstone_lifetime: config.remove_down_after.map(Into::into),
            repair_interval: repair.map(|repair| repair.frequency.into()),
            heals_partitions: self.healing,
            packet_size: self.packet_size,
            dead_is_final: true,
            takes_over_addresses: true,
            ..Bounds::new(config.probe_period, config.probe_rtt, config.suspect_to_down_after)
        }
    }
}
