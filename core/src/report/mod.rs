//! What any command found, and its renderings: text, JSON and a page.

pub(crate) mod coverage;
pub(crate) mod kinds;
mod page;

use std::fmt::Write;

use serde::{Deserialize, Serialize};

pub use self::coverage::{Coverage, Frequency, PropertyStatus};
use crate::run::Run;
use crate::text::{is_terminal_control, printable, printable_lines};

/// The start of a title: what was run.
pub(crate) fn target(protocol: &str, subject: &str, bug: Option<&str>) -> String {
    let subject = if subject == protocol { String::new() } else { format!(" ({subject})") };
    let bug = bug.map(|bug| format!(" with bug {bug}")).unwrap_or_default();
    format!("{protocol}{subject}{bug}")
}

/// The verdict on a job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// All of it was checked, and nothing failed.
    Pass,
    /// A property or a rule failed.
    Fail,
    /// Logs are not a whole run, although more lines could make them one.
    Incomplete,
    /// Nothing failed, but the job was interrupted, reached a limit or tested nothing.
    #[default]
    Unfinished,
}

impl Verdict {
    /// Serializes it as reports on logs spell it.
    pub(crate) fn of_logs<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Pass => serializer.serialize_str("valid"),
            Self::Fail => serializer.serialize_str("invalid"),
            other => other.serialize(serializer),
        }
    }
}

/// What a job found. A driver fills it in, and every form of output is rendered from it.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Names the job the same way whatever its seeds or paths, for the history of a CI server.
    pub suite: String,
    /// What was checked: the protocol, and the seeds or the logs.
    pub title: String,
    /// The verdict.
    pub verdict: Verdict,
    /// The verdict in a sentence. Any further lines stand below it on the page.
    pub headline: String,
    /// The first lines of the text.
    pub opening: Vec<String>,
    /// Tables, each with a heading and rows of a name and a value.
    pub tables: Vec<(&'static str, Vec<(String, String)>)>,
    /// What became of each property or check.
    pub cases: Vec<Case>,
    /// What else happened, a line each.
    pub summary: Vec<String>,
    /// What a user must be told, whatever the verdict.
    pub warnings: Vec<String>,
    /// The last line of the text, if it has one after those.
    pub closing: Option<String>,
    /// The runs that the page draws.
    pub runs: Vec<Run>,
    pub(crate) json: String,
}

/// What became of one property or check.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Case {
    /// The one of this name held.
    Passed(String),
    /// The one of this name was not judged, for this reason.
    Skipped(String, String),
    /// The one of this name could not be finished, for this reason.
    Unfinished(String, String),
    /// It failed.
    Failed {
        /// Its name.
        name: String,
        /// What went wrong, in a sentence.
        message: String,
        /// The whole explanation, with no control character but line ends.
        explanation: String,
        /// The same with colour codes, if it has colours.
        coloured: Option<String>,
    },
}

impl Case {
    pub(crate) fn failed(name: &str, message: &str, explanation: &str) -> Self {
        let explanation = printable_lines(explanation.trim_end());
        Self::Failed {
            name: name.to_owned(),
            message: message.to_owned(),
            explanation,
            coloured: None,
        }
    }
}

impl Report {
    /// An empty report, whose JSON is `data` in the stored format of its driver.
    pub(crate) fn new(data: &impl Serialize) -> Self {
        let json = serde_json::to_string_pretty(data).expect("a report is plain data");
        Self { json, ..Self::default() }
    }

    /// As JSON.
    pub fn json(&self) -> String {
        // JSON lets these stand raw, and a terminal would act on them.
        let mut json = String::with_capacity(self.json.len() + 1);
        for c in self.json.chars().chain(['\n']) {
            match c != '\n' && is_terminal_control(c) {
                true => json += &format!("\\u{:04x}", u32::from(c)),
                false => json.push(c),
            }
        }
        json
    }

    /// As text, with the verdict last.
    pub fn text(&self) -> String {
        self.paragraphs(false)
    }

    /// The same, with colour codes.
    pub fn coloured(&self) -> String {
        self.paragraphs(true)
    }

    fn paragraphs(&self, colour: bool) -> String {
        let lines =
            |lines: &[String]| Vec::from_iter(lines.iter().map(|it| printable(it))).join("\n");
        let mut paragraphs = vec![lines(&self.opening)];
        let names = self.tables.iter().flat_map(|(_, rows)| rows).map(|(name, _)| name.len());
        let width = names.max().unwrap_or(0).min(40);
        for (heading, rows) in self.tables.iter().filter(|(_, rows)| !rows.is_empty()) {
            let mut table = (*heading).to_owned();
            for (name, value) in rows {
                let _ = write!(table, "\n  {:width$}  {}", printable(name), printable(value));
            }
            paragraphs.push(table);
        }
        for case in &self.cases {
            if let Case::Failed { explanation, coloured, .. } = case {
                paragraphs
                    .push(coloured.as_ref().filter(|_| colour).unwrap_or(explanation).clone());
            }
        }
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}"));
        let last = self.summary.iter().cloned().chain(warnings).chain(self.closing.clone());
        paragraphs.push(lines(&Vec::from_iter(last)));
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        paragraphs.join("\n\n") + "\n"
    }
}
