//! Puts one step into words.

use std::fmt::Display;

use tracing::Level;

use super::weight;
use crate::run::{RecordedStep, Run, Sent, StateChange, StepKind};
use crate::text::list;
use crate::{NodeId, Time};

/// How much of a step is told.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    /// Its events and its change of state.
    Outline,
    /// Also what it sent, and what it logged down to `INFO`.
    Context,
    /// Also a few lines of any level.
    Evidence,
    /// Everything, in full.
    All,
}

/// A line with `margin` where the time stands.
pub(super) fn line(margin: impl Display, text: impl Display) -> String {
    format!("  {:>10}  {text}", margin.to_string())
}

/// The step's action, and below it what came of it.
pub(super) fn step(run: &Run, index: usize, latency: Time, detail: Detail) -> Vec<String> {
    let step = &run.steps[index];
    let text = &step.text;
    let action = match (step.node, &step.kind, step.from) {
        (None, ..) => text.clone(),
        (Some(node), StepKind::Receive, Some(from)) => {
            let late = sent_late(run, step, latency).map(|sent| format!(", sent at {sent}"));
            format!("node {node} gets from {from}{}: {text}", late.unwrap_or_default())
        }
        (Some(node), StepKind::Timer, _) => format!("node {node} timer: {text}"),
        (Some(node), ..) => format!("node {node}: {text}"),
    };
    let most = match detail {
        Detail::Outline => 2,
        Detail::Context => 4,
        Detail::Evidence => 6,
        Detail::All => usize::MAX,
    };
    // Each sort has its own allowance, so that none crowds out another.
    let mut effects = few(step.events.clone(), most, "events");
    // Events usually say what beliefs have changed.
    effects.extend(news(step, step.events.is_empty() || detail == Detail::All));
    effects.extend(logs(step, detail));
    if detail > Detail::Outline {
        effects.extend(few(sends(&step.sends), most, "messages"));
        if effects.is_empty() && matches!(step.kind, StepKind::Receive | StepKind::Timer) {
            effects.push("sends nothing".to_owned());
        }
    }
    let clip = |text: &str| if detail < Detail::All { clipped(text) } else { text.to_owned() };
    let effects = effects.iter().map(|effect| line("", format!("  {}", clip(effect))));
    [line(step.time.unwrap_or_default(), clip(&action))].into_iter().chain(effects).collect()
}

fn clipped(text: &str) -> String {
    match text.char_indices().nth(160) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// A node's phase and fields before the step at `end`, since what never changed may be the cause.
pub(super) fn state(run: &Run, node: NodeId, end: usize) -> Option<String> {
    let own = run.steps[..end].iter().filter(|step| step.node == Some(node));
    let mut state = StateChange::default();
    for change in run.initial.get(node).into_iter().chain(own.flat_map(|step| &step.change)) {
        state.phase = change.phase.clone().or(state.phase);
        for (name, value) in &change.fields {
            match state.fields.iter_mut().find(|(known, _)| known == name) {
                Some((_, old)) => old.clone_from(value),
                None => state.fields.push((name.clone(), value.clone())),
            }
        }
    }
    Some(clipped(&format!("State of node {node}: {}", in_words(&state, false)?)))
}

fn few(mut lines: Vec<String>, most: usize, nouns: &str) -> Vec<String> {
    if lines.len().saturating_sub(1) > most {
        let more = format!("and {} more {nouns}", lines.len() - most);
        lines.splice(most.., [more]);
    }
    lines
}

/// What is new in the state after a step.
pub(super) fn news(step: &RecordedStep, with_beliefs: bool) -> Option<String> {
    let change = step.change.as_ref().filter(|_| step.kind != StepKind::Crash)?;
    Some(format!("now {}", in_words(change, with_beliefs)?))
}

fn in_words(change: &StateChange, with_beliefs: bool) -> Option<String> {
    let phase = change.phase.clone().filter(|phase| !phase.is_empty());
    let fields = change.fields.iter();
    let fields = fields.filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?)));
    let beliefs = change.beliefs.iter().filter(|_| with_beliefs);
    let beliefs =
        beliefs.filter_map(|(node, held)| Some(format!("holds {node} {}", held.as_ref()?)));
    let news = Vec::from_iter(phase.into_iter().chain(fields).chain(beliefs));
    (!news.is_empty()).then(|| news.join(", "))
}

/// The most severe of the lines that the node logged, in their order.
fn logs(step: &RecordedStep, detail: Detail) -> impl Iterator<Item = String> {
    let (least, most) = match detail {
        Detail::Outline | Detail::Context => (Level::INFO, 2),
        Detail::Evidence => (Level::TRACE, 3),
        Detail::All => (Level::TRACE, usize::MAX),
    };
    let levels = step.logs.iter().map(|line| weight::level(line)).zip(0..);
    let mut kept = Vec::from_iter(levels.filter(|&(level, _)| level <= least));
    kept.sort_unstable();
    kept.truncate(most);
    kept.sort_unstable_by_key(|&(_, at)| at);
    kept.into_iter().map(|(_, at): (_, usize)| step.logs[at].clone())
}

/// A line for each message, with all the nodes for which it had the same fate.
fn sends(sends: &[Sent]) -> Vec<String> {
    let mut sends = Vec::from_iter(sends);
    sends.sort_by_key(|sent| sent.lost.is_none());
    let alike = |one: &&Sent, next: &&Sent| {
        (&one.text, one.lost) == (&next.text, next.lost) && one.to != next.to
    };
    let tell = |group: &[&Sent]| {
        let (to, Sent { text, lost, .. }) = (list(group.iter().map(|sent| sent.to)), group[0]);
        match lost {
            Some(why) => format!("lost on its way to {to} ({why}): {text}"),
            None => format!("sends to {to}: {text}"),
        }
    };
    sends.chunk_by(alike).map(tell).collect()
}

/// When the message of this step was sent, if it took longer than `latency`.
pub(super) fn sent_late(run: &Run, step: &RecordedStep, latency: Time) -> Option<Time> {
    let sent = run.steps[step.cause?].time?;
    (step.time? - sent > latency).then_some(sent)
}
