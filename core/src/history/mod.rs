//! Checks that a history of operations is linearizable.
//!
//! A [`History`] takes the [`Event`]s of clients in the order in which they happened, and checks
//! them against a [`Sequential`] model, such as [`KeyValue`]. [`read`] reads one from a file.
//!
//! ```
//! use stepwell_core::history::{Event, History, KeyValue, Request, Value, Decision};
//!
//! let write = |value: i64| Request::Write { key: "a".into(), value: value.into() };
//! let events = [
//!     Event::Invoke(write(1)),
//!     Event::Ok(Value::Null),
//!     Event::Invoke(write(2)),
//!     Event::Ok(Value::Null),
//!     Event::Invoke(Request::Read { key: "a".into() }),
//!     Event::Ok(1.into()),
//! ];
//! let mut history = History::new(KeyValue);
//! for (step, event) in (1..).zip(events) {
//!     history.push(step, 0, event)?;
//! }
//! let Decision::NotLinearizable(conflict) = history.check() else { panic!("the read is stale") };
//! assert_eq!((&conflict.operations[..], &conflict.sources[..]), (&[1, 2][..], &[0][..]));
//! println!("{}", history.explain(&conflict, "step"));
//! # Ok::<(), stepwell_core::Error>(())
//! ```

mod blocks;
mod check;
mod conflict;
mod drawing;
mod explain;
mod frontier;
mod key_value;
mod machine;
mod model;
mod observed;
mod pass;
mod reader;
mod record;
mod report;
mod search;
mod value;

pub use check::Decision;
pub use conflict::Conflict;
pub use key_value::{KeyValue, Request};
pub use model::Sequential;
pub use reader::{read, read_from};
pub use record::{Event, History, Operation};
pub use report::check_file;
pub use value::Value;
