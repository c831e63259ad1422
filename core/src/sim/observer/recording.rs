//! Runs a plan again, to record it as a [`Run`].

use std::ops::Range;

use crate::run::{self, Recorder, Run, State, Violation};
use crate::sim::engine::network::Fate;
use crate::sim::engine::panics;
use crate::sim::observer::capture::Capture;
use crate::sim::observer::{Change, Observer, Origin};
use crate::sim::{Ending, Execution, Outcome, Plan, Protocol, Step, World};
use crate::{Input, Networked, NodeId, Time};

/// Beyond this many nodes, a matrix of beliefs is too large to read, and to keep for each step.
const MAX_BELIEVERS: usize = 128;

/// Records the run that gave `outcome`, around the violation of `property` or else its end.
pub(crate) fn record<P: Protocol>(
    protocol: &P,
    plan: &Plan<P::Settings>,
    execution: Execution<'_>,
    (outcome, property): (&Outcome, Option<&str>),
    title: String,
) -> Run {
    let violation = property.and_then(|property| outcome.violation(property));
    let end =
        violation.and_then(|violation| violation.step).map_or(outcome.steps, |at| at as u32 + 1);
    let length = run::steps_to_keep(plan.nodes) as u32;
    let first = end.saturating_sub(length);
    let mut recording = Recording {
        nodes: plan.nodes,
        window: first..first + length,
        recorder: None,
        paused: vec![false; plan.nodes],
        current: None,
        capture: Capture::default(),
    };
    let again = tracing::subscriber::with_default(recording.capture.clone(), || {
        Execution { interrupt: None, ..execution }.observe(protocol, plan, &mut [&mut recording])
    });
    let first_violation =
        property.and_then(|name| again.violation(name)).or(again.violations.first());
    let verdict = match (first_violation, &again.ending) {
        (Some(Violation { property, message, time, .. }), _) => {
            format!("{property} failed at {}: {message}", time.unwrap_or_default())
        }
        (None, Ending::Limit(limit)) => format!("The run hit {limit}, so it proves nothing."),
        (None, _) => format!("No property failed in {} of simulated time.", again.time),
    };
    let passed = again.violations.is_empty() && again.ending == Ending::Finished;
    let mut run = match recording.recorder {
        Some(recorder) => recorder.finish(passed, verdict),
        None => Run { passed, verdict, violations: again.violations, ..Run::default() },
    };
    run.title = title;
    run.omitted_after = u64::from(again.steps.saturating_sub(recording.window.end));
    // The violation that the run was recorded for is the one to open at.
    run.violations.sort_by_key(|violation| Some(violation.property.as_str()) != property);
    run
}

struct Recording {
    nodes: usize,
    window: Range<u32>,
    /// Made at the window's first step, when the nodes' states are the ones to start from.
    recorder: Option<Recorder>,
    /// Which nodes are paused, up to the window. No state says that.
    paused: Vec<bool>,
    /// The step that the model is taking. It is kept even if the node panics.
    current: Option<run::Step>,
    capture: Capture,
}

impl Recording {
    /// A `describe` that panics must not change the run that it describes.
    fn describe(&self, model: &impl Networked, node: NodeId) -> State {
        let described = panics::catch(|| model.describe(node));
        let mut state = described.unwrap_or_else(|panic| State::new("?").field("panic", panic));
        if self.nodes > MAX_BELIEVERS {
            state.beliefs = vec![];
        }
        state
    }

    /// Ends the last step, and says whether the one with this number is to be kept.
    fn begin(&mut self, number: u32, model: &impl Networked) -> bool {
        self.flush();
        if number == self.window.start {
            let names = (0..self.nodes).map(|node| node.to_string()).collect();
            let state = |node| match self.describe(model, node) {
                state if self.paused[node] => State { phase: "paused".into(), ..state },
                state => state,
            };
            let initial = (0..self.nodes).map(state).collect();
            self.recorder =
                Some(Recorder::new(String::new(), names, initial).skipping(number.into()));
        }
        self.window.contains(&number)
    }

    fn flush(&mut self) {
        let logs = self.capture.take();
        if let (Some(step), Some(recorder)) = (self.current.take(), &mut self.recorder) {
            recorder.push(run::Step { logs, ..step });
        }
    }

    fn lose(&mut self, origin: Origin, why: &'static str) {
        let step = self.recorder.as_mut().and_then(|kept| kept.get_mut(origin.step as usize));
        if let Some(sent) = step.and_then(|step| step.sends.get_mut(origin.send as usize)) {
            sent.lost = Some(why);
        }
    }
}

impl<M: Networked> Observer<M> for Recording {
    fn stepping(&mut self, number: u32, action: &M::Action, origin: Origin, model: &M, now: Time) {
        if !self.begin(number, model) {
            self.paused[action.node] = matches!(action.input, Input::Pause);
            return;
        }
        let step = run::Step::of::<M>(action, None);
        let cause = step.from.map(|_| origin.step as usize);
        self.current = Some(run::Step { time: Some(now), node: Some(action.node), cause, ..step });
    }

    fn stepped(&mut self, Step { action, effects, model, .. }: &Step<'_, M>) {
        if let Some(step) = self.current.take() {
            let run::Step { sends, events, .. } = run::Step::of::<M>(action, Some(effects));
            let state = Some(self.describe(*model, action.node));
            self.current = Some(run::Step { sends, events, state, ..step });
        }
        self.flush();
    }

    fn changed(&mut self, number: u32, change: Change<'_>, model: &M, now: Time) {
        if self.begin(number, model) {
            let (kind, text) = (change.kind(), change.text());
            self.current = Some(run::Step { time: Some(now), kind, text, ..Default::default() });
        }
    }

    fn sent(&mut self, origin: Origin, fate: Fate) {
        if let Some(fault) = fate.lost {
            self.lose(origin, fault.name());
        }
    }

    fn undelivered(&mut self, origin: Origin, why: &'static str) {
        self.lose(origin, why);
    }

    fn violated(&mut self, violation: &Violation) {
        self.flush();
        if let Some(recorder) = &mut self.recorder {
            recorder.violate(violation.clone());
        }
    }

    fn finished(&mut self, _: &M, _: &World) {
        self.flush();
    }
}
