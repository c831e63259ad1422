//! The breadth-first search.
//!
//! It takes a block of states at a time. Threads look up their successors, judge them and add the
//! new ones to the table, and only between those phases does one thread run the nodes' code. The
//! order of states, and so every result, is thus the same for any number of threads.

use std::ops::Range;

use super::cluster_view::ClusterView;
use super::explored::Limit;
use super::judge::{self, CheckResults, FirstFailure};
use super::seen::Seen;
use super::space::Space;
use super::successors::Successors;
use super::{Explorable, Scope, Search};
use crate::{Error, threads};

const BLOCK: usize = 1 << 13;
/// Fewer states than this are not worth a thread.
const SHARE: usize = 1 << 10;

/// What one pass over the states is for.
#[derive(Clone, Copy)]
pub(super) struct Goal<'a> {
    /// It ends once a rule fails of which this is true.
    pub(super) stops_at: &'a dyn Fn(&str) -> bool,
    /// Whether it keeps every state, and the way to it.
    pub(super) keeps_paths: bool,
    /// It leaves out the states that take more steps to reach, with the starts.
    pub(super) max_steps: usize,
    /// With this, each retry is a step, and a path has at most so many.
    pub(super) max_retries: Option<u8>,
}

impl<'a> Goal<'a> {
    /// Every state, each with its path.
    pub(super) fn until(stops_at: &'a dyn Fn(&str) -> bool) -> Self {
        Self { stops_at, keeps_paths: true, max_steps: usize::MAX, max_retries: None }
    }
}

/// A search, under way or over. States are numbered in the order in which they were found.
pub(super) struct Bfs<'a, N: Explorable> {
    pub(super) space: Space<'a, N>,
    pub(super) judged: CheckResults,
    /// The limit that ended it, if one did.
    pub(super) limit: Option<Limit>,
    /// The number of steps, after the starts, within which every state has been judged.
    pub(super) depth: usize,
    /// How many states have been judged.
    pub(super) done: usize,
    /// The states from number `dropped` on.
    queue: Vec<u32>,
    dropped: usize,
    width: usize,
    /// The parent of each state, if paths are kept. No state is dropped then.
    parents: Option<Vec<u32>>,
    /// How many states come before every node has started. They are not counted.
    starting: usize,
}

impl<'a, N: Explorable> Bfs<'a, N> {
    pub(super) fn run(scope: &'a Scope<'a, N>, search: &Search, goal: Goal) -> Result<Self, Error> {
        let space = Space::new(scope, search, goal.max_retries);
        let mut bfs = Self {
            queue: space.initial(),
            width: space.tables.width,
            space,
            judged: CheckResults::default(),
            limit: None,
            depth: 0,
            done: 0,
            dropped: 0,
            parents: goal.keeps_paths.then(|| vec![0]),
            starting: 1,
        };
        let threads = search.threads().min(BLOCK / SHARE);
        let mut views = Vec::from_iter((0..threads).map(|_| ClusterView::new(scope.cluster())));
        // The last is for the states that needed the nodes' code.
        let mut successors = Vec::from_iter((0..=threads).map(|_| Successors::default()));
        let (mut seen, mut level, mut level_end) = (Seen::new(), 0, 1);
        while bfs.done < bfs.found() {
            let count = (level_end - bfs.done).min(BLOCK);
            let share = count.div_ceil(threads).max(SHARE);
            bfs.expand(count, share, &mut successors)?;
            bfs.judge(count, share, &mut views)?;
            let keys = Vec::from_iter(successors.iter().map(|it| &it.keys[..]));
            let most = keys.iter().map(|keys| keys.len()).sum();
            if (bfs.bytes() + seen.bytes(most)) as u64 > search.max_memory {
                bfs.limit = Some(Limit::Memory);
            } else if level < goal.max_steps {
                bfs.enqueue(&successors, seen.insert(&keys, count.div_ceil(share)));
            }
            bfs.done += count;
            if level + 1 < scope.nodes {
                bfs.starting = bfs.found();
            }
            if bfs.done == level_end && bfs.limit.is_none() {
                bfs.depth = level.saturating_sub(scope.nodes);
                (level, level_end) = (level + 1, bfs.found());
            }
            bfs.drop_done();
            (search.progress)(bfs.states(), bfs.depth);
            if search.is_interrupted() {
                bfs.limit = Some(Limit::Interrupted);
            } else if search.max_states.is_some_and(|most| bfs.states() > most) {
                bfs.limit = Some(Limit::States);
            } else if goal.keeps_paths && bfs.found() > u32::MAX as usize / 2 {
                bfs.limit = Some(Limit::Memory);
            }
            if bfs.limit.is_some() || bfs.judged.found.iter().any(|it| (goal.stops_at)(&it.rule)) {
                break;
            }
        }
        Ok(bfs)
    }

    fn found(&self) -> usize {
        self.dropped + self.queue.len() / self.width
    }

    /// How many states it has found in which every node has started.
    pub(super) fn states(&self) -> u64 {
        (self.found() - self.starting) as u64
    }

    /// Whether every state has been judged.
    pub(super) fn is_complete(&self) -> bool {
        self.limit.is_none() && self.done == self.found() && self.judged.panic.is_none()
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
        &self.queue[(number - self.dropped) * self.width..][..self.width]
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
    pub(super) fn failure(&self, rule: &str) -> Option<&FirstFailure> {
        self.judged.found.iter().find(|found| found.rule == rule)
    }

    /// The place in the queue of the next `count` states.
    fn block(&self, count: usize) -> Range<usize> {
        let first = (self.done - self.dropped) * self.width;
        first..first + count * self.width
    }

    fn expand(&mut self, count: usize, share: usize, all: &mut [Successors]) -> Result<(), Error> {
        let (width, block) = (self.width, &self.queue[self.block(count)]);
        all.iter_mut().for_each(|successors| successors.clear_from(0, width));
        let (late, lists) = all.split_last_mut().expect("there is a list for late states");
        let tables = &self.space.tables;
        let shares = block.chunks(share * width).zip(lists).enumerate();
        let postponed = threads::map(shares, |(thread, (states, list))| {
            list.add_all(tables, thread * share, states)
        });
        let mut next = vec![0; width];
        for place in postponed.into_iter().flatten() {
            let state = &block[place * width..][..width];
            while let Err(missing) = late.add(&self.space.tables, place, state, &mut next) {
                self.space.compute(missing)?;
            }
        }
        Ok(())
    }

    fn judge(
        &mut self,
        count: usize,
        share: usize,
        all: &mut [ClusterView<N>],
    ) -> Result<(), Error> {
        let shares = self.queue[self.block(count)].chunks(share * self.width);
        let shares = (self.done..).step_by(share).zip(shares).zip(all);
        let judged = threads::map(shares, |((first, states), view)| {
            let states = (first..).zip(states.chunks(self.width));
            judge::states(&self.space, view, states, &self.judged)
        });
        for judged in judged {
            self.judged.absorb(judged?);
            // One thread would have got no further.
            if self.judged.panic.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn enqueue(&mut self, all: &[Successors], new: Vec<(u32, u32)>) {
        for (list, at) in new {
            let (successors, at) = (&all[list as usize], at as usize);
            for &local in &successors.states[at * self.width..][..self.width] {
                self.queue.push(local);
            }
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
