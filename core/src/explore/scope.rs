//! What one search covers: the cluster, its settings, its network and the bounds.

use serde::{Deserialize, Serialize};

use super::inbox::Links;
use super::{Explorable, Search, checkers, draws};
use crate::check::{Claim, SearchCheck};
use crate::definition::{Definition, ModelHooks, Setup};
use crate::fault::FaultKind::{
    self, Burst, Crash, Cut, Deaf, Leave, Loss, Mute, Partition, Replace, Restart,
};
use crate::settings::Settings;
use crate::text::count;
use crate::{Call, Cluster, Error};

/// Far more than any search could finish with, unless its nodes do next to nothing.
const MAX_NODES: usize = 32;

/// The bounds of a [`Search`], as a repro file holds them.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Bounds {
    pub(super) crashes: u8,
    pub(super) restarts: u8,
    pub(super) breaks: u8,
    pub(super) operations: u8,
    pub(super) in_flight: Option<usize>,
    pub(super) max_states: Option<u64>,
}

impl Bounds {
    pub(super) fn of(search: &Search) -> Result<Self, Error> {
        let small = |number: u32, what: &str| {
            let too_many = |_| Error::Input(format!("a search covers at most 255 {what}"));
            u8::try_from(number).map_err(too_many)
        };
        Ok(Self {
            restarts: small(search.restarts, "restarts")?,
            crashes: small(search.crashes.max(search.restarts), "crashes")?,
            breaks: small(search.breaks, "broken connections")?,
            operations: small(search.operations, "operations")?,
            in_flight: search.in_flight,
            max_states: search.max_states,
        })
    }
}

pub(super) struct Scope<'a, N: Explorable> {
    pub(super) protocol: &'a Definition,
    pub(super) hooks: &'a ModelHooks<Cluster<N>>,
    pub(super) settings: Settings,
    pub(super) bug: Option<String>,
    pub(super) nodes: usize,
    pub(super) links: Links,
    pub(super) bounds: Bounds,
    /// Every request that a client can make. The first to be made has the id 1, and so on.
    pub(super) calls: Vec<Call>,
    /// The properties and rules that are left out.
    pub(super) excluded: Vec<&'static str>,
}

impl<'a, N: Explorable> Scope<'a, N> {
    pub(super) fn new(
        protocol: &'a Definition,
        (nodes, mut bounds): (usize, Bounds),
        settings: &Settings,
        bug: Option<&str>,
        mut excluded: Vec<&'static str>,
    ) -> Result<Self, Error> {
        if !(1..=MAX_NODES).contains(&nodes) {
            let why = format!("a search takes 1 to {MAX_NODES} nodes, not {nodes}");
            return Err(Error::Input(why));
        }
        protocol.catalog.check_bug(bug)?;
        let hooks = protocol.hooks::<Cluster<N>>();
        let mut settings = settings.get::<N::Settings>().clone();
        (hooks.search_settings)(&mut settings, nodes);
        let settings = Settings::new(settings);
        (protocol.validate)(&settings, nodes).map_err(|bad| Error::Input(bad.message))?;

        let admits = |kinds: &[FaultKind]| kinds.iter().any(|kind| protocol.faults.contains(kind));
        if bounds.restarts > 0 && !admits(&[Restart, Replace]) {
            return Err(
                protocol.cannot_explore("its faults leave out restarts, so a search can have none")
            );
        }
        if bounds.crashes > 0 && !admits(&[Crash, Restart, Replace, Leave]) {
            return Err(
                protocol.cannot_explore("its faults leave out crashes, so a search can have none")
            );
        }
        let links = Links {
            lossy: admits(&[Loss, Burst, Partition, Mute, Deaf, Cut]),
            duplicating: admits(&[FaultKind::Duplicate]),
            ordered: protocol.ordered_links,
            must_arrive: false,
        };
        if !(links.ordered && links.lossy) {
            bounds.breaks = 0;
        }
        let calls = match &protocol.workload {
            Some(workload) => draws::every_call(workload, bounds.operations)
                .map_err(|why| protocol.cannot_explore(&why))?,
            None => vec![],
        };
        if calls.is_empty() {
            bounds.operations = 0;
        }

        let properties = &protocol.properties;
        excluded.extend(properties.excluded.iter().map(|&(name, _)| name));
        let declared = properties.declared.iter();
        excluded
            .extend(declared.filter(|it| matches!(it.claim, Claim::Excluded(_))).map(|it| it.name));

        let bug = bug.map(str::to_owned);
        let mut scope =
            Self { protocol, hooks, settings, bug, nodes, links, bounds, calls, excluded };
        let has_liveness = checkers::attach(&scope)?
            .iter()
            .any(|it| matches!(it.judge, SearchCheck::Eventually { .. }));
        scope.links.must_arrive = has_liveness && !links.lossy && !links.ordered;
        Ok(scope)
    }

    pub(super) fn admits(&self, kind: FaultKind) -> bool {
        self.protocol.faults.contains(&kind)
    }

    /// Whether a node may crash, for good or to start again.
    pub(super) fn has_crashes(&self) -> bool {
        self.bounds.crashes > 0 && [Crash, Restart, Replace].into_iter().any(|it| self.admits(it))
    }

    /// The cluster before any node starts.
    pub(super) fn cluster(&self) -> Cluster<N> {
        let setup = Setup { settings: self.settings.get(), nodes: self.nodes, seed: 0 };
        self.hooks.model(setup, self.bug.as_deref())
    }

    /// Each bound, in words.
    pub(super) fn describe_bounds(&self) -> Vec<String> {
        let Bounds { crashes, restarts, breaks, operations, in_flight, .. } = self.bounds;
        let mut bounds = vec!["every node starts".to_owned()];
        bounds.push(match crashes {
            0 => "none crashes".to_owned(),
            1 => format!("at most 1 crash and {}", count(restarts, "restart")),
            _ => format!("at most {crashes} crashes and {}", count(restarts, "restart")),
        });
        if self.links.ordered {
            bounds.push(format!("at most {}", count(breaks, "broken connection")));
        }
        if self.protocol.workload.is_some() {
            bounds.push(format!("at most {}", count(operations, "client operation")));
        }
        let on_a_link = |most| format!("at most {} in flight on a link", count(most, "packet"));
        bounds.extend(in_flight.map(on_a_link));
        bounds.extend(self.hooks.search_bounds.iter().map(|&(name, _)| name.to_owned()));
        bounds
    }
}
