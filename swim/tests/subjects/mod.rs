//! The checkers, on subjects other than our node as it is: correct ones pass, and broken ones fail.
//!
//! A subject's design is a setting and not a type, since each type compiles the simulator again.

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

struct Tested<S: Subject> {
    protocol: Simulation<Nodes<S>>,
    /// The settings that keep its design in a built-in scenario, as TOML.
    design: String,
}

fn our_node() -> Tested<SimulatedSwim> {
    Tested { protocol: stepwell_swim::swim(), design: String::new() }
}

impl<S: Subject> Tested<S> {
    /// A sweep in a built-in scenario, or in one given as text.
    fn sweep(&self, scenario: &str, seeds: u64, adjust: impl Fn(Sweep) -> Sweep) -> Summary {
        let scenario = match scenario {
            "swarm" => Document::swarm(),
            text if text.contains('=') => Document::new("inline", text),
            name => {
                let path = format!("{}/scenarios/{name}.toml", env!("CARGO_MANIFEST_DIR"));
                let settings = format!("[settings]\n{}", self.design);
                let text = std::fs::read_to_string(path).unwrap();
                Document::new(name, text.replace("[settings]", &settings))
            }
        };
        let sweep = Sweep { scenario, shrink: false, ..Sweep::new(Seeds::new(0, seeds).unwrap()) };
        self.protocol.sweep(&adjust(sweep)).unwrap()
    }

    #[track_caller]
    fn passes(&self, scenario: &str, seeds: u64) -> Summary {
        let report = self.sweep(scenario, seeds, |sweep| sweep);
        assert_eq!(report.verdict, Verdict::Pass, "{report}");
        report
    }

    /// Requires that the first seed to fail breaks `rule`, with a message that has these words.
    #[track_caller]
    fn fails(&self, scenario: &str, bug: Option<&'static str>, rule: &str, words: &str) {
        let jobs = Some(NonZeroUsize::MIN);
        let report = self.sweep(scenario, 1_000, |it| Sweep { bug, fail_fast: true, jobs, ..it });
        let found = report.failures.iter().any(|it| it.rule == rule && it.message.contains(words));
        assert!(found, "{bug:?}: {report}");
    }
}
