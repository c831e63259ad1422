//! The checkers of `eventually`, `eventually_always` and `always_eventually`.
//!
//! All count from when the last packet that a fault held back has arrived, since such a packet can
//! still undo what holds.

use super::{Checker, Findings, Liveness, SearchCheck, Step, World};
use crate::{Model, Time};

/// What a failure adds if the property held between two rounds. That is no pass, since replicas
/// that keep undoing each other also agree for moments.
const BRIEFLY: &str = "\nIt held for moments, but it is asked once a round. If a moment is all that \
    it needs, count those in the node, and check the count.";

/// What a failure adds if the property had settled before.
const LAPSE: &str = "\nIf it may lapse while messages are on their way, use `always_eventually`.";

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

/// With a `max_lapse`, it judges `always_eventually`.
#[derive(Clone)]
pub(crate) struct EventuallyAlways<F> {
    name: &'static str,
    within: Time,
    /// A break that is shorter than this does not count.
    max_lapse: Time,
    check: F,
    /// From when on it has held without such a break.
    held_since: Option<Time>,
    /// If it did not hold at the last look: since when, and what was wrong.
    lapse: Option<(Time, String)>,
    has_failed: bool,
}

impl<F> EventuallyAlways<F> {
    pub(crate) fn new(name: &'static str, within: Time, max_lapse: Time, check: F) -> Self {
        Self { name, within, max_lapse, check, held_since: None, lapse: None, has_failed: false }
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
        let (began, wrong) = match ((self.check)(model), self.lapse.take()) {
            (Err(wrong), lapse) => (lapse.map_or(now, |(began, _)| began), wrong),
            // Its time may have run out between two looks.
            (Ok(()), Some(lapse))
                if self.held_since.is_some() && now >= start.max(lapse.0) + self.max_lapse =>
            {
                lapse
            }
            (Ok(()), _) => {
                return pending_if(
                    now < start.max(*self.held_since.get_or_insert(now)) + self.within,
                );
            }
        };
        if let Some(since) = self.held_since.filter(|_| now < began + self.max_lapse) {
            self.lapse = Some((began, wrong));
            // It may hold only between rounds, so a run does not wait for every lapse to end.
            return pending_if(began < start.max(since) + self.within);
        }
        let since = self.held_since.take();
        if now < start + self.within {
            return Liveness::PendingWithoutRequests;
        }
        self.has_failed = true;
        findings.exercise(self.name);
        findings.fail(self.name, &[], || {
            let what = if start == calm { "the faults stopped" } else { "the last request" };
            let held = since.map(|since| match self.max_lapse {
                Time::ZERO => format!("; it had held for {}{LAPSE}", now - since),
                _ => format!("; that had lasted for {}", now - began),
            });
            format!("{} after {what}, {wrong}{}", now - start, held.unwrap_or_default())
        });
        Liveness::Settled
    }
}

#[inline]
fn pending_if(is_pending: bool) -> Liveness {
    if is_pending { Liveness::PendingWithoutRequests } else { Liveness::Settled }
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
        if self.held_since.is_some() {
            findings.exercise(self.name);
        }
    }

    fn search_check(&self) -> Option<SearchCheck<M>> {
        let stays = self.max_lapse == Time::ZERO;
        Some(SearchCheck::Eventually { check: Box::new(self.check.clone()), stays })
    }
}
