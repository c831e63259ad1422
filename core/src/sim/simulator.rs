//! The engine and its observers, compiled for one model. The rest of `sim` serves every model.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::check::{PANIC, Violation};
use crate::run::panics;
use crate::sim::determinism::Transcript;
use crate::sim::engine::Engine;
use crate::sim::engine::network::Hit;
use crate::sim::observer::recording::Recording;
use crate::sim::observer::tracer::Tracer;
use crate::sim::observer::{Observer, Origin};
use crate::sim::plan::survey::{Pace, Seen};
use crate::sim::{Execution, Outcome, Plan};
use crate::trace::Logs;
use crate::{Networked, Time};

/// An observer that its owner reads after the run.
pub(super) enum Attached<'a> {
    Hits(&'a mut Vec<Hit>),
    Transcript(&'a mut Transcript),
    Recording(&'a mut Recording),
    Pace(&'a mut Pace),
    Triggers(&'a mut Seen),
}

type Run = fn(&Execution<'_>, &Plan, Option<Attached<'_>>, Option<&AtomicU64>) -> Outcome;

/// Runs the plans of one protocol.
#[derive(Clone, Copy)]
pub(crate) struct Simulator(Run);

impl Simulator {
    pub(crate) fn of<M: Networked + 'static>() -> Self {
        Self(run::<M>)
    }

    /// Runs a plan on this thread. It keeps `clock` at the acting node's time, in microseconds.
    pub(super) fn run(
        self,
        execution: &Execution<'_>,
        plan: &Plan,
        attached: Option<Attached<'_>>,
        clock: Option<&AtomicU64>,
    ) -> Outcome {
        let ran = panics::catch(|| self.0(execution, plan, attached, clock));
        ran.unwrap_or_else(|panic| {
            let message = format!("building the model or its checker panicked: {panic}");
            Outcome { violations: vec![Violation::new(PANIC, message)], ..Outcome::default() }
        })
    }
}

fn run<M: Networked + 'static>(
    execution: &Execution<'_>,
    plan: &Plan,
    attached: Option<Attached<'_>>,
    clock: Option<&AtomicU64>,
) -> Outcome {
    let typed = execution.protocol.typed::<M>();
    let (mut clock, mut tracer) = (clock.map(Clock), execution.traced.then(Tracer::default));
    let logger = execution.logged.then(|| typed.logger(plan.setup())).flatten();
    let mut logger = logger.map(|logger| (logger, Logs::new()));
    let mut observers: Vec<&mut dyn Observer<M>> = vec![];
    observers.extend(clock.as_mut().map(|clock| clock as _));
    observers.extend(tracer.as_mut().map(|tracer| tracer as _));
    observers.extend(logger.as_mut().map(|logger| logger as _));
    observers.extend(attached.map(|attached| match attached {
        Attached::Hits(hits) => hits as &mut dyn Observer<M>,
        Attached::Transcript(transcript) => transcript,
        Attached::Recording(recording) => recording,
        Attached::Pace(pace) => pace,
        Attached::Triggers(seen) => seen,
    }));
    let outcome = Engine::new(typed, plan, *execution, &mut observers).run();
    Outcome { logs: logger.map(|(_, logs)| logs), ..outcome }
}

/// Shows the clock of the node that acts.
struct Clock<'a>(&'a AtomicU64);

impl<M: Networked> Observer<M> for Clock<'_> {
    fn stepping(&mut self, _: usize, action: &M::Action, _: Option<Origin>, _: &M, _: Time) {
        self.0.store(action.now.as_micros(), Ordering::Relaxed);
    }
}
