//! Fills in the [`Tables`], by the rules of the network and the faults.
//!
//! A *retry* is a step that only sends, and whose cause can come again. It can be repeated any
//! number of times and its packets can wait, so they can be put in flight at once, in unlimited
//! copies. That loses no combination of node states, and makes a protocol that retries finite.

mod causes;
mod delivery;

use rustc_hash::FxHashSet;

use self::causes::Possible;
use self::delivery::Batch;
use super::histories::Histories;
use super::inbox::Inbox;
use super::interner::Interner;
use super::node_state::NodeState;
use super::tables::{BoundedStep, Change, Counts, Missing, Move, Moves, OUTSIDE, Tables};
use super::transition::Cause;
use super::transitions::Transitions;
use super::{Explorable, Scope, Search};
use crate::Error;

/// Where copies are counted and nothing else bounds them, a retry waits while so many are in flight.
pub(super) const RETRIED_COPIES: usize = 2;

/// How a search treats retries.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retries {
    /// They are taken at once.
    AtOnce,
    /// Each is a step.
    Steps,
    /// Each is a step, and a path has at most so many.
    AtMost(u8),
}

/// One node's share of a state.
#[derive(Clone, PartialEq, Eq, Hash)]
struct LocalState {
    node_state: u32,
    taken: Counts,
    inbox: Inbox,
}

pub(super) struct Space<'a, N: Explorable> {
    pub(super) scope: &'a Scope<'a, N>,
    pub(super) tables: Tables,
    pub(super) transitions: Transitions<'a, N>,
    pub(super) histories: Histories,
    pub(super) retries: Retries,
    /// Whether a bound has cut anything off.
    pub(super) cut: bool,
    /// Whether [`RETRIED_COPIES`] has.
    pub(super) cut_retries: bool,
    /// The local states in which a node can panic.
    pub(super) panics: FxHashSet<u32>,
    /// Whether loss is a step. A packet can as well wait for ever, unless it would be in others' way.
    loses: bool,
    locals: Interner<LocalState>,
    /// For each local state, what its retries have put in flight, as a place in `packet_lists`.
    retried: Vec<u32>,
    packet_lists: Interner<Vec<u32>>,
    batches: Interner<Batch>,
    local_bytes: usize,
}

impl<'a, N: Explorable> Space<'a, N> {
    pub(super) fn new(scope: &'a Scope<'a, N>, search: &Search, max_retries: Option<u8>) -> Self {
        let Scope { links, bounds, nodes, .. } = *scope;
        let retries = match max_retries {
            Some(most) => Retries::AtMost(most),
            None if search.reduce_retries && !links.ordered && !links.must_arrive => {
                Retries::AtOnce
            }
            None => Retries::Steps,
        };
        let is_in_the_way = bounds.in_flight.is_some() && !links.duplicating;
        let tables = Tables {
            nodes,
            width: nodes + usize::from(scope.protocol.workload.is_some()),
            limits: [bounds.crashes, bounds.restarts, bounds.breaks, max_retries.unwrap_or(0)],
            operations: bounds.operations,
            requests_made: vec![0],
            ..Tables::default()
        };
        let mut space = Self {
            scope,
            tables,
            transitions: Transitions::new(scope),
            histories: Histories::new(),
            retries,
            cut: false,
            cut_retries: false,
            panics: FxHashSet::default(),
            loses: links.lossy && !links.ordered && (!search.reduce_losses || is_in_the_way),
            locals: Interner::default(),
            retried: vec![],
            packet_lists: Interner::default(),
            batches: Interner::default(),
            local_bytes: 0,
        };
        space.tables.outputs.intern(vec![]);
        for node_state in 0..nodes as u32 {
            let local =
                LocalState { node_state, taken: Counts::default(), inbox: Inbox::default() };
            space.intern(local, vec![]);
        }
        space
    }

    /// The state before any node starts.
    pub(super) fn initial(&self) -> Vec<u32> {
        let mut state = Vec::from_iter(0..self.scope.nodes as u32);
        state.resize(self.tables.width, 0);
        state
    }

    /// The local states of a state, without its history.
    pub(super) fn locals<'s>(&self, state: &'s [u32]) -> &'s [u32] {
        &state[..self.scope.nodes]
    }

    /// Whether every node has started, and none is in the middle of a crash or a restart.
    pub(super) fn faults_can_stop(&self, state: &[u32]) -> bool {
        self.tables.unstarted(state).is_none()
            && !self.locals(state).iter().any(|&it| self.node(it).mid_fault)
    }

    /// No number in a state is as large as this.
    pub(super) fn numbers_used(&self) -> usize {
        self.locals.len().max(self.tables.requests_made.len())
    }

    pub(super) fn node(&self, local: u32) -> &NodeState<N> {
        self.transitions.state(self.tables.node_states[local as usize])
    }

    pub(super) fn inbox(&self, local: u32) -> &Inbox {
        &self.locals[local].inbox
    }

    /// A guess at the memory that it takes.
    pub(super) fn bytes(&self) -> usize {
        self.transitions.bytes + self.histories.bytes + self.local_bytes + self.tables.bytes()
    }

    pub(super) fn compute(&mut self, missing: Missing) -> Result<(), Error> {
        match missing {
            Missing::Moves(local) => self.compute_moves(local),
            Missing::Requests { local, made } => self.compute_requests(local, made),
            Missing::Arrival { local, batch } => {
                let change = self.arrive(local, batch)?;
                self.tables.arrivals[batch as usize].insert(local, change);
                Ok(())
            }
        }
    }

    fn compute_moves(&mut self, local: u32) -> Result<(), Error> {
        let (mut free, mut limited, mut loops) = (vec![], vec![], vec![]);
        for it in self.moves(local, self.causes(local))? {
            match self.tables.limit_of[it.transition as usize] {
                Some(_) => limited.push(it),
                None if it.change.local == local && it.change.outputs == 0 => loops.push(it),
                None => free.push(it),
            }
        }
        let first = self.tables.moves.len() as u32;
        let [limited, loops, end] = [free, limited, loops].map(|group| {
            self.tables.moves.extend(group);
            self.tables.moves.len() as u32
        });
        self.tables.moves_of[local as usize] = Moves { first, limited, loops, end };
        Ok(())
    }

    fn compute_requests(&mut self, local: u32, made: u8) -> Result<(), Error> {
        let moves = self.moves(local, self.requests(local, made))?;
        let first = self.tables.moves.len() as u32;
        self.tables.moves.extend(moves);
        self.tables.requests.insert((local, made), first..self.tables.moves.len() as u32);
        Ok(())
    }

    fn moves(&mut self, local: u32, causes: Vec<Possible>) -> Result<Vec<Move>, Error> {
        let mut moves = vec![];
        for possible in causes {
            for transition in self.transitions.of(self.locals[local].node_state, possible.cause)? {
                if let Some((change, limit)) = self.take(local, transition, &possible)? {
                    self.tables.limit_of.resize(self.transitions.all.len(), None);
                    self.tables.limit_of[transition as usize] = limit;
                    moves.push(Move { change, transition });
                }
            }
        }
        Ok(moves)
    }

    /// What a transition does to a local state, and the limit that it counts against. None if it
    /// is outside the bounds, or is a fault that the node does not allow.
    fn take(
        &mut self,
        local: u32,
        number: u32,
        possible: &Possible,
    ) -> Result<Option<(Change, Option<BoundedStep>)>, Error> {
        let transition = self.transitions.get(number);
        let is_retry = possible.repeats && transition.only_sends();
        let stay = Change { local, outputs: 0 };
        let limit = match self.retries {
            _ if transition.crashes_midway => Some(BoundedStep::Crash),
            Retries::AtOnce if is_retry => return Ok(Some((stay, None))),
            // No shortest path has a step that does nothing, unless it makes room on a link.
            Retries::AtMost(_)
                if transition.only_sends()
                    && transition.sends.is_empty()
                    && possible.limit.is_none()
                    && !self.loses =>
            {
                return Ok(Some((stay, None)));
            }
            Retries::AtMost(_) if is_retry => Some(BoundedStep::Retry),
            _ => possible.limit,
        };
        let mut taken = self.locals[local].taken;
        if let Some(limit) = limit {
            if taken[limit as usize] >= self.tables.limits[limit as usize] {
                return Ok(None);
            }
            taken[limit as usize] += 1;
        }
        let Some(node_state) = transition.to else {
            self.panics.insert(local);
            return Ok(Some((stay, limit)));
        };
        if transition.step.is_none() && matches!(transition.cause, Cause::Crash | Cause::Leave) {
            return Ok(None);
        }
        let inbox = possible.inbox.as_ref().unwrap_or(self.inbox(local)).clone();
        let next = LocalState { node_state, taken, inbox };
        let change = self.send(local, next, number, is_retry)?;
        Ok((change.local != OUTSIDE).then_some((change, limit)))
    }

    fn intern(&mut self, mut local: LocalState, retried: Vec<u32>) -> u32 {
        local.inbox.entries.shrink_to_fit();
        let (node_state, taken) = (local.node_state, local.taken);
        let bytes = 100 + size_of_val(&local.inbox.entries[..]);
        let number = self.locals.intern(local);
        if number as usize == self.retried.len() {
            self.local_bytes += bytes;
            self.retried.push(self.packet_lists.intern(retried));
            self.tables.node_states.push(node_state);
            self.tables.taken.push(taken);
            self.tables.moves_of.push(Moves::UNKNOWN);
        }
        number
    }
}
