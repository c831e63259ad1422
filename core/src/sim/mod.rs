//! Defines a protocol, and runs it under faults drawn from one seed.
//!
//! Start at [`simulate`], which gives a [`Simulation`]. Run that in a [`Test`], or else in a
//! [`Sweep`], which adds its runs up to a [`Summary`] and shrinks each failure to a repro.

mod abort;
mod determinism;
mod engine;
pub(crate) mod isolation;
mod jobs;
mod observer;
mod plan;
mod repro;
mod sweep;
mod test;

use crate::digest::Digest;
pub use crate::document::Document;
pub use abort::Abort;
pub use jobs::Simulated;
pub(crate) use plan::swarm::Rare;
pub use repro::replay::Reproduce;
pub use repro::story::Narration;
pub use sweep::seeds::{Seeds, Shard};
pub use sweep::summary::{Failure, Stop, Summary};
pub(crate) use sweep::summary::{Job, ReplayComparison};
pub use sweep::{Output, Sweep};
pub use test::Test;

use self::engine::execution::{Ending, Execution, Limit, MAX_STEPS, Outcome, Until};
pub(crate) use self::plan::scenario::Scenario;
use self::plan::{Latency, Plan};
pub(crate) use self::test::test_folder;
pub use crate::check::{
    Checker, DETERMINISM, Findings, HYGIENE, Judge, Liveness, Network, Property, Status, Step,
    World,
};
use crate::fault::Fault;
pub use crate::fault::FaultKind;
pub use crate::protocol::{BadSetting, Catalog, Nodes, Setup, Simulation, simulate};
use crate::settings::Settings;
