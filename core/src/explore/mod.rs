//! Checks every order of events in a small cluster.
//!
//! A node needs `Clone`, `Eq` and `Hash`. Then [`explore`](crate::sim::Simulation::explore) its
//! protocol in a test, or make that [`explorable`](crate::sim::Simulation::explorable) for the
//! command line.
//!
//! A node that panics fails `hygiene/panic`, with the path. The search does not go on from there.
//! A [`Checker`](crate::sim::Checker) of your own is judged as its `search_check` method says.
//!
//! ```
//! use stepwell_core::explore::Search;
//! use stepwell_core::sim::simulate;
//! use stepwell_core::{Context, Node, NodeId, Time};
//!
//! /// Each node tells the others the highest address that it has heard of.
//! #[derive(Clone, PartialEq, Eq, Hash)]
//! struct Highest(NodeId);
//!
//! impl Node for Highest {
//!     type Settings = ();
//!     type Message = NodeId;
//!     type Timer = ();
//!     type Event = ();
//!
//!     fn start(_: &(), cx: &mut Context<Self>) -> Self {
//!         cx.every(Time::secs(1), ());
//!         Self(cx.id())
//!     }
//!
//!     fn receive(&mut self, _: NodeId, heard: &NodeId, _: &mut Context<Self>) {
//!         self.0 = self.0.max(*heard);
//!     }
//!
//!     fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
//!         cx.broadcast(self.0);
//!     }
//! }
//!
//! simulate::<Highest>("highest")
//!     .eventually("agreement", Time::secs(5), |cluster| {
//!         match cluster.nodes().find(|(_, node)| node.0 + 1 < cluster.size()) {
//!             Some((id, _)) => Err(format!("node {id} lags behind")),
//!             None => Ok(()),
//!         }
//!     })
//!     .explore(Search::nodes(3));
//! ```

mod assumptions;
mod bfs;
mod checkers;
mod cluster_view;
mod components;
mod counterexample;
mod cycle;
mod draws;
mod explored;
mod histories;
mod inbox;
mod interner;
mod job;
mod judge;
mod liveness;
mod missed_kinds;
mod network;
mod node_state;
mod options;
mod path;
mod path_runner;
mod path_step;
mod report;
mod repro;
mod scope;
mod searcher;
mod seen;
mod space;
mod story;
mod successors;
mod tables;
mod transition;
mod transitions;

use std::hash::Hash;

pub use self::explored::{Counterexample, Explored};
pub use self::options::Search;
use self::scope::Scope;
pub(crate) use self::searcher::{ScenarioOptions, Searcher};
use crate::Node;

/// A node whose states a search can tell apart. Every type that has these traits is one.
pub trait Explorable:
    Node<Message: Eq + Hash + Send + Sync, Timer: Eq + Send + Sync, Event: Send + Sync>
    + Clone
    + Eq
    + Hash
    + Send
    + Sync
    + 'static
{
}

impl<N> Explorable for N
where
    N: Node<Message: Eq + Hash + Send + Sync, Timer: Eq + Send + Sync, Event: Send + Sync>,
    N: Clone + Eq + Hash + Send + Sync + 'static,
{
}
