//! The engine and its observers, compiled for one model. The rest of `sim` serves every model.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::check::{PANIC, Violation};
use crate::panics;
use crate::sim::determinism::Transcript;
use crate::sim::engine::Engine;
use crate::sim::observer::recording::Recording;
use crate::sim::observer::tracer::Tracer;
use crate::sim::observer::{Hit, Logging, Observer, Origin};
use crate::sim::plan::survey::{SendIntervals, TriggerCounts};
use crate::sim::{Outcome, Plan, RunConfig};
use crate::trace::Logs;
use crate::{Networked, Time};

/// An observer that its owner reads after the run.
pub(super) enum AnyObserver<'a> {
    Hits(&'a mut Vec<Hit>),
    Transcript(&'a mut Transcript),
    Recording(&'a mut Recording),
    SendIntervals(&'a mut SendIntervals),
    Triggers(&'a mut TriggerCounts),
}

type Run = fn(&RunConfig<'_>, &Plan, Option<AnyObserver<'_>>, Option<&AtomicU64>) -> Outcome;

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
        config: &RunConfig<'_>,
        plan: &Plan,
        observer: Option<AnyObserver<'_>>,
        clock: Option<&AtomicU64>,
    ) -> Outcome {
        let ran = panics::catch(|| self.0(config, plan, observer, clock));
        ran.unwrap_or_else(|panic| {
            let message = format!("building the model or its checker panicked: {panic}");
            Outcome { violations: vec![Violation::new(PANIC, message)], ..Outcome::default() }
        })
    }
}

fn run<M: Networked + 'static>(
    config: &RunConfig<'_>,
    plan: &Plan,
    observer: Option<AnyObserver<'_>>,
    clock: Option<&AtomicU64>,
) -> Outcome {
    let hooks = config.protocol.hooks::<M>();
    let (mut clock, mut tracer) = (clock.map(Clock), config.traced.then(Tracer::default));
    let logger = config.logged.then(|| hooks.logger(plan.setup())).flatten();
    let mut logger = logger.map(|logger| Logging { logger, logs: Ok(Logs::new()) });
    let mut observers: Vec<&mut dyn Observer<M>> = vec![];
    observers.extend(clock.as_mut().map(|clock| clock as _));
    observers.extend(tracer.as_mut().map(|tracer| tracer as _));
    observers.extend(logger.as_mut().map(|logger| logger as _));
    observers.extend(observer.map(|observer| match observer {
        AnyObserver::Hits(hits) => hits as &mut dyn Observer<M>,
        AnyObserver::Transcript(transcript) => transcript,
        AnyObserver::Recording(recording) => recording,
        AnyObserver::SendIntervals(pace) => pace,
        AnyObserver::Triggers(seen) => seen,
    }));
    let outcome = Engine::new(hooks, plan, *config, &mut observers).run();
    Outcome { logs: logger.map(|logging| logging.logs), ..outcome }
}

/// Shows the clock of the node that acts.
struct Clock<'a>(&'a AtomicU64);

impl<M: Networked> Observer<M> for Clock<'_> {
    fn stepping(&mut self, _: usize, action: &M::Action, _: Option<Origin>, _: &M, _: Time) {
        self.0.store(action.now.as_micros(), Ordering::Relaxed);
    }
}
