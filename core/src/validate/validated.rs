//! The verdict on a run's logs.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;

use super::{Diagnostic, render};
use crate::logs::{Highlight, Reader};
use crate::report::coverage::{self, Coverages};
use crate::report::kinds::Kinds;
use crate::report::{Case, PropertyStatus, Report, Verdict};
use crate::run::Run;
use crate::text::{count, list};
use crate::trace::{Finality, Problem};

/// The version of the JSON report.
const FORMAT: u32 = 1;
const VALID: &str = "the trace is valid";

/// The verdict on a run's logs. It serializes as the JSON report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Validated {
    pub(super) format: u32,
    /// The protocol.
    pub protocol: &'static str,
    /// The verdict.
    #[serde(serialize_with = "Verdict::of_logs")]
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
    /// What a valid run showed of each property.
    #[serde(skip_serializing_if = "Coverages::is_empty")]
    pub properties: Coverages,
    /// The kinds of transition that a valid run exercised and, if asked for, those that it missed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) coverage: Option<Kinds>,
    /// Why the run is not valid.
    #[serde(skip)]
    pub problem: Option<Problem>,
    /// That problem with its lines named and quoted, if the records came from logs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Diagnostic>,
    /// The steps, if they were asked for.
    #[serde(skip)]
    pub run: Option<Run>,
    /// How long was waited in vain.
    #[serde(skip)]
    pub(super) waited: Option<Duration>,
}

impl Validated {
    /// Gives the verdict of a replay.
    pub(crate) fn conclude(mut self, protocol: &'static str) -> Self {
        let verdict = match self.problem.as_ref().map(|problem| problem.finality) {
            None => Verdict::Pass,
            Some(Finality::Final | Finality::Provisional) => Verdict::Fail,
            Some(Finality::Incomplete) => Verdict::Incomplete,
        };
        match verdict {
            Verdict::Pass => self.summary.extend(judged(&self.properties)),
            // Nothing can be said to have held in a run that was not replayed to its end.
            _ => (self.summary, self.properties, self.coverage) = Default::default(),
        }
        Self { format: FORMAT, protocol, verdict, ..self }
    }

    /// Adds what only the reader of the logs knows: their names, and the lines at fault.
    pub(super) fn locate(mut self, reader: &mut Reader) -> Self {
        if self.verdict != Verdict::Fail {
            self.warnings.extend(reader.remarks());
        }
        let error = self.problem.clone().map(|mut problem| {
            if let (Some(last), []) = (reader.last_line(), &*problem.citations) {
                problem = problem.cite(last, Highlight::Record, "the last record read");
            }
            Diagnostic::new(problem, reader)
        });
        Self { logs: (0..reader.logs()).map(|log| reader.name(log)).collect(), error, ..self }
    }

    /// The report on it.
    pub fn report(mut self) -> Report {
        let title = match self.logs.as_slice() {
            [log] => format!("{}, {log}", self.protocol),
            [log, rest @ ..] => format!("{}, {log} and {} more", self.protocol, rest.len()),
            [] => self.protocol.to_owned(),
        };
        let (suite, warnings) =
            (format!("validate-trace.{}", self.protocol), self.warnings.clone());
        let mut report =
            Report { suite, title, verdict: self.verdict, warnings, ..Report::new(&self) };
        let unlocated = || self.problem.as_ref().map(Diagnostic::unlocated);
        match &self.error.clone().or_else(unlocated) {
            Some(error) => self.rejected(error, &mut report),
            None => self.accepted(&mut report),
        }
        let (title, verdict) = (report.title.clone(), report.headline.clone());
        report.runs.extend(self.run.take().map(|run| Run { title, verdict, ..run }));
        report
    }

    fn accepted(&self, report: &mut Report) {
        // Scripts match this line, so its nouns stay plural.
        let Self { actions, observations, participants, .. } = self;
        let counts = format!(
            "replayed {actions} actions and {observations} observations of {participants} participants"
        );
        report.summary = [&[counts], &*self.summary].concat();
        report.headline = format!("The trace is valid.\n{}", report.summary.join("\n"));
        report.summary.extend(self.coverage.iter().flat_map(Kinds::lines));
        report.cases = [Case::Passed(VALID.to_owned())]
            .into_iter()
            .chain(coverage::cases(&self.properties))
            .collect();
    }

    fn rejected(&self, error: &Diagnostic, report: &mut Report) {
        let word = if self.verdict == Verdict::Fail { "invalid" } else { "incomplete" };
        report.headline = format!("The trace is {word}: {}.", error.message);
        report.cases = vec![Case::Failed {
            name: VALID.to_owned(),
            message: report.headline.clone(),
            explanation: render::diagnostic(error, false),
            coloured: Some(render::diagnostic(error, true)),
        }];
        let state = match self
            .waited
            .filter(|wait| !wait.is_zero() && self.verdict != Verdict::Fail)
        {
            Some(wait) => format!("still incomplete after {}", humantime::format_duration(wait)),
            None => word.to_owned(),
        };
        let agreed = match self.actions {
            0 => String::new(),
            actions => format!("; {} agreed with the model", count(actions, "action")),
        };
        report.closing = Some(format!("the trace is {state}{agreed}"));
    }
}

/// The properties that held, and then the others by their reason.
fn judged(properties: &Coverages) -> Vec<String> {
    let held = properties.iter().filter(|(_, coverage)| coverage.status == PropertyStatus::Held);
    let (happened, held): (Vec<_>, Vec<_>) = held.partition(|(_, coverage)| coverage.sometimes);
    let mut lines = vec![];
    for (status, group) in [("held", held), ("happened", happened)] {
        let often = group
            .iter()
            .map(|(name, it)| format!("{name} ({})", count(it.exercised.times, "time")));
        lines.extend((!group.is_empty()).then(|| format!("{status}: {}", list(often))));
    }
    let mut skipped = BTreeMap::<_, Vec<_>>::new();
    for (name, coverage) in properties.iter() {
        coverage.skipped().into_iter().for_each(|why| skipped.entry(why).or_default().push(name));
    }
    let line = |((status, reason), names)| format!("{status}: {}, since {reason}", list(names));
    lines.extend(skipped.into_iter().map(line));
    lines
}
