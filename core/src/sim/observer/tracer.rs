//! A run as one line a step, for `tracing`.

use tracing::span::EnteredSpan;

use crate::run::{RecordedStep, Violation};
use crate::sim::observer::{Change, Fate, Observer, Origin};
use crate::sim::{Step, World};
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
            Input::Receive { .. } | Input::Timer(_) | Input::Request(_) => true,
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
