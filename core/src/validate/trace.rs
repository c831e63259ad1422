//! What the validator needs to know about a protocol.

use super::{Problem, Recording};
use crate::logs::{Format, LineId, RecordError};

/// The records of one run, as a protocol keeps and judges them.
///
/// The validator calls [`read`](Trace::read) for each record, in no particular order, and
/// [`judge`](Trace::judge) whenever it has caught up with the logs.
pub trait Trace {
    /// How its records appear in logs.
    fn format(&self) -> Format;

    /// Keeps one record, or refuses it and so ends the validation.
    fn read(&mut self, record: &str, place: LineId) -> Result<(), RecordError>;

    /// Judges the records so far, of which there is at least one. `participants` is how many nodes
    /// the user expects. `recording` is for [`replay`](super::replay).
    fn judge(&mut self, participants: Option<usize>, recording: &mut Recording) -> Judgement;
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
