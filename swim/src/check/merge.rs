//! `merge`: a node keeps the news that it is given, and gives its own when asked.

use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time};

use super::names::MERGE;
use super::scene::Turn;
use crate::spec::Member;
use crate::{Packet, Record, State, Subject, Update};

/// `monotonic-view` sees to it that the old record is not lost.
#[inline(always)]
pub(super) fn received<S: Subject>(
    turn: &Turn<'_, S>,
    from: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    findings.exercise(MERGE);
    packet.sender.iter().for_each(|sender| kept(turn, from, sender, findings));
    if packet.accusation.is_some() || !packet.updates.is_empty() {
        all_kept(turn, from, packet, findings);
    }
}

#[inline(never)]
fn all_kept<S: Subject>(
    turn: &Turn<'_, S>,
    from: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    packet.accusation.iter().for_each(|accusation| kept(turn, from, accusation, findings));
    for update in packet.updates.iter() {
        kept(turn, from, update, findings);
    }
}

#[inline(always)]
fn kept<S: Subject>(
    turn: &Turn<'_, S>,
    from: NodeId,
    update: &Update<S::Identity>,
    findings: &mut Findings,
) {
    let member = turn.scene.find(&update.member);
    let held = member.and_then(|member| turn.observer.record(member));
    if held.is_none_or(|held| held < update.record()) {
        passed_over(turn, from, update, (member, held), findings);
    }
}

#[inline(never)]
fn passed_over<S: Subject>(
    turn: &Turn<'_, S>,
    from: NodeId,
    update: &Update<S::Identity>,
    (member, held): (Option<Member>, Option<Record>),
    findings: &mut Findings,
) {
    let own = member == Some(turn.before.member) || member == Some(turn.observer.member());
    let displaced = member.is_some_and(|member| turn.scene.spec.is_superseded(member));
    let (news, habits) = (turn.taken(update.record()), S::HABITS);
    let untombed = turn.scene.bounds.tombstone_lifetime == Some(Time::ZERO);
    let excepts = |held: Option<Record>| match (held, news.state) {
        (Some(held), _) if held >= news || habits.dead_is_final && !held.is_live() => true,
        (None, State::Dead) => habits.ignores_unknown_deaths || untombed,
        (held, State::Suspect) => {
            habits.suspects_only_the_alive && held.is_none_or(|held| held.state != State::Alive)
                || held.is_none() && news != update.record() && habits.ignores_unknown_deaths
        }
        _ => false,
    };
    // The update may have met any record that the node held during the step.
    let earlier = turn.deltas.iter().filter(|delta| Some(delta.member) == member);
    let excepted = earlier.map(|delta| delta.old).chain([held]).any(excepts);
    if !(own || excepted || turn.ended || S::HABITS.takes_over_addresses && displaced) {
        let held = held.map_or("no record of it".to_owned(), |held| format!("it {held}"));
        turn.fail_with(findings, MERGE, from, || {
            format!(
                "was told {update:?} by node {from}, and should hold at least that, but holds \
                 {held}"
            )
        });
    }
}

/// Is called after a step that received a pull, with the number of records sent back.
pub(super) fn pulled<S: Subject>(
    turn: &Turn<'_, S>,
    from: NodeId,
    sent: usize,
    findings: &mut Findings,
) {
    let held = turn.observer.len() as usize;
    // The asker's own record may be left out.
    if sent + 1 < held && !turn.ended {
        turn.fail_with(findings, MERGE, from, || {
            format!("was asked for its state by node {from}, but sent {sent} of its {held} records")
        });
    }
}
