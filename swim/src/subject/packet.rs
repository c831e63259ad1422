//! A message of any implementation, in SWIM's own terms.

use std::borrow::Cow;
use std::fmt;

use stepwell_core::NodeId;

use crate::{State, Update};

/// A decoded message, whose members have identities of type `I`.
#[derive(Clone, Debug)]
pub struct Packet<'a, I: Clone> {
    /// What it asks or answers.
    pub kind: Kind<I>,
    /// What its header says of its sender, if that counts as an update.
    pub sender: Option<Update<I>>,
    /// The identity that it is meant for, if any other drops it unread.
    pub recipient: Option<I>,
    /// An accusation of the recipient that does not count as gossip.
    pub accusation: Option<Update<I>>,
    /// Its piggybacked updates, or its part of a state.
    pub updates: Cow<'a, [Update<I>]>,
    /// Its size in bytes.
    pub size: usize,
}

/// What a packet asks or answers.
///
/// A `seq` pairs a request with its answer. Among one node's pings, its own and those that it
/// sends as a helper, it must not be ambiguous.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind<I> {
    /// A ping: a helper's if it is sent on receiving a request, and otherwise a probe, or an
    /// attempt to join or reconnect.
    Ping {
        /// Its number.
        seq: u64,
        /// Who is to answer.
        target: Target<I>,
    },
    /// An ack, from the target or relayed by a helper.
    Ack {
        /// The number of the ping, or of the request for one.
        seq: u64,
    },
    /// A request that a helper ping `target`.
    PingReq {
        /// Its number, which may be that of the probe's ping.
        seq: u64,
        /// Who is to be pinged.
        target: Target<I>,
    },
    /// A helper's word that it has had no ack.
    Nack {
        /// The number of the request.
        seq: u64,
    },
    /// Gossip alone.
    Gossip,
    /// A request for the recipient's whole state, tombstones included.
    Pull,
    /// Part of a state. Its updates are not gossip.
    State,
    /// Anything else. It carries no gossip.
    Other,
}

/// Who is to answer a ping.
#[derive(Clone, PartialEq, Eq)]
pub enum Target<I> {
    /// The member that the packet names.
    Member(I),
    /// Whoever is at this address.
    Address(NodeId),
}

impl<I: fmt::Debug> fmt::Debug for Target<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Member(member) => member.fmt(f),
            Self::Address(address) => write!(f, "node {address}"),
        }
    }
}

impl<I: Clone> Packet<'_, I> {
    /// A packet of `size` bytes that says nothing of members.
    pub fn new(kind: Kind<I>, size: usize) -> Self {
        let updates = Cow::Borrowed(&[][..]);
        Self { kind, sender: None, recipient: None, accusation: None, updates, size }
    }

    /// Whether its accusation or an update says that `member` is Suspect or Dead.
    pub fn accuses(&self, member: &I) -> bool
    where
        I: PartialEq,
    {
        let accuses = |news: &Update<I>| news.state != State::Alive && news.member == *member;
        self.has_gossip() && self.gossip().any(accuses)
    }

    /// Whether it says anything of members beyond its header. Most packets do not.
    pub(crate) fn has_gossip(&self) -> bool {
        self.accusation.is_some() || !self.updates.is_empty()
    }

    /// What it says of members beyond its header.
    pub(crate) fn gossip(&self) -> impl Iterator<Item = &Update<I>> {
        self.accusation.iter().chain(self.updates.iter())
    }

    /// Everything that it says of members.
    pub(crate) fn news(&self) -> impl Iterator<Item = &Update<I>> {
        self.sender.iter().chain(self.gossip())
    }
}
