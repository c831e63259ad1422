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

pub(crate) use self::linearizable::NAME as LINEARIZABILITY;
use self::linearizable::{LINEARIZABLE, Linearizable};
use self::progress::{PROGRESS, Progress};
use crate::history::Sequential;
use crate::protocol::Simulation;
use crate::{Networked, Rng, Time};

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
    /// The response, unless the request was refused.
    #[serde(default, skip_serializing_if = "Option::is_none", deserialize_with = "present")]
    pub response: Option<Value>,
}

/// A response of `null` is no refusal.
fn present<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(from).map(Some)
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

type Draw = Box<dyn Fn(&mut Rng, u64) -> Value + Sync>;
type ReadBack = Box<dyn Fn(&Value) -> Option<Value> + Sync>;
type IsRead = Arc<dyn Fn(&Value) -> serde_json::Result<bool> + Send + Sync>;

fn as_json<R: Serialize + 'static>(draw: fn(&mut Rng, u64) -> R) -> Draw {
    Box::new(move |rng, number| json(draw(rng, number)))
}

/// What a protocol's clients ask.
pub(crate) struct Workload {
    pub(crate) draw: Draw,
    pub(crate) draw_when_calm: Draw,
    /// Fails for JSON that is no request.
    pub(crate) is_read: IsRead,
    pub(crate) read_back: ReadBack,
}

impl<M: Networked + 'static> Simulation<M> {
    /// Gives the protocol clients, and the property `linearizability`: their operations must fit the
    /// sequential `model`. Nodes get them in [`Node::request`](crate::Node::request).
    ///
    /// `workload` draws a request. It is given a number that no other request of the run gets, since
    /// writes of distinct values show the most.
    pub fn clients<S>(mut self, model: S, workload: fn(&mut Rng, u64) -> S::Request) -> Self
    where
        S: Sequential<Request: Serialize + DeserializeOwned, Response: DeserializeOwned>,
        S: Clone + Send + 'static,
    {
        let (reads, writes) = (model.clone(), model.clone());
        self.workload = Some(Workload {
            draw: as_json(workload),
            draw_when_calm: as_json(workload),
            is_read: Arc::new(move |request| Ok(reads.is_read(&S::Request::deserialize(request)?))),
            read_back: Box::new(move |write| {
                writes.read_back(&S::Request::deserialize(write).ok()?).map(json)
            }),
        });
        self.checker([LINEARIZABLE], move |_| Linearizable::new(model.clone()))
    }

    /// Gives the protocol clients whose answers only your own checkers judge. `workload` draws the
    /// requests of the fault phase, and `when_calm` those of the calm phase.
    pub fn unchecked_clients<R: Serialize + DeserializeOwned + 'static>(
        self,
        workload: fn(&mut Rng, u64) -> R,
        when_calm: fn(&mut Rng, u64) -> R,
    ) -> Self {
        let (draw, draw_when_calm) = (as_json(workload), as_json(when_calm));
        let is_read = Arc::new(|request: &Value| R::deserialize(request).map(|_| false));
        let read_back = Box::new(|_: &Value| None);
        Self { workload: Some(Workload { draw, draw_when_calm, is_read, read_back }), ..self }
    }

    /// Adds the property `progress`: once the faults have stopped, and if a majority of the nodes is
    /// up, a new write is answered `within` this long, and so is a read.
    ///
    /// # Panics
    /// Unless it follows [`clients`](Self::clients).
    pub fn answers_within(self, within: impl Into<Time>) -> Self {
        let within = within.into();
        self.answers_within_from(move |_| within)
    }

    /// [`answers_within`](Self::answers_within), where that depends on the run's model.
    pub fn answers_within_from(self, within: impl Fn(&M) -> Time + Sync + 'static) -> Self {
        let workload = self.workload.as_ref().expect("`answers_within` must follow `clients`");
        let is_read = workload.is_read.clone();
        self.checker([PROGRESS], move |model| Progress::new(within(model), is_read.clone()))
    }
}
