//! The simulator: runs a model under faults drawn from one seed.
//!
//! A [`Scenario`] and a seed give a [`Plan`]. An [`Execution`] runs the plan on a [`Protocol`]'s
//! model, under its [`Checker`], and gives an [`Outcome`]. A [`Sweep`] adds outcomes up to a
//! [`Report`], and shrinks each failure to a repro. To test a node of your own, start at
//! [`simulate`].

mod checker;
mod engine;
mod findings;
mod observer;
mod plan;
mod protocol;
mod repro;
mod simulation;
mod simulator;
mod sweep;
mod test;

pub use checker::{Checker, Liveness, Logger, Logs, Step};
pub use engine::digest::Digest;
pub use engine::execution::{
    Ending, Execution, Limit, MAX_FAULTS, MAX_NODES, MAX_STEPS, MAX_TIME, Outcome, Until, execute,
};
pub use engine::network::SimNetwork;
pub use engine::world::{Status, World};
pub use findings::{Findings, HYGIENE};
pub use plan::document::{Document, MAX_FILE};
pub use plan::fault::{Fault, FaultKind, PacketId};
pub use plan::scenario::Scenario;
pub use plan::settings::Settings;
pub use plan::{Latency, Plan};
pub use protocol::{BadSetting, Claim, Declaration, Property, Protocol, Setup};
pub use simulation::{Checkers, Nodes, Simulation, simulate};
pub use simulator::{Replay, Simulated, Simulator};
pub use sweep::report::{
    Coverage, Failure, Frequency, Job, Limited, PropertyStatus, Replayed, Report, Stop, Verdict,
};
pub use sweep::seeds::{Seeds, Shard};
pub use sweep::{DETERMINISM, Output, Progress, Sweep};
pub use test::Test;
