//! The simulator: runs a model under faults drawn from one seed.
//!
//! A [`Scenario`] and a seed give a [`Plan`]. An [`Execution`] runs the plan on a [`Protocol`]'s
//! model, under its [`Checker`], and gives an [`Outcome`]. A [`Sweep`] adds outcomes up to a
//! [`Report`], and shrinks each failure to a repro. To test a node of your own, start at
//! [`simulate`].

mod capture;
mod checker;
mod digest;
mod document;
mod emit;
mod engine;
mod execution;
mod fault;
mod findings;
mod merge;
mod network;
mod observer;
mod panics;
mod plan;
mod protocol;
mod queue;
mod recording;
mod report;
mod repro;
mod scenario;
mod script;
mod seeds;
mod settings;
mod shrink;
mod simulation;
mod simulator;
mod story;
mod summary;
mod swarm;
mod sweep;
mod test;
mod transcript;
mod validity;
mod world;

pub use checker::{Checker, Liveness, Logger, Logs, Step};
pub use digest::Digest;
pub use document::{Document, MAX_FILE};
pub use execution::{
    Ending, Execution, Limit, MAX_NODES, MAX_STEPS, MAX_TIME, Outcome, Until, execute,
};
pub use fault::{Fault, FaultKind, PacketId};
pub use findings::{Findings, HYGIENE};
pub use network::SimNetwork;
pub use plan::{Latency, Plan};
pub use protocol::{BadSetting, Claim, Declaration, Property, Protocol, Setup};
pub use report::{
    Coverage, Failure, Frequency, Job, Limited, PropertyStatus, Replayed, Report, Stop, Verdict,
};
pub use scenario::Scenario;
pub use seeds::{Seeds, Shard};
pub use settings::Settings;
pub use simulation::{Checkers, Nodes, Simulation, simulate};
pub use simulator::{Replay, Simulated, Simulator};
pub use sweep::{DETERMINISM, Output, Sweep};
pub use test::Test;
pub use world::{Status, World};
