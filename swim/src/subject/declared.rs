//! What a subject says of itself.

use stepwell_core::Time;

/// What a subject lets the checkers see, beyond its view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exposes {
    /// Its own incarnation, which `justified-incarnation` and `refutation` need.
    pub incarnation: bool,
    /// An event for each change of its view. The view is then compared with them now and then,
    /// in place of being read after every step.
    pub changes: bool,
    /// What its messages say, which `refutation`, `merge`, `probe` and `gossip` need.
    pub messages: bool,
    /// Its health multiplier, and the accuser of each suspicion, which `lifeguard` needs.
    pub lifeguard: bool,
}

impl Exposes {
    /// Only its view.
    pub const VIEW: Self =
        Self { incarnation: false, changes: false, messages: false, lifeguard: false };
    /// Everything.
    pub const ALL: Self =
        Self { incarnation: true, changes: true, messages: true, lifeguard: true };
}

/// How a subject behaves, whatever its settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Habits {
    /// Dead outranks every record of that identity, so a node that is held Dead must take another.
    pub dead_is_final: bool,
    /// Every start takes a new identity, so no run restarts a node under its old one.
    pub fresh_identity: bool,
    /// A newer identity at an address displaces the record of an older one, or makes it Dead.
    pub takes_over_addresses: bool,
    /// Once it has renewed its identity, it may do nothing until it is handed a packet that it has
    /// to heed. Its bounds count from then.
    pub rests_after_renewal: bool,
    /// It can leave gracefully.
    pub leaves: bool,
    /// Suspects are probed like other members.
    pub probes_suspects: bool,
    /// It probes in a round robin. If it picks at random, `completeness` has no bound and is excluded.
    pub probes_in_turn: bool,
    /// It drops a packet whose sender it holds Dead.
    pub ignores_the_dead: bool,
    /// It keeps no tombstone for a member that it did not know.
    pub ignores_unknown_deaths: bool,
    /// It ignores Suspect of a member that it does not hold Alive, or does not know.
    pub suspects_only_the_alive: bool,
    /// It takes Dead in another node's state for Suspect.
    pub doubts_deaths_in_states: bool,
    /// Each life numbers its probes from the start, so after a restart under the same identity an
    /// ack may answer a probe of an earlier life.
    pub reuses_numbers: bool,
    /// It turns to its seeds only while it is alone, even if it heals partitions.
    pub seeds_only_when_alone: bool,
    /// Something repairs missed news, in at least some settings. If not, `convergence` is excluded.
    pub repairs: bool,
}

impl Habits {
    /// Those of our node.
    pub const DEFAULT: Self = Self {
        dead_is_final: false,
        fresh_identity: false,
        takes_over_addresses: false,
        rests_after_renewal: false,
        leaves: true,
        probes_suspects: true,
        probes_in_turn: true,
        ignores_the_dead: false,
        ignores_unknown_deaths: true,
        suspects_only_the_alive: false,
        doubts_deaths_in_states: false,
        reuses_numbers: false,
        seeds_only_when_alone: false,
        repairs: true,
    };
}

/// What a subject promises under given settings. Durations are on its own clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    /// The time from one probe to the next, at full health.
    pub period: Time,
    /// How long a probe waits before it asks helpers, at full health.
    pub timeout: Time,
    /// How long it then waits for them, at full health.
    pub indirect_window: Time,
    /// How many helpers it asks.
    pub helpers: u32,
    /// How long a helper waits before it nacks, if it does.
    pub nack_after: Option<Time>,
    /// How late a timer may be noticed, as by a node that is ticked at this interval.
    pub slack: Time,
    /// The shortest suspicion.
    pub min_suspicion: Time,
    /// The longest.
    pub max_suspicion: Time,
    /// How many confirmations take a suspicion from the longest to the shortest, on Lifeguard's
    /// logarithmic curve. It gossips each of them.
    pub confirmations: u32,
    /// The largest health multiplier. The multiplier falls by 1 with an acked probe. It rises by 1
    /// with a refutation, and with a failed probe by the number of helpers that did not nack, or
    /// by 1 if none was asked.
    pub max_health: u32,
    /// Whether a ping to a suspect carries the accusation.
    pub accusing_pings: bool,
    /// How long a dead member is remembered; for ever, if none.
    pub tombstone_lifetime: Option<Time>,
    /// How many of the first addresses are seeds.
    pub seeds: usize,
    /// Whether it goes on trying them once it has had a member.
    pub retries_seeds: bool,
    /// The least mean time between the pulls and reconnections that it begins once it has joined.
    pub contact_interval: Time,
    /// The interval of whatever repairs missed news. If none, `convergence` is not exercised.
    pub repair_interval: Option<Time>,
    /// Whether it heals any partition that a live seed or a kept record spans. If not,
    /// `convergence` is exercised only in runs in which no live member was held Dead.
    pub heals_partitions: bool,
    /// How it piggybacks updates. If none, `gossip` is not exercised.
    pub gossip: Option<Gossip>,
}

/// How a subject piggybacks updates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gossip {
    /// How many times each is sent.
    pub sends: u32,
    /// The most bytes in a packet.
    pub packet_size: usize,
    /// The most bytes in an update. A packet with this much room left could have held one more.
    pub update_size: usize,
    /// The fewest. Where sizes vary, a staler update may fill a gap that a fresher does not fit.
    pub least_update_size: usize,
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
            nack_after: None,
            slack: Time::ZERO,
            min_suspicion: suspicion,
            max_suspicion: suspicion,
            confirmations: 0,
            max_health: 1,
            accusing_pings: false,
            tombstone_lifetime: None,
            seeds: 1,
            retries_seeds: true,
            contact_interval: Time::ZERO,
            repair_interval: None,
            heals_partitions: false,
            gossip: None,
        }
    }
}
