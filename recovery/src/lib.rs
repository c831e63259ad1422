//! CCF's recovery decision protocol, for every driver of Stepwell.
//!
//! [`recovery`] is its definition: a cluster of [`RecoveryNode`]s under the properties that CCF
//! proves, with the log records of microsoft/CCF pull request 8282. [`Settings`] is what a scenario
//! can fix.
//!
//! ```
//! use stepwell_core::sim::Test;
//!
//! let scenario = "nodes = 3\n[settings]\ntimeout = \"1s\"";
//! let summary = Test::new(&stepwell_recovery::recovery()).scenario(scenario).seeds(0..50).run();
//! println!("{} of 50 runs forked", summary.counters["forked"]);
//! ```

#[cfg(feature = "bugs")]
mod bug;
mod compact;
mod emit;
mod node;
mod progress;
mod protocol;
mod record;
mod safety;
mod settings;
mod trace;
mod words;

#[cfg(feature = "bugs")]
pub use bug::Bug;
pub use node::{Message, Notification, RecoveryNode, Timer};
pub use protocol::recovery;
pub use record::{FORMAT, Name, Record, SCHEMA};
pub use settings::{Location, LogFormat, Settings};
pub use words::{Kind, MessageKind, OpenKind, Phase, TxId};

type Model = stepwell_core::Cluster<RecoveryNode>;
