//! `broadcast`: each node comes to read every message that was acknowledged or read anywhere.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use stepwell_core::sim::{Checker, Findings, Liveness, Nodes, Property, Simulation, Step, World};
use stepwell_core::text::clip;
use stepwell_core::{Input, NodeId, Rng, history, text};

use super::answers::{self, Deadline};
use super::server::{Server, Workload};
use crate::Program;
use crate::message::node_name;

const NAME: &str = "broadcast";
const LOST: &str = "broadcast/lost";
const INVENTED: &str = "broadcast/invented";
const UNACKNOWLEDGED: &str = "broadcast/unacknowledged";

static BROADCAST: Workload = Workload {
    name: NAME,
    setup: |nodes| Some(json!({"type": "topology", "topology": grid(nodes)})),
    request: |call| Some(call.request()),
    response: |body| match body.get("messages") {
        _ if body["type"] != "read_ok" => Ok("ok".into()),
        // Go writes an empty slice so, and Maelstrom takes it.
        Some(Value::Null) => Ok(json!([])),
        Some(list @ Value::Array(_)) => Ok(list.clone()),
        _ => Err("with no list of `messages`"),
    },
    error: |_, _| None,
    needs_peers: false,
};

/// Maelstrom's default topology: each node's neighbours in a grid that is about square.
fn grid(nodes: usize) -> Map<String, Value> {
    let side = (nodes - 1).isqrt() + 1;
    let neighbours = |node: usize| {
        let right = Some(node + 1).filter(|right| right % side != 0);
        let left = (!node.is_multiple_of(side)).then(|| node - 1);
        let all = [Some(node + side), node.checked_sub(side), right, left].into_iter().flatten();
        all.filter(|&other| other < nodes).map(node_name).collect()
    };
    (0..nodes).map(|node| (node_name(node), neighbours(node))).collect()
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
enum Request {
    Broadcast { message: i64 },
    Read,
}

/// Messages count from 0, as Maelstrom's do.
fn draw(rng: &mut Rng, number: u64) -> Request {
    if rng.one_in(2) { Request::Read } else { Request::Broadcast { message: number as i64 - 1 } }
}

impl Program {
    /// Maelstrom's `broadcast` workload.
    pub fn broadcast(&self) -> Simulation<Nodes<Server>> {
        let property = Property::always(NAME)
            .rules(&[LOST, INVENTED, UNACKNOWLEDGED])
            .unexercised("no run had a calm phase and a message that was acknowledged");
        // A new message in the calm phase could carry along one that would otherwise stay lost.
        self.serving(&BROADCAST)
            // Maelstrom's exercises use 25 nodes, where trees and grids first have depth.
            .rare_sizes(16, 6..=25)
            .unchecked_clients(draw, |_, _| Request::Read)
            .checker([property], Broadcast::new)
    }
}

struct Broadcast {
    deadline: Deadline,
    /// The requests that have had no answer, each with its node and step.
    open: BTreeMap<u64, (Request, NodeId, usize)>,
    /// Each message, with the step that handed it to a node.
    asked: BTreeMap<i64, usize>,
    acknowledged: bool,
    /// The broadcasts that have had no answer, not even an error, each with its step.
    ignored: BTreeMap<u64, usize>,
    /// The messages that every node must come to have, each with a node that had it and the step
    /// that showed that.
    owed: BTreeMap<i64, (NodeId, usize)>,
    /// Each node's latest read in the calm phase, with its step.
    reads: Vec<Option<(BTreeSet<i64>, usize)>>,
}

impl Broadcast {
    fn new(cluster: &Nodes<Server>) -> Self {
        Self {
            deadline: Deadline::new(cluster),
            open: BTreeMap::new(),
            asked: BTreeMap::new(),
            acknowledged: false,
            ignored: BTreeMap::new(),
            owed: BTreeMap::new(),
            reads: vec![None; cluster.size()],
        }
    }

    /// The messages in a read, or the first that no client has broadcast.
    fn messages<'a>(&self, list: &'a Value) -> Result<BTreeSet<i64>, &'a Value> {
        // A language whose numbers are floats may write 3 as 3.0.
        let integer = |item: &Value| match history::Value::deserialize(item) {
            Ok(history::Value::Integer(message)) => Some(message),
            _ => None,
        };
        let known = |item: &'a Value| {
            let message = item.as_i64().or_else(|| integer(item));
            message.filter(|message| self.asked.contains_key(message)).ok_or(item)
        };
        list.as_array().into_iter().flatten().map(known).collect()
    }

    /// Fails a node whose latest read lacks a message.
    fn fail_lost(&self, world: &World, late: &str, findings: &mut Findings) {
        for node in world.running() {
            let Some((read, read_step)) = &self.reads[node] else { continue };
            let mut lacking = self.owed.iter().filter(|(message, _)| !read.contains(message));
            let Some((message, &(holder, step))) = lacking.next() else { continue };
            let steps = [self.asked[message], step, *read_step];
            findings.fail_citing(LOST, &[node, holder], &steps, || {
                let more = match lacking.count() {
                    0 => String::new(),
                    more => format!(", and {}", text::count(more, "other")),
                };
                format!(
                    "{late}, node {node} lacks message {message}, which node {holder} had{more}"
                )
            });
        }
    }
}

impl Checker<Nodes<Server>> for Broadcast {
    fn step(&mut self, step: &Step<'_, Nodes<Server>>, findings: &mut Findings) {
        if let Input::Request(call) = &step.action.input {
            let request = call.request();
            if let Request::Broadcast { message } = request {
                self.asked.entry(message).or_insert(step.number);
                self.ignored.insert(call.id, step.number);
            }
            self.open.insert(call.id, (request, step.action.node, step.number));
        }
        if let Input::Start { .. } = step.action.input {
            self.reads[step.action.node] = None;
        }
        let errors = step.effects.events.iter().map(|error| error.request);
        for id in step.effects.replies.iter().map(|reply| reply.id).chain(errors) {
            self.ignored.remove(&id);
        }
        for (id, response) in step.effects.replies.iter().map(|it| (it.id, &it.response)) {
            let (Some((request, node, asked)), Some(response)) = (self.open.remove(&id), response)
            else {
                continue;
            };
            let had = match request {
                Request::Broadcast { message } => Ok(BTreeSet::from([message])),
                Request::Read => self.messages(response),
            };
            let had = had.unwrap_or_else(|invented| {
                findings.fail_citing(INVENTED, &[node], &[asked], || {
                    let invented = invented.to_string();
                    format!("node {node} reads {}, which no client broadcast", clip(&invented, 200))
                });
                BTreeSet::new()
            });
            for &message in &had {
                self.owed.entry(message).or_insert((node, step.number));
            }
            match request {
                Request::Broadcast { .. } => self.acknowledged = true,
                Request::Read if step.world.calm_since().is_none() => {}
                Request::Read => self.reads[node] = Some((had, step.number)),
            }
        }
    }

    fn poll(&mut self, _: &Nodes<Server>, world: &World, findings: &mut Findings) -> Liveness {
        if world.calm_since().is_none() {
            return Liveness::Settled;
        }
        let has_all = |node: NodeId| {
            self.reads[node].as_ref().is_some_and(|(read, _)| read.len() == self.owed.len())
        };
        // Under a fault, a node that waits for its peers may rightly acknowledge nothing.
        let unacknowledged = self.asked.values().next().filter(|_| !self.acknowledged);
        let unacknowledged = unacknowledged.or(self.ignored.values().next());
        let unacknowledged = unacknowledged.filter(|_| world.disturbed_at().is_none());
        if world.running().all(has_all) && unacknowledged.is_none() {
            if self.acknowledged && world.running().next().is_some() {
                findings.exercise(NAME);
            }
            return Liveness::Settled;
        }
        let Some(late) = self.deadline.missed(world) else { return Liveness::Pending };
        self.fail_lost(world, &late, findings);
        if let Some(&step) = unacknowledged.filter(|_| !answers::has_failed(findings)) {
            findings.fail_citing(UNACKNOWLEDGED, &[], &[step], || {
                "a broadcast was never acknowledged, in a run with no faults".to_owned()
            });
        }
        Liveness::Settled
    }
}
