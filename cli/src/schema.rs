//! `check-schema`.

use std::path::PathBuf;

use stepwell_core::Error;
use stepwell_core::validate::check_schema;

use crate::App;
use crate::console::{Console, Status};
use crate::reporting::Reporting;

const EXAMPLES: &str = "Examples:
  stepwell check-schema workspace/*/out
  stepwell check-schema --print > record.schema.json";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A log, which may be gzipped; a directory of them; or - for standard input
    #[arg(value_name = "PATH", required_unless_present = "print")]
    paths: Vec<PathBuf>,
    /// The protocol; by default the first listed below
    #[arg(long, value_name = "NAME")]
    protocol: Option<String>,
    /// Print the JSON Schema of a record
    #[arg(long, visible_alias = "print-schema", conflicts_with_all = ["paths", "junit", "html"])]
    print: bool,
    #[command(flatten)]
    reporting: Reporting,
}

impl Arguments {
    pub(crate) fn run(self, app: &App, console: &mut Console<'_>) -> Result<Status, Error> {
        let (_, format) = app.find_logs(self.protocol.as_deref())?;
        if let Some(schema) = format.schema.filter(|_| self.print) {
            return console.print(schema).map(|()| Status::Passed);
        }
        let hints = app.other_protocols(format.protocol).collect();
        self.reporting.deliver(console, &check_schema(format, &self.paths, hints)?)
    }
}
