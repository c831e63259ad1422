//! Chooses the operations of a history that its page draws.

use super::{Decision, History, Sequential};
use crate::run::{Interval, Role, Run};
use crate::text::{abridged, count};

/// The most operations that are drawn in each role, and without one.
const MAX_DRAWN: usize = 100;

impl<M: Sequential> History<M> {
    /// A conflict among the operations that overlap it on its key, or else the last operations.
    pub(super) fn drawing(&self, verdict: &Decision) -> Run {
        let all = &self.operations;
        let on_key_of = |first: usize| {
            let key = self.model.key(&all[first].request);
            (0..all.len()).filter(move |&index| self.model.key(&all[index].request) == key)
        };
        let (groups, which) = match verdict {
            Decision::Linearizable => (vec![(None, Vec::from_iter(0..all.len()))], "the last ones"),
            Decision::Unfinished { operation, .. } => {
                (vec![(None, on_key_of(*operation).collect())], "the last on the undecided key")
            }
            Decision::NotLinearizable(conflict) => {
                let (blamed, sources) = (&conflict.operations, &conflict.sources);
                let start = blamed.iter().map(|&index| all[index].start).min().unwrap_or(0);
                let end = blamed.iter().map(|&index| all[index].end).max().unwrap_or(0);
                let others = blamed.iter().take(1).flat_map(|&first| on_key_of(first));
                let others = others.filter(|index| {
                    let is_cited =
                        [blamed, sources].iter().any(|it| it.binary_search(index).is_ok());
                    let other = &all[*index];
                    !is_cited && !other.failed && other.start < end && other.end > start
                });
                let groups = vec![
                    (None, others.collect()),
                    (Some(Role::Conflict), blamed.clone()),
                    (Some(Role::Source), sources.clone()),
                ];
                (groups, "those at fault, and others that overlap them on their key")
            }
        };
        let mut operations = vec![];
        for (role, indices) in groups {
            let last = &indices[indices.len().saturating_sub(MAX_DRAWN)..];
            operations.extend(last.iter().map(|&index| self.interval(index, role)));
        }
        tiny_sort::stable::sort_by_key(&mut operations, |interval| interval.begin);
        let note = format!(
            "This shows {} of {}: {which}.",
            operations.len(),
            count(all.len(), "operation")
        );
        let notes = Vec::from_iter((operations.len() < all.len()).then_some(note));
        Run { operations, notes, ..Run::default() }
    }

    fn interval(&self, index: usize, role: Option<Role>) -> Interval {
        let operation = &self.operations[index];
        let is_over = operation.failed || operation.response.is_some();
        Interval {
            text: abridged(&self.describe(operation)).into_owned(),
            begin: operation.invoked,
            end: operation.completed.filter(|_| is_over),
            failed: operation.failed,
            role,
        }
    }
}
