//! The checker of `eventually` and `eventually_always`.

use super::{Checker, Findings, Liveness, SearchCheck, Step, World};
use crate::{Model, Time};

/// A moment is no pass, since replicas that keep undoing each other also agree for moments.
const BRIEFLY: &str = "\nIt held for moments, but it is asked once a round. If a moment is all that \
    it needs, count those in the node, and check the count.";

#[derive(Clone)]
pub(crate) struct Eventually<F> {
    name: &'static str,
    within: Time,
    /// Whether it must go on holding, for as long as `within`.
    stays: bool,
    check: F,
    /// From when on it has held without a break.
    since: Option<Time>,
    /// Whether it has held between two rounds, which a failure must explain.
    held_briefly: bool,
    is_decided: bool,
}

impl<F> Eventually<F> {
    pub(crate) fn new(name: &'static str, within: Time, stays: bool, check: F) -> Self {
        Self { name, within, stays, check, since: None, held_briefly: false, is_decided: false }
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
            let note = match since {
                Some(since) => format!("; it had held for {}", waited - since),
                None if self.held_briefly => BRIEFLY.to_owned(),
                None => String::new(),
            };
            findings.fail(self.name, &[], || {
                format!("{waited} after the faults stopped, {wrong}{note}")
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
        // Only a run that is likely to fail pays for this. A clone is asked, in case it counts rounds.
        if waited * 2 >= self.within && !self.held_briefly {
            self.held_briefly = self.check.clone()(step.model).is_ok();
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
