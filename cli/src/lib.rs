//! Stepwell's command line, for the built-in protocols or for your own.
//!
//! ```no_run
//! # use stepwell_core::{Context, Node, NodeId};
//! # struct Elector;
//! # impl Node for Elector {
//! #     type Settings = ();
//! #     type Message = ();
//! #     type Timer = ();
//! #     type Event = ();
//! #     fn start(_: &(), _: &mut Context<Self>) -> Self { Self }
//! #     fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {}
//! #     fn timer(&mut self, _: &(), _: &mut Context<Self>) {}
//! # }
//! fn main() -> std::process::ExitCode {
//!     let election = stepwell_core::sim::simulate::<Elector>("election");
//!     stepwell::App::new("election").simulator(election).main()
//! }
//! ```

mod app;
mod arguments;
mod built_in;
mod console;
mod junit;
mod manual;
mod merge;
mod progress;
mod replay;
mod report_files;
mod reporting;
#[cfg(feature = "schema")]
mod schema;
mod signals;
mod simulate;
#[cfg(feature = "swim-node")]
mod swim_node;
mod validate;

pub use app::App;
pub use console::Status;
