//! Records a replay as a [`Run`], for the page.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::{Check, Problem, Script, Turn, causal_order};
use crate::logs::{LineId, Reader};
use crate::run::{Recorder, Run, SourceLine, Step, Violation};
use crate::text::printable;
use crate::{Model, NodeId};

type Action<S> = <<S as Script>::Model as Model>::Action;
type Effects<S> = <<S as Script>::Model as Model>::Effects;

/// What a replay tells of its steps. The default keeps nothing but their number.
///
/// To make a page, the validator judges the run once more, and this then keeps the steps up to
/// the failure or the end that the first replay found.
#[derive(Default)]
pub struct Recording {
    steps: usize,
    /// The number of steps up to and including the first that failed.
    failed: Option<usize>,
    names: Vec<String>,
    /// Whether each step goes to `tracing`.
    logged: bool,
    kept: Option<Kept>,
}

#[derive(Default)]
struct Kept {
    window: Range<usize>,
    recorder: Option<Recorder>,
    /// Of each step in the window: its node and its lines.
    sources: Vec<(Option<NodeId>, Vec<LineId>)>,
    /// The position in the window of each turn.
    positions: BTreeMap<Turn, usize>,
    /// The turn that the script gives as the cause of the step at a position. It may come later.
    causes: Vec<(usize, Turn)>,
    /// The steps that sent each (source, target, text) not yet received.
    in_flight: BTreeMap<(NodeId, NodeId, String), VecDeque<usize>>,
    /// The turns that waited in vain. The page shows the one that the verdict is about.
    stalled: Vec<(Step, Vec<LineId>)>,
}

impl Recording {
    /// One for the same replay again, which logs its steps and may `keep` those that matter.
    pub(super) fn again(&self, keep: bool) -> Self {
        // One step is left for a turn that waits.
        let length = crate::run::steps_to_keep(self.names.len()) - 1;
        let first = self.failed.unwrap_or(self.steps).saturating_sub(length);
        let kept = Kept { window: first..first + length, ..Kept::default() };
        Self { kept: keep.then_some(kept), logged: true, ..Self::default() }
    }

    /// Starts a replay of these nodes, and returns their number.
    pub(super) fn begin(&mut self, names: Vec<String>) -> usize {
        let kept = self.kept.take().map(|kept| Kept { window: kept.window, ..Kept::default() });
        *self = Self { names, kept, logged: self.logged, ..Self::default() };
        self.names.len()
    }

    /// Says whether the next step is to be kept.
    #[inline]
    pub(super) fn prepare<S: Script>(&mut self, script: &S, model: &S::Model) -> bool {
        let Some(kept) = self.kept.as_mut().filter(|kept| kept.window.contains(&self.steps)) else {
            return false;
        };
        kept.recorder.get_or_insert_with(|| {
            let initial = (0..self.names.len()).map(|node| script.state(model, node)).collect();
            Recorder::new(String::new(), self.names.clone(), initial).skipping(self.steps as u64)
        });
        true
    }

    #[inline]
    pub(super) fn step<S: Script>(
        &mut self,
        script: &S,
        model: &S::Model,
        turn: Turn,
        (action, effects): (&Action<S>, Option<&Effects<S>>),
        check: &mut Check,
    ) {
        self.steps += 1;
        if self.logged && tracing::enabled!(tracing::Level::TRACE) {
            self.log(turn.node, &script.describe(turn, action, effects));
        }
        if !check.passed() {
            self.failed.get_or_insert(self.steps);
        }
        if let Some(kept) = &mut self.kept
            && let Some(comparisons) = check.all.take()
        {
            kept.positions.insert(turn, kept.sources.len());
            kept.causes.extend(script.cause(turn).map(|cause| (kept.sources.len(), cause)));
            let step = describe(script, model, turn, (action, effects));
            kept.push(Step { comparisons, ..step }, script.places(turn));
        }
    }

    fn log(&self, node: NodeId, step: &Step) {
        let name = |node: NodeId| self.names.get(node).map_or("?", String::as_str);
        let mut line = format!("node {}: {}", name(node), step.text);
        line.extend(step.from.map(|peer| format!(" from {}", name(peer))));
        line.extend(step.events.iter().map(|event| format!("; {event}")));
        line.extend(step.sends.iter().map(|sent| format!("; {} to {}", sent.text, name(sent.to))));
        tracing::trace!("{}", printable(&line));
    }

    pub(super) fn end<S: Script>(
        &mut self,
        script: &S,
        model: &S::Model,
        stalled: impl Iterator<Item = Turn>,
    ) {
        self.prepare(script, model);
        let Some(kept) = self.kept.as_mut().filter(|kept| kept.window.end >= self.steps) else {
            return;
        };
        let wait = |turn: Turn| {
            let step = describe(script, model, turn, (&script.action(turn)?, None));
            Some((step, script.places(turn)))
        };
        kept.stalled = stalled.filter_map(wait).collect();
    }

    /// The run, with its lines quoted from the logs. It has no step if there was no replay.
    pub(super) fn finish(self, problem: Option<&Problem>, reader: &mut Reader) -> Run {
        let mut kept = self.kept.unwrap_or_default();
        let violation = problem.map(|problem| kept.violation(problem, self.steps));
        let mut recorder =
            kept.recorder.unwrap_or_else(|| Recorder::new(String::new(), vec![], vec![]));
        violation.into_iter().for_each(|violation| recorder.violate(violation));
        let mut run = recorder.finish(problem.is_none(), String::new());
        run.omitted_after = self.steps.saturating_sub(kept.window.end) as u64;
        let mut texts = reader.quote(kept.sources.iter().flat_map(|(_, lines)| lines).copied());
        for (step, (_, lines)) in run.steps.iter_mut().zip(&kept.sources) {
            let quote = |place: &LineId| SourceLine {
                file: reader.name(place.log()),
                line: place.line(),
                text: texts.remove(place).unwrap_or_default(),
            };
            step.source = lines.iter().map(quote).collect();
        }
        for (at, cause) in kept.causes {
            run.steps[at].cause = kept.positions.get(&cause).copied();
        }
        causal_order::sort(&mut run);
        run
    }
}

/// A turn with its node's state afterwards: the model's, and any beliefs that the script claims.
fn describe<S: Script>(
    script: &S,
    model: &S::Model,
    turn: Turn,
    (action, effects): (&Action<S>, Option<&Effects<S>>),
) -> Step {
    let (step, mut state) =
        (script.describe(turn, action, effects), script.state(model, turn.node));
    for claim in step.state.iter().flat_map(|claimed| &claimed.beliefs) {
        state.beliefs.retain(|(peer, _)| *peer != claim.0);
        state.beliefs.push(claim.clone());
    }
    Step { node: Some(turn.node), state: Some(state), ..step }
}

impl Kept {
    /// Finds the step at which a problem shows, which is not always its cause. If that turn waited
    /// in vain, or its record was never replayed, it is added after the run's `steps`.
    fn violation(&mut self, problem: &Problem, steps: usize) -> Violation {
        let shown = problem.history.last().map(|&(place, _)| place);
        let cited = Vec::from_iter(problem.citations.iter().map(|citation| citation.place));
        let places = if shown.is_some() { shown.as_slice() } else { &cited };
        let stalled = |place| self.stalled.iter().position(|(_, lines)| lines.contains(place));
        let holds = |place| self.sources.iter().position(|(_, lines)| lines.contains(place));
        let (waits, last) = (places.iter().find_map(stalled), self.sources.len());
        let mut at = places.first().and_then(holds).filter(|_| waits.is_none());
        let near = at.or_else(|| cited.iter().find_map(holds));
        if at.is_none() && steps <= self.window.end && self.recorder.is_some() {
            let unread = places.first().map(|&place| {
                let text = "a record that cannot be replayed".to_owned();
                (Step { text, ..Step::default() }, vec![place])
            });
            if let Some((step, lines)) = waits.map(|at| self.stalled.swap_remove(at)).or(unread) {
                self.push(step, lines);
                at = Some(last);
            }
        }
        let node = [at, near].into_iter().find_map(|at| self.sources[at?].0);
        Violation {
            property: problem.rule.to_owned(),
            message: problem.message.clone(),
            nodes: Vec::from_iter(node),
            time: None,
            step: at.or(near).map(|at| self.window.start + at),
        }
    }

    fn push(&mut self, mut step: Step, lines: Vec<LineId>) {
        let Some(recorder) = &mut self.recorder else { return };
        if let Some(node) = step.node {
            let key = step.from.map(|from| (from, node, step.text.clone()));
            step.cause = key.and_then(|key| self.in_flight.get_mut(&key)?.pop_front());
            let number = self.window.start + self.sources.len();
            for sent in &step.sends {
                let copies = self.in_flight.entry((node, sent.to, sent.text.clone()));
                copies.or_default().push_back(number);
            }
        }
        self.sources.push((step.node, lines));
        recorder.push(step);
    }
}
