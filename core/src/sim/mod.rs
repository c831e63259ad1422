//! The simulator: runs a model under faults drawn from one seed.

mod checker;
mod fault;
mod findings;
mod network;
mod plan;
mod protocol;
mod world;

pub use checker::{Checker, Liveness, Logger, Logs, Step};
pub use fault::{Fault, FaultKind, PacketId};
pub use findings::{Findings, HYGIENE};
pub use network::SimNetwork;
pub use plan::{Latency, Plan};
pub use protocol::{BadSetting, Claim, Declaration, Property, Protocol, Setup};
pub use world::{Status, World};
