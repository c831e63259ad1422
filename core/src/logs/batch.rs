//! The entries that one read of a log found.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{Highlight, LineId, RecordError};

/// A line of a log that concerns the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry<'a> {
    /// What follows the marker. It may not be JSON.
    Record(&'a str),
    /// The same, but it was not UTF-8.
    Garbled(&'a str),
    /// A line with the format's [alarm](super::Format::alarm), from there on.
    Alarm(&'a str),
}

impl<'a> Entry<'a> {
    /// The record, or why this breaks the `record` rule.
    #[inline]
    pub fn record(self) -> Result<&'a str, RecordError> {
        let (mark, why) = match self {
            Self::Record(record) => return Ok(record),
            Self::Garbled(text) => {
                let stray = text.find(char::REPLACEMENT_CHARACTER);
                (stray.map_or(Highlight::Record, Highlight::Byte), "a record must be valid UTF-8")
            }
            Self::Alarm(_) => (Highlight::Record, "a node says that it failed to write a record"),
        };
        Err(RecordError::Malformed(mark, why.to_owned()))
    }

    /// Its text.
    pub fn text(self) -> &'a str {
        let (Self::Record(text) | Self::Garbled(text) | Self::Alarm(text)) = self;
        text
    }
}

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Record,
    Garbled,
    Alarm,
}

struct Item {
    /// Its place, as if in log 0.
    place: LineId,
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

    /// Its entries, each with its place if they are from the log with this number.
    pub(super) fn entries(&self, log: usize) -> impl Iterator<Item = (LineId, Entry<'_>)> {
        let mut start = 0;
        self.items.iter().map(move |item| {
            let text = &self.text[std::mem::replace(&mut start, item.end)..item.end];
            let entry = match item.kind {
                Kind::Record => Entry::Record(text),
                Kind::Garbled => Entry::Garbled(text),
                Kind::Alarm => Entry::Alarm(text),
            };
            (item.place.in_log(log), entry)
        })
    }

    /// A hash of each entry's line and text, which is the same in any copy of its log.
    pub(super) fn digests(&self) -> impl Iterator<Item = u64> {
        self.items.iter().map(|item| item.digest)
    }

    #[inline]
    pub(super) fn push(&mut self, place: LineId, mut kind: Kind, text: &[u8]) {
        match str::from_utf8(text) {
            Ok(text) => self.text.push_str(text),
            Err(_) => {
                self.text.push_str(&String::from_utf8_lossy(text));
                if let Kind::Record = kind {
                    kind = Kind::Garbled;
                }
            }
        }
        let digest = FxBuildHasher.hash_one((place, text));
        self.items.push(Item { place, kind, end: self.text.len(), digest });
    }
}
