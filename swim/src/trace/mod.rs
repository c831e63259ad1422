//! `SWIM_TRACE` records: what writes them, and what validates them.
//!
//! A node logs each change of its view. The validator replays those changes through the
//! [`Specification`] that also judges simulated runs.

mod causes;
mod diagnosis;
mod live;
mod logger;
mod node_logs;
mod record;
mod script;
mod store;
mod summary;
mod torn;
mod writer;

use stepwell_core::logs::{LineId, RecordError};
use stepwell_core::trace::{Script, Trace};

pub use self::live::LiveView;
pub(crate) use self::logger::SimulatedLogs;
use self::node_logs::NodeLogs;
pub use self::record::FORMAT;
use self::script::{Identity, SwimScript};
pub use self::store::MAX_IDENTITIES;
use self::store::Store;
pub use self::writer::Writer;
use crate::spec::Specification;

/// The `SWIM_TRACE` records of one run.
#[derive(Default)]
pub(crate) struct SwimTrace(Store);

impl Trace for SwimTrace {
    type Model = Specification<Identity>;

    fn read(&mut self, record: &str, line: LineId) -> Result<(), RecordError> {
        self.0.read(record, line)
    }

    fn order(&mut self) -> impl Script<Model = Self::Model> {
        self.0.sort();
        SwimScript::new(NodeLogs::new(&self.0))
    }
}
