//! What watches a simulated run.

use std::collections::BTreeMap;

use crate::Networked;
use crate::sim::{Findings, World};

/// One step that a model has just taken.
pub struct Step<'a, M: Networked> {
    /// The action.
    pub action: &'a M::Action,
    /// What it caused. The fate of its packets is not yet drawn.
    pub effects: &'a M::Effects,
    /// The model after it.
    pub model: &'a M,
    /// The time and the faults in force.
    pub world: &'a World,
}

/// Whether a liveness property still waits for something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Liveness {
    /// Nothing is owed, so a calm run can end.
    Settled,
    /// The run must go on. The checker fails the property itself once its bound has passed.
    Pending,
}

/// Judges one run. It sees every step, and can change nothing.
pub trait Checker<M: Networked> {
    /// Is called after every step. Look at what changed, not at the whole cluster.
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings);

    /// Is called when a fault of the network begins or ends, when one that names a single packet
    /// strikes, and when the calm phase begins. Faults of nodes come as steps.
    fn network_changed(&mut self, _model: &M, _world: &World, _findings: &mut Findings) {}

    /// Is called once a [round](super::Protocol::round), for deadlines and whole-cluster audits.
    /// The calm phase lasts until it answers [`Liveness::Settled`].
    fn poll(&mut self, _model: &M, _world: &World, _findings: &mut Findings) -> Liveness {
        Liveness::Settled
    }

    /// Is called when a run reaches its end, and not when a violation cuts it short.
    fn finish(&mut self, _model: &M, _world: &World, _findings: &mut Findings) {}
}

/// The logs of one run: the text of each file, by its name.
pub type Logs = BTreeMap<String, String>;

/// Writes the logs that real nodes would have written in a simulated run.
pub trait Logger<M: Networked> {
    /// Is called after every step.
    fn step(&mut self, step: &Step<'_, M>, logs: &mut Logs);

    /// Is called when the run is over, however it ended.
    fn finish(&mut self, _model: &M, _world: &World, _logs: &mut Logs) {}
}
