//! What the validator needs to know about a protocol.

use serde::Deserialize;
use serde_json::error::Category;

use super::fields::fields;
use super::{Mark, Problem, Recording};
use crate::logs::{Format, Place};

/// The most nodes that the logs of one run may name.
pub const MAX_NODES: usize = 4096;

/// The records of one run, as a protocol keeps and judges them.
///
/// The validator calls [`read`](Trace::read) for each record, in no particular order, and
/// [`judge`](Trace::judge) whenever it has caught up with the logs.
pub trait Trace {
    /// How its records appear in logs.
    fn format(&self) -> Format;

    /// Keeps one record, or refuses it and so ends the validation.
    fn read(&mut self, record: &str, place: Place) -> Result<(), Refusal>;

    /// Judges the records so far, of which there is at least one. `participants` is how many nodes
    /// the user expects. `recording` is for [`replay`](super::replay).
    fn judge(&mut self, participants: Option<usize>, recording: &mut Recording) -> Judgement;
}

/// Why a record was not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// It breaks the `record` rule: this part of it is wrong, for this reason.
    Malformed(Mark, String),
    /// It is past this stated limit.
    Limit(String),
}

impl Refusal {
    /// Refuses a record for one of its fields.
    pub fn field(name: &str, why: impl Into<String>) -> Self {
        Self::Malformed(name.into(), why.into())
    }

    /// Refuses a record that names more than [`MAX_NODES`] nodes, with the others.
    pub fn too_many_nodes() -> Self {
        Self::Limit(format!("the logs of a run may name at most {MAX_NODES} nodes"))
    }
}

/// Parses a record with serde, and points at what is wrong with it.
pub fn parse<'a, T: Deserialize<'a>>(record: &'a str) -> Result<T, Refusal> {
    // Serde would take an array for a struct.
    if !record.starts_with('{') {
        return Err(Refusal::Malformed(Mark::Record, "a record must be a JSON object".into()));
    }
    serde_json::from_str(record).map_err(|error| explain(record, &error))
}

#[cold]
fn explain(record: &str, error: &serde_json::Error) -> Refusal {
    let position = format!(" at line {} column {}", error.line(), error.column());
    let why = error.to_string().replace(&position, "");
    let why = why.replace("expected u64", "expected a natural number of at most 64 bits");
    let byte = error.column().saturating_sub(1);
    // Serde stops within the value at fault, or just short of it.
    let field = || fields(record).into_iter().find(|(_, span)| span.contains(&byte));
    let (mark, why) = match error.classify() {
        Category::Eof => (Mark::Byte(byte), "the JSON is cut short".to_owned()),
        Category::Syntax if record.starts_with("{\\\"") => {
            (Mark::Byte(byte), "its quotes are escaped, but its line is not whole JSON".to_owned())
        }
        Category::Syntax | Category::Io => (Mark::Byte(byte), format!("bad JSON: {why}")),
        Category::Data if why.starts_with("missing field") => (Mark::Record, why),
        Category::Data => match field() {
            Some((name, _)) if !why.contains(&name) => {
                (Mark::Byte(byte), format!("`{name}`: {why}"))
            }
            _ => (Mark::Byte(byte), why),
        },
    };
    Refusal::Malformed(mark, why)
}

/// What a protocol makes of the records so far.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Judgement {
    /// How many actions were replayed.
    pub actions: u64,
    /// How many observations of the model agreed with the records.
    pub observations: u64,
    /// How many nodes the records name.
    pub participants: usize,
    /// What happened in a valid run, or was left unjudged, a line each.
    pub summary: Vec<String>,
    /// What a user must be told although the run is valid, a line each.
    pub warnings: Vec<String>,
    /// Why the run is not valid.
    pub problem: Option<Problem>,
}
