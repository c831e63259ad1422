//! A SWIM membership node, and Stepwell properties for any SWIM implementation.
//!
//! - [`Swim`] is the node: SWIM with Lifeguard, as a pure state machine.
//! - [`Subject`] is the trait through which an implementation is tested, and [`Membership`] is the
//!   protocol that the simulator runs for one. [`SimulatedSwim`] is our node as a subject.
//! - [`spec::Specification`] holds the safety rules, for simulated runs and for logs.
//! - [`trace`] writes and validates those logs.
//! - With the `udp` feature, `udp::run_swim` runs the node on a real network.
//! - With the `foca` feature, `foca::Foca` is the foca crate as a second subject.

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
pub use check::Checks;
pub use node::{Address, Body, Event, FRAMING, Identity, Message, Swim};
pub use protocol::Membership;
pub use record::{Incarnation, Record, State, Update};
pub use settings::Settings;
pub use simulated::{SimulatedSwim, Tick};
pub use subject::{Bounds, Exposes, Gossip, Habits, Kind, Packet, Subject};
