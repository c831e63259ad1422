//! Checks that the last steps of a path, as real nodes take them, can fairly repeat for ever.

use std::collections::BTreeSet;

use super::Explorable;
use super::network::Network;
use super::node_state::NodeState;
use crate::NodeId;
use crate::timer_id::equal_but_for_ids;

/// A loop that is being gone round.
pub(super) struct Cycle<N> {
    start: Vec<NodeState<N>>,
    /// The timers that were set at its start, and have not been served: each a node and a kind.
    pub(super) timers: BTreeSet<(NodeId, u32)>,
    /// Places in the network: of what was in flight at its start, and of the first that it sent.
    in_flight: Vec<usize>,
    first_sent: usize,
    /// The places of the packets that it has delivered.
    pub(super) delivered: Vec<usize>,
    /// What kept the `eventually` from holding at its start.
    pub(super) wrong: String,
}

impl<N: Explorable> Cycle<N> {
    pub(super) fn new(
        start: Vec<NodeState<N>>,
        network: &Network<N::Message>,
        wrong: String,
    ) -> Self {
        let timers = start.iter().flat_map(|it| it.timers.iter().map(|timer| (it.id, timer.kind)));
        Self {
            timers: timers.collect(),
            start,
            in_flight: network.in_flight().collect(),
            first_sent: network.flights.len(),
            delivered: vec![],
            wrong,
        }
    }

    /// If it has closed and is fair, returns the places of the earlier packets that never arrive.
    pub(super) fn close(
        &self,
        end: &[NodeState<N>],
        network: &Network<N::Message>,
    ) -> Option<Vec<usize>> {
        let is_closed = self.start.iter().zip(end).all(|(old, new)| equal_but_for_ids(old, new));
        if !is_closed || !self.timers.is_empty() {
            return None;
        }
        if network.links.ordered {
            return self.keeps_links_moving(network).then(Vec::new);
        }
        let is_among = |at: usize, others: &[usize]| {
            others.iter().any(|&other| network.packet(other) == network.packet(at))
        };
        let sent = Vec::from_iter(self.first_sent..network.flights.len());
        let mut lost = self.in_flight.clone();
        lost.retain(|&at| !is_among(at, &self.delivered));
        let is_fair = (lost.is_empty() || network.links.lossy)
            && sent.iter().all(|&at| is_among(at, &self.delivered))
            && self.delivered.iter().all(|&at| is_among(at, &sent));
        is_fair.then_some(lost)
    }

    /// Whether each link holds what it held at the start, and has moved on if that was anything.
    fn keeps_links_moving(&self, network: &Network<N::Message>) -> bool {
        let queues = |mut places: Vec<usize>| {
            tiny_sort::stable::sort_by_key(&mut places, |&at| network.link(at));
            Vec::from_iter(places.into_iter().map(|at| (network.link(at), network.packet(at))))
        };
        let has_moved = |link| {
            self.in_flight.iter().any(|&at| network.link(at) == link && network.flights[at].over)
        };
        queues(self.in_flight.clone()) == queues(network.in_flight().collect())
            && self.in_flight.iter().all(|&at| has_moved(network.link(at)))
    }
}
