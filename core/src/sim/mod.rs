//! Defines a protocol, and runs it under faults drawn from one seed.
//!
//! Start at [`simulate`], which gives a [`Simulation`]. Run that in a [`Test`], or else in a
//! [`Sweep`], which adds its runs up to a [`Summary`] and shrinks each failure to a repro.

mod determinism;
mod engine;
mod observer;
mod outcome;
mod plan;
mod repro;
mod reproduce;
mod run_config;
mod simulator;
mod sweep;

pub(crate) use self::determinism::recurred;
use self::outcome::{Ending, Limit, MAX_STEPS, Outcome};
pub(crate) use self::plan::scenario::Scenario;
use self::plan::{Latency, Plan};
pub use self::repro::story::Narration;
pub use self::reproduce::Reproduce;
pub(crate) use self::run_config::RunConfig;
use self::run_config::Until;
pub(crate) use self::simulator::Simulator;
pub use self::sweep::seeds::{Seeds, Shard};
pub use self::sweep::summary::{Failure, Stop, Summary};
pub(crate) use self::sweep::summary::{Job, ReproComparison};
pub use self::sweep::{Output, Sweep};
pub use crate::check::{
    Checker, DETERMINISM, Findings, HYGIENE, Liveness, Network, Property, SearchCheck, Status,
    Step, World, covers,
};
pub use crate::definition::{BadSetting, Catalog, Setup};
use crate::digest::Digest;
pub use crate::document::Document;
use crate::fault::Fault;
pub use crate::fault::FaultKind;
pub use crate::panics::Abort;
pub use crate::protocol::Protocol;
pub use crate::repro_file::ReproTarget;
pub use crate::simulation::{Nodes, Simulation, simulate};
pub use crate::test::Test;
