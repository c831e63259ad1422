//! CCF's recovery decision protocol: its node, what is proved of it, the validator of its logs,
//! and its simulation.
//!
//! The records are those of microsoft/CCF pull request 8282.

#[cfg(feature = "bugs")]
mod bug;
mod compact;
mod node;
pub mod properties;
mod record;
mod sim;
mod trace;
mod words;

pub use node::{Config, Location, Message, Notification, RecoveryNode, Timer};
pub use record::{FORMAT, Name, Record, SCHEMA};
pub use sim::{Checks, LogFormat, Recovery, Settings};
pub use trace::RecoveryTrace;
pub use words::{Kind, MessageKind, OpenKind, Phase, TxId};
