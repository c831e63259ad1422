//! Puts one step into words.

use std::fmt::Display;

use tracing::Level;

use super::weight;
use crate::run::{RecordedStep, Run, Sent, StateChange, StepKind};
use crate::text::{clip, list};
use crate::{NodeId, Time};

/// How much of a step is told.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    /// Its events and its change of state.
    Outline,
    /// Also what it sent, and what it logged down to `INFO`.
    Context,
    /// Also a few lines down to `DEBUG`.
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
    let action = step.headline(sent_late(run, step, latency));
    let most = match detail {
        Detail::Outline => 2,
        Detail::Context => 4,
        Detail::Evidence => 6,
        Detail::All => usize::MAX,
    };
    // Each sort has its own allowance, so that none crowds out another.
    let mut effects = few(step.events.clone(), most, "events");
    // Events usually say what beliefs have changed.
    effects.extend(step.news(step.events.is_empty() || detail == Detail::All));
    if step.kind == StepKind::Crash {
        effects.extend(few(step.disk.clone(), most, "files"));
    } else if detail > Detail::Outline {
        effects.extend(disk(&step.disk, most));
    }
    effects.extend(logs(step, detail));
    if detail > Detail::Outline {
        effects.extend(few(sends(&step.sends), most, "messages"));
        if effects.is_empty() && matches!(step.kind, StepKind::Receive | StepKind::Timer) {
            effects.push("sends nothing".to_owned());
        }
    }
    // Where a step does nothing else, what it waits for next is all that there is to tell.
    if detail == Detail::All || detail == Detail::Evidence && effects == ["sends nothing"] {
        let sets = |(timer, delay): &_| format!("sets {timer} to fire in {delay}");
        effects.extend(few(step.timers.iter().map(sets).collect(), most, "timers"));
    }
    let shown = |text: &str| if detail < Detail::All { clipped(text) } else { text.to_owned() };
    let effects = effects.iter().map(|effect| line("", format!("  {}", shown(effect))));
    [line(step.time.unwrap_or_default(), shown(&action))].into_iter().chain(effects).collect()
}

fn clipped(text: &str) -> String {
    clip(text, 160).into_owned()
}

/// What some steps add up to in a node's phase and fields, after `first`.
fn net_change(first: Option<&StateChange>, steps: &[RecordedStep], node: NodeId) -> StateChange {
    let own = steps.iter().filter(|step| step.node == Some(node));
    let mut net = StateChange::default();
    first.into_iter().chain(own.flat_map(|step| &step.change)).for_each(|change| net.then(change));
    net
}

/// A node's phase and fields before the step at `end`, since what never changed may be the cause.
pub(super) fn state(run: &Run, node: NodeId, end: usize) -> Option<String> {
    let state = net_change(run.initial.get(node), &run.steps[..end], node);
    Some(clipped(&format!("State of node {node}: {}", state.in_words(false)?)))
}

/// What changed at the node of `step` in the steps that are `left_out` before it, so that the reader
/// does not go on from an old state. What the step itself changes again needs no telling.
pub(super) fn meanwhile(left_out: &[RecordedStep], step: &RecordedStep) -> Option<String> {
    let node = step.node?;
    let mut net = net_change(None, left_out, node);
    if let Some(own) = &step.change {
        net.phase.take_if(|_| own.phase.is_some());
        net.fields.retain(|(name, _)| own.fields.iter().all(|(changed, _)| changed != name));
    }
    Some(line("…", clipped(&format!("node {node} meanwhile: {}", net.in_words(false)?))))
}

fn few(mut lines: Vec<String>, most: usize, nouns: &str) -> Vec<String> {
    if lines.len().saturating_sub(1) > most {
        let more = format!("and {} more {nouns}", lines.len() - most);
        lines.splice(most.., [more]);
    }
    lines
}

/// What a step did to its disk, on one line. The last is kept, since that is often the sync.
fn disk(events: &[String], most: usize) -> Option<String> {
    let (last, earlier) = events.split_last()?;
    Some([few(earlier.to_vec(), most / 2, "changes"), vec![last.clone()]].concat().join("; "))
}

/// The most severe of the lines that the node logged, in their order.
fn logs(step: &RecordedStep, detail: Detail) -> impl Iterator<Item = String> {
    let (least, most) = match detail {
        Detail::Outline | Detail::Context => (Level::INFO, 2),
        Detail::Evidence => (Level::DEBUG, 3),
        Detail::All => (Level::TRACE, usize::MAX),
    };
    let levels = step.logs.iter().map(|line| weight::level(line)).zip(0..);
    let mut kept = Vec::from_iter(levels.filter(|&(level, _)| level <= least));
    tiny_sort::stable::sort(&mut kept);
    kept.truncate(most);
    tiny_sort::stable::sort_by_key(&mut kept, |&(_, at)| at);
    kept.into_iter().map(|(_, at): (_, usize)| step.logs[at].clone())
}

/// A line for each message, with all the nodes for which it had the same fate.
fn sends(sends: &[Sent]) -> Vec<String> {
    let mut sends = Vec::from_iter(sends);
    tiny_sort::stable::sort_by_key(&mut sends, |sent| sent.lost.is_none());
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
