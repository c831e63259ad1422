//! One node's state as the search sees it: the node itself, its status and its timers.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use crate::action::TimerRequest;
use crate::node::Process;
use crate::timer_id::hash_without_ids;
use crate::{Cluster, Effects, Model, Node, NodeId, TimerId};

/// All that decides what a node does next. Compare two with `equal_but_for_ids`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct NodeState<N> {
    pub(super) id: NodeId,
    /// None until it first starts.
    pub(super) node: Option<N>,
    pub(super) up: bool,
    /// Whether a fault is half done: the node is crashing inside a step, or is sure to restart.
    pub(super) mid_fault: bool,
    /// In order of their kind, and then the oldest first.
    pub(super) timers: Vec<Pending>,
    pub(super) next_timer: TimerId,
    pub(super) life: u32,
    pub(super) generation: u32,
}

impl<N: Hash> NodeState<N> {
    pub(super) fn unstarted(id: NodeId) -> Self {
        Self {
            id,
            node: None,
            up: false,
            mid_fault: false,
            timers: vec![],
            next_timer: TimerId(0),
            life: 0,
            generation: 0,
        }
    }

    /// Its hash, and a guess at the memory that it takes.
    pub(super) fn measure(&self) -> (u64, usize) {
        let mut hasher = Measuring(FxHasher::default(), 0);
        hash_without_ids(self, &mut hasher);
        (hasher.finish(), size_of::<Self>() + 2 * hasher.1)
    }
}

impl<N: Node> NodeState<N> {
    /// Moves its node into a cluster.
    pub(super) fn move_into(&mut self, cluster: &mut Cluster<N>) {
        let started = self.node.is_some();
        cluster.swap(self.id, &mut self.node, self.up);
        let process = cluster.slot(self.id).1;
        (process.started, process.timers) = (started, self.next_timer.0);
        (process.life, process.generation) = (self.life, self.generation);
    }

    /// Takes its node back, as that is now.
    pub(super) fn take_from(&mut self, cluster: &mut Cluster<N>) {
        self.up = cluster.observe(self.id).is_some();
        // With no `..`, so that whatever a process comes to keep is put in the state, or is refused
        // through `Rng::uncovered`, as the clock is.
        let (node, Process { life, generation, timers, started: _, rng: _, disk: _ }) =
            cluster.slot(self.id);
        (self.node, self.next_timer) = (node.take(), TimerId(*timers));
        (self.life, self.generation) = (*life, *generation);
    }
}

/// Counts the bytes that it hashes, which is all that tells how much of the heap a node holds.
struct Measuring(FxHasher, usize);

impl Hasher for Measuring {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
        self.1 += bytes.len();
    }

    #[inline]
    fn write_u8(&mut self, value: u8) {
        self.write_usize(value.into());
    }

    #[inline]
    fn write_u64(&mut self, value: u64) {
        self.write_usize(value as usize);
    }

    #[inline]
    fn write_usize(&mut self, value: usize) {
        self.0.write_usize(value);
        self.1 += size_of::<usize>();
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0.finish()
    }
}

/// A timer that is set.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pending {
    pub(super) id: TimerId,
    /// An index into [`TimerKinds`].
    pub(super) kind: u32,
}

#[derive(PartialEq, Eq)]
pub(super) struct TimerKind<T> {
    /// As `Debug` writes it, which tells apart what a hand-written `eq` may not.
    pub(super) text: String,
    pub(super) timer: T,
    repeats: bool,
}

/// Each value that a timer has had.
pub(super) struct TimerKinds<T>(pub(super) Vec<TimerKind<T>>);

impl<T: Clone + Eq + std::fmt::Debug> TimerKinds<T> {
    pub(super) fn get(&self, pending: Pending) -> &TimerKind<T> {
        &self.0[pending.kind as usize]
    }

    fn intern(&mut self, request: &TimerRequest<T>) -> u32 {
        let (timer, repeats) = (request.timer.clone(), request.repeats);
        let kind = TimerKind { text: format!("{timer:?}"), timer, repeats };
        let known = self.0.iter().position(|known| *known == kind);
        known.unwrap_or_else(|| {
            self.0.push(kind);
            self.0.len() - 1
        }) as u32
    }

    /// Brings a node's timers up to date after a step, in which the one at `fired` may have fired.
    ///
    /// Returns the kinds whose oldest timer fired or was cancelled. If that happens to a kind again
    /// and again, none of its timers waits for ever.
    pub(super) fn update<M, E>(
        &mut self,
        timers: &mut Vec<Pending>,
        fired: Option<usize>,
        effects: &Effects<M, T, E>,
        up: bool,
    ) -> Vec<u32> {
        if up && fired.is_none() && effects.timers.is_empty() && effects.cancelled.is_empty() {
            return vec![];
        }
        let mut oldest = timers.clone();
        oldest.dedup_by_key(|timer| timer.kind);
        let fired = fired.map(|at| timers[at]);
        let repeated = fired.filter(|&timer| self.get(timer).repeats).map(|timer| timer.kind);
        timers.retain(|&timer| repeated.is_some() || Some(timer) != fired);
        timers.extend(effects.timers.iter().map(|it| Pending { id: it.id, kind: self.intern(it) }));
        timers.retain(|timer| up && !effects.cancelled.contains(&timer.id));
        tiny_sort::stable::sort_by_key(timers, |timer| timer.kind);
        oldest.retain(|timer| !timers.contains(timer) || Some(timer.kind) == repeated);
        oldest.into_iter().map(|timer| timer.kind).collect()
    }
}
