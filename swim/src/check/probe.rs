//! One probe: who was pinged, who was asked to help, and what came back.

use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time, text};

use super::node_step::NodeStep;
use super::rules::{EARLY, HELPERS, MISSED, SCHEDULE, TIMEOUT};
use super::views::Views;
use crate::spec::Member;
use crate::{Incarnation, Record, State, Subject, Target};

/// A ping of a live member. It is known to be a probe once helpers are asked.
pub(super) struct Probe {
    pub(super) seq: u64,
    pub(super) address: NodeId,
    /// The target, with its record when the probe began. There is none if the ping names no member
    /// and several are held at its address.
    pub(super) target: Option<(Member, Record)>,
    pub(super) began: Time,
    pub(super) health: (u32, u32),
    /// The incarnation at which the ping accused the target.
    pub(super) accused_at: Option<Incarnation>,
    pub(super) acked: bool,
    /// Who acked, if the ack says.
    pub(super) acked_by: Option<Member>,
    /// Whether it need not end in suspicion, as when the target was found Dead meanwhile.
    pub(super) need_not_fail: bool,
    /// The fewest helpers that the node could have asked meanwhile.
    pub(super) helpers: u32,
    pub(super) asked: Vec<Request>,
    /// The steps of the ping, and of the latest request for help or answer.
    pub(super) steps: [usize; 2],
}

/// A request that a helper ping the target.
pub(super) struct Request {
    pub(super) helper: NodeId,
    pub(super) seq: u64,
    pub(super) nacked: bool,
}

/// How a probe ended.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Acked,
    /// The target, its incarnation when the probe began, and what that does to the health.
    Failed(Member, Incarnation, u32),
}

/// How many helpers a node can ask about a target.
pub(super) fn helpers<S: Subject>(step: &NodeStep<'_, S>, target: Option<Member>) -> u32 {
    let is_alive = |target| step.observer.record(target).map(|it| it.state) == Some(State::Alive);
    let others =
        step.observer.count(State::Alive).saturating_sub(target.is_none_or(is_alive).into());
    others.min(step.views.bounds.helpers)
}

impl Probe {
    pub(super) fn member(&self) -> Option<Member> {
        self.target.map(|(member, _)| member)
    }

    pub(super) fn may_be_of<S: Subject>(&self, member: Member, views: &Views<S>) -> bool {
        self.member().map_or(views.may_be_at(member, self.address), |it| it == member)
    }

    /// Whether it can justify a suspicion. A successor's ack says nothing of the member.
    pub(super) fn has_failed_for<S: Subject>(&self, member: Member, views: &Views<S>) -> bool {
        let by_another =
            self.acked_by.is_some_and(|by| by != member) || views.spec.is_superseded(member);
        !self.acked || by_another && !views.style.fixed_schedule
    }

    /// Whether an ack or a nack with this number answers it.
    pub(super) fn has_number(&self, seq: u64) -> bool {
        self.seq == seq || self.asked.iter().any(|request| request.seq == seq)
    }

    pub(super) fn has_asked(&self, helper: NodeId) -> bool {
        self.asked.iter().any(|request| request.helper == helper)
    }

    /// Whether its timeout ends at this step. A timer may stand still while its node is paused.
    pub(super) fn times_out<S: Subject>(&self, step: &NodeStep<'_, S>) -> bool {
        let (views, timeout) = (step.views, step.views.bounds.timeout);
        let earliest = self.began + timeout * self.health.0.into();
        let latest = self.began.max(views.awake_since[step.node]) + timeout * self.health.1.into();
        earliest <= step.now + views.slack && step.now <= latest + views.slack
    }

    /// Notes a request for help.
    pub(super) fn ask<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        request: Request,
        findings: &mut Findings,
    ) {
        // After an ack from another member at that address, it need not wait.
        if let Some(member) = self.member().filter(|_| self.asked.is_empty() && !self.acked)
            && !self.times_out(step)
        {
            step.fail_citing(findings, TIMEOUT, member, &self.steps, &|who| {
                let waited = step.now - self.began;
                let timeout = step.views.bounds.timeout * self.health.0.into();
                format!(
                    "turns to helpers {waited} into its probe of {who:?}; its timeout is {timeout}"
                )
            });
        }
        self.asked.push(request);
        self.steps[1] = step.number;
    }

    /// Is called after a step that asked helpers.
    pub(super) fn count_helpers<S: Subject>(
        &self,
        step: &NodeStep<'_, S>,
        findings: &mut Findings,
    ) {
        let (Some(member), views) = (self.member(), step.views) else { return };
        let (asked, most) = (self.asked.len() as u32, views.bounds.helpers);
        let is_useful = |(index, request): &(usize, &Request)| {
            request.helper != self.address
                && self.asked[..*index].iter().all(|other| other.helper != request.helper)
                && step.live_targets(&Target::Address(request.helper)).next().is_some()
        };
        // Once an address has had several identities, there is no telling which of them is meant.
        let useful = match views.has_successors() {
            true => asked,
            false => self.asked.iter().enumerate().filter(is_useful).count() as u32,
        };
        let asks_target = !views.has_successors() && self.has_asked(self.address);
        if useful < self.helpers || asked > most || asks_target {
            step.fail_citing(findings, HELPERS, member, &self.steps, &|who| {
                format!(
                    "asks {} to ping {who:?}; it should ask {} among its other live members",
                    text::list(self.asked.iter().map(|it| format!("node {}", it.helper))),
                    text::count(asked.clamp(self.helpers, most), "helper"),
                )
            });
        }
    }

    /// Ends a probe of `member` that has had no ack.
    pub(super) fn fail<S: Subject>(
        self,
        step: &NodeStep<'_, S>,
        member: Member,
        findings: &mut Findings,
    ) -> Option<Ending> {
        let (views, lasted) = (step.views, step.now - self.began);
        let direct = views.bounds.timeout * self.health.0.into();
        let full = direct + views.bounds.indirect_window * self.health.0.into();
        let mut mistake = |rule, what: String| {
            step.fail_citing(findings, rule, member, &self.steps, &|who| {
                format!("ends its probe of {who:?} {what}")
            });
        };
        // Each of its two timers may be off by the slack.
        let is_short = |length| lasted + views.slack * 2 < length;
        let least = if self.asked.is_empty() { direct } else { full };
        if is_short(least) {
            mistake(EARLY, format!("after {lasted}; it should wait {least} for an ack"));
        } else if self.asked.is_empty() && self.helpers > 0 && !self.need_not_fail {
            mistake(
                HELPERS,
                "without asking helpers, although it holds other members Alive".into(),
            );
        } else if is_short(full) {
            mistake(SCHEDULE, format!("after {lasted}; it should wait {full} for an ack"));
        } else {
            self.check_suspected(views, step.node, step.observer.record(member), findings);
        }
        findings.count("failed-probe");
        let silent = self.asked.iter().filter(|request| !request.nacked).count() as u32;
        let penalty = if self.asked.is_empty() { 1 } else { silent };
        self.target.map(|(member, record)| Ending::Failed(member, record.incarnation, penalty))
    }

    /// Checks a probe that should be over by now, given the record that it left of its target.
    pub(super) fn check_over<S: Subject>(
        &mut self,
        views: &Views<S>,
        at: (NodeId, Time),
        held: Option<Record>,
        findings: &mut Findings,
    ) {
        if !self.acked
            && !self.need_not_fail
            && !self.asked.is_empty()
            && views.awake_for(at, self.began) >= views.longest_probe
        {
            self.check_suspected(views, at.0, held, findings);
            self.need_not_fail = true;
        }
    }

    /// Checks that a probe that has had no ack has not left its target as it was.
    fn check_suspected<S: Subject>(
        &self,
        views: &Views<S>,
        node: NodeId,
        held: Option<Record>,
        findings: &mut Findings,
    ) {
        let Some((member, record)) = self.target else { return };
        if record.state == State::Alive && held == Some(record) {
            views.fail(findings, MISSED, (node, member), &self.steps, &|who| {
                format!(
                    "ends its probe of {who:?} with no ack, so it should suspect it, but still holds \
                     it {record}"
                )
            });
        }
    }
}
