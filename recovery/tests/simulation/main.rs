//! The recovery protocol under the simulator, and its emitted logs under the validator.

#[cfg(feature = "bugs")]
mod bugs;
mod logs;
mod sweeps;

use std::num::NonZeroUsize;
use std::ops::Range;

use stepwell_core::sim::{Document, Output, Seeds, Summary, Sweep};
use stepwell_core::validate::{Validated, Validation};
use stepwell_recovery::recovery;
use tempfile::TempDir;

/// A sweep of a built-in scenario, or of the text of a scenario file.
fn sweep(scenario: &str, seeds: Range<u64>) -> Sweep<'static> {
    let scenario = match scenario.contains('=') {
        true => Document::new("inline", scenario),
        false => Document::scenario(recovery().catalog(), scenario).unwrap(),
    };
    let seeds = Seeds::new(seeds.start, seeds.end).unwrap();
    Sweep { scenario, jobs: Some(NonZeroUsize::MIN), ..Sweep::new(seeds) }
}

fn run(sweep: &Sweep<'_>) -> Summary {
    recovery().sweep(sweep).unwrap()
}

/// One run to its end, and its logs.
struct Emitted {
    report: Summary,
    folder: TempDir,
}

impl Emitted {
    fn new(scenario: &str, seed: u64, bug: Option<&str>) -> Self {
        let folder = TempDir::new().unwrap();
        let output = Output { logs: Some(folder.path().into()), ..Output::default() };
        let one = sweep(scenario, seed..seed + 1);
        Self { report: run(&Sweep { bug, output, keep_going: true, shrink: false, ..one }), folder }
    }

    fn is(&self, counter: &str) -> bool {
        self.report.counters[counter] > 0
    }

    /// The verdict on its logs, unless no node started.
    fn validate(&self) -> Option<Validated> {
        let participants =
            Some(self.folder.path().read_dir().unwrap().count()).filter(|&n| n > 0)?;
        let validation = Validation::of([self.folder.path()]);
        let validation = Validation { participants: Some(participants), ..validation };
        Some(recovery().validate_logs(&validation).unwrap())
    }
}

/// `usual`, unless `RECOVERY_SEEDS` asks for a longer test.
fn seeds(usual: u64) -> Range<u64> {
    0..std::env::var("RECOVERY_SEEDS").map_or(usual, |count| count.parse().unwrap())
}
