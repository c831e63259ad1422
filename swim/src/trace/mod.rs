//! `SWIM_TRACE` records: what writes them, and what validates them.
//!
//! A node logs each change of its view. The validator replays those changes through the
//! [`Specification`](crate::spec::Specification) that also judges simulated runs.

mod causes;
mod diagnosis;
mod live;
mod logger;
mod order;
mod record;
mod script;
mod store;
mod summary;
mod torn;
mod writer;

pub use self::live::LiveView;
pub(crate) use self::logger::SimulatedLogs;
pub use self::record::FORMAT;
pub use self::store::MAX_IDENTITIES;
pub(crate) use self::store::SwimTrace;
pub use self::writer::Writer;
