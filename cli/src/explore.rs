//! `explore`.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use stepwell_core::Error;
use stepwell_core::explore::Search;
use stepwell_core::sim::Document;

use crate::console::{Console, Status};
use crate::reporting::Reporting;
use crate::{App, progress, signals};

const EXAMPLES: &str = "Examples:
  stepwell explore --nodes 3
  stepwell explore --nodes 3 --restarts 1 --html path.html
  stepwell explore --nodes 4 --max-states 10000000 --format json";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// The protocol; by default the first that can be explored
    #[arg(long, value_name = "NAME")]
    protocol: Option<String>,
    /// The implementation of it; by default the first listed below
    #[arg(long, value_name = "NAME")]
    subject: Option<String>,
    /// A built-in scenario or a scenario file, for its size, settings and exclusions
    #[arg(long, value_name = "NAME|FILE")]
    scenario: Option<String>,
    /// The cluster's size, in place of the scenario's; by default 3
    #[arg(long, value_name = "N")]
    nodes: Option<usize>,
    /// How many times in all a node may crash or leave; at least --restarts
    #[arg(long, value_name = "N", default_value_t = 0)]
    crashes: u32,
    /// How many times in all a node may start again
    #[arg(long, value_name = "N", default_value_t = 0)]
    restarts: u32,
    /// How many times in all a connection may break, on ordered links
    #[arg(long, value_name = "N", default_value_t = Search::default().breaks)]
    breaks: u32,
    /// How many requests clients make, if the protocol has any
    #[arg(long, value_name = "N", default_value_t = Search::default().operations)]
    operations: u32,
    /// How many packets may be in flight on a link, apart from retries and duplicates
    #[arg(long, value_name = "N")]
    in_flight: Option<NonZeroUsize>,
    /// Plant a bug
    #[arg(long, value_name = "NAME")]
    bug: Option<String>,
    /// Search on past the failures of this rule or property, and let them pass; may be repeated
    #[arg(long, value_name = "RULE")]
    expect: Vec<String>,
    /// The number of threads; by default one a core
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// End the search as unfinished if there are more states
    #[arg(long, value_name = "N")]
    max_states: Option<NonZeroU64>,
    /// The same for memory; by default 8192, or three quarters of the machine's
    #[arg(long, value_name = "MIB")]
    max_memory: Option<NonZeroU64>,
    /// The folder for repro files
    #[arg(long, value_name = "DIR", default_value = "stepwell-out")]
    out: PathBuf,
    #[command(flatten)]
    reporting: Reporting,
}

impl Arguments {
    pub(crate) fn run(self, app: &App, console: &mut Console<'_>) -> Result<Status, Error> {
        let explorable = app.protocols.iter().find(|protocol| protocol.is_explorable());
        let name = self.protocol.as_deref().or(explorable.map(|it| it.catalog().protocol));
        let protocol = app.find(name, self.subject.as_deref())?;
        let scenario = self.scenario.map(|name| Document::scenario(protocol.catalog(), &name));
        let explored = {
            let (bar, default) = (progress::states(console.owns_process), Search::default());
            protocol.search(&Search {
                nodes: self.nodes,
                scenario: scenario.transpose()?.unwrap_or(default.scenario),
                bug: self.bug.as_deref(),
                crashes: self.crashes,
                restarts: self.restarts,
                breaks: self.breaks,
                operations: self.operations,
                in_flight: self.in_flight.map(NonZeroUsize::get),
                expect: self.expect.clone(),
                max_states: self.max_states.map(NonZeroU64::get),
                max_memory: self
                    .max_memory
                    .map_or(default.max_memory, |mib| mib.get().saturating_mul(1 << 20)),
                jobs: self.jobs,
                out: Some(self.out),
                interrupt: console.owns_process.then(signals::interrupt),
                progress: &|states, depth| {
                    bar.set_position(states);
                    bar.set_message(depth.to_string());
                },
                ..default
            })?
        };
        let report = explored.report(|path| app.replay_command(path, &self.expect));
        let status = self.reporting.deliver(console, &report)?;
        explored.errors.into_iter().next().map_or(Ok(status), |error| Err(Error::Input(error)))
    }
}
