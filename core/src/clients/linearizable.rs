//! Judges the operations of a run against a sequential model.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Call, Reply};
use crate::check::{Checker, Findings, Property, Step, World};
use crate::history::{Decision, Event, History, Sequential};
use crate::{Input, Networked, NodeId};

pub(crate) const NAME: &str = "linearizability";
const ORDER: &str = "linearizability/order";
const REPLY: &str = "linearizability/reply";
pub(crate) const LINEARIZABLE: Property =
    Property::always(NAME).rules(&[ORDER, REPLY]).unexercised("no read was answered");

/// The steps that a run's last check may take. Its history is short, so most need far fewer.
const BUDGET: u64 = 200_000_000;
/// The same for a check that another follows, and in a run that is only one attempt of many.
const QUICK_BUDGET: u64 = 2_000_000;

/// An operation lasts from the step that hands a node its request to the first that answers it. One
/// that is never answered may or may not have happened.
pub(crate) struct Linearizable<S: Sequential> {
    history: History<S>,
    /// Each request so far, and whether it is still open.
    calls: BTreeMap<u64, (Call, bool)>,
    /// The ids of those that are reads.
    reads: BTreeSet<u64>,
    /// How many requests have ended, and how many had at the last check.
    ended: usize,
    checked: usize,
}

impl<S: Sequential<Request: DeserializeOwned, Response: DeserializeOwned>> Linearizable<S> {
    pub(crate) fn new(model: S) -> Self {
        let (calls, reads) = Default::default();
        Self { history: History::of_requests(model), calls, reads, ended: 0, checked: 0 }
    }

    fn invoke(&mut self, step: usize, call: &Call) -> Result<(), String> {
        match self.calls.get(&call.id) {
            // A real client may try again.
            Some((first, _)) if first == call => Ok(()),
            Some(_) => Err(format!("two different requests have the id {}", call.id)),
            None => {
                self.calls.insert(call.id, (call.clone(), true));
                let request = S::Request::deserialize(&call.request);
                let request = request.map_err(|error| format!("{}: {error}", call.text()))?;
                self.reads.extend(self.history.model.is_read(&request).then_some(call.id));
                self.push(step, call.id, Event::Invoke(request))
            }
        }
    }

    fn end(&mut self, step: usize, reply: &Reply) -> Result<(), String> {
        let wrong = |why: &dyn std::fmt::Display| format!("it {}, but {why}", reply.text());
        let (_, open) = self.calls.get_mut(&reply.id).ok_or_else(|| wrong(&"none has that id"))?;
        if !std::mem::take(open) {
            return Ok(());
        }
        self.ended += 1;
        let response = reply.response.as_ref().map(S::Response::deserialize).transpose();
        let response = response.map_err(|error| wrong(&format!("that is no response: {error}")))?;
        self.push(step, reply.id, response.map_or(Event::Fail, Event::Ok))
    }

    fn push(
        &mut self,
        step: usize,
        id: u64,
        event: Event<S::Request, S::Response>,
    ) -> Result<(), String> {
        // A reader counts steps from 1, as the page does.
        self.history.push(step as u64 + 1, id as i64, event).map_err(|error| error.to_string())
    }

    /// Checks the history so far, and says whether that could be decided. An open operation may do
    /// anything, so no later event can undo a failure.
    fn check(&mut self, nodes: &[NodeId], budget: u64, findings: &mut Findings) -> bool {
        if findings.is_failed_or_excluded(ORDER) {
            return true;
        }
        match self.history.check_within(budget) {
            Decision::Linearizable => self.checked = self.ended,
            Decision::Unfinished { .. } => {
                // It only gets harder, so no check follows until the last.
                self.checked = usize::MAX / 2;
                return false;
            }
            Decision::NotLinearizable(conflict) => {
                let cited = conflict.operations.iter().chain(&conflict.sources);
                let cited = cited.map(|&index| &self.history.operations()[index]);
                let steps = cited.flat_map(|it| [Some(it.invoked), it.completed]).flatten();
                let steps = Vec::from_iter(steps.map(|step| step as usize - 1));
                let message = || self.history.explain(&conflict, "step");
                findings.fail_citing(ORDER, nodes, &steps, message);
                if let Some(failed) = findings.violations.iter_mut().find(|it| it.rule == ORDER) {
                    let invoked = |&at: &usize| self.history.operations()[at].invoked as usize - 1;
                    failed.unordered = conflict.operations.iter().map(invoked).collect();
                }
            }
        }
        true
    }
}

impl<M, S> Checker<M> for Linearizable<S>
where
    M: Networked,
    S: Sequential<Request: DeserializeOwned, Response: DeserializeOwned>,
{
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings) {
        // The order of steps is the real one only on a common clock, or in a search.
        if step.world.no_time.is_some() && !step.world.is_searched {
            step.world.now();
            return;
        }
        let (node, mut result) = (step.action.node, Ok(()));
        if let Input::Request(call) = &step.action.input {
            result = self.invoke(step.number, call);
        }
        for reply in &step.effects.replies {
            result = result.and(self.end(step.number, reply));
            if reply.response.is_some() && self.reads.contains(&reply.id) {
                findings.exercise(NAME);
            }
        }
        if let Err(message) = result {
            findings.fail(REPLY, &[node], || format!("node {node}: {message}"));
        }
        // Checks thin out as the history grows, so that together they cost a few times the last.
        let (unchecked, budget) =
            if step.world.is_searched { (0, BUDGET) } else { (self.checked / 4, QUICK_BUDGET) };
        if self.ended > self.checked + unchecked {
            self.check(&[node], budget, findings);
        }
    }

    fn finish(&mut self, _: &M, world: &World, findings: &mut Findings) {
        // Where clients read, answers to writes alone show nothing of what is stored.
        if self.reads.is_empty() && self.history.operations().iter().any(|it| it.response.is_some())
        {
            findings.exercise(NAME);
        }
        let budget = if world.is_attempt { QUICK_BUDGET } else { BUDGET };
        if self.ended != self.checked && !self.check(&[], budget, findings) {
            findings.undecided = Some(NAME);
        }
    }
}
