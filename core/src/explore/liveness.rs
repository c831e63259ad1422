//! Looks for a fair loop among some states, such as those in which an `eventually` does not hold.
//!
//! Faults are over once the loop begins, so it is fair and possible if:
//! 1. each timer that is set, and each packet that cannot have been lost, is served in it;
//! 2. each packet that it sends arrives in it;
//! 3. each packet that arrives in it is sent in it, since old copies run out;
//! 4. it could go on whatever its nodes draw, since each outcome of a draw comes up in the end.
//!
//! On ordered links a state holds every packet, so it is enough that each link moves on.
//!
//! A loop may have no step. That is a state in which nothing more need happen.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::bfs::Bfs;
use super::components::{Edge, Graph};
use super::explored::Limit;
use super::transition::Cause;
use super::{Explorable, Search};
use crate::NodeId;

/// Something that a loop does, or has to do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Obligation {
    Timer(NodeId, u32),
    Receive(u32),
    Send(u32),
    /// A node takes what is next on its ordered link from a peer.
    Link(NodeId, NodeId),
}

/// A loop: the number of its first state, and its transitions.
pub(super) struct Loop {
    pub(super) first: usize,
    pub(super) steps: Vec<u32>,
}

pub(super) struct FairCycleSearch<'a, N: Explorable> {
    bfs: &'a Bfs<'a, N>,
    search: &'a Search<'a>,
    /// The numbers of the states, in order. The graph's vertices index this.
    among: &'a [u32],
    graph: Graph,
    /// Whether a loop has been ruled out because a draw leads out of it.
    pub(super) needs_fair_draws: bool,
    /// Whether one has been ruled out only because a draw leaves the bounds.
    pub(super) needs_bounds: bool,
}

impl<'a, N: Explorable> FairCycleSearch<'a, N> {
    pub(super) fn new(
        bfs: &'a Bfs<'a, N>,
        among: &'a [u32],
        search: &'a Search,
    ) -> Result<Self, Limit> {
        let states = || among.iter().map(|&number| bfs.state(number as usize));
        let room = search
            .max_memory
            .checked_sub((bfs.bytes() + 100 * among.len()) as u64)
            .ok_or(Limit::Memory)?
            / size_of::<Edge>() as u64;
        let vertices: FxHashMap<&[u32], u32> = states().zip(0..).collect();
        let mut graph = Graph::default();
        for state in states() {
            let mut edges = vec![];
            bfs.space.tables.edges(state, |label, next| {
                let cause = bfs.space.transitions.get(label).cause;
                if matches!(cause, Cause::Timer(_) | Cause::Receive(_) | Cause::Disconnect(_)) {
                    edges.extend(vertices.get(next).map(|&to| Edge { to, label }));
                }
            });
            if graph.push(edges) as u64 > room {
                return Err(Limit::Memory);
            } else if search.is_interrupted() {
                return Err(Limit::Interrupted);
            }
        }
        Ok(Self { bfs, search, among, graph, needs_fair_draws: false, needs_bounds: false })
    }

    /// The fair loop through one of these states that the shortest path leads to, if there is any.
    pub(super) fn fair_loop(&mut self, through: &[u32]) -> Result<Option<Loop>, Limit> {
        let mut best: Option<u32> = None;
        let mut components = self.graph.split(Vec::from_iter(0..self.among.len() as u32));
        while let Some(component) = components.pop() {
            if self.search.is_interrupted() {
                return Err(Limit::Interrupted);
            }
            let is_wanted = |&it: &u32| through.binary_search(&self.among[it as usize]).is_ok();
            let first = component.iter().copied().find(is_wanted);
            let Some(first) = first.filter(|&first| best.is_none_or(|best| first < best)) else {
                continue;
            };
            let edges = component.iter().flat_map(|&vertex| self.graph.edges(vertex));
            let labels = FxHashSet::from_iter(edges.map(|edge| edge.label));
            let done = FxHashSet::from_iter(labels.iter().flat_map(|&label| self.does(label)));
            // What is owed in one state stays owed until it is done, so no smaller loop is fair.
            if !self.owed(first).all(|obligation| done.contains(&obligation)) {
                continue;
            }
            let is_unfit =
                |&label: &u32| self.incurs(label).any(|obligation| !done.contains(&obligation));
            let unfit = FxHashSet::from_iter(labels.into_iter().filter(is_unfit));
            if !unfit.is_empty() {
                self.graph.remove(&component, |edge| unfit.contains(&edge.label));
            } else if self.remove_draws_that_lead_out(&component, true) {
                self.needs_fair_draws = true;
            } else if self.remove_draws_that_lead_out(&component, false) {
                self.needs_bounds = true;
            } else {
                best = Some(first);
                continue;
            }
            components.extend(self.graph.split(component));
        }
        Ok(best.map(|first| self.walk(first)))
    }

    /// Removes each step that has another outcome outside the component, and says whether there was
    /// one. With `in_bounds`, an outcome that leaves the bounds does not count.
    fn remove_draws_that_lead_out(&mut self, component: &[u32], in_bounds: bool) -> bool {
        let transitions = &self.bfs.space.transitions;
        let outcomes =
            |label| transitions.computed(transitions.get(label).from, transitions.get(label).cause);
        let mut removed = false;
        for &vertex in component {
            let inside = FxHashSet::from_iter(self.graph.edges(vertex).map(|edge| edge.label));
            let mut steps = FxHashSet::from_iter(inside.iter().map(|&label| outcomes(label)));
            let leads_out = |it: &u32| !inside.contains(it) && !transitions.get(*it).crashes_midway;
            steps.retain(|all| all.clone().any(|it| leads_out(&it)));
            if in_bounds && !steps.is_empty() {
                let mut exits = vec![];
                let state = self.bfs.state(self.among[vertex as usize] as usize);
                self.bfs
                    .space
                    .tables
                    .edges(state, |it, _| exits.extend(Some(it).filter(leads_out)));
                steps.retain(|all| exits.iter().any(|it| all.contains(it)));
            }
            self.graph.remove(&[vertex], |edge| steps.contains(&outcomes(edge.label)));
            removed |= !steps.is_empty();
        }
        removed
    }

    fn owed(&self, vertex: u32) -> impl Iterator<Item = Obligation> {
        let (space, links) = (&self.bfs.space, self.bfs.space.scope.links);
        let state = self.bfs.state(self.among[vertex as usize] as usize);
        space.locals(state).iter().flat_map(move |&local| {
            let node = space.node(local);
            let packets =
                space.inbox(local).entries.iter().filter_map(move |it| match links.ordered {
                    true => Some(Obligation::Link(node.id, it.from.into())),
                    false => (links.must_arrive && it.count > 0)
                        .then_some(Obligation::Receive(it.packet)),
                });
            node.timers.iter().map(|timer| Obligation::Timer(node.id, timer.kind)).chain(packets)
        })
    }

    fn does(&self, label: u32) -> impl Iterator<Item = Obligation> {
        let (transitions, ordered) =
            (&self.bfs.space.transitions, self.bfs.space.scope.links.ordered);
        let transition = transitions.get(label);
        let node = transitions.state(transition.from).id;
        let received = match transition.cause {
            Cause::Receive(packet) if ordered => {
                Some(Obligation::Link(node, transitions.packets[packet].from))
            }
            Cause::Receive(packet) => Some(Obligation::Receive(packet)),
            Cause::Disconnect(peer) => Some(Obligation::Link(node, peer)),
            _ => None,
        };
        let timers = transition.served.iter().map(move |&kind| Obligation::Timer(node, kind));
        let sends = transition.sends.iter().filter(move |_| !ordered);
        timers.chain(received).chain(sends.map(|&packet| Obligation::Send(packet)))
    }

    /// What a loop with this step has to do too.
    fn incurs(&self, label: u32) -> impl Iterator<Item = Obligation> {
        self.does(label).filter_map(|obligation| match obligation {
            Obligation::Send(packet) => Some(Obligation::Receive(packet)),
            Obligation::Receive(packet) => Some(Obligation::Send(packet)),
            Obligation::Timer(..) | Obligation::Link(..) => None,
        })
    }

    /// Goes round a fair component, each time to the nearest step that does something owed.
    fn walk(&self, first: u32) -> Loop {
        let (mut owed, mut done) = (FxHashSet::from_iter(self.owed(first)), FxHashSet::default());
        let (mut at, mut steps) = (first, vec![]);
        while at != first || !owed.is_empty() {
            let is_goal = |edge: &Edge| match owed.is_empty() {
                true => edge.to == first,
                false => self.does(edge.label).any(|obligation| owed.contains(&obligation)),
            };
            for edge in self.nearest(at, is_goal) {
                done.extend(self.does(edge.label));
                owed.extend(self.incurs(edge.label));
                steps.push(edge.label);
                at = edge.to;
            }
            owed.retain(|obligation| !done.contains(obligation));
        }
        Loop { first: self.among[first as usize] as usize, steps }
    }

    /// The shortest way from a vertex that ends with such an edge.
    fn nearest(&self, from: u32, is_goal: impl Fn(&Edge) -> bool) -> Vec<Edge> {
        let (mut queue, mut came) = (VecDeque::from([from]), FxHashMap::from_iter([(from, None)]));
        while let Some(vertex) = queue.pop_front() {
            for edge in self.graph.edges(vertex) {
                if is_goal(&edge) {
                    let back = std::iter::successors(Some((vertex, edge)), |(at, _)| came[at]);
                    let mut way = Vec::from_iter(back.map(|(_, edge)| edge));
                    way.reverse();
                    return way;
                }
                came.entry(edge.to).or_insert_with(|| {
                    queue.push_back(edge.to);
                    Some((vertex, edge))
                });
            }
        }
        unreachable!("a fair component has a step for each obligation")
    }
}
