//! The protocol's enumerations, each spelled as CCF's records spell it.

use std::fmt;

use serde::de::{Error, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use stepwell_core::text::unknown;

/// Declares an enumeration that is written as one of a few strings. Serde's own derive would also
/// take an object for one.
macro_rules! words {
    ($(#[$doc:meta])* $name:ident as $what:literal {
        $($(#[$variant_doc:meta])* $variant:ident = $word:literal,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)+
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// Its spelling in a record.
            pub const fn word(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }

            #[inline]
            pub(crate) fn from_word(word: &str) -> Option<Self> {
                match word {
                    $($word => Some(Self::$variant),)+
                    _ => None,
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.word())
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(self.word())
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_str(Text(|word: &str| {
                    Self::from_word(word).ok_or_else(|| unknown($what, word, Self::ALL))
                }))
            }
        }
    };
}

words! {
    /// How far a node has come. Its timeout phase uses the first three.
    Phase as "phase" {
        /// It collects the locations' transaction ids.
        Gossiping = "Gossiping",
        /// It has chosen a location, and collects votes.
        Voting = "Voting",
        /// It has enough votes, and tells the others.
        Opening = "Opening",
        /// Another node is open, and this one restarts to join it.
        Joining = "Joining",
        /// It has opened the service.
        Open = "Open",
    }
}

words! {
    /// What let a node open the service.
    OpenKind as "open kind" {
        /// The votes of a majority.
        Quorum = "Quorum",
        /// A timeout, and at least one vote.
        Failover = "Failover",
    }
}

words! {
    /// What a record tells of.
    Kind as "kind" {
        /// The node began the protocol.
        Start = "start",
        /// It sent one message of a retry.
        Send = "send",
        /// It handled a timeout.
        Timeout = "timeout",
        /// It handled gossip.
        GossipAccepted = "gossip_accepted",
        /// It handled a vote.
        VoteAccepted = "vote_accepted",
        /// It handled an IAmOpen.
        IAmOpenAccepted = "iamopen_accepted",
    }
}

words! {
    /// A [`Message`](crate::Message) without its contents.
    MessageKind as "message" {
        /// Gossip.
        Gossip = "gossip",
        /// A vote.
        Vote = "vote",
        /// An IAmOpen.
        IAmOpen = "iamopen",
    }
}

/// A transaction id, `view.seqno`. The greater one names the newer ledger.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TxId {
    /// The consensus view.
    pub view: u64,
    /// The sequence number.
    pub seqno: u64,
}

impl TxId {
    #[inline]
    pub(crate) fn from_word(word: &str) -> Option<Self> {
        let (view, rest) = digits(word)?;
        let (seqno, rest) = digits(rest.strip_prefix('.')?)?;
        rest.is_empty().then_some(Self { view, seqno })
    }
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

impl Serialize for TxId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for TxId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Text(|word: &str| {
            Self::from_word(word)
                .ok_or_else(|| format!("txid {word:?} is not two 64-bit numbers, as in \"2.21\""))
        }))
    }
}

/// Reads a string with this function.
struct Text<F>(F);

impl<T, F: FnOnce(&str) -> Result<T, String>> Visitor<'_> for Text<F> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<T, E> {
        self.0(text).map_err(E::custom)
    }
}
