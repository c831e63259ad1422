//! Turns the numbers of a state into a cluster that properties can look at.

use super::Explorable;
use super::node_state::NodeState;
use super::space::Space;
use crate::Cluster;

/// One thread's cluster, into which it moves its own copies of the nodes of each state.
pub(super) struct ClusterView<N: Explorable> {
    cluster: Cluster<N>,
    /// The node state that is at each address.
    shown: Vec<u32>,
    /// The copies that are not in the cluster.
    copies: Vec<Option<N>>,
    /// For each node state that has one there, its place.
    places: Vec<Option<u32>>,
}

impl<N: Explorable> ClusterView<N> {
    pub(super) fn new(cluster: Cluster<N>) -> Self {
        Self {
            shown: (0..cluster.size() as u32).collect(),
            cluster,
            copies: vec![],
            places: vec![],
        }
    }

    #[inline]
    pub(super) fn show(&mut self, space: &Space<N>, state: &[u32]) -> &Cluster<N> {
        if self.places.len() < space.transitions.states.len() {
            self.places.resize(space.transitions.states.len(), None);
        }
        for (id, shown) in self.shown.iter_mut().enumerate() {
            let new = space.tables.node_states[state[id] as usize];
            let old = std::mem::replace(shown, new);
            if old != new {
                let NodeState { node, up, .. } = space.transitions.state(new);
                let place = self.places[new as usize].unwrap_or_else(|| {
                    self.copies.push(node.clone());
                    self.copies.len() as u32 - 1
                });
                self.cluster.swap(id, &mut self.copies[place as usize], *up);
                self.places[old as usize] = Some(place);
            }
        }
        &self.cluster
    }
}
