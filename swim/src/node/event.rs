//! What a node reports.

use std::fmt;

use super::Identity;
use crate::{Incarnation, Record};

/// A change in what a node believes. Routine traffic has none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Event<A> {
    /// Its record of a member changed.
    Changed {
        /// The member.
        member: Identity<A>,
        /// The new record, or none if the tombstone expired.
        record: Option<Record>,
        /// The peer that told it, or none if its own probe or timer did.
        peer: Option<Identity<A>>,
    },
    /// It raised its incarnation, to outrank an accusation or a record of an earlier life.
    Refuted {
        /// What was said of it.
        heard: Record,
        /// Its new incarnation.
        incarnation: Incarnation,
        /// The peer that told it.
        peer: Identity<A>,
    },
    /// Its incarnations ran out, so it took a new identity, at incarnation 0.
    Renewed {
        /// The new identity.
        identity: Identity<A>,
        /// The peer whose accusation it could not outrank.
        peer: Identity<A>,
    },
    /// It left, and will do nothing more.
    Left,
}

impl<A: fmt::Debug> fmt::Debug for Event<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed { member, record: None, .. } => write!(f, "forgets {member:?}"),
            Self::Changed { member, record: Some(record), peer } => {
                let verb = if peer.is_some() { "learns that" } else { "decides that" };
                write!(f, "{verb} {member:?} is {record}")
            }
            Self::Refuted { heard, incarnation, .. } => {
                write!(f, "refutes {heard} with incarnation {incarnation}")
            }
            Self::Renewed { identity, .. } => write!(f, "renews its identity as {identity:?}"),
            Self::Left => write!(f, "leaves"),
        }
    }
}
