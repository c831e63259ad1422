//! Hands nodes the requests of clients, who are no nodes, so that no fault hits them.

use std::ops::ControlFlow::Continue;

use serde_json::Value;

use super::{Engine, Flow};
use crate::rng::{mix, stream};
use crate::sim::Status;
use crate::{Call, Input, Networked, NodeId, Rng};

/// The calm phase numbers its requests from here, above any of a plan's.
const FIRST_CALM_REQUEST: u64 = 1_000_000;

impl<M: Networked> Engine<'_, '_, M> {
    /// A request to a node that is down is never made.
    pub(super) fn request(&mut self, node: NodeId, id: u64, request: &Value) -> Flow {
        if self.runner.world.status[node] == Status::Down {
            return Continue(());
        }
        self.outcome.packets += 1;
        self.outcome.events += 1;
        self.inject(node, Input::Request(Box::new(Call::new(id, request))))
    }

    /// Keeps a service busy in a round of the calm phase, so that its liveness can be judged.
    pub(super) fn request_of_each_node(&mut self) -> Flow {
        let Some(workload) = self.workload else { return Continue(()) };
        let rng = &mut Rng::new(self.plan.seed ^ mix(self.calm_requests), stream::CALM_REQUESTS);
        (0..self.plan.nodes).try_for_each(|node| {
            let id = FIRST_CALM_REQUEST + self.calm_requests;
            self.calm_requests += 1;
            self.request(node, id, &(workload.draw)(rng, id))
        })
    }
}
