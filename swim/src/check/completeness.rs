//! `completeness`: each node finds a member that is gone Dead in time, whatever the network does.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use stepwell_core::sim::{Findings, Liveness, World};
use stepwell_core::{NodeId, Time};

use super::node_step::RecordChange;
use super::rules::{COMPLETENESS, STILL_ALIVE, STILL_SUSPECT};
use super::views::{Views, on_clock};
use crate::spec::Member;
use crate::{State, Subject};

pub(super) struct Completeness {
    /// The identities that no node has: since when, and whether by a crash.
    gone: BTreeMap<Member, (Time, bool)>,
    /// When each node last woke, or changed its member set or its record of one that is gone.
    changed_at: Vec<Time>,
    forgotten: FxHashSet<(NodeId, Member)>,
}

/// The longest that a node with so many members can take to find one of them Dead: its turn comes
/// within 2(n − 1) − 1 probes after the current one, since it can be first in one shuffled round and
/// last in the next. Then it fails and is suspected. A change of the member set starts the count
/// again, and so does a newer record of the member, which a delayed packet can bring.
pub(super) fn bound<S: Subject>(views: &Views<S>, members: u32) -> Time {
    let probes = (views.longest_turn + views.slack * 2) * (2 * u64::from(members));
    probes + views.bounds_for(members).max_suspicion + views.slack
}

impl Completeness {
    pub(super) fn new(nodes: usize) -> Self {
        Self {
            gone: BTreeMap::new(),
            changed_at: vec![Time::ZERO; nodes],
            forgotten: FxHashSet::default(),
        }
    }

    pub(super) fn started(&mut self, member: Member) {
        self.gone.remove(&member);
    }

    pub(super) fn ended(&mut self, member: Member, world: &World, crashed: bool) {
        self.gone.insert(member, (world.now(), crashed));
    }

    /// Is called for a member that has not started. A node may start with it in its view.
    pub(super) fn absent(&mut self, member: Member, world: &World) {
        self.gone.entry(member).or_insert((world.now(), false));
    }

    pub(super) fn woke(&mut self, node: NodeId, world: &World) {
        self.changed_at[node] = world.now();
    }

    pub(super) fn changed(
        &mut self,
        node: NodeId,
        delta: &RecordChange,
        world: &World,
        findings: &mut Findings,
    ) {
        let gone = delta.old.is_some() && self.gone.contains_key(&delta.member);
        if gone || delta.old.is_none() || delta.changes_membership() {
            self.changed_at[node] = world.now();
        }
        if gone && delta.changes_membership() && !delta.was(State::Dead) {
            findings.exercise(COMPLETENESS);
        }
        if gone && delta.new.is_none() {
            self.forgotten.insert((node, delta.member));
        }
    }

    /// Is pending while a running node holds a member live that is gone, until that is overdue. Also
    /// says whether any does.
    pub(super) fn poll<S: Subject>(
        &self,
        views: &Views<S>,
        world: &World,
        findings: &mut Findings,
    ) -> (Liveness, bool) {
        let (mut liveness, mut is_held) = (Liveness::Settled, false);
        for (&member, &(gone_at, _)) in &self.gone {
            for (node, observer) in
                views.running(world).filter(|&(node, _)| !views.is_rejoining(node))
            {
                let Some(record) = observer.record(member).filter(|held| held.is_live()) else {
                    continue;
                };
                is_held = true;
                let since = gone_at.max(self.changed_at[node]);
                let waited = on_clock(world.now() - since, world.clock_speed(node));
                let members = views.largest[node];
                // The first test spares most polls the logarithm in the second.
                if waited <= views.longest_turn * members.into() || waited <= bound(views, members)
                {
                    liveness = Liveness::Pending;
                    continue;
                }
                let rule = if record.state == State::Alive { STILL_ALIVE } else { STILL_SUSPECT };
                views.fail(findings, rule, (node, member), &[], &|who| {
                    format!(
                        "still holds {who:?} {record}, which has been gone since {gone_at}; it \
                         should have found it Dead within {} of {since}",
                        bound(views, members)
                    )
                });
            }
        }
        (liveness, is_held)
    }

    /// Counts a run in which every live node has learnt of each crashed one, and none holds it Alive.
    pub(super) fn finish<S: Subject>(
        &self,
        views: &Views<S>,
        world: &World,
        findings: &mut Findings,
    ) {
        let detected = |&member: &Member| {
            views.running(world).all(|(node, observer)| match observer.record(member) {
                Some(record) => record.state != State::Alive,
                None => {
                    self.forgotten.contains(&(node, member))
                        || views.spec.address(member) == Some(node)
                }
            })
        };
        let crashed =
            || self.gone.iter().filter(|(_, (_, crashed))| *crashed).map(|(member, _)| member);
        let watched = crashed().next().is_some() && views.running(world).next().is_some();
        if watched && crashed().all(detected) {
            findings.count("crash-detected");
        }
    }
}
