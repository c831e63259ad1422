//! What one input does to one state of a node.

use crate::{Cluster, Model, Node, NodeId, Reply, Time};

pub(super) type ActionOf<N> = <Cluster<N> as Model>::Action;
pub(super) type EffectsOf<N> = <Cluster<N> as Model>::Effects;

/// A message with its two ends. The search knows one by its number.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Packet<M> {
    pub(super) from: NodeId,
    pub(super) to: NodeId,
    pub(super) message: M,
    /// As `Debug` writes it, which tells apart what a hand-written `eq` may not.
    pub(super) text: String,
}

impl<M: Clone + std::fmt::Debug> Packet<M> {
    pub(super) fn new(from: NodeId, (to, message): &(NodeId, M)) -> Self {
        Self { from, to: *to, message: message.clone(), text: format!("{message:?}") }
    }
}

/// What happens to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    Start {
        new_identity: bool,
    },
    Crash,
    Leave,
    /// The timer at this place among those that it has set fires.
    Timer(usize),
    /// The packet of this number arrives.
    Receive(u32),
    /// The packet of this number is lost.
    Lose(u32),
    /// The request at this place in `Scope::calls` arrives.
    Request(usize),
    /// Its connection to this peer breaks. Neither knows yet.
    Break(NodeId),
    /// It is told of that.
    Disconnect(NodeId),
}

/// What one cause does to one state of a node, given the answers to its draws.
pub(super) struct Transition<N: Node> {
    pub(super) from: u32,
    pub(super) cause: Cause,
    pub(super) answers: Vec<u64>,
    /// The next state, unless the node panics.
    pub(super) to: Option<u32>,
    pub(super) sends: Vec<u32>,
    /// Whether the node crashes inside this step, so that it sends only the first of its messages.
    pub(super) crashes_midway: bool,
    /// The kinds of timer that it is fair to; see `TimerKinds::update`.
    pub(super) served: Vec<u32>,
    /// None if the input is not enabled, and so is dropped, as the simulator drops it.
    pub(super) step: Option<(ActionOf<N>, EffectsOf<N>)>,
    /// Its effects at the other end of each draw that only sets a delay, which properties can see.
    pub(super) other_delays: Vec<EffectsOf<N>>,
}

impl<N: Node> Transition<N> {
    pub(super) fn has_outcome_of(&self, other: &Self) -> bool {
        let same_effects = || match (&self.step, &other.step) {
            (Some((_, one)), Some((_, other))) => {
                let no_events = one.events.is_empty() && other.events.is_empty();
                (one.replies == other.replies && one.points == other.points)
                    && (no_events || format!("{:?}", one.events) == format!("{:?}", other.events))
            }
            (one, other) => one.is_some() == other.is_some(),
        };
        self.to == other.to
            && self.sends.iter().eq(&other.sends)
            && self.served.iter().eq(&other.served)
            && same_effects()
    }

    pub(super) fn delays(&self) -> impl Iterator<Item = Time> {
        self.step.iter().flat_map(|(_, effects)| &effects.timers).map(|timer| timer.delay)
    }

    pub(super) fn replies(&self) -> &[Reply] {
        self.step.as_ref().map_or(&[], |(_, effects)| &effects.replies)
    }

    /// Whether it does nothing but send. That makes it a retry, if its cause can come again.
    pub(super) fn only_sends(&self) -> bool {
        self.to == Some(self.from) && self.replies().is_empty()
    }
}
