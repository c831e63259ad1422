//! `answers`: once the faults have stopped, each node answers a client.

use std::collections::BTreeMap;

use stepwell_core::sim::{Checker, Findings, Liveness, Nodes, Property, Step, World};
use stepwell_core::{Input, Model, NodeId, Time};

use super::server::{Server, ServerSettings};

const NAME: &str = "answers";
pub(super) const ANSWERS: Property =
    Property::always(NAME).unexercised("no run had a calm phase in which a node owed an answer");

/// The time that the nodes get, from when the last packet of the fault phase arrives.
pub(super) struct Deadline {
    settings: ServerSettings,
    since: Option<Time>,
}

impl Deadline {
    pub(super) fn new(cluster: &Nodes<Server>) -> Self {
        Self { settings: cluster.settings().clone(), since: None }
    }

    /// Is called in each round of the calm phase. Once it has passed, it gives the words for that.
    pub(super) fn missed(&mut self, world: &World) -> Option<String> {
        let since = *self.since.get_or_insert(world.network().drained_at().max(world.now()));
        let within = self.settings.within(world);
        (world.now() - since > within).then(|| format!("{within} after the faults stopped"))
    }
}

/// Whether a node has been found silent. What else it has not done is then no news.
pub(super) fn has_failed(findings: &Findings) -> bool {
    findings.has_failed(NAME)
}

pub(super) struct Answers {
    deadline: Deadline,
    needs_peers: bool,
    /// The node that was handed each request of the calm phase.
    asked: BTreeMap<u64, NodeId>,
    answered: Vec<bool>,
}

impl Answers {
    pub(super) fn new(cluster: &Nodes<Server>, needs_peers: bool) -> Self {
        let (deadline, answered) = (Deadline::new(cluster), vec![false; cluster.size()]);
        Self { deadline, needs_peers, asked: BTreeMap::new(), answered }
    }
}

impl Checker<Nodes<Server>> for Answers {
    fn step(&mut self, step: &Step<'_, Nodes<Server>>, _: &mut Findings) {
        if step.world.calm_since().is_none() {
            return;
        }
        if let Input::Request(call) = &step.action.input {
            self.asked.insert(call.id, step.action.node);
        }
        let served = step.effects.replies.iter().filter(|it| it.response.is_some()).map(|it| it.id);
        let errors = step.effects.events.iter().filter(|_| self.needs_peers).map(|it| it.request);
        for node in served.chain(errors).filter_map(|id| self.asked.remove(&id)) {
            self.answered[node] = true;
        }
    }

    fn poll(&mut self, model: &Nodes<Server>, world: &World, findings: &mut Findings) -> Liveness {
        if world.calm_since().is_none()
            || self.needs_peers && world.running().count() < world.nodes()
        {
            return Liveness::Settled;
        }
        let Some(node) = world.running().find(|&node| !self.answered[node]) else {
            if world.running().next().is_some() {
                findings.exercise(NAME);
            }
            return Liveness::Settled;
        };
        let Some(late) = self.deadline.missed(world) else { return Liveness::Pending };
        let silence = model.observe(node).and_then(Server::unready).unwrap_or_else(|| {
            let except = if self.needs_peers { "" } else { ", unless with an error" };
            format!("has answered none of the requests since then{except}")
        });
        findings.fail(NAME, &[node], || format!("{late}, node {node} {silence}"));
        Liveness::Settled
    }
}
