//! Compares a model with a record.

use std::borrow::Cow;
use std::fmt::Debug;
use std::mem::take;

use super::{Citation, Obstacle};
use crate::Enabled;
use crate::logs::LineId;

/// A recorded value that is not the model's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Which of the turn's [lines](super::Script::lines) holds it.
    pub record: usize,
    /// The field's name.
    pub field: &'static str,
    /// The model's value.
    pub expected: String,
    /// The log's value.
    pub recorded: String,
}

impl Difference {
    /// Underlines the field, in one of the `lines` of its turn.
    pub(crate) fn citation(&self, lines: &[LineId]) -> Citation {
        let label = format!("expected {}, recorded {}", self.expected, self.recorded);
        Citation::new(lines[self.record.min(lines.len() - 1)], self.field, label)
    }
}

/// Compares one turn with the model. Values become text only if someone will read them.
#[derive(Default)]
pub struct Comparison {
    pub(crate) observations: u64,
    pub(crate) is_action: bool,
    pub(crate) enabled: Enabled,
    /// Every field, with the model's value and the log's, while a run is being recorded.
    pub(crate) all: Option<Vec<[String; 3]>>,
    differences: Vec<Difference>,
    record: usize,
}

impl Comparison {
    /// Leaves this turn out of the report's count of actions.
    pub fn uncounted(&mut self) {
        self.is_action = false;
    }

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

    /// [`field`](Self::field), for values that `show` puts in words.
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
            all.push([field.to_owned(), expected.clone(), recorded.clone()]);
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

    /// Fails the turn: no model could have taken it, by the rule of this name.
    #[cold]
    pub fn fail(&mut self, rule: &'static str, message: impl Into<Cow<'static, str>>) {
        self.enabled = Enabled::no(rule, message);
    }

    /// Holds the turn back until another node has acted, as a receive waits for its send.
    #[inline]
    pub fn wait(&mut self, rule: &'static str, message: &'static str) {
        self.enabled = Enabled::not_yet(rule, message);
    }

    /// Whether nothing has failed or waits, so far.
    #[inline]
    pub(crate) fn passed(&self) -> bool {
        self.differences.is_empty() && matches!(self.enabled, Enabled::Yes)
    }

    #[inline]
    pub(crate) fn begin(&mut self, recorded: bool) {
        (self.observations, self.is_action, self.record) = (0, true, 0);
        self.all = recorded.then(Vec::new);
    }

    /// What stands in the turn's way. A difference says more than the rule that it leads to.
    #[inline]
    pub(crate) fn obstacle(&mut self) -> Option<Obstacle> {
        if self.passed() {
            return None;
        }
        Some(match take(&mut self.enabled) {
            Enabled::NotYet(why) if self.differences.is_empty() => Obstacle::Waiting(why),
            Enabled::No(why) if self.differences.is_empty() => Obstacle::Disabled(why),
            _ => Obstacle::Differs(take(&mut self.differences)),
        })
    }
}
