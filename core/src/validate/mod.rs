//! The validator: drives a protocol's model with the actions that real nodes logged.
//!
//! [`Protocol::validate_logs`](crate::sim::Protocol::validate_logs) reads the logs that a
//! [`Validation`] names, waits for them to grow, replays them under the protocol's properties, and
//! gives a [`Validated`]. The protocol only parses and orders its records: see [`crate::trace`].

mod causal_order;
mod diagnostic;
mod explain;
mod recording;
mod render;
mod replayer;
#[cfg(feature = "schema")]
mod schema;
#[cfg(test)]
mod tests;
mod validated;
mod validation;
mod waiting;

pub use diagnostic::{Diagnostic, Location};
pub(crate) use recording::Recording;
pub(crate) use replayer::{Replayer, Validator};
#[cfg(feature = "schema")]
pub use schema::check_schema;
pub use validated::Validated;
pub use validation::Validation;
