//! Runs a plan again, to tell a [`Recorder`] of its steps.

use crate::run::{MAX_RECORDED_STEPS, RecordedStep, Recorder, Run, State, Violation};
use crate::sim::observer::capture::Capture;
use crate::sim::observer::{Change, Fate, Observer, Origin};
use crate::sim::run_config::quietly;
use crate::sim::simulator::AnyObserver;
use crate::sim::{Ending, Outcome, Plan, RunConfig, Step, World};
use crate::{Input, Networked, NodeId, Time};

/// Records the run that gave `outcome`, around the violation of `rule` or else its end.
pub(crate) fn record(
    config: RunConfig<'_>,
    plan: &Plan,
    (outcome, rule): (&Outcome, Option<&str>),
    title: String,
) -> Run {
    let last = rule.and_then(|rule| outcome.violation(rule)?.step);
    let attempt = |intrusive: bool| {
        let names = (0..plan.nodes).map(|node| node.to_string()).collect();
        let mut recording = Recording {
            recorder: Recorder::new(names, last.map_or(outcome.steps, |last| last + 1)),
            paused: vec![false; plan.nodes],
            current: None,
            capture: Capture::default(),
            describes: intrusive,
        };
        let again = tracing::subscriber::with_default(recording.capture.clone(), || {
            let config = RunConfig { grace_steps: MAX_RECORDED_STEPS, ..config };
            quietly(!intrusive, || {
                config.run_with(plan, Some(AnyObserver::Recording(&mut recording)))
            })
        });
        (recording, again)
    };
    let (mut recording, mut again) = attempt(true);
    // A hash map that `describe` or a log line builds changes the keys of all later ones.
    if config.protocol.isolate.is_some() && again.digest != outcome.digest {
        (recording, again) = attempt(false);
    }
    // The violation that the run was recorded for is the one to open at.
    tiny_sort::stable::sort_by_key(&mut again.violations, |violation| {
        Some(&*violation.rule) != rule
    });
    let verdict = match (again.violations.first(), &again.ending) {
        (Some(Violation { rule, message, time, .. }), _) => {
            format!("{rule} failed at {}: {message}", time.unwrap_or_default())
        }
        (None, Ending::Limit(limit)) => format!("The run hit {limit}, so it proves nothing."),
        (None, Ending::Interrupted) => "The recording was interrupted.".to_owned(),
        (None, _) => format!("No property failed in {} of simulated time.", again.time),
    };
    Run { title, verdict, ..recording.recorder.finish(again.steps, again.violations) }
}

pub(in crate::sim) struct Recording {
    recorder: Recorder,
    /// Which nodes are paused. No state says that.
    paused: Vec<bool>,
    /// The step that the model is taking. It is kept even if the node panics.
    current: Option<RecordedStep>,
    capture: Capture,
    /// Whether nodes are asked for their states.
    describes: bool,
}

fn describe(model: &impl Networked, node: NodeId, wanted: bool) -> State {
    if wanted { model.describe(node) } else { State::default() }
}

impl Recording {
    /// Ends the last step, and says whether the one with this number is to be kept.
    fn begin(&mut self, number: usize, model: &impl Networked) -> bool {
        self.flush();
        self.recorder.wants(number, |node| match describe(model, node, self.describes) {
            state if self.paused[node] => State { phase: "paused".into(), ..state },
            state => state,
        })
    }

    fn flush(&mut self) {
        let logs = self.capture.take();
        if let Some(step) = self.current.take() {
            self.recorder.push(RecordedStep { logs, ..step });
        }
    }
}

impl<M: Networked> Observer<M> for Recording {
    fn stepping(
        &mut self,
        number: usize,
        action: &M::Action,
        origin: Option<Origin>,
        model: &M,
        now: Time,
    ) {
        if self.begin(number, model) {
            let (time, cause) = (Some(now), origin.map(|origin| origin.step as usize));
            let send = origin.map(|origin| origin.send);
            self.current =
                Some(RecordedStep { time, cause, send, ..RecordedStep::of::<M>(action, None) });
        }
        self.paused[action.node] = matches!(action.input, Input::Pause);
    }

    fn stepped(&mut self, Step { action, effects, model, .. }: &Step<'_, M>) {
        if let Some(step) = self.current.take() {
            let state = || describe(*model, action.node, self.describes);
            let change = self.recorder.change(action.node, state);
            self.current = Some(RecordedStep { change, ..step.with_effects::<M>(Some(effects)) });
        }
        self.flush();
    }

    fn changed(&mut self, number: usize, change: Change<'_>, model: &M, now: Time) {
        let (kind, text) = (change.kind(), change.text());
        let step = RecordedStep { time: Some(now), kind, text, ..Default::default() };
        match self.begin(number, model) {
            true => self.current = Some(step),
            false => self.recorder.skip(number, step),
        }
    }

    fn sent(&mut self, origin: Origin, fate: Fate) {
        if let Some(fault) = fate.lost {
            Observer::<M>::undelivered(self, origin, fault.into());
        }
    }

    fn undelivered(&mut self, origin: Origin, why: &'static str) {
        let step = self.recorder.get_mut(origin.step as usize);
        if let Some(sent) = step.and_then(|step| step.sends.get_mut(origin.send as usize)) {
            sent.lost = Some(why);
        }
    }

    fn finished(&mut self, _: &M, _: &World) {
        self.flush();
    }
}
