//! The checkers, on subjects other than our node as it is: correct ones pass, and broken ones fail.

mod broken;
mod declarations;
mod designs;
mod heartbeat;
mod textbook;
mod variant;

use std::num::NonZeroUsize;

use stepwell_core::report::Verdict;
use stepwell_core::sim::{Document, Nodes, Seeds, Simulation, Summary, Sweep};
use stepwell_swim::{SimulatedSwim, Subject};

/// A subject, with its definition.
trait Tested: Subject {
    fn protocol() -> Simulation<Nodes<Self>>;
}

impl Tested for SimulatedSwim {
    fn protocol() -> Simulation<Nodes<Self>> {
        stepwell_swim::swim()
    }
}

/// A sweep of `S`, in a built-in scenario or one given as text.
fn sweep<S: Tested>(scenario: &str, seeds: u64, adjust: impl Fn(Sweep) -> Sweep) -> Summary {
    let protocol = S::protocol();
    let scenario = match scenario.contains('=') {
        true => Document::new("inline", scenario),
        false => Document::scenario(protocol.catalog(), scenario).unwrap(),
    };
    let sweep = Sweep { scenario, shrink: false, ..Sweep::new(Seeds::new(0, seeds).unwrap()) };
    protocol.sweep(&adjust(sweep)).unwrap().summary
}

#[track_caller]
fn passes<S: Tested>(scenario: &str, seeds: u64) -> Summary {
    let report = sweep::<S>(scenario, seeds, |sweep| sweep);
    assert_eq!(report.verdict, Verdict::Pass, "{report}");
    report
}

/// Requires that the first seed to fail breaks `rule`, with a message that has these words.
#[track_caller]
fn fails<S: Tested>(scenario: &str, bug: Option<&'static str>, rule: &str, words: &str) {
    let report = sweep::<S>(scenario, 1_000, |sweep| Sweep {
        bug,
        fail_fast: true,
        jobs: Some(NonZeroUsize::MIN),
        ..sweep
    });
    let found = report
        .failures
        .iter()
        .any(|failure| failure.rule == rule && failure.message.contains(words));
    assert!(found, "{bug:?}: {report}");
}
