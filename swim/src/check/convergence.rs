//! `convergence`: once faults stop, connected nodes come to hold exactly each other.

use std::collections::BTreeSet;

use stepwell_core::sim::{Findings, Liveness, Status, World};
use stepwell_core::{Model, NodeId, Time, text};

use super::rules::{AGREEMENT, CONVERGENCE, ENDLESS_SUSPICION, SEEDS};
use super::views::{ROUNDING, Views, in_true_time, on_clock, speeds};
use super::{completeness, suspicion};
use crate::spec::{Member, NodeView};
use crate::{Bounds, Record, State, Subject};

/// Repair picks peers at random, so its bound is only statistical. A run that passes the bound
/// goes on to this many times the bound, which tells slow from stuck.
const EXTENSION: u64 = 4;
/// How many disagreements a failure lists.
const SHOWN: usize = 6;

#[derive(Default)]
pub(super) struct Convergence {
    /// When the last packet of the fault phase arrives, and the bound from then on.
    window: Option<(Time, Time)>,
    /// Whether a live member has been held Dead.
    false_death: bool,
    /// Each node that held a live one Dead across a blocked link, with that one.
    split: BTreeSet<(NodeId, NodeId)>,
    converged: bool,
    healed: bool,
    slow: bool,
    failed: bool,
}

/// Where a view is wrong: the observer, the member and the record held.
type Disagreement = (NodeId, Member, Option<Record>);

impl Convergence {
    pub(super) fn started<S: Subject>(&mut self, views: &Views<S>, member: Member) {
        // Its earlier life may have been found Dead, or may yet be.
        self.false_death |= views.spec.address(member).is_some();
    }

    pub(super) fn false_death(&mut self, observer: NodeId, host: NodeId, world: &World) {
        self.false_death = true;
        if world.network().is_blocked(host, observer) {
            self.split.insert((observer, host));
        }
    }

    pub(super) fn poll<S: Subject>(
        &mut self,
        views: &Views<S>,
        world: &World,
        agreed: impl Fn() -> bool,
        findings: &mut Findings,
    ) -> Liveness {
        self.converged = false;
        if world.calm_since().is_none() {
            return Liveness::Settled;
        }
        let (drained, bound) = *self.window.get_or_insert_with(|| {
            (world.network().drained_at().max(world.now()), bound(views, world))
        });
        // Even where nothing is promised, the late packets of the fault phase are worth seeing.
        if world.now() < drained {
            return Liveness::Pending;
        }
        let latency = on_clock(world.network().max_delay(), speeds(world).1);
        if latency >= latency_bound(&views.bounds)
            || self.failed
            || findings.is_failed_or_excluded(AGREEMENT)
                && findings.is_failed_or_excluded(ENDLESS_SUSPICION)
        {
            return Liveness::Settled;
        }
        let overdue = world.now() > drained + bound * EXTENSION;
        let suspects = || {
            views
                .running(world)
                .any(|(node, view)| view.count(State::Suspect) > 0 && !views.is_rejoining(node))
        };
        if !self.is_promised(views, world) {
            // Even with no repair, a suspicion ends one way or the other.
            if overdue {
                end_of_suspicions(views, world, bound, findings);
            }
            return if !overdue && suspects() { Liveness::Pending } else { Liveness::Settled };
        }
        self.converged = agreed() || !suspects() && disagreements(views, world).next().is_none();
        self.slow |= world.now() > drained + bound;
        if self.converged {
            self.healed = self.is_healed(views, world);
            return Liveness::Settled;
        }
        if overdue {
            self.failed = true;
            if !end_of_suspicions(views, world, bound, findings)
                || disagreements(views, world)
                    .any(|(.., held)| held.is_none_or(|held| held.state != State::Suspect))
            {
                fail(views, world, world.now() - drained, bound, findings);
            }
        }
        Liveness::Pending
    }

    pub(super) fn finish(&self, findings: &mut Findings) {
        if self.converged {
            findings.exercise(CONVERGENCE);
            if self.slow {
                findings.count("slow-convergence");
            }
            if self.healed {
                findings.count("healed-partition");
            }
        }
    }

    /// Whether the nodes that were split, and still run, hold each other again. Sides that have
    /// forgotten each other converge too, each by itself.
    fn is_healed<S: Subject>(&self, views: &Views<S>, world: &World) -> bool {
        if self.split.is_empty() {
            return false;
        }
        let running = |&node: &NodeId| {
            views.spec.observe(node).filter(|_| world.status(node) == Status::Running)
        };
        let reunited = |(observer, host): &(NodeId, NodeId)| {
            let held = running(observer)?.record(running(host)?.member());
            Some(held.is_some_and(|held| held.state == State::Alive))
        };
        let mut pairs = self.split.iter().filter_map(reunited).peekable();
        pairs.peek().is_some() && pairs.all(|reunited| reunited)
    }

    fn is_promised<S: Subject>(&self, views: &Views<S>, world: &World) -> bool {
        let bounds = &views.bounds;
        bounds.repair_interval.is_some()
            && (bounds.heals_partitions || !self.false_death)
            && views.running(world).next().is_some()
    }
}

/// From this latency on, an ack may miss its probe, so no SWIM need converge.
pub(crate) fn latency_bound(bounds: &Bounds) -> Time {
    let round_trip = bounds.probe_length() - bounds.slack - ROUNDING;
    (round_trip + Time::micros(1)) / 2
}

/// Fails a suspicion that has outlasted `bound`, and says whether there is one.
fn end_of_suspicions<S: Subject>(
    views: &Views<S>,
    world: &World,
    bound: Time,
    findings: &mut Findings,
) -> bool {
    for (node, observer) in views.running(world).filter(|&(node, _)| !views.is_rejoining(node)) {
        for (member, since) in observer.accused() {
            let lasted = views.awake_for((node, world.clock(node)), since);
            if lasted > bound && observer.record(member).is_some_and(Record::is_live) {
                suspicion::report_endless(views, (node, member), lasted, world, findings);
                return true;
            }
        }
    }
    false
}

/// Time to find every member that is gone Dead, and then for a repair for each identity, up to 32,
/// and for four more. It runs from the arrival of the last delayed packet.
fn bound<S: Subject>(views: &Views<S>, world: &World) -> Time {
    let identities = views.spec.population() as u32;
    let repair =
        views.bounds_for(identities).repair_interval.unwrap_or_default() + views.longest_period;
    let bound = completeness::bound(views, identities) + repair * u64::from(identities.min(32) + 4);
    in_true_time(bound, speeds(world).0)
}

/// Labels each node with the lowest that it is connected to, through a seed or a record.
fn components<S: Subject>(views: &Views<S>, world: &World) -> Vec<NodeId> {
    fn root(parents: &mut [NodeId], mut node: NodeId) -> NodeId {
        while parents[node] != node {
            parents[node] = parents[parents[node]];
            node = parents[node];
        }
        node
    }
    let heals = views.bounds.heals_partitions;
    let retries_seeds = views.style.applies(SEEDS);
    let mut parents: Vec<NodeId> = (0..world.nodes()).collect();
    let is_up = |node: &NodeId| world.status(*node) != Status::Down;
    let mut components = (0..world.nodes()).filter(is_up).count();
    for (node, observer) in views.running(world) {
        // One node often knows all the others, which spares a large cluster the rest.
        if components == 1 {
            break;
        }
        let held = observer.view().filter(|(_, record)| heals || record.is_live());
        let peers = held.filter_map(|(member, _)| views.address_if_up(member, world));
        let tries = retries_seeds || views.largest[node] == 1;
        let seeds = views.running(world).map(|(seed, _)| seed);
        let seeds = seeds.take_while(|&seed| tries && seed < views.bounds.seeds);
        for peer in peers.chain(seeds) {
            let (a, b) = (root(&mut parents, node), root(&mut parents, peer));
            parents[a.max(b)] = a.min(b);
            components -= usize::from(a != b);
        }
    }
    (0..world.nodes()).map(|node| root(&mut parents, node)).collect()
}

fn disagreements<'a, S: Subject>(
    views: &'a Views<S>,
    world: &'a World,
) -> impl Iterator<Item = Disagreement> {
    let components = components(views, world);
    let of = move |(node, observer): (NodeId, &'a NodeView)| {
        let peers = views.running(world).filter(|&(peer, _)| peer != node);
        let peers = peers.filter(|&(peer, _)| components[peer] == components[node]);
        let missed = peers
            .map(|(_, peer)| (node, peer.member(), observer.record(peer.member())))
            .filter(|(.., held)| held.is_none_or(|held| held.state != State::Alive));
        let gone = observer
            .view()
            .filter(|_| !views.is_rejoining(node))
            .filter(|&(member, held)| {
                held.is_live() && views.address_if_up(member, world).is_none()
            })
            .map(|(member, held)| (node, member, Some(held)));
        missed.chain(gone).collect::<Vec<_>>()
    };
    views.running(world).flat_map(of)
}

fn fail<S: Subject>(
    views: &Views<S>,
    world: &World,
    waited: Time,
    bound: Time,
    findings: &mut Findings,
) {
    let all: Vec<Disagreement> = disagreements(views, world).collect();
    let shown = &all[..all.len().min(SHOWN)];
    let clause = |&(node, member, held): &Disagreement| {
        let who = views.spec.identity(member);
        let truth = if views.address_if_up(member, world).is_some() { "live" } else { "gone" };
        match held {
            Some(held) => format!("node {node} holds {who:?} ({truth}) {held}"),
            None => format!("node {node} does not know {who:?}"),
        }
    };
    let more = (all.len() > SHOWN).then(|| format!("{} more disagree", all.len() - SHOWN));
    let mut nodes: Vec<NodeId> = shown.iter().map(|&(node, ..)| node).collect();
    nodes.extend(shown.iter().filter_map(|&(_, member, _)| views.spec.address(member)));
    tiny_sort::stable::sort(&mut nodes);
    nodes.dedup();
    let steps =
        Vec::from_iter(shown.iter().flat_map(|&(node, member, _)| views.evidence(node, member)));
    views.fail_at(findings, AGREEMENT, &nodes, &steps, &|| {
        format!(
            "connected nodes should agree within {bound} of the last fault, but after {waited} {}",
            text::list(shown.iter().map(clause).chain(more.clone()))
        )
    });
}
