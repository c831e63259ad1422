//! Narrows a failure down to a minimal set of operations.
//!
//! Deleting operations would prove nothing, since any read fails once its write is gone. So an
//! operation is made optional: an order may include it, or leave it out.

use std::cmp::Reverse;

use super::search::Outcome;
use super::{History, Sequential};

/// What it costs to prepare one operation for a search, in steps.
const PREPARATION: u64 = 10;
/// How many of the latest operations a conflict is first looked for in.
const FIRST_PART: usize = 128;
/// The most operations of a conflict whose sources are looked for.
const MAX_READERS: usize = 32;

/// Why a history is not linearizable. Each number is an index into [`History::operations`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conflict {
    /// Operations that no order includes all of, whichever others it includes.
    pub operations: Vec<usize>,
    /// The other operations whose writes those saw.
    pub sources: Vec<usize>,
    /// Whether it was shown, within the budget, that any fewer of `operations` can be ordered.
    pub minimal: bool,
}

impl<M: Sequential> History<M> {
    /// The conflict on a key whose search got no further than the position `stuck`.
    pub(super) fn conflict(&self, key: &[usize], stuck: u32, mut steps: u64) -> Conflict {
        let earlier = &key[..key.partition_point(|&index| self.operations[index].start < stuck)];
        // The cause is usually just before the failure. An order of a part of the operations is an
        // order of the whole, so only the conflict that a part gives needs checking against all.
        let mut recent = FIRST_PART;
        let (mut needed, minimal) = loop {
            let (old, new) = earlier.split_at(earlier.len().saturating_sub(recent));
            let still_open = old.iter().filter(|&&index| self.operations[index].end >= stuck);
            let part = Vec::from_iter(still_open.chain(new).copied());
            let (needed, minimal) = self.narrow(&part, stuck, &mut steps);
            if old.is_empty() || self.conflicts(earlier, needed.clone(), &mut steps) == Some(true) {
                break (needed, minimal);
            }
            recent *= 16;
        };
        let readers = needed.iter().take(MAX_READERS);
        let mut sources = Vec::from_iter(readers.flat_map(|&reader| self.sources(key, reader)));
        needed.sort_unstable();
        sources.sort_unstable();
        sources.dedup();
        sources.retain(|source| needed.binary_search(source).is_err());
        Conflict { operations: needed, sources, minimal }
    }

    /// The operations of `part` that its conflict needs, latest first, and whether that is certain.
    fn narrow(&self, part: &[usize], stuck: u32, steps: &mut u64) -> (Vec<usize>, bool) {
        let mut candidates = part.to_vec();
        candidates.retain(|&index| self.operations[index].end <= stuck);
        tiny_sort::stable::sort_by_key(&mut candidates, |&index| {
            Reverse(self.operations[index].end)
        });
        let mut minimal = true;
        let mut needed = Vec::new();
        // If `part` conflicts at all, `needed` and `candidates` together always do.
        while !candidates.is_empty() && *steps > 0 {
            let count = least(usize::from(needed.is_empty()), candidates.len(), |count| {
                let answer = self.conflicts(part, [&needed, &candidates[..count]].concat(), steps);
                minimal &= answer.is_some();
                answer == Some(true)
            });
            candidates.truncate(count);
            needed.extend(candidates.pop());
        }
        minimal &= candidates.is_empty();
        needed.extend(candidates);
        (needed, minimal)
    }

    /// Whether no order of some of `part` includes all of `required`, if that can be decided.
    fn conflicts(&self, part: &[usize], mut required: Vec<usize>, steps: &mut u64) -> Option<bool> {
        required.sort_unstable();
        // One hard question must leave something for the others.
        let allowed = *steps / 4;
        let mut left = allowed;
        let outcome = self.search(part, |index| required.binary_search(&index).is_ok(), &mut left);
        *steps = steps.saturating_sub(allowed - left + PREPARATION * part.len() as u64);
        (outcome != Outcome::Unknown).then_some(outcome != Outcome::Ordered)
    }

    fn sources(&self, key: &[usize], reader: usize) -> Vec<usize> {
        let end = self.operations[reader].end;
        let mut others = key.to_vec();
        others.retain(|&it| it != reader && !self.model.is_read(&self.operations[it].request));
        // A write that failed, or came too late, is the source only if no other can be.
        tiny_sort::stable::sort_by_key(&mut others, |&index| {
            let other = &self.operations[index];
            (other.failed || other.start > end, other.start.abs_diff(end))
        });
        let operations: Vec<_> = others.iter().map(|&index| &self.operations[index]).collect();
        let sources = self.model.sources(&self.operations[reader], &operations);
        sources.into_iter().map(|index| others[index]).collect()
    }
}

/// The least number from `low` to `high` for which `holds`, as it does for `high`. Low is likely.
pub(super) fn least(
    mut low: usize,
    mut high: usize,
    mut holds: impl FnMut(usize) -> bool,
) -> usize {
    let mut stride = 0;
    while low < high {
        let middle = low + stride.min((high - low) / 2);
        if holds(middle) {
            high = middle;
        } else {
            low = middle + 1;
            stride = (2 * stride + 1).min(high);
        }
    }
    high
}
