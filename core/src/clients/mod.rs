//! Clients: what they ask of nodes, and the properties of what they are told.
//!
//! Requests and responses travel as JSON, so that a node with no clients names no types for them,
//! and so that plans and logs can hold them.

mod linearizable;
mod progress;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::linearizable::{LINEARIZABLE, Linearizable, NAME as LINEARIZABILITY};
pub(crate) use self::progress::{PROGRESS, Progress};
use crate::Rng;
use crate::logs::present;

/// For at most so many rounds of the calm phase, clients only read the store back.
pub(crate) const ROUNDS_OF_READS_ALONE: u32 = 3;

/// A client's request, as a node is handed it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    /// Tells it from every other request of the run. Any node may answer it by this.
    pub id: u64,
    request: Value,
}

impl Call {
    /// A call, as a real node's event loop makes one for its [`Host`](crate::Host).
    ///
    /// # Panics
    /// If JSON cannot hold the request.
    pub fn new(id: u64, request: impl Serialize) -> Self {
        Self { id, request: json(request) }
    }

    /// What is asked.
    ///
    /// # Panics
    /// If it is not an `R`.
    pub fn request<R: DeserializeOwned>(&self) -> R {
        R::deserialize(&self.request).unwrap_or_else(|error| {
            panic!("the request {} is no {}: {error}", self.request, std::any::type_name::<R>())
        })
    }

    pub(crate) fn text(&self) -> String {
        format!("request {}: {}", self.id, self.request)
    }
}

/// A node's answer to a client.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reply {
    /// The [`Call::id`] of the request.
    pub id: u64,
    /// The response, unless the request was refused. One of `null` is no refusal.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub response: Option<Value>,
}

impl Reply {
    pub(crate) fn text(&self) -> String {
        match &self.response {
            Some(response) => format!("answers request {}: {response}", self.id),
            None => format!("refuses request {}", self.id),
        }
    }
}

pub(crate) fn json(value: impl Serialize) -> Value {
    serde_json::to_value(value).expect("a request or a response must fit in JSON")
}

pub(crate) type Draw = Box<dyn Fn(&mut Rng, u64) -> Value + Sync>;
type ReadBack = Box<dyn Fn(&Value) -> Option<Value> + Sync>;
type IsRead = Arc<dyn Fn(&Value) -> serde_json::Result<bool> + Send + Sync>;

/// What a protocol's clients ask.
pub(crate) struct Workload {
    pub(crate) draw: Draw,
    pub(crate) draw_when_calm: Draw,
    /// Whether a sequential model judges the answers.
    pub(crate) is_checked: bool,
    /// Fails for JSON that is no request.
    pub(crate) is_read: IsRead,
    pub(crate) read_back: ReadBack,
}
