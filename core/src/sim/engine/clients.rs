//! Hands nodes the requests of clients, who are no nodes, so that no fault hits them.

use std::ops::ControlFlow::Continue;

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{Engine, Flow};
use crate::clients::ROUNDS_OF_READS_ALONE;
use crate::rng::{mix, stream};
use crate::sim::{Liveness, Status};
use crate::{Call, Input, Networked, NodeId, Reply, Rng};

/// The calm phase numbers its requests from here, above any of a plan's.
const FIRST_CALM_REQUEST: u64 = 1_000_000;
/// The most distinct final reads, and how many requests are drawn to find some.
const MAX_FINAL_READS: usize = 32;
const SAMPLES: u64 = 32;
/// For how many rounds a final read is tried that no node answers.
const READ_ROUNDS: u32 = 20;

/// What clients do in the calm phase. First they read the store back from every node, before a new
/// write can hide one that a fault lost. Then they draw requests, so that liveness can be judged.
#[derive(Default)]
pub(super) struct CalmClients {
    requests: u64,
    /// Each final read, with the nodes that have answered it.
    final_reads: Vec<(Value, Vec<NodeId>)>,
    /// The read and the node behind each id.
    asked: FxHashMap<u64, (usize, NodeId)>,
    rounds: u32,
    /// Whether a round of drawn requests is still to come, even if no checker asks for one.
    owes_requests: bool,
}

impl CalmClients {
    /// Whether a final read awaits its answer.
    #[inline]
    pub(super) fn is_reading(&self) -> bool {
        !self.asked.is_empty()
    }

    #[inline]
    pub(super) fn note(&mut self, replies: &[Reply]) {
        let answers = replies.iter().filter(|reply| reply.response.is_some());
        for (read, node) in answers.filter_map(|reply| self.asked.remove(&reply.id)) {
            self.final_reads[read].1.push(node);
        }
    }

    /// The reads to make in this round, each with its node. Some nodes may never answer one, and a
    /// store may need a new write before any can.
    fn due(&self, status: &[Status]) -> Vec<(usize, NodeId)> {
        let mut due = vec![];
        for (read, (_, answered)) in self.final_reads.iter().enumerate() {
            if self.rounds < if answered.is_empty() { READ_ROUNDS } else { ROUNDS_OF_READS_ALONE } {
                let owes =
                    |node: &NodeId| status[*node] != Status::Down && !answered.contains(node);
                due.extend((0..status.len()).filter(owes).map(|node| (read, node)));
            }
        }
        due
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
        self.runner.world.last_request = self.runner.world.now;
        self.outcome.packets += 1;
        self.outcome.events += 1;
        self.inject(node, Input::Request(Box::new(Call::new(id, request))))
    }

    /// Is called as the calm phase begins.
    pub(super) fn plan_calm_clients(&mut self) {
        self.calm_clients.owes_requests = self.config.protocol.clients_can_wait();
        if !self.plan.clients_wait {
            self.runner.world.clients_begin = Some(self.runner.world.late_packets_until);
        }
        self.plan_final_reads();
    }

    /// Picks the final reads: those of what the plan wrote last, or else any that clients make.
    fn plan_final_reads(&mut self) {
        let Some(workload) = self.workload else { return };
        let is_read = |request: &Value| (workload.is_read)(request).unwrap_or(false);
        let planned = self.plan.requests.iter().rev().map(|planned| planned.request.clone());
        let (mut reads, writes): (Vec<_>, Vec<_>) = planned.partition(is_read);
        let rng = &mut Rng::new(!self.plan.seed, stream::CALM_REQUESTS);
        reads.extend((1..=SAMPLES).map(|number| (workload.draw)(rng, number)).filter(is_read));
        // A store that clients never read may not know how to answer a read.
        if writes.is_empty() || reads.is_empty() {
            return;
        }
        let exact = Vec::from_iter(writes.iter().filter_map(&workload.read_back));
        let chosen = &mut self.calm_clients.final_reads;
        for read in if exact.is_empty() { reads } else { exact } {
            if chosen.len() < MAX_FINAL_READS && chosen.iter().all(|(known, _)| *known != read) {
                chosen.push((read, vec![]));
            }
        }
    }

    /// Makes a calm round's requests, or ends the run if nothing is left to read or to judge.
    pub(super) fn calm_round(&mut self, liveness: Liveness) -> Flow {
        if self.runner.world.clients_begin.is_none() {
            // A checker that is plainly pending may need clients, so that ends the wait too.
            if liveness != Liveness::PendingWithoutRequests {
                self.runner.world.clients_begin = Some(self.runner.world.now);
            }
            return Continue(());
        }
        let due = self.calm_clients.due(&self.runner.world.status);
        match liveness {
            _ if !due.is_empty() || self.calm_clients.owes_requests => {}
            Liveness::Settled => return self.finish(),
            Liveness::PendingWithoutRequests => return Continue(()),
            Liveness::Pending => {}
        }
        let reads_alone = !due.is_empty() && self.calm_clients.rounds < ROUNDS_OF_READS_ALONE;
        self.calm_clients.rounds += 1;
        for (read, node) in due {
            let id = self.calm_clients.next_id();
            self.calm_clients.asked.insert(id, (read, node));
            self.request(node, id, &self.calm_clients.final_reads[read].0.clone())?;
        }
        if reads_alone { Continue(()) } else { self.request_of_each_node() }
    }

    fn request_of_each_node(&mut self) -> Flow {
        let Some(workload) = self.workload else { return Continue(()) };
        self.calm_clients.owes_requests = false;
        let seed = self.plan.seed ^ mix(self.calm_clients.requests);
        let rng = &mut Rng::new(seed, stream::CALM_REQUESTS);
        (0..self.plan.nodes).try_for_each(|node| {
            let id = self.calm_clients.next_id();
            self.request(node, id, &(workload.draw_when_calm)(rng, id))
        })
    }
}
