//! The specification's rules as properties, and when each has had something to judge.

use std::fmt::Debug;

use stepwell_core::sim::{Checker, Findings, Property, Step};

use super::{Change, JUSTIFIED_DEATH, JUSTIFIED_INCARNATION, MONOTONIC_VIEW, Specification};
use crate::Record;

pub(crate) const PROPERTIES: [Property; 3] = [
    Property::always(MONOTONIC_VIEW).unexercised("no node changed a record that it held"),
    Property::always(JUSTIFIED_INCARNATION).unexercised("no node raised its incarnation"),
    Property::always(JUSTIFIED_DEATH).unexercised("no member was held Dead"),
];

/// Counts the changes that each rule has judged. `enabled` does the judging.
pub(crate) struct CoverageCounter;

impl CoverageCounter {
    /// `replaced` is the record that the change replaced or dropped.
    #[inline]
    pub(crate) fn count(change: Change, replaced: Option<Record>, findings: &mut Findings) {
        if replaced.is_some() {
            findings.exercise(MONOTONIC_VIEW);
        }
        match change {
            Change::Hold(_, record) if !record.is_live() => findings.exercise(JUSTIFIED_DEATH),
            Change::Renew(..) | Change::Yield => findings.exercise(JUSTIFIED_DEATH),
            Change::Raise(_) => findings.exercise(JUSTIFIED_INCARNATION),
            _ => {}
        }
    }
}

impl<I: Clone + Ord + Debug> Checker<Specification<I>> for CoverageCounter {
    fn step(&mut self, step: &Step<'_, Specification<I>>, findings: &mut Findings) {
        Self::count(step.action.change, *step.effects, findings);
    }
}
