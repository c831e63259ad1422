//! What can be attached to a run that is worth a closer look. A sweep attaches nothing.

mod capture;
pub(super) mod emit;
pub(super) mod recording;
pub(super) mod tracer;

use std::fmt::Display;

use crate::fault::{FaultKind, PacketId};
use crate::run::{StepKind, Violation};
use crate::sim::{Fault, Step, World};
use crate::trace::{Logger, Logs};
use crate::{Networked, Time, panics};

/// A message's origin: the number of the step that sent it, and its place among that step's sends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) step: u32,
    pub(crate) send: u32,
}

/// What happens to one packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fate {
    /// How long it travels, unless it is lost.
    pub(crate) delay: Time,
    /// The fault that lost it.
    pub(crate) lost: Option<FaultKind>,
    /// How long after it a copy arrives.
    pub(crate) copy: Option<Time>,
}

/// A fault's hit on one packet.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Hit {
    /// The fault's index in the plan.
    pub(crate) fault: usize,
    pub(crate) packet: PacketId,
    /// The extra delay of the packet or its copy.
    pub(crate) by: Time,
}

/// A step that changes the network or a clock, and not the model.
#[derive(Clone, Copy)]
pub(crate) enum Change<'a> {
    Fault(usize, &'a Fault),
    Repair(usize, &'a Fault),
    Calm,
}

impl Change<'_> {
    pub(crate) fn kind(self) -> StepKind {
        match self {
            Self::Fault(id, fault) => StepKind::Fault { id, nodes: fault.nodes.clone() },
            Self::Repair(id, _) => StepKind::Repair { id },
            Self::Calm => StepKind::Calm,
        }
    }

    pub(crate) fn text(self) -> String {
        match self {
            Self::Fault(_, fault) => fault.to_string(),
            Self::Repair(_, fault) => format!("repair: {}", Fault { lasts: None, ..fault.clone() }),
            Self::Calm => "calm: no more faults".to_owned(),
        }
    }
}

/// Is told all that the engine does. Steps are numbered from 0, changes included.
#[expect(unused_variables, reason = "the names document the defaults")]
pub(crate) trait Observer<M: Networked> {
    /// The model is about to take a step. No `stepped` follows if it panics.
    fn stepping(
        &mut self,
        number: usize,
        action: &M::Action,
        origin: Option<Origin>,
        model: &M,
        now: Time,
    ) {
    }
    fn stepped(&mut self, step: &Step<'_, M>) {}
    fn rejected(&mut self, action: &M::Action) {}
    fn changed(&mut self, number: usize, change: Change<'_>, model: &M, now: Time) {}
    fn sent(&mut self, origin: Origin, fate: Fate) {}
    fn hit(&mut self, hit: Hit) {}
    fn undelivered(&mut self, origin: Origin, why: &'static str) {}
    fn violated(&mut self, violation: &Violation) {}
    fn finished(&mut self, model: &M, world: &World) {}
}

/// Collects the packets that faults hit.
impl<M: Networked> Observer<M> for Vec<Hit> {
    fn hit(&mut self, hit: Hit) {
        self.push(hit);
    }
}

/// Collects the logs that a protocol writes, or why it cannot.
pub(super) struct Logging<M: Networked> {
    pub(super) logger: Box<dyn Logger<M>>,
    pub(super) logs: Result<Logs, String>,
}

impl<M: Networked> Logging<M> {
    /// A logger's panic ends the logs, and not the run.
    fn log(&mut self, what: impl Display, write: impl FnOnce(&mut dyn Logger<M>, &mut Logs)) {
        let Ok(logs) = &mut self.logs else { return };
        if let Err(panic) = panics::catch(|| write(&mut *self.logger, logs)) {
            self.logs = Err(format!("{what} cannot be logged: {panic}"));
        }
    }
}

impl<M: Networked> Observer<M> for Logging<M> {
    fn stepped(&mut self, step: &Step<'_, M>) {
        let what = format_args!("step {}, of node {},", step.number + 1, step.action.node);
        self.log(what, |logger, logs| logger.step(step, logs));
    }

    fn rejected(&mut self, action: &M::Action) {
        self.log("a rejected input", |logger, _| logger.rejected(action));
    }

    fn finished(&mut self, model: &M, world: &World) {
        self.log("the end of the run", |logger, logs| logger.finish(model, world, logs));
    }
}

/// Tells the observers, at almost no cost to a sweep, which has none.
#[inline(always)]
pub(crate) fn notify<O>(observers: &mut [O], tell: impl FnMut(&mut O)) {
    if !observers.is_empty() {
        std::hint::cold_path();
        observers.iter_mut().for_each(tell);
    }
}
