//! In a run with no faults, nodes join and come to know each other. Empty views would satisfy most
//! other rules.

use stepwell_core::Model;
use stepwell_core::sim::{Findings, Liveness, World};

use super::completeness;
use super::rules::{DISCOVERY, JOIN};
use super::views::{Views, on_clock, speeds};
use crate::Subject;

/// Checks, at the end of a run, that each node but the seeds has learnt of a member.
pub(super) fn joins<S: Subject>(views: &Views<S>, world: &World, findings: &mut Findings) {
    /// More periods than a join takes where nothing is lost.
    const PERIODS: u64 = 10;
    let period = views.bounds.period.max(world.network().max_delay());
    if world.disturbed_at().is_some() || world.now() < period * PERIODS {
        return;
    }
    let mut joiners = views.bounds.seeds.max(1)..world.nodes();
    if let Some(node) = joiners.find(|&node| views.largest[node] == 1) {
        views.fail_at(findings, JOIN, &[node], &[views.own_steps[node]], &|| {
            format!("node {node} has learnt of no member in {} with no faults", world.now())
        });
    }
}

/// Is pending until two nodes that are not seeds know each other, which takes news from a third.
///
/// Gossip picks its recipients at random and then stops, so a correct SWIM can miss any one pair.
/// To miss them all, a seed would have to tell each of its joiners only of that joiner.
pub(super) fn discovery<S: Subject>(
    views: &Views<S>,
    world: &World,
    findings: &mut Findings,
) -> Liveness {
    const JOINERS_A_SEED: usize = 4;
    let seeds = views.bounds.seeds.max(1);
    let joiners = seeds..world.nodes();
    if world.disturbed_at().is_some()
        // A late start counts as a fault only once it happens.
        || views.running(world).count() < world.nodes()
        || joiners.len() < JOINERS_A_SEED * seeds
        || on_clock(world.network().max_delay(), speeds(world).1) * 2 >= views.bounds.timeout
    {
        return Liveness::Settled;
    }
    let knows = |node, other| views.spec.observe(node)?.record(views.member_at(other)?);
    let mut pairs = joiners.clone().flat_map(|node| (seeds..node).map(move |other| (node, other)));
    if pairs.any(|(node, other)| knows(node, other).is_some() && knows(other, node).is_some()) {
        return Liveness::Settled;
    }
    let repair = views.bounds_for(world.nodes() as u32).repair_interval.unwrap_or_default();
    if world.now() <= (completeness::bound(views, world.nodes() as u32) + repair) * 4 {
        return Liveness::Pending;
    }
    views.fail_at(findings, DISCOVERY, &Vec::from_iter(joiners.clone()), &[], &|| {
        format!(
            "after {} with no faults, no two of the {} nodes that joined through a seed know each \
             other; news of a member should spread",
            world.now(),
            joiners.len()
        )
    });
    Liveness::Settled
}
