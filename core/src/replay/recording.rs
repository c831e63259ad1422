//! Records a replay as a [`Run`], for the page.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use super::{Check, Problem, Script, Turn};
use crate::logs::{Place, Reader};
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
    sources: Vec<(NodeId, Vec<Place>)>,
    numbers: BTreeMap<Turn, usize>,
    /// The steps that sent each (source, target, text) not yet received.
    in_flight: BTreeMap<(NodeId, NodeId, String), VecDeque<usize>>,
    /// The turns that waited in vain. The page shows the one that the verdict is about.
    stalled: Vec<(Step, Vec<Place>)>,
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
            let (node, state) = (Some(turn.node), Some(script.state(model, turn.node)));
            let cause = script.cause(turn).and_then(|cause| kept.numbers.get(&cause).copied());
            let step = script.describe(turn, action, effects);
            kept.numbers.insert(turn, self.steps - 1);
            kept.push(Step { node, state, cause, comparisons, ..step }, script.places(turn));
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
        let describe = |turn: Turn| {
            let step = script.describe(turn, &script.action(turn)?, None);
            Some((Step { node: Some(turn.node), ..step }, script.places(turn)))
        };
        kept.stalled = stalled.filter_map(describe).collect();
    }

    /// The run, with its lines quoted from the logs. It has no step if there was no replay.
    pub(super) fn finish(self, problem: Option<&Problem>, reader: &mut Reader) -> Run {
        let mut kept = self.kept.unwrap_or_default();
        let cited = problem.iter().flat_map(|problem| &problem.citations);
        let cited: Vec<Place> = cited.map(|citation| citation.place).collect();
        // The step where the problem shows, which is not always its cause.
        let shown = problem.and_then(|problem| Some(problem.history.last()?.0));
        let places = || shown.iter().chain(&cited);
        let stalled = |place| kept.stalled.iter().position(|(_, lines)| lines.contains(place));
        if let Some(at) = shown.as_ref().and_then(stalled) {
            let (step, lines) = kept.stalled.swap_remove(at);
            kept.push(step, lines);
        }
        let mut recorder =
            kept.recorder.unwrap_or_else(|| Recorder::new(String::new(), vec![], vec![]));
        if let Some(Problem { rule, message, .. }) = problem {
            let holds = |place| kept.sources.iter().position(|(_, lines)| lines.contains(place));
            let at = places().find_map(holds);
            recorder.violate(Violation {
                property: (*rule).to_owned(),
                message: message.clone(),
                nodes: at.iter().map(|&at| kept.sources[at].0).collect(),
                time: None,
                step: at.map(|at| kept.window.start + at),
            });
        }
        let mut run = recorder.finish(problem.is_none(), String::new());
        run.omitted_after = self.steps.saturating_sub(kept.window.end) as u64;
        let mut texts = reader.quote(kept.sources.iter().flat_map(|(_, lines)| lines).copied());
        for (step, (_, lines)) in run.steps.iter_mut().zip(&kept.sources) {
            let quote = |place: &Place| SourceLine {
                file: reader.name(place.log()),
                line: place.line(),
                text: texts.remove(place).unwrap_or_default(),
            };
            step.source = lines.iter().map(quote).collect();
        }
        run
    }
}

impl Kept {
    fn push(&mut self, mut step: Step, lines: Vec<Place>) {
        let (Some(recorder), Some(node)) = (&mut self.recorder, step.node) else { return };
        if let (Some(from), None) = (step.from, step.cause) {
            let copies = self.in_flight.get_mut(&(from, node, step.text.clone()));
            step.cause = copies.and_then(VecDeque::pop_front);
        }
        let number = self.window.start + self.sources.len();
        for sent in &step.sends {
            self.in_flight.entry((node, sent.to, sent.text.clone())).or_default().push_back(number);
        }
        self.sources.push((node, lines));
        recorder.push(step);
    }
}
