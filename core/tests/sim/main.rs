//! The simulator, on toy protocols.

mod determinism;
mod faults;
mod hygiene;
mod library;
mod own_model;
mod repros;
mod scenarios;
mod stories;
mod sweeps;
mod toy;
