//! Keeps the records that have been read, with numbers for their names.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use stepwell_core::logs::{LineId, MAX_NODES, RecordError};
use stepwell_core::trace::{Names, Script, Trace};

use super::order::OrderedRecords;
use super::record::LogRecord;
use super::script::{Identity, SwimScript};
use super::torn::Torn;
use crate::spec::Specification;

/// The most identities that the logs of one run may name.
pub const MAX_IDENTITIES: usize = 16_384;

/// The number of a node's name, or of an identity.
pub(super) type Id = u16;

/// A record, and its line.
pub(super) struct Entry {
    pub(super) record: LogRecord<Id, Id>,
    pub(super) line_id: LineId,
}

/// The `SWIM_TRACE` records of one run.
#[derive(Default)]
pub(crate) struct SwimTrace {
    pub(super) nodes: Names,
    pub(super) identities: Names,
    /// The records of each node. One that is named only as a peer has none.
    pub(super) entries: Vec<Vec<Entry>>,
    /// The lines on which a record breaks off, as one may when its node is killed.
    pub(super) torn: BTreeMap<LineId, Torn>,
}

impl Trace for SwimTrace {
    type Model = Specification<Identity>;

    fn read(&mut self, text: &str, line_id: LineId) -> Result<(), RecordError> {
        let invalid = match LogRecord::parse(text) {
            Ok(record) => return self.add(record, line_id),
            Err(error) => error,
        };
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        match values.next() {
            // A logger may add fields, and another thread may write before the newline.
            Some(Ok(_)) => self.add(LogRecord::parse(&text[..values.byte_offset()])?, line_id),
            Some(Err(error)) if !Torn::fits(text, &error) => Err(invalid),
            _ => Ok(_ = self.torn.insert(line_id, Torn::new(text))),
        }
    }

    fn order(&mut self) -> impl Script<Model = Self::Model> {
        for entries in &mut self.entries {
            entries.sort_by_key(|entry| (entry.record.life, entry.record.sequence, entry.line_id));
            // A whole record with no newline is read again if the next life goes on on its line.
            entries
                .dedup_by(|one, other| one.line_id == other.line_id && one.record == other.record);
        }
        SwimScript::new(OrderedRecords::new(self))
    }
}

impl SwimTrace {
    fn add(
        &mut self,
        record: LogRecord<Cow<'_, str>, Cow<'_, str>>,
        line_id: LineId,
    ) -> Result<(), RecordError> {
        let LogRecord { node, life, sequence, time, change, peer, cause } = record;
        let node = self.nodes.intern(&node, line_id, (MAX_NODES, "nodes"))?;
        let peer =
            peer.map(|peer| self.nodes.intern(&peer, line_id, (MAX_NODES, "nodes"))).transpose()?;
        let mut identity = Ok(0);
        let limit = (MAX_IDENTITIES, "identities");
        let change = change
            .map(|it| it.map(|name| identity = self.identities.intern(&name, line_id, limit)));
        let change = identity.map(|id| change.map(|change| change.map(|()| id)))?;
        self.entries.resize_with(self.nodes.iter().len(), Vec::new);
        let record = LogRecord { node, life, sequence, time, change, peer, cause };
        self.entries[usize::from(node)].push(Entry { record, line_id });
        Ok(())
    }
}
