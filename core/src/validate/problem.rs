//! What is wrong with a run, and the records that show it.

use crate::logs::{Highlight, LineId};

/// Whether more records could mend a [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finality {
    /// They could not.
    Final,
    /// Only a record that was logged late could. The run is invalid once its logs are quiet.
    Provisional,
    /// They could, so the validator waits.
    Incomplete,
}

/// A broken rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The rule's name.
    pub rule: &'static str,
    /// Whether it is final.
    pub finality: Finality,
    /// What is wrong, in a sentence.
    pub message: String,
    /// The records concerned, the likeliest cause first.
    pub citations: Vec<Citation>,
    /// The node's last few steps, oldest first, each in words.
    pub history: Vec<(LineId, String)>,
    /// Anything else worth saying, a sentence each.
    pub notes: Vec<String>,
}

impl Problem {
    /// A problem that no later record can mend.
    pub fn invalid(rule: &'static str, message: impl Into<String>) -> Self {
        let (finality, message) = (Finality::Final, message.into());
        Self { rule, finality, message, citations: vec![], history: vec![], notes: vec![] }
    }

    /// A problem that later records could mend.
    pub fn incomplete(rule: &'static str, message: impl Into<String>) -> Self {
        Self { finality: Finality::Incomplete, ..Self::invalid(rule, message) }
    }

    /// Cites one more record. `mark` is a field's name, or a [`Highlight`].
    pub fn cite(
        mut self,
        place: LineId,
        mark: impl Into<Highlight>,
        label: impl Into<String>,
    ) -> Self {
        self.citations.push(Citation::new(place, mark, label));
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
    pub place: LineId,
    /// What to underline.
    pub mark: Highlight,
    /// What to say of it.
    pub label: String,
}

impl Citation {
    /// Says `label` of the record at `place`. `mark` is a field's name, or a [`Highlight`].
    pub fn new(place: LineId, mark: impl Into<Highlight>, label: impl Into<String>) -> Self {
        Self { place, mark: mark.into(), label: label.into() }
    }
}
