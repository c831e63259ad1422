//! One [`Model`] of a distributed protocol, and the two drivers that run it.

mod action;
mod cluster;
mod error;
pub mod files;
pub mod html;
pub mod logs;
mod model;
mod node;
mod parse;
mod ratio;
mod recorder;
mod rng;
pub mod run;
pub mod sim;
pub mod text;
mod time;
pub mod validate;

pub use action::{Action, Effects, Input, Networked, TimerId, TimerRequest};
pub use cluster::{Cluster, InFlight, Multiset, Repeating, Trusted};
pub use error::Error;
pub use model::{Enabled, Model, NodeId, Reason};
pub use node::{Context, Node};
pub use ratio::Ratio;
pub use rng::Rng;
pub use run::State;
pub use time::Time;
