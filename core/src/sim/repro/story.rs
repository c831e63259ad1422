//! Tells a failed run in a few lines.

use std::collections::BTreeSet;

use crate::Time;
use crate::run::{RecordedStep, Run, StepKind, Violation};
use crate::sim::Plan;
use crate::sim::plan::settings;
use crate::text::count;

/// The most faults, steps and effects of one step that a story tells.
const FAULTS: usize = 12;
const STEPS: usize = 14;
const EFFECTS: usize = 4;

/// The plan, the steps that led to the first violation of `run`, and that violation.
pub(crate) fn tell<S: settings::Settings>(plan: &Plan<S>, run: &Run) -> Vec<String> {
    let mut lines = vec![];
    let changed = settings::changed(&plan.settings);
    if !changed.is_empty() {
        lines.push(format!("Settings: {}", changed.join(", ")));
    }
    if !plan.faults.is_empty() {
        lines.push("Faults:".to_owned());
    }
    for fault in plan.faults.iter().take(FAULTS) {
        let at = if fault.packet().is_some() { String::new() } else { fault.at.to_string() };
        lines.push(format!("  {at:>10}  {fault}"));
    }
    if plan.faults.len() > FAULTS {
        lines.push(format!("  {:>10}  and {} more", "", plan.faults.len() - FAULTS));
    }
    let Some(violation) = run.violations.first() else { return lines };
    let chosen = choose(run, violation, plan.latency.max);
    if !chosen.is_empty() {
        let all = run.omitted_before + violation.step.map_or(0, |last| last + 1);
        lines.push(format!("Steps that led to it ({} of {all}):", chosen.len()));
    }
    chosen.into_iter().for_each(|index| narrate(run, index, plan.latency.max, &mut lines));
    let time = violation.time.unwrap_or_default();
    lines.push(format!("At {time}, {} failed:", violation.rule));
    lines.extend(violation.message.lines().map(|line| format!("  {line}")));
    lines
}

/// The steps worth telling, in order: the latest in the violation's causal past at which something
/// happened, and those that the faults account for.
fn choose(run: &Run, violation: &Violation, latency: Time) -> Vec<usize> {
    let Some(last) = violation.step else { return vec![] };
    let steps = &run.steps[..=last];
    // A liveness property fails at a deadline, which the last step has nothing to do with.
    let culprit = steps[last].time == violation.time && steps[last].node.is_some();

    // Walk back. Each node's steps are in the past from the first that is found to be.
    let mut reached = vec![violation.nodes.is_empty(); run.nodes.len()];
    let suspects = violation.nodes.iter().copied().chain(steps[last].node.filter(|_| culprit));
    suspects.filter(|&node| node < run.nodes.len()).for_each(|node| reached[node] = true);
    let mut causes = vec![false; steps.len()];
    let mut past = vec![];
    for (index, step) in steps.iter().enumerate().rev() {
        if let Some(node) = step.node.filter(|&node| reached[node] || causes[index]) {
            reached[node] = true;
            step.cause.into_iter().for_each(|cause| causes[cause] = true);
            past.push(index);
        }
    }

    retain_telling(&mut past, steps);
    past.truncate(STEPS);
    past.extend(&violation.evidence);

    let faulty = |&index: &usize| match steps[index].kind {
        StepKind::Receive | StepKind::Timer | StepKind::Local => false,
        StepKind::Start => steps[index].time != Some(Time::ZERO),
        _ => true,
    };
    past.extend((0..=last).rev().filter(faulty).take(FAULTS));
    let loses = |step: &RecordedStep| step.sends.iter().any(|sent| sent.lost == Some("loss"));
    let is_late = |step: &RecordedStep| sent_late(run, step, latency).is_some();
    for hit in [&loses as &dyn Fn(&RecordedStep) -> bool, &is_late] {
        let few: Vec<_> = (0..=last).filter(|&at| hit(&steps[at])).take(EFFECTS + 1).collect();
        if few.len() <= EFFECTS {
            past.extend(few);
        }
    }
    if culprit {
        // The packet before the failing step may have left no trace, and that may be the bug.
        let handed =
            |step: &RecordedStep| step.node == steps[last].node && step.kind == StepKind::Receive;
        past.extend(steps[..last].iter().rposition(handed).into_iter().chain([last]));
    }
    past.sort_unstable();
    past.dedup();
    past
}

/// Keeps the steps that report something and, unless reports cover most changes of state, those
/// changes too. A protocol that gives neither is told step by step.
fn retain_telling(past: &mut Vec<usize>, steps: &[RecordedStep]) {
    let reports = |step: &RecordedStep| !step.events.is_empty() || !step.logs.is_empty();
    let changes = |step: &RecordedStep| step.change.is_some() && step.kind != StepKind::Start;
    let all = || past.iter().map(|&index| &steps[index]);
    if !all().any(|step| reports(step) || changes(step)) {
        return;
    }
    let (told, silent): (Vec<_>, Vec<_>) =
        all().filter(|it| changes(it)).partition(|it| reports(it));
    let by_state = silent.len() > told.len();
    // What a node reports again and again, with no change to show for it, is told once.
    let mut said = BTreeSet::new();
    past.retain(|&index| match &steps[index] {
        step if changes(step) => by_state || reports(step),
        step => reports(step) && said.insert((step.node, &step.events, &step.logs)),
    });
}

/// What is new in the state after a step.
fn news(step: &RecordedStep) -> Option<String> {
    let change = step.change.as_ref()?;
    let phase = change.phase.clone().filter(|phase| !phase.is_empty());
    let fields = change.fields.iter();
    let fields = fields.filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?)));
    let news = Vec::from_iter(phase.into_iter().chain(fields));
    (!news.is_empty()).then(|| format!("now {}", news.join(", ")))
}

/// When the message of this step was sent, if it took longer than `latency`.
fn sent_late(run: &Run, step: &RecordedStep, latency: Time) -> Option<Time> {
    let sent = run.steps[step.cause?].time?;
    (step.time? - sent > latency).then_some(sent)
}

fn narrate(run: &Run, index: usize, latency: Time, lines: &mut Vec<String>) {
    let step = &run.steps[index];
    let text = &step.text;
    let what = match (step.node, &step.kind, step.from) {
        (None, ..) => text.clone(),
        (Some(node), StepKind::Receive, Some(from)) => {
            let late = sent_late(run, step, latency).map(|sent| format!(", sent at {sent}"));
            format!("node {node} gets from {from}{}: {text}", late.unwrap_or_default())
        }
        (Some(node), StepKind::Timer, _) => format!("node {node} timer: {text}"),
        (Some(node), ..) => format!("node {node}: {text}"),
    };
    lines.push(format!("  {:>10}  {}", step.time.unwrap_or_default(), clip(&what)));

    let mut effects: Vec<String> = step.events.iter().chain(&step.logs).cloned().collect();
    if effects.is_empty() && step.kind != StepKind::Crash {
        effects.extend(news(step));
    }
    let lost = step.sends.iter().filter_map(|sent| Some((sent, sent.lost?)));
    effects.extend(
        lost.map(|(sent, why)| format!("lost on its way to {} ({why}): {}", sent.to, sent.text)),
    );
    if run.violations.first().is_some_and(|it| (it.step, it.time) == (Some(index), step.time)) {
        let flying = step.sends.iter().filter(|sent| sent.lost.is_none());
        effects.extend(flying.map(|sent| format!("sends to {}: {}", sent.to, sent.text)));
    }
    if effects.len() > EFFECTS + 1 {
        let more = count(effects.len() - EFFECTS, "more effect");
        effects.splice(EFFECTS.., [format!("and {more}")]);
    }
    lines.extend(effects.iter().map(|effect| format!("  {:>10}    {}", "", clip(effect))));
}

fn clip(text: &str) -> String {
    match text.char_indices().nth(140) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
