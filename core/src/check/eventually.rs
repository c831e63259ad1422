//! The checker of `eventually` and `eventually_always`.

use super::{Checker, Findings, Liveness, SearchCheck, Step, World};
use crate::{Model, Time};

#[derive(Clone)]
pub(crate) struct Eventually<F> {
    name: &'static str,
    within: Time,
    /// Whether it must go on holding, for as long as `within`.
    stays: bool,
    check: F,
    /// From when on it has held without a break.
    since: Option<Time>,
    is_decided: bool,
}

impl<F> Eventually<F> {
    pub(crate) fn new(name: &'static str, within: Time, stays: bool, check: F) -> Self {
        Self { name, within, stays, check, since: None, is_decided: false }
    }

    /// How long it has waited, if it waits. That is from when the last packet that a fault held back
    /// has arrived, since such a packet can still undo what holds.
    #[inline]
    fn waited(&self, world: &World) -> Option<Time> {
        let calm = world.late_packets_until();
        (!self.is_decided && world.now > calm).then(|| world.now - calm)
    }

    fn judge(&mut self, waited: Time, result: Result<(), String>, findings: &mut Findings) {
        if let Err(wrong) = result {
            let since = self.since.take();
            if waited < self.within {
                return;
            }
            let held = since.map(|since| format!("; it had held for {}", waited - since));
            let held = held.unwrap_or_default();
            findings.fail(self.name, &[], || {
                format!("{waited} after the faults stopped, {wrong}{held}")
            });
        } else if self.stays && waited < *self.since.get_or_insert(waited) + self.within {
            return;
        }
        findings.exercise(self.name);
        self.is_decided = true;
    }
}

impl<M: Model, F: FnMut(&M) -> Result<(), String> + Clone + 'static> Checker<M> for Eventually<F> {
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings) {
        let Some(waited) = self.waited(step.world) else { return };
        if self.stays {
            let result = (self.check)(step.model);
            return self.judge(waited, result, findings);
        }
        // It may hold only for moments, between two rounds. An early one does not count, since it may
        // be on the way to a state that is stuck. A clone is asked, in case the check counts rounds.
        if waited * 2 >= self.within && self.check.clone()(step.model).is_ok() {
            self.judge(waited, Ok(()), findings);
        }
    }

    fn poll(&mut self, model: &M, world: &World, findings: &mut Findings) -> Liveness {
        let Some(waited) = self.waited(world) else { return Liveness::Settled };
        let result = (self.check)(model);
        self.judge(waited, result, findings);
        if self.is_decided { Liveness::Settled } else { Liveness::Pending }
    }

    fn search_check(&self) -> Option<SearchCheck<M>> {
        Some(SearchCheck::Eventually { check: Box::new(self.check.clone()), stays: self.stays })
    }
}
