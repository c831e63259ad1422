//! The round robin of `probe`: while m targets stay the same, any 2m − 1 probes reach them all.

use stepwell_core::sim::Findings;

use super::names::PROBE;
use super::scene::Turn;
use crate::spec::{Member, Observer};
use crate::{Record, State, Subject};

#[derive(Default)]
pub(super) struct Rotation {
    /// The latest targets, since the set of targets last changed.
    recent: Vec<Member>,
    reached: Vec<bool>,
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
    pub(super) fn restart(&mut self) {
        self.recent.clear();
    }

    /// Looks at a window once in m probes, which keeps the cost of a probe constant.
    #[inline]
    pub(super) fn probed<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        target: Member,
        findings: &mut Findings,
    ) {
        self.recent.push(target);
        let targets = targets::<S>(turn.observer);
        if self.recent.len() + 1 < 2 * targets {
            return;
        }
        self.reached.clear();
        self.reached.resize(turn.scene.spec.members(), false);
        self.recent.iter().for_each(|member| self.reached[member.index()] = true);
        let missed = |&(member, record): &_| {
            is_target::<S>(Some(record)) && !self.reached[Member::index(member)]
        };
        if let Some((member, record)) = turn.observer.view().find(missed) {
            turn.fail(findings, PROBE, member, |who| {
                format!(
                    "holds {who:?} {record}, but left it out of {} probes in a row; a round robin \
                     over {targets} members reaches each in that many",
                    self.recent.len()
                )
            });
        }
        self.recent.drain(..targets.max(1));
    }
}
