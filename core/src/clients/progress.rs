//! Judges whether a service answers again once the faults have stopped.

use std::collections::BTreeMap;

use super::{IsRead, ROUNDS_OF_READS_ALONE};
use crate::check::{Checker, Findings, Liveness, Property, SearchCheck, Step, World};
use crate::text::count;
use crate::{Input, Networked, NodeId, Time};

const NAME: &str = "progress";
pub(crate) const PROGRESS: Property =
    Property::always(NAME).unexercised("no run had a calm phase with a majority up and a write");

/// After a calm phase has begun, a write must be answered in time, and so must a read. The time for
/// the read counts from the write, since a store may need one before it can answer reads.
#[derive(Clone)]
pub(crate) struct Progress<F> {
    within: F,
    is_read: IsRead,
    /// How many rounds the calm phase has had.
    rounds: u32,
    /// Whether each request of those rounds is a read.
    asked: BTreeMap<u64, bool>,
    wrote: bool,
    read: bool,
    /// When the wait for a write, or after that for a read, began.
    since: Time,
    /// Whether one has been asked for in that wait, which then began anew.
    is_owed: bool,
    /// The writes that were asked for while one was awaited.
    writes: BTreeMap<u64, Write>,
    /// How many requests have been refused since the first wait began.
    refused: usize,
    settled: bool,
}

#[derive(Clone)]
struct Write {
    node: NodeId,
    asked_at: Time,
    /// Whether it was answered with `false`, as a compare-and-set is that changes nothing.
    declined: bool,
}

impl<F> Progress<F> {
    /// Whether some node, once it had declined a write, declined all. Then the workload has none that
    /// could succeed. The wait's first quarter is left for an election, and its last for answers.
    fn declines_all(&self, nodes: usize, waited: Time) -> bool {
        let (from, until) = (self.since + waited / 4, self.since + waited - waited / 4);
        (0..nodes).any(|node| {
            let own = self.writes.values().filter(|it| it.node == node && it.asked_at >= from);
            let mut later = own.skip_while(|it| !it.declined);
            later.next().is_some() && later.all(|it| it.declined || it.asked_at > until)
        })
    }

    pub(crate) fn new(within: F, is_read: IsRead) -> Self {
        Self {
            within,
            is_read,
            rounds: 0,
            asked: BTreeMap::new(),
            wrote: false,
            read: false,
            since: Time::ZERO,
            is_owed: false,
            writes: BTreeMap::new(),
            refused: 0,
            settled: false,
        }
    }
}

impl<M: Networked, F: Fn(&M, &World) -> Time> Checker<M> for Progress<F> {
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings) {
        if self.rounds == 0 || self.settled {
            return;
        }
        if let Input::Request(call) = &step.action.input {
            let is_read = (self.is_read)(&call.request).unwrap_or(true);
            if is_read == self.wrote && !self.is_owed {
                (self.since, self.is_owed) = (step.world.now(), true);
            }
            self.asked.insert(call.id, is_read);
            if !is_read && !self.wrote {
                let (node, asked_at) = (step.action.node, step.world.now());
                self.writes.insert(call.id, Write { node, asked_at, declined: false });
            }
        }
        for reply in &step.effects.replies {
            match self.asked.get(&reply.id) {
                Some(_) if reply.response.is_none() => self.refused += 1,
                Some(true) => self.read = true,
                Some(false) if reply.response == Some(false.into()) => {
                    self.writes.entry(reply.id).and_modify(|write| write.declined = true);
                }
                Some(false) if !self.wrote => {
                    (self.wrote, self.since, self.is_owed) = (true, step.world.now(), false);
                    findings.exercise(NAME);
                }
                _ => {}
            }
        }
        self.settled = self.wrote && (self.read || !self.asked.values().any(|&is_read| is_read));
    }

    fn search_check(&self) -> Option<SearchCheck<M>> {
        Some(SearchCheck::Skipped(
            "it needs clients that go on asking, and a search has only a few requests",
        ))
    }

    fn poll(&mut self, model: &M, world: &World, findings: &mut Findings) -> Liveness {
        let is_calm = world.now() > world.late_packets_until();
        if !is_calm || world.clients_begin.is_none() || self.settled {
            return Liveness::Settled;
        }
        let up = world.running().count();
        if up * 2 <= world.nodes() {
            return Liveness::Settled;
        }
        if self.rounds == 0 {
            self.since = world.now();
        }
        self.rounds += 1;
        let waited = world.now() - self.since;
        if waited <= (self.within)(model, world)
            || !self.is_owed && self.rounds <= ROUNDS_OF_READS_ALONE + 1
        {
            return Liveness::Pending;
        }
        if !self.wrote && self.declines_all(world.nodes(), waited) {
            (self.wrote, self.since, self.is_owed) = (true, world.now(), false);
            findings.exercise(NAME);
            return Liveness::Pending;
        }
        self.settled = true;
        let what = match (self.is_owed, self.wrote) {
            (true, false) => "write",
            (true, true) => "read",
            (false, false) if !self.read => "request",
            // The workload drew none of the kind that is missing.
            (false, _) => return Liveness::Settled,
        };
        findings.exercise(NAME);
        let nodes = world.nodes();
        findings.fail(NAME, &[], || {
            let refused = match self.refused {
                0 => String::new(),
                times => format!(
                    "\nRequests were refused {}, which is no answer. One that rightly changes \
                     nothing, as a compare-and-set may, needs `reply`.",
                    count(times, "time")
                ),
            };
            format!(
                "no {what} was answered in {waited}, with no fault and {up} of {nodes} nodes \
                 up{refused}"
            )
        });
        Liveness::Settled
    }
}
