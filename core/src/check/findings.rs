//! What checkers found in one run.

use std::collections::BTreeMap;
use std::ptr;

use serde::Serialize;

use crate::{NodeId, Time};

/// The property that every driver checks by itself: no node panics, stops time or floods it.
pub const HYGIENE: &str = "hygiene";
/// The property that the simulator checks by itself: two runs of one seed are the same.
pub const DETERMINISM: &str = "determinism";
pub(crate) const PANIC: &str = "hygiene/panic";
pub(crate) const FROZEN_TIME: &str = "hygiene/frozen-time";
pub(crate) const FLOOD: &str = "hygiene/flood";
/// The rules that end a run even if they are expected.
pub(crate) const ENDS_A_RUN: [&str; 2] = [FROZEN_TIME, FLOOD];
pub(super) const HYGIENE_RULES: [&str; 3] = [PANIC, FROZEN_TIME, FLOOD];

/// A rule that a run broke. Every driver reports failures as these.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Violation {
    /// The property that did not hold.
    pub property: String,
    /// The check that failed: `property/check`, or just the property if it has one check.
    pub rule: String,
    /// What was expected, and what happened.
    pub message: String,
    /// The nodes concerned.
    pub nodes: Vec<NodeId>,
    /// The earlier steps that it rests on.
    pub evidence: Vec<usize>,
    /// Those of them that began operations which cannot be ordered.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unordered: Vec<usize>,
    /// The last step before it was found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub step: Option<usize>,
    /// When it was found, if the run has a common clock.
    #[serde(rename = "micros", serialize_with = "crate::time::as_micros")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
}

impl Violation {
    pub(crate) fn new(rule: &str, message: impl Into<String>) -> Self {
        let property = rule.split_once('/').map_or(rule, |(property, _)| property).to_owned();
        Self { property, rule: rule.to_owned(), message: message.into(), ..Self::default() }
    }

    /// Whether `name` is its rule, or its property.
    pub fn is(&self, name: &str) -> bool {
        covers(name, &self.rule)
    }
}

/// Whether `name` is `rule`, or the property that it belongs to.
pub fn covers(name: &str, rule: &str) -> bool {
    rule.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Collects a run's violations, and counts what it exercised.
#[derive(Default)]
pub struct Findings {
    pub(crate) violations: Vec<Violation>,
    /// The properties and rules that the user left out.
    pub(crate) excluded: Vec<&'static str>,
    /// Why the driver could not judge a property.
    pub(crate) not_judged: BTreeMap<&'static str, &'static str>,
    /// A property that was too hard to decide, so that the run cannot pass.
    pub(crate) undecided: Option<&'static str>,
    pub(crate) exercised: Counts,
    pub(crate) counters: Counts,
    pub(crate) warnings: Vec<String>,
}

impl Findings {
    /// Reports a violation of `rule`, which is a property's name or `property/check`. Only the
    /// first of each rule is kept, and so only its `message` is built. The message says what was
    /// expected and what happened; the driver adds the time.
    #[cold]
    pub fn fail(&mut self, rule: &str, nodes: &[NodeId], message: impl FnOnce() -> String) {
        self.fail_citing(rule, nodes, &[], message);
    }

    /// [`fail`](Self::fail), with the [numbers](super::Step::number) of the earlier steps that the
    /// violation rests on. Its story shows them, and so does a report on logs.
    #[cold]
    pub fn fail_citing(
        &mut self,
        rule: &str,
        nodes: &[NodeId],
        evidence: &[usize],
        message: impl FnOnce() -> String,
    ) {
        if self.is_new(rule) {
            self.add(rule, nodes, evidence, message());
        }
    }

    fn is_new(&self, rule: &str) -> bool {
        self.violations.iter().all(|violation| violation.rule != rule) && !self.is_excluded(rule)
    }

    #[inline(never)]
    fn add(&mut self, rule: &str, nodes: &[NodeId], evidence: &[usize], message: String) {
        let (nodes, evidence) = (nodes.to_vec(), evidence.to_vec());
        self.violations.push(Violation { nodes, evidence, ..Violation::new(rule, message) });
    }

    /// Whether this run has violated a property or rule.
    pub fn has_failed(&self, name: &str) -> bool {
        self.violations.iter().any(|violation| violation.is(name))
    }

    /// Whether it has violated it or leaves it out, and so need not judge it further.
    pub fn is_failed_or_excluded(&self, name: &str) -> bool {
        self.has_failed(name) || self.is_excluded(name)
    }

    fn is_excluded(&self, rule: &str) -> bool {
        self.excluded.iter().any(|name| covers(name, rule))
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

    /// Says that a run went badly although no property forbids it, as when a service forks. The
    /// report on one simulated run that passes has the warning. A sweep has only its counters.
    #[cold]
    pub fn warn(&mut self, message: String) {
        self.warnings.push(message);
    }
}

/// Counts by name, at the cost of an array lookup.
///
/// A name's address picks its slot in a cache. Totals are by text, so no address reaches a result.
pub(crate) struct Counts {
    cache: Box<[(&'static str, u64); 128]>,
    evicted: BTreeMap<&'static str, u64>,
}

impl Default for Counts {
    fn default() -> Self {
        Self { cache: Box::new([("", 0); 128]), evicted: BTreeMap::new() }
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

    pub(crate) fn totals(&self) -> BTreeMap<&'static str, u64> {
        let mut totals = self.evicted.clone();
        for &(name, count) in self.cache.iter().filter(|(_, count)| *count > 0) {
            *totals.entry(name).or_default() += count;
        }
        totals
    }
}
