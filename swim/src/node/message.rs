//! What nodes send each other.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Address, Identity};
use crate::{Incarnation, Record, State, Update};

/// The bytes of each packet that are left for a transport's own header.
pub const FRAMING: usize = 16;

/// One packet. Encoded with postcard, it takes at most [`Message::size`] less [`FRAMING`] bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message<A> {
    /// The sender.
    pub from: Identity<A>,
    /// Its incarnation, at which it is thereby Alive, unless it is leaving.
    pub incarnation: Incarnation,
    /// What it asks or answers.
    pub body: Body<A>,
    /// What it holds against the recipient, so that the recipient can refute it.
    pub accusation: Option<Update<Identity<A>>>,
    /// Piggybacked gossip, or part of its state.
    pub updates: Vec<Update<Identity<A>>>,
}

/// What a message asks or answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Body<A> {
    /// Asks `target`, and no successor at its address, for an ack.
    Ping {
        /// Pairs it with its ack.
        seq: u32,
        /// Who is to answer.
        target: Identity<A>,
    },
    /// Answers a ping, or relays such an answer.
    Ack {
        /// That of the ping, or of the request for one.
        seq: u32,
    },
    /// Asks a helper to ping `target`.
    PingReq {
        /// Pairs it with its ack or nack.
        seq: u32,
        /// Who is to be pinged.
        target: Identity<A>,
    },
    /// Says that the helper has had no ack so far.
    Nack {
        /// That of the request.
        seq: u32,
    },
    /// Asks for the recipient's state, as a node does to join.
    Pull,
    /// Part of the sender's state, which is of use without the other parts.
    State {
        /// Whether it answers a pull.
        pulled: bool,
    },
    /// Looks for a member that the sender holds Dead, or answers that.
    Reconnect,
    /// Says that the sender leaves.
    Leave,
}

impl<A: Address> Message<A> {
    /// The most bytes of a `u32`, as a variable-length integer.
    const INTEGER: usize = 5;
    const IDENTITY: usize = A::SIZE + Self::INTEGER;
    /// The most bytes of an update: its member, incarnation, state and accuser.
    pub(crate) const UPDATE: usize = Self::IDENTITY + Self::INTEGER + 1 + 3;

    /// The most bytes of a packet with so many updates, its framing included.
    pub const fn size(updates: usize) -> usize {
        let body = 1 + Self::INTEGER + Self::IDENTITY;
        let header = Self::IDENTITY + Self::INTEGER + body + (1 + Self::UPDATE) + 3;
        FRAMING + header + updates * Self::UPDATE
    }

    /// What it says of its sender.
    #[inline]
    pub(crate) fn sender(&self) -> Update<Identity<A>> {
        let state = if self.body == Body::Leave { State::Dead } else { State::Alive };
        Update::new(self.from, Record::new(state, self.incarnation))
    }
}

impl<A: fmt::Debug> fmt::Display for Message<A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 4;
        // Three digits are enough to pair a request with its answer by eye.
        let short = |seq: &u32| seq % 1_000;
        match &self.body {
            Body::Ping { seq, target } => write!(f, "ping {} of {target:?}", short(seq)),
            Body::Ack { seq } => write!(f, "ack {}", short(seq)),
            Body::PingReq { seq, target } => write!(f, "ping-req {} of {target:?}", short(seq)),
            Body::Nack { seq } => write!(f, "nack {}", short(seq)),
            Body::Pull => write!(f, "pull"),
            Body::State { .. } => write!(f, "state"),
            Body::Reconnect => write!(f, "reconnect"),
            Body::Leave => write!(f, "leave"),
        }?;
        if let Some(accusation) = &self.accusation {
            write!(f, " (you are {})", accusation.record())?;
        }
        match self.updates.split_at(self.updates.len().min(SHOWN)) {
            ([], _) => Ok(()),
            (shown, []) => write!(f, " {shown:?}"),
            (shown, rest) => write!(f, " {shown:?} and {} more", rest.len()),
        }
    }
}
