//! The short way to a [`Protocol`]: a node, and properties written as closures.

use std::marker::PhantomData;
use std::ops::RangeInclusive;

use crate::sim::{
    BadSetting, Checker, Declaration, FaultKind, Findings, HYGIENE, Liveness, Logger, Property,
    Protocol, Settings, Setup, Step, World,
};
use crate::text::unknown;
use crate::{Cluster, Networked, Node, Rng, Time};

/// Begins a simulation of a cluster of `N`, under every fault and with no property but `hygiene`.
pub fn simulate<N: Node<Settings: Settings>>(name: &'static str) -> Simulation<Nodes<N>> {
    Simulation::new(Nodes { name, node: PhantomData })
}

/// A cluster of `N`, with nothing checked. [`simulate`] makes one.
pub struct Nodes<N> {
    name: &'static str,
    node: PhantomData<fn() -> N>,
}

impl<N: Node<Settings: Settings>> Protocol for Nodes<N> {
    type Settings = N::Settings;
    type Model = Cluster<N>;
    type Checker = ();

    fn declare(&self) -> Declaration {
        Declaration::new(self.name, self.name)
    }

    fn model(&self, setup: Setup<'_, N::Settings>, _: Option<&str>) -> Cluster<N> {
        Cluster::new(setup.settings.clone(), setup.nodes, setup.seed)
    }

    fn checker(&self, _: Setup<'_, N::Settings>) {}
}

impl<M: Networked> Checker<M> for () {
    fn step(&mut self, _: &Step<'_, M>, _: &mut Findings) {}
}

type Factory<T> = Box<dyn Fn() -> Box<T> + Sync>;
type Draw<S> = fn(usize, &mut Rng) -> S;

/// A protocol, with more properties or other limits than its own.
pub struct Simulation<P: Protocol> {
    protocol: P,
    declaration: Declaration,
    round: Option<Time>,
    draw: Option<Draw<P::Settings>>,
    checkers: Vec<Factory<dyn Checker<P::Model>>>,
    excluded: Vec<&'static str>,
    logger: Option<Factory<dyn Logger<P::Model>>>,
}

impl<P: Protocol> Simulation<P> {
    /// Begins from a protocol as it declares itself.
    pub fn new(protocol: P) -> Self {
        let declaration = protocol.declare();
        let (checkers, excluded) = (vec![], vec![]);
        Self { protocol, declaration, round: None, draw: None, checkers, excluded, logger: None }
    }

    /// Sets the cluster sizes that seeds draw.
    pub fn sizes(mut self, sizes: RangeInclusive<usize>) -> Self {
        self.declaration.sizes = sizes;
        self
    }

    /// Leaves out faults that the protocol does not claim to survive. Reports list them.
    pub fn without(mut self, faults: impl IntoIterator<Item = FaultKind>) -> Self {
        for left_out in faults {
            self.declaration.faults.retain(|&kind| kind != left_out);
        }
        self
    }

    /// Sets the length of a [round](Protocol::round): about that of the node's shortest timer.
    pub fn round(self, round: impl Into<Time>) -> Self {
        Self { round: Some(round.into()), ..self }
    }

    /// Draws each run's settings, given its number of nodes.
    pub fn draw(self, draw: Draw<P::Settings>) -> Self {
        Self { draw: Some(draw), ..self }
    }

    /// Adds a property that must hold after every step. `check` returns what is wrong.
    ///
    /// Each run gets its own clone of `check`, which may therefore remember earlier steps.
    pub fn always<F>(self, name: &'static str, check: F) -> Self
    where
        F: FnMut(&Step<'_, P::Model>) -> Result<(), String> + Clone + Sync + 'static,
    {
        self.check(Property::always(name), Always(name, check))
    }

    /// Adds a property that must come to hold `within` this long after the faults stop and the
    /// packets that they held back have arrived.
    pub fn eventually<F>(self, name: &'static str, within: impl Into<Time>, check: F) -> Self
    where
        F: FnMut(&P::Model) -> Result<(), String> + Clone + Sync + 'static,
    {
        let within = within.into();
        self.check(Property::always(name), Eventually { name, within, check, held: false })
    }

    /// Adds something that must happen in some step of some seed, or the sweep fails.
    pub fn sometimes<F>(self, name: &'static str, happened: F) -> Self
    where
        F: FnMut(&Step<'_, P::Model>) -> bool + Clone + Sync + 'static,
    {
        self.check(Property::sometimes(name), Sometimes(name, happened))
    }

    /// Adds a property with a checker of its own, of which each run gets a clone.
    ///
    /// # Panics
    /// If there is a property of that name, as do the methods above.
    pub fn check<C>(mut self, property: Property, checker: C) -> Self
    where
        C: Checker<P::Model> + Clone + Sync + 'static,
    {
        let taken = self.declaration.properties.iter().any(|known| known.name == property.name);
        assert!(!taken, "two properties are named {:?}", property.name);
        self.declaration.properties.push(property);
        self.checkers.push(Box::new(move || Box::new(checker.clone())));
        self
    }

    /// Leaves out one of the protocol's properties. Reports list it as excluded, with the reason.
    ///
    /// # Panics
    /// If there is no such property, or if it is `hygiene`.
    pub fn excluding(mut self, name: &'static str, reason: &'static str) -> Self {
        assert!(name != HYGIENE, "a run cannot go on without {HYGIENE}");
        let properties = &mut self.declaration.properties;
        let Some(property) = properties.iter_mut().find(|known| known.name == name) else {
            panic!("{}", unknown("property", name, properties.iter().map(|known| known.name)));
        };
        *property = Property::excluded(name, reason);
        self.excluded.push(name);
        self
    }

    /// Sets what writes the nodes' logs for `--emit-logs`. Each run gets a clone.
    pub fn logs(self, logger: impl Logger<P::Model> + Clone + Sync + 'static) -> Self {
        Self { logger: Some(Box::new(move || Box::new(logger.clone()))), ..self }
    }
}

impl<P: Protocol> Protocol for Simulation<P> {
    type Settings = P::Settings;
    type Model = P::Model;
    type Checker = Checkers<P::Checker, P::Model>;

    fn declare(&self) -> Declaration {
        self.declaration.clone()
    }

    fn draw(&self, nodes: usize, rng: &mut Rng) -> P::Settings {
        match self.draw {
            Some(draw) => draw(nodes, rng),
            None => self.protocol.draw(nodes, rng),
        }
    }

    fn validate(&self, settings: &P::Settings, nodes: usize) -> Result<(), BadSetting> {
        self.protocol.validate(settings, nodes)
    }

    fn round(&self, settings: &P::Settings) -> Time {
        self.round.unwrap_or_else(|| self.protocol.round(settings))
    }

    fn model(&self, setup: Setup<'_, P::Settings>, bug: Option<&str>) -> P::Model {
        self.protocol.model(setup, bug)
    }

    fn checker(&self, setup: Setup<'_, P::Settings>) -> Self::Checker {
        let added = self.checkers.iter().map(|make| make()).collect();
        Checkers { own: self.protocol.checker(setup), added, excluded: self.excluded.clone() }
    }

    fn logger(&self, setup: Setup<'_, P::Settings>) -> Option<Box<dyn Logger<P::Model>>> {
        self.logger.as_ref().map(|make| make()).or_else(|| self.protocol.logger(setup))
    }
}

/// A protocol's own checker, and those that a [`Simulation`] adds.
pub struct Checkers<C, M: Networked> {
    own: C,
    added: Vec<Box<dyn Checker<M>>>,
    /// The properties to leave out, until the run's first step hands them to its findings.
    excluded: Vec<&'static str>,
}

impl<C: Checker<M>, M: Networked> Checker<M> for Checkers<C, M> {
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings) {
        if !self.excluded.is_empty() {
            findings.excluded.append(&mut self.excluded);
        }
        self.own.step(step, findings);
        self.added.iter_mut().for_each(|checker| checker.step(step, findings));
    }

    fn network_changed(&mut self, model: &M, world: &World, findings: &mut Findings) {
        self.own.network_changed(model, world, findings);
        self.added.iter_mut().for_each(|checker| checker.network_changed(model, world, findings));
    }

    fn poll(&mut self, model: &M, world: &World, findings: &mut Findings) -> Liveness {
        let own = self.own.poll(model, world, findings);
        self.added.iter_mut().map(|each| each.poll(model, world, findings)).fold(own, Ord::max)
    }

    fn finish(&mut self, model: &M, world: &World, findings: &mut Findings) {
        self.own.finish(model, world, findings);
        self.added.iter_mut().for_each(|checker| checker.finish(model, world, findings));
    }
}

#[derive(Clone)]
struct Always<F>(&'static str, F);

impl<M: Networked, F: FnMut(&Step<'_, M>) -> Result<(), String>> Checker<M> for Always<F> {
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings) {
        findings.exercise(self.0);
        if let Err(message) = self.1(step) {
            findings.fail(self.0, &[], || message);
        }
    }
}

#[derive(Clone)]
struct Sometimes<F>(&'static str, F);

impl<M: Networked, F: FnMut(&Step<'_, M>) -> bool> Checker<M> for Sometimes<F> {
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings) {
        if self.1(step) {
            findings.exercise(self.0);
        }
    }
}

#[derive(Clone)]
struct Eventually<F> {
    name: &'static str,
    within: Time,
    check: F,
    held: bool,
}

impl<M: Networked, F: FnMut(&M) -> Result<(), String>> Checker<M> for Eventually<F> {
    fn step(&mut self, _: &Step<'_, M>, _: &mut Findings) {}

    fn poll(&mut self, model: &M, world: &World, findings: &mut Findings) -> Liveness {
        // A packet that a fault held back can still undo what holds now.
        let calm = world.stragglers_until;
        if self.held || world.now() <= calm {
            return Liveness::Settled;
        }
        match (self.check)(model) {
            Ok(()) => self.held = true,
            Err(_) if world.now() < calm + self.within => return Liveness::Pending,
            Err(wrong) => {
                let waited = world.now() - calm;
                findings
                    .fail(self.name, &[], || format!("{waited} after the faults stopped, {wrong}"));
            }
        }
        findings.exercise(self.name);
        Liveness::Settled
    }
}
