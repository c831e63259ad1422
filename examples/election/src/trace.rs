//! The record that a node logs for each input.

use serde::{Deserialize, Serialize};
use stepwell_core::logs::Format;
use stepwell_core::sim::{Logger, Logs, Step};
use stepwell_core::validate::{Check, Sequenced};
use stepwell_core::{
    Action, Cluster, Input, Model, Networked, NodeId, Repeating, State, Time, run,
};

use crate::elector::{Elector, Message, Role, Timer};

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    node: NodeId,
    sequence: u64,
    nodes: usize,
    input: Input<Message, Timer>,
    term: u64,
    role: Role,
}

/// The same nodes, on a network that can only deliver what some log sent.
type Logged = Cluster<Elector, Repeating<Message>>;
type Effects = <Logged as Model>::Effects;

impl Sequenced for Record {
    const FORMAT: Format = Format::new("election", "ELECTION_TRACE");
    type Model = Logged;

    fn position(&self) -> (NodeId, u64) {
        (self.node, self.sequence)
    }

    fn model(&self, _: usize) -> Logged {
        Cluster::new((), self.nodes, 0)
    }

    fn action(&self) -> Action<Message, Timer> {
        Action { node: self.node, now: Time::ZERO, input: self.input.clone() }
    }

    fn compare(&self, model: &Logged, _: &Effects, check: &mut Check) {
        if let Some(node) = model.observe(self.node) {
            check.field("term", node.term, self.term);
            check.field("role", node.role, self.role);
        }
    }

    fn describe(&self, effects: Option<&Effects>) -> run::Step {
        run::Step::of::<Logged>(&self.action(), effects)
    }

    fn state(model: &Logged, node: NodeId) -> State {
        model.describe(node)
    }
}

/// Writes the logs of simulated nodes, as real ones would.
#[derive(Clone, Default)]
pub struct Writer(std::collections::BTreeMap<NodeId, u64>);

impl Logger<Cluster<Elector>> for Writer {
    fn step(&mut self, step: &Step<Cluster<Elector>>, logs: &mut Logs) {
        let Action { node, input, .. } = step.action.clone();
        let Some(&Elector { term, role, .. }) = step.model.observe(node) else { return };
        let sequence = *self.0.entry(node).and_modify(|last| *last += 1).or_default();
        let record = Record { node, sequence, nodes: step.world.nodes(), input, term, role };
        let json = serde_json::to_string(&record).unwrap();
        *logs.entry(format!("{node}.log")).or_default() += &format!("ELECTION_TRACE {json}\n");
    }
}
