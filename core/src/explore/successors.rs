//! The successors of a block of states, as one thread collects them.

use super::seen;
use super::tables::{Missing, Tables};

#[derive(Default)]
pub(super) struct Successors {
    pub(super) states: Vec<u32>,
    pub(super) keys: Vec<u64>,
    /// For each, the place in the block of the state that it follows.
    pub(super) parents: Vec<u32>,
}

impl Successors {
    pub(super) fn clear_from(&mut self, first: usize, width: usize) {
        self.states.truncate(first * width);
        self.keys.truncate(first);
        self.parents.truncate(first);
    }

    /// Adds the successors of some states, the first of which has the place `first` in its block.
    /// Returns the places of those that the tables do not cover yet.
    pub(super) fn add_all(&mut self, tables: &Tables, first: usize, states: &[u32]) -> Vec<usize> {
        // On this thread's own stack, and with room to spare, so that threads share no cache line.
        let (mut own, mut next) = (std::mem::take(self), vec![0; tables.width + 32]);
        let (next, mut postponed) = (&mut next[..tables.width], vec![]);
        for (place, state) in (first..).zip(states.chunks(tables.width)) {
            if own.add(tables, place, state, next).is_err() {
                postponed.push(place);
            }
        }
        *self = own;
        postponed
    }

    /// Adds all of a state's successors, or none. They are built in `next`.
    #[inline]
    pub(super) fn add(
        &mut self,
        tables: &Tables,
        place: usize,
        state: &[u32],
        next: &mut [u32],
    ) -> Result<(), Missing> {
        let (before, bits) = (self.keys.len(), seen::exact_bits(state.len()));
        let added = tables.successors(state, false, next, |_, next| {
            // A call to copy a few numbers costs more than this.
            for &local in next {
                self.states.push(local);
            }
            self.keys.push(seen::key(next, bits));
            self.parents.push(place as u32);
        });
        added.inspect_err(|_| self.clear_from(before, state.len()))
    }
}
