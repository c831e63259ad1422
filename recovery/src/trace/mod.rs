//! Parses the records of a run, puts them in order, and explains what is wrong with them.

mod blame;
mod delivery;
mod order;
mod rules;
mod scenario;
mod script;
mod store;

pub(crate) use self::store::RecoveryTrace;
