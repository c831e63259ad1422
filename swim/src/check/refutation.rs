//! `refutation`: an accused node outranks the accusation at once, and its accuser hears of that.

use stepwell_core::NodeId;
use stepwell_core::sim::Findings;

use super::node_step::NodeStep;
use super::rules::{ACCUSER, ANSWER, DEAD_SENDER, HEADER, OUTRANK, REFUTATION, STALE_LEAVE};
use crate::spec::Member;
use crate::{Incarnation, Kind, Packet, State, Subject, Update};

pub(super) fn received<S: Subject>(
    step: &NodeStep<'_, S>,
    from: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    let Some(own) = step.observer.incarnation() else { return };
    packet.news().filter(|news| news.state != State::Alive).for_each(|accusation| {
        let fatal =
            step.views.bounds.dead_is_final && !step.weakest_reading(accusation.record()).is_live();
        let is_current = fatal || accusation.incarnation >= step.before.incarnation;
        if !is_current || accusation.member != *step.identity() {
            return;
        }
        findings.exercise(REFUTATION);
        if !step.ended && (fatal || own <= accusation.incarnation) {
            step.fail_about_peer(findings, OUTRANK, from, &[step.views.own_steps[step.node]], &|| {
                let (record, was) = (accusation.record(), step.before.incarnation);
                let must = if fatal { "renew its identity" } else { "exceed that" };
                format!(
                    "heard at incarnation {was} that it is {record}, and should {must}, but is now \
                     at incarnation {own}"
                )
            });
        }
    });
}

/// A packet must not understate its sender's incarnation. One of a step that raises it may come
/// before the raise. A relayed ack may keep its header, even an old one of the helper's own.
#[inline]
pub(super) fn sent<S: Subject>(
    step: &NodeStep<'_, S>,
    to: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    let own = step.before.incarnation;
    if let Some(sender) = packet.sender.as_ref().filter(|sender| sender.incarnation < own)
        && sender.member == *step.identity()
        && !step.ended
        && !step.received.is_some_and(|(_, received)| {
            matches!(received.kind, Kind::Ack { .. }) && received.sender == packet.sender
        })
    {
        step.fail_about_peer(findings, HEADER, to, &[step.views.own_steps[step.node]], &|| {
            format!("is at incarnation {own}, but tells node {to} {sender:?}")
        });
    }
}

/// Is called after a step that received a packet with no other purpose than to accuse.
pub(super) fn accused<S: Subject>(
    step: &NodeStep<'_, S>,
    from: NodeId,
    accusation: &Update<S::Identity>,
    answered: bool,
    findings: &mut Findings,
) {
    if !answered
        && !step.ended
        && step.observer.incarnation().is_some()
        && accusation.member == *step.identity()
    {
        step.fail_about_peer(findings, ANSWER, from, &[], &|| {
            format!(
                "is told by node {from} that it is {}, but sends no answer",
                accusation.record()
            )
        });
    }
}

/// Is called when a member acks a ping that accused it at an incarnation, in an earlier step.
pub(super) fn acked<S: Subject>(
    step: &NodeStep<'_, S>,
    (member, accused_at, ping): (Member, Incarnation, usize),
    findings: &mut Findings,
) {
    let refutes = step.observer.incarnation().is_some() && !step.views.spec.has_left(member);
    let held = step.observer.record(member).filter(|_| refutes);
    if let Some(held) = held.filter(|held| held.is_live() && held.incarnation <= accused_at) {
        step.fail_citing(findings, ACCUSER, member, &[ping], &|who| {
            format!(
                "accused {who:?} at {accused_at} in a ping and has its ack, so it should hold it \
                 Alive, but holds it {held}"
            )
        });
    }
}

/// A leave below the node's own incarnation would lose to what its peers hold.
pub(super) fn sent_while_leaving<S: Subject>(
    step: &NodeStep<'_, S>,
    to: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    let own = step.before.incarnation;
    let leaves =
        packet.news().filter(|it| it.state == State::Dead && it.member == *step.identity());
    if let Some(at) = leaves.map(|leave| leave.incarnation).max().filter(|&at| at < own)
        && !step.views.bounds.dead_is_final
    {
        let raised = step.views.own_steps[step.node];
        step.fail_about_peer(findings, STALE_LEAVE, to, &[raised], &|| {
            format!("is at incarnation {own}, but tells node {to} that it leaves at {at}")
        });
    }
}

/// An ack to a member that is held Dead must say so, or that cannot refute.
pub(super) fn replied<S: Subject>(
    step: &NodeStep<'_, S>,
    to: NodeId,
    ack: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    if step.observer.count(State::Dead) > 0
        && let Some((from, Packet { sender: Some(sender), kind: Kind::Ping { .. }, .. })) =
            step.received
        && let Some(member) = step.sender.filter(|_| from == to)
        && let Some(held) = step.observer.record(member).filter(|held| !held.is_live())
        && !ack.news().any(|news| news.member == sender.member && news.record() == held)
    {
        step.fail(findings, DEAD_SENDER, member, &|who| {
            format!("holds {who:?} {held}, but acks its ping without saying so")
        });
    }
}
