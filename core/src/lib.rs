//! Checks distributed protocols step by step, from a seed or from the logs of real nodes.
//!
//! Two types matter. A [`Node`] is one process of your protocol, as a state machine. A
//! [`Simulation`](sim::Simulation) defines the protocol once: its nodes, faults, properties and log
//! format. Every driver then runs that definition, through the [`Model`] trait.
//!
//! ```
//! use stepwell_core::sim::{Test, simulate};
//! use stepwell_core::{Context, Node, NodeId, Time};
//!
//! /// Each node tells the others the highest address that it has heard of.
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
//! let highest = simulate::<Highest>("highest")
//!     .eventually("agreement", Time::secs(5), |cluster| {
//!         let most = cluster.nodes().map(|(_, node)| node.0).max();
//!         match cluster.nodes().find(|(_, node)| Some(node.0) < most) {
//!             Some((id, _)) => Err(format!("node {id} lags behind")),
//!             None => Ok(()),
//!         }
//!     })
//!     .logs("HIGHEST_TRACE");
//! Test::new(&highest).seeds(0..100).run();
//! ```

mod action;
mod aim;
mod check;
mod choices;
mod clients;
mod cluster;
mod definition;
mod digest;
mod disk;
mod distinct;
mod document;
mod error;
pub mod explore;
mod fault;
pub mod files;
pub mod history;
pub mod logs;
mod model;
mod node;
mod node_log;
mod panics;
mod protocol;
mod ratio;
pub mod report;
mod repro_file;
mod rng;
pub mod run;
mod settings;
pub mod sim;
mod simulation;
mod state;
mod test;
pub mod text;
mod threads;
mod time;
mod timer_id;
pub mod trace;
pub mod validate;

pub use action::{Action, Effects, Input, Networked, TimerId, TimerRequest};
pub use clients::{Call, Reply};
pub use cluster::Cluster;
pub use disk::Disk;
pub use error::Error;
pub use model::{Enabled, Model, NodeId, Reason};
pub use node::{Context, Node};
pub use node_log::{Host, NodeLog};
pub use ratio::Ratio;
pub use rng::Rng;
pub use state::State;
pub use time::Time;
