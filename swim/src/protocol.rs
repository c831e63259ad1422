//! The one definition of SWIM, for any subject.

use stepwell_core::sim::{Nodes, Setup, Simulation};
use stepwell_core::{Cluster, Time};

use crate::check::{self, Checks};
use crate::trace::{FORMAT, SimulatedLogs, SwimTrace};
use crate::{Subject, spec, subject};

const SCENARIOS: &[(&str, &str)] = &[
    ("lossy-crash", include_str!("../scenarios/lossy-crash.toml")),
    ("quiet", include_str!("../scenarios/quiet.toml")),
    ("lossy", include_str!("../scenarios/lossy.toml")),
    ("split-brain", include_str!("../scenarios/split-brain.toml")),
    ("cut-link", include_str!("../scenarios/cut-link.toml")),
    ("rolling-restart", include_str!("../scenarios/rolling-restart.toml")),
    ("slow-members", include_str!("../scenarios/slow-members.toml")),
];

/// A cluster of subject `S`, under every guarantee that what it exposes allows, and the style rules
/// that it asks for. `name` is for `--subject`.
///
/// # Panics
/// If it asks for a style rule that does not exist.
pub fn membership<S: Subject>(name: &'static str) -> Simulation<Nodes<S>> {
    let not_judged = "logs hold changes of view, and no packets, faults or common clock";
    let cluster = |setup: Setup<'_, S::Settings>| {
        Cluster::new(setup.settings.clone(), setup.nodes, setup.seed)
            .described_by(subject::describe, subject::phase)
    };
    let protocol = Simulation::new("swim", cluster)
        .subject(name)
        .not_explorable(
            "it is timed: its properties are about deadlines, and a search lets any timer fire at \
             any point; use `simulate`",
        )
        .sizes(2..=12)
        // Enough for gossip to fill a packet, and long enough for a tombstone of an hour to expire.
        .rare_sizes(100, 20..=40)
        .rare_rounds(500, 1_000..=5_000)
        .round_from(|settings| S::bounds(settings, 2, 2).period)
        .checker(check::properties::<S>(), |cluster| {
            Checks::<S>::new(cluster.settings(), cluster.size())
        })
        .needs_latency_below(check::CONVERGENCE, |settings| {
            let bounds = S::bounds(settings, 2, 2);
            bounds.repair_interval.map_or(Time::ZERO, |_| check::latency_bound(&bounds))
        })
        .counters(check::counters::<S>())
        .specification_format::<SwimTrace, _>(
            FORMAT,
            spec::PROPERTIES,
            |_| spec::CoverageCounter,
            not_judged,
        )
        .logger(|setup| SimulatedLogs::<S>::new(setup.settings, setup.nodes));
    let protocol = check::needing_suspicion::<S>().iter().fold(protocol, |protocol, property| {
        protocol.excluding(property, "the subject has no Suspect state")
    });
    SCENARIOS.iter().fold(protocol, |protocol, (name, text)| protocol.scenario(name, text))
}
