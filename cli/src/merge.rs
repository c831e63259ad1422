//! `merge`.

use std::path::PathBuf;

use stepwell_core::Error;
use stepwell_core::sim::{Document, Summary};

use crate::App;
use crate::console::{Console, Status};
use crate::reporting::Reporting;

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Examples:\n  stepwell merge shard-*.json --junit sweep.xml")]
pub(crate) struct Arguments {
    /// The output of `simulate --shard K/N --format json`, one file for each K
    #[arg(required = true, value_name = "REPORT")]
    reports: Vec<PathBuf>,
    #[command(flatten)]
    reporting: Reporting,
}

impl Arguments {
    pub(crate) fn run(self, app: &App, console: &mut Console<'_>) -> Result<Status, Error> {
        let summary = Summary::merge(self.reports.iter().map(|path| Document::read(path)))?;
        self.reporting.simulation(app, console, summary, None)
    }
}
