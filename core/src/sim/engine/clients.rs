//! Hands nodes the requests of clients, who are no nodes, so that no fault hits them.

use std::collections::BTreeSet;
use std::ops::ControlFlow::Continue;

use serde_json::Value;

use super::{Engine, Flow};
use crate::rng::{mix, stream};
use crate::sim::Status;
use crate::{Call, Input, Networked, NodeId, Reply, Rng};

/// The calm phase numbers its requests from here, above any of a plan's.
const FIRST_CALM_REQUEST: u64 = 1_000_000;
/// The most distinct final reads, and how many requests are drawn to find more than the plan has.
const MAX_FINAL_READS: usize = 8;
const SAMPLES: u64 = 32;
/// For how many rounds the final reads are tried, and for how many of those alone. A store may need
/// a new write before it can answer a read.
const READ_ROUNDS: u32 = 20;
const ROUNDS_ALONE: u32 = 3;

/// What clients do in the calm phase. First they read the store back from every node, before a new
/// write can hide one that a fault lost. Then they draw requests, so that liveness can be judged.
#[derive(Default)]
pub(super) struct CalmClients {
    requests: u64,
    final_reads: Vec<Value>,
    read_ids: BTreeSet<u64>,
    /// For how many more rounds those are tried, unless one is answered.
    rounds_left: u32,
}

impl CalmClients {
    pub(super) fn are_reading(&self) -> bool {
        self.rounds_left > 0
    }

    pub(super) fn note(&mut self, replies: &[Reply]) {
        if replies.iter().any(|it| it.response.is_some() && self.read_ids.contains(&it.id)) {
            self.rounds_left = 0;
        }
    }

    fn next_id(&mut self) -> u64 {
        self.requests += 1;
        FIRST_CALM_REQUEST + self.requests - 1
    }
}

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

    /// Picks the final reads, if anything was written: the plan's last ones, and then drawn ones.
    pub(super) fn plan_final_reads(&mut self) {
        let Some(workload) = self.workload else { return };
        let is_read = |request: &Value| (workload.is_read)(request).unwrap_or(false);
        let planned = self.plan.requests.iter().rev().map(|planned| &planned.request);
        if planned.clone().all(is_read) {
            return;
        }
        let rng = &mut Rng::new(!self.plan.seed, stream::CALM_REQUESTS);
        let drawn = (1..=SAMPLES).map(|number| (workload.draw)(rng, number));
        let reads = &mut self.calm_clients.final_reads;
        for request in planned.cloned().chain(drawn) {
            if reads.len() < MAX_FINAL_READS && !reads.contains(&request) && is_read(&request) {
                reads.push(request);
            }
        }
        if !reads.is_empty() {
            (self.calm_clients.rounds_left, self.watches_steps) = (READ_ROUNDS, true);
        }
    }

    pub(super) fn read_from_each_node(&mut self) -> Flow {
        self.calm_clients.rounds_left -= 1;
        let is_alone = READ_ROUNDS - self.calm_clients.rounds_left <= ROUNDS_ALONE;
        for read in self.calm_clients.final_reads.clone() {
            for node in 0..self.plan.nodes {
                let id = self.calm_clients.next_id();
                self.calm_clients.read_ids.insert(id);
                self.request(node, id, &read)?;
            }
        }
        if is_alone { Continue(()) } else { self.request_of_each_node() }
    }

    pub(super) fn request_of_each_node(&mut self) -> Flow {
        let Some(workload) = self.workload else { return Continue(()) };
        let seed = self.plan.seed ^ mix(self.calm_clients.requests);
        let rng = &mut Rng::new(seed, stream::CALM_REQUESTS);
        (0..self.plan.nodes).try_for_each(|node| {
            let id = self.calm_clients.next_id();
            self.request(node, id, &(workload.draw)(rng, id))
        })
    }
}
