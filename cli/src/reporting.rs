//! The forms in which a verdict is given.

use std::path::{Path, PathBuf};

use stepwell_core::Error;
use stepwell_core::report::{Report, Verdict};
use stepwell_core::sim::Summary;

use crate::console::{Console, Status};
use crate::{App, junit, report_files};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub(crate) struct Reporting {
    /// What to print on standard output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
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
        report: &Report,
    ) -> Result<Status, Error> {
        let printed = console.print(&match self.format {
            Format::Text => report.coloured(),
            Format::Json => report.json(),
        });
        let junit =
            self.junit.as_ref().map(|path| report_files::write(path, &junit::render(report)));
        let html = self.html.as_ref().map(|path| report_files::write(path, &report.page()));
        printed.and(junit.unwrap_or(Ok(()))).and(html.unwrap_or(Ok(())))?;
        Ok(match report.verdict {
            Verdict::Pass => Status::Passed,
            Verdict::Fail | Verdict::Incomplete => Status::Failed,
            Verdict::Unfinished => Status::Error,
        })
    }

    /// Gives the verdict of a sweep, a repro or a merge, and then any error that it survived.
    /// `rebuilt` is the module that ran in place of a repro's own.
    pub(crate) fn simulation(
        &self,
        app: &App,
        console: &mut Console<'_>,
        summary: Summary,
        rebuilt: Option<&Path>,
    ) -> Result<Status, Error> {
        let again = |path: &str, expect: &[String]| {
            let command = app.replay_command(path, expect)?;
            let Some(module) = rebuilt else { return Some(command) };
            Some(format!("{command} --wasm {}", shlex::try_quote(module.to_str()?).ok()?))
        };
        let error = summary.errors.first().cloned().map(Error::Input);
        let status = self.deliver(console, &summary.report(again))?;
        error.map_or(Ok(status), Err)
    }
}
