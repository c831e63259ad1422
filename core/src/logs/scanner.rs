//! Turns a stream of bytes into batches of records, in constant memory.

use std::io::{self, ErrorKind, Read};
use std::mem;

use memchr::{memmem, memrchr};

use super::batch::Batch;
use super::decode::Text;
use super::lines::Lines;
use super::unread::UnreadForm;
use super::{Format, MAX_RECORD_BYTES};

/// How much is read at a time: little at first, since most logs are short.
const FIRST_READ: usize = 16 << 10;
const LARGEST_READ: usize = 256 << 10;
/// A longer line is scanned in parts.
const LONGEST_PART: usize = MAX_RECORD_BYTES + (64 << 10);
/// How much of a part's end is scanned again with the next, so that no marker is cut in two.
const OVERLAP: usize = 256;

/// Why a scan gave no more.
pub(super) enum Halt {
    /// The source has no more for now.
    Drained,
    /// The same, but it must have more, for this reason.
    Unfinished(io::Error),
    /// It has ended.
    Ended,
    /// It is a program or a core dump, and so may hold any text.
    Program,
    /// It cannot be read.
    Failed(io::Error),
    /// This line holds a record in this form, which is not read.
    Unreadable(u64, String),
    /// This line is past this limit.
    Limit(u64, String),
}

impl From<UnreadForm> for Halt {
    fn from((line, form): UnreadForm) -> Self {
        Self::Unreadable(line, form.to_owned())
    }
}

/// Scans one source. A source that will have more later says so with [`ErrorKind::WouldBlock`].
pub(super) struct Scanner {
    source: Text,
    lines: Lines,
    /// Starts with the `pending` bytes of the line whose end has not been read.
    buffer: Vec<u8>,
    pending: usize,
    /// Whether that line has been looked at since it last grew.
    peeked: bool,
    /// Its number, if it has begun a record and not finished it.
    pub(super) half_written: Option<u64>,
    read_size: usize,
    /// What was found before the source proved to be a log.
    held: Batch,
}

impl Scanner {
    /// Unless `is_log`, the source gives nothing until it shows a record. It may be source code
    /// that only mentions the marker.
    pub(super) fn new(source: impl Read + Send + 'static, format: &Format, is_log: bool) -> Self {
        Self {
            source: Text::new(source),
            lines: Lines::new(format, is_log),
            buffer: vec![],
            pending: 0,
            peeked: true,
            half_written: None,
            read_size: FIRST_READ,
            held: Batch::default(),
        }
    }

    /// Reads once, and puts what that completes in `batch`, which is empty. The records of a last
    /// line with no newline are given again whenever it grows.
    pub(super) fn scan(&mut self, batch: &mut Batch) -> Result<(), Halt> {
        *batch = mem::take(&mut self.held);
        let scanned = self.read(batch);
        if !self.lines.is_log {
            self.held = mem::take(batch);
        }
        scanned
    }

    fn read(&mut self, batch: &mut Batch) -> Result<(), Halt> {
        let room = self.pending + self.read_size;
        if self.buffer.len() < room {
            self.buffer.resize(room, 0);
        }
        let halt = match self.source.read(&mut self.buffer[self.pending..room]) {
            Ok(0) => Halt::Ended,
            Ok(read) => return self.take(read, batch),
            Err(error) => match error.kind() {
                ErrorKind::Interrupted => return Ok(()),
                ErrorKind::NotFound => Halt::Ended,
                ErrorKind::WouldBlock if error.get_ref().is_some() => Halt::Unfinished(error),
                ErrorKind::WouldBlock => Halt::Drained,
                _ => return Err(Halt::Failed(error)),
            },
        };
        // Thousands of logs may be waiting for their next line.
        self.buffer.truncate(self.pending);
        self.buffer.shrink_to_fit();
        self.read_size = FIRST_READ;
        if !mem::replace(&mut self.peeked, true) {
            self.half_written = self.lines.peek(&self.buffer, batch)?;
        }
        Err(halt)
    }

    fn take(&mut self, read: usize, batch: &mut Batch) -> Result<(), Halt> {
        if read == self.read_size {
            self.read_size = LARGEST_READ.min(read * 2);
        }
        let old = self.pending;
        (self.pending, self.peeked) = (old + read, false);
        if !self.lines.is_log && self.lines.line == 1 && self.buffer.starts_with(b"\x7fELF") {
            return Err(Halt::Program);
        }
        if let Some(last) = memrchr(b'\n', &self.buffer[old..self.pending]) {
            self.consume(old + last + 1, batch)?;
        }
        if self.pending > LONGEST_PART + OVERLAP {
            let marker = memmem::rfind(&self.buffer[..self.pending], self.lines.word.needle());
            let unfinished = marker.filter(|at| self.pending - at <= LONGEST_PART + OVERLAP);
            self.consume(unfinished.unwrap_or(self.pending - OVERLAP), batch)?;
        }
        Ok(())
    }

    fn consume(&mut self, bytes: usize, batch: &mut Batch) -> Result<(), Halt> {
        self.lines.scan(&self.buffer[..bytes], batch)?;
        self.buffer.copy_within(bytes..self.pending, 0);
        self.pending -= bytes;
        Ok(())
    }
}
