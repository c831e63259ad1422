//! A problem with its lines named and quoted.

use serde::Serialize;

use crate::logs::{Highlight, LineId, Reader};
use crate::trace::Problem;

/// The most lines that one problem cites.
const MAX_LOCATIONS: usize = 8;

/// A [`Problem`] with its lines named and quoted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    /// The rule's name.
    pub rule: String,
    /// What is wrong, in a sentence.
    pub message: String,
    /// The lines concerned, each once, the likeliest cause first.
    pub locations: Vec<Location>,
    /// The node's last few steps, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<Location>,
    /// Anything else worth saying.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// A line of a log, and what is said of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    /// The file, as the user named it.
    pub file: String,
    /// The line's number, from 1.
    pub line: u64,
    /// What is said of it.
    pub label: String,
    /// The record on it, unless the log has lost it since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub record: Option<String>,
    #[serde(skip)]
    pub(super) highlights: Vec<(Highlight, String)>,
}

impl Diagnostic {
    /// A problem of records that are in no log.
    pub(super) fn unlocated(Problem { violation, notes, .. }: &Problem) -> Self {
        let (rule, message) = (violation.rule.clone(), violation.message.clone());
        Self { rule, message, locations: vec![], history: vec![], notes: notes.clone() }
    }

    /// Names the lines that `problem` cites, and quotes them.
    pub(super) fn new(problem: Problem, reader: &mut Reader) -> Self {
        let texts = reader.quote(problem.citations.iter().map(|citation| citation.line));
        let locate = |line_id: LineId, label| Location {
            file: reader.name(line_id.log()),
            line: line_id.line(),
            label,
            record: None,
            highlights: vec![],
        };
        let mut cited: Vec<(LineId, Location)> = vec![];
        for citation in problem.citations {
            let known = cited.iter().position(|(line_id, _)| *line_id == citation.line);
            if known.is_none() && cited.len() < MAX_LOCATIONS {
                let record = texts.get(&citation.line).cloned();
                let location = locate(citation.line, citation.label.clone());
                cited.push((citation.line, Location { record, ..location }));
            }
            if let Some((_, location)) = cited.iter_mut().find(|each| each.0 == citation.line)
                && location.highlights.iter().all(|(highlight, _)| *highlight != citation.highlight)
            {
                location.highlights.push((citation.highlight, citation.label));
            }
        }
        Self {
            rule: problem.violation.rule,
            message: problem.violation.message,
            locations: cited.into_iter().map(|(_, location)| location).collect(),
            history: problem.history.into_iter().map(|(at, words)| locate(at, words)).collect(),
            notes: problem.notes,
        }
    }
}
