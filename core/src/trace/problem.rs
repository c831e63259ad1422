//! What is wrong with a run, and the records that show it.

use super::{Difference, Turn};
use crate::Reason;
use crate::check::Violation;
use crate::logs::{Highlight, LineId};

/// Whether more records could resolve a [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finality {
    /// They could not.
    Final,
    /// Only a record that was logged late could. The run is invalid once its logs are quiet.
    Provisional,
    /// They could, so the validator waits.
    Incomplete,
}

/// A violation in logs, with the records that show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The rule, and what is wrong.
    pub violation: Violation,
    /// Whether more records could resolve it.
    pub finality: Finality,
    /// The records concerned, the likeliest cause first.
    pub citations: Vec<Citation>,
    /// The node's last few steps, oldest first, each in words.
    pub history: Vec<(LineId, String)>,
    /// Anything else worth saying, a sentence each.
    pub notes: Vec<String>,
}

impl From<Violation> for Problem {
    fn from(violation: Violation) -> Self {
        let finality = Finality::Final;
        Self { violation, finality, citations: vec![], history: vec![], notes: vec![] }
    }
}

impl Problem {
    /// A problem that no later record can resolve.
    pub fn invalid(rule: &str, message: impl Into<String>) -> Self {
        Violation::new(rule, message).into()
    }

    /// The first of those whose [`Finality`] is the most final.
    pub fn most_severe(problems: impl IntoIterator<Item = Self>) -> Option<Self> {
        problems.into_iter().min_by_key(|problem| problem.finality)
    }

    /// A problem that later records could resolve.
    pub fn incomplete(rule: &str, message: impl Into<String>) -> Self {
        Self { finality: Finality::Incomplete, ..Self::invalid(rule, message) }
    }

    /// Cites one more record. `highlight` is a field's name, or a [`Highlight`].
    pub fn cite(
        mut self,
        line: LineId,
        highlight: impl Into<Highlight>,
        label: impl Into<String>,
    ) -> Self {
        self.citations.push(Citation::new(line, highlight, label));
        self
    }

    /// Adds a note.
    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }
}

/// A remark on part of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Citation {
    /// The record's line.
    pub line: LineId,
    /// What to underline.
    pub highlight: Highlight,
    /// What to say of it.
    pub label: String,
}

impl Citation {
    /// Says `label` of the record at `line`. `highlight` is a field's name, or a [`Highlight`].
    pub fn new(line: LineId, highlight: impl Into<Highlight>, label: impl Into<String>) -> Self {
        Self { line, highlight: highlight.into(), label: label.into() }
    }
}

/// The turn that a node did not get past.
#[derive(Clone, Debug)]
pub struct Blocked {
    /// The turn. For a wrong history, which is found only later, the last of those that it cites.
    pub turn: Turn,
    /// What stood in its way.
    pub obstacle: Obstacle,
    /// The validator's own explanation.
    pub problem: Problem,
}

/// Why a turn was not completed.
#[derive(Clone, Debug)]
pub enum Obstacle {
    /// Its action waits for something that no other node did.
    Waiting(Reason),
    /// Its action cannot happen.
    Disabled(Reason),
    /// Its records differ from the model.
    Differs(Vec<Difference>),
    /// It broke a property.
    Violated(Box<Violation>),
}

impl Obstacle {
    /// Whether more records of other nodes could let the turn go on.
    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Waiting(_))
    }
}
