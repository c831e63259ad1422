//! Builds a [`Run`] in bounded memory.

use std::collections::VecDeque;

use crate::run::{MAX_STEPS, Run, State, Step, Violation};

/// Keeps the last [`MAX_STEPS`] steps up to the first violation, and later ones while they fit.
///
/// Until [`finish`](Recorder::finish), steps are numbered from the start of the whole run, in
/// [`Step::cause`] too.
pub struct Recorder {
    run: Run,
    steps: VecDeque<Step>,
    latest: Vec<State>,
}

impl Recorder {
    /// Starts a run of the nodes named, each in its `initial` state.
    pub fn new(title: String, nodes: Vec<String>, initial: Vec<State>) -> Self {
        let latest = initial.clone();
        let run = Run { title, nodes, initial, ..Run::default() };
        Self { run, steps: VecDeque::new(), latest }
    }

    /// Says that `steps` came before the first that will be pushed.
    pub fn skipping(mut self, steps: u64) -> Self {
        self.run.omitted_before = steps;
        self
    }

    /// Adds a step, and returns its number. Its state is dropped if it did not change.
    pub fn push(&mut self, mut step: Step) -> usize {
        let number = self.len();
        if self.steps.len() == MAX_STEPS {
            if !self.run.violations.is_empty() {
                self.run.omitted_after += 1;
                return number;
            }
            self.run.omitted_before += 1;
            if let Some(Step { node: Some(node), state: Some(state), .. }) = self.steps.pop_front()
            {
                self.run.initial[node] = state;
            }
        }
        if let Some(node) = step.node {
            step.state.take_if(|state| *state == self.latest[node]);
            if let Some(state) = &step.state {
                self.latest[node].clone_from(state);
            }
        }
        self.steps.push_back(step);
        number
    }

    /// The step with this number, if it is kept.
    pub fn get_mut(&mut self, number: usize) -> Option<&mut Step> {
        self.steps.get_mut(number.checked_sub(self.run.omitted_before as usize)?)
    }

    /// Adds a violation, at the last step unless it names another.
    pub fn violate(&mut self, violation: Violation) {
        let step = violation.step.or(self.len().checked_sub(1));
        self.run.violations.push(Violation { step, ..violation });
    }

    /// Ends the run, and numbers its steps from the first that was kept.
    pub fn finish(self, passed: bool, verdict: String) -> Run {
        let mut run = Run { passed, verdict, steps: self.steps.into(), ..self.run };
        let (first, kept) = (run.omitted_before as usize, run.steps.len());
        let causes = run.steps.iter_mut().map(|step| &mut step.cause);
        for number in causes.chain(run.violations.iter_mut().map(|violation| &mut violation.step)) {
            *number = number.and_then(|number| number.checked_sub(first)).filter(|&at| at < kept);
        }
        run
    }

    fn len(&self) -> usize {
        (self.run.omitted_before + self.run.omitted_after) as usize + self.steps.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_the_steps_up_to_its_violation() {
        let mut recorder = Recorder::new("long".into(), vec!["a".into()], vec![State::new("new")]);
        for number in 0..MAX_STEPS + 15 {
            let state = Some(State::new(number / 2));
            let cause = number.checked_sub(1);
            recorder.push(Step { node: Some(0), state, cause, ..Step::default() });
            if number == MAX_STEPS + 9 {
                recorder.violate(Violation::default());
            }
        }
        let run = recorder.finish(false, String::new());
        assert_eq!((run.omitted_before, run.steps.len(), run.omitted_after), (10, MAX_STEPS, 5));
        assert_eq!(run.initial, [State::new(4)]);
        assert_eq!(run.violations[0].step, Some(MAX_STEPS - 1));
        assert_eq!((run.steps[0].cause, run.steps[1].cause), (None, Some(0)));
        assert_eq!((&run.steps[0].state, &run.steps[1].state), (&Some(State::new(5)), &None));
    }
}
