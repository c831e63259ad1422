//! Runs a WASI program as the nodes of a simulation, whatever its language. It needs the feature
//! `wasmtime`.
#![cfg(feature = "wasmtime")]
//!
//! The program, or *guest*, speaks [Maelstrom's protocol] on its standard streams. Its clock, its
//! sleeps and its randomness are the simulator's. [`Program`] is the one type that matters: load it,
//! and ask it for the simulation of a workload.
//!
//! ```no_run
//! let program = stepwell_wasm::Program::load("node.wasm".as_ref())?;
//! stepwell_core::sim::Test::new(&program.broadcast()).seeds(0..1000).run();
//! # Ok::<(), stepwell_core::Error>(())
//! ```
//!
//! [Maelstrom's protocol]: https://github.com/jepsen-io/maelstrom/blob/main/doc/protocol.md

mod failure;
mod guest;
mod limits;
mod message;
mod process;
mod program;
mod wasi;
mod workloads;

pub use limits::Limits;
pub use program::Program;
pub use workloads::membership::{MemberSettings, SwimGuest};
pub use workloads::server::{Server, ServerSettings};
