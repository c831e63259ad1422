//! The protocol's enumerations, each spelled as CCF's records spell it.

use std::fmt;
use std::str::FromStr;

use stepwell_core::text::list;
use strum::{Display, EnumString, IntoStaticStr, VariantArray};

/// How far a node has come. Its timeout phase uses the first three.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
pub enum Phase {
    /// It collects the locations' transaction ids.
    Gossiping,
    /// It has chosen a location, and collects votes.
    Voting,
    /// It has enough votes, and tells the others.
    Opening,
    /// Another node is open, and this one restarts to join it.
    Joining,
    /// It has opened the service.
    Open,
}

impl Phase {
    /// Whether the node has yet to open the service, or to join another's.
    pub(crate) fn is_undecided(self) -> bool {
        matches!(self, Self::Gossiping | Self::Voting)
    }
}

/// What let a node open the service.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray,
)]
pub enum OpenKind {
    /// The votes of a majority.
    Quorum,
    /// A timeout, and at least one vote.
    Failover,
}

/// What a record tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Kind {
    /// The node began the protocol.
    Start,
    /// It sent one message of a retry.
    Send,
    /// It handled a timeout.
    Timeout,
    /// It handled gossip.
    GossipAccepted,
    /// It handled a vote.
    VoteAccepted,
    /// It handled an IAmOpen.
    #[strum(serialize = "iamopen_accepted")]
    IAmOpenAccepted,
}

/// A [`Message`](crate::Message) without its contents.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum MessageKind {
    /// Gossip.
    Gossip,
    /// A vote.
    Vote,
    /// An IAmOpen.
    IAmOpen,
}

/// Serde's own derive would also take an object for one of these.
macro_rules! stored_as_text {
    ($($name:ident),+) => {$(
        serde_plain::derive_serialize_from_display!($name);
        serde_plain::derive_deserialize_from_fromstr!($name, &format!("one of {}", list($name::VARIANTS)));
    )+};
}
stored_as_text!(Phase, OpenKind, Kind, MessageKind);

/// A location's name, after "node" if it would otherwise read as a count.
pub(crate) fn display_name(name: &str) -> String {
    if name.parse::<u64>().is_ok() { format!("node {name}") } else { name.to_owned() }
}

/// A transaction id, `view.seqno`. The greater one names the newer ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TxId {
    /// The consensus view.
    pub view: u64,
    /// The sequence number.
    pub seqno: u64,
}

/// The number that `text` starts with, and the rest.
#[inline]
pub(crate) fn digits(text: &str) -> Option<(u64, &str)> {
    let (mut number, mut length) = (0_u64, 0);
    for digit in text.bytes().take_while(u8::is_ascii_digit) {
        number = number.checked_mul(10)?.checked_add(u64::from(digit - b'0'))?;
        length += 1;
    }
    (length > 0).then(|| (number, &text[length..]))
}

impl fmt::Display for TxId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.view, self.seqno)
    }
}

impl FromStr for TxId {
    type Err = ();

    #[inline]
    fn from_str(word: &str) -> Result<Self, ()> {
        let (view, rest) = digits(word).ok_or(())?;
        let (seqno, rest) = rest.strip_prefix('.').and_then(digits).ok_or(())?;
        rest.is_empty().then_some(Self { view, seqno }).ok_or(())
    }
}

serde_plain::derive_serialize_from_display!(TxId);
serde_plain::derive_deserialize_from_fromstr!(
    TxId,
    "a string of two 64-bit numbers, as in \"2.21\""
);
