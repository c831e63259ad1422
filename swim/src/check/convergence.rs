//! `convergence`: once faults stop, connected nodes come to hold exactly each other.

use std::collections::{BTreeMap, BTreeSet};

use stepwell_core::sim::{Findings, Liveness, World};
use stepwell_core::{NodeId, Time, text};

use super::completeness;
use super::names::CONVERGENCE;
use super::scene::{ROUNDING, Scene, in_true_time, on_clock, size, speeds};
use crate::spec::{Member, Observer};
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
    buried_alive: bool,
    /// Each node that held a live one Dead across a blocked link, with that one.
    split: BTreeSet<(NodeId, NodeId)>,
    converged: bool,
    healed: bool,
    slow: bool,
}

/// Where a view is wrong: the observer, the member and the record held.
type Disagreement = (NodeId, Member, Option<Record>);

impl Convergence {
    pub(super) fn started<S: Subject>(&mut self, scene: &Scene<S>, member: Member) {
        // Its earlier life may have been found Dead, or may yet be.
        self.buried_alive |= scene.spec.address(member).is_some();
    }

    pub(super) fn buried_alive(&mut self, observer: NodeId, host: NodeId, world: &World) {
        self.buried_alive = true;
        if world.network().is_blocked(host, observer) {
            self.split.insert((observer, host));
        }
    }

    pub(super) fn poll<S: Subject>(
        &mut self,
        scene: &Scene<S>,
        world: &World,
        agreed: impl Fn() -> bool,
        findings: &mut Findings,
    ) -> Liveness {
        self.converged = false;
        if world.calm_since().is_none() {
            return Liveness::Settled;
        }
        let (drained, bound) = *self.window.get_or_insert_with(|| {
            (world.network().drained_at().max(world.now()), bound(scene, world))
        });
        // Even where nothing is claimed, the late packets of the fault phase are worth seeing.
        if world.now() < drained {
            return Liveness::Pending;
        }
        if !self.is_claimed(scene, world) || findings.has_failed(CONVERGENCE) {
            return Liveness::Settled;
        }
        let overdue = world.now() > drained + bound * EXTENSION;
        let suspects = || {
            scene
                .running(world)
                .any(|(node, view)| view.count(State::Suspect) > 0 && !scene.rests(node))
        };
        self.converged = agreed() || !suspects() && disagreements(scene, world).next().is_none();
        self.slow |= world.now() > drained + bound;
        if self.converged {
            self.healed = self.is_healed(scene, world);
            return Liveness::Settled;
        }
        if overdue {
            fail(scene, world, world.now() - drained, bound, findings);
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
    fn is_healed<S: Subject>(&self, scene: &Scene<S>, world: &World) -> bool {
        if self.split.is_empty() {
            return false;
        }
        let running = BTreeMap::from_iter(scene.running(world));
        let reunited = |(observer, host): &(NodeId, NodeId)| {
            let held = running.get(observer)?.record(running.get(host)?.member());
            Some(held.is_some_and(|held| held.state == State::Alive))
        };
        let mut pairs = self.split.iter().filter_map(reunited).peekable();
        pairs.peek().is_some() && pairs.all(|reunited| reunited)
    }

    fn is_claimed<S: Subject>(&self, scene: &Scene<S>, world: &World) -> bool {
        let bounds = &scene.bounds;
        let latency = on_clock(world.network().max_delay(), speeds(world).1);
        S::HABITS.repairs
            && (bounds.heals_partitions || !self.buried_alive)
            && latency < latency_bound(bounds)
            && scene.running(world).next().is_some()
    }
}

/// From this latency on, an ack may miss its probe, so no SWIM need converge. It is zero if nothing
/// repairs missed news.
pub(crate) fn latency_bound(bounds: &Bounds) -> Time {
    let round_trip = bounds.timeout + bounds.indirect_window - bounds.slack - ROUNDING;
    bounds.repair_interval.map_or(Time::ZERO, |_| (round_trip + Time::micros(1)) / 2)
}

/// Time to find every member that is gone Dead, and then for a repair for each identity, up to 32,
/// and for four more.
fn bound<S: Subject>(scene: &Scene<S>, world: &World) -> Time {
    let identities = scene.spec.population() as u32;
    let repair =
        scene.among(identities).repair_interval.unwrap_or_default() + scene.longest_period();
    let bound = completeness::bound(scene, identities) + repair * u64::from(identities.min(32) + 4);
    in_true_time(bound, speeds(world).0)
}

/// Labels each node with the lowest that it is connected to, through a seed or a record.
fn components<S: Subject>(scene: &Scene<S>, world: &World) -> Vec<NodeId> {
    fn root(parents: &mut [NodeId], mut node: NodeId) -> NodeId {
        while parents[node] != node {
            parents[node] = parents[parents[node]];
            node = parents[node];
        }
        node
    }
    let heals = scene.bounds.heals_partitions;
    let mut parents: Vec<NodeId> = (0..world.nodes()).collect();
    for (node, observer) in scene.running(world) {
        let held = observer.view().filter(|(_, record)| heals || record.is_live());
        let peers = held.filter_map(|(member, _)| scene.host(member, world));
        // One that does not heal turns to its seeds only while it is alone.
        let retries = scene.bounds.retries_seeds
            && (heals && !S::HABITS.seeds_only_when_alone || size(observer) == 1);
        let tries = retries || scene.largest[node] == 1;
        let seeds = scene.running(world).map(|(seed, _)| seed);
        let seeds = seeds.take_while(|&seed| tries && seed < scene.bounds.seeds);
        for peer in peers.chain(seeds) {
            let (a, b) = (root(&mut parents, node), root(&mut parents, peer));
            parents[a.max(b)] = a.min(b);
        }
    }
    (0..world.nodes()).map(|node| root(&mut parents, node)).collect()
}

fn disagreements<'a, S: Subject>(
    scene: &'a Scene<S>,
    world: &'a World,
) -> impl Iterator<Item = Disagreement> {
    let components = components(scene, world);
    let of = move |(node, observer): (NodeId, &'a Observer)| {
        let peers = scene.running(world).filter(|&(peer, _)| peer != node);
        let peers = peers.filter(|&(peer, _)| components[peer] == components[node]);
        let missed = peers
            .map(|(_, peer)| (node, peer.member(), observer.record(peer.member())))
            .filter(|(.., held)| held.is_none_or(|held| held.state != State::Alive));
        let ghosts = observer
            .view()
            .filter(|_| !scene.rests(node))
            .filter(|&(member, held)| held.is_live() && scene.host(member, world).is_none())
            .map(|(member, held)| (node, member, Some(held)));
        missed.chain(ghosts).collect::<Vec<_>>()
    };
    scene.running(world).flat_map(of)
}

fn fail<S: Subject>(
    scene: &Scene<S>,
    world: &World,
    waited: Time,
    bound: Time,
    findings: &mut Findings,
) {
    let all: Vec<Disagreement> = disagreements(scene, world).collect();
    let shown = &all[..all.len().min(SHOWN)];
    let clause = |&(node, member, held): &Disagreement| {
        let who = scene.spec.identity(member);
        let truth = if scene.host(member, world).is_some() { "live" } else { "gone" };
        match held {
            Some(held) => format!("node {node} holds {who:?} ({truth}) {held}"),
            None => format!("node {node} does not know {who:?}"),
        }
    };
    let more = (all.len() > SHOWN).then(|| format!("{} more disagree", all.len() - SHOWN));
    let mut nodes: Vec<NodeId> = shown.iter().map(|&(node, ..)| node).collect();
    nodes.extend(shown.iter().filter_map(|&(_, member, _)| scene.spec.address(member)));
    nodes.sort_unstable();
    nodes.dedup();
    findings.fail(CONVERGENCE, &nodes, || {
        format!(
            "connected nodes should agree within {bound} of the last fault, but after {waited} {}",
            text::list(shown.iter().map(clause).chain(more))
        )
    });
}
