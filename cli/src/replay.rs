//! `replay`.

use std::path::PathBuf;

use stepwell_core::Error;
use stepwell_core::sim::{Document, ReproTarget, Reproduce};

use crate::console::{Console, Status};
use crate::simulate::Extras;
use crate::{App, wasm};

const EXAMPLES: &str = "Examples:
  stepwell replay stepwell-out/failure.toml
  stepwell replay stepwell-out/failure.toml --story all
  stepwell replay stepwell-out/failure.toml --html run.html";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A repro file that `simulate` or `explore` wrote
    repro: PathBuf,
    /// Leave out the planted bug that the file names
    #[arg(long)]
    no_bug: bool,
    /// Run this WASI program, in place of the one that the file names
    #[arg(long, value_name = "FILE")]
    wasm: Option<PathBuf>,
    #[command(flatten)]
    extras: Extras,
}

impl Arguments {
    pub(crate) fn run(self, app: &App, console: &mut Console<'_>) -> Result<Status, Error> {
        let repro = Document::read(&self.repro)?;
        let ReproTarget { protocol, subject, program, is_path } = repro.repro_target()?;
        let module = wasm::for_repro(&self.repro, &protocol, program, self.wasm.as_deref())?;
        let built_in = || app.find(Some(&protocol), Some(&subject));
        let protocol = module.as_ref().map_or_else(built_in, Ok)?;
        let options = Reproduce {
            without_bug: self.no_bug,
            expect: self.extras.expect.clone(),
            output: self.extras.output(),
        };
        if is_path {
            let report = protocol.reproduce_path(&repro, &options)?.report(|_| None);
            return self.extras.reporting.deliver(console, &report);
        }
        let simulated = self.extras.logging.around(|| protocol.reproduce(&repro, &options))?;
        self.extras.reporting.simulation(app, console, simulated, self.wasm.as_deref())
    }
}
