//! Gives each run to something that isolates it from the system's entropy and clocks.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};

use tracing::{Dispatch, dispatcher};

use crate::sim::observer::{Observer, Origin};
use crate::sim::{Ending, Execution, Limit, Outcome, Plan, Simulation};
use crate::{Error, Networked, Time};

pub(crate) type Isolate =
    Box<dyn Fn(u64, &AtomicU64, &mut (dyn FnMut() + Send)) -> Result<(), String> + Sync>;

/// Runs a plan under the observers that it is given.
pub(crate) type Start<'a, M> = &'a dyn Fn(&mut [&mut dyn Observer<M>]) -> Outcome;

impl<M: Networked> Simulation<M> {
    /// Makes nodes deterministic that ask the system for entropy or the time:
    /// `.isolate(stepwell_hermetic::each_run)`.
    ///
    /// `isolate` is given each run's seed, the acting node's clock in microseconds, and the run,
    /// which it must call once.
    pub fn isolate<E: Display>(
        self,
        isolate: impl Fn(u64, &AtomicU64, &mut (dyn FnMut() + Send)) -> Result<(), E> + Sync + 'static,
    ) -> Self {
        let isolate: Isolate =
            Box::new(move |seed, clock, run| isolate(seed, clock, run).map_err(|e| e.to_string()));
        Self { isolate: Some(isolate), ..self }
    }
}

impl Execution<'_> {
    /// Refuses a job whose runs cannot be isolated here. Otherwise it runs `plan` once, since a
    /// static that the nodes fill at first use takes entropy from the run that does so.
    pub(crate) fn prepare<M: Networked>(
        &self,
        protocol: &Simulation<M>,
        plan: impl FnOnce() -> Plan<M::Settings>,
    ) -> Result<(), Error> {
        if let Some(isolate) = &protocol.isolate {
            isolate(0, &AtomicU64::new(0), &mut || {}).map_err(Error::Input)?;
            self.run(protocol, &plan());
        }
        Ok(())
    }

    /// Calls `work` on the thread of the run, where it can build observers that are not `Send`.
    pub(crate) fn enter<M: Networked, T: Default + Send>(
        &self,
        protocol: &Simulation<M>,
        plan: &Plan<M::Settings>,
        mut work: impl FnMut(Start<'_, M>) -> (Outcome, T) + Send,
    ) -> (Outcome, T) {
        let Some(isolate) = &protocol.isolate else {
            return work(&|observers| self.here(protocol, plan, observers));
        };
        let (micros, subscriber) = (AtomicU64::new(0), dispatcher::get_default(Dispatch::clone));
        let start = |observers: &mut [&mut dyn Observer<M>]| {
            let mut clock = Clock(&micros);
            let mut all: Vec<&mut dyn Observer<M>> = vec![&mut clock];
            all.extend(observers.iter_mut().map(|observer| &mut **observer as _));
            self.here(protocol, plan, &mut all)
        };
        let mut result = None;
        let isolated = isolate(plan.seed, &micros, &mut || {
            result = Some(dispatcher::with_default(&subscriber, || work(&start)));
        });
        isolated.ok().and(result).unwrap_or_else(|| {
            (Outcome { ending: Ending::Limit(Limit::Threads), ..Outcome::default() }, T::default())
        })
    }
}

/// Shows the clock of the node that acts.
struct Clock<'a>(&'a AtomicU64);

impl<M: Networked> Observer<M> for Clock<'_> {
    fn stepping(&mut self, _: usize, action: &M::Action, _: Option<Origin>, _: &M, _: Time) {
        self.0.store(action.now.as_micros(), Ordering::Relaxed);
    }
}
