//! `lifeguard`: suspicions last as long as their confirmations say, and health moves as declared.

use smallvec::SmallVec;
use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time, text};

use super::gossip::Gossip;
use super::names::LIFEGUARD;
use super::probe::Ending;
use super::scene::{Scene, Turn};
use crate::spec::Member;
use crate::{Packet, Record, State, Subject, Update, scale};

pub(super) struct Lifeguard {
    /// Sorted by member.
    suspicions: Vec<(Member, Suspicion)>,
    /// What the health multiplier should be.
    health: u32,
}

impl Default for Lifeguard {
    fn default() -> Self {
        Self { suspicions: vec![], health: 1 }
    }
}

struct Suspicion {
    since: Time,
    /// The fewest and the most members while it has lasted.
    sizes: (u32, u32),
    accusers: SmallVec<[u16; 8]>,
    confirmed_at: Time,
    /// It is not overdue before this. Polls are spared the logarithms until then.
    safe_until: Time,
}

impl Suspicion {
    fn confirmations(&self) -> u32 {
        (self.accusers.len() as u32).saturating_sub(1)
    }

    fn timeout<S: Subject>(&self, scene: &Scene<S>, members: u32) -> Time {
        let bounds = scene.among(members);
        let range = (bounds.min_suspicion, bounds.max_suspicion);
        scale::suspicion(range, self.confirmations(), bounds.confirmations)
    }

    #[inline]
    fn check_overdue<S: Subject>(
        &mut self,
        scene: &Scene<S>,
        (node, now): (NodeId, Time),
        member: Member,
        findings: &mut Findings,
    ) {
        if now <= self.safe_until {
            return;
        }
        let timeout = self.timeout(scene, self.sizes.1);
        let due = (self.since + timeout).max(self.confirmed_at).max(scene.awake_since[node]);
        self.safe_until = due + scene.slack;
        if now > self.safe_until {
            scene.fail(findings, LIFEGUARD, (node, member), |who| {
                self.mistimed("has suspected", who, now, timeout)
            });
        }
    }

    fn mistimed(&self, verb: &str, who: &impl std::fmt::Debug, now: Time, timeout: Time) -> String {
        let confirmations = text::count(self.confirmations(), "confirmation");
        format!(
            "{verb} {who:?} for {}; with {confirmations}, a suspicion lasts {timeout}",
            now - self.since
        )
    }
}

impl Lifeguard {
    fn position(&self, member: Member) -> Result<usize, usize> {
        self.suspicions.binary_search_by_key(&member, |&(member, _)| member)
    }

    #[inline(never)]
    pub(super) fn changed<S: Subject>(&mut self, turn: &Turn<'_, S>, findings: &mut Findings) {
        let (scene, now, sizes) = (turn.scene, turn.now, turn.before.sizes);
        if sizes.0 != sizes.1 {
            for (_, suspicion) in &mut self.suspicions {
                suspicion.sizes = (suspicion.sizes.0.min(sizes.0), suspicion.sizes.1.max(sizes.1));
            }
        }
        for delta in turn.deltas {
            if delta.was(State::Suspect)
                && let Ok(index) = self.position(delta.member)
            {
                let (_, mut suspicion) = self.suspicions.remove(index);
                suspicion.check_overdue(scene, (turn.node, now), delta.member, findings);
                if delta.is(State::Dead) && turn.decided(delta) {
                    findings.exercise(LIFEGUARD);
                    let timeout = suspicion.timeout(scene, suspicion.sizes.0);
                    if now + scene.slack < suspicion.since + timeout {
                        turn.fail(findings, LIFEGUARD, delta.member, |who| {
                            suspicion.mistimed(
                                "gives its verdict when it has suspected",
                                who,
                                now,
                                timeout,
                            )
                        });
                    }
                }
            }
            if delta.is(State::Suspect)
                && let Err(index) = self.position(delta.member)
            {
                let accusers = SmallVec::new();
                let suspicion =
                    Suspicion { since: now, sizes, accusers, confirmed_at: now, safe_until: now };
                self.suspicions.insert(index, (delta.member, suspicion));
            }
        }
    }

    #[inline(never)]
    pub(super) fn received<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        packet: &Packet<'_, S::Identity>,
        gossip: &mut Gossip,
        findings: &mut Findings,
    ) {
        let mut own = Record::new(State::Alive, turn.before.incarnation);
        let raised = turn.observer.incarnation() != Some(own.incarnation);
        if !raised && self.suspicions.is_empty() {
            return;
        }
        packet.news().for_each(|update| {
            if raised && update.record() > own && update.member == *turn.identity() {
                own.incarnation = update.incarnation.saturating_add(1);
                self.worsen(turn, u32::from(update.state != State::Alive));
            } else if update.state == State::Suspect
                && let Some(member) = turn.scene.find(&update.member)
            {
                let accusation =
                    Update { accuser: update.accuser, ..Update::new(member, update.record()) };
                self.accused(turn, accusation, gossip, findings);
            }
        });
    }

    #[inline]
    pub(super) fn probe_ended<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        ending: Ending,
        gossip: &mut Gossip,
        findings: &mut Findings,
    ) {
        match ending {
            Ending::Acked => self.health = (self.health - 1).max(1),
            Ending::Failed(member, incarnation, penalty) => {
                self.worsen(turn, penalty);
                let (state, accuser) = (State::Suspect, turn.node as u16);
                self.accused(
                    turn,
                    Update { member, incarnation, state, accuser },
                    gossip,
                    findings,
                );
            }
        }
    }

    #[inline(never)]
    fn accused<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        accusation: Update<Member>,
        gossip: &mut Gossip,
        findings: &mut Findings,
    ) {
        let Ok(index) = self.position(accusation.member) else { return };
        let (_, suspicion) = &mut self.suspicions[index];
        if turn.observer.record(accusation.member) != Some(accusation.record())
            || suspicion.accusers.len() as u32 > turn.scene.bounds.confirmations
            || suspicion.accusers.contains(&accusation.accuser)
        {
            return;
        }
        suspicion.accusers.push(accusation.accuser);
        if suspicion.confirmations() > 0 {
            (suspicion.confirmed_at, suspicion.safe_until) = (turn.now, turn.now);
            gossip.restart(accusation.member, true);
            findings.count("confirmation");
        }
    }

    fn worsen<S: Subject>(&mut self, turn: &Turn<'_, S>, by: u32) {
        self.health = (self.health + by).min(turn.scene.bounds.max_health).max(1);
    }

    #[inline]
    pub(super) fn check_health<S: Subject>(&mut self, turn: &Turn<'_, S>, findings: &mut Findings) {
        let (expected, actual) = (self.health, turn.health.0);
        if actual != expected {
            self.health = actual.max(1);
            if !turn.ended {
                turn.fail(findings, LIFEGUARD, turn.observer.member(), |_| {
                    format!(
                        "has a health multiplier of {actual}; its probes and refutations make it \
                         {expected}"
                    )
                });
            }
        }
    }

    #[inline]
    pub(super) fn poll<S: Subject>(
        &mut self,
        scene: &Scene<S>,
        at: (NodeId, Time),
        findings: &mut Findings,
    ) {
        for (member, suspicion) in &mut self.suspicions {
            suspicion.check_overdue(scene, at, *member, findings);
        }
    }
}
