//! A verdict on logs, as plain data.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::{Finality, Judgement, Problem, render};
use crate::logs::{Highlight, LineId, Reader};
use crate::text::{count, printable};

/// The version of the JSON report.
const FORMAT: u32 = 1;
/// The most lines that one problem cites.
const MAX_LOCATIONS: usize = 8;

/// What the logs are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// A whole run of the model.
    Valid,
    /// Not a run of the model, whatever lines are added.
    Invalid,
    /// Not a run of the model, but more lines could make them one.
    Incomplete,
}

/// The verdict on a run's logs. It serializes as the JSON report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Report {
    format: u32,
    /// The protocol.
    pub protocol: &'static str,
    /// The verdict.
    pub verdict: Verdict,
    /// How many actions were replayed.
    pub actions: u64,
    /// How many observations of the model agreed with the records.
    pub observations: u64,
    /// How many nodes the records name.
    pub participants: usize,
    /// The logs that were read.
    pub logs: Vec<String>,
    /// What happened in a valid run, a line each.
    pub summary: Vec<String>,
    /// What a user must be told, whatever the verdict.
    pub warnings: Vec<String>,
    /// Why the run is not valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Diagnostic>,
    #[serde(skip)]
    waited: Option<Duration>,
}

/// A [`Problem`] with its lines named and quoted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Diagnostic {
    /// The rule's name.
    pub rule: &'static str,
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
    pub(super) marks: Vec<(Highlight, String)>,
}

impl Diagnostic {
    /// Names the lines that `problem` cites, and quotes those that are in `texts`.
    pub fn new(problem: Problem, reader: &Reader, texts: &BTreeMap<LineId, String>) -> Self {
        let locate = |place: LineId, label| Location {
            file: reader.name(place.log()),
            line: place.line(),
            label,
            record: None,
            marks: vec![],
        };
        let mut cited: Vec<(LineId, Location)> = vec![];
        for citation in problem.citations {
            let known = cited.iter().position(|(place, _)| *place == citation.place);
            if known.is_none() && cited.len() < MAX_LOCATIONS {
                let record = texts.get(&citation.place).cloned();
                let location = locate(citation.place, citation.label.clone());
                cited.push((citation.place, Location { record, ..location }));
            }
            if let Some((_, location)) = cited.iter_mut().find(|each| each.0 == citation.place)
                && location.marks.iter().all(|(mark, _)| *mark != citation.mark)
            {
                location.marks.push((citation.mark, citation.label));
            }
        }
        Self {
            rule: problem.rule,
            message: problem.message,
            locations: cited.into_iter().map(|(_, location)| location).collect(),
            history: problem.history.into_iter().map(|(at, words)| locate(at, words)).collect(),
            notes: problem.notes,
        }
    }

    /// As a compiler would put it, with no colour.
    pub fn text(&self) -> String {
        render::diagnostic(self, false)
    }

    /// The same, with colour codes.
    pub fn coloured(&self) -> String {
        render::diagnostic(self, true)
    }
}

impl Report {
    pub(super) fn new(
        protocol: &'static str,
        judgement: Judgement,
        waited: Option<Duration>,
        reader: &mut Reader,
    ) -> Self {
        let Judgement { actions, observations, participants, summary, mut warnings, problem } =
            judgement;
        let verdict = match problem.as_ref().map(|problem| problem.finality) {
            None => Verdict::Valid,
            Some(Finality::Final | Finality::Provisional) => Verdict::Invalid,
            Some(Finality::Incomplete) => Verdict::Incomplete,
        };
        if verdict != Verdict::Invalid {
            warnings.extend(reader.remarks());
        }
        let error = problem.map(|mut problem| {
            if let (Some(last), []) = (reader.last_place(), &*problem.citations) {
                problem = problem.cite(last, Highlight::Record, "the last record read");
            }
            let texts = reader.quote(problem.citations.iter().map(|citation| citation.place));
            Diagnostic::new(problem, reader, &texts)
        });
        Self {
            format: FORMAT,
            protocol,
            verdict,
            actions,
            observations,
            participants,
            logs: (0..reader.logs()).map(|log| reader.name(log)).collect(),
            summary: if verdict == Verdict::Valid { summary } else { vec![] },
            warnings,
            error,
            waited,
        }
    }

    /// What was checked.
    pub fn title(&self) -> String {
        let title = match self.logs.as_slice() {
            [log] => format!("{}, {log}", self.protocol),
            [log, rest @ ..] => format!("{}, {log} and {} more", self.protocol, rest.len()),
            [] => self.protocol.to_owned(),
        };
        crate::text::printable(&title).into_owned()
    }

    /// The verdict, in a sentence.
    pub fn sentence(&self) -> String {
        match (&self.error, self.verdict) {
            (Some(error), Verdict::Incomplete) => {
                format!("The trace is incomplete: {}.", error.message)
            }
            (Some(error), _) => format!("The trace is invalid: {}.", error.message),
            (None, _) if self.warnings.is_empty() => "The trace is valid.".to_owned(),
            (None, _) => format!("The trace is valid, but {}.", self.warnings.join("; and ")),
        }
    }

    /// The sentence, and below it what a valid run did.
    pub(super) fn headline(&self) -> String {
        match self.error {
            Some(_) => self.sentence(),
            None => [&[self.sentence(), self.counts()], &*self.summary].concat().join("\n"),
        }
    }

    /// Scripts match this line, so its nouns stay plural.
    fn counts(&self) -> String {
        let Self { actions, observations, participants, .. } = self;
        format!(
            "replayed {actions} actions and {observations} observations \
             of {participants} participants"
        )
    }

    /// The whole report, with no colour.
    pub fn text(&self) -> String {
        self.render(Diagnostic::text)
    }

    /// The same, with colour codes.
    pub fn coloured(&self) -> String {
        self.render(Diagnostic::coloured)
    }

    fn render(&self, explain: fn(&Diagnostic) -> String) -> String {
        let head = self.error.as_ref().map_or_else(|| self.counts(), |error| explain(error) + "\n");
        let mut lines = vec![head];
        lines.extend(self.summary.iter().map(|line| printable(line).into_owned()));
        lines.extend(self.warnings.iter().map(|line| format!("warning: {}", printable(line))));
        let replayed = match self.actions {
            0 => String::new(),
            actions => format!("; {} agreed with the model", count(actions, "action")),
        };
        match (self.verdict, self.waited.filter(|wait| !wait.is_zero())) {
            (Verdict::Valid, _) => {}
            (Verdict::Invalid, _) => lines.push(format!("the trace is invalid{replayed}")),
            (Verdict::Incomplete, None) => lines.push(format!("the trace is incomplete{replayed}")),
            (Verdict::Incomplete, Some(wait)) => {
                let wait = humantime::format_duration(wait);
                lines.push(format!("the trace is still incomplete after {wait}{replayed}"));
            }
        }
        lines.join("\n") + "\n"
    }
}
