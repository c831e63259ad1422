//! `validate-trace`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use stepwell_core::Error;
use stepwell_core::report::Verdict;
use stepwell_core::validate::Validation;

use crate::App;
use crate::console::{Console, Logging, Status};
use crate::reporting::Reporting;

const EXAMPLES: &str = "Examples:
  stepwell validate-trace --participants 3 workspace/*/out
  stepwell validate-trace --wait-ms 0 --html run.html logs/
  docker compose logs | stepwell validate-trace -";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A log, which may be gzipped; a directory of them; or - for standard input
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// The protocol; by default the first listed below
    #[arg(long, value_name = "NAME")]
    protocol: Option<String>,
    /// How many nodes took part; by default those that the records name
    #[arg(long, value_name = "N")]
    participants: Option<NonZeroUsize>,
    /// How long to wait for an incomplete run to be completed
    #[arg(long, value_name = "N", default_value_t = 20_000)]
    wait_ms: u64,
    /// Also list the kinds of transition that a valid run did not exercise, and the way to each
    #[arg(long)]
    coverage: bool,
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    reporting: Reporting,
}

impl Arguments {
    pub(crate) fn run(self, app: &App, console: &mut Console<'_>) -> Result<Status, Error> {
        let (protocol, _) = app.find_logs(self.protocol.as_deref())?;
        let validation = Validation {
            paths: self.paths,
            participants: self.participants.map(NonZeroUsize::get),
            wait: Duration::from_millis(self.wait_ms),
            record: self.reporting.html.is_some(),
            coverage: self.coverage,
        };
        let mut validated = self.logging.around(|| protocol.validate_logs(&validation))?;
        if let (Verdict::Incomplete, 0, Some(error)) =
            (validated.verdict, validated.participants, &mut validated.error)
        {
            error.notes.extend(app.other_protocols(validated.protocol));
        }
        self.reporting.deliver(console, &validated.report())
    }
}
