//! The breadth-first search.
//!
//! It takes a block of states at a time. Threads look up their successors, judge them and add the
//! new ones to the table, and only between those phases does one thread run the nodes' code. The
//! order of states, and so every result, is thus the same for any number of threads.

use super::judge::{Found, Judged, Viewer};
use super::seen::{self, Seen};
use super::space::{Missing, Space};
use super::{Explorable, Limit, Scope, Search, parallel};
use crate::Error;

const BLOCK: usize = 1 << 13;
/// Fewer states than this are not worth a thread.
const SHARE: usize = 1 << 10;

/// The successors of some states.
#[derive(Default)]
struct Successors {
    states: Vec<u32>,
    keys: Vec<u64>,
    /// For each, the place in the block of the state that it follows.
    parents: Vec<u32>,
}

impl Successors {
    fn clear_from(&mut self, first: usize, nodes: usize) {
        self.states.truncate(first * nodes);
        self.keys.truncate(first);
        self.parents.truncate(first);
    }

    /// Adds all of a state's successors, or none.
    #[inline]
    fn add<N: Explorable>(
        &mut self,
        space: &Space<N>,
        (place, state): (usize, &[u32]),
        next: &mut [u32],
    ) -> Result<(), Missing> {
        let (before, bits) = (self.keys.len(), seen::exact_bits(state.len()));
        let added = space.successors(state, false, next, |_, next| {
            // A call to copy a few numbers costs more than this.
            next.iter().for_each(|&part| self.states.push(part));
            self.keys.push(seen::key(next, bits));
            self.parents.push(place as u32);
        });
        added.inspect_err(|_| self.clear_from(before, state.len()))
    }
}

/// A search, under way or over. States are numbered in the order in which they were found.
pub(super) struct Bfs<'a, N: Explorable> {
    pub(super) space: Space<'a, N>,
    pub(super) judged: Judged,
    /// The limit that ended it, if one did.
    pub(super) limit: Option<Limit>,
    /// The number of steps, after the starts, within which every state has been judged.
    pub(super) depth: usize,
    /// How many states have been judged.
    pub(super) done: usize,
    scope: &'a Scope<'a, N>,
    /// The states from number `dropped` on.
    queue: Vec<u32>,
    dropped: usize,
    /// The parent of each state, if paths are kept. No state is dropped then.
    parents: Option<Vec<u32>>,
    /// How many states come before every node has started. They are not counted.
    starting: usize,
}

impl<'a, N: Explorable> Bfs<'a, N> {
    /// Searches until a rule fails that `is_wanted`, or to the end.
    pub(super) fn run(
        scope: &'a Scope<'a, N>,
        space: Space<'a, N>,
        search: &Search,
        keep_paths: bool,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Self, Error> {
        let nodes = scope.nodes;
        let mut bfs = Self {
            space,
            judged: Judged::default(),
            limit: None,
            depth: 0,
            done: 0,
            scope,
            queue: (0..nodes as u32).collect(),
            dropped: 0,
            parents: keep_paths.then(|| vec![0]),
            starting: 1,
        };
        let threads = search.threads().min(BLOCK / SHARE);
        let mut viewers = Vec::from_iter((0..threads).map(|_| Viewer::new(scope.cluster())));
        // The last is for the states that needed the nodes' code.
        let mut successors = Vec::from_iter((0..=threads).map(|_| Successors::default()));
        let (mut seen, mut level, mut level_end) = (Seen::new(), 0, 1);
        while bfs.done < bfs.found() {
            let count = (level_end - bfs.done).min(BLOCK);
            let share = count.div_ceil(threads).max(SHARE);
            bfs.expand(count, share, &mut successors)?;
            bfs.judge(count, share, &mut viewers)?;
            let keys = Vec::from_iter(successors.iter().map(|it| &it.keys[..]));
            let most = keys.iter().map(|keys| keys.len()).sum();
            if (bfs.bytes() + seen.bytes(most)) as u64 > search.max_memory {
                bfs.limit = Some(Limit::Memory);
            } else {
                bfs.enqueue(&successors, seen.insert(&keys, count.div_ceil(share)));
            }
            bfs.done += count;
            if level + 1 < nodes {
                bfs.starting = bfs.found();
            }
            if bfs.done == level_end && bfs.limit.is_none() {
                bfs.depth = level.saturating_sub(nodes);
                (level, level_end) = (level + 1, bfs.found());
            }
            bfs.drop_done();
            (search.progress)(bfs.states(), bfs.depth);
            if search.is_interrupted() {
                bfs.limit = Some(Limit::Interrupted);
            } else if search.max_states.is_some_and(|most| bfs.states() > most) {
                bfs.limit = Some(Limit::States);
            } else if keep_paths && bfs.found() > u32::MAX as usize / 2 {
                bfs.limit = Some(Limit::Memory);
            }
            if bfs.limit.is_some() || bfs.judged.found.iter().any(|found| is_wanted(&found.rule)) {
                break;
            }
        }
        Ok(bfs)
    }

    fn found(&self) -> usize {
        self.dropped + self.queue.len() / self.scope.nodes
    }

    /// How many states it has found in which every node has started.
    pub(super) fn states(&self) -> u64 {
        (self.found() - self.starting) as u64
    }

    /// Whether every state has been judged.
    pub(super) fn is_complete(&self) -> bool {
        self.limit.is_none() && self.done == self.found()
    }

    pub(super) fn keeps_paths(&self) -> bool {
        self.parents.is_some()
    }

    /// A guess at the memory that it takes, without the table of states seen.
    pub(super) fn bytes(&self) -> usize {
        let unmet: usize = self.judged.unmet.values().map(Vec::len).sum();
        let parents = self.parents.as_ref().map_or(0, Vec::len);
        self.space.bytes() + 4 * (self.queue.len() + parents + unmet)
    }

    pub(super) fn state(&self, number: usize) -> &[u32] {
        &self.queue[(number - self.dropped) * self.scope.nodes..][..self.scope.nodes]
    }

    /// The numbers of the states on a shortest path to this one, from the first. Paths must be kept.
    pub(super) fn path_to(&self, number: usize) -> Vec<usize> {
        let parents = self.parents.as_ref().expect("paths are kept");
        let parent = |&number: &usize| (number > 0).then(|| parents[number] as usize);
        let mut path = Vec::from_iter(std::iter::successors(Some(number), parent));
        path.reverse();
        path
    }

    /// Where a rule first failed, if it did.
    pub(super) fn failure(&self, rule: &str) -> Option<&Found> {
        self.judged.found.iter().find(|found| found.rule == rule)
    }

    /// The place in the queue of the next `count` states.
    fn block(&self, count: usize) -> std::ops::Range<usize> {
        let first = (self.done - self.dropped) * self.scope.nodes;
        first..first + count * self.scope.nodes
    }

    fn expand(&mut self, count: usize, share: usize, all: &mut [Successors]) -> Result<(), Error> {
        let (nodes, block) = (self.scope.nodes, &self.queue[self.block(count)]);
        all.iter_mut().for_each(|successors| successors.clear_from(0, nodes));
        let (late, lists) = all.split_last_mut().expect("there is a list for late states");
        let space = &self.space;
        let shares = block.chunks(share * nodes).zip(lists).enumerate();
        let postponed = parallel(shares, |(thread, (states, list))| {
            // On this thread's own stack, so that threads share no line of the cache.
            let (mut successors, mut next) = (std::mem::take(list), vec![0; nodes + 32]);
            let states = (thread * share..).zip(states.chunks(nodes));
            let postponed = Vec::from_iter(
                states.filter(|&state| successors.add(space, state, &mut next[..nodes]).is_err()),
            );
            *list = successors;
            postponed
        });
        let mut next = vec![0; nodes];
        for state in postponed.into_iter().flatten() {
            while let Err(missing) = late.add(&self.space, state, &mut next) {
                self.space.work_out(missing)?;
            }
        }
        Ok(())
    }

    fn judge(&mut self, count: usize, share: usize, all: &mut [Viewer<N>]) -> Result<(), Error> {
        let shares = self.queue[self.block(count)].chunks(share * self.scope.nodes);
        let judged =
            parallel((self.done..).step_by(share).zip(shares).zip(all), |(states, viewer)| {
                viewer.judge((self.scope, &self.space), states, &self.judged)
            });
        judged.into_iter().try_for_each(|judged| judged.map(|judged| self.judged.absorb(judged)))
    }

    fn enqueue(&mut self, all: &[Successors], new: Vec<(u32, u32)>) {
        let nodes = self.scope.nodes;
        for (list, at) in new {
            let (successors, at) = (&all[list as usize], at as usize);
            self.queue.extend_from_slice(&successors.states[at * nodes..][..nodes]);
            if let Some(parents) = &mut self.parents {
                parents.push(self.done as u32 + successors.parents[at]);
            }
        }
    }

    fn drop_done(&mut self) {
        let done = self.block(0).start;
        if self.parents.is_none() && done > self.queue.len() / 4 {
            self.queue.drain(..done);
            self.dropped = self.done;
        }
    }
}
