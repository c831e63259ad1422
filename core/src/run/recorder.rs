//! Records the part of a run that is worth showing, in bounded memory.

use std::ops::Range;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Comparison, RecordedStep, Run, State, StateChange, StepKind};
use crate::NodeId;
use crate::check::Violation;
use crate::panics;

/// The most steps that a [`Run`] keeps.
pub(crate) const MAX_RECORDED_STEPS: usize = 100_000;

/// A driver runs twice: once to find where the run fails or ends, and again with one of these.
///
/// Until [`finish`](Recorder::finish), steps are numbered from the start of the whole run.
pub(crate) struct Recorder {
    run: Run,
    window: Range<usize>,
    latest: Vec<State>,
    comparisons: IndexSet<Vec<Comparison>, FxBuildHasher>,
    /// The ids of the requests that a kept step has answered.
    answered: FxHashSet<u64>,
}

impl Recorder {
    /// Keeps the steps before number `end` that fit, and later ones if there is room.
    pub(crate) fn new(nodes: Vec<String>, end: usize) -> Self {
        // Describing a node takes time in proportion to the cluster, so large ones keep fewer.
        let length = MAX_RECORDED_STEPS.min(4_000_000 / nodes.len().max(1));
        let first = end.saturating_sub(length);
        let run = Run { nodes, omitted_before: first, ..Run::default() };
        Self {
            run,
            window: first..first + length,
            latest: vec![],
            comparisons: IndexSet::default(),
            answered: FxHashSet::default(),
        }
    }

    /// Whether the step with this number is to be kept. Is called before that step, so that the
    /// first can start from each node's `state`.
    pub(crate) fn wants(&mut self, number: usize, state: impl Fn(NodeId) -> State) -> bool {
        if number == self.window.start && self.latest.is_empty() {
            self.latest = vec![State::default(); self.run.nodes.len()];
            let initial = (0..self.latest.len()).map(|node| self.change(node, || state(node)));
            self.run.initial = initial.map(Option::unwrap_or_default).collect();
        }
        self.window.contains(&number)
    }

    /// What is new in a node's state. A `state` that panics must not change the run.
    pub(crate) fn change(
        &mut self,
        node: NodeId,
        state: impl FnOnce() -> State,
    ) -> Option<StateChange> {
        let mut state =
            panics::catch(state).unwrap_or_else(|panic| State::new("?").field("panic", panic));
        // A larger matrix is too much to read, and to keep for each step.
        if self.latest.len() > State::MAX_BELIEFS {
            state.beliefs.clear();
        }
        let old = std::mem::replace(&mut self.latest[node], state);
        (old != self.latest[node]).then(|| StateChange::between(&old, &self.latest[node]))
    }

    /// The number by which steps refer to these comparisons, which many of them share.
    pub(crate) fn intern(&mut self, comparisons: Vec<Comparison>) -> usize {
        self.comparisons.insert_full(comparisons).0
    }

    pub(crate) fn has_room(&self) -> bool {
        !self.latest.is_empty() && self.run.steps.len() < self.window.len()
    }

    pub(crate) fn push(&mut self, mut step: RecordedStep) {
        // A step's replies are the last of its events.
        let first = step.events.len().saturating_sub(step.replies.len());
        for (text, (id, _)) in step.events[first..].iter_mut().zip(&step.replies) {
            if !self.answered.insert(*id) {
                *text += " (only the first answer counts)";
            }
        }
        self.run.steps.push(step);
    }

    /// Is told of a step that is not kept, since a fault that it begins may last into those that are.
    pub(crate) fn skip(&mut self, number: usize, step: RecordedStep) {
        let faults = &mut self.run.earlier_faults;
        match step.kind {
            _ if number >= self.window.start => {}
            StepKind::Fault { .. } => faults.push(step),
            StepKind::Repair { id: ended } => {
                faults.retain(|it| !matches!(it.kind, StepKind::Fault { id, .. } if id == ended));
            }
            _ => {}
        }
    }

    /// The step with this number, if it is kept.
    pub(crate) fn get_mut(&mut self, number: usize) -> Option<&mut RecordedStep> {
        self.run.steps.get_mut(number.checked_sub(self.window.start)?)
    }

    /// Ends a run of so many steps, and numbers them from the first that was kept.
    pub(crate) fn finish(self, steps: usize, violations: Vec<Violation>) -> Run {
        let omitted_after = steps.saturating_sub(self.window.end);
        let comparisons = Vec::from_iter(self.comparisons);
        let mut run = Run { omitted_after, violations, comparisons, ..self.run };
        let kept = run.steps.len();
        run.renumber(|number| number.checked_sub(self.window.start).filter(|&at| at < kept));
        run
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_the_steps_up_to_its_violation() {
        let mut recorder = Recorder::new(vec!["a".into()], MAX_RECORDED_STEPS + 10);
        for number in 0..MAX_RECORDED_STEPS + 15 {
            if recorder.wants(number, |_| State::new(4)) {
                let change = recorder.change(0, || State::new(number / 2));
                let cause = number.checked_sub(1);
                recorder.push(RecordedStep { change, cause, ..RecordedStep::default() });
            }
        }
        let (step, evidence) = (Some(MAX_RECORDED_STEPS + 9), vec![3, 12]);
        let violation = Violation { step, evidence, ..Violation::default() };
        let run = recorder.finish(MAX_RECORDED_STEPS + 15, vec![violation]);
        assert_eq!(
            (run.omitted_before, run.steps.len(), run.omitted_after),
            (10, MAX_RECORDED_STEPS, 5)
        );
        assert_eq!(run.initial[0].phase.as_deref(), Some("4"));
        let Violation { step, evidence, .. } = &run.violations[0];
        assert_eq!((*step, &evidence[..]), (Some(MAX_RECORDED_STEPS - 1), &[2][..]));
        assert_eq!((run.steps[0].cause, run.steps[1].cause), (None, Some(0)));
        assert!(run.steps[0].change.is_some() && run.steps[1].change.is_none());
    }
}
