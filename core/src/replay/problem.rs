//! What is wrong with a run, and the records that show it.

use crate::logs::Place;

/// Whether more records could mend a [`Problem`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// They could not.
    Invalid,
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
    pub standing: Standing,
    /// What is wrong, in a sentence.
    pub message: String,
    /// The records concerned, the likeliest cause first.
    pub citations: Vec<Citation>,
    /// The node's last few steps, oldest first, each in words.
    pub history: Vec<(Place, String)>,
    /// Anything else worth saying, a sentence each.
    pub notes: Vec<String>,
}

impl Problem {
    /// A problem that no later record can mend.
    pub fn invalid(rule: &'static str, message: impl Into<String>) -> Self {
        let (standing, message) = (Standing::Invalid, message.into());
        Self { rule, standing, message, citations: vec![], history: vec![], notes: vec![] }
    }

    /// A problem that later records could mend.
    pub fn incomplete(rule: &'static str, message: impl Into<String>) -> Self {
        Self { standing: Standing::Incomplete, ..Self::invalid(rule, message) }
    }

    /// Cites one more record. `mark` is a field's name, or a [`Mark`].
    pub fn cite(mut self, place: Place, mark: impl Into<Mark>, label: impl Into<String>) -> Self {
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
    pub place: Place,
    /// What to underline.
    pub mark: Mark,
    /// What to say of it.
    pub label: String,
}

impl Citation {
    /// Says `label` of the record at `place`. `mark` is a field's name, or a [`Mark`].
    pub fn new(place: Place, mark: impl Into<Mark>, label: impl Into<String>) -> Self {
        Self { place, mark: mark.into(), label: label.into() }
    }
}

/// A part of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    /// All of it.
    Record,
    /// The field of this name, or the record's end if it has none.
    Field(String),
    /// The field that holds the byte at this offset, or else that byte.
    Byte(usize),
}

impl From<&str> for Mark {
    fn from(field: &str) -> Self {
        Self::Field(field.to_owned())
    }
}
