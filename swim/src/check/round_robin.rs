//! The round robin of `probe`: while m members stay the same, any 2m − 1 probes reach them all.

use stepwell_core::Time;
use stepwell_core::sim::Findings;

use super::node_step::NodeStep;
use super::rules::{ROUND_ROBIN, SUSPECTS};
use super::views::size;
use crate::spec::Member;
use crate::{State, Subject};

#[derive(Default)]
pub(super) struct RoundRobin {
    /// The number of probes so far.
    probes: u32,
    /// The earliest time at which a ping counts as another.
    next_at: Time,
    /// Whether a ping that may serve something else has gone uncounted. Every second one counts.
    left_uncounted: bool,
    /// The number of probes when the members last changed.
    restarted: u32,
    /// For each member, the number of probes when it was last pinged.
    pinged: Vec<u32>,
    /// Every target has been pinged since this many probes, which spares most probes a search.
    oldest: u32,
    /// The steps of the latest probes.
    steps: [usize; 4],
}

impl RoundRobin {
    pub(super) fn restart(&mut self) {
        (self.restarted, self.oldest) = (self.probes, self.probes);
    }

    /// Is called for a ping that may be a probe of `member` or any of the `others`. `is_probe` says
    /// that it can serve nothing else.
    pub(super) fn pinged<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        (member, is_probe): (Member, bool),
        others: impl Iterator<Item = Member>,
        findings: &mut Findings,
    ) {
        let views = step.views;
        // A ping may also serve to join or to reconnect, so only one a period is counted.
        if views.style.fixed_schedule || step.now >= self.next_at {
            self.next_at = step.now + views.bounds.period - views.slack;
            self.left_uncounted ^= !is_probe;
            self.probes += u32::from(is_probe || !self.left_uncounted);
            self.steps[self.probes as usize % self.steps.len()] = step.number;
        }
        if self.pinged.len() < views.spec.members() {
            self.pinged.resize(views.spec.members(), 0);
        }
        self.pinged[member.index()] = self.probes;
        others.for_each(|member| self.pinged[member.index()] = self.probes);
        let window = 2 * (size(step.observer) - 1) - u32::from(views.style.fixed_schedule);
        if self.probes - self.oldest >= window {
            self.check(step, window, findings);
        }
    }

    #[inline(never)]
    fn check<S: Subject>(&mut self, step: &NodeStep<'_, S>, window: u32, findings: &mut Findings) {
        let worst = if step.views.style.probes_suspects { State::Suspect } else { State::Alive };
        let targets = step.observer.view().filter(|(_, record)| record.state <= worst);
        let last = |member: Member| self.pinged[member.index()].max(self.restarted);
        let Some((member, record)) = targets.min_by_key(|&(member, _)| last(member)) else {
            return;
        };
        self.oldest = last(member);
        if self.probes - self.oldest >= window {
            let rule = if record.state == State::Alive { ROUND_ROBIN } else { SUSPECTS };
            let steps = Vec::from_iter(self.steps.into_iter().filter(|&step| step > 0));
            step.fail_citing(findings, rule, member, &steps, &|who| {
                format!(
                    "holds {who:?} {record}, but left it out of {window} probes in a row; a round \
                     robin over {} members reaches each in that many (if it picks at random, exclude \
                     this rule and `completeness`)",
                    size(step.observer) - 1
                )
            });
            self.restart();
        }
    }
}
