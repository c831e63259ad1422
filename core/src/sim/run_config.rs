//! How to run a plan.

use std::sync::atomic::{AtomicBool, AtomicU64};

use tracing::subscriber::NoSubscriber;
use tracing::{Dispatch, dispatcher};

use crate::Error;
use crate::check::{ENDS_A_RUN, Violation};
use crate::definition::Definition;
use crate::run::Watched;
use crate::sim::simulator::{AnyObserver, Simulator};
use crate::sim::{Ending, Limit, MAX_STEPS, Outcome, Plan};

/// Which violation ends a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Until<'a> {
    /// The first.
    Violation,
    /// The first of this rule, or of any rule of this property.
    Rule(&'a str),
    /// None.
    End,
}

impl Until<'_> {
    pub(crate) fn is_reached_by(self, violation: &Violation) -> bool {
        match self {
            Self::Violation => true,
            Self::Rule(name) => violation.is(name),
            Self::End => false,
        }
    }
}

/// A protocol, and the way in which its plans are to be run.
#[derive(Clone, Copy)]
pub(crate) struct RunConfig<'a> {
    pub(crate) protocol: &'a Definition,
    pub(super) simulator: Simulator,
    /// The bug to plant.
    pub(crate) bug: Option<&'a str>,
    /// Which violation ends the run.
    pub(crate) until: Until<'a>,
    /// The properties and rules that are not judged.
    pub(crate) excluded: &'a [&'static str],
    /// Those that are known to fail, and so end no run.
    pub(crate) expected: &'a [String],
    /// Abandons the run once it is set, and the run has taken its `grace_steps`.
    pub(crate) interrupt: Option<&'a AtomicBool>,
    pub(crate) grace_steps: usize,
    /// The limit on steps.
    pub(crate) max_steps: usize,
    /// Whether it is one attempt of many, and so gives up on a hard history sooner.
    pub(crate) is_attempt: bool,
    /// What it is, unless it is the run of its plan's seed. A trial run has no checkers.
    pub(crate) purpose: Option<Watched>,
    /// Whether each step goes to `tracing`.
    pub(crate) traced: bool,
    /// Whether the nodes write logs.
    pub(crate) logged: bool,
}

impl<'a> RunConfig<'a> {
    pub(crate) fn new(protocol: &'a Definition, simulator: Simulator) -> Self {
        Self {
            protocol,
            simulator,
            bug: None,
            until: Until::Violation,
            excluded: &[],
            expected: &[],
            interrupt: None,
            grace_steps: 0,
            max_steps: MAX_STEPS,
            is_attempt: false,
            purpose: None,
            traced: false,
            logged: false,
        }
    }

    pub(crate) fn expects(&self, violation: &Violation) -> bool {
        self.expected.iter().any(|name| violation.is(name))
    }

    /// Refuses a job whose runs cannot be isolated here. Otherwise it runs `plan` once, since a
    /// static that the nodes fill at first use takes entropy from the run that does so.
    pub(crate) fn warm_up(&self, plan: impl FnOnce() -> Plan) -> Result<Option<Outcome>, Error> {
        let Some(isolate) = &self.protocol.isolate else { return Ok(None) };
        isolate(0, &AtomicU64::new(0), &mut || {}).map_err(Error::Input)?;
        Ok(Some(self.run(&plan())))
    }

    pub(crate) fn run(&self, plan: &Plan) -> Outcome {
        self.run_with(plan, None)
    }

    pub(super) fn run_with(&self, plan: &Plan, mut observer: Option<AnyObserver<'_>>) -> Outcome {
        let mut outcome = match &self.protocol.isolate {
            None => self.simulator.run(self, plan, observer, None),
            Some(isolate) => {
                let (clock, subscriber) =
                    (AtomicU64::new(0), dispatcher::get_default(Dispatch::clone));
                let mut outcome = None;
                let isolated = isolate(plan.seed, &clock, &mut || {
                    let run = || self.simulator.run(self, plan, observer.take(), Some(&clock));
                    outcome = Some(dispatcher::with_default(&subscriber, run));
                });
                let refused =
                    || Outcome { ending: Ending::Limit(Limit::Threads), ..Outcome::default() };
                isolated.ok().and(outcome).unwrap_or_else(refused)
            }
        };
        if outcome.ending == Ending::Violated
            && outcome.violations.iter().all(|violation| self.expects(violation))
            && !outcome.expected.iter().any(|violation| ENDS_A_RUN.contains(&&*violation.rule))
        {
            outcome.ending = Ending::Limit(Limit::Checker);
        }
        outcome
    }
}

/// Runs `work`, with the nodes' own `tracing` events dropped if `quiet`.
pub(crate) fn quietly<T>(quiet: bool, work: impl FnOnce() -> T) -> T {
    if quiet { tracing::subscriber::with_default(NoSubscriber::new(), work) } else { work() }
}
