//! Tells a [`Recorder`] of a replay's steps, with their log lines and their causes.

use rustc_hash::FxHashMap;

use super::causal_order;
use crate::NodeId;
use crate::logs::{LineId, Reader};
use crate::run::{RecordedStep, Recorder, Run, StateChange, Violation};
use crate::text::printable;
use crate::trace::{Citation, Comparison, Effects, InFlight, Obstacle, Problem, Script, Turn};

/// The default only finds where a replay fails or ends. A [second](Recording::again) one then
/// keeps the steps up to there.
#[derive(Default)]
pub(crate) struct Recording {
    names: Vec<String>,
    steps: usize,
    /// The number of steps up to and including the first that failed.
    failed: Option<usize>,
    /// Whether each step goes to `tracing`.
    traced: bool,
    recorder: Option<Recorder>,
    /// Of each step that was kept: its number, its turn, its lines, and the turn that caused it.
    kept: Vec<(usize, Turn, Vec<LineId>, Option<Turn>)>,
    /// The steps that sent each text that is not yet received.
    in_flight: InFlight<String, usize>,
    /// The turns that waited in vain. The page shows the one that the verdict is about.
    waiting: Vec<(RecordedStep, Vec<LineId>)>,
    /// The lines that differ from the model, and how.
    mismatches: Vec<Citation>,
    /// How many turns of each node were replayed, and how many were not.
    replayed: Vec<usize>,
    unreplayed: Vec<usize>,
    /// The nodes that took no step, each with the phase that says why.
    idle: Vec<(NodeId, &'static str)>,
}

impl Recording {
    /// One for the same replay again, which traces its steps and may `keep` those that matter.
    pub(super) fn again(&self, keep: bool) -> Self {
        // One step is left for a turn that waits.
        let recorder = || Recorder::new(self.names.clone(), self.failed.unwrap_or(self.steps) + 1);
        Self { recorder: keep.then(recorder), traced: true, ..Self::default() }
    }

    /// Starts a replay of these nodes, and returns their number.
    pub(super) fn begin(&mut self, names: Vec<String>) -> usize {
        self.replayed = vec![0; names.len()];
        self.names = names;
        self.names.len()
    }

    /// Says whether the step with this number is to be kept.
    #[inline]
    pub(super) fn wants<S: Script>(&mut self, number: usize, script: &S, model: &S::Model) -> bool {
        let state = |node| script.state(model, node, None);
        self.steps = number;
        self.recorder.as_mut().is_some_and(|recorder| recorder.wants(number, state))
    }

    /// Is told of that step, with its effects if it was taken and its obstacle if it failed.
    #[inline]
    pub(super) fn step<S: Script>(
        &mut self,
        script: &S,
        model: &S::Model,
        turn: Turn,
        effects: Option<&Effects<S>>,
        obstacle: Option<&Obstacle>,
        comparison: &mut Comparison,
    ) {
        self.replayed[turn.node] = turn.index + 1;
        if self.traced && tracing::enabled!(tracing::Level::TRACE) {
            let name = |node: NodeId| self.names.get(node).cloned().unwrap_or_default();
            let step = script.describe(turn, effects);
            tracing::trace!("node {}: {}", name(turn.node), printable(&step.line(name)));
        }
        if let Some(all) = comparison.all.take() {
            self.keep(script, model, turn, effects, obstacle, all);
        }
    }

    /// Keeps a step as its record has it. Where the model did otherwise, that stands beside it.
    fn keep<S: Script>(
        &mut self,
        script: &S,
        model: &S::Model,
        turn: Turn,
        effects: Option<&Effects<S>>,
        obstacle: Option<&Obstacle>,
        compared: Vec<[String; 3]>,
    ) {
        let Some(recorder) = &mut self.recorder else { return };
        let (mut step, lines) = (script.describe(turn, None), script.lines(turn));
        let differences = if let Some(Obstacle::Differs(all)) = obstacle { &all[..] } else { &[] };
        self.mismatches.extend(differences.iter().map(|each| each.citation(&lines)));
        let taken = effects.map(|_| script.describe(turn, effects));
        let sends = taken.as_ref().map(|taken| taken.sends.clone()).unwrap_or_default();
        match taken {
            // A log that ends within a step has only some of its sends, and yet does not differ.
            Some(taken)
                if differences.is_empty() && (step.sends.is_empty() || step.sends == sends) =>
            {
                step = taken;
            }
            taken => step.expected = taken.map(Box::new),
        }
        let refused = Some(turn).filter(|_| effects.is_none() || !differences.is_empty());
        let mut step = RecordedStep {
            node: Some(turn.node),
            time: script.time(turn),
            change: recorder.change(turn.node, || script.state(model, turn.node, refused)),
            compared: (!compared.is_empty()).then(|| recorder.intern(compared)),
            stop: obstacle.map(|obstacle| match obstacle {
                Obstacle::Differs(_) => "its record differs from the model".to_owned(),
                Obstacle::Waiting(why) | Obstacle::Disabled(why) => why.message.to_string(),
                Obstacle::Violated(violation) => format!("{} fails", violation.rule),
            }),
            ..step
        };
        let receive = |from| self.in_flight.receive(from, turn.node, step.text.clone(), false);
        step.cause = step.from.and_then(receive);
        for sent in sends {
            self.in_flight.send(turn.node, sent.to, sent.text, self.steps);
        }
        self.kept.push((self.steps, turn, lines, script.cause(turn)));
        recorder.push(step);
    }

    pub(super) fn fail_at(&mut self, number: usize) {
        self.failed.get_or_insert(number + 1);
    }

    pub(super) fn end<S: Script>(
        &mut self,
        script: &S,
        model: &S::Model,
        steps: usize,
        waiting: &[Turn],
    ) {
        if self.recorder.is_some() {
            let left = |(node, &done): (NodeId, &usize)| script.turns(node) - done;
            self.unreplayed = self.replayed.iter().enumerate().map(left).collect();
            let logged = FxHashMap::from_iter(script.participants());
            let idle = (0..self.names.len()).filter(|&node| self.replayed[node] == 0);
            let why = |node| if logged.contains_key(&node) { "not replayed" } else { "no log" };
            self.idle = idle.map(|node| (node, why(node))).collect();
        }
        let has_room = self.wants(steps, script, model);
        let Some(recorder) = self.recorder.as_mut().filter(|_| has_room) else { return };
        let wait = |&turn: &Turn| {
            let change = recorder.change(turn.node, || script.state(model, turn.node, Some(turn)));
            let (node, time) = (Some(turn.node), script.time(turn));
            (RecordedStep { node, time, change, ..script.describe(turn, None) }, script.lines(turn))
        };
        self.waiting = waiting.iter().map(wait).collect();
    }

    /// The run, with its lines quoted from the logs. It has no step if there was no replay.
    pub(super) fn finish(mut self, problem: Option<&Problem>, reader: &mut Reader) -> Run {
        let Some(mut recorder) = self.recorder.take() else { return Run::default() };
        let numbers =
            FxHashMap::from_iter(self.kept.iter().map(|&(number, turn, ..)| (turn, number)));
        for &(number, .., cause) in self.kept.iter().filter(|(.., cause)| cause.is_some()) {
            let step = recorder.get_mut(number).expect("it was kept");
            step.cause = cause.and_then(|cause| numbers.get(&cause).copied());
        }
        let mut lines = Vec::from_iter(self.kept.iter().map(|(_, _, lines, _)| lines.clone()));
        let violation = problem.map(|problem| self.violation(problem, &mut recorder, &mut lines));
        let mut run = recorder.finish(self.steps, Vec::from_iter(violation));
        for (node, phase) in self.idle {
            if let Some(state) = run.initial.get_mut(node) {
                *state = StateChange { phase: Some(phase.to_owned()), ..StateChange::default() };
            }
        }
        let cited = problem.iter().flat_map(|problem| &problem.citations);
        let cite =
            |Citation { line, label, .. }: &Citation| (line.log(), line.line(), label.clone());
        run.citations = cited.chain(&self.mismatches).map(cite).collect();
        run.unreplayed = self.unreplayed;
        let texts = reader.quote(lines.iter().flatten().copied());
        let quote =
            |line: &LineId| (line.log(), line.line(), texts.get(line).cloned().unwrap_or_default());
        run.files = (0..reader.logs()).map(|log| reader.name(log)).collect();
        for (step, lines) in run.steps.iter_mut().zip(&lines) {
            step.source = lines.iter().map(quote).collect();
        }
        causal_order::sort(&mut run);
        run
    }

    /// Finds the step at which a problem shows, which is not always its cause. If that turn waited
    /// in vain, or its record was never replayed, it is added after the run's steps.
    fn violation(
        &mut self,
        problem: &Problem,
        recorder: &mut Recorder,
        lines: &mut Vec<Vec<LineId>>,
    ) -> Violation {
        let shown = problem.history.last().map(|&(line, _)| line);
        let cited = Vec::from_iter(problem.citations.iter().map(|citation| citation.line));
        let line_ids = if shown.is_some() { shown.as_slice() } else { &cited };
        let waiting = |line| self.waiting.iter().position(|(_, lines)| lines.contains(line));
        let kept =
            |line| self.kept.iter().find(|(_, _, lines, _)| lines.contains(line)).map(|it| it.0);
        let waits = line_ids.iter().find_map(waiting);
        let mut at = line_ids.first().and_then(kept).filter(|_| waits.is_none());
        let near = at.or_else(|| cited.iter().find_map(kept));
        if at.is_none() && recorder.has_room() {
            let unread = line_ids.first().map(|&line| {
                let text = "a record that cannot be replayed".to_owned();
                (RecordedStep { text, ..RecordedStep::default() }, vec![line])
            });
            if let Some((step, own)) = waits.map(|at| self.waiting.swap_remove(at)).or(unread) {
                step.node.into_iter().for_each(|node| self.unreplayed[node] -= 1);
                recorder.push(step);
                lines.push(own);
                at = Some(self.steps);
            }
        }
        let mut violation = Violation { step: at.or(near), ..problem.violation.clone() };
        violation.evidence.extend(cited.iter().filter_map(kept));
        if violation.nodes.is_empty() {
            violation
                .nodes
                .extend([at, near].into_iter().find_map(|at| recorder.get_mut(at?)?.node));
        }
        violation
    }
}
