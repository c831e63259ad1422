//! The checkers of `eventually` and `eventually_always`.
//!
//! Both count from when the last packet that a fault held back has arrived, since such a packet can
//! still undo what holds.

use super::{Checker, Findings, Liveness, SearchCheck, Step, World};
use crate::{Model, Time};

/// What a failure adds if the property held between two rounds. That is no pass, since replicas
/// that keep undoing each other also agree for moments.
const BRIEFLY: &str = "\nIt held for moments, but it is asked once a round. If a moment is all that \
    it needs, count those in the node, and check the count.";

#[derive(Clone)]
pub(crate) struct Eventually<F> {
    name: &'static str,
    within: Time,
    check: F,
    held_briefly: bool,
    is_decided: bool,
}

impl<F> Eventually<F> {
    pub(crate) fn new(name: &'static str, within: Time, check: F) -> Self {
        Self { name, within, check, held_briefly: false, is_decided: false }
    }

    #[inline]
    fn is_asked(&self, world: &World) -> bool {
        !self.is_decided && world.now > world.late_packets_until()
    }
}

impl<M: Model, F: FnMut(&M) -> Result<(), String> + Clone + 'static> Checker<M> for Eventually<F> {
    fn step(&mut self, step: &Step<'_, M>, _: &mut Findings) {
        let is_late = |begin: Time| (step.world.now - begin) * 2 >= self.within;
        // Only a run that is likely to fail pays for this. A clone is asked, in case it counts rounds.
        if self.is_asked(step.world)
            && step.world.clients_begin.is_some_and(is_late)
            && !self.held_briefly
        {
            self.held_briefly = self.check.clone()(step.model).is_ok();
        }
    }

    fn poll(&mut self, model: &M, world: &World, findings: &mut Findings) -> Liveness {
        if !self.is_asked(world) {
            return Liveness::Settled;
        }
        if let Err(wrong) = (self.check)(model) {
            // It may need clients, so its time counts from when they begin.
            let Some(begin) = world.clients_begin else { return Liveness::Settled };
            if world.now - begin < self.within {
                return Liveness::Pending;
            }
            let waited = world.now - world.late_packets_until();
            let note = if self.held_briefly { BRIEFLY } else { "" };
            findings.fail(self.name, &[], || {
                format!("{waited} after the faults stopped, {wrong}{note}")
            });
        }
        findings.exercise(self.name);
        self.is_decided = true;
        Liveness::Settled
    }

    fn search_check(&self) -> Option<SearchCheck<M>> {
        Some(SearchCheck::Eventually { check: Box::new(self.check.clone()), stays: false })
    }
}

#[derive(Clone)]
pub(crate) struct EventuallyAlways<F> {
    name: &'static str,
    within: Time,
    check: F,
    /// From when on it has held without a break.
    since: Option<Time>,
    has_failed: bool,
}

impl<F> EventuallyAlways<F> {
    pub(crate) fn new(name: &'static str, within: Time, check: F) -> Self {
        Self { name, within, check, since: None, has_failed: false }
    }

    #[inline]
    fn judge<M>(&mut self, model: &M, world: &World, findings: &mut Findings) -> Liveness
    where
        F: FnMut(&M) -> Result<(), String>,
    {
        let (calm, now) = (world.late_packets_until(), world.now);
        if self.has_failed || now <= calm {
            return Liveness::Settled;
        }
        // A write takes time to spread, so the wait begins again with each request.
        let start = calm.max(world.last_request);
        let Err(wrong) = (self.check)(model) else {
            let since = start.max(*self.since.get_or_insert(now));
            return if now < since + self.within {
                Liveness::PendingWithoutRequests
            } else {
                Liveness::Settled
            };
        };
        let since = self.since.take();
        if now < start + self.within {
            return Liveness::PendingWithoutRequests;
        }
        self.has_failed = true;
        findings.exercise(self.name);
        findings.fail(self.name, &[], || {
            let what = if start == calm { "the faults stopped" } else { "the last request" };
            let held = since.map(|since| format!("; it had held for {}", now - since));
            format!("{} after {what}, {wrong}{}", now - start, held.unwrap_or_default())
        });
        Liveness::Settled
    }
}

impl<M, F> Checker<M> for EventuallyAlways<F>
where
    M: Model,
    F: FnMut(&M) -> Result<(), String> + Clone + 'static,
{
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings) {
        self.judge(step.model, step.world, findings);
    }

    fn poll(&mut self, model: &M, world: &World, findings: &mut Findings) -> Liveness {
        self.judge(model, world, findings)
    }

    fn finish(&mut self, _: &M, _: &World, findings: &mut Findings) {
        if self.since.is_some() {
            findings.exercise(self.name);
        }
    }

    fn search_check(&self) -> Option<SearchCheck<M>> {
        Some(SearchCheck::Eventually { check: Box::new(self.check.clone()), stays: true })
    }
}
