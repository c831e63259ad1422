//! The recovery protocol, for the simulator.

mod checks;
mod log;
mod logger;
mod settings;

use std::sync::Arc;

use stepwell_core::sim::{BadSetting, Declaration, FaultKind, Logger, Property, Protocol, Setup};
use stepwell_core::{Cluster, Rng, Time};

pub use self::checks::Checks;
use self::logger::CcfLogger;
pub use self::settings::{LogFormat, Settings};
use crate::RecoveryNode;
#[cfg(feature = "bugs")]
use crate::bug::Bug;

const SCENARIOS: &[(&str, &str)] = &[
    ("quorum", include_str!("../../scenarios/quorum.toml")),
    ("failover", include_str!("../../scenarios/failover.toml")),
    ("multiple-timeout", include_str!("../../scenarios/multiple-timeout.toml")),
    ("late-start", include_str!("../../scenarios/late-start.toml")),
    ("quiet", include_str!("../../scenarios/quiet.toml")),
];

/// The model's network never repeats a message, and its nodes start once and do not leave.
const NOT_ADMITTED: [FaultKind; 4] =
    [FaultKind::Duplicate, FaultKind::Restart, FaultKind::Replace, FaultKind::Leave];

// The streams of a seed that this protocol draws from, well clear of the simulator's own.
const TXID_STREAM: u64 = 1 << 48;
const LOG_STREAM: u64 = TXID_STREAM + 1;

type Model = Cluster<RecoveryNode>;

/// CCF's recovery decision protocol, with the node and the properties that judge its real logs.
///
/// ```
/// use stepwell_core::sim::Test;
/// use stepwell_recovery::Recovery;
///
/// let scenario = "nodes = 3\n[settings]\ntimeout = \"1s\"";
/// let report = Test::new(&Recovery).scenario(scenario).seeds(0..50).run();
/// println!("{} of 50 runs forked", report.counters["forked"]);
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Recovery;

impl Protocol for Recovery {
    type Settings = Settings;
    type Model = Cluster<RecoveryNode>;
    type Checker = Checks;

    fn declare(&self) -> Declaration {
        let mut declaration = Declaration {
            sizes: 1..=9,
            properties: checks::PROPERTIES.map(Property::always).to_vec(),
            counters: checks::COUNTERS.to_vec(),
            #[cfg(feature = "bugs")]
            bugs: Bug::ALL.map(|(name, _)| name).to_vec(),
            scenarios: SCENARIOS.to_vec(),
            former_settings: "delay_first_retry = true",
            ..Declaration::new("recovery", "stepwell")
        };
        declaration.faults.retain(|kind| !NOT_ADMITTED.contains(kind));
        declaration
    }

    fn draw(&self, _nodes: usize, rng: &mut Rng) -> Settings {
        Settings::draw(rng)
    }

    fn validate(&self, settings: &Settings, nodes: usize) -> Result<(), BadSetting> {
        settings.validate(nodes)
    }

    /// Not the timeout, so that a seed draws the same faults whatever timeout is tried.
    fn round(&self, settings: &Settings) -> Time {
        settings.retry
    }

    fn model(&self, setup: Setup<'_, Settings>, _bug: Option<&str>) -> Model {
        let config = setup.settings.config(setup.nodes, &mut Rng::new(setup.seed, TXID_STREAM));
        #[cfg(feature = "bugs")]
        let config = crate::Config { bug: _bug.and_then(Bug::named), ..config };
        Cluster::new(Arc::new(config), setup.nodes, setup.seed)
    }

    fn checker(&self, setup: Setup<'_, Settings>) -> Checks {
        Checks::new(setup.nodes)
    }

    fn logger(&self, setup: Setup<'_, Settings>) -> Option<Box<dyn Logger<Model>>> {
        let rng = Rng::new(setup.seed, LOG_STREAM);
        Some(Box::new(CcfLogger::new(setup.nodes, setup.settings.log_format, rng)))
    }
}
