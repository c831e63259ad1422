//! What came of one run.

use std::collections::BTreeMap;
use std::fmt;

use crate::check::Violation;
use crate::sim::{Digest, FaultKind};
use crate::trace::Logs;
use crate::{NodeId, Time};

/// The most nodes in a run.
pub(crate) const MAX_NODES: usize = 8_192;
/// The most faults in a run.
pub(crate) const MAX_FAULTS: usize = 10_000;
/// The longest run, in simulated time.
pub(crate) const MAX_TIME: Time = Time::secs(24 * 60 * 60);
/// The most timers and packets that a run may have pending, which bounds its memory.
pub(crate) const MAX_PENDING: usize = 7_000_000;
/// The most steps in a run.
pub(crate) const MAX_STEPS: usize = 200_000_000;

/// Why a run stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Ending {
    /// It reached its end.
    Finished,
    /// A violation cut it short.
    #[default]
    Violated,
    /// It reached a limit, so it proves nothing.
    Limit(Limit),
    /// It was abandoned.
    Interrupted,
}

/// A limit on a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    /// [`MAX_TIME`].
    Time,
    /// [`MAX_PENDING`].
    Pending,
    /// This many steps.
    Steps(usize),
    /// No thread could be started to isolate it.
    Threads,
    /// This property was too hard to decide.
    Undecided(&'static str),
    /// A node asked for this, which is not simulated.
    Unsupported(&'static str),
    /// A checker panicked, and that passed for the expected panic of a node.
    Checker,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time => write!(f, "the limit of {MAX_TIME} of simulated time"),
            Self::Pending => write!(f, "the limit of {MAX_PENDING} pending timers and packets"),
            Self::Steps(steps) => write!(f, "the limit of {steps} steps"),
            Self::Undecided(name) => write!(f, "the limit on the search that decides {name}"),
            Self::Unsupported(what) => f.write_str(what),
            Self::Threads => f.write_str("the system's limit on threads"),
            Self::Checker => f.write_str("a panic in a checker, so that nothing more was judged"),
        }
    }
}

/// An occurrence that set off an aimed fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Injection {
    /// The fault's index in the plan.
    pub(crate) fault: usize,
    pub(crate) node: NodeId,
    pub(crate) at: Time,
}

/// What came of one run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Outcome {
    /// Why it stopped.
    pub(crate) ending: Ending,
    /// The first violation of each rule that failed, in order.
    pub(crate) violations: Vec<Violation>,
    /// The same for the rules that were expected to fail.
    pub(crate) expected: Vec<Violation>,
    /// The simulated time at which it stopped.
    pub(crate) time: Time,
    /// The number of steps, faults included.
    pub(crate) steps: usize,
    /// The number of packets and requests delivered.
    pub(crate) packets: u64,
    /// Those, and the timers fired.
    pub(crate) events: u64,
    /// A hash of every step: its time, node and cause, and how many effects it had.
    pub(crate) digest: Digest,
    /// How often each kind of fault fired.
    pub(crate) faults: Vec<(FaultKind, u64)>,
    /// What set off its aimed faults.
    pub(crate) injections: Vec<Injection>,
    /// How often each property's precondition held.
    pub(crate) exercised: BTreeMap<&'static str, u64>,
    /// The protocol's counters.
    pub(crate) counters: BTreeMap<&'static str, u64>,
    /// The protocol's warnings.
    pub(crate) warnings: Vec<String>,
    /// If it was abandoned, a clause on the packets that were on their way.
    pub(crate) packets_in_flight: String,
    /// The nodes' logs, if they were asked for.
    pub(crate) logs: Option<Result<Logs, String>>,
}

impl Outcome {
    /// The violation of a rule, or of any rule of a property, if there was one.
    pub(crate) fn violation(&self, name: &str) -> Option<&Violation> {
        let exact = self.violations.iter().find(|violation| violation.rule == name);
        exact.or_else(|| self.violations.iter().find(|violation| violation.is(name)))
    }
}
