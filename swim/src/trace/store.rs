//! Keeps the records that have been read, with numbers for their names.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::de::IgnoredAny;
use stepwell_core::logs::{Highlight, LineId, MAX_NODES, RecordError};

use super::FORMAT;
use super::record::Line;
use super::torn::Torn;

/// The most identities that the logs of one run may name.
pub const MAX_IDENTITIES: usize = 16_384;

/// The number of a node's name, or of an identity.
pub(super) type Id = u16;

/// A record, and where it stands.
pub(super) struct Entry {
    pub(super) line: Line<Id, Id>,
    pub(super) place: LineId,
}

/// Names in order of appearance, each with the first place that has it.
#[derive(Default)]
pub(super) struct Names {
    numbers: FxHashMap<Box<str>, Id>,
    pub(super) known: Vec<(Box<str>, LineId)>,
}

impl Names {
    fn intern(&mut self, name: &str, place: LineId) -> Id {
        self.numbers.get(name).copied().unwrap_or_else(|| {
            let id = self.known.len() as Id;
            self.numbers.insert(name.into(), id);
            self.known.push((name.into(), place));
            id
        })
    }

    pub(super) fn name(&self, id: Id) -> &str {
        &self.known[usize::from(id)].0
    }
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
    pub(super) fn read(&mut self, text: &str, place: LineId) -> Result<(), RecordError> {
        let refusal = match Line::parse(text) {
            Ok(line) => return self.add(line, place),
            Err(refusal) => refusal,
        };
        let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
        match values.next() {
            _ if json(text).is_ok() => Err(refusal),
            _ if text.contains(FORMAT.marker) => self.read_joined(text, place),
            // A logger may add fields, and another thread may write before the newline.
            Some(Ok(_)) => self.add(Line::parse(&text[..values.byte_offset()])?, place),
            Some(Err(error)) if !Torn::fits(text, &error) => Err(refusal),
            _ => Ok(_ = self.torn.insert(place, Torn::new(text))),
        }
    }

    /// Reads a line that a killed node left unfinished, and on which the next writer went on.
    fn read_joined(&mut self, text: &str, place: LineId) -> Result<(), RecordError> {
        let mut pieces = text.split(FORMAT.marker).peekable();
        while let Some(piece) = pieces.next() {
            if pieces.peek().is_some() && json(piece).is_err() {
                self.torn.insert(place, Torn::new(piece));
                continue;
            }
            self.read(piece, place).map_err(|refusal| match refusal {
                RecordError::Malformed(_, why) => RecordError::Malformed(Highlight::Record, why),
                limit => limit,
            })?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        line: Line<Cow<'_, str>, Cow<'_, str>>,
        place: LineId,
    ) -> Result<(), RecordError> {
        let Line { node, life, sequence, time, change, peer, cause } = line;
        let node = self.nodes.intern(&node, place);
        let peer = peer.map(|peer| self.nodes.intern(&peer, place));
        let change = change.map(|change| change.map(|name| self.identities.intern(&name, place)));
        if self.nodes.known.len() > MAX_NODES {
            return Err(RecordError::too_many_nodes());
        }
        if self.identities.known.len() > MAX_IDENTITIES {
            let limit = format!("the logs of a run may name at most {MAX_IDENTITIES} identities");
            return Err(RecordError::Limit(limit));
        }
        self.entries.resize_with(self.nodes.known.len(), Vec::new);
        let line = Line { node, life, sequence, time, change, peer, cause };
        self.entries[usize::from(node)].push(Entry { line, place });
        Ok(())
    }

    /// Puts each node's records in the order in which it wrote them.
    pub(super) fn sort(&mut self) {
        for entries in &mut self.entries {
            entries.sort_by_key(|entry| (entry.line.life, entry.line.sequence, entry.place));
            // A whole record with no newline is read again if the next life goes on on its line.
            entries.dedup_by(|one, other| one.place == other.place && one.line == other.line);
        }
    }
}

fn json(text: &str) -> serde_json::Result<IgnoredAny> {
    serde_json::from_str(text)
}
