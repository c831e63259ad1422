//! Parses the records of a run, puts them in order, and explains what is wrong with them.

mod blame;
mod delivery;
mod order;
mod rules;
mod scenario;
mod script;
mod store;

use stepwell_core::logs::{LineId, RecordError};
use stepwell_core::trace::{Script, Trace};

use self::order::Ordered;
use self::script::RecoveryScript;
use self::store::Store;
use crate::{Model, Record};

/// The `RDP_TRACE` records of one run.
#[derive(Default)]
pub(crate) struct RecoveryTrace(Store);

impl Trace for RecoveryTrace {
    type Model = Model;

    fn read(&mut self, record: &str, line: LineId) -> Result<(), RecordError> {
        self.0.add(&Record::parse(record)?, line)
    }

    fn order(&mut self) -> impl Script<Model = Model> {
        let (locations, misconfigured) = rules::config(&mut self.0);
        RecoveryScript::new(Ordered::new(&mut self.0, locations), misconfigured)
    }
}
