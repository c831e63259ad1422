//! The tables in which a state's successors are looked up.
//!
//! A state is one number for each node, which names its *local state*: the node and its inbox. With
//! clients, one more number names their history. Local states are few and states are many, so
//! [`Space`](super::space::Space) computes once what can happen in each, and enters it here.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::interner::Interner;
use crate::NodeId;

/// In place of a local state that is outside the bounds.
pub(super) const OUTSIDE: u32 = u32::MAX;

/// A kind of step of which a path may have only so many.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum BoundedStep {
    Crash,
    Restart,
    Break,
    Retry,
}

/// A count for each [`BoundedStep`].
pub(super) type Counts = [u8; 4];

/// The next local state of a node, and what it sends to the others on the way there.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub(super) local: u32,
    /// A place in [`Tables::outputs`]. The first is empty.
    pub(super) outputs: u32,
}

/// Something that can happen in a local state.
pub(super) struct Move {
    pub(super) change: Change,
    pub(super) transition: u32,
}

/// Places in [`Tables::moves`].
#[derive(Clone, Copy)]
pub(super) struct Moves {
    pub(super) first: u32,
    /// From here on each counts against a limit.
    pub(super) limited: u32,
    /// From here on they lead back to the same state.
    pub(super) loops: u32,
    pub(super) end: u32,
}

impl Moves {
    pub(super) const UNKNOWN: Self = Self { first: u32::MAX, limited: 0, loops: 0, end: 0 };
}

/// What has to be computed before a state's successors can be looked up.
#[derive(Clone, Copy)]
pub(super) enum Missing {
    Moves(u32),
    Requests { local: u32, made: u8 },
    Arrival { local: u32, batch: u32 },
}

#[derive(Default)]
pub(super) struct Tables {
    pub(super) nodes: usize,
    /// How many numbers a state has.
    pub(super) width: usize,
    pub(super) limits: Counts,
    pub(super) operations: u8,
    /// For each local state: its node's state, the limited steps that it has taken, and its moves.
    pub(super) node_states: Vec<u32>,
    pub(super) taken: Vec<Counts>,
    pub(super) moves_of: Vec<Moves>,
    pub(super) moves: Vec<Move>,
    /// The limit that each transition counts against, if any.
    pub(super) limit_of: Vec<Option<BoundedStep>>,
    /// For each history, how many requests have been made.
    pub(super) requests_made: Vec<u8>,
    /// The moves by which a node takes the next request, once so many have been made.
    pub(super) requests: FxHashMap<(u32, u8), Range<u32>>,
    /// Each is a list of pairs: a place in the state, and a batch of packets or events for it.
    pub(super) outputs: Interner<Vec<(u32, u32)>>,
    /// For each batch, what it does to a local state or a history.
    pub(super) arrivals: Vec<FxHashMap<u32, Change>>,
}

impl Tables {
    /// The first node that has yet to start. Nodes start in order, before anything else happens.
    #[inline]
    pub(super) fn unstarted(&self, state: &[u32]) -> Option<NodeId> {
        let waits = |node: NodeId| self.node_states[state[node] as usize] as usize == node;
        if waits(self.nodes - 1) { (0..self.nodes).find(|&node| waits(node)) } else { None }
    }

    /// Calls `visit` with each transition that can happen in `state`, and the state after it, which
    /// is built in `next`. Some of those that change nothing are left out, unless `loops`.
    #[inline]
    pub(super) fn successors(
        &self,
        state: &[u32],
        loops: bool,
        next: &mut [u32],
        mut visit: impl FnMut(u32, &[u32]),
    ) -> Result<(), Missing> {
        restore(next, state);
        let unstarted = self.unstarted(state);
        let made = state.get(self.nodes).map(|&history| self.requests_made[history as usize]);
        let made = made.filter(|&made| made < self.operations && unstarted.is_none());
        for node in unstarted.map_or(0..self.nodes, |node| node..node + 1) {
            let local = state[node];
            let moves = self.moves_of[local as usize];
            if moves.first == Moves::UNKNOWN.first {
                return Err(Missing::Moves(local));
            }
            self.take(moves.first..moves.limited, node, state, next, &mut visit)?;
            if moves.limited < moves.loops || made.is_some() {
                for at in (moves.limited..moves.loops).chain(self.request_moves(local, made)?) {
                    if self.is_below_limit(state, self.moves[at as usize].transition) {
                        self.take(at..at + 1, node, state, next, &mut visit)?;
                    }
                }
            }
            if loops {
                self.take(moves.loops..moves.end, node, state, next, &mut visit)?;
            }
            next[node] = local;
        }
        Ok(())
    }

    /// Every transition that can happen in a state that has been expanded, with the next state.
    pub(super) fn edges(&self, state: &[u32], visit: impl FnMut(u32, &[u32])) {
        let found = self.successors(state, true, &mut state.to_vec(), visit);
        assert!(found.is_ok(), "the state was expanded");
    }

    fn request_moves(&self, local: u32, made: Option<u8>) -> Result<Range<u32>, Missing> {
        let Some(made) = made else { return Ok(0..0) };
        self.requests.get(&(local, made)).cloned().ok_or(Missing::Requests { local, made })
    }

    fn is_below_limit(&self, state: &[u32], transition: u32) -> bool {
        let Some(limit) = self.limit_of[transition as usize] else { return true };
        let kind = limit as usize;
        let taken = |&local: &u32| u32::from(self.taken[local as usize][kind]);
        state[..self.nodes].iter().map(taken).sum::<u32>() < u32::from(self.limits[kind])
    }

    /// Visits some moves of one node. `next` is `state` before and after, but for that node.
    #[inline(always)]
    fn take(
        &self,
        moves: Range<u32>,
        node: NodeId,
        state: &[u32],
        next: &mut [u32],
        visit: &mut impl FnMut(u32, &[u32]),
    ) -> Result<(), Missing> {
        for Move { change, transition } in &self.moves[moves.start as usize..moves.end as usize] {
            next[node] = change.local;
            if change.outputs == 0 {
                visit(*transition, next);
                continue;
            }
            if self.deliver(change.outputs, next)? {
                visit(*transition, next);
            }
            restore(next, state);
        }
        Ok(())
    }

    /// Puts packets in their inboxes, and then what retries answer. Returns whether the state is
    /// still inside the bounds.
    #[inline]
    fn deliver(&self, outputs: u32, state: &mut [u32]) -> Result<bool, Missing> {
        for &(to, batch) in &self.outputs[outputs] {
            let local = state[to as usize];
            let Some(change) = self.arrivals[batch as usize].get(&local) else {
                return Err(Missing::Arrival { local, batch });
            };
            state[to as usize] = change.local;
            if change.local == OUTSIDE
                || change.outputs != 0 && !self.deliver(change.outputs, state)?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// A guess at the memory that they take.
    pub(super) fn bytes(&self) -> usize {
        let arrivals: usize = self.arrivals.iter().map(|it| 128 + 15 * it.capacity()).sum();
        arrivals
            + size_of_val(&self.moves[..])
            + 24 * self.moves_of.len()
            + 32 * self.requests.len()
            + 160 * self.outputs.len()
    }
}

/// For so few numbers, this is faster than the call that `copy_from_slice` makes.
#[inline(always)]
fn restore(next: &mut [u32], state: &[u32]) {
    for at in 0..state.len() {
        if next[at] != state[at] {
            next[at] = state[at];
        }
    }
}
