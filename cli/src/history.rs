//! `check-history`.

use std::io;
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
        let (history, name) = match self.path.to_string_lossy() {
            name if name == "-" => {
                let name = "standard input";
                (history::read_from(io::stdin().lock(), name.as_ref())?, name.into())
            }
            name => (history::read(&self.path)?, name),
        };
        let verdict =
            self.max_steps.map_or_else(|| history.check(), |steps| history.check_within(steps));
        self.reporting.deliver(console, &history.report(&verdict, &name))
    }
}
