//! The trait that every driver runs.

use std::borrow::Cow;

/// A node's address: its position in the cluster, from 0.
pub type NodeId = usize;

/// A system that moves one action at a time.
///
/// A driver is a source of actions: the replayer takes them from logs, and the simulator draws
/// them from a seed. Each asks [`enabled`](Model::enabled), takes a [`step`](Model::step) if the
/// answer is yes, and then lets checkers [`observe`](Model::observe) the result.
pub trait Model {
    /// Something that can happen: a delivery, a timeout, a crash, a change of view.
    type Action;
    /// What one step gives to the outside. The driver reuses it, so a step need not allocate.
    type Effects: Default;
    /// What a checker can see of one node.
    type Observation<'a>
    where
        Self: 'a;

    /// Says whether `action` can happen now.
    fn enabled(&self, action: &Self::Action) -> Enabled;

    /// Performs an enabled action, and replaces `effects` with what it caused.
    fn step(&mut self, action: &Self::Action, effects: &mut Self::Effects);

    /// Shows the state of one node.
    fn observe(&self, node: NodeId) -> Self::Observation<'_>;
}

/// Whether an action can happen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Enabled {
    /// It can happen now.
    #[default]
    Yes,
    /// Another node must act first, as a send precedes its receive.
    NotYet(Reason),
    /// It cannot happen at this point, whatever other nodes do.
    No(Reason),
}

/// Why an action cannot happen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    /// The name of the rule that forbids it.
    pub rule: &'static str,
    /// A sentence for the user.
    pub message: Cow<'static, str>,
}

impl Enabled {
    /// Builds [`Enabled::NotYet`].
    pub fn not_yet(rule: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self::NotYet(Reason { rule, message: message.into() })
    }

    /// Builds [`Enabled::No`].
    pub fn no(rule: &'static str, message: impl Into<Cow<'static, str>>) -> Self {
        Self::No(Reason { rule, message: message.into() })
    }
}
