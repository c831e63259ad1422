//! `simulate`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use clap::ArgGroup;
use stepwell_core::Error;
use stepwell_core::sim::{Document, Narration, Output, Seeds, Shard, Sweep};

use crate::console::{Console, Logging, Status};
use crate::reporting::Reporting;
use crate::{App, progress, signals, wasm};

const EXAMPLES: &str = "Examples:
  stepwell simulate --seeds 0..1000
  stepwell simulate --seed 42 --log-level trace
  stepwell simulate --wasm node.wasm --workload broadcast --seeds 0..1000
  stepwell simulate --seeds 0..1000000 --shard 2/8 --format json > shard-2.json";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
#[command(group = ArgGroup::new("which").args(["seed", "seeds", "time"]).required(true).multiple(true))]
pub(crate) struct Arguments {
    /// Run one seed
    #[arg(long, value_name = "N", conflicts_with_all = ["seeds", "time", "shard", "fail_fast"])]
    seed: Option<u64>,
    /// Run the seeds from A up to, and not including, B. With --for, B can be left out
    #[arg(long, value_name = "A..B")]
    seeds: Option<Seeds>,
    /// Start no seed after this long, such as 10m
    #[arg(long = "for", value_name = "DURATION", value_parser = humantime::parse_duration)]
    time: Option<Duration>,
    /// The protocol; by default the first listed below
    #[arg(long, value_name = "NAME")]
    protocol: Option<String>,
    /// The implementation of it; by default the first listed below
    #[arg(long, value_name = "NAME")]
    subject: Option<String>,
    /// Run this WASI program as each node. It speaks Maelstrom's protocol
    #[arg(long, value_name = "FILE", requires = "workload", conflicts_with_all = ["protocol", "subject"])]
    wasm: Option<PathBuf>,
    /// What that program does: echo, broadcast, lin-kv or membership
    #[arg(long, value_name = "NAME", requires = "wasm")]
    workload: Option<String>,
    /// A built-in scenario or a scenario file. Each seed draws what it leaves open
    #[arg(long, value_name = "NAME|FILE", default_value = "swarm")]
    scenario: String,
    /// The cluster's size, in place of the scenario's
    #[arg(long, value_name = "N")]
    nodes: Option<usize>,
    /// Plant a bug
    #[arg(long, value_name = "NAME")]
    bug: Option<String>,
    /// The number of threads; by default one a core
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run only the Kth of N slices of the range, for `merge`
    #[arg(long, value_name = "K/N", conflicts_with_all = ["time", "fail_fast"])]
    shard: Option<Shard>,
    /// Run each seed to its end, and report every property that fails
    #[arg(long)]
    keep_going: bool,
    /// Start no seed after one has failed
    #[arg(long)]
    fail_fast: bool,
    /// Run every seed twice, and not only a few, to check determinism
    #[arg(long)]
    twice: bool,
    /// Keep failures as they were found
    #[arg(long)]
    no_shrink: bool,
    /// The folder for repro files
    #[arg(long, value_name = "DIR", default_value = "stepwell-out")]
    out: PathBuf,
    #[command(flatten)]
    extras: Extras,
}

/// The options that `simulate` and `replay` share.
#[derive(clap::Args)]
pub(crate) struct Extras {
    /// Count the failures of this rule or property, but let them pass; may be repeated
    #[arg(long, value_name = "RULE")]
    pub(crate) expect: Vec<String>,
    /// Which steps a story tells
    #[arg(long, value_enum, value_name = "STEPS", default_value = "main")]
    story: Story,
    /// Write each node's log to this folder; for a range, to a folder in it for each seed
    #[arg(long, value_name = "DIR")]
    emit_logs: Option<PathBuf>,
    #[command(flatten)]
    pub(crate) logging: Logging,
    #[command(flatten)]
    pub(crate) reporting: Reporting,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Story {
    /// Those that led to a failure, or the main events of one seed
    Main,
    /// Every step, with every log line
    All,
}

impl Extras {
    pub(crate) fn output(&self) -> Output {
        let record = self.reporting.html.is_some();
        let story = match self.story {
            Story::Main => Narration::Brief,
            Story::All => Narration::All,
        };
        Output { trace: self.logging.is_on(), logs: self.emit_logs.clone(), record, story }
    }
}

impl Arguments {
    pub(crate) fn run(self, app: &App, console: &mut Console<'_>) -> Result<Status, Error> {
        let module = self.wasm.as_ref().zip(self.workload.as_ref());
        let module = module.map(|(path, workload)| wasm::load(path, workload)).transpose()?;
        let built_in = || app.find(self.protocol.as_deref(), self.subject.as_deref());
        let protocol = module.as_ref().map_or_else(built_in, Ok)?;
        let sweep = Sweep {
            shard: self.shard,
            scenario: Document::scenario(protocol.catalog(), &self.scenario)?,
            nodes: self.nodes,
            bug: self.bug.as_deref(),
            expect: self.extras.expect.clone(),
            jobs: self.jobs,
            keep_going: self.keep_going,
            fail_fast: self.fail_fast,
            time: self.time,
            twice: self.twice,
            shrink: !self.no_shrink,
            out: Some(self.out.clone()),
            output: self.extras.output(),
            interrupt: console.owns_process.then(signals::interrupt),
            ..Sweep::new(self.range().map_err(Error::Input)?)
        };
        let simulated = {
            let bar = progress::bar(sweep.slice()?, console.owns_process && !sweep.output.trace);
            let shown = !bar.is_hidden();
            let progress = &|| {
                if shown {
                    bar.inc(1);
                }
            };
            self.extras.logging.around(|| protocol.sweep(&Sweep { progress, ..sweep }))?
        };
        self.extras.reporting.simulation(app, console, simulated, None)
    }

    fn range(&self) -> Result<Seeds, String> {
        match (self.seed, self.seeds, self.time) {
            (_, _, Some(Duration::ZERO)) => Err("--for needs a time above zero".to_owned()),
            (Some(seed), ..) => Seeds::one(seed),
            (_, Some(seeds), None) if seeds.is_endless() => {
                Err(format!("the range {seeds} has no end: give it one, or add --for"))
            }
            (_, seeds, _) => seeds.map_or(Seeds::new(0, u64::MAX), Ok),
        }
    }
}
