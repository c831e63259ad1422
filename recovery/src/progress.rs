//! Judges whether a recovery ends as it should, and counts how it ended.

use std::fmt::Display;

use stepwell_core::sim::{Checker, Findings, Liveness, Property, SearchCheck, Step, World};
use stepwell_core::text::list;
use stepwell_core::{NodeId, Time};

use crate::{Model, OpenKind, Phase, RecoveryNode, Settings};

/// With no faults, one node opens and the rest join it.
const ONE_OPENS_REST_JOIN: &str = "one-opens-rest-join";

pub(crate) const PROPERTY: Property = Property::always(ONE_OPENS_REST_JOIN)
    .unexercised("every run had a fault, or a timeout that fires before gossip can arrive");

/// A node opened, and each that started has opened or joined.
const FINISHED: &str = "finished";
/// Several nodes opened.
const FORKED: &str = "forked";
const NEVER_OPENED: &str = "never-opened";
const BY_FAILOVER: &str = "opened-by-failover";
const BY_QUORUM: &str = "opened-by-quorum";
/// A node opened with an older ledger than that of another which started.
const STALE_OPENER: &str = "stale-opener";
/// A node opened, and one that still runs will never learn of it.
const STRANDED: &str = "stranded";

/// Each counts runs.
pub(crate) const COUNTERS: [&str; 7] =
    [FINISHED, FORKED, NEVER_OPENED, BY_FAILOVER, BY_QUORUM, STALE_OPENER, STRANDED];

pub(crate) struct Progress {
    /// Each node's phase and timeout phase, once it has started.
    phases: Vec<Option<(Phase, Phase)>>,
    /// The step in which each last changed its phase.
    moved_in: Vec<usize>,
    /// When any phase last changed or, if later, when the last packet that a fault held back
    /// arrives.
    moved_at: Time,
    /// Whether [`ONE_OPENS_REST_JOIN`] has failed, or holds for good.
    judged: bool,
    has_timeouts: bool,
}

impl Progress {
    pub(crate) fn new(model: &Model) -> Self {
        let (phases, moved_in) = (vec![None; model.size()], vec![0; model.size()]);
        let has_timeouts = model.settings().timeout > Time::ZERO;
        Self { phases, moved_in, moved_at: Time::ZERO, judged: false, has_timeouts }
    }

    /// Judges [`ONE_OPENS_REST_JOIN`], for as long as there has been no fault.
    fn without_faults(
        &mut self,
        model: &Model,
        world: &World,
        findings: &mut Findings,
    ) -> Liveness {
        let config = model.settings();
        let hop = config.retry + world.network().max_delay();
        let timeout_too_short = world.network().max_delay() >= latency_bound(config);
        if self.judged
            || timeout_too_short
            || world.disturbed_at().is_some()
            || self.phases.contains(&None)
        {
            return Liveness::Settled;
        }
        // Gossip, votes and IAmOpen take a hop each, and three timeouts then complete the opening.
        let (decided_by, now) = (hop * 3, world.now());
        if now <= decided_by {
            return Liveness::Pending;
        }
        let overdue = config.timeout > Time::ZERO && now > decided_by + config.timeout * 3;
        if let Some((nodes, wrong)) = Self::unmet(model, overdue) {
            let named = |id: &NodeId| nodes.is_empty() || nodes.contains(id);
            let evidence =
                Vec::from_iter((0..model.size()).filter(named).map(|id| self.moved_in[id]));
            findings.fail_citing(ONE_OPENS_REST_JOIN, &nodes, &evidence, || {
                format!("with no faults, {wrong}")
            });
        }
        findings.exercise(ONE_OPENS_REST_JOIN);
        self.judged = findings.is_failed_or_excluded(ONE_OPENS_REST_JOIN)
            || model.nodes().all(|(_, node)| is_at_rest(node, model));
        if self.judged { Liveness::Settled } else { Liveness::Pending }
    }

    /// The nodes that keep this from being a clean recovery, and why.
    fn unmet(model: &Model, overdue: bool) -> Option<(Vec<NodeId>, String)> {
        let openers: Vec<NodeId> = openers(model).map(|(id, _)| id).collect();
        let opener = match openers[..] {
            [opener] => opener,
            [] => return Some((openers, "no node has opened".to_owned())),
            _ => return Some((openers.clone(), format!("nodes {} have opened", list(openers)))),
        };
        model.nodes().find_map(|(id, node)| {
            let phase = node.phase();
            let wrong = match id == opener {
                true if phase == Phase::Open || phase == Phase::Opening && !overdue => return None,
                true => format!("node {id} began to open, and is in {phase}"),
                false if node.restart_requested() && node.chosen() == Some(opener) => return None,
                false => format!("node {id} is in {phase}, and has not joined node {opener}"),
            };
            Some((if id == opener { vec![id] } else { vec![id, opener] }, wrong))
        })
    }

    /// Whether a phase can still change. In a calm network, whatever can happen needs at most one
    /// retry, its delivery and one timeout, so nodes that stay put for longer are stuck for good.
    fn can_move(&self, model: &Model, world: &World) -> bool {
        let (config, network) = (model.settings(), world.network());
        let slowest = model.nodes().map(|(id, _)| world.clock_speed(id).as_ppm()).min();
        let timers = (config.retry + config.timeout) * 1_000_000 / slowest.map_or(1, u64::from);
        model.nodes().any(|(_, node)| !is_at_rest(node, model))
            && world.now() <= self.moved_at + timers + network.max_delay() * 2
    }
}

/// From this latency on, a timeout can fire before gossip arrives, and split the vote with no help
/// from a fault.
pub(crate) fn latency_bound(settings: &Settings) -> Time {
    if settings.timeout == Time::ZERO { Time::MAX } else { settings.timeout - settings.retry }
}

/// The nodes that have begun to open. More than one is a fork.
pub(crate) fn openers(model: &Model) -> impl Iterator<Item = (NodeId, OpenKind)> {
    (0..model.size()).filter_map(|id| Some((id, model.last(id)?.open_kind()?)))
}

/// The warning that several nodes opened.
pub(crate) fn fork<N: Display>(model: &Model, name: impl Fn(NodeId) -> N) -> Option<String> {
    openers(model).nth(1)?;
    let names = list(openers(model).map(|(node, _)| name(node)));
    let by_failover = openers(model).all(|(_, kind)| kind == OpenKind::Failover);
    let how = if by_failover { " by failover" } else { "" };
    Some(format!("the service forked: nodes {names} each opened{how}, which the protocol allows"))
}

/// Whether it is in its last phase. Only a timeout ends Opening.
fn is_at_rest(node: &RecoveryNode, model: &Model) -> bool {
    !node.phase().is_undecided()
        && (node.phase() != Phase::Opening || model.settings().timeout == Time::ZERO)
}

impl Checker<Model> for Progress {
    #[inline]
    fn step(&mut self, step: &Step<'_, Model>, _: &mut Findings) {
        let id = step.action.node;
        let phases = step.model.last(id).map(|node| (node.phase(), node.timeout_phase()));
        if self.phases[id] != phases {
            if self.phases[id].map(|(phase, _)| phase) != phases.map(|(phase, _)| phase) {
                self.moved_in[id] = step.number;
            }
            (self.phases[id], self.moved_at) = (phases, self.moved_at.max(step.world.now()));
        }
    }

    fn network_changed(&mut self, _: &Model, world: &World, _: &mut Findings) {
        if let Some(calm) = world.calm_since() {
            self.moved_at = calm.max(world.network().drained_at());
        }
    }

    fn poll(&mut self, model: &Model, world: &World, findings: &mut Findings) -> Liveness {
        let owed = self.without_faults(model, world, findings);
        let moving = world.calm_since().is_none() || self.can_move(model, world);
        if moving { Liveness::Pending } else { owed }
    }

    fn search_check(&self) -> Option<SearchCheck<Model>> {
        if self.has_timeouts {
            let why = "a timeout that can fire at any point can split the vote; set it to \"0s\"";
            return Some(SearchCheck::Skipped(why));
        }
        let check = Box::new(|model: &Model| match Self::unmet(model, false) {
            // With no timeout, nothing is promised once a node has crashed.
            Some((_, wrong)) if model.nodes().count() == model.size() => Err(wrong),
            _ => Ok(()),
        });
        Some(SearchCheck::Eventually { check, stays: false })
    }

    fn finish(&mut self, model: &Model, world: &World, findings: &mut Findings) {
        let openers = Vec::from_iter(openers(model));
        let started = || (0..world.nodes()).filter_map(|id| Some((id, model.last(id)?)));
        let txid = |id: NodeId| model.settings().locations[id].txid;
        let newest = started().filter_map(|(id, _)| txid(id)).max();
        let (opened, by) = (!openers.is_empty(), |kind| openers.iter().any(|it| it.1 == kind));
        let stale = openers.iter().find(|&&(id, _)| txid(id) < newest);
        let stranded = model.nodes().find(|(_, node)| opened && node.phase().is_undecided());
        let warnings = [
            fork(model, |id| id),
            (!opened).then(|| "no node opened".to_owned()),
            stale.map(|(id, _)| format!("node {id} opened, and another has a newer ledger")),
            stranded.map(|(id, _)| format!("a node opened, and node {id} never learnt of it")),
        ];
        warnings.into_iter().flatten().for_each(|warning| findings.warn(warning));
        let outcomes = [
            (FINISHED, opened && !started().any(|(_, node)| node.phase().is_undecided())),
            (FORKED, openers.len() > 1),
            (NEVER_OPENED, !opened),
            (BY_FAILOVER, by(OpenKind::Failover)),
            (BY_QUORUM, by(OpenKind::Quorum)),
            (STALE_OPENER, stale.is_some()),
            (STRANDED, stranded.is_some()),
        ];
        outcomes.into_iter().filter(|&(_, holds)| holds).for_each(|(name, _)| findings.count(name));
    }
}
