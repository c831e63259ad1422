//! Mistakes that an implementation could make, to plant in the node.

/// A fault in the node's logic. Its name for `--bug` is in kebab case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
pub enum Bug {
    /// One vote fewer than a majority passes for a quorum.
    SmallQuorum,
    /// A vote that is sent again is counted again.
    VotesCountedTwice,
    /// Transaction ids are compared as text, so that 2.9 beats 2.10.
    TxidsAsText,
    /// Transaction ids are compared by seqno alone.
    ViewIgnored,
    /// Gossip is still accepted after a location is chosen.
    GossipAfterVoting,
    /// IAmOpen goes only to the locations that come before the opener.
    ShortAnnouncement,
    /// A due timeout opens a node that has no vote.
    FailoverWithoutVotes,
}
