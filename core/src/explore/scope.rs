//! What one search covers: the cluster, its settings, its network and the bounds.

use super::inbox::Links;
use super::{Explorable, Search};
use crate::check::Claim;
use crate::fault::FaultKind::{
    self, Burst, Crash, Cut, Deaf, Loss, Mute, Partition, Replace, Restart,
};
use crate::sim::{Scenario, Setup, Simulation};
use crate::text::{count, unknown};
use crate::{Cluster, Error};

/// Far more than any search could finish with, unless its nodes do next to nothing.
const MAX_NODES: usize = 32;

pub(super) struct Scope<'a, N: Explorable> {
    pub(super) protocol: &'a Simulation<Cluster<N>>,
    pub(super) settings: N::Settings,
    pub(super) bug: Option<String>,
    pub(super) nodes: usize,
    pub(super) links: Links,
    pub(super) crashes: u32,
    pub(super) restarts: u32,
    pub(super) breaks: u32,
    pub(super) in_flight: Option<usize>,
    /// The properties and rules that are left out.
    pub(super) excluded: Vec<&'static str>,
}

impl<'a, N: Explorable> Scope<'a, N> {
    /// So many nodes that never crash, on the protocol's network.
    pub(super) fn new(
        protocol: &'a Simulation<Cluster<N>>,
        nodes: usize,
        mut settings: N::Settings,
        bug: Option<&str>,
    ) -> Result<Self, Error> {
        if !(1..=MAX_NODES).contains(&nodes) {
            return Err(Error::Input(format!(
                "a search takes 1 to {MAX_NODES} nodes, not {nodes}"
            )));
        }
        let bugs = &protocol.catalog.bugs;
        if let Some(bug) = bug.filter(|bug| !bugs.contains(bug)) {
            return Err(Error::Input(unknown("bug", bug, bugs)));
        }
        (protocol.exploring.settings)(&mut settings, nodes);
        (protocol.validate)(&settings, nodes).map_err(|bad| Error::Input(bad.message))?;
        let properties = &protocol.properties;
        let ruled_out =
            properties.declared.iter().filter(|it| matches!(it.claim, Claim::Excluded(_)));
        let excluded = properties.excluded.iter().map(|&(name, _)| name);
        let admits = |kind| protocol.faults.contains(&kind);
        Ok(Self {
            protocol,
            settings,
            bug: bug.map(str::to_owned),
            nodes,
            links: Links {
                lossy: [Loss, Burst, Partition, Mute, Deaf, Cut].into_iter().any(admits),
                duplicating: admits(FaultKind::Duplicate),
                ordered: protocol.ordered_links,
            },
            crashes: 0,
            restarts: 0,
            breaks: 0,
            in_flight: None,
            excluded: excluded.chain(ruled_out.map(|it| it.name)).collect(),
        })
    }

    /// The scope of a search, with a warning if it ignores part of the scenario.
    pub(super) fn of(
        protocol: &'a Simulation<Cluster<N>>,
        search: &Search,
    ) -> Result<(Self, Option<String>), Error> {
        let scenario = Scenario::new(protocol, search.scenario.clone(), search.nodes)?;
        let usual = 3.min(*protocol.sizes.end()).max(*protocol.sizes.start());
        let nodes = scenario.nodes().unwrap_or(usual);
        let settings = scenario.settings().cloned().unwrap_or_default();
        let mut scope = Self::new(protocol, nodes, settings, search.bug)?;
        scope.excluded.extend(&scenario.excluded);
        scope.restarts = search.restarts;
        scope.crashes = search.crashes.max(search.restarts);
        scope.in_flight = search.in_flight;
        scope.breaks = if scope.links.ordered && scope.links.lossy { search.breaks } else { 0 };

        if scope.crashes > 0 && scope.links.ordered {
            return Err(protocol
                .cannot_explore("on ordered links a search covers no crash, so ask for none"));
        }

        if scope.restarts > 0 && !scope.admits(&[Restart, Replace]) {
            return Err(protocol.cannot_explore("it admits no restart, so ask for none"));
        }
        if scope.crashes > 0 && !scope.admits_crashes() && !scope.admits(&[FaultKind::Leave]) {
            return Err(protocol.cannot_explore("it admits no crash, so ask for none"));
        }
        let ignored = scenario.has_faults().then(|| {
            "the scenario's faults play no part: a search takes its size, settings and exclusions"
                .to_owned()
        });
        Ok((scope, ignored))
    }

    pub(super) fn admits(&self, kinds: &[FaultKind]) -> bool {
        kinds.iter().any(|kind| self.protocol.faults.contains(kind))
    }

    pub(super) fn admits_crashes(&self) -> bool {
        self.admits(&[Crash, Restart, Replace])
    }

    /// The cluster before any node starts.
    pub(super) fn cluster(&self) -> Cluster<N> {
        let setup = Setup { settings: &self.settings, nodes: self.nodes, seed: 0 };
        self.protocol.planted(setup, self.bug.as_deref().unwrap_or_default())
    }

    /// Each bound, in words.
    pub(super) fn bounds(&self) -> Vec<String> {
        let mut bounds = vec!["every node starts".to_owned()];
        bounds.push(match (self.crashes, self.restarts) {
            (0, _) => "none crashes".to_owned(),
            (1, restarts) => format!("at most 1 crash and {}", count(restarts, "restart")),
            (more, restarts) => {
                format!("at most {more} crashes and {}", count(restarts, "restart"))
            }
        });
        if self.links.ordered {
            bounds.push(format!("at most {}", count(self.breaks, "broken connection")));
        }
        let in_flight = |most| format!("at most {} in flight on a link", count(most, "packet"));
        bounds.extend(self.in_flight.map(in_flight));
        bounds.extend(self.protocol.exploring.bounds.iter().map(|&(name, _)| name.to_owned()));
        bounds
    }
}
