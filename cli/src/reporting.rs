//! The forms in which a verdict is given.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use stepwell_core::report::{Report, Verdict};
use stepwell_core::sim::Simulated;
use stepwell_core::{Error, files};

use crate::console::{Console, Status};
use crate::{App, junit};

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

/// Removes the report of an earlier job, which must not pass for this one's. Any other file is
/// refused: after `--junit *.out`, it is a log.
pub(crate) fn vacate(path: &Path) -> Result<(), Error> {
    if !fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_file()) {
        return Ok(());
    }
    let mut start = vec![];
    let read = File::open(path).and_then(|file| file.take(5).read_to_end(&mut start));
    read.map_err(Error::io(path))?;
    if !matches!(&*start.to_ascii_lowercase(), b"" | b"<?xml" | b"<!doc") {
        let path = path.display();
        return Err(Error::Input(format!(
            "{path} is not an earlier report, so it is not replaced"
        )));
    }
    fs::remove_file(path).map_err(Error::io(path))
}

impl Reporting {
    /// Is called before the job begins.
    pub(crate) fn prepare(&self) -> Result<(), Error> {
        if let Some(both) = self.junit.as_ref().filter(|_| self.junit == self.html) {
            return Err(Error::Input(format!("--junit and --html both name {}", both.display())));
        }
        self.junit.iter().chain(&self.html).try_for_each(|path| vacate(path))
    }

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
            self.junit.as_ref().map(|path| files::write(path, junit::render(report).as_bytes()));
        let html = self.html.as_ref().map(|path| files::write(path, report.page().as_bytes()));
        printed.and(junit.unwrap_or(Ok(()))).and(html.unwrap_or(Ok(())))?;
        Ok(match report.verdict {
            Verdict::Pass => Status::Passed,
            Verdict::Fail | Verdict::Incomplete => Status::Failed,
            Verdict::Unfinished => Status::Error,
        })
    }

    /// Gives the verdict of a sweep, a repro or a merge, and then any error that it survived.
    pub(crate) fn simulation(
        &self,
        app: &App,
        console: &mut Console<'_>,
        mut simulated: Simulated,
    ) -> Result<Status, Error> {
        let again =
            |path: &str| Some(format!("{} replay {}", app.name, shlex::try_quote(path).ok()?));
        let error = simulated.errors.drain(..).next();
        let status = self.deliver(console, &simulated.report(again))?;
        error.map_or(Ok(status), Err)
    }
}
