//! What one node believes of another, and how it tells others.

use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A counter that only its member raises, to outrank what others say of it.
pub type Incarnation = u32;

/// A member's state. At one incarnation, a later variant outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    /// It answers.
    Alive,
    /// It failed a probe, and has a while to refute that.
    Suspect,
    /// It did not refute in time, or it left.
    Dead,
}

/// A belief about a member. Of two records, the greater wins.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Record {
    /// The member's incarnation.
    pub incarnation: Incarnation,
    /// Its state at that incarnation.
    pub state: State,
}

impl Record {
    /// `state` at `incarnation`.
    pub const fn new(state: State, incarnation: Incarnation) -> Self {
        Self { incarnation, state }
    }

    /// Whether its holder counts the member as one: it is Alive or Suspect.
    pub fn is_live(self) -> bool {
        self.state != State::Dead
    }
}

impl Ord for Record {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        // One comparison, where a derived order would branch.
        let rank = |record: &Self| u64::from(record.incarnation) << 8 | record.state as u64;
        rank(self).cmp(&rank(other))
    }
}

impl PartialOrd for Record {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {}", self.state, self.incarnation)
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A record of the member with identity `I`, as a packet carries it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Update<I> {
    /// The member.
    pub member: I,
    /// Its incarnation.
    pub incarnation: Incarnation,
    /// Its state.
    pub state: State,
    /// In a suspicion, tells independent accusers apart. In a simulation it is the accuser's
    /// address.
    pub accuser: u16,
}

impl<I> Update<I> {
    /// An update that names no accuser.
    pub const fn new(member: I, record: Record) -> Self {
        Self { member, incarnation: record.incarnation, state: record.state, accuser: 0 }
    }

    /// What it says of its member.
    #[inline]
    pub const fn record(&self) -> Record {
        Record::new(self.state, self.incarnation)
    }
}

impl<I: fmt::Debug> fmt::Debug for Update<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}", self.member, self.record())
    }
}
