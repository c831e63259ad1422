//! The entries that one read of a log found.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Highlight, LineId, RecordError};

/// A line of a log that concerns the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a> {
    pub(super) kind: Kind,
    /// Its text.
    pub text: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    /// What follows the marker. It may not be JSON.
    Record,
    /// The same, but it was not UTF-8.
    Garbled,
    /// A line with the format's [alarm](super::Format::alarm), from there on.
    Alarm,
}

impl<'a> Entry<'a> {
    /// The record, or why this breaks the `record` rule.
    #[inline]
    pub fn record(self) -> Result<&'a str, RecordError> {
        let (highlight, why) = match self.kind {
            Kind::Record => return Ok(self.text),
            Kind::Garbled => {
                let stray = self.text.find(char::REPLACEMENT_CHARACTER);
                (stray.map_or(Highlight::Record, Highlight::Byte), "a record must be valid UTF-8")
            }
            Kind::Alarm => (Highlight::Record, "a node says that it failed to write a record"),
        };
        Err(RecordError::Malformed(highlight, why.to_owned()))
    }
}

struct Item {
    /// Its line, as if in log 0.
    line_id: LineId,
    kind: Kind,
    /// Where its text ends.
    end: usize,
    digest: u64,
}

#[derive(Default)]
pub(super) struct Batch {
    pub(super) text: String,
    items: Vec<Item>,
}

impl Batch {
    pub(super) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Makes room for the records of this many bytes of a log.
    pub(super) fn reserve(&mut self, bytes: usize) {
        self.text.reserve(bytes);
        self.items.reserve(bytes / 128);
    }

    /// The same, in no more memory than it needs.
    pub(super) fn compacted(mut self) -> Self {
        self.text.shrink_to_fit();
        self.items.shrink_to_fit();
        self
    }

    /// Its entries, each with its line if they are from the log with this number.
    pub(super) fn entries(&self, log: usize) -> impl Iterator<Item = (LineId, Entry<'_>)> {
        let mut start = 0;
        self.items.iter().map(move |item| {
            let text = &self.text[std::mem::replace(&mut start, item.end)..item.end];
            (item.line_id.in_log(log), Entry { kind: item.kind, text })
        })
    }

    /// A hash of each entry's line and text, which is the same in any copy of its log.
    pub(super) fn digests(&self) -> impl Iterator<Item = u64> {
        self.items.iter().map(|item| item.digest)
    }

    #[inline]
    pub(super) fn push(&mut self, line_id: LineId, mut kind: Kind, text: &[u8]) {
        match str::from_utf8(text) {
            Ok(text) => self.text.push_str(text),
            Err(_) => {
                self.text.push_str(&String::from_utf8_lossy(text));
                if let Kind::Record = kind {
                    kind = Kind::Garbled;
                }
            }
        }
        let digest = FxBuildHasher.hash_one((line_id, text));
        self.items.push(Item { line_id, kind, end: self.text.len(), digest });
    }
}
