//! The one definition of a protocol, which every driver runs.

use std::ops::RangeInclusive;

use crate::check::{
    Always, Checker, Claim, Eventually, Invariant, Properties, Property, Sometimes, Step,
};
use crate::clients::Workload;
use crate::explore::Exploring;
use crate::fault::FaultKind;
use crate::logs::{Format, LineId, RecordError};
use crate::program::Program;
use crate::sim::Rare;
use crate::sim::isolation::Isolate;
use crate::text::unknown;
use crate::trace::{Logger, Trace};
use crate::validate::{Recording, Replayer, Validated, Validation, Validator};
use crate::{Cluster, Error, Networked, Node, Rng, Time};

/// Defines a protocol whose nodes are `N`, under every fault and with no property but `hygiene`.
pub fn simulate<N: Node + 'static>(name: &'static str) -> Simulation<Nodes<N>> {
    Simulation::new(name, |setup| {
        Cluster::new(N::Settings::clone(setup.settings), setup.nodes, setup.seed)
    })
}

/// The model that [`simulate`] builds: one `N` at each address.
pub type Nodes<N> = Cluster<N>;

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

/// A setting with an impossible value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadSetting {
    /// Its key, by which the error finds its line; `nodes` for the size of the cluster.
    pub key: &'static str,
    /// What is wrong with it.
    pub message: String,
}

/// The names by which a command line knows a protocol and its parts.
#[derive(Clone, Debug)]
pub struct Catalog {
    /// Its name, for `--protocol`.
    pub protocol: &'static str,
    /// The implementation under test, for `--subject`.
    pub subject: &'static str,
    /// The bugs that can be planted in it, for `--bug`.
    pub bugs: Vec<&'static str>,
    /// Its built-in scenarios, for `--scenario`: each a name and the text of a scenario file.
    pub scenarios: Vec<(&'static str, &'static str)>,
    /// How its records appear in logs, if it has any.
    pub log_format: Option<Format>,
}

impl Catalog {
    /// Refuses a bug that cannot be planted.
    pub(crate) fn check_bug(&self, bug: Option<&str>) -> Result<(), Error> {
        let Self { protocol, subject, bugs, .. } = self;
        match bug.filter(|bug| !bugs.contains(bug)) {
            Some(bug) => {
                Err(Error::Input(format!("{protocol} ({subject}): {}", unknown("bug", bug, bugs))))
            }
            None => Ok(()),
        }
    }
}

pub(crate) type Build<S, T> = Box<dyn Fn(Setup<'_, S>) -> T + Sync>;
type OfSettings<S, T> = Box<dyn Fn(&S) -> T + Sync>;
type Plant<S> = Box<dyn Fn(&mut S) + Sync>;
type Validate<S> = fn(&S, usize) -> Result<(), BadSetting>;
type NewValidator<M> = Box<dyn Fn(&Simulation<M>) -> Box<dyn Validator + '_> + Sync>;

/// A protocol: its model, settings, faults, properties and log format.
///
/// Begin with [`simulate`]. Then [`test`](Self::test), [`sweep`](Self::sweep) or
/// [`validate_logs`](Self::validate_logs) it, or hand it to the command line's `App`.
pub struct Simulation<M: Networked> {
    pub(crate) catalog: Catalog,
    pub(crate) sizes: RangeInclusive<usize>,
    pub(crate) rare: Rare,
    pub(crate) faults: Vec<FaultKind>,
    /// Those of them that a seed draws, unless the scenario says which.
    pub(crate) drawn_faults: Vec<FaultKind>,
    pub(crate) program: Option<Program>,
    pub(crate) counters: Vec<&'static str>,
    pub(crate) properties: Properties<M>,
    pub(crate) model: Build<M::Settings, M>,
    pub(crate) draw: fn(usize, &mut Rng) -> M::Settings,
    pub(crate) validate: Validate<M::Settings>,
    pub(crate) round: Option<OfSettings<M::Settings, Time>>,
    pub(crate) workload: Option<Workload>,
    pub(crate) ordered_links: bool,
    /// The liveness properties that need a latency below some bound.
    pub(crate) latency_bounds: Vec<(&'static str, OfSettings<M::Settings, Time>)>,
    pub(crate) former_settings: &'static str,
    /// One for each of the catalog's bugs.
    pub(crate) plants: Vec<Plant<M::Settings>>,
    pub(crate) isolate: Option<Isolate>,
    pub(crate) exploring: Exploring<M>,
    pub(crate) logger: Option<Build<M::Settings, Box<dyn Logger<M>>>>,
    pub(crate) validator: Option<NewValidator<M>>,
}

impl<M: Networked + 'static> Simulation<M> {
    /// Defines a protocol of 2 to 7 nodes by what builds its model for one run. [`simulate`] does
    /// that for a cluster of nodes.
    pub fn new(
        name: &'static str,
        model: impl Fn(Setup<'_, M::Settings>) -> M + Sync + 'static,
    ) -> Self {
        let (bugs, scenarios) = (vec![], vec![]);
        Self {
            catalog: Catalog { protocol: name, subject: name, bugs, scenarios, log_format: None },
            sizes: 2..=7,
            rare: Rare::default(),
            faults: FaultKind::ALL.to_vec(),
            drawn_faults: FaultKind::ALL.to_vec(),
            program: None,
            counters: vec![],
            properties: Properties::new(),
            model: Box::new(model),
            draw: |_, _| M::Settings::default(),
            validate: |_, _| Ok(()),
            round: None,
            workload: None,
            ordered_links: false,
            latency_bounds: vec![],
            former_settings: "",
            plants: vec![],
            isolate: None,
            exploring: Exploring::default(),
            logger: None,
            validator: None,
        }
    }

    /// Names the implementation, where a protocol has several.
    pub fn subject(mut self, name: &'static str) -> Self {
        self.catalog.subject = name;
        self
    }

    /// Sets the cluster sizes that seeds draw, the smaller more often, and drops any
    /// [`rare_sizes`](Self::rare_sizes). Shrinking goes no lower.
    pub fn sizes(mut self, sizes: RangeInclusive<usize>) -> Self {
        self.rare.sizes.clear();
        Self { sizes, ..self }
    }

    /// Gives one seed in so many a larger cluster, unless the scenario fixes the size or faults. Its
    /// fault phase is shorter in proportion.
    pub fn rare_sizes(mut self, one_in: u64, sizes: RangeInclusive<usize>) -> Self {
        self.rare.sizes.push((one_in, sizes));
        self
    }

    /// Gives one such seed in so many a fault phase of so many rounds, to outlast long timers.
    pub fn rare_rounds(mut self, one_in: u64, rounds: RangeInclusive<usize>) -> Self {
        self.rare.rounds = Some((one_in, rounds));
        self
    }

    /// Leaves out faults that the protocol does not claim to survive. Reports list them.
    pub fn without(mut self, faults: impl IntoIterator<Item = FaultKind>) -> Self {
        let faults = Vec::from_iter(faults);
        self.faults.retain(|kind| !faults.contains(kind));
        self.only_on_request(faults)
    }

    /// Keeps seeds from drawing some faults, unless the scenario names them.
    pub fn only_on_request(mut self, faults: impl IntoIterator<Item = FaultKind>) -> Self {
        faults.into_iter().for_each(|spared| self.drawn_faults.retain(|&kind| kind != spared));
        self
    }

    /// Makes each link deliver in order and once, as TCP does. A fault that would lose a packet
    /// breaks the connection instead, and [both ends are told](Node::disconnected).
    pub fn ordered_links(self) -> Self {
        Self { ordered_links: true, ..self }.without([FaultKind::Duplicate])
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
        Self { round: Some(Box::new(round)), ..self }
    }

    /// Draws each run's settings, given its number of nodes.
    pub fn draw(self, draw: fn(usize, &mut Rng) -> M::Settings) -> Self {
        Self { draw, ..self }
    }

    /// Refuses settings that cannot work in a cluster of a given size.
    pub fn validate_settings(self, validate: Validate<M::Settings>) -> Self {
        Self { validate, ..self }
    }

    /// Keeps old repros running as they did after a setting is added whose default changes runs.
    /// A repro that lacks a key of this TOML is older than that key, and gets its value from here.
    pub fn former_settings(self, toml: &'static str) -> Self {
        Self { former_settings: toml, ..self }
    }

    /// Adds a bug for `--bug`. `plant` changes the nodes' copy of the settings, and not the one
    /// that checkers are built from or that repro files hold.
    pub fn bug(
        mut self,
        name: &'static str,
        plant: impl Fn(&mut M::Settings) + Sync + 'static,
    ) -> Self {
        self.catalog.bugs.push(name);
        self.plants.push(Box::new(plant));
        self
    }

    /// Adds a built-in scenario, from the text of a scenario file.
    pub fn scenario(mut self, name: &'static str, text: &'static str) -> Self {
        self.catalog.scenarios.push((name, text));
        self
    }

    /// Names counters that a report lists even if they stay at zero.
    pub fn counters(mut self, names: impl IntoIterator<Item = &'static str>) -> Self {
        self.counters.extend(names);
        self
    }

    /// Adds a property that must hold after every step. `check` returns what is wrong.
    ///
    /// Each run gets its own clone of `check`, which may therefore remember earlier steps.
    pub fn always<F>(self, name: &'static str, check: F) -> Self
    where
        F: FnMut(&Step<'_, M>) -> Result<(), String> + Clone + Sync + 'static,
    {
        let property = Property::always(name).unexercised("no node took a step");
        self.check(property.checked_by::<F>(), Always(name, check))
    }

    /// Adds a property that must hold in every state. `check` returns what is wrong. It has no
    /// memory, so a search need ask it only once for each state.
    pub fn invariant<F>(self, name: &'static str, check: F) -> Self
    where
        F: Fn(&M) -> Result<(), String> + Clone + Sync + 'static,
    {
        let property = Property::always(name).unexercised("no node took a step");
        self.check(property, Invariant(name, check))
    }

    /// Adds a property that must come to hold `within` this long after the faults stop and the
    /// packets that they held back have arrived.
    pub fn eventually<F>(self, name: &'static str, within: impl Into<Time>, check: F) -> Self
    where
        F: FnMut(&M) -> Result<(), String> + Clone + Sync + 'static,
    {
        let property =
            Property::always(name).unexercised("no run had a calm phase").checked_by::<F>();
        self.check(property, Eventually { name, within: within.into(), check, held: false })
    }

    /// Adds something that must happen in some step of some seed, or the sweep fails.
    pub fn sometimes<F>(self, name: &'static str, happened: F) -> Self
    where
        F: FnMut(&Step<'_, M>) -> bool + Clone + Sync + 'static,
    {
        self.check(Property::sometimes(name).checked_by::<F>(), Sometimes(name, happened))
    }

    /// Adds a property with a checker of its own, of which each run gets a clone.
    pub fn check(
        self,
        property: Property,
        checker: impl Checker<M> + Clone + Sync + 'static,
    ) -> Self {
        self.checker([property], move |_| checker.clone())
    }

    /// Adds properties that share a checker, which `new` builds from each run's initial model.
    ///
    /// # Panics
    /// If there is a property of such a name, as do the methods above.
    pub fn checker<C: Checker<M> + 'static>(
        mut self,
        properties: impl IntoIterator<Item = Property>,
        new: impl Fn(&M) -> C + Sync + 'static,
    ) -> Self {
        self.properties.add(properties, new);
        self
    }

    /// Says that a liveness property can be judged only while the longest latency is below `bound`.
    /// A scenario with a calm phase and a longer latency is then refused, unless it excludes the
    /// property. A bound of zero means that no latency would do.
    pub fn needs_latency_below(
        mut self,
        property: &'static str,
        bound: impl Fn(&M::Settings) -> Time + Sync + 'static,
    ) -> Self {
        self.latency_bounds.push((property, Box::new(bound)));
        self
    }

    /// Leaves out a property, or one rule of it. Reports list it as excluded, with the reason.
    ///
    /// # Panics
    /// If there is no such property or rule, or if a run cannot go on after it fails.
    pub fn excluding(mut self, name: &'static str, reason: &'static str) -> Self {
        let name = self.properties.find_excludable(name).unwrap_or_else(|why| panic!("{why}"));
        self.properties.excluded.push((name, reason));
        self
    }

    /// Gives the protocol a log format of your own, whose records drive its model under its
    /// properties. Most nodes need only [`logs`](Self::logs).
    pub fn log_format<T: Trace<Model = M> + Default + 'static>(mut self, format: Format) -> Self {
        self.catalog.log_format = Some(format);
        self.validator =
            Some(Box::new(|own| Box::new(Replayer::new(T::default(), &own.properties))));
        self
    }

    /// Gives the protocol a log format whose records drive a more abstract model, such as a
    /// specification. `checker` judges `properties` there. The protocol's others are reported as not
    /// judged, for the `reason` given.
    pub fn specification_format<T, C>(
        mut self,
        format: Format,
        properties: impl IntoIterator<Item = Property>,
        checker: fn(&T::Model) -> C,
        reason: &'static str,
    ) -> Self
    where
        T: Trace<Model: 'static> + Default + 'static,
        C: Checker<T::Model> + 'static,
    {
        let properties = Vec::from_iter(properties);
        self.catalog.log_format = Some(format);
        self.validator = Some(Box::new(move |own| {
            let mut judged = Properties::new();
            judged.add(properties.clone(), checker);
            let others = own.properties.declared.iter().map(|property| property.name);
            let others = others.filter(|&name| properties.iter().all(|judged| judged.name != name));
            let claim = Claim::NotJudged(reason);
            judged.declared.extend(others.map(|name| Property { claim, ..Property::always(name) }));
            judged.excluded.clone_from(&own.properties.excluded);
            Box::new(Replayer::new(T::default(), judged))
        }));
        self
    }

    /// Sets what writes the nodes' logs for `--emit-logs`, in a format of your own.
    pub fn logger<L: Logger<M> + 'static>(
        self,
        new: impl Fn(Setup<'_, M::Settings>) -> L + Sync + 'static,
    ) -> Self {
        Self { logger: Some(Box::new(move |setup| Box::new(new(setup)))), ..self }
    }
}

impl<M: Networked> Simulation<M> {
    /// The names of the protocol and its parts.
    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    /// Validates the logs of real nodes, under the protocol's properties.
    pub fn validate_logs(&self, validation: &Validation) -> Result<Validated, Error> {
        let (format, mut validator) = self.validator()?;
        let mut validated = validation.run(format, &mut *validator)?;
        if let Some(kinds) = validated.coverage.as_mut().filter(|_| validation.coverage) {
            self.add_missed(validated.participants, kinds)?;
        }
        Ok(validated)
    }

    /// Validates records that are in memory: each the JSON after the marker, with its line.
    pub fn validate_records<'a>(
        &self,
        records: impl IntoIterator<Item = (LineId, &'a str)>,
        participants: Option<usize>,
    ) -> Result<Validated, Error> {
        let (format, mut validator) = self.validator()?;
        let mut records = records.into_iter().peekable();
        records.peek().ok_or_else(|| Error::Input("there is no record".to_owned()))?;
        for (line, record) in records {
            validator.read(record, line).map_err(|error| match error {
                RecordError::Malformed(_, why) => Error::Input(format!("{line:?}: {why}")),
                RecordError::Limit(why) => Error::Limit(format!("{line:?}: {why}")),
            })?;
        }
        Ok(validator.replay(participants, &mut Recording::default()).conclude(format.protocol))
    }

    fn validator(&self) -> Result<(Format, Box<dyn Validator + '_>), Error> {
        let logs = self.catalog.log_format.zip(self.validator.as_ref().map(|new| new(self)));
        logs.ok_or_else(|| Error::Input(format!("{} has no log format", self.catalog.protocol)))
    }

    /// The round that the protocol declares, or else the one that was `measured`, or else a second.
    pub(crate) fn round_of(&self, settings: &M::Settings, measured: Option<Time>) -> Time {
        let declared = self.round.as_ref().map(|round| round(settings));
        declared.or(measured).unwrap_or(Time::secs(1)).max(Time::micros(1))
    }

    /// The model of a run in which `bug` is planted.
    pub(crate) fn planted(&self, setup: Setup<'_, M::Settings>, bug: &str) -> M {
        let mut settings = setup.settings.clone();
        let plants = self.catalog.bugs.iter().zip(&self.plants);
        plants.filter(|(name, _)| **name == bug).for_each(|(_, plant)| plant(&mut settings));
        (self.model)(Setup { settings: &settings, ..setup })
    }
}
