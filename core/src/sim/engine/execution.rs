//! One run of a plan, and what came of it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::atomic::AtomicBool;

use crate::Time;
use crate::run::Violation;
use crate::sim::engine::{Engine, panics};
use crate::sim::observer::Observer;
use crate::sim::{Digest, FaultKind, HYGIENE, Plan, Protocol};

/// The most nodes in a run.
pub const MAX_NODES: usize = 8_192;
/// The most faults in a run.
pub const MAX_FAULTS: usize = 10_000;
/// The longest run, in simulated time.
pub const MAX_TIME: Time = Time::secs(24 * 60 * 60);
/// The most steps in a run.
pub const MAX_STEPS: u32 = 200_000_000;

/// Which violation ends a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Until<'a> {
    /// The first.
    #[default]
    Violation,
    /// The first of this property.
    Property(&'a str),
    /// None.
    End,
}

/// How to run a plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct Execution<'a> {
    /// The bug to plant.
    pub bug: Option<&'a str>,
    /// Which violation ends the run.
    pub until: Until<'a>,
    /// Abandons the run once it is set.
    pub interrupt: Option<&'a AtomicBool>,
    /// A limit on steps below [`MAX_STEPS`].
    pub max_steps: Option<u32>,
}

/// Why a run stopped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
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
pub enum Limit {
    /// [`MAX_TIME`].
    Time,
    /// This many steps.
    Steps(u32),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Time => write!(f, "the limit of {MAX_TIME} of simulated time"),
            Self::Steps(steps) => write!(f, "the limit of {steps} steps"),
        }
    }
}

/// What came of one run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// Why it stopped.
    pub ending: Ending,
    /// The first violation of each property that failed, in order.
    pub violations: Vec<Violation>,
    /// The simulated time at which it stopped.
    pub time: Time,
    /// The number of steps, faults included.
    pub steps: u32,
    /// The number of packets delivered.
    pub packets: u64,
    /// The number of packets delivered and timers fired.
    pub events: u64,
    /// A hash of every step: its time, node and cause, and how many effects it had.
    pub digest: Digest,
    /// How often each kind of fault fired.
    pub faults: BTreeMap<FaultKind, u64>,
    /// How often each property's precondition held.
    pub exercised: BTreeMap<&'static str, u64>,
    /// The protocol's counters.
    pub counters: BTreeMap<&'static str, u64>,
}

impl Outcome {
    /// The violation of `property`, if there was one.
    pub fn violation(&self, property: &str) -> Option<&Violation> {
        self.violations.iter().find(|violation| violation.property == property)
    }
}

/// Runs a plan up to its first violation, with a planted bug if one is named.
pub fn execute<P: Protocol>(protocol: &P, plan: &Plan<P::Settings>, bug: Option<&str>) -> Outcome {
    Execution { bug, ..Execution::default() }.run(protocol, plan)
}

impl Execution<'_> {
    /// Runs a plan.
    pub fn run<P: Protocol>(&self, protocol: &P, plan: &Plan<P::Settings>) -> Outcome {
        self.observe(protocol, plan, &mut [])
    }

    pub(crate) fn observe<P: Protocol>(
        &self,
        protocol: &P,
        plan: &Plan<P::Settings>,
        observers: &mut [&mut dyn Observer<P::Model>],
    ) -> Outcome {
        panics::catch(|| Engine::new(protocol, plan, *self, observers).run()).unwrap_or_else(
            |panic| {
                let message = format!("building the model or its checker panicked: {panic}");
                let violation =
                    Violation { property: HYGIENE.into(), message, ..Violation::default() };
                Outcome { violations: vec![violation], ..Outcome::default() }
            },
        )
    }
}
