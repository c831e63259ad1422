//! Parses one record, and points at what is wrong with it.

use serde::{Deserialize, Deserializer};
use serde_json::error::Category;

use super::fields;

/// A part of a record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Highlight {
    /// All of it.
    Record,
    /// The field of this name, or the record's end if it has none.
    Field(String),
    /// The field that holds the byte at this offset, or else that byte.
    Byte(usize),
}

impl From<&str> for Highlight {
    fn from(field: &str) -> Self {
        Self::Field(field.to_owned())
    }
}

/// Why a record was not kept.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RecordError {
    /// It breaks the `record` rule: this part of it is wrong, for this reason.
    #[error("{1}")]
    Malformed(Highlight, String),
    /// It is past this stated limit.
    #[error("{0}")]
    Limit(String),
}

impl RecordError {
    /// Refuses a record for one of its fields.
    pub fn field(name: &str, why: impl Into<String>) -> Self {
        Self::Malformed(name.into(), why.into())
    }

    /// Refuses a record with which a run names more than `limit` of `what`.
    pub fn too_many(limit: usize, what: &str) -> Self {
        Self::Limit(format!("the logs of a run may name at most {limit} {what}"))
    }
}

/// Parses a record with serde, and points at what is wrong with it.
pub fn parse<'a, T: Deserialize<'a>>(record: &'a str) -> Result<T, RecordError> {
    // Serde would take an array for a struct.
    if !record.starts_with('{') {
        return Err(RecordError::Malformed(
            Highlight::Record,
            "a record must be a JSON object".into(),
        ));
    }
    serde_json::from_str(record).map_err(|error| explain(record, &error))
}

/// For serde's `deserialize_with`: reads a `null` as a value, and so tells it from a missing field.
pub fn present<'a, D: Deserializer<'a>, T: Deserialize<'a>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(from).map(Some)
}

#[cold]
fn explain(record: &str, error: &serde_json::Error) -> RecordError {
    let position = format!(" at line {} column {}", error.line(), error.column());
    let why = error.to_string().replace(&position, "");
    let why = why.replace("expected u64", "expected a natural number of at most 64 bits");
    let byte = error.column().saturating_sub(1);
    // Serde stops within the value at fault, or just short of it.
    let field = || fields(record).into_iter().find(|(_, span)| span.contains(&byte));
    let (highlight, why) = match error.classify() {
        Category::Eof => (Highlight::Byte(byte), "the JSON is cut short".to_owned()),
        Category::Syntax if record.starts_with("{\\\"") => (
            Highlight::Byte(byte),
            "its quotes are escaped, but its line is not whole JSON".to_owned(),
        ),
        Category::Syntax | Category::Io => (Highlight::Byte(byte), format!("bad JSON: {why}")),
        Category::Data if why.starts_with("missing field") => (Highlight::Record, why),
        Category::Data => match field() {
            Some((name, _)) if !why.contains(&name) => {
                (Highlight::Byte(byte), format!("`{name}`: {why}"))
            }
            _ => (Highlight::Byte(byte), why),
        },
    };
    RecordError::Malformed(highlight, why)
}
