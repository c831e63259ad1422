//! `echo`: each request gets its own payload back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepwell_core::sim::{Checker, Findings, Liveness, Nodes, Property, Simulation, Step, World};
use stepwell_core::text::clip;
use stepwell_core::{Input, Model, NodeId, Rng};

use super::answers::{self, Deadline};
use super::server::{Server, Workload};
use crate::Program;

const NAME: &str = "echo";
const PAYLOAD: &str = "echo/payload";
const UNANSWERED: &str = "echo/unanswered";

static ECHO: Workload = Workload {
    name: NAME,
    setup: |_| None,
    request: |call| Some(call.request()),
    response: |body| body.get("echo").cloned().ok_or("with no `echo`"),
    error: |_, _| None,
    needs_peers: false,
};

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase", deny_unknown_fields)]
enum Request {
    Echo { echo: String },
}

fn draw(_: &mut Rng, number: u64) -> Request {
    Request::Echo { echo: format!("Please echo {number}") }
}

impl Program {
    /// Maelstrom's `echo` workload.
    pub fn echo(&self) -> Simulation<Nodes<Server>> {
        let property =
            Property::always(NAME).rules(&[PAYLOAD, UNANSWERED]).unexercised("nothing was echoed");
        self.serving(&ECHO).sizes(1..=3).unchecked_clients(draw, draw).checker(
            [property],
            |cluster| Echo { deadline: Deadline::new(cluster), open: BTreeMap::new() },
        )
    }
}

struct Echo {
    deadline: Deadline,
    open: BTreeMap<u64, Open>,
}

/// A request that has had no answer but errors.
struct Open {
    payload: String,
    node: NodeId,
    step: usize,
    /// Whether the run waits for it. The calm phase never stops asking.
    awaited: bool,
}

impl Checker<Nodes<Server>> for Echo {
    fn step(&mut self, step: &Step<'_, Nodes<Server>>, findings: &mut Findings) {
        let node = step.action.node;
        if let Input::Request(call) = &step.action.input {
            let Request::Echo { echo: payload } = call.request();
            let awaited = step.world.calm_since().is_none();
            self.open.insert(call.id, Open { payload, node, step: step.number, awaited });
        }
        if step.model.observe(node).is_none() {
            self.open.retain(|_, open| open.node != node);
        }
        for (id, echoed) in step.effects.replies.iter().map(|it| (it.id, &it.response)) {
            let Some(echoed) = echoed else { continue };
            let Some(open) = self.open.remove(&id) else { continue };
            findings.exercise(NAME);
            if *echoed != open.payload {
                findings.fail_citing(PAYLOAD, &[node], &[open.step], || {
                    let (asked, echoed) = (Value::from(open.payload), echoed.to_string());
                    format!(
                        "node {node} was asked to echo {asked}, but sent {}",
                        clip(&echoed, 200)
                    )
                });
            }
        }
    }

    fn poll(&mut self, _: &Nodes<Server>, world: &World, findings: &mut Findings) -> Liveness {
        if world.calm_since().is_none() || findings.is_failed_or_excluded(UNANSWERED) {
            return Liveness::Settled;
        }
        let Some((id, Open { node, step, .. })) = self.open.iter().find(|(_, it)| it.awaited)
        else {
            return Liveness::Settled;
        };
        let Some(late) = self.deadline.missed(world) else { return Liveness::Pending };
        if !answers::has_failed(findings) {
            findings.fail_citing(UNANSWERED, &[*node], &[*step], || {
                format!("{late}, node {node} has not echoed request {id}")
            });
        }
        Liveness::Settled
    }
}
