//! Compares a model with a record.

use std::fmt::Debug;

use crate::Reason;
use crate::run::Comparison;

/// A recorded value that is not the model's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Which of the turn's [places](super::Script::places) holds it.
    pub record: usize,
    /// The field's name.
    pub field: &'static str,
    /// The model's value.
    pub expected: String,
    /// The log's value.
    pub recorded: String,
}

/// Collects the comparisons of one turn. Values become text only if someone will read them.
#[derive(Default)]
pub struct Check {
    pub(super) observations: u64,
    pub(super) differences: Vec<Difference>,
    pub(super) broken: Option<Reason>,
    /// Every comparison, while a run is being recorded.
    pub(super) all: Option<Vec<Comparison>>,
    record: usize,
}

impl Check {
    /// Counts observations of the model, for the report.
    #[inline]
    pub fn observed(&mut self, observations: u64) {
        self.observations += observations;
    }

    /// Compares a field of the record with the model's value.
    #[inline]
    pub fn field<T: PartialEq + Debug>(&mut self, name: &'static str, expected: T, recorded: T) {
        self.field_with(name, expected, recorded, |value| format!("{value:?}"));
    }

    /// [`field`](Check::field), for values that `show` puts in words.
    #[inline]
    pub fn field_with<T: PartialEq>(
        &mut self,
        name: &'static str,
        expected: T,
        recorded: T,
        show: impl Fn(T) -> String,
    ) {
        let equal = expected == recorded;
        if !equal || self.all.is_some() {
            self.keep(name, equal, show(expected), show(recorded));
        }
    }

    #[cold]
    fn keep(&mut self, field: &'static str, equal: bool, expected: String, recorded: String) {
        if let Some(all) = &mut self.all {
            let (expected, recorded) = (expected.clone(), recorded.clone());
            all.push(Comparison { field: field.to_owned(), expected, recorded });
        }
        if !equal {
            self.differences.push(Difference { record: self.record, field, expected, recorded });
        }
    }

    /// Says which of a turn's several records the next fields are in, from 0.
    #[inline]
    pub fn record(&mut self, index: usize) {
        self.record = index;
    }

    /// Fails the turn by a rule or property of this name.
    #[cold]
    pub fn fail(&mut self, rule: &'static str, message: impl Into<String>) {
        self.broken.get_or_insert(Reason { rule, message: message.into().into() });
    }

    #[inline]
    pub(super) fn passed(&self) -> bool {
        self.differences.is_empty() && self.broken.is_none()
    }

    #[inline]
    pub(super) fn begin(&mut self, recorded: bool) {
        (self.observations, self.record, self.all) = (0, 0, recorded.then(Vec::new));
    }
}
