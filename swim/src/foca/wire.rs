//! foca's identities and packets, in SWIM's own terms.

use std::fmt;

use foca::{Codec, Header, Message, PostcardCodec};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use stepwell_core::NodeId;

use super::view::record;
use crate::{Kind, Packet, Record, State, Target, Update};

/// A member. At one address, foca lets the later generation displace the earlier.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id {
    pub(super) node: u16,
    generation: u32,
}

impl Id {
    /// The generations that each start leaves for renewals, as a timestamp would.
    const RENEWALS: u32 = 1_000_000;

    pub(super) fn new(node: NodeId, starts: u32) -> Self {
        Self { node: node as u16, generation: starts * Self::RENEWALS }
    }
}

impl foca::Identity for Id {
    type Addr = u16;

    fn renew(&self) -> Option<Self> {
        Some(Self { generation: self.generation + 1, ..*self })
    }

    fn addr(&self) -> u16 {
        self.node
    }

    fn win_addr_conflict(&self, other: &Self) -> bool {
        self.generation > other.generation
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.generation / Self::RENEWALS, self.generation % Self::RENEWALS) {
            (0, 0) => write!(f, "{}", self.node),
            (starts, renewals) => write!(f, "{}#{starts}.{renewals}", self.node),
        }
    }
}

/// The bytes that foca sent, and what they say, which is decoded once for sender and recipient.
/// It is kept small, since each step moves it.
#[derive(Clone)]
pub struct Datagram {
    pub(super) bytes: SmallVec<[u8; 16]>,
    pub(super) header: Header<Id>,
    updates: Box<[Update<Id>]>,
}

impl Datagram {
    /// A packet is a header, and then perhaps a count of two bytes and so many members.
    pub(super) fn new(bytes: &[u8]) -> Self {
        let mut rest = bytes;
        let header = PostcardCodec.decode_header(&mut rest).expect("foca sent a bad header");
        let (count, mut rest) = rest.split_first_chunk().unwrap_or((&[0; 2], rest));
        let update = |_| {
            let member = PostcardCodec.decode_member(&mut rest).expect("foca sent a bad member");
            Update::new(*member.id(), record(&member))
        };
        let updates = (0..u16::from_be_bytes(*count)).map(update).collect();
        Self { bytes: SmallVec::from_slice(bytes), header, updates }
    }

    #[inline]
    fn sender(&self) -> Update<Id> {
        Update::new(self.header.src, Record::new(State::Alive, self.header.src_incarnation.into()))
    }

    /// What it says of members.
    #[inline]
    pub(super) fn news(&self) -> impl Iterator<Item = Update<Id>> {
        std::iter::once(self.sender()).chain(self.updates.iter().copied())
    }

    #[inline(always)]
    pub(super) fn packet(&self) -> Packet<'_, Id> {
        let Header { src, dst, ref message, .. } = self.header;
        // A probe's number is one byte, and its helpers use it too. Its two ends make it unique.
        let seq = |prober: Id, target: Id, number: u8| {
            u64::from(prober.node) << 24 | u64::from(target.node) << 8 | u64::from(number)
        };
        let kind = match *message {
            Message::Ping(number) => {
                Kind::Ping { seq: seq(src, dst, number), target: Target::Member(dst) }
            }
            Message::Ack(number) => Kind::Ack { seq: seq(dst, src, number) },
            Message::PingReq { target, probe_number } => Kind::PingReq {
                seq: seq(src, target, probe_number),
                target: Target::Member(target),
            },
            Message::IndirectPing { origin, probe_number } => {
                Kind::Ping { seq: seq(origin, dst, probe_number), target: Target::Member(dst) }
            }
            Message::IndirectAck { target: prober, probe_number } => {
                Kind::Ack { seq: seq(prober, src, probe_number) }
            }
            Message::ForwardedAck { origin: target, probe_number } => {
                Kind::Ack { seq: seq(dst, target, probe_number) }
            }
            Message::Gossip => Kind::Gossip,
            Message::Feed => Kind::State,
            // An announcement is no pull: its answer is a sample of the live members.
            Message::Announce | Message::Broadcast | Message::TurnUndead => Kind::Other,
        };
        Packet {
            kind,
            sender: Some(self.sender()),
            recipient: (*message != Message::Announce).then_some(dst),
            accusation: (*message == Message::TurnUndead)
                .then_some(Update::new(dst, Record::new(State::Dead, 0))),
            updates: self.updates[..].into(),
            size: self.bytes.len(),
        }
    }
}

impl fmt::Debug for Datagram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Header { src, src_incarnation, dst, message } = &self.header;
        write!(f, "{message:?} ({src:?} at {src_incarnation} to {dst:?})")?;
        if self.updates.is_empty() { Ok(()) } else { write!(f, " {:?}", self.updates) }
    }
}
