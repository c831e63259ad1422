//! Properties, and the checkers that judge them under every driver.

mod eventually;
mod findings;
mod property;
mod world;

pub(crate) use eventually::{Eventually, EventuallyAlways};
pub use findings::{DETERMINISM, Findings, HYGIENE, Violation, covers};
pub(crate) use findings::{ENDS_A_RUN, FLOOD, FROZEN_TIME, PANIC};
pub use property::Property;
pub(crate) use property::{
    Checkers, Claim, NamedChecker, NewChecker, OnStates, OnSteps, Properties,
};
pub(crate) use world::ActiveFault;
pub use world::{Network, Status, World};

use crate::Model;

/// One step that a model has just taken.
pub struct Step<'a, M: Model> {
    /// Its place in the run, from 0, by which a checker can [cite](Findings::fail_citing) it.
    pub number: usize,
    /// The action.
    pub action: &'a M::Action,
    /// What it caused. The fate of its packets is not yet drawn.
    pub effects: &'a M::Effects,
    /// The model after it.
    pub model: &'a M,
    /// The time and the faults in force, where the driver knows them.
    pub world: &'a World,
}

/// Whether a liveness property still waits for something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Liveness {
    /// Nothing is owed, so a calm run can end.
    Settled,
    /// As `Pending`, but clients need make no more requests for it.
    PendingWithoutRequests,
    /// The run must go on. The checker fails the property itself once its bound has passed.
    Pending,
}

/// Judges one run. It sees every step, and can change nothing.
///
/// A checker that asks the [`World`] for something that the driver does not know is dropped, and
/// its properties are reported as not judged. So give such properties a checker of their own.
pub trait Checker<M: Model> {
    /// Is called after every step. Look at what changed, not at the whole cluster.
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings);

    /// Is called when a fault of the network begins or ends, when one that names a single packet
    /// hits it, and when the calm phase begins. Faults of nodes come as steps.
    fn network_changed(&mut self, _model: &M, _world: &World, _findings: &mut Findings) {}

    /// Is called once a [round](crate::sim::Simulation::round), for deadlines and for audits of the
    /// whole cluster. The calm phase lasts until it answers [`Liveness::Settled`]. Logs have no
    /// rounds, so there it is called once, at their end.
    fn poll(&mut self, _model: &M, _world: &World, _findings: &mut Findings) -> Liveness {
        Liveness::Settled
    }

    /// Is called when a run reaches its end, and not when a violation cuts it short.
    fn finish(&mut self, _model: &M, _world: &World, _findings: &mut Findings) {}

    /// Says how a search can judge its properties. That reaches each state by one path of many, so
    /// it can keep no memory of a run, and refuses a checker that gives nothing here.
    fn search_check(&self) -> Option<SearchCheck<M>> {
        None
    }
}

type OfState<M> = Box<dyn FnMut(&M, &mut Findings)>;
type Condition<M> = Box<dyn FnMut(&M) -> Result<(), String>>;

/// How a search judges the properties of one [`Checker`].
pub enum SearchCheck<M> {
    /// By [`Checker::step`] alone, which remembers nothing, on every step from every state.
    Steps,
    /// By this function, once in each state.
    States(OfState<M>),
    /// Its one property must come to hold once faults stop.
    Eventually {
        /// Returns what is wrong so far.
        check: Condition<M>,
        /// Whether it must go on holding.
        stays: bool,
    },
    /// They make no claim about such a cluster, for this reason.
    Skipped(&'static str),
}
