//! The clients of a protocol.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Simulation;
use crate::check::World;
use crate::clients::{Draw, LINEARIZABLE, Linearizable, PROGRESS, Progress, Workload, json};
use crate::history::Sequential;
use crate::{Networked, Rng, Time};

impl<M: Networked + 'static> Simulation<M> {
    /// Gives the protocol clients, and the property `linearizability`: their operations must fit the
    /// sequential `model`. Nodes get them in [`Node::request`](crate::Node::request).
    ///
    /// `workload` draws a request. It is given a number that no other request of the run gets, since
    /// writes of distinct values show the most.
    pub fn clients<S>(mut self, model: S, workload: fn(&mut Rng, u64) -> S::Request) -> Self
    where
        S: Sequential<Request: Serialize + DeserializeOwned, Response: DeserializeOwned>,
        S: Clone + Send,
    {
        let (reads, writes) = (model.clone(), model.clone());
        self.definition().workload = Some(Workload {
            draw: as_json(workload),
            draw_when_calm: as_json(workload),
            is_checked: true,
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
        mut self,
        workload: fn(&mut Rng, u64) -> R,
        when_calm: fn(&mut Rng, u64) -> R,
    ) -> Self {
        let (draw, draw_when_calm) = (as_json(workload), as_json(when_calm));
        let is_read = Arc::new(|request: &Value| R::deserialize(request).map(|_| false));
        let read_back = Box::new(|_: &Value| None);
        self.definition().workload =
            Some(Workload { draw, draw_when_calm, is_checked: false, is_read, read_back });
        self
    }

    /// Adds the property `progress`: once the faults have stopped, and if a majority of the nodes is
    /// up, a new write is answered `within` this long, and so is a read.
    ///
    /// # Panics
    /// Unless it follows [`clients`](Self::clients).
    pub fn answers_within(self, within: impl Into<Time>) -> Self {
        let within = within.into();
        self.answers_within_from(move |_, _| within)
    }

    /// [`answers_within`](Self::answers_within), where that depends on the run: on its settings, or
    /// on how long its fault phase was.
    pub fn answers_within_from(
        self,
        within: impl Fn(&M, &World) -> Time + Clone + Sync + 'static,
    ) -> Self {
        let workload =
            self.0.definition.workload.as_ref().expect("`answers_within` must follow `clients`");
        let is_read = workload.is_read.clone();
        self.check(PROGRESS, Progress::new(within, is_read))
    }
}

fn as_json<R: Serialize + 'static>(draw: fn(&mut Rng, u64) -> R) -> Draw {
    Box::new(move |rng, number| json(draw(rng, number)))
}
