//! The replayer: drives a [`Model`](crate::Model) with the actions that real nodes logged.
//!
//! A protocol joins in one of two ways.
//!
//! - If each record is one action, and each node numbers its records from 0, implement
//!   [`Sequenced`], and use [`InSequence`].
//! - Otherwise implement [`Trace`]. It stores the records that it is handed, puts each node's
//!   actions in order as a [`Script`], and calls [`replay`].
//!
//! Either way [`Validation::run`] reads the logs, waits for them to grow, and gives a [`Report`].

mod causal_order;
mod check;
mod problem;
mod recording;
mod render;
mod replayer;
mod report;
mod schema;
mod script;
mod sequence;
mod sequenced;
#[cfg(test)]
mod tests;
mod trace;
mod validation;
mod waiting;

pub use check::{Check, Difference};
pub use problem::{Citation, Finality, Problem};
pub use recording::Recording;
pub use replayer::{Obstacle, Replayed, Stop, replay};
pub use report::{Diagnostic, Location, Report, Verdict};
pub use schema::{SchemaReport, Violation};
pub use script::{Script, Turn};
pub use sequence::check_sequence;
pub use sequenced::{InSequence, Sequenced};
pub use trace::{Judgement, Trace};
pub use validation::{Validated, Validation};
