//! `refutation`: an accused node outranks the accusation at once, and its accuser hears of that.

use stepwell_core::NodeId;
use stepwell_core::sim::Findings;

use super::names::REFUTATION;
use super::scene::Turn;
use crate::spec::Member;
use crate::{Incarnation, Packet, State, Subject, Update};

#[inline(never)]
pub(super) fn received<S: Subject>(
    turn: &Turn<'_, S>,
    from: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    let Some(own) = turn.observer.incarnation() else { return };
    packet.news().filter(|news| news.state != State::Alive).for_each(|accusation| {
        let fatal = S::HABITS.dead_is_final && accusation.state == State::Dead;
        let stands = fatal || accusation.incarnation >= turn.before.incarnation;
        if !stands || accusation.member != *turn.identity() {
            return;
        }
        findings.exercise(REFUTATION);
        if !turn.ended && (fatal || own <= accusation.incarnation) {
            turn.fail_with(findings, REFUTATION, from, || {
                let (record, was) = (accusation.record(), turn.before.incarnation);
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
/// before the raise.
#[inline]
pub(super) fn sent<S: Subject>(
    turn: &Turn<'_, S>,
    to: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    let own = turn.before.incarnation;
    if let Some(sender) = packet.sender.as_ref().filter(|sender| sender.incarnation < own)
        && !turn.ended
    {
        turn.fail_with(findings, REFUTATION, to, || {
            format!("is at incarnation {own}, but tells node {to} {sender:?}")
        });
    }
}

/// Is called after a step that received a packet with no other purpose than to accuse.
pub(super) fn sought<S: Subject>(
    turn: &Turn<'_, S>,
    from: NodeId,
    accusation: &Update<S::Identity>,
    answered: bool,
    findings: &mut Findings,
) {
    if !answered && !turn.ended && S::EXPOSES.incarnation && accusation.member == *turn.identity() {
        turn.fail_with(findings, REFUTATION, from, || {
            format!(
                "is told by node {from} that it is {}, but sends no answer",
                accusation.record()
            )
        });
    }
}

/// Is called when a member acks a ping that accused it at an incarnation.
#[inline(never)]
pub(super) fn acked<S: Subject>(
    turn: &Turn<'_, S>,
    member: Member,
    accused_at: Incarnation,
    findings: &mut Findings,
) {
    let refutes = S::EXPOSES.incarnation && !turn.scene.spec.has_left(member);
    let held = turn.observer.record(member).filter(|_| refutes);
    if let Some(held) = held.filter(|held| held.is_live() && held.incarnation <= accused_at) {
        turn.fail(findings, REFUTATION, member, |who| {
            format!(
                "accused {who:?} at {accused_at} in a ping and has its ack, so it should hold it \
                 Alive, but holds it {held}"
            )
        });
    }
}
