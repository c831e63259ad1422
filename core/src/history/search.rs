//! Looks for an order of the operations on one key.
//!
//! One pass goes through the events, and keeps the prefixes of an order that are still possible. An
//! operation is placed as late as it can be: at its response, or just before another that ends. So
//! memory depends on how many operations are open, and not on how many there were.
//!
//! A pass keeps only so many prefixes. An order that it finds is real. Finding none proves
//! something only if it dropped none, and otherwise a wider pass follows. Two likely orders are
//! tried as well: that of the answers, and the machine's own. If a few operations spoil the second,
//! a pass that requires only those is often a quick proof.

use super::conflict::least;
use super::machine::{Machine, Span};
use super::pass::Pass;
use crate::run::still_working;

/// How many prefixes the first pass keeps, and the widest.
pub(super) const FIRST_WIDTH: usize = 8;
const MAX_WIDTH: usize = 1 << 17;
/// The same for a pass that requires only a few operations.
const SUSPECTS_WIDTH: usize = 512;
/// About what it costs to find those few, in steps for each operation.
const SUSPECTS_COST: u64 = 1_000;
/// With so many operations open at once, even the first pass costs more than a likely order.
const CROWDED: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Ordered,
    /// No order includes the required operations that end up to this position.
    Stuck(u32),
    Unknown,
}

#[derive(Clone, Copy)]
pub(super) enum Change {
    Start(u32),
    End(u32),
}

/// Decides the events up to position `last`, and takes what that costs from `steps`.
pub(super) fn decide(
    machine: &impl Machine,
    spans: &[Span],
    last: u32,
    steps: &mut u64,
) -> Outcome {
    let (changes, most_open) = timeline(spans, last);
    let is_crowded = most_open >= CROWDED;
    match most_open {
        _ if fits(machine, spans, as_answered(spans, &changes), steps) => Outcome::Ordered,
        _ if is_crowded && fits_likely_order(machine, spans, steps) => Outcome::Ordered,
        0..=64 => widen::<_, 1>(machine, spans, &changes, !is_crowded, steps),
        65..=4096 => widen::<_, 64>(machine, spans, &changes, !is_crowded, steps),
        _ => Outcome::Unknown,
    }
}

/// The required operations in the order of their answers, which fits most histories of a simulation.
fn as_answered(spans: &[Span], changes: &[Change]) -> impl Iterator<Item = u32> {
    changes.iter().filter_map(|change| match *change {
        Change::End(index) if spans[index as usize].required => Some(index),
        _ => None,
    })
}

/// Whether an order has every required operation, and both real time and the model allow it.
fn fits(
    machine: &impl Machine,
    spans: &[Span],
    order: impl IntoIterator<Item = u32>,
    steps: &mut u64,
) -> bool {
    let (mut now, mut required) = (0, 0);
    let place = |state, index: u32| {
        let span = &spans[index as usize];
        *steps = steps.checked_sub(1)?;
        (now, required) = (span.start.max(now), required + usize::from(span.required));
        machine.step(&state, span.action).filter(|_| !span.answered || now <= span.end)
    };
    order.into_iter().try_fold(machine.initial(), place).is_some()
        && required == spans.iter().filter(|span| span.required).count()
}

fn fits_likely_order(machine: &impl Machine, spans: &[Span], steps: &mut u64) -> bool {
    machine.likely_order(spans).is_some_and(|order| fits(machine, spans, order, steps))
}

/// The spans, with only a few required that still spoil the likely order. None if it is of no use.
fn suspects(machine: &impl Machine, spans: &[Span], steps: &mut u64) -> Option<Vec<Span>> {
    let requiring = |indices: &[usize]| {
        let mut spans = Vec::from_iter(spans.iter().map(|&span| Span { required: false, ..span }));
        indices.iter().for_each(|&index| spans[index].required = true);
        spans
    };
    let mut candidates = Vec::from_iter((0..spans.len()).filter(|&index| spans[index].required));
    let mut needed = vec![];
    while !candidates.is_empty() {
        let count = least(0, candidates.len(), |count| {
            still_working();
            *steps = steps.saturating_sub(spans.len() as u64);
            let spans = requiring(&[&needed, &candidates[..count]].concat());
            !fits_likely_order(machine, &spans, steps)
        });
        candidates.truncate(count);
        needed.extend(candidates.pop());
    }
    (!needed.is_empty()).then(|| requiring(&needed))
}

/// The starts and ends in order, and the most answered operations that are open at once.
fn timeline(spans: &[Span], last: u32) -> (Vec<Change>, usize) {
    let matter = || (0_u32..).zip(spans).filter(|(_, span)| span.start < span.end);
    // An unanswered operation still matters to the response that is at its end.
    let order = |span: &Span| span.end * 2 + u32::from(!span.answered);
    let mut ends: Vec<_> = matter()
        .filter(|(_, span)| span.end <= last)
        .map(|(index, span)| u64::from(order(span)) << 32 | u64::from(index))
        .collect();
    // They are nearly in order already, which this sort makes use of.
    ends.sort();
    let mut starts = matter().peekable();
    let mut changes = Vec::with_capacity(2 * spans.len());
    let (mut open, mut most_open) = (0, 0);
    for index in ends.into_iter().map(|end| end as u32) {
        let ending = &spans[index as usize];
        while let Some((index, span)) = starts.next_if(|(_, span)| span.start <= ending.end) {
            changes.push(Change::Start(index));
            open += usize::from(span.answered);
        }
        changes.push(Change::End(index));
        most_open = most_open.max(open);
        open -= usize::from(ending.answered);
    }
    (changes, most_open)
}

fn widen<M: Machine, const WORDS: usize>(
    machine: &M,
    spans: &[Span],
    changes: &[Change],
    mut try_likely: bool,
    steps: &mut u64,
) -> Outcome {
    // If unanswered operations could take effect any number of times, there would be more orders,
    // and no need to tell apart which have been used. Finding none even so is a quick proof.
    let mut try_reuse = spans.iter().any(|span| !span.answered && span.start < span.end);
    let (mut width, mut try_suspects) = (FIRST_WIDTH, true);
    while width <= MAX_WIDTH / WORDS && *steps > 0 {
        let before = *steps;
        match Pass::<M, WORDS>::new(machine, width, false).run(spans, changes, steps) {
            Outcome::Unknown => {}
            decided => return decided,
        }
        if std::mem::take(&mut try_likely) && fits_likely_order(machine, spans, steps) {
            return Outcome::Ordered;
        }
        if before - *steps > SUSPECTS_COST * spans.len() as u64
            && std::mem::take(&mut try_suspects)
            && let Some(spans) = suspects(machine, spans, steps)
            && let stuck @ Outcome::Stuck(_) =
                Pass::<M, WORDS>::new(machine, SUSPECTS_WIDTH, false).run(&spans, changes, steps)
        {
            return stuck;
        }
        if try_reuse {
            // It must drop nothing, so it is wider. Its states may have no end, so its cost is capped.
            let pass = Pass::<M, WORDS>::new(machine, (width * 64).min(MAX_WIDTH / WORDS), true);
            let allowed = (before - *steps).saturating_mul(4).min(*steps);
            let mut left = allowed;
            let outcome = pass.run(spans, changes, &mut left);
            *steps -= allowed - left;
            match outcome {
                Outcome::Ordered => try_reuse = false,
                Outcome::Unknown => {}
                stuck => return stuck,
            }
        }
        width *= 4;
    }
    Outcome::Unknown
}
