//! A SWIM membership node, and Stepwell properties for any SWIM implementation.
//!
//! Two things matter. [`Subject`] is the trait by which an implementation shows its view, and
//! [`membership`] defines the protocol for one, under every SWIM property. [`swim`] is that
//! definition for our own node, [`Swim`]:
//!
//! ```
//! use stepwell_core::sim::Test;
//!
//! let summary = Test::new(&stepwell_swim::swim()).scenario("lossy-crash").seeds(0..10).run();
//! assert_eq!(summary.counters["crash-detected"], 10);
//! ```
//!
//! [`spec`] holds the safety rules, which also judge the logs that [`trace`] writes. The feature
//! `udp` runs our node on a real network, and `foca` adds the foca crate as a second subject.

#[macro_use]
mod bug;
mod check;
#[cfg(feature = "foca")]
pub mod foca;
mod node;
mod protocol;
mod record;
mod scale;
mod settings;
mod simulated;
pub mod spec;
mod subject;
pub mod trace;
#[cfg(feature = "udp")]
pub mod udp;

#[cfg(feature = "bugs")]
pub use bug::Bug;
pub use node::{Address, Body, Event, FRAMING, Identity, Message, Swim};
pub use protocol::membership;
pub use record::{Incarnation, Record, State, Update};
pub use settings::Settings;
pub use simulated::{SimulatedSwim, Tick, swim};
pub use subject::{Bounds, Datagram, Kind, Packet, Style, Subject, Target, Ticks};

#[cfg(doctest)]
#[doc = include_str!("../../docs/swim-subjects.md")]
struct SubjectsPage;
