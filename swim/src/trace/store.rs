//! Keeps the records that have been read, with numbers for their names.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use stepwell_core::logs::{Highlight, LineId, MAX_NODES, RecordError};
use stepwell_core::trace::Names;

use super::FORMAT;
use super::record::Line;
use super::torn::Torn;

/// The most identities that the logs of one run may name.
pub const MAX_IDENTITIES: usize = 16_384;

/// The number of a node's name, or of an identity.
pub(super) type Id = u16;

/// A record, and its line.
pub(super) struct Entry {
    pub(super) line: Line<Id, Id>,
    pub(super) line_id: LineId,
}

#[derive(Default)]
pub(super) struct Store {
    pub(super) nodes: Names,
    pub(super) identities: Names,
    /// The records of each node. One that is named only as a peer has none.
    pub(super) entries: Vec<Vec<Entry>>,
    /// The lines on which a record breaks off, as one may when its node is killed.
    pub(super) torn: BTreeMap<LineId, Torn>,
}

impl Store {
    pub(super) fn read(&mut self, text: &str, line_id: LineId) -> Result<(), RecordError> {
        let invalid = match Line::parse(text) {
            Ok(line) => return self.add(line, line_id),
            Err(error) => error,
        };
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        match values.next() {
            _ if json(text).is_ok() => Err(invalid),
            _ if text.contains(FORMAT.marker) => self.read_joined(text, line_id),
            // A logger may add fields, and another thread may write before the newline.
            Some(Ok(_)) => self.add(Line::parse(&text[..values.byte_offset()])?, line_id),
            Some(Err(error)) if !Torn::fits(text, &error) => Err(invalid),
            _ => Ok(_ = self.torn.insert(line_id, Torn::new(text))),
        }
    }

    /// Reads a line that a killed node left unfinished, and on which the next writer went on.
    fn read_joined(&mut self, text: &str, line_id: LineId) -> Result<(), RecordError> {
        let mut pieces = text.split(FORMAT.marker).peekable();
        while let Some(piece) = pieces.next() {
            if pieces.peek().is_some() && json(piece).is_err() {
                self.torn.insert(line_id, Torn::new(piece));
                continue;
            }
            self.read(piece, line_id).map_err(|error| match error {
                RecordError::Malformed(_, why) => RecordError::Malformed(Highlight::Record, why),
                limit => limit,
            })?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        line: Line<Cow<'_, str>, Cow<'_, str>>,
        line_id: LineId,
    ) -> Result<(), RecordError> {
        let Line { node, life, sequence, time, change, peer, cause } = line;
        let node = self.nodes.intern(&node, line_id, (MAX_NODES, "nodes"))?;
        let peer =
            peer.map(|peer| self.nodes.intern(&peer, line_id, (MAX_NODES, "nodes"))).transpose()?;
        let mut identity = Ok(0);
        let limit = (MAX_IDENTITIES, "identities");
        let change = change
            .map(|it| it.map(|name| identity = self.identities.intern(&name, line_id, limit)));
        let change = identity.map(|id| change.map(|change| change.map(|()| id)))?;
        self.entries.resize_with(self.nodes.iter().len(), Vec::new);
        let line = Line { node, life, sequence, time, change, peer, cause };
        self.entries[usize::from(node)].push(Entry { line, line_id });
        Ok(())
    }

    /// Puts each node's records in the order in which it wrote them.
    pub(super) fn sort(&mut self) {
        for entries in &mut self.entries {
            entries.sort_by_key(|entry| (entry.line.life, entry.line.sequence, entry.line_id));
            // A whole record with no newline is read again if the next life goes on on its line.
            entries.dedup_by(|one, other| one.line_id == other.line_id && one.line == other.line);
        }
    }
}

fn json(text: &str) -> serde_json::Result<IgnoredAny> {
    serde_json::from_str(text)
}
