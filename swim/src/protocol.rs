//! SWIM as a protocol for the simulator, with any subject.

use std::marker::PhantomData;

use stepwell_core::sim::{BadSetting, Declaration, FaultKind, Logger, Protocol, Setup};
use stepwell_core::{Cluster, Rng, Time};

use crate::{Checks, SimulatedSwim, Subject, check, trace};

const SCENARIOS: &[(&str, &str)] = &[
    ("lossy-crash", include_str!("../scenarios/lossy-crash.toml")),
    ("quiet", include_str!("../scenarios/quiet.toml")),
    ("lossy", include_str!("../scenarios/lossy.toml")),
    ("split-brain", include_str!("../scenarios/split-brain.toml")),
    ("cut-link", include_str!("../scenarios/cut-link.toml")),
    ("rolling-restart", include_str!("../scenarios/rolling-restart.toml")),
    ("slow-members", include_str!("../scenarios/slow-members.toml")),
];

/// A cluster of subject `S`, under every property that its declarations allow.
///
/// ```
/// use stepwell_core::sim::Test;
/// use stepwell_swim::{Membership, SimulatedSwim};
///
/// Test::new(&Membership::<SimulatedSwim>::new()).seeds(0..10).run();
/// ```
pub struct Membership<S = SimulatedSwim>(PhantomData<fn() -> S>);

impl<S> Membership<S> {
    /// The protocol, which has no state.
    pub const fn new() -> Self {
        Self(PhantomData)
    }
}

impl<S> Default for Membership<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Subject> Protocol for Membership<S> {
    type Settings = S::Settings;
    type Model = Cluster<S>;
    type Checker = Checks<S>;

    fn declare(&self) -> Declaration {
        let mut declaration = Declaration {
            sizes: 2..=12,
            properties: check::properties::<S>(),
            counters: check::counters::<S>(),
            bugs: S::bugs(),
            scenarios: SCENARIOS.to_vec(),
            ..Declaration::new("swim", S::NAME)
        };
        declaration.faults.retain(|kind| match kind {
            FaultKind::Restart => !S::HABITS.fresh_identity,
            FaultKind::Leave => S::HABITS.leaves,
            _ => true,
        });
        declaration
    }

    fn draw(&self, nodes: usize, rng: &mut Rng) -> S::Settings {
        S::draw(nodes, rng)
    }

    fn validate(&self, settings: &S::Settings, nodes: usize) -> Result<(), BadSetting> {
        S::validate(settings, nodes)
    }

    fn round(&self, settings: &S::Settings) -> Time {
        S::bounds(settings, 2, 2).period
    }

    fn model(&self, setup: Setup<'_, S::Settings>, bug: Option<&str>) -> Cluster<S> {
        let mut settings = setup.settings.clone();
        if let Some(bug) = bug {
            S::plant(&mut settings, bug);
        }
        Cluster::new(settings, setup.nodes, setup.seed)
    }

    fn checker(&self, setup: Setup<'_, S::Settings>) -> Checks<S> {
        Checks::new(setup.settings, setup.nodes)
    }

    fn logger(&self, setup: Setup<'_, S::Settings>) -> Option<Box<dyn Logger<Cluster<S>>>> {
        Some(Box::new(trace::Logger::<S>::new(setup.settings, setup.nodes)))
    }
}
