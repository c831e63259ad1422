//! Bugs that real implementations had, to plant in the node.

/// Runs a statement in a node that has the named bug. Without the `bugs` feature, none has.
macro_rules! plant {
    ($settings:expr, $bug:ident, $code:expr) => {
        #[cfg(feature = "bugs")]
        let planted = $settings.bug == Some($crate::Bug::$bug);
        #[cfg(not(feature = "bugs"))]
        let planted = false;
        if planted {
            $code;
        }
    };
}

/// A fault in the node's logic. Each comes from a public fix or report.
#[cfg(feature = "bugs")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bug {
    /// An outdated Dead is applied.
    StaleDead,
    /// It refutes with its own incarnation + 1, not the accusation's + 1.
    WeakRefutation,
    /// It refutes an accusation that it already beat.
    RepeatRefutation,
    /// An old timer ends a newer suspicion.
    StaleSuspicionTimer,
    /// Only the accuser times a suspicion, and suspects go unprobed.
    AccuserOnlyTimer,
    /// A direct ack is ignored once the indirect phase starts.
    LateAckIgnored,
    /// A helper never relays the ack.
    AckNotRelayed,
    /// The first helper's nack fails the probe.
    FirstNackDecides,
    /// A ping names no target, so a successor answers for the dead.
    AnonymousPing,
    /// The probe cursor does not advance.
    StuckCursor,
    /// A dead member is forgotten at once.
    NoTombstone,
    /// The gossip queue is sorted backwards.
    OldestGossipFirst,
    /// The dead are never contacted again.
    DeadForever,
    /// Each period starts its successor twice.
    DoubleTick,
}

#[cfg(feature = "bugs")]
impl Bug {
    /// Every bug, with its name for `--bug`.
    pub const ALL: [(&'static str, Self); 14] = [
        ("stale-dead", Self::StaleDead),
        ("weak-refutation", Self::WeakRefutation),
        ("repeat-refutation", Self::RepeatRefutation),
        ("stale-suspicion-timer", Self::StaleSuspicionTimer),
        ("accuser-only-timer", Self::AccuserOnlyTimer),
        ("late-ack-ignored", Self::LateAckIgnored),
        ("ack-not-relayed", Self::AckNotRelayed),
        ("first-nack-decides", Self::FirstNackDecides),
        ("anonymous-ping", Self::AnonymousPing),
        ("stuck-cursor", Self::StuckCursor),
        ("no-tombstone", Self::NoTombstone),
        ("oldest-gossip-first", Self::OldestGossipFirst),
        ("dead-forever", Self::DeadForever),
        ("double-tick", Self::DoubleTick),
    ];
}
