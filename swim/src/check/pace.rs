//! `probe/pace` and `probe/period`: a node probes no more slowly than it states, and no faster.

use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time};

use super::node_step::NodeStep;
use super::rules::{PACE, PERIOD, ROUND_ROBIN};
use super::views::Views;
use crate::spec::Member;
use crate::{State, Subject};

#[derive(Default)]
pub(super) struct Pace {
    /// While it has members to probe: since when it has waited to, and how long that may last.
    waiting: Option<(Time, Time)>,
    /// When its next probe would begin, if the earlier ones had been a period apart.
    next_at: Time,
    /// At most so many identities have been other than Alive in its view since its last ping.
    not_alive: usize,
    /// The step of its last ping.
    step: Option<usize>,
    /// The time of that, or else of its start.
    pinged_at: Time,
    /// The time that pauses took, for which it may yet make up with extra probes.
    missed: Time,
}

impl Pace {
    pub(super) fn new(now: Time) -> Self {
        Self { pinged_at: now, ..Self::default() }
    }

    /// Under a new identity it begins a new schedule, but may still make up for pauses.
    pub(super) fn renewed(&self) -> Self {
        Self { missed: self.missed, ..Self::new(self.pinged_at) }
    }

    /// Is called when the node's view has changed.
    pub(super) fn changed<S: Subject>(&mut self, step: &NodeStep<'_, S>) {
        let (views, observer) = (step.views, step.observer);
        let has_targets = observer.count(State::Alive) > 0
            || views.style.probes_suspects && observer.count(State::Suspect) > 0;
        // The first period may follow a random delay, or a probe that is still under way.
        let delay = if views.style.fixed_schedule { Time::ZERO } else { views.longest_turn };
        let waiting = self.waiting.unwrap_or((step.now, delay + views.longest_period));
        self.waiting = has_targets.then_some(waiting);
        let dropped = step.deltas.iter().filter(|it| it.was(State::Alive) && !it.is(State::Alive));
        self.not_alive = not_alive(step).max(self.not_alive + dropped.count());
        if !views.style.fixed_schedule {
            // News may prompt pings out of turn.
            self.next_at = Time::ZERO;
        }
    }

    /// Is called for each ping of a live member. `is_probe` says that it can serve nothing else.
    pub(super) fn pinged<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        member: Member,
        is_probe: bool,
        findings: &mut Findings,
    ) {
        /// By how many periods a node may run ahead, if its pings can have other purposes.
        const BURST: u64 = 4;
        let (views, bounds, now) = (step.views, &step.views.bounds, step.now);
        self.check_overdue(views, (step.node, now), findings);
        if !views.style.fixed_schedule {
            self.missed += views.awake_since[step.node] - self.pinged_at;
        }
        let is_extra = is_probe && now < self.next_at && self.missed > Time::ZERO;
        if is_extra {
            self.missed = self.missed - bounds.period;
        }
        let is_probe = is_probe && !is_extra;
        let lead = if views.style.fixed_schedule { views.slack } else { bounds.period * BURST };
        if is_probe && now + lead < self.next_at {
            step.fail_citing(findings, PERIOD, member, self.step.as_slice(), &|who| {
                let (early, period) = (self.next_at - now, bounds.period);
                format!("probes {who:?} {early} ahead of its schedule; its period is {period}")
            });
        }
        let mut wait = bounds.period;
        if views.style.fixed_schedule {
            self.next_at = now + bounds.period * step.health.0.into();
        } else {
            // The period may be counted from the end of the probe.
            wait += bounds.probe_length();
            if is_probe {
                self.next_at = self.next_at.max(now) + (bounds.period - views.slack);
            }
        }
        self.waiting = self.waiting.and(Some((now, wait * step.health.1.into())));
        self.not_alive = not_alive(step);
        (self.step, self.pinged_at) = (Some(step.number), now);
    }

    /// Is called when an ack leaves the node with no probe under way.
    pub(super) fn probe_ended<S: Subject>(&mut self, step: &NodeStep<'_, S>) {
        self.waiting = self.waiting.and(Some((step.now, step.views.longest_period)));
    }

    /// Checks that a node with members goes on probing.
    pub(super) fn check_overdue<S: Subject>(
        &self,
        views: &Views<S>,
        (node, now): (NodeId, Time),
        findings: &mut Findings,
    ) {
        let Some((since, mut wait)) = self.waiting else { return };
        if !views.style.fixed_schedule {
            // The turn of a member that it does not hold Alive may pass with no probe, at the
            // end of one round and again at the start of the next. A node that excludes the round
            // robin picks at random, and then 24 turns each have a chance of under one in ten million.
            let turns = if findings.is_failed_or_excluded(ROUND_ROBIN) { 24 } else { 2 };
            wait += views.longest_period * turns * self.not_alive as u64;
        }
        let idle = views.awake_for((node, now), since);
        if idle > wait + views.slack * 2 && !views.is_rejoining(node) {
            views.fail_at(findings, PACE, &[node], self.step.as_slice(), &|| {
                let period = views.bounds.period;
                format!(
                    "node {node} has members, but began no probe in {idle}; its period is {period}"
                )
            });
        }
    }
}

/// How many of the run's other identities a node does not hold Alive.
fn not_alive<S: Subject>(step: &NodeStep<'_, S>) -> usize {
    step.views.spec.population().saturating_sub(step.observer.count(State::Alive) as usize + 1)
}
