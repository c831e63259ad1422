//! A run as one line a step: for `tracing`, and for comparing two runs.

use std::fmt::Write;

use tracing::span::EnteredSpan;

use crate::run::{self, RecordedStep, Violation};
use crate::sim::engine::network::Fate;
use crate::sim::observer::{Change, Observer, Origin};
use crate::sim::{Digest, Step, World};
use crate::text::printable;
use crate::{Input, Networked, Time};

/// Sends every step to `tracing`, inside a span that gives the node's own events their node and
/// simulated time too.
#[derive(Default)]
pub(crate) struct Tracer {
    span: Option<EnteredSpan>,
    sends: Vec<String>,
}

fn input<M: Networked>(action: &M::Action) -> String {
    RecordedStep::of::<M>(action, None).action(|node| node.to_string())
}

impl<M: Networked> Observer<M> for Tracer {
    fn stepping(&mut self, _: usize, action: &M::Action, _: Option<Origin>, _: &M, now: Time) {
        self.span = None;
        self.span = Some(tracing::error_span!("step", time = %now, node = action.node).entered());
        let routine = match action.input {
            Input::Receive { .. } | Input::Timer(_) => true,
            Input::Start { .. } => now == Time::ZERO,
            _ => false,
        };
        if routine {
            tracing::trace!("{}", printable(&input::<M>(action)));
        } else {
            tracing::info!("{}", input::<M>(action));
        }
    }

    fn stepped(&mut self, step: &Step<'_, M>) {
        for event in &step.effects.events {
            tracing::debug!("{}", printable(&format!("{event:?}")));
        }
        self.sends.clear();
        if tracing::enabled!(tracing::Level::TRACE) {
            let text = |(to, message): &_| format!("send to {to}: {}", M::label(message));
            self.sends.extend(step.effects.sends.iter().map(text));
        }
    }

    fn changed(&mut self, _: usize, change: Change<'_>, _: &M, now: Time) {
        self.span = None;
        self.span = Some(tracing::error_span!("step", time = %now).entered());
        tracing::info!("{}", change.text());
    }

    fn sent(&mut self, origin: Origin, fate: Fate) {
        let Some(text) = self.sends.get(origin.send as usize) else { return };
        match fate.lost {
            Some(fault) => tracing::trace!("{} (lost: {fault})", printable(text)),
            None => tracing::trace!("{} (takes {})", printable(text), fate.delay),
        }
    }

    fn violated(&mut self, Violation { rule, message, time, .. }: &Violation) {
        self.span = None;
        let time = time.unwrap_or_default();
        tracing::error!("{rule} failed at {time}: {}", printable(message));
    }

    fn finished(&mut self, _: &M, _: &World) {
        self.span = None;
    }
}

/// Keeps a digest of every step, to find where two runs of one plan part.
#[derive(Default)]
pub(crate) struct Transcript {
    digests: Vec<Digest>,
    /// The first steps in full.
    lines: Vec<String>,
}

impl<M: Networked> Observer<M> for Transcript {
    fn stepped(&mut self, Step { action, effects, world, .. }: &Step<'_, M>) {
        let mut line = format!("at {}, node {}: {}", world.now(), action.node, input::<M>(action));
        for (to, message) in &effects.sends {
            let _ = write!(line, "; send to {to}: {message:?}");
        }
        for request in &effects.timers {
            let _ = write!(line, "; set {:?} in {}", request.timer, request.delay);
        }
        for event in &effects.events {
            let _ = write!(line, "; {event:?}");
        }
        self.push(line);
    }

    fn violated(&mut self, violation: &Violation) {
        self.push(format!("{} fails", violation.rule));
    }
}

impl Transcript {
    fn push(&mut self, line: String) {
        self.digests.push(Digest::of_text(&line));
        if self.lines.len() < run::MAX_STEPS {
            self.lines.push(line);
        }
    }

    /// The first step at which `second` differs.
    pub(crate) fn difference(&self, second: &Self) -> Option<String> {
        let steps = self.digests.len().max(second.digests.len());
        let at = (0..steps).find(|&at| self.digests.get(at) != second.digests.get(at))?;
        let [first, second] = [self, second].map(|run| match run.lines.get(at) {
            Some(line) => line,
            None if at < run.digests.len() => "a step too late in the run to be kept",
            None => "the end",
        });
        Some(format!(
            "two runs of this seed differ at step {}\n  first:  {first}\n  second: {second}\n\
             Look for a hash map's order, a wall clock, a static or entropy in the node.",
            at + 1
        ))
    }
}
