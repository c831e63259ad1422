//! Tells a run in a few lines.

mod choose;
mod narrate;
mod weight;

use std::collections::BTreeMap;

use self::choose::CausalSlice;
use self::narrate::Detail;
use crate::Time;
use crate::definition::Definition;
use crate::run::{RecordedStep, Run};
use crate::sim::{Ending, Latency, Outcome, Plan};
use crate::text::{commonest_kinds, count, list};

/// The most faults that a story lists.
const FAULTS: usize = 12;
/// From this many steps in a row, a story says what it leaves out.
const GAP: usize = 100;

/// How much is told of a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Narration {
    /// The steps that led to each failure.
    #[default]
    Failures,
    /// Those, or the main events of a sweep's only seed if it passes.
    Brief,
    /// Every step of those runs, and of a repro that passes.
    All,
}

/// Tells the runs of one plan.
pub(crate) struct Narrator<'a> {
    plan: &'a Plan,
    round: Time,
    all: bool,
}

impl<'a> Narrator<'a> {
    pub(crate) fn new(protocol: &Definition, plan: &'a Plan, telling: Narration) -> Self {
        Self { plan, round: plan.round(protocol), all: telling == Narration::All }
    }

    /// The plan, the steps that led to the first violation of `run`, and that violation.
    pub(crate) fn failure(&self, run: &Run) -> Vec<String> {
        let mut lines = self.conditions();
        let Some(violation) = run.violations.first() else { return lines };
        let end = violation.step.map_or(0, |last| last + 1);
        let cause = CausalSlice::new(run, violation, self.round, self.plan.latency.max);
        let chosen = if self.all { Vec::from_iter(0..end) } else { cause.steps() };
        if !chosen.is_empty() {
            let all = run.omitted_before + end;
            lines.push(format!("Steps that led to it ({} of {all}):", chosen.len()));
        }
        let (mut next, mut last_told) = (0, BTreeMap::new());
        for index in chosen {
            lines.extend(gap(&run.steps[next..index]));
            let step = &run.steps[index];
            if let Some(last) = last_told.insert(step.node, index).filter(|_| !self.all) {
                lines.extend(narrate::meanwhile(&run.steps[last + 1..index], step));
            }
            let detail = match cause.rests_on(index) {
                _ if self.all => Detail::All,
                true => Detail::Evidence,
                false => Detail::Context,
            };
            let mut told = narrate::step(run, index, self.plan.latency.max, detail);
            // The message of a history names its operations by their steps.
            if !violation.unordered.is_empty() && violation.evidence.contains(&index) {
                told[0] += &format!(" (step {})", run.omitted_before + index + 1);
            }
            lines.extend(told);
            next = index + 1;
        }
        lines.extend(gap(&run.steps[next..end]));
        lines.extend(cause.silence());
        lines.extend(cause.nodes_to_describe().filter_map(|node| narrate::state(run, node, end)));
        lines.push(format!(
            "At {}, {} failed:",
            violation.time.unwrap_or_default(),
            violation.rule
        ));
        lines.extend(violation.message.lines().map(|line| format!("  {line}")));
        lines
    }

    /// A run in which nothing failed: its plan, its steps if it was recorded, and how it ended.
    pub(crate) fn whole_run(&self, run: Option<&Run>, outcome: &Outcome) -> Vec<String> {
        let mut lines = vec![format!("With {}.", self.plan.size())];
        lines.extend(self.conditions());
        if let Some(run) = run {
            let (heading, chosen, detail) = match self.all {
                true => ("Steps", Vec::from_iter(0..run.steps.len()), Detail::All),
                false => ("Main events", choose::main_events(run), Detail::Outline),
            };
            if !chosen.is_empty() {
                lines.push(format!("{heading} ({} of {}):", chosen.len(), outcome.steps));
            }
            let narrate = |index| narrate::step(run, index, self.plan.latency.max, detail);
            lines.extend(chosen.into_iter().flat_map(narrate));
        }
        let (time, steps) = (outcome.time, count(outcome.steps, "step"));
        lines.push(match outcome.ending {
            Ending::Limit(limit) => format!("It hit {limit} at {time}."),
            _ => format!("It ended at {time}, after {steps}."),
        });
        let phases = run.map(last_phases).filter(|phases| !phases.is_empty());
        lines.extend(phases.map(|phases| format!("Nodes at the end: {phases}.")));
        lines
    }

    /// The faults, and what is not the default.
    fn conditions(&self) -> Vec<String> {
        let Plan { latency, settings, faults, .. } = self.plan;
        let mut lines = vec![];
        let changed = settings.changed();
        if !changed.is_empty() {
            lines.push(format!("Settings: {}", changed.join(", ")));
        }
        match *latency {
            latency if latency == Latency::plain(self.round) => {}
            Latency { min, max } if min == max => lines.push(format!("Latency: {max}")),
            Latency { min, max } => lines.push(format!("Latency: {min} to {max}")),
        }
        if !faults.is_empty() {
            lines.push("Faults:".to_owned());
        }
        let shown = if self.all { faults.len() } else { FAULTS };
        let mut listed = Vec::from_iter(faults);
        tiny_sort::stable::sort_by_key(&mut listed, |fault| (fault.packet().is_some(), fault.at));
        for fault in listed.into_iter().take(shown) {
            let at = if fault.packet().is_some() { String::new() } else { fault.at.to_string() };
            let waits = if fault.aim.is_some() { "from now on, " } else { "" };
            lines.push(narrate::line(at, format_args!("{waits}{fault}")));
        }
        if faults.len() > shown {
            lines.push(narrate::line("", format!("and {} more", faults.len() - shown)));
        }
        lines
    }
}

/// Sums up steps that are left out, if they are many.
fn gap(steps: &[RecordedStep]) -> Option<String> {
    let most = commonest_kinds(steps.iter().map(|step| weight::kind(&step.text)));
    let text = format!("{} steps left out: mostly {most}", steps.len());
    (steps.len() >= GAP).then(|| narrate::line("…", text))
}

/// How many nodes ended in each phase, as "2 up and 1 down".
fn last_phases(run: &Run) -> String {
    let mut phases = Vec::from_iter(run.initial.iter().map(|state| state.phase.as_deref()));
    for step in &run.steps {
        if let (Some(node), Some(change)) = (step.node, &step.change) {
            phases[node] = change.phase.as_deref().or(phases[node]);
        }
    }
    let mut nodes = BTreeMap::new();
    for phase in phases.into_iter().flatten().filter(|phase| !phase.is_empty()) {
        *nodes.entry(phase).or_insert(0_u64) += 1;
    }
    list(nodes.into_iter().map(|(phase, nodes)| format!("{nodes} {phase}")))
}
