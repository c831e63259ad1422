//! The round robin of `probe`: while m targets stay the same, any 2m − 1 probes reach them all.

use std::collections::VecDeque;

use stepwell_core::sim::Findings;

use super::names::PROBE;
use super::scene::Turn;
use crate::spec::{Member, Observer};
use crate::{Record, State, Subject};

#[derive(Default)]
pub(super) struct Rotation {
    /// The latest probes since the set of targets last changed, each with its member if a target.
    window: VecDeque<Option<Member>>,
    /// How often each member is in the window, and how many are.
    hits: Vec<u32>,
    reached: usize,
}

#[inline]
pub(super) fn is_target<S: Subject>(record: Option<Record>) -> bool {
    record.is_some_and(|record| match S::HABITS.probes_suspects {
        true => record.is_live(),
        false => record.state == State::Alive,
    })
}

#[inline]
pub(super) fn targets<S: Subject>(observer: &Observer) -> usize {
    let suspects = if S::HABITS.probes_suspects { observer.count(State::Suspect) } else { 0 };
    (observer.count(State::Alive) + suspects) as usize
}

impl Rotation {
    #[inline]
    pub(super) fn restart(&mut self) {
        while !self.window.is_empty() {
            self.forget_oldest();
        }
    }

    #[inline]
    pub(super) fn probed<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        member: Member,
        findings: &mut Findings,
    ) {
        let target = is_target::<S>(turn.observer.record(member)).then_some(member);
        self.window.push_back(target);
        if target.is_some() {
            if self.hits.len() <= member.index() {
                self.hits.resize(turn.scene.spec.members(), 0);
            }
            self.reached += usize::from(self.hits[member.index()] == 0);
            self.hits[member.index()] += 1;
        }
        let targets = targets::<S>(turn.observer);
        if self.window.len() + 1 >= 2 * targets {
            if self.reached < targets && !findings.has_failed(PROBE) {
                self.report(turn, findings);
            }
            self.forget_oldest();
        }
    }

    #[inline]
    fn forget_oldest(&mut self) {
        if let Some(Some(member)) = self.window.pop_front() {
            self.hits[member.index()] -= 1;
            self.reached -= usize::from(self.hits[member.index()] == 0);
        }
    }

    #[cold]
    fn report<S: Subject>(&self, turn: &Turn<'_, S>, findings: &mut Findings) {
        let missed = |&(member, record): &_| {
            is_target::<S>(Some(record)) && !self.window.contains(&Some(member))
        };
        let Some((member, record)) = turn.observer.view().find(missed) else { return };
        turn.fail(findings, PROBE, member, |who| {
            format!(
                "holds {who:?} {record}, but left it out of {} probes in a row; a round robin \
                 over {} members reaches each in that many",
                self.window.len(),
                targets::<S>(turn.observer)
            )
        });
    }
}
