//! What a user fixes about runs. The seed draws the rest.

use std::path::Path;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::clients::Workload;
use crate::document::{Document, KeyError, SWARM};
use crate::rng::stream;
use crate::settings::Settings;
use crate::sim::outcome::MAX_TIME;
use crate::sim::plan::aimed::Aimer;
use crate::sim::plan::requests::{self, PlannedRequest};
use crate::sim::plan::stored_fault::{self, LAST, StoredFault};
use crate::sim::plan::survey::TriggerGroup;
use crate::sim::plan::{survey, swarm, validity};
use crate::sim::{Catalog, Digest, Fault, FaultKind, Latency, Plan, RunConfig};
use crate::text::unknown;
use crate::{Error, Rng, Time};

const FORMAT: u32 = 2;
/// How the counter of a scenario's aimed fault begins.
pub(crate) const INJECTIONS: &str = "injections of ";
/// How many seeds' settings stand for all that a scenario can draw.
const SAMPLES: u64 = 64;
/// The size of a trial run, if the protocol allows.
const TRIAL_NODES: usize = 5;

/// A family of runs of one protocol, one for each seed.
pub(crate) struct Scenario<'a> {
    /// How its runs are made, unless a job says otherwise.
    pub(crate) config: RunConfig<'a>,
    document: Document,
    fixed: ScenarioFile,
    settings: Option<Settings>,
    script: Vec<Fault>,
    /// The properties and rules that it leaves out.
    pub(crate) excluded: Vec<&'static str>,
    /// What trial runs showed: the round, if the protocol declares none, and what to aim faults at.
    round: Option<Time>,
    triggers: OnceLock<Vec<TriggerGroup>>,
}

/// A scenario file.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioFile {
    #[serde(rename = "format")]
    _format: Option<u32>,
    nodes: Option<usize>,
    latency: Option<Latency>,
    duration: Option<Time>,
    calm: Option<bool>,
    settings: Option<FxHashMap<String, IgnoredAny>>,
    faults: Option<Vec<StoredFault>>,
    requests: Option<Vec<PlannedRequest>>,
    /// The kinds that a seed draws from: all by default, and none if `faults` is given.
    random_faults: Option<Vec<FaultKind>>,
    #[serde(default)]
    exclude: Vec<String>,
}

impl Document {
    /// The built-in scenario of this name, or else the file at this path.
    pub fn scenario(catalog: &Catalog, name: &str) -> Result<Self, Error> {
        let built_in = || [(SWARM, "")].into_iter().chain(catalog.scenarios.iter().copied());
        match built_in().find(|&(known, _)| known == name) {
            Some((_, text)) => Ok(Self::new(name, text)),
            None if Path::new(name).exists() || name.contains(['.', '/', '\\']) => {
                Self::read(Path::new(name))
            }
            None => {
                let names = built_in().map(|(known, _)| known);
                Err(Error::Input(unknown("scenario", name, names) + ", or the path of a file"))
            }
        }
    }
}

impl<'a> Scenario<'a> {
    /// Reads a scenario. `nodes` overrides its cluster size.
    pub(crate) fn new(
        config: RunConfig<'a>,
        document: Document,
        nodes: Option<usize>,
    ) -> Result<Self, Error> {
        let mut scenario = Self::parse(config, document, nodes)?;
        let settings = scenario.settings.as_ref().unwrap_or(&config.protocol.default_settings);
        let range = config.protocol.round.as_ref().map(|range| range(settings));
        if range.is_none_or(|range| range.start() < range.end()) {
            scenario.round = survey::round(config, |seed| scenario.trial(seed));
        }
        Ok(scenario)
    }

    /// The same, without the trial runs that measure a round.
    pub(crate) fn parse(
        config: RunConfig<'a>,
        document: Document,
        nodes: Option<usize>,
    ) -> Result<Self, Error> {
        let (protocol, mut fixed) = (config.protocol, document.parse::<ScenarioFile>(FORMAT)?);
        // An empty `[settings]` is the default, even of a type that no table spells, such as `()`.
        let settings = match fixed.settings.take() {
            Some(table) if table.is_empty() => Some(protocol.default_settings.clone()),
            _ => protocol.default_settings.read(&document)?,
        };
        // An empty file is likelier a failed copy than a wish for the default.
        if document.name != SWARM && document.keys(FORMAT)?.is_empty() {
            let name = &document.name;
            return Err(Error::Input(format!(
                "{name} is empty; `{SWARM}` is the scenario that fixes nothing"
            )));
        }
        if let Some(nodes) = nodes {
            validity::check_size(nodes).map_err(|mistake| Error::Input(mistake.message))?;
            fixed.nodes = Some(nodes);
        }
        let script = stored_fault::read(fixed.faults.as_deref().unwrap_or_default());
        let script = script.map_err(|mistake| document.blame(mistake))?;
        let find = |(index, name): (usize, &String)| {
            let found = protocol.properties.find_excludable(name);
            found.map_err(|message| {
                document.blame(KeyError { path: format!("exclude.{index}"), message })
            })
        };
        let excluded = fixed.exclude.iter().enumerate().map(find).collect::<Result<_, _>>()?;
        let triggers = OnceLock::new();
        let scenario =
            Self { config, document, fixed, settings, script, excluded, round: None, triggers };
        scenario.check().map_err(|mistake| scenario.document.blame(mistake))?;
        Ok(scenario)
    }

    /// The cluster's size, unless each seed draws it.
    pub(crate) fn nodes(&self) -> Option<usize> {
        self.fixed.nodes
    }

    /// The round that trial runs measured, as far as the protocol allows it.
    pub(crate) fn measured_round(&self) -> Option<Time> {
        let settings = self.settings.as_ref().unwrap_or(&self.config.protocol.default_settings);
        self.round.map(|round| self.config.protocol.round_of(settings, Some(round)))
    }

    /// Whether it fixes anything about runs, and so may rule out what the swarm would reach.
    pub(crate) fn is_narrowed(&self) -> bool {
        let keys = self.document.keys(FORMAT).unwrap_or_default();
        self.nodes().is_some() || keys.keys().any(|key| key != "format" && key != "exclude")
    }

    /// The settings, unless each seed draws them.
    pub(crate) fn settings(&self) -> Option<&Settings> {
        self.settings.as_ref()
    }

    /// A counter's name for each scripted fault that is aimed, by its index in a plan.
    pub(crate) fn aim_counters(&self) -> impl Iterator<Item = (usize, String)> {
        let aimed = self.script.iter().enumerate().filter(|(_, fault)| fault.aim.is_some());
        aimed.map(|(index, fault)| {
            (index, format!("{INJECTIONS}fault {} ({})", index + 1, fault.kind()))
        })
    }

    /// Whether it names any fault.
    pub(crate) fn has_faults(&self) -> bool {
        !self.script.is_empty() || self.fixed.random_faults.iter().flatten().next().is_some()
    }

    /// Tells apart scenarios that say different things, however their files are named or laid out.
    pub(crate) fn digest(&self) -> Digest {
        Digest::of_text(&format!("{:?} {:?}", self.fixed, self.settings))
    }

    fn check(&self) -> Result<(), KeyError> {
        for (index, &kind) in self.fixed.random_faults.iter().flatten().enumerate() {
            validity::check_admitted(self.config.protocol, kind)
                .or_else(|message| KeyError::at(format!("random_faults.{index}"), message))?;
        }
        let nodes = self.fixed.nodes.unwrap_or(*self.sizes().end());
        validity::check_size(nodes)?;
        let plan = self.plan_of_size(0, nodes, &mut Rng::new(0, stream::SHAPE));
        validity::check(self.config.protocol, &plan)?;
        validity::check_uncut(&plan)?;
        self.check_latency()
    }

    /// Refuses a calm phase whose latency keeps a liveness property from being judged in any run.
    fn check_latency(&self) -> Result<(), KeyError> {
        let Some(latency) = self.fixed.latency.filter(|_| self.fixed.calm != Some(false)) else {
            return Ok(());
        };
        let properties = &self.config.protocol.properties;
        for (name, bound) in &self.config.protocol.latency_bounds {
            if self.excluded.contains(name) || properties.is_excluded(name) {
                continue;
            }
            let mut bounds = (0..SAMPLES).map(|seed| bound(&self.base_plan(seed).settings));
            let mut most = Time::ZERO;
            let is_judged = bounds.any(|bound| {
                most = most.max(bound);
                latency.max < bound
            });
            if !is_judged && most > Time::ZERO {
                let message = format!(
                    "`{name}` is judged only while the longest latency is below {most}; lower that, \
                     or add `exclude = [\"{name}\"]`"
                );
                return KeyError::at("latency.max", message);
            }
        }
        Ok(())
    }

    /// The protocol's sizes, less those too small for the script.
    fn sizes(&self) -> std::ops::RangeInclusive<usize> {
        let sides = |fault: &Fault| {
            let named =
                fault.aim.as_ref().map_or(fault.nodes.len(), |aim| aim.others.saturating_add(1));
            named.saturating_add(fault.kind().divides().into())
        };
        let asked = || self.fixed.requests.iter().flatten().map(|request| request.node);
        let named = || self.script.iter().flat_map(Fault::mentions).chain(asked());
        let numbered = named().filter(|&node| node != LAST).max().map_or(0, |node| node + 1);
        let named = numbered + usize::from(named().any(|node| node == LAST));
        let least = self.script.iter().map(sides).fold(named, usize::max);
        least.max(*self.config.protocol.sizes.start())
            ..=least.max(*self.config.protocol.sizes.end())
    }

    /// The run of one seed.
    pub(crate) fn plan(&self, seed: u64) -> Plan {
        let kinds = match &self.fixed.random_faults {
            Some(kinds) => kinds,
            None if self.fixed.faults.is_some() => &[][..],
            None => &self.config.protocol.drawn_faults,
        };
        let survey = || survey::triggers(self.config, |seed| self.trial(seed));
        let triggers = if kinds.is_empty() { &[][..] } else { self.triggers.get_or_init(survey) };
        self.add_drawn(self.base_plan(seed), kinds, Some(triggers))
    }

    /// The workload from which seeds draw their requests, unless the scenario lists them.
    pub(crate) fn drawn_workload(&self) -> Option<&Workload> {
        self.config.protocol.workload.as_ref().filter(|_| self.fixed.requests.is_none())
    }

    /// A run from which to learn about the protocol: small if it can be, and with no script.
    fn trial(&self, seed: u64) -> Plan {
        let (least, most) =
            (*self.config.protocol.sizes.start(), *self.config.protocol.sizes.end());
        let nodes = self.fixed.nodes.unwrap_or(most).min(TRIAL_NODES.max(least));
        let mut plan = self.plan_of_size(seed, nodes, &mut Rng::new(seed, stream::SHAPE));
        if (self.config.protocol.validate)(&plan.settings, nodes).is_err() {
            plan = self.base_plan(seed);
        }
        plan.faults.clear();
        plan.requests.retain(|request| request.node < plan.nodes);
        self.add_drawn(plan, &self.config.protocol.drawn_faults, None)
    }

    /// Adds the requests and the faults that a seed draws. A trial run has no `triggers` yet.
    fn add_drawn(
        &self,
        mut plan: Plan,
        kinds: &[FaultKind],
        triggers: Option<&[TriggerGroup]>,
    ) -> Plan {
        let Plan { seed, nodes, duration, .. } = plan;
        let round = self.config.protocol.round_of(&plan.settings, self.round);
        if let Some(workload) = self.drawn_workload() {
            let rng = &mut Rng::new(seed, stream::REQUESTS);
            let times = (self.shortest_round(&plan.settings), duration);
            plan.requests = requests::draw(workload, nodes, times, rng);
        }
        if kinds.is_empty() {
            return plan;
        }
        let mut drawn =
            swarm::faults(kinds, nodes, (round, duration), &mut Rng::new(seed, stream::FAULTS));
        let rng = Rng::new(seed, stream::AIMS);
        let mut aimer = Aimer { rng, kinds, nodes, round, duration, latency: None };
        aimer.add_aimed_faults(&mut drawn, triggers.unwrap_or_default());
        if triggers.is_some() && self.may_end_requests_early(&plan) {
            aimer.aim_at_last_request(&mut drawn, &mut plan.requests);
        }
        plan.latency = self.fixed.latency.or(aimer.latency).unwrap_or(plan.latency);
        plan.faults.extend(drawn.into_iter().filter(|fault| fault.earliest() < duration));
        plan.trim();
        plan
    }

    /// Whether the last request of the fault phase may be the last that changes anything. It is if
    /// clients wait. Unchecked ones may only read in the calm phase, so a few of their runs count too.
    fn may_end_requests_early(&self, plan: &Plan) -> bool {
        let may_only_read = |workload: &Workload| !workload.is_checked && plan.seed % 4 == 1;
        self.drawn_workload().is_some_and(|workload| plan.clients_wait || may_only_read(workload))
    }

    /// What latency, the rate of requests and the longest runs go by.
    fn shortest_round(&self, settings: &Settings) -> Time {
        let measured = self.round.filter(|_| self.config.protocol.round.is_none());
        self.config.protocol.round_of(settings, measured)
    }

    /// A seed's run, with only the faults and the requests of the script.
    fn base_plan(&self, seed: u64) -> Plan {
        let rng = &mut Rng::new(seed, stream::SHAPE);
        let is_drawn = self.fixed.nodes.is_none() && self.fixed.faults.is_none();
        let rare = is_drawn.then(|| swarm::rare(self.config.protocol, rng));
        let (large, long) = rare.unwrap_or_default();
        let nodes = self.fixed.nodes.unwrap_or_else(|| {
            // Fixed settings may need more nodes than were drawn.
            let fits = |nodes: &usize| {
                let settings = self.settings.as_ref();
                settings.is_none_or(|settings| {
                    (self.config.protocol.validate)(settings, *nodes).is_ok()
                })
            };
            let most = *self.sizes().end();
            large.into_iter().chain(swarm::size(self.sizes(), rng)..most).find(fits).unwrap_or(most)
        });
        let mut plan = self.plan_of_size(seed, nodes, rng);
        if large.is_some() && self.fixed.duration.is_none() && self.fixed.requests.is_none() {
            plan.duration = swarm::shortened(plan.duration, *self.sizes().end(), nodes);
        }
        if let Some(rounds) = long.filter(|_| self.fixed.duration.is_none()) {
            // The calm phase must fit the limit on simulated time too.
            plan.duration =
                plan.duration.max((self.shortest_round(&plan.settings) * rounds).min(MAX_TIME / 8));
        }
        plan
    }

    fn plan_of_size(&self, seed: u64, nodes: usize, rng: &mut Rng) -> Plan {
        let drawn = || {
            Some(self.config.protocol.draw.as_ref()?(nodes, &mut Rng::new(seed, stream::SETTINGS)))
        };
        let settings = self.settings.clone().or_else(drawn);
        let settings = settings.unwrap_or_else(|| self.config.protocol.default_settings.clone());
        let round = self.config.protocol.round_of(&settings, self.round);
        let shortest = self.shortest_round(&settings);
        let requests = self.fixed.requests.clone().unwrap_or_default();
        let ends =
            self.script.iter().map(|fault| fault.earliest() + fault.lasts.unwrap_or_default());
        let script_end =
            ends.chain(requests.iter().map(|request| request.at)).max().unwrap_or_default();
        Plan {
            seed,
            nodes,
            latency: self.fixed.latency.unwrap_or_else(|| swarm::latency(shortest, rng)),
            duration: self
                .fixed
                .duration
                .unwrap_or_else(|| script_end + swarm::duration(round, rng)),
            calm: self.fixed.calm.unwrap_or(true),
            settings,
            faults: stored_fault::resolve_last_node(&self.script, nodes),
            requests,
            // Even a read can repair a replica that would otherwise stay behind. But clients that
            // wait cannot show that a store is slow to recover, so they do so only in half of the runs.
            clients_wait: self.config.protocol.clients_can_wait() && seed % 2 == 1,
            measured_round: self.round.and(Some(round)),
        }
    }
}
