//! The tests are one program, so that the simulator is compiled once for each subject.

mod closed_forms;
#[cfg(feature = "foca")]
mod foca;
mod logs;
mod node;
mod spec;
mod subjects;
#[cfg(feature = "udp")]
mod udp;
