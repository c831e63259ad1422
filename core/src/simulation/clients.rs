//! The clients of a protocol.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Simulation;
use crate::clients::{
    Draw, IsRead, LINEARIZABLE, Linearizable, PROGRESS, Progress, Workload, json,
};
use crate::history::Sequential;
use crate::{Networked, Rng, Time};

/// How many requests are drawn to tell whether one is a read.
const SAMPLES: u64 = 32;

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
        let is_read: IsRead = Arc::new(move |request| {
            let request = S::Request::deserialize(request)?;
            Ok(reads.is_read(&request) || changes_nothing(&reads, workload, &request))
        });
        self.definition().workload = Some(Workload {
            draw: as_json(workload),
            draw_when_calm: as_json(workload),
            is_read: is_read.clone(),
            read_back: Box::new(move |write| {
                writes.read_back(&S::Request::deserialize(write).ok()?).map(json)
            }),
        });
        self.checker([LINEARIZABLE], move |_| Linearizable::new(model.clone(), is_read.clone()))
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
        self.definition().workload = Some(Workload { draw, draw_when_calm, is_read, read_back });
        self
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
        let workload =
            self.0.definition.workload.as_ref().expect("`answers_within` must follow `clients`");
        let is_read = workload.is_read.clone();
        self.checker([PROGRESS], move |model| Progress::new(within(model), is_read.clone()))
    }
}

fn as_json<R: Serialize + 'static>(draw: fn(&mut Rng, u64) -> R) -> Draw {
    Box::new(move |rng, number| json(draw(rng, number)))
}

/// Whether a request leaves the initial state as it is, and each that a sample of the workload then
/// leads to. That decides only what clients ask and wait for, and never whether answers are right.
fn changes_nothing<S: Sequential>(
    model: &S,
    workload: fn(&mut Rng, u64) -> S::Request,
    request: &S::Request,
) -> bool {
    let keeps = |state: &S::State| model.step(state, request, None).as_ref() == Some(state);
    let (mut state, mut rng) = (model.initial(), Rng::new(0, 0));
    let others = (1..=SAMPLES).map(|number| workload(&mut rng, number));
    keeps(&state)
        && others.filter(|other| model.key(other) == model.key(request)).all(|other| {
            state = model.step(&state, &other, None).unwrap_or_else(|| state.clone());
            keeps(&state)
        })
}
