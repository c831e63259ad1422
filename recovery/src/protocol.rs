//! The one definition of the recovery protocol.

use stepwell_core::sim::{FaultKind, Nodes, Simulation};
use stepwell_core::{Cluster, Rng};

use crate::emit::CcfLogger;
use crate::progress::{self, Progress};
use crate::safety::{self, Safety};
use crate::trace::RecoveryTrace;
use crate::{FORMAT, RecoveryNode, Settings};

const SCENARIOS: &[(&str, &str)] = &[
    ("quorum", include_str!("../scenarios/quorum.toml")),
    ("failover", include_str!("../scenarios/failover.toml")),
    ("multiple-timeout", include_str!("../scenarios/multiple-timeout.toml")),
    ("late-start", include_str!("../scenarios/late-start.toml")),
    ("no-timeouts", include_str!("../scenarios/no-timeouts.toml")),
    ("quiet", include_str!("../scenarios/quiet.toml")),
];

/// The model's network never repeats a message, and its nodes start once and do not leave.
const NOT_ADMITTED: [FaultKind; 4] =
    [FaultKind::Duplicate, FaultKind::Restart, FaultKind::Replace, FaultKind::Leave];

// The streams of a seed that this protocol draws from, well clear of the simulator's own.
const TXID_STREAM: u64 = 1 << 48;
const LOG_STREAM: u64 = TXID_STREAM + 1;

/// CCF's recovery decision protocol.
pub fn recovery() -> Simulation<Nodes<RecoveryNode>> {
    let mut protocol = Simulation::new("recovery", |setup| {
        let settings =
            Settings::locate(setup.settings, setup.nodes, &mut Rng::new(setup.seed, TXID_STREAM));
        Cluster::new(settings, setup.nodes, setup.seed)
    })
    .subject("stepwell")
    .sizes(1..=9)
    .without(NOT_ADMITTED)
    .draw(|_, rng| Settings::draw(rng))
    .validate_settings(Settings::validate)
    .former_settings("delay_first_retry = true")
    // Not the timeout, so that faults are as dense and as long whatever timeout is tried.
    .round_from(|settings| settings.retry)
    .checker(safety::PROPERTIES, Safety::new)
    .checker([progress::PROPERTY], Progress::new)
    .needs_latency_below(progress::PROPERTY.name(), progress::latency_bound)
    .counters(progress::COUNTERS)
    .log_format::<RecoveryTrace>(FORMAT)
    .logger(|setup| {
        CcfLogger::new(setup.nodes, setup.settings.log_format, Rng::new(setup.seed, LOG_STREAM))
    })
    .search_settings(Settings::for_search);
    for (name, text) in SCENARIOS {
        protocol = protocol.scenario(name, text);
    }
    #[cfg(feature = "bugs")]
    for &bug in <crate::Bug as strum::VariantArray>::VARIANTS {
        protocol = protocol.bug(bug.into(), move |settings| settings.bug = Some(bug));
    }
    protocol
}
