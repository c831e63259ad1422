//! The simulator: runs a model under faults drawn from one seed.

mod checker;
mod document;
mod engine;
mod execution;
mod fault;
mod findings;
mod network;
mod observer;
mod panics;
mod plan;
mod protocol;
mod queue;
mod scenario;
mod script;
mod swarm;
mod validity;
mod world;

pub use checker::{Checker, Liveness, Logger, Logs, Step};
pub use document::{Document, MAX_FILE};
pub use execution::{Ending, Execution, MAX_NODES, MAX_STEPS, MAX_TIME, Outcome, Until, execute};
pub use fault::{Fault, FaultKind, PacketId};
pub use findings::{Findings, HYGIENE};
pub use network::SimNetwork;
pub use plan::{Latency, Plan};
pub use protocol::{BadSetting, Claim, Declaration, Property, Protocol, Setup};
pub use scenario::Scenario;
pub use world::{Status, World};
