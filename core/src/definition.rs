//! What a protocol declares, in the form that every driver reads.
//!
//! It names none of the protocol's types, so that planning, shrinking and reporting are compiled
//! once. Only the code that steps a model asks for the [`ModelHooks`] part.

use std::any::Any;
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;

use crate::check::{Checkers, Properties};
use crate::clients::Workload;
use crate::fault::FaultKind;
use crate::logs::Format;
use crate::settings::Settings;
use crate::text::unknown;
use crate::trace::Logger;
use crate::{Error, Networked, NodeId, Rng, Time};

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

type Build<S, T> = Box<dyn Fn(Setup<'_, S>) -> T + Sync>;
type OfSettings<T> = Box<dyn Fn(&Settings) -> T + Sync>;
type Draw = Box<dyn Fn(usize, &mut Rng) -> Settings + Sync>;
type Validate = Box<dyn Fn(&Settings, usize) -> Result<(), BadSetting> + Sync>;
type Isolate = Box<dyn Fn(u64, &AtomicU64, &mut (dyn FnMut() + Send)) -> Result<(), String> + Sync>;
type Edit<S> = Box<dyn Fn(&mut S) + Sync>;
type Bound<M> = Box<dyn Fn(&M, NodeId) -> bool + Sync>;
/// A range to draw from, for one seed in so many.
pub(crate) type RareRange = (u64, RangeInclusive<usize>);

/// Whatever is added here or to [`ModelHooks`] that changes runs, a search must cover or refuse.
pub(crate) struct Definition {
    pub(crate) catalog: Catalog,
    pub(crate) sizes: RangeInclusive<usize>,
    pub(crate) rare_sizes: Vec<RareRange>,
    pub(crate) rare_rounds: Option<RareRange>,
    pub(crate) faults: Vec<FaultKind>,
    /// Those of them that a seed draws, unless the scenario says which.
    pub(crate) drawn_faults: Vec<FaultKind>,
    /// The path and the hash of the file that the nodes run, if they run one.
    pub(crate) program: Option<(String, String)>,
    pub(crate) counters: Vec<&'static str>,
    pub(crate) properties: Properties,
    pub(crate) default_settings: Settings,
    pub(crate) draw: Option<Draw>,
    pub(crate) validate: Validate,
    pub(crate) former_settings: &'static str,
    /// Whether a property says that the nodes settle.
    pub(crate) must_settle: bool,
    pub(crate) round: Option<OfSettings<RangeInclusive<Time>>>,
    /// The liveness properties that need a latency below some bound.
    pub(crate) latency_bounds: Vec<(&'static str, OfSettings<Time>)>,
    pub(crate) workload: Option<Workload>,
    pub(crate) ordered_links: bool,
    pub(crate) writes_logs: bool,
    pub(crate) isolate: Option<Isolate>,
    /// Why it must not be searched, even if it can be.
    pub(crate) not_explorable: Option<&'static str>,
    pub(crate) hooks: Box<dyn Any + Sync>,
}

/// The part of a definition that builds or reads its model.
pub(crate) struct ModelHooks<M: Networked> {
    model: Build<M::Settings, M>,
    pub(crate) bugs: Vec<(&'static str, Edit<M::Settings>)>,
    /// Puts the nodes' program into the settings, if they run one.
    pub(crate) load: Edit<M::Settings>,
    pub(crate) checkers: Checkers<M>,
    pub(crate) logger: Option<Build<M::Settings, Box<dyn Logger<M>>>>,
    pub(crate) search_bounds: Vec<(&'static str, Bound<M>)>,
    pub(crate) search_settings: fn(&mut M::Settings, usize),
}

impl Definition {
    pub(crate) fn new(name: &'static str, settings: Settings, hooks: Box<dyn Any + Sync>) -> Self {
        let (bugs, scenarios) = (vec![], vec![]);
        Self {
            catalog: Catalog { protocol: name, subject: name, bugs, scenarios, log_format: None },
            sizes: 2..=7,
            rare_sizes: vec![],
            rare_rounds: None,
            faults: FaultKind::ALL.to_vec(),
            drawn_faults: FaultKind::ALL.to_vec(),
            program: None,
            counters: vec![],
            properties: Properties::default(),
            default_settings: settings,
            draw: None,
            validate: Box::new(|_, _| Ok(())),
            former_settings: "",
            must_settle: false,
            round: None,
            latency_bounds: vec![],
            workload: None,
            ordered_links: false,
            writes_logs: false,
            isolate: None,
            not_explorable: None,
            hooks,
        }
    }

    pub(crate) fn hooks<M: Networked + 'static>(&self) -> &ModelHooks<M> {
        (&*self.hooks as &dyn Any).downcast_ref().expect("a definition has one model")
    }

    pub(crate) fn hooks_mut<M: Networked + 'static>(&mut self) -> &mut ModelHooks<M> {
        (&mut *self.hooks as &mut dyn Any).downcast_mut().expect("a definition has one model")
    }

    /// Whether it has clients, and a property that they could wait for in the calm phase.
    pub(crate) fn clients_can_wait(&self) -> bool {
        self.must_settle && self.workload.is_some()
    }

    /// What a run of so many steps counts for, in the budgets of the searches around a failure.
    pub(crate) fn cost(&self, steps: usize) -> usize {
        /// About how many steps of a Rust node take as long as one of a program.
        const STEP: usize = 50;
        /// About how many of its own steps it takes to start a run's programs.
        const START: usize = 200;
        if self.program.is_some() { (START + steps) * STEP } else { steps }
    }

    /// The round that was `measured`, as far as the protocol allows it. With neither, it is a second.
    pub(crate) fn round_of(&self, settings: &Settings, measured: Option<Time>) -> Time {
        let round = match self.round.as_ref().map(|round| round(settings).into_inner()) {
            Some((least, most)) => measured.unwrap_or(least).min(most).max(least),
            None => measured.unwrap_or(Time::secs(1)),
        };
        round.max(Time::micros(1))
    }
}

impl<M: Networked> ModelHooks<M> {
    pub(crate) fn new(model: Build<M::Settings, M>) -> Self {
        Self {
            model,
            bugs: vec![],
            load: Box::new(|_| {}),
            checkers: vec![],
            logger: None,
            search_bounds: vec![],
            search_settings: |_, _| {},
        }
    }

    /// The model of a run, with `bug` planted in it.
    pub(crate) fn model(&self, setup: Setup<'_, M::Settings>, bug: Option<&str>) -> M {
        let mut settings = self.loaded(setup.settings);
        let plants = self.bugs.iter().filter(|(name, _)| Some(*name) == bug);
        plants.for_each(|(_, plant)| plant(&mut settings));
        (self.model)(Setup { settings: &settings, ..setup })
    }

    /// What writes the logs of a run, if the protocol has any.
    pub(crate) fn logger(&self, setup: Setup<'_, M::Settings>) -> Option<Box<dyn Logger<M>>> {
        Some(self.logger.as_ref()?(Setup { settings: &self.loaded(setup.settings), ..setup }))
    }

    fn loaded(&self, settings: &M::Settings) -> M::Settings {
        let mut settings = settings.clone();
        (self.load)(&mut settings);
        settings
    }
}
