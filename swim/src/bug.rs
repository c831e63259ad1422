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

/// A fault in the node's logic. Each comes from a public fix or report. Its name for `--bug` is in
/// kebab case.
#[cfg(feature = "bugs")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "kebab-case")]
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
    /// Refuting the highest incarnation wraps to 0.
    IncarnationWraps,
    /// The count of a packet's updates overflows at 256.
    CountWraps,
    /// A reply to a member that is held Dead does not say so.
    DeadNotAnswered,
    /// A leave carries an old incarnation.
    LeaveLags,
    /// A helper never frees a request that timed out.
    RelayLeak,
    /// Two nodes that hold each other Dead tell each other so for ever.
    DeadPingPong,
}
