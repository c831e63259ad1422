//! Splits a history by key, and shares the budget among the keys.

use std::any::Any;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use rustc_hash::FxHashMap;

use super::machine::{Invocation, Machine, Plain, Span};
use super::observed::Observed;
use super::search::{self, Outcome};
use super::{Conflict, History, KeyValue, Sequential};
use crate::run::on_behalf;
use crate::threads;

/// The default budget: this many steps, and so many more for each operation.
const BASE_STEPS: u64 = 1_000_000_000;
const STEPS_AN_OPERATION: u64 = 20_000;
/// Smaller histories, such as a simulated run's, stay on the caller's thread.
const OPERATIONS_A_THREAD: usize = 5_000;

/// Whether a history is linearizable.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Decision {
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
    pub fn check(&self) -> Decision {
        self.check_within(BASE_STEPS + STEPS_AN_OPERATION * self.operations.len() as u64)
    }

    /// Checks within `budget` steps. A step tries one operation or compares two partial orders, so
    /// the verdict is the same on every machine. Making a conflict minimal may take as many again.
    pub fn check_within(&self, budget: u64) -> Decision {
        let keys = self.keys();
        // Each key first gets only its share, so that a hard one cannot hide a failure on another.
        let share = budget / 2 / self.operations.len().max(1) as u64;
        let first = match keys.len() {
            1 => vec![(Outcome::Unknown, 0)],
            _ => self.search_each(&keys, share),
        };
        let failure = |key: &[usize], at| Decision::NotLinearizable(self.conflict(key, at, budget));
        let mut left = budget;
        let mut undecided = Vec::new();
        for (key, (outcome, cost)) in keys.iter().zip(first) {
            left -= cost;
            match outcome {
                Outcome::Ordered => {}
                Outcome::Stuck(at) => return failure(key, at),
                Outcome::Unknown => undecided.push(key),
            }
        }
        let mut verdict = Decision::Linearizable;
        for key in undecided {
            match self.search(key, |_| true, &mut left) {
                Outcome::Stuck(at) => return failure(key, at),
                Outcome::Unknown if verdict == Decision::Linearizable => {
                    verdict = Decision::Unfinished { budget, operation: key[0] };
                }
                Outcome::Ordered | Outcome::Unknown => {}
            }
        }
        verdict
    }

    /// The outcome and the cost of each key, at least up to the first that fails, with `share` steps
    /// for each operation. Keys are taken in order, so the number of threads does not matter.
    fn search_each(&self, keys: &[Vec<usize>], share: u64) -> Vec<(Outcome, u64)> {
        let results = Vec::from_iter(keys.iter().map(|_| OnceLock::new()));
        let next = AtomicUsize::new(0);
        let work = || {
            loop {
                let index = next.fetch_add(1, Ordering::Relaxed);
                let Some(key) = keys.get(index) else { break };
                let allowed = share * key.len() as u64;
                let mut left = allowed;
                let outcome = self.search(key, |_| true, &mut left);
                results[index].get_or_init(|| (outcome, allowed - left));
                if let Outcome::Stuck(_) = outcome {
                    next.store(keys.len(), Ordering::Relaxed);
                }
            }
        };
        match keys.len().min(self.operations.len() / OPERATIONS_A_THREAD) {
            0 | 1 => work(),
            most => threads::run(most.min(threads::cores()), &on_behalf(work)),
        }
        results.into_iter().map_while(OnceLock::into_inner).collect()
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
    pub(super) fn search<'a>(
        &'a self,
        key: &[usize],
        required: impl Fn(usize) -> bool,
        steps: &mut u64,
    ) -> Outcome {
        // Far more can be assumed of the built-in model than of a user's. But that rests on values
        // that nobody sees being of no use, and any of them explains a mismatch.
        if let Some(store) = (self as &dyn Any).downcast_ref::<History<KeyValue>>() {
            let mut needs_mismatch = false;
            let without_mismatches = |mut calls: Vec<Invocation<'a, KeyValue>>| {
                calls.retain(|Invocation { operation, span }| {
                    needs_mismatch |= span.required && operation.is_mismatch();
                    !operation.is_mismatch()
                });
                Observed::prepare(&calls)
            };
            let outcome = store.search_as(without_mismatches, key, &required, steps);
            if outcome != Outcome::Ordered || !needs_mismatch {
                return outcome;
            }
            let with_mismatches = |mut calls: Vec<Invocation<'a, KeyValue>>| {
                calls.iter_mut().for_each(|call| call.span.kind = call.operation.kind());
                Plain::prepare(&store.model, calls)
            };
            return store.search_as(with_mismatches, key, required, steps);
        }
        self.search_as(|calls| Plain::prepare(&self.model, calls), key, required, steps)
    }

    fn search_as<'a, F: Machine>(
        &'a self,
        prepare: impl FnOnce(Vec<Invocation<'a, M>>) -> (F, Vec<Span>),
        key: &[usize],
        required: impl Fn(usize) -> bool,
        steps: &mut u64,
    ) -> Outcome {
        // Gather and then filter: without branches, the cache misses of scattered operations overlap.
        let call = |&index: &usize| Invocation::new(&self.operations[index], required(index));
        let mut calls = Vec::from_iter(key.iter().map(call));
        calls.retain(|Invocation { operation, span }| {
            span.required || !(operation.failed || self.model.is_read(&operation.request))
        });
        let ends = calls.iter().filter(|call| call.span.required).map(|call| call.span.end);
        let Some(last) = ends.max() else { return Outcome::Ordered };
        calls.truncate(calls.partition_point(|call| call.span.start < last));
        let (machine, spans) = prepare(calls);
        search::decide(&machine, &spans, last, steps)
    }
}
