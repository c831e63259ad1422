//! What checkers found in one run.

use std::collections::BTreeMap;
use std::ptr;

use crate::NodeId;
use crate::run::Violation;

/// The property that the simulator itself checks: no node panics, stops time or floods it.
pub const HYGIENE: &str = "hygiene";

/// Collects a run's violations, and counts what it exercised.
#[derive(Default)]
pub struct Findings {
    pub(super) violations: Vec<Violation>,
    pub(super) excluded: Vec<&'static str>,
    pub(super) exercised: Counts,
    pub(super) counters: Counts,
}

impl Findings {
    /// Reports a violation. Only the first of each property is kept, and so only its `message` is
    /// built. The message says what was expected and what happened; the simulator adds the time.
    #[cold]
    pub fn fail(&mut self, property: &str, nodes: &[NodeId], message: impl FnOnce() -> String) {
        if !self.has_failed(property) {
            self.violations.push(Violation {
                property: property.to_owned(),
                message: message(),
                nodes: nodes.to_vec(),
                ..Violation::default()
            });
        }
    }

    /// Whether this run has violated `property` or leaves it out, and so need not judge it further.
    pub fn has_failed(&self, property: &str) -> bool {
        self.violations.iter().any(|violation| violation.property == property)
            || self.excluded.contains(&property)
    }

    /// Notes that a property's precondition held, so that it could have failed. A property that
    /// is never exercised is reported as such, and not as passed.
    #[inline]
    pub fn exercise(&mut self, property: &'static str) {
        self.exercised.add(property);
    }

    /// Counts something worth knowing about a sweep, such as a rare event.
    #[inline]
    pub fn count(&mut self, counter: &'static str) {
        self.counters.add(counter);
    }
}

/// Counts by name, at the cost of an array lookup.
///
/// A name's address picks its slot in a cache. Totals are by text, so no address reaches a result.
pub(super) struct Counts {
    cache: [(&'static str, u64); 128],
    evicted: BTreeMap<&'static str, u64>,
}

impl Default for Counts {
    fn default() -> Self {
        Self { cache: [("", 0); 128], evicted: BTreeMap::new() }
    }
}

impl Counts {
    #[inline]
    fn add(&mut self, name: &'static str) {
        let slot = (name.as_ptr().addr() as u32).wrapping_mul(0x9e37_79b9) as usize >> 25;
        if ptr::eq(self.cache[slot].0, name) {
            self.cache[slot].1 += 1;
        } else {
            self.probe(slot, name);
        }
    }

    #[inline(never)]
    fn probe(&mut self, slot: usize, name: &'static str) {
        let (before, after) = self.cache.split_at_mut(slot);
        let mut entries = after.iter_mut().chain(before);
        match entries.find(|(held, count)| *count == 0 || ptr::eq(*held, name)) {
            Some(entry) => *entry = (name, entry.1 + 1),
            None => *self.evicted.entry(name).or_default() += 1,
        }
    }

    pub(super) fn totals(&self) -> BTreeMap<&'static str, u64> {
        let mut totals = self.evicted.clone();
        for &(name, count) in self.cache.iter().filter(|(_, count)| *count > 0) {
            *totals.entry(name).or_default() += count;
        }
        totals
    }
}
