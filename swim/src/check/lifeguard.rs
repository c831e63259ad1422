//! `lifeguard`: suspicions last as long as their confirmations say, and health moves as declared.

use smallvec::SmallVec;
use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time, text};

use super::node_step::NodeStep;
use super::probe::Ending;
use super::rules::{DYNAMIC_SUSPICION, HEALTH, LIFEGUARD};
use super::views::Views;
use crate::spec::Member;
use crate::{Packet, Record, State, Subject, Update, scale};

pub(super) struct Lifeguard {
    /// Sorted by member.
    suspicions: Vec<(Member, Suspicion)>,
    /// What the health multiplier should be.
    health: u32,
    /// The step that last moved it.
    health_step: usize,
    /// The members whose suspicions have just been confirmed.
    confirmed: Vec<Member>,
}

impl Default for Lifeguard {
    fn default() -> Self {
        Self { suspicions: vec![], health: 1, health_step: 0, confirmed: vec![] }
    }
}

struct Suspicion {
    since: Time,
    /// The fewest and the most members while it has lasted.
    sizes: (u32, u32),
    accusers: SmallVec<[u16; 8]>,
    confirmed_at: Time,
    /// The steps that brought its accusations.
    steps: SmallVec<[usize; 4]>,
    /// It is not overdue before this. Polls are spared the logarithms until then.
    safe_until: Time,
}

impl Suspicion {
    fn confirmations(&self) -> u32 {
        (self.accusers.len() as u32).saturating_sub(1)
    }

    fn timeout<S: Subject>(&self, views: &Views<S>, members: u32) -> Time {
        let bounds = views.bounds_for(members);
        let range = (bounds.min_suspicion, bounds.max_suspicion);
        scale::suspicion(range, self.confirmations(), views.style.confirmations)
    }

    fn check_overdue<S: Subject>(
        &mut self,
        views: &Views<S>,
        (node, now): (NodeId, Time),
        member: Member,
        findings: &mut Findings,
    ) {
        if now <= self.safe_until {
            return;
        }
        let timeout = self.timeout(views, self.sizes.1);
        let due = (self.since + timeout).max(self.confirmed_at).max(views.awake_since[node]);
        self.safe_until = due + views.slack;
        if now > self.safe_until {
            views.fail(findings, DYNAMIC_SUSPICION, (node, member), &self.steps, &|who| {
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
    pub(super) fn take_confirmed(&mut self) -> Option<Member> {
        self.confirmed.pop()
    }

    fn position(&self, member: Member) -> Result<usize, usize> {
        self.suspicions.binary_search_by_key(&member, |&(member, _)| member)
    }

    pub(super) fn changed<S: Subject>(&mut self, step: &NodeStep<'_, S>, findings: &mut Findings) {
        let (views, now, sizes) = (step.views, step.now, step.before.sizes);
        if sizes.0 != sizes.1 {
            for (_, suspicion) in &mut self.suspicions {
                suspicion.sizes = (suspicion.sizes.0.min(sizes.0), suspicion.sizes.1.max(sizes.1));
            }
        }
        for delta in step.deltas {
            if delta.was(State::Suspect)
                && let Ok(index) = self.position(delta.member)
            {
                let (_, mut suspicion) = self.suspicions.remove(index);
                suspicion.check_overdue(views, (step.node, now), delta.member, findings);
                if delta.is(State::Dead) && step.decided(delta) {
                    findings.exercise(LIFEGUARD);
                    let timeout = suspicion.timeout(views, suspicion.sizes.0);
                    if now + views.slack < suspicion.since + timeout {
                        step.fail_citing(
                            findings,
                            DYNAMIC_SUSPICION,
                            delta.member,
                            &suspicion.steps,
                            &|who| {
                                suspicion.mistimed(
                                    "gives its verdict when it has suspected",
                                    who,
                                    now,
                                    timeout,
                                )
                            },
                        );
                    }
                }
            }
            if delta.is(State::Suspect)
                && let Err(index) = self.position(delta.member)
            {
                let accusers = SmallVec::new();
                let suspicion = Suspicion {
                    since: now,
                    sizes,
                    accusers,
                    confirmed_at: now,
                    steps: SmallVec::new(),
                    safe_until: now,
                };
                self.suspicions.insert(index, (delta.member, suspicion));
            }
        }
    }

    pub(super) fn received<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) {
        let mut own = Record::new(State::Alive, step.before.incarnation);
        let raised = step.observer.incarnation() != Some(own.incarnation);
        if !raised && self.suspicions.is_empty() {
            return;
        }
        packet.news().for_each(|update| {
            if raised && update.record() > own && update.member == *step.identity() {
                own.incarnation = update.incarnation.saturating_add(1);
                self.worsen(step, u32::from(update.state != State::Alive));
            } else if update.state == State::Suspect
                && let Some(member) = step.views.find(&update.member)
            {
                let accusation =
                    Update { accuser: update.accuser, ..Update::new(member, update.record()) };
                self.accused(step, accusation, findings);
            }
        });
    }

    pub(super) fn probe_ended<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        ending: Ending,
        findings: &mut Findings,
    ) {
        match ending {
            Ending::Acked => self.health = (self.health - 1).max(1),
            Ending::Failed(member, incarnation, penalty) => {
                self.worsen(step, penalty);
                let (state, accuser) = (State::Suspect, step.node as u16);
                self.accused(step, Update { member, incarnation, state, accuser }, findings);
            }
        }
    }

    fn accused<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        accusation: Update<Member>,
        findings: &mut Findings,
    ) {
        let Ok(index) = self.position(accusation.member) else { return };
        let (_, suspicion) = &mut self.suspicions[index];
        if step.observer.record(accusation.member) != Some(accusation.record())
            || suspicion.accusers.len() as u32 > step.views.style.confirmations
            || suspicion.accusers.contains(&accusation.accuser)
        {
            return;
        }
        suspicion.accusers.push(accusation.accuser);
        suspicion.steps.push(step.number);
        if suspicion.confirmations() > 0 {
            (suspicion.confirmed_at, suspicion.safe_until) = (step.now, step.now);
            self.confirmed.push(accusation.member);
            findings.count("confirmation");
        }
    }

    fn worsen<S: Subject>(&mut self, step: &NodeStep<'_, S>, by: u32) {
        self.health_step = step.number;
        self.health = (self.health + by).min(step.views.bounds.max_health).max(1);
    }

    pub(super) fn check_health<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        findings: &mut Findings,
    ) {
        let (expected, actual) = (self.health, step.health.0);
        if actual != expected {
            self.health = actual.max(1);
            if !step.ended {
                step.fail_citing(findings, HEALTH, step.observer.member(), &[self.health_step], &|_| {
                    format!(
                        "has a health multiplier of {actual}; its probes and refutations make it \
                         {expected}"
                    )
                });
            }
        }
    }

    pub(super) fn poll<S: Subject>(
        &mut self,
        views: &Views<S>,
        at: (NodeId, Time),
        findings: &mut Findings,
    ) {
        for (member, suspicion) in &mut self.suspicions {
            suspicion.check_overdue(views, at, *member, findings);
        }
    }
}
