//! Stepwell's command line, for the built-in protocols or for your own.
//!
//! [`App`] is the one type that matters. Give it each protocol's definition, and call
//! [`main`](App::main), or [`run`](App::run) to keep the output:
//!
//! ```
//! # use stepwell_core::{Context, Node, NodeId};
//! # struct Greeter;
//! # impl Node for Greeter {
//! #     type Settings = ();
//! #     type Message = ();
//! #     type Timer = ();
//! #     type Event = ();
//! #     fn start(_: &(), cx: &mut Context<Self>) -> Self { cx.broadcast(()); Self }
//! #     fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {}
//! #     fn timer(&mut self, _: &(), _: &mut Context<Self>) {}
//! # }
//! let greeting = stepwell_core::sim::simulate::<Greeter>("greeting");
//! let app = stepwell::App::new("greeting").simulator(greeting);
//! let (mut out, mut err) = (vec![], vec![]);
//! let status = app.run(["simulate", "--seeds", "0..100"], &mut out, &mut err);
//! assert_eq!(status, stepwell::Status::Passed);
//! ```

mod app;
mod arguments;
mod built_in;
mod console;
mod explore;
mod history;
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
mod wasm;

pub use app::App;
pub use console::Status;
