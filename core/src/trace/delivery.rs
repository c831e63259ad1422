//! Matches the messages that nodes received with those that they sent.

use std::collections::VecDeque;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{Attempt, Turn, interleave};
use crate::NodeId;

/// The copies of each message that were sent and not yet received, each with a `T`.
pub struct InFlight<M, T = ()>(FxHashMap<(NodeId, NodeId, M), VecDeque<T>>);

impl<M, T> Default for InFlight<M, T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<M: Eq + Hash, T: Copy> InFlight<M, T> {
    /// Adds a copy.
    #[inline]
    pub fn send(&mut self, from: NodeId, to: NodeId, message: M, copy: T) {
        self.0.entry((from, to, message)).or_default().push_back(copy);
    }

    /// Takes the oldest copy, if there is one. A network that `repeats` messages keeps it too.
    #[inline]
    pub fn receive(&mut self, from: NodeId, to: NodeId, message: M, repeats: bool) -> Option<T> {
        let copies = self.0.get_mut(&(from, to, message))?;
        if repeats { copies.front().copied() } else { copies.pop_front() }
    }
}

/// Goes through the turns of nodes that have so many each, with every receive after a send of its
/// message, as far as that is possible. It needs no model.
///
/// Returns the turns that wait for a send in vain, the likeliest cause first.
pub fn match_deliveries<M: Eq + Hash, S: Iterator<Item = (NodeId, M)>>(
    turns: &[usize],
    received: impl Fn(Turn) -> Option<(NodeId, M)>,
    sent: impl Fn(Turn) -> S,
) -> Vec<Turn> {
    let mut in_flight = InFlight::default();
    interleave(turns, None, |turn| {
        if let Some((from, message)) = received(turn)
            && in_flight.receive(from, turn.node, message, false).is_none()
        {
            return Attempt::Waits(Some(from));
        }
        let sends = sent(turn).map(|(to, message)| in_flight.send(turn.node, to, message, ()));
        Attempt::Taken((sends.count() > 0).then_some(turn.node))
    })
}
