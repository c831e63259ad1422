//! Judges whether a service answers again once the faults have stopped.

use std::collections::BTreeMap;

use super::IsRead;
use crate::check::{Checker, Findings, Judge, Liveness, Property, Status, Step, World};
use crate::{Input, Networked, Time};

const NAME: &str = "progress";
pub(super) const PROGRESS: Property =
    Property::always(NAME).unexercised("no run had a calm phase with a majority up and a write");

#[derive(Clone)]
pub(super) struct Progress {
    within: Time,
    is_read: IsRead,
    /// When the calm phase had its first write or, until then, its first round of requests.
    since: Option<Time>,
    /// Whether each request since that round is a write.
    asked: BTreeMap<u64, bool>,
    answered_read: bool,
    settled: bool,
}

impl Progress {
    pub(super) fn new(within: Time, is_read: IsRead) -> Self {
        let asked = BTreeMap::new();
        Self { within, is_read, since: None, asked, answered_read: false, settled: false }
    }

    fn asked_to_write(&self) -> bool {
        self.asked.values().any(|&is_write| is_write)
    }
}

impl<M: Networked> Checker<M> for Progress {
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings) {
        if self.since.is_none() || self.settled {
            return;
        }
        if let Input::Request(call) = &step.action.input {
            let is_write = (self.is_read)(&call.request).is_ok_and(|read| !read);
            if is_write && !self.asked_to_write() {
                self.since = Some(step.world.now());
            }
            self.asked.insert(call.id, is_write);
        }
        for reply in step.effects.replies.iter().filter(|reply| reply.response.is_some()) {
            match self.asked.get(&reply.id) {
                Some(true) => self.settled = true,
                Some(false) => self.answered_read = true,
                None => {}
            }
        }
        if self.settled {
            findings.exercise(NAME);
        }
    }

    fn judge(&self) -> Option<Judge<M>> {
        Some(Judge::Skipped(
            "it needs clients that go on asking, and a search has only a few requests",
        ))
    }

    fn poll(&mut self, _: &M, world: &World, findings: &mut Findings) -> Liveness {
        if world.now() <= world.late_packets_until() || self.settled {
            return Liveness::Settled;
        }
        let up = (0..world.nodes()).filter(|&node| world.status(node) == Status::Running).count();
        if up * 2 <= world.nodes() {
            return Liveness::Settled;
        }
        let waited = world.now() - *self.since.get_or_insert(world.now());
        if waited <= self.within {
            return Liveness::Pending;
        }
        self.settled = true;
        let writes = self.asked_to_write();
        // Reads that were answered say nothing of writes.
        if writes || !self.answered_read {
            findings.exercise(NAME);
            let (what, nodes) = (if writes { "write" } else { "request" }, world.nodes());
            findings.fail(NAME, &[], || {
                format!(
                    "no {what} was answered in {waited}, with no fault and {up} of {nodes} nodes up"
                )
            });
        }
        Liveness::Settled
    }
}
