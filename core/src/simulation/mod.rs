//! The builder by which a user defines a protocol.

mod clients;
mod logs;
mod nodes;
mod properties;
mod search;

use std::marker::PhantomData;
use std::ops::{Deref, RangeInclusive};

use crate::definition::{BadSetting, Definition, ModelHooks, Setup};
use crate::fault::FaultKind;
use crate::protocol::Protocol;
use crate::settings::Settings;
use crate::sim::Simulator;
use crate::{Cluster, Networked, Node, Rng, Time};

/// Defines a protocol whose nodes are `N`, under every fault and with no property but `hygiene`.
pub fn simulate<N: Node + 'static>(name: &'static str) -> Simulation<Nodes<N>> {
    Simulation::new(name, |setup| {
        Cluster::new(N::Settings::clone(setup.settings), setup.nodes, setup.seed)
    })
}

/// The model that [`simulate`] builds: one `N` at each address.
pub type Nodes<N> = Cluster<N>;

/// The definition of a protocol: its model, settings, faults, properties and log format.
///
/// Begin with [`simulate`]. Then [`test`](Protocol::test), [`sweep`](Protocol::sweep) or
/// [`validate_logs`](Protocol::validate_logs) it, or hand it to the command line's `App`.
pub struct Simulation<M>(Protocol, PhantomData<fn() -> M>);

impl<M> Deref for Simulation<M> {
    type Target = Protocol;

    fn deref(&self) -> &Protocol {
        &self.0
    }
}

impl<M> From<Simulation<M>> for Protocol {
    fn from(simulation: Simulation<M>) -> Self {
        simulation.0
    }
}

impl<M: Networked + 'static> Simulation<M> {
    /// Defines a protocol of 2 to 7 nodes by what builds its model for one run. [`simulate`] does
    /// that for a cluster of nodes.
    pub fn new(
        name: &'static str,
        model: impl Fn(Setup<'_, M::Settings>) -> M + Sync + 'static,
    ) -> Self {
        let (settings, hooks) =
            (Settings::new(M::Settings::default()), ModelHooks::new(Box::new(model)));
        let definition = Definition::new(name, settings, Box::new(hooks));
        let simulator = Simulator::of::<M>();
        Self(Protocol { definition, simulator, searcher: None, validator: None }, PhantomData)
    }

    fn definition(&mut self) -> &mut Definition {
        &mut self.0.definition
    }

    fn hooks(&mut self) -> &mut ModelHooks<M> {
        self.0.definition.hooks_mut()
    }

    /// Names the implementation, where a protocol has several.
    pub fn subject(mut self, name: &'static str) -> Self {
        self.definition().catalog.subject = name;
        self
    }

    /// Sets the cluster sizes that seeds draw, the smaller more often, and drops any
    /// [`rare_sizes`](Self::rare_sizes). Shrinking goes no lower.
    pub fn sizes(mut self, sizes: RangeInclusive<usize>) -> Self {
        self.definition().rare_sizes.clear();
        self.definition().sizes = sizes;
        self
    }

    /// Gives one seed in so many a larger cluster, unless the scenario fixes the size or faults. Its
    /// fault phase is shorter in proportion.
    pub fn rare_sizes(mut self, one_in: u64, sizes: RangeInclusive<usize>) -> Self {
        self.definition().rare_sizes.push((one_in, sizes));
        self
    }

    /// Gives one such seed in so many a fault phase of so many rounds, to outlast long timers.
    pub fn rare_rounds(mut self, one_in: u64, rounds: RangeInclusive<usize>) -> Self {
        self.definition().rare_rounds = Some((one_in, rounds));
        self
    }

    /// Leaves out faults that the protocol does not claim to survive. Reports list them.
    pub fn without(mut self, faults: impl IntoIterator<Item = FaultKind>) -> Self {
        let faults = Vec::from_iter(faults);
        self.definition().faults.retain(|kind| !faults.contains(kind));
        self.only_on_request(faults)
    }

    /// Keeps seeds from drawing some faults, unless the scenario names them.
    pub fn only_on_request(mut self, faults: impl IntoIterator<Item = FaultKind>) -> Self {
        for spared in faults {
            self.definition().drawn_faults.retain(|&kind| kind != spared);
        }
        self
    }

    /// Makes each link deliver in order and once, as TCP does. A fault that would lose a packet
    /// breaks the connection instead, and [both ends are told](Node::disconnected).
    pub fn ordered_links(mut self) -> Self {
        self.definition().ordered_links = true;
        self.without([FaultKind::Duplicate])
    }

    /// Sets the length of a round. Faults and delays are drawn in proportion to it, and checkers are
    /// polled once in each. By default it is measured: how long a node that hears nothing waits
    /// between attempts to send.
    pub fn round(self, round: impl Into<Time>) -> Self {
        let round = round.into();
        self.round_from(move |_| round)
    }

    /// [`round`](Self::round), where it depends on the settings.
    pub fn round_from(self, round: impl Fn(&M::Settings) -> Time + Sync + 'static) -> Self {
        self.round_between(move |settings| round(settings)..=round(settings))
    }

    /// Measures the [`round`](Self::round), but keeps it in a range. Latency and the rate of requests
    /// are drawn for the shortest.
    pub fn round_between(
        mut self,
        range: impl Fn(&M::Settings) -> RangeInclusive<Time> + Sync + 'static,
    ) -> Self {
        self.definition().round = Some(Box::new(move |settings| range(settings.get())));
        self
    }

    /// Draws each run's settings, given its number of nodes.
    pub fn draw(mut self, draw: fn(usize, &mut Rng) -> M::Settings) -> Self {
        self.definition().draw = Some(Box::new(move |nodes, rng| Settings::new(draw(nodes, rng))));
        self
    }

    /// Refuses settings that cannot work in a cluster of a given size.
    pub fn validate_settings(
        mut self,
        validate: fn(&M::Settings, usize) -> Result<(), BadSetting>,
    ) -> Self {
        self.definition().validate =
            Box::new(move |settings, nodes| validate(settings.get(), nodes));
        self
    }

    /// Keeps old repros running as they did after a setting is added whose default changes runs.
    /// A repro that lacks a key of this TOML is older than that key, and gets its value from here.
    pub fn former_settings(mut self, toml: &'static str) -> Self {
        self.definition().former_settings = toml;
        self
    }

    /// Adds a bug for `--bug`. `plant` changes the nodes' copy of the settings, and not the one
    /// that checkers are built from or that repro files hold.
    pub fn bug(
        mut self,
        name: &'static str,
        plant: impl Fn(&mut M::Settings) + Sync + 'static,
    ) -> Self {
        self.definition().catalog.bugs.push(name);
        self.hooks().bugs.push((name, Box::new(plant)));
        self
    }

    /// Adds a built-in scenario, from the text of a scenario file.
    pub fn scenario(mut self, name: &'static str, text: &'static str) -> Self {
        self.definition().catalog.scenarios.push((name, text));
        self
    }

    /// Names counters that a report lists even if they stay at zero.
    pub fn counters(mut self, names: impl IntoIterator<Item = &'static str>) -> Self {
        self.definition().counters.extend(names);
        self
    }
}
