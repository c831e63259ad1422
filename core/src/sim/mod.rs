//! Defines a protocol, and runs it under faults drawn from one seed.
//!
//! Start at [`simulate`], which gives a [`Simulation`]. Run that in a [`Test`], or else in a
//! [`Sweep`], which adds its runs up to a [`Summary`] and shrinks each failure to a repro.

mod determinism;
mod engine;
mod execution;
mod observer;
mod outcome;
mod plan;
mod repro;
mod simulator;
mod sweep;

pub(crate) use self::execution::Execution;
use self::execution::Until;
use self::outcome::{Ending, Limit, MAX_STEPS, Outcome};
pub(crate) use self::plan::scenario::Scenario;
use self::plan::{Latency, Plan};
pub use self::repro::replay::Reproduce;
pub use self::repro::story::Narration;
pub(crate) use self::simulator::Simulator;
pub use self::sweep::job::Simulated;
pub use self::sweep::seeds::{Seeds, Shard};
pub use self::sweep::summary::{Failure, Stop, Summary};
pub(crate) use self::sweep::summary::{Job, ReplayComparison};
pub use self::sweep::{Output, Sweep};
pub use crate::check::{
    Checker, DETERMINISM, Findings, HYGIENE, Judge, Liveness, Network, Property, Status, Step,
    World,
};
pub use crate::definition::{BadSetting, Catalog, Setup};
use crate::digest::Digest;
pub use crate::document::Document;
use crate::fault::Fault;
pub use crate::fault::FaultKind;
pub use crate::protocol::Protocol;
pub use crate::repro_file::ReproTarget;
pub use crate::run::panics::Abort;
pub use crate::simulation::{Nodes, Simulation, simulate};
pub use crate::test::Test;
