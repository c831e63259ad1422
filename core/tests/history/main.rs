//! The linearizability checker, and the reader of histories.

mod against_brute_force;
mod checker;
mod reader;
