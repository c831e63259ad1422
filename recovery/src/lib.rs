//! CCF's recovery decision protocol: its node, what is proved of it, and the validator of its logs.
//!
//! The records are those of microsoft/CCF pull request 8282.

mod compact;
mod node;
pub mod properties;
mod record;
mod trace;
mod words;

pub use node::{Config, Location, Message, Notification, RecoveryNode, Timer};
pub use record::{FORMAT, Name, Record, SCHEMA};
pub use trace::RecoveryTrace;
pub use words::{Kind, MessageKind, OpenKind, Phase, TxId};
