//! Reads the records that nodes write among the other lines of their logs.
//!
//! A record is one JSON object after a marker, such as `RDP_TRACE `. It may stand in a text line
//! or in a JSON string, behind any prefix, with colour codes, in UTF-8 or UTF-16, and in gzip.
//! A record in any other form is refused with an error, and never skipped.

mod batch;
mod decode;
mod excerpts;
mod fields;
mod lines;
mod marked;
mod paths;
mod reader;
mod record;
mod repeats;
mod scanner;
mod source;
mod tail;
#[cfg(test)]
mod tests;
mod unread;

use std::fmt;

pub use batch::Entry;
pub(crate) use fields::fields;
pub use marked::record_in;
pub use reader::Reader;
pub use record::{Highlight, RecordError, parse, present};

/// The most bytes that a record may have.
pub(crate) const MAX_RECORD_BYTES: usize = 1 << 20;
/// The most nodes that the logs of one run may name.
pub const MAX_NODES: usize = 4096;
/// The most arrays and objects that a record may hold inside one another.
pub(crate) const MAX_NESTING: usize = 64;

/// How a protocol's records appear in logs.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// The protocol's name, for `--protocol`.
    pub protocol: &'static str,
    /// The word before each record, with or without the space that follows it in a log.
    pub marker: &'static str,
    /// Text by which a node says that it could not write a record. A line with it fails the run.
    pub alarm: Option<&'static str>,
    /// What to tell a user whose logs hold no record.
    pub hint: Option<&'static str>,
    /// The JSON Schema of a record, for `check-schema`.
    pub schema: Option<&'static str>,
    /// Whether what a restarted node writes to its truncated log belongs to the same run. If not,
    /// a log that begins again with the same `node` and `sequence` gives no more.
    pub spans_restarts: bool,
}

impl Format {
    /// A format with only a name and a marker.
    pub const fn new(protocol: &'static str, marker: &'static str) -> Self {
        Self { protocol, marker, alarm: None, hint: None, schema: None, spans_restarts: false }
    }
}

/// A line of one of the logs being read. They order by log, and then by line. Records that share
/// a line have different ones, in their order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LineId(u64);

const LINE_BITS: u32 = 44;
/// The first lines of a log leave this many bits to number their records, since an export may
/// have all of them on one line.
const INDEX_BITS: u32 = 23;
/// The bit that is set for later lines.
const LATE: u64 = 1 << (LINE_BITS - 1);

impl LineId {
    /// Line `line`, from 1, of the log numbered `log`, from 0.
    pub const fn new(log: usize, line: u64) -> Self {
        Self::nth(line, 0).in_log(log)
    }

    /// The record numbered `index`, from 0, on a line of log 0.
    #[inline]
    const fn nth(line: u64, index: u64) -> Self {
        if line < LATE >> INDEX_BITS {
            Self((line << INDEX_BITS) | (index % (1 << INDEX_BITS)))
        } else {
            Self(LATE | line)
        }
    }

    /// The same line in another log than 0.
    #[inline]
    const fn in_log(self, log: usize) -> Self {
        Self((log as u64) << LINE_BITS | self.0)
    }

    /// The number of its log.
    pub const fn log(self) -> usize {
        (self.0 >> LINE_BITS) as usize
    }

    /// Its line, from 1.
    pub const fn line(self) -> u64 {
        (self.0 % LATE) >> if self.0 & LATE == 0 { INDEX_BITS } else { 0 }
    }
}

impl fmt::Debug for LineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.log(), self.line())
    }
}
