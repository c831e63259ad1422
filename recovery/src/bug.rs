//! Mistakes that an implementation could make, to plant in the node.

/// A fault in the node's logic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Bug {
    /// One vote fewer than a majority passes for a quorum.
    SmallQuorum,
    /// A vote that is sent again is counted again.
    VotesCountedTwice,
    /// Transaction ids are compared as text, so that 2.9 beats 2.10.
    TxIdsAsText,
    /// Transaction ids are compared by seqno alone.
    ViewIgnored,
    /// Gossip is still accepted after a location is chosen.
    GossipAfterVoting,
    /// IAmOpen goes only to the locations that come before the opener.
    ShortAnnouncement,
    /// A due timeout opens a node that has no vote.
    FailoverWithoutVotes,
}

impl Bug {
    /// Every bug, with its name for `--bug`.
    pub(crate) const ALL: [(&'static str, Self); 7] = [
        ("small-quorum", Self::SmallQuorum),
        ("votes-counted-twice", Self::VotesCountedTwice),
        ("txids-as-text", Self::TxIdsAsText),
        ("view-ignored", Self::ViewIgnored),
        ("gossip-after-voting", Self::GossipAfterVoting),
        ("short-announcement", Self::ShortAnnouncement),
        ("failover-without-votes", Self::FailoverWithoutVotes),
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find_map(|(known, bug)| (known == name).then_some(bug))
    }
}
