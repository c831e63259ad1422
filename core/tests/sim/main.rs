//! The simulator, on toy protocols.

mod aims;
mod aligned_clocks;
mod determinism;
mod faults;
mod hygiene;
mod library;
mod liveness;
mod ordered;
mod own_clocks;
mod own_model;
mod repros;
mod scenarios;
mod services;
mod settings;
mod store_defaults;
mod stories;
mod sweeps;
mod toy;
