//! `merge`: a node keeps the news that it is given, and gives its own when asked.

use stepwell_core::NodeId;
use stepwell_core::sim::Findings;

use super::rules::{HEARSAY, MERGE, PULL, UPDATE};
use super::transition::Transition;
use crate::spec::Member;
use crate::{Packet, Record, State, Subject, Update};

/// `monotonic-view` sees to it that the old record is not lost.
#[inline(always)]
pub(super) fn received<S: Subject>(
    transition: &Transition<'_, S>,
    from: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    findings.exercise(MERGE);
    packet.sender.iter().for_each(|sender| kept(transition, from, sender, findings));
    if packet.accusation.is_some() || !packet.updates.is_empty() {
        all_kept(transition, from, packet, findings);
    }
}

#[inline(never)]
fn all_kept<S: Subject>(
    transition: &Transition<'_, S>,
    from: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    packet.accusation.iter().for_each(|accusation| kept(transition, from, accusation, findings));
    for update in packet.updates.iter() {
        kept(transition, from, update, findings);
    }
}

#[inline(always)]
fn kept<S: Subject>(
    transition: &Transition<'_, S>,
    from: NodeId,
    update: &Update<S::Identity>,
    findings: &mut Findings,
) {
    let member = transition.views.find(&update.member);
    let held = member.and_then(|member| transition.observer.record(member));
    if held.is_none_or(|held| held < update.record()) {
        passed_over(transition, from, update, (member, held), findings);
    }
}

#[inline(never)]
fn passed_over<S: Subject>(
    transition: &Transition<'_, S>,
    from: NodeId,
    update: &Update<S::Identity>,
    (member, held): (Option<Member>, Option<Record>),
    findings: &mut Findings,
) {
    let (views, bounds) = (transition.views, &transition.views.bounds);
    // Any identity at its own address is the node itself, or is gone.
    let own = member.is_some_and(|member| views.spec.address(member) == Some(transition.node));
    let displaced = bounds.takes_over_addresses
        && member.is_some_and(|member| views.spec.is_superseded(member));
    // The update may have met any record that the node held during the step.
    let met = || {
        let earlier = transition.deltas.iter().filter(|delta| Some(delta.member) == member);
        earlier.map(|delta| delta.old).chain([held])
    };
    let outranks = |news: Record, held: Option<Record>| match held {
        Some(held) => held >= news || bounds.dead_is_final && !held.is_live(),
        None => !news.is_live(),
    };
    if own || displaced || transition.ended || met().any(|held| outranks(update.record(), held)) {
        return;
    }
    // The paper lets a node doubt a suspicion of a member that it does not hold Alive.
    let least = transition.doubted(update.record());
    let doubts = |held: Option<Record>| {
        outranks(least, held)
            || least.state == State::Suspect && held.is_none_or(|it| it.state != State::Alive)
    };
    let rule = if met().any(doubts) { HEARSAY } else { UPDATE };
    let held = held.map_or("no record of it".to_owned(), |held| format!("it {held}"));
    let steps =
        Vec::from_iter(member.into_iter().flat_map(|it| views.evidence(transition.node, it)));
    transition.fail_with(findings, rule, from, &steps, || {
        format!(
            "was told {update:?} by node {from}, and should hold at least that, but holds {held}"
        )
    });
}

/// Is called after a step that received a pull, with the number of records sent back.
pub(super) fn pulled<S: Subject>(
    transition: &Transition<'_, S>,
    from: NodeId,
    sent: usize,
    findings: &mut Findings,
) {
    let held = transition.observer.len() as usize;
    // The asker's own record may be left out.
    if sent + 1 < held && !transition.ended {
        transition.fail_with(findings, PULL, from, &[], || {
            format!("was asked for its state by node {from}, but sent {sent} of its {held} records")
        });
    }
}
