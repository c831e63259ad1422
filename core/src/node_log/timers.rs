//! The timers that a replayed node has set.

use std::fmt::Debug;

use crate::{Effects, Time, TimerRequest};

/// One node's timers, each with the time on its clock when it is next due.
pub(super) struct Timers<T>(Vec<(Time, TimerRequest<T>)>);

impl<T: Clone + Debug> Timers<T> {
    pub(super) fn new() -> Self {
        Self(vec![])
    }

    /// Sets and cancels those of a step at `now`.
    pub(super) fn apply<M, E>(&mut self, now: Time, effects: &Effects<M, T, E>) {
        self.0.extend(effects.timers.iter().map(|request| (now + request.delay, request.clone())));
        self.0.retain(|(_, request)| !effects.cancelled.contains(&request.id));
    }

    pub(super) fn next_due(&self) -> Option<Time> {
        self.0.iter().map(|&(due, _)| due).min()
    }

    /// Takes the first timer that `{:?}` prints as `name`.
    pub(super) fn fire(&mut self, now: Time, name: &str) -> Result<T, String> {
        let timers = &mut self.0;
        let named = (0..timers.len()).filter(|&at| format!("{:?}", timers[at].1.timer) == name);
        let first = named.min_by_key(|&at| timers[at].0);
        let at = first.ok_or(format!("timer {name} fires, but it is not set"))?;
        let (due, request) = &mut timers[at];
        if now < *due {
            return Err(format!("timer {name} fires {} early", *due - now));
        }
        if !request.repeats {
            return Ok(timers.remove(at).1.timer);
        }
        *due += request.delay;
        Ok(request.timer.clone())
    }
}
