//! The requests that clients make in a run.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::clients::Workload;
use crate::definition::Definition;
use crate::document::KeyError;
use crate::sim::Plan;
use crate::{NodeId, Rng, Time};

/// The most requests that a seed draws, and that a file may hold.
const MAX_DRAWN: u64 = 1_000;
const MAX_REQUESTS: usize = 100_000;

/// One `[[requests]]` table: a request, and when which node is handed it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PlannedRequest {
    pub(crate) at: Time,
    pub(crate) node: NodeId,
    /// As JSON text, since TOML has no `null`.
    #[serde(serialize_with = "as_text", deserialize_with = "from_text")]
    pub(crate) request: Value,
}

fn as_text<S: Serializer>(request: &Value, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(request)
}

fn from_text<'de, D: Deserializer<'de>>(from: D) -> Result<Value, D::Error> {
    let wrong = |error| serde::de::Error::custom(format!("a request is JSON: {error}"));
    String::deserialize(from)?.parse().map_err(wrong)
}

/// Requests throughout the fault phase. Some closely follow the last, so that they overlap it or
/// come just after its answer.
pub(super) fn draw(
    workload: &Workload,
    nodes: usize,
    (round, duration): (Time, Time),
    rng: &mut Rng,
) -> Vec<PlannedRequest> {
    let rounds = duration.as_micros() / round.as_micros();
    let count = (rounds * rng.pick(&[1, 2, 4, 8]) / 2).clamp(1, MAX_DRAWN);
    let unit = (round / 100).as_micros().max(1);
    let mut times = vec![];
    for _ in 0..count {
        let at = match times.last() {
            Some(&last) if rng.one_in(3) => last + rng.time(Time::ZERO, round / 2),
            _ => rng.time(Time::ZERO, duration),
        };
        times.push(at / unit * unit);
    }
    times.retain(|&at| at < duration);
    times.sort_unstable();
    let request = |(number, at)| PlannedRequest {
        at,
        node: rng.index(nodes),
        request: (workload.draw)(rng, number),
    };
    (1..).zip(times).map(request).collect()
}

pub(super) fn check(protocol: &Definition, plan: &Plan) -> Result<(), KeyError> {
    for (index, PlannedRequest { at, node, request }) in plan.requests.iter().enumerate() {
        let (key, message) = match protocol.workload.as_ref().map(|it| (it.is_read)(request)) {
            None => ("request", format!("{} has no clients", protocol.catalog.protocol)),
            Some(Err(error)) => ("request", error.to_string()),
            _ if *node >= plan.nodes => ("node", format!("there is no node {node}")),
            _ if *at >= plan.duration => {
                ("at", format!("the fault phase ends before this, at {}", plan.duration))
            }
            _ if index >= MAX_REQUESTS => {
                ("at", format!("a run has at most {MAX_REQUESTS} requests"))
            }
            _ => continue,
        };
        return KeyError::at(format!("requests.{index}.{key}"), message);
    }
    Ok(())
}
