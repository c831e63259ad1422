//! Mistakes that hosts of a Raft library make. None changes the library.

use stepwell_core::sim::{Nodes, Simulation};

use crate::store::Store;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// A node that takes itself for the leader answers reads from its own state.
    DeposedLeaderReads,
    /// The vote is left out of what is stored.
    VoteNotStored,
    /// Only new entries get a sync, and a new term or vote does not.
    HardStateNotSynced,
    /// An entry of an earlier term is committed by counting replicas: Figure 8 of the Raft paper.
    CommitByCounting,
    /// Messages leave before the state that they promise is durable.
    SendBeforeStored,
    /// A leader applies its entries as it appends them.
    ApplyBeforeCommit,
    /// A read is answered as soon as its index is known.
    ReadBeforeApplied,
    /// A proposal that reaches the log twice is applied twice.
    AppliedTwice,
    /// A repeated `MsgReadIndex` is given to the library, which then can serve a stale read.
    ReadForwardedTwice,
}

pub fn plant(raft: Simulation<Nodes<Store>>) -> Simulation<Nodes<Store>> {
    let bugs = [
        ("deposed-leader-reads", Bug::DeposedLeaderReads),
        ("vote-not-stored", Bug::VoteNotStored),
        ("hard-state-not-synced", Bug::HardStateNotSynced),
        ("commit-by-counting", Bug::CommitByCounting),
        ("send-before-stored", Bug::SendBeforeStored),
        ("apply-before-commit", Bug::ApplyBeforeCommit),
        ("read-before-applied", Bug::ReadBeforeApplied),
        ("applied-twice", Bug::AppliedTwice),
        ("read-forwarded-twice", Bug::ReadForwardedTwice),
    ];
    bugs.into_iter().fold(raft, |raft, (name, bug)| raft.bug(name, move |it| it.bug = Some(bug)))
}
