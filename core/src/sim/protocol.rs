//! What the simulator needs to know about a protocol.

use std::ops::RangeInclusive;

use crate::sim::{Checker, FaultKind, Logger, Plan, Settings};
use crate::{Networked, Rng, Time};

/// A system under test: how to configure it, build it and judge it.
pub trait Protocol: Sync {
    /// What a seed draws and a scenario can fix. Give it `#[serde(default, deny_unknown_fields)]`.
    /// Shrinking resets each of its keys to the default where it can.
    type Settings: Settings;
    /// The model that the simulator steps.
    type Model: Networked;
    /// What judges its runs.
    type Checker: Checker<Self::Model>;

    /// Its names, and what it admits and claims.
    fn declare(&self) -> Declaration;

    /// Draws the settings of one run of a swarm.
    fn draw(&self, _nodes: usize, _rng: &mut Rng) -> Self::Settings {
        Self::Settings::default()
    }

    /// Refuses settings that cannot work in a cluster of this size.
    fn validate(&self, _settings: &Self::Settings, _nodes: usize) -> Result<(), BadSetting> {
        Ok(())
    }

    /// The length of one round. Faults and delays are drawn in proportion to it, and the checker
    /// is polled once in each.
    fn round(&self, _settings: &Self::Settings) -> Time {
        Time::secs(1)
    }

    /// Builds the model, with one of [`Declaration::bugs`] if one is planted. Nothing else is told
    /// of the bug.
    fn model(&self, setup: Setup<'_, Self::Settings>, bug: Option<&str>) -> Self::Model;

    /// Builds the checker of one run.
    fn checker(&self, setup: Setup<'_, Self::Settings>) -> Self::Checker;

    /// Builds what writes the nodes' logs of one run, if the protocol has a log format.
    fn logger(&self, _setup: Setup<'_, Self::Settings>) -> Option<Box<dyn Logger<Self::Model>>> {
        None
    }
}

/// What is known of a run before it starts. The faults to come are not.
#[derive(Debug)]
pub struct Setup<'a, S> {
    /// The settings of every node.
    pub settings: &'a S,
    /// The number of addresses.
    pub nodes: usize,
    /// The seed.
    pub seed: u64,
}

impl<S> Plan<S> {
    /// What a protocol is told of this plan.
    pub fn setup(&self) -> Setup<'_, S> {
        Setup { settings: &self.settings, nodes: self.nodes, seed: self.seed }
    }
}

/// A setting with an impossible value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadSetting {
    /// Its key, by which the error finds its line.
    pub key: &'static str,
    /// What is wrong with it.
    pub message: String,
}

/// What a protocol says of itself.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// Its name, for `--protocol`.
    pub protocol: &'static str,
    /// The implementation under test, for `--subject`.
    pub subject: &'static str,
    /// The cluster sizes that a swarm draws, the smaller more often. Shrinking stays above its
    /// start.
    pub sizes: RangeInclusive<usize>,
    /// The faults that it admits. Reports list the others as left out.
    pub faults: Vec<FaultKind>,
    /// Its properties. The simulator adds [`HYGIENE`](super::HYGIENE) if that is not among them.
    pub properties: Vec<Property>,
    /// Counters that a report shows even at zero.
    pub counters: Vec<&'static str>,
    /// The bugs that can be planted in it, for `--bug`.
    pub bugs: Vec<&'static str>,
    /// Its built-in scenarios, for `--scenario`: each a name and the text of a scenario file.
    pub scenarios: Vec<(&'static str, &'static str)>,
    /// As TOML, the settings that were added with a default that changes runs, each at the value
    /// that keeps them as they were. A repro that lacks one is older, and gets this value.
    pub former_settings: &'static str,
}

impl Declaration {
    /// A protocol of 2 to 7 nodes that admits every fault and claims nothing.
    pub fn new(protocol: &'static str, subject: &'static str) -> Self {
        Self {
            protocol,
            subject,
            sizes: 2..=7,
            faults: FaultKind::ALL.to_vec(),
            properties: vec![],
            counters: vec![],
            bugs: vec![],
            scenarios: vec![],
            former_settings: "",
        }
    }
}

/// A named claim about a protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    /// Its name in reports.
    pub name: &'static str,
    /// What is claimed.
    pub claim: Claim,
}

/// What a property claims.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Claim {
    /// No run violates it.
    Always,
    /// Some run of a sweep exercises it.
    Sometimes,
    /// Nothing: the subject rules it out, for this reason.
    Excluded(&'static str),
}

impl Property {
    /// A property that no run may violate.
    pub const fn always(name: &'static str) -> Self {
        Self { name, claim: Claim::Always }
    }

    /// A property that fails a sweep in which no run exercised it.
    pub const fn sometimes(name: &'static str) -> Self {
        Self { name, claim: Claim::Sometimes }
    }

    /// A property that does not apply to this subject.
    pub const fn excluded(name: &'static str, reason: &'static str) -> Self {
        Self { name, claim: Claim::Excluded(reason) }
    }
}
