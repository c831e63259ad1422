//! The one definition of SWIM, for any subject.

use stepwell_core::sim::{FaultKind, Nodes, Simulation, simulate};

use crate::check::{self, Checks};
use crate::trace::{FORMAT, SimulatedLogs, SwimTrace};
use crate::{Subject, spec};

const SCENARIOS: &[(&str, &str)] = &[
    ("lossy-crash", include_str!("../scenarios/lossy-crash.toml")),
    ("quiet", include_str!("../scenarios/quiet.toml")),
    ("lossy", include_str!("../scenarios/lossy.toml")),
    ("split-brain", include_str!("../scenarios/split-brain.toml")),
    ("cut-link", include_str!("../scenarios/cut-link.toml")),
    ("rolling-restart", include_str!("../scenarios/rolling-restart.toml")),
    ("slow-members", include_str!("../scenarios/slow-members.toml")),
];

/// A cluster of subject `S`, under every property that its declarations allow. `name` is for
/// `--subject`.
pub fn membership<S: Subject>(name: &'static str) -> Simulation<Nodes<S>> {
    let not_judged = "logs hold changes of view, and no packets, faults or common clock";
    let protocol = simulate::<S>("swim")
        .subject(name)
        .not_explorable(
            "it is timed: its properties are about deadlines, and a search lets any timer fire at \
             any point; use `simulate`",
        )
        .sizes(2..=12)
        .without(S::HABITS.fresh_identity.then_some(FaultKind::Restart))
        .without((!S::HABITS.leaves).then_some(FaultKind::Leave))
        .round_from(|settings| S::bounds(settings, 2, 2).period)
        .checker(check::properties::<S>(), |cluster| {
            Checks::<S>::new(cluster.settings(), cluster.size())
        })
        .needs_latency_below(check::CONVERGENCE, |settings| {
            check::latency_bound(&S::bounds(settings, 2, 2))
        })
        .counters(check::counters::<S>())
        .specification_format::<SwimTrace, _>(
            FORMAT,
            spec::PROPERTIES,
            |_| spec::Exercise,
            not_judged,
        )
        .logger(|setup| SimulatedLogs::<S>::new(setup.settings, setup.nodes));
    SCENARIOS.iter().fold(protocol, |protocol, (name, text)| protocol.scenario(name, text))
}
