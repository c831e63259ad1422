//! Splits a history by key, and shares the budget among the keys.

use rustc_hash::FxHashMap;

use super::machine::Call;
use super::search::{self, Outcome};
use super::{Conflict, History, Sequential};

/// The default budget: this many steps, and so many more for each operation.
const BASE_STEPS: u64 = 1_000_000_000;
const STEPS_AN_OPERATION: u64 = 20_000;

/// Whether a history is linearizable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// Each operation can be given an instant, between its invocation and its response, such that
    /// the model allows them in that order.
    Linearizable,
    /// No such order exists.
    NotLinearizable(Conflict),
    /// The history is too hard to decide. This is no pass.
    Unfinished {
        /// The budget, in steps.
        budget: u64,
        /// The first operation on a key that was not decided, in [`History::operations`].
        operation: usize,
    },
}

impl<M: Sequential> History<M> {
    /// Checks the history so far, within a billion steps and 20,000 more for each operation.
    ///
    /// An operation that is still open counts as one that ended in `info`.
    pub fn check(&self) -> Verdict {
        self.check_within(BASE_STEPS + STEPS_AN_OPERATION * self.operations.len() as u64)
    }

    /// Checks within `budget` steps. A step tries one operation or compares two partial orders, so
    /// the verdict is the same on every machine. Making a conflict minimal may take as many again.
    pub fn check_within(&self, budget: u64) -> Verdict {
        let keys = self.keys();
        let mut left = budget;
        let mut undecided = Vec::from_iter(&keys);
        // Each key first gets only its share, so that a hard one cannot hide a failure on another.
        let shares = [Some(budget / 2 / self.operations.len().max(1) as u64), None];
        for share in &shares[usize::from(keys.len() == 1)..] {
            for key in std::mem::take(&mut undecided) {
                let allowed = share.map_or(left, |share| share * key.len() as u64);
                let mut steps = allowed;
                let outcome = self.search(key, |_| true, &mut steps);
                left -= allowed - steps;
                match outcome {
                    Outcome::Ordered => {}
                    Outcome::Stuck(at) => {
                        return Verdict::NotLinearizable(self.conflict(key, at, budget));
                    }
                    Outcome::Unknown => undecided.push(key),
                }
            }
        }
        match undecided.first() {
            Some(key) => Verdict::Unfinished { budget, operation: key[0] },
            None => Verdict::Linearizable,
        }
    }

    /// The operations on each key, with the keys in the order of their first use.
    fn keys(&self) -> Vec<Vec<usize>> {
        let mut numbers = FxHashMap::default();
        let mut keys: Vec<Vec<usize>> = Vec::new();
        for (index, operation) in self.operations.iter().enumerate() {
            let number = *numbers.entry(self.model.key(&operation.request)).or_insert(keys.len());
            if number == keys.len() {
                keys.push(Vec::new());
            }
            keys[number].push(index);
        }
        keys
    }

    /// Looks for an order of some of a key's operations that has all the answered `required` ones.
    pub(super) fn search(
        &self,
        key: &[usize],
        required: impl Fn(usize) -> bool,
        steps: &mut u64,
    ) -> Outcome {
        // Gather and then filter: without branches, the cache misses of scattered operations overlap.
        let call = |&index: &usize| Call::new(&self.operations[index], required(index));
        let mut calls = Vec::from_iter(key.iter().map(call));
        calls.retain(|Call { operation, span }| {
            span.required || !(operation.failed || self.model.is_read(&operation.request))
        });
        let ends = calls.iter().filter(|call| call.span.required).map(|call| call.span.end);
        let Some(last) = ends.max() else { return Outcome::Ordered };
        calls.truncate(calls.partition_point(|call| call.span.start < last));
        let (machine, spans) = self.model.machine(calls);
        search::decide(&machine, &spans, last, steps)
    }
}
