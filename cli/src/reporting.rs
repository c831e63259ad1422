//! The forms in which a verdict is given.

use std::path::PathBuf;

use serde::Serialize;
use stepwell_core::html::Page;
use stepwell_core::sim::{Failure, Simulated, Verdict};
use stepwell_core::{Error, text};

use crate::console::{Console, Status};
use crate::{App, junit, report_files};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Format {
    /// `report` as JSON, or else `text`.
    pub(crate) fn render(self, report: &impl Serialize, text: impl FnOnce() -> String) -> String {
        if self == Self::Text {
            return text();
        }
        let json = serde_json::to_string_pretty(report).expect("a report is plain data");
        // JSON lets these stand raw, and a terminal would act on them.
        let acts = |c: char| c != '\n' && text::is_active(c);
        let escape = |c| if acts(c) { format!("\\u{:04x}", c as u32) } else { String::from(c) };
        (if json.contains(acts) { json.chars().map(escape).collect() } else { json }) + "\n"
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub(crate) struct Reporting {
    /// What to print on standard output
    #[arg(long, value_enum, default_value = "text")]
    pub(crate) format: Format,
    /// Also write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write a self-contained page that shows the run to this file
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,
}

impl Reporting {
    /// Prints the verdict and writes the files asked for. One that fails does not stop the others.
    pub(crate) fn deliver(
        &self,
        console: &mut Console<'_>,
        verdict: &str,
        junit: impl FnOnce() -> String,
        page: impl FnOnce() -> Page,
    ) -> Result<(), Error> {
        let printed = console.print(verdict);
        let junit = self.junit.as_ref().map(|path| report_files::write(path, &junit()));
        let html = self.html.as_ref().map(|path| report_files::write(path, &page().render()));
        printed.and(junit.unwrap_or(Ok(()))).and(html.unwrap_or(Ok(())))
    }

    /// Gives the verdict of a sweep, a replay or a merge.
    pub(crate) fn simulation(
        &self,
        app: &App,
        console: &mut Console<'_>,
        Simulated { report, runs, errors }: Simulated,
    ) -> Result<Status, Error> {
        let again = |failure: &Failure| {
            let path = failure.repro.as_ref().filter(|_| report.replay.is_none())?;
            Some(format!("{} replay {}", app.name, shlex::try_quote(path).ok()?))
        };
        let page = || {
            let mut page = Page {
                title: report.title(),
                passed: report.verdict == Verdict::Pass,
                unfinished: report.verdict == Verdict::Unfinished,
                verdict: report.sentence(),
                summary: report.text(&again),
                runs,
            };
            match (page.runs.as_slice(), report.job.range.count()) {
                ([run], 1) if !page.unfinished => {
                    (page.verdict, page.summary) = (run.verdict.clone(), String::new());
                }
                ([], _) if report.failures.iter().any(|failure| failure.repro.is_some()) => {
                    page.verdict +=
                        "\nReports hold no steps. `replay REPRO --html FILE` draws them.";
                }
                _ => {}
            }
            page
        };
        let verdict = self.format.render(&report, || report.text(&again));
        self.deliver(console, &verdict, || junit::of_simulation(&report), page)?;
        match (errors.into_iter().next(), report.verdict) {
            (Some(error), _) => Err(error),
            (None, Verdict::Pass) => Ok(Status::Passed),
            (None, Verdict::Fail) => Ok(Status::Failed),
            (None, Verdict::Unfinished) => Ok(Status::Error),
        }
    }
}
