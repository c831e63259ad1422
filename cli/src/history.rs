//! `check-history`.

use std::path::PathBuf;

use stepwell_core::{Error, history};

use crate::console::{Console, Status};
use crate::reporting::Reporting;

const EXAMPLES: &str = "Examples:
  stepwell check-history history.jsonl
  xzcat history.jsonl.xz | stepwell check-history - --junit history.xml";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// JSON lines with process, type, f, key and value, or - for standard input
    #[arg(value_name = "FILE")]
    path: PathBuf,
    /// Give up after this many steps; by default a billion, and 20,000 for each operation
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
    #[command(flatten)]
    reporting: Reporting,
}

impl Arguments {
    pub(crate) fn run(self, console: &mut Console<'_>) -> Result<Status, Error> {
        self.reporting.deliver(console, &history::check_file(&self.path, self.max_steps)?)
    }
}
