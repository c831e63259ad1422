//! A suspicion lasts no less than the subject states for the size of its cluster, and no more.

use stepwell_core::sim::{Findings, World};
use stepwell_core::{Model, NodeId, Time};

use super::rules::{ENDLESS_SUSPICION, SCALED_SUSPICION};
use super::views::Views;
use crate::spec::Member;
use crate::{Record, State, Subject};

/// The suspicions of one life of a node.
#[derive(Clone, Default)]
pub(super) struct Suspicions {
    /// Those that began on one of its timers, and when. It may leave others to their accusers.
    own: Vec<(Member, Time)>,
    /// The fewest members that it has held Alive since it last had no suspect, itself included.
    fewest: u32,
    /// When it last got a message that the subject does not decode.
    pub(super) last_message: Time,
}

impl Suspicions {
    /// Is called before a node changes its record of a member to `new`.
    pub(super) fn changing<S: Subject>(
        &mut self,
        views: &Views<S>,
        (node, now): (NodeId, Time),
        (member, new): (Member, Option<Record>),
        on_timer: bool,
        findings: &mut Findings,
    ) {
        let Some(observer) = views.spec.observe(node) else { return };
        let alive = observer.count(State::Alive) + 1;
        let first = observer.count(State::Suspect) == 0;
        self.fewest = if first { alive } else { self.fewest.min(alive) };
        self.own.retain(|&(suspect, _)| suspect != member);
        match new {
            Some(Record { state: State::Suspect, incarnation }) if on_timer => {
                // A node may keep a message until a later tick, and then only repeat what it says.
                let has_read_all = views.answers_on_receipt
                    && views.awake_for((node, now), self.last_message) > views.slack;
                if views.decodes
                    || has_read_all
                    || !views.spec.may_be_heard_accused(member, incarnation)
                {
                    self.own.push((member, now));
                }
            }
            Some(dead) if !dead.is_live() => {
                // Without messages, only the first verdict is sure to be the node's own.
                let own = on_timer && views.decodes || !views.spec.may_be_heard_dead(member);
                let Some(lasted) = observer.suspicion(member, dead, now).1.filter(|_| own) else {
                    return;
                };
                let (members, least) =
                    (self.fewest, views.bounds_for(self.fewest.max(2)).min_suspicion);
                // The specification reports one that is too short for any cluster.
                if (views.bounds.min_suspicion..least).contains(&(lasted + views.slack)) {
                    views.fail(findings, SCALED_SUSPICION, (node, member), &[], &|who| {
                        format!(
                            "decides that {who:?} is {dead} after suspecting it for {lasted}; \
                             among {members} members that takes {least}"
                        )
                    });
                }
            }
            _ => {}
        }
    }

    /// Checks that a running node ends its own suspicions in time, whatever the network does.
    pub(super) fn poll<S: Subject>(
        &self,
        views: &Views<S>,
        node: NodeId,
        world: &World,
        findings: &mut Findings,
    ) {
        // With no tombstones, one step may hear of a death and then of the suspicion anew.
        let hides_deaths = !views.decodes && views.bounds.tombstone_lifetime == Some(Time::ZERO);
        for &(member, since) in &self.own {
            if hides_deaths && views.spec.may_be_heard_dead(member) {
                continue;
            }
            let lasted = views.awake_for((node, world.clock(node)), since);
            // It may look at its suspects only once a period.
            let grace = views.longest_period + views.slack;
            if lasted > views.bounds.max_suspicion + grace && lasted > longest(views) + grace {
                report_endless(views, (node, member), lasted, world, findings);
            }
        }
    }
}

/// The longest suspicion of a node that counts even the dead as members.
fn longest<S: Subject>(views: &Views<S>) -> Time {
    views.bounds_for(views.spec.population() as u32).max_suspicion
}

/// Reports a suspicion that has lasted too long.
pub(super) fn report_endless<S: Subject>(
    views: &Views<S>,
    (node, member): (NodeId, Member),
    lasted: Time,
    world: &World,
    findings: &mut Findings,
) {
    let Some(held) = views.spec.observe(node).and_then(|view| view.record(member)) else { return };
    views.fail(findings, ENDLESS_SUSPICION, (node, member), &[], &|who| {
        let truth = if views.address_if_up(member, world).is_some() { "live" } else { "gone" };
        let longest = longest(views);
        format!("has held {who:?} ({truth}) {held} for {lasted}; a suspicion lasts {longest}")
    });
}
