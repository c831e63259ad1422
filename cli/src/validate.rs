//! `validate-trace`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use stepwell_core::Error;
use stepwell_core::html::Page;
use stepwell_core::validate::{Report, Validated, Validation, Verdict};

use crate::App;
use crate::console::{Console, Logging, Status};
use crate::junit::{self, Outcome};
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
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    reporting: Reporting,
}

impl Arguments {
    pub(crate) fn run(self, app: &App, console: &mut Console<'_>) -> Result<Status, Error> {
        self.reporting.prepare()?;
        let mut trace = app.find_validator(self.protocol.as_deref())?;
        let validation = Validation {
            paths: self.paths,
            participants: self.participants.map(NonZeroUsize::get),
            wait: Duration::from_millis(self.wait_ms),
            record: self.reporting.html.is_some(),
        };
        let Validated { mut report, run } = self.logging.around(|| validation.run(&mut *trace))?;
        if let (Verdict::Incomplete, 0, Some(error)) =
            (report.verdict, report.participants, &mut report.error)
        {
            error.notes.extend(app.other_protocols(report.protocol));
        }
        let page = || {
            let summary = if report.error.is_some() { report.text() } else { String::new() };
            Page { summary, ..run.unwrap_or_default().into() }
        };
        let verdict = self.reporting.format.render(&report, || report.coloured());
        self.reporting.deliver(console, &verdict, || junit_of(&report), page)?;
        Ok(if report.verdict == Verdict::Valid { Status::Passed } else { Status::Failed })
    }
}

fn junit_of(report: &Report) -> String {
    let text = report.text();
    let outcome = match report.verdict {
        Verdict::Valid => Outcome::Passed,
        Verdict::Invalid | Verdict::Incomplete => Outcome::Failed(report.sentence(), text.clone()),
    };
    junit::render(&report.title(), vec![("the trace is valid".to_owned(), outcome)], &text)
}
