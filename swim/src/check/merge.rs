//! `merge`: a node keeps the news that it is given, and gives its own when asked.

use stepwell_core::NodeId;
use stepwell_core::sim::Findings;

use super::node_step::NodeStep;
use super::rules::{MERGE, PULL, SECOND_HAND, UPDATE};
use crate::spec::Member;
use crate::{Packet, Record, State, Subject, Update};

/// `monotonic-view` sees to it that the old record is not lost.
pub(super) fn received<S: Subject>(
    step: &NodeStep<'_, S>,
    from: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    findings.exercise(MERGE);
    let mut check = |update: &Update<S::Identity>, member: Option<Member>| {
        let held = member.and_then(|member| step.observer.record(member));
        if held.is_none_or(|held| held < update.record()) {
            check_ignored(step, from, update, (member, held), findings);
        }
    };
    if let Some(header) = &packet.sender {
        check(header, step.sender);
    }
    if packet.has_gossip() {
        packet.gossip().for_each(|update| check(update, step.views.find(&update.member)));
    }
}

/// Judges an update that outranks the record which the node now holds.
#[cold]
fn check_ignored<S: Subject>(
    step: &NodeStep<'_, S>,
    from: NodeId,
    update: &Update<S::Identity>,
    (member, held): (Option<Member>, Option<Record>),
    findings: &mut Findings,
) {
    let (views, bounds) = (step.views, &step.views.bounds);
    // Any identity at its own address is the node itself, or is gone.
    let own = member.is_some_and(|member| views.spec.address(member) == Some(step.node));
    let displaced = bounds.takes_over_addresses
        && member.is_some_and(|member| views.spec.is_superseded(member));
    // The update may have met any record that the node held during the step.
    let met = || {
        let earlier = step.deltas.iter().filter(|delta| Some(delta.member) == member);
        earlier.map(|delta| delta.old).chain([held])
    };
    let outranks = |news: Record, held: Option<Record>| match held {
        Some(held) => held >= news || bounds.dead_is_final && !held.is_live(),
        None => !news.is_live(),
    };
    if own || displaced || step.ended || met().any(|held| outranks(update.record(), held)) {
        return;
    }
    // The paper lets a node ignore a suspicion of a member that it does not hold Alive.
    let least = step.weakest_reading(update.record());
    let may_ignore = |held: Option<Record>| {
        outranks(least, held)
            || least.state == State::Suspect && held.is_none_or(|it| it.state != State::Alive)
    };
    let rule = if met().any(may_ignore) { SECOND_HAND } else { UPDATE };
    let held = held.map_or("no record of it".to_owned(), |held| format!("it {held}"));
    let steps = Vec::from_iter(member.into_iter().flat_map(|it| views.evidence(step.node, it)));
    step.fail_about_peer(findings, rule, from, &steps, &|| {
        format!(
            "was told {update:?} by node {from}, and should hold at least that, but holds {held}"
        )
    });
}

/// Is called after a step that received a pull, with the number of records sent back.
pub(super) fn pulled<S: Subject>(
    step: &NodeStep<'_, S>,
    from: NodeId,
    sent: usize,
    findings: &mut Findings,
) {
    // It may answer before it merges the asker's state.
    let learnt = step.deltas.iter().filter(|delta| delta.old.is_none()).count();
    let held = (step.observer.len() as usize).saturating_sub(learnt);
    // The asker's own record may be left out.
    if sent + 1 < held && !step.ended {
        step.fail_about_peer(findings, PULL, from, &[], &|| {
            format!("was asked for its state by node {from}, but sent {sent} of its {held} records")
        });
    }
}
