//! The legal designs of the textbook SWIM, and the bugs that can be planted in it.

use serde::{Deserialize, Serialize};
use stepwell_core::Time;

use super::PERIOD;

/// A legal way in which one implementation differs from the next.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Choice {
    /// A packet does not give its sender's incarnation.
    NoHeader,
    NoTombstones,
    /// It promises no repair of missed news.
    NoRepair,
    DeadIsFinal,
    /// It ignores Suspect of a member that it does not hold Alive, and takes Dead in a state for Suspect.
    DoubtsSecondHand,
    ProbesAtRandom,
    SkipsSuspects,
    /// With no helper to ask, it suspects at the direct timeout.
    SuspectsWithoutHelpers,
    /// A helper waits only for the direct timeout, and never nacks.
    BriefRelays,
    /// It joins with five pings and then gives up, and checks on the dead with pings too.
    JoinsByPing,
    /// A relayed ack carries the target's header.
    RelaysHeader,
    /// Its clock is a count of ticks, which stands still in a pause.
    CountsTicks,
    /// A ping names no target, so the prober checks who answered.
    AnonymousPings,
    /// A helper ignores a request to ping a stranger or a dead member.
    HelpsOnlyMembers,
    /// A helper that is asked about its own address pings that.
    PingsItself,
    /// Its requests for help have another number than its ping.
    NumbersRequests,
    /// It pings again half way through the timeout.
    RepeatsPing,
    /// It waits a period from the end of one probe to the start of the next.
    SleepsBetweenProbes,
    /// A dead member keeps its turn in the round, which then passes with no probe.
    IdleTurns,
    /// It goes on working for a while once it has said that it leaves.
    LeavesSlowly,
    /// After a pause it makes the probes that it missed, one after another.
    CatchesUp,
    /// It reads its messages at its next tick, and times only the suspicions of its own probes.
    ReadsOnTicks,
    /// Even so, it answers a pull at once.
    AnswersPullsAtOnce,
    /// It reads at most three messages a tick.
    ReadsFew,
    /// Its timeout is 200 ms, or two ticks.
    ShortTimeout,
    /// Its timeout leaves its helpers 300 ms, or three ticks.
    ShortWindow,
    /// A probe ends a period after it began, so after a pause one tick both asks and suspects.
    FixedDeadlines,
    /// Its requests for help name their target, even if its pings do not.
    NamesTargetToHelpers,
    /// It answers a pull before it merges the state in it, as memberlist does.
    AnswersPullsFirst,
    /// It gives its helpers three periods.
    LongWindow,
    /// It gives them twenty.
    VeryLongWindow,
    /// It starts with the first identity at each address Alive.
    StaticMembers,
    /// It reports its whole view at each tick.
    RepeatsRecords,
    AsksForStyle,
    /// It shows nothing but its view.
    ViewOnly,
}

pub(super) const BUGS: &[&str] = &[
    "ack-by-number",
    "any-ack",
    "dead-help",
    "deaf",
    "keeps-predecessor",
    "long-period",
    "long-suspicion",
    "long-timeout",
    "never-asks",
    "never-gossips",
    "never-refutes",
    "never-relays",
    "never-stops",
    "never-suspects",
    "one-helper-thrice",
    "pardons",
    "relays-astray",
    "short-period",
    "short-timeout",
    "silent-refutation",
    "spreads-only-good-news",
    "target-helps",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Design {
    pub(crate) choices: Vec<Choice>,
    pub(crate) bug: String,
}

impl Design {
    pub(super) fn has(&self, choice: Choice) -> bool {
        self.choices.contains(&choice)
    }

    pub(super) fn timeout(&self) -> Time {
        Time::millis(match () {
            _ if self.has(Choice::ShortTimeout) => 200,
            _ if self.has(Choice::ShortWindow) => 700,
            _ => 400,
        })
    }

    pub(super) fn window(&self) -> Time {
        match () {
            _ if self.has(Choice::LongWindow) => PERIOD * 3,
            _ if self.has(Choice::VeryLongWindow) => PERIOD * 20,
            _ => PERIOD - self.timeout(),
        }
    }

    /// A duration, which the bugs `short-NAME` and `long-NAME` change by half.
    pub(super) fn time(&self, name: &str, stated: Time) -> Time {
        match self.bug.strip_suffix(name) {
            Some("short-") => stated / 2,
            Some("long-") => stated * 3 / 2,
            _ => stated,
        }
    }
}
