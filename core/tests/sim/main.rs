//! The simulator, on toy protocols.

mod faults;
mod hygiene;
mod library;
mod own_model;
mod repros;
mod scenarios;
mod sweeps;
mod toy;
