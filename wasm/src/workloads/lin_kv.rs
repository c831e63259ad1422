//! `lin-kv`: reads, writes and compare-and-sets are linearizable.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use stepwell_core::history::{KeyValue, Request};
use stepwell_core::sim::{Nodes, Simulation, Step};
use stepwell_core::{Call, Input, Rng};

use super::server::{Server, Workload};
use crate::Program;

const KEY_DOES_NOT_EXIST: u64 = 20;

static LIN_KV: Workload = Workload {
    name: "lin-kv",
    setup: |_| None,
    request: body,
    response: |body| match body.get("value") {
        _ if body["type"] != "read_ok" => Ok("ok".into()),
        value => value.cloned().ok_or("with no `value`"),
    },
    // A read that finds no key has still read, and can be stale.
    error: |asked, code| (asked == "read" && code == KEY_DOES_NOT_EXIST).then_some(Value::Null),
    needs_peers: true,
};

fn body(call: &Call) -> Option<Value> {
    Some(match call.request() {
        Request::Read { key } => json!({"type": "read", "key": key}),
        Request::Write { key, value } => json!({"type": "write", "key": key, "value": value}),
        Request::Cas { key, from, to } => {
            json!({"type": "cas", "key": key, "from": from, "to": to})
        }
        Request::Append { .. } => return None,
    })
}

/// Keys and values are integers from 0, as Maelstrom's are. Each value is written once, so a read
/// shows which write it saw. A compare-and-set guesses at a recent one.
fn draw(rng: &mut Rng, number: u64) -> Request {
    // The calm phase counts from a million, which Go's `%v` would print as a float. Its values
    // here begin at 9,999, above those of the at most 1,000 requests before it.
    let number = (number - 1) % 990_000;
    let (key, value) = (rng.pick(&[0, 0, 0, 1]).into(), (number as i64).into());
    match rng.below(8) {
        0..3 => Request::Read { key },
        3..6 => Request::Write { key, value },
        _ => {
            let from = number.saturating_sub(rng.between(1, 3)) as i64;
            Request::Cas { key, from: from.into(), to: value }
        }
    }
}

impl Program {
    /// Maelstrom's `lin-kv` workload.
    pub fn lin_kv(&self) -> Simulation<Nodes<Server>> {
        self.serving(&LIN_KV)
            .sizes(2..=5)
            .clients(KeyValue, draw)
            .answers_within_from(|cluster, world| cluster.settings().within(world))
            // A store that refuses each one would be linearizable too.
            .sometimes("cas-succeeds", cas_succeeds())
    }
}

/// Says whether a step answers a compare-and-set with success.
fn cas_succeeds() -> impl FnMut(&Step<'_, Nodes<Server>>) -> bool + Clone {
    let mut asked = BTreeSet::new();
    move |step| {
        if let Input::Request(call) = &step.action.input
            && let Request::Cas { .. } = call.request()
        {
            asked.insert(call.id);
        }
        step.effects.replies.iter().any(|it| it.response.is_some() && asked.contains(&it.id))
    }
}
