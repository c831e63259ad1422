//! Watches for what aimed faults wait for, and injects them.

use std::cell::OnceCell;
use std::ops::ControlFlow::Continue;
use std::rc::Rc;

use super::schedule::{self, Planned};
use super::{Engine, Flow};
use crate::aim::{Aim, Trigger, phase};
use crate::sim::observer::Origin;
use crate::sim::outcome::Injection;
use crate::sim::{Digest, Fault, Status};
use crate::{Networked, NodeId, Time};

/// A fault that waits, and how many occurrences it has seen.
pub(super) struct Armed<'a> {
    /// Its place in the plan.
    index: usize,
    fault: &'a Fault,
    aim: &'a Aim,
    seen: u32,
    /// Whether the last one was in a step that started a node.
    last_at_start: bool,
    /// With the count, this decides the chance at each occurrence.
    salt: Digest,
}

impl Armed<'_> {
    #[inline]
    fn watches(&self, node: NodeId) -> bool {
        self.fault.nodes.is_empty() || self.fault.nodes.contains(&node)
    }

    /// Counts an occurrence at `node`, and gives the fault to inject there, if it is time.
    fn count(&mut self, node: NodeId, nodes: usize, now: Time) -> Option<(usize, Fault)> {
        self.seen += 1;
        let lucky = self.aim.chance.covers(self.salt.seal(self.seen.into()).low_bits());
        let injection = || Fault {
            at: now + self.aim.after,
            nodes: self.aim.targets(node, nodes),
            aim: None,
            ..*self.fault
        };
        (self.seen > self.aim.skip && lucky).then(|| (self.index, injection()))
    }

    fn is_spent(&self) -> bool {
        self.seen >= self.aim.skip.saturating_add(self.aim.times)
    }
}

impl<'a, M: Networked> Engine<'a, '_, M> {
    pub(super) fn arm(&mut self, index: usize) -> Flow {
        let fault = &self.plan.faults[index];
        let Some(aim) = &fault.aim else { return Continue(()) };
        let salt = Digest::of_text(&format!("{} {} {:?}", self.plan.seed, fault.kind(), aim.when));
        let (mut armed, nodes) =
            (Armed { index, fault, aim, seen: 0, last_at_start: false, salt }, self.plan.nodes);
        let mut injections = vec![];
        for node in 0..nodes {
            if !aim.when.needs_phase() || !armed.watches(node) {
                continue;
            }
            self.processes[node].phase = phase(&self.runner.model, node);
            if matches!(&aim.when, Trigger::Phase(it) if *it == self.processes[node].phase)
                && self.runner.world.status[node] != Status::Down
                && !armed.is_spent()
            {
                injections.extend(armed.count(node, nodes, self.runner.world.now));
            }
        }
        self.armed.push(armed);
        self.armed.retain(|armed| !armed.is_spent());
        injections.into_iter().try_for_each(|fault| self.inject_fault(fault))
    }

    /// The faults that the last step of `node` sets off. A crash inside it takes its later messages.
    pub(super) fn triggered(&mut self, node: NodeId, started: bool) -> Vec<(usize, Fault)> {
        let (mut entered, ran_before) = (None, self.processes[node].started);
        if self.armed.iter().any(|armed| armed.aim.when.needs_phase() && armed.watches(node)) {
            let (new, old) = (phase(&self.runner.model, node), &mut self.processes[node].phase);
            let changed = new != *old && !started;
            *old = new;
            entered = changed.then_some(&**old);
        }
        let (mut injections, mut sent, labels) = (vec![], usize::MAX, OnceCell::new());
        let (effects, now) = (&self.runner.effects, self.runner.world.now);
        let (quiet, mut counted) = (entered.is_none() && effects.is_quiet(), false);
        for armed in self.armed.iter_mut().filter(|armed| !quiet && armed.watches(node)) {
            if !armed.aim.when.happened::<M>(effects, entered, &labels) {
                continue;
            }
            counted = true;
            // A restart would set itself off for ever, if it happens whenever a node starts.
            let repeats = std::mem::replace(&mut armed.last_at_start, started) && started;
            if repeats && ran_before && armed.fault.kind().crashes() {
                continue;
            }
            if let Some(fault) = armed.count(node, self.plan.nodes, now) {
                sent = sent.min(armed.aim.sent.unwrap_or(usize::MAX));
                injections.push(fault);
            }
        }
        if !counted {
            return injections;
        }
        self.armed.retain(|armed| !armed.is_spent());
        if now >= self.plan.duration {
            return vec![];
        }
        for send in sent..self.runner.effects.sends.len() {
            let origin = Origin { step: self.runner.steps as u32 - 1, send: send as u32 };
            self.observers.iter_mut().for_each(|each| each.undelivered(origin, "crash"));
        }
        self.runner.effects.sends.truncate(sent);
        injections
    }

    /// Adds an injection of the `aimed` fault to the run. One that is due begins before anything else
    /// can happen.
    pub(super) fn inject_fault(&mut self, (aimed, fault): (usize, Fault)) -> Flow {
        if fault.at >= self.plan.duration {
            return Continue(());
        }
        let injection = Injection { fault: aimed, node: fault.nodes[0], at: self.runner.world.now };
        self.outcome.injections.push(injection);
        let index = self.plan.faults.len() + self.injected.len();
        let (begin, end) = schedule::events(self.plan, index, &fault);
        self.injected.push(Rc::new(fault));
        end.into_iter().for_each(|end| self.plan_for(end));
        if begin.0 == self.runner.world.now {
            return self.carry_out(begin.1);
        }
        self.plan_for(begin);
        Continue(())
    }

    fn plan_for(&mut self, event: (Time, Planned)) {
        let place = self.schedule.partition_point(|later| *later > event);
        self.schedule.insert(place, event);
        self.horizon = self.horizon.min(event.0);
    }
}
