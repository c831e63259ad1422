//! Turns a stream of bytes into batches of records, in constant memory.

use std::io::{self, ErrorKind, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::line::{self, Marker};
use super::{Entry, Format, MAX_NESTING, MAX_RECORD_BYTES};

/// How much is read at a time: little at first, since most logs are short.
const FIRST_READ: usize = 16 << 10;
const LARGEST_READ: usize = 256 << 10;
/// How much of a very long line is kept before its marker, for the JSON line that may start there.
const CONTEXT: usize = 64 << 10;

/// What one read found.
#[derive(Default)]
pub(super) struct Batch {
    text: String,
    /// Each entry's line, its kind, and where its text ends.
    entries: Vec<(u64, Kind, usize)>,
}

#[derive(Clone, Copy)]
enum Kind {
    Record,
    Garbled,
    Alarm,
}

impl Batch {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len()
    }

    /// The same, in no more memory than it needs.
    pub(super) fn compacted(mut self) -> Self {
        self.text.shrink_to_fit();
        self
    }

    /// The lines of its first and last entries.
    pub(super) fn lines(&self) -> Option<(u64, u64)> {
        Some((self.entries.first()?.0, self.entries.last()?.0))
    }

    /// Its entries, each with its line.
    pub(super) fn entries(&self) -> impl Iterator<Item = (u64, Entry<'_>)> {
        let mut start = 0;
        self.entries.iter().map(move |&(line, kind, end)| {
            let text = &self.text[std::mem::replace(&mut start, end)..end];
            match kind {
                Kind::Record => (line, Entry::Record(text)),
                Kind::Garbled => (line, Entry::Garbled(text)),
                Kind::Alarm => (line, Entry::Alarm(text)),
            }
        })
    }

    #[inline]
    fn push(&mut self, line: u64, mut kind: Kind, text: &[u8]) {
        match str::from_utf8(text) {
            Ok(text) => self.text.push_str(text),
            Err(_) => {
                self.text.push_str(&String::from_utf8_lossy(text));
                if let Kind::Record = kind {
                    kind = Kind::Garbled;
                }
            }
        }
        self.entries.push((line, kind, self.text.len()));
    }
}

/// Why a scan gave no more.
pub(super) enum Halt {
    /// The source has no more for now.
    Drained,
    /// It has ended.
    Ended,
    /// It cannot be read.
    Failed(io::Error),
    /// This line is past this limit.
    Limit(u64, String),
}

/// Scans one source. A source that will have more later says so with [`ErrorKind::WouldBlock`].
pub(super) struct Scanner<R> {
    source: DecodeReaderBytes<R, Vec<u8>>,
    marker: Marker,
    alarm: Option<memmem::Finder<'static>>,
    /// Starts with the `pending` bytes of the line whose end has not been read.
    buffer: Vec<u8>,
    pending: usize,
    /// The number of that line.
    line: u64,
    /// The record of that line, if it was whole and so has been given already.
    given: Option<Vec<u8>>,
    /// Whether that line has been looked at since it last grew.
    peeked: bool,
    read_size: usize,
}

impl<R: Read> Scanner<R> {
    pub(super) fn new(source: R, format: &Format) -> Self {
        Self {
            source: DecodeReaderBytesBuilder::new().utf8_passthru(true).build(source),
            marker: Marker::new(format.marker),
            alarm: format.alarm.map(memmem::Finder::new),
            buffer: vec![],
            pending: 0,
            line: 1,
            given: None,
            peeked: true,
            read_size: FIRST_READ,
        }
    }

    /// Whether it has been given no text.
    pub(super) fn is_untouched(&self) -> bool {
        self.line == 1 && self.pending == 0
    }

    /// The line that has begun a record and not finished it, if the last one has.
    pub(super) fn half_written(&self) -> Option<u64> {
        let begun = self.marker.record(&self.buffer[..self.pending]).is_some();
        (begun && self.given.is_none()).then_some(self.line)
    }

    /// Reads once, and adds what that completes to `batch`.
    pub(super) fn scan(&mut self, batch: &mut Batch) -> Result<(), Halt> {
        let room = self.pending + self.read_size;
        if self.buffer.len() < room {
            self.buffer.resize(room, 0);
        }
        let halt = match self.source.read(&mut self.buffer[self.pending..room]) {
            Ok(0) => Halt::Ended,
            Ok(read) => return self.take(read, batch),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(()),
            Err(error) if error.kind() == ErrorKind::WouldBlock => Halt::Drained,
            Err(error) => return Err(Halt::Failed(error)),
        };
        // Thousands of logs may be waiting for their next line.
        self.buffer.truncate(self.pending);
        self.buffer.shrink_to_fit();
        self.read_size = FIRST_READ;
        self.peek(batch)?;
        Err(halt)
    }

    fn take(&mut self, read: usize, batch: &mut Batch) -> Result<(), Halt> {
        if read == self.read_size {
            self.read_size = LARGEST_READ.min(read * 2);
        }
        let (old, filled) = (self.pending, self.pending + read);
        (self.pending, self.peeked) = (filled, false);
        if let Some(last) = memrchr(b'\n', &self.buffer[old..filled]) {
            let end = old + last + 1;
            let buffer = std::mem::take(&mut self.buffer);
            let scanned = self.lines(&buffer[..end], batch);
            self.buffer = buffer;
            scanned?;
            self.discard(end);
        }
        if self.pending > MAX_RECORD_BYTES + 2 * CONTEXT { self.shorten(batch) } else { Ok(()) }
    }

    fn discard(&mut self, bytes: usize) {
        self.buffer.copy_within(bytes..self.pending, 0);
        self.pending -= bytes;
    }

    /// Scans whole lines. Those without a marker or an alarm are only counted.
    fn lines(&mut self, text: &[u8], batch: &mut Batch) -> Result<(), Halt> {
        let text = &*line::uncoloured(text);
        let mut alarm = self.find_alarm(text);
        let mut word = self.marker.word.find(text);
        let (first_line, given) = (self.line, self.given.take());
        if word.is_some() {
            batch.text.reserve(text.len());
        }
        let mut start = 0;
        while let Some(hit) = word.into_iter().chain(alarm).min() {
            if let Some(last) = memrchr(b'\n', &text[start..hit]) {
                self.line += memchr_iter(b'\n', &text[start..=start + last]).count() as u64;
                start += last + 1;
            }
            let end = memchr(b'\n', &text[hit..]).map_or(text.len(), |at| hit + at + 1);
            let line = &text[start..end];
            if let Some(at) = alarm.filter(|&at| at < end) {
                self.sound(&text[at..end], batch);
                alarm = self.find_alarm(&text[end..]).map(|at| end + at);
            } else {
                let plain = self.marker.plain_record(line, hit - start);
                if let Some(record) = plain.map(Into::into).or_else(|| self.marker.record(line))
                    && !(self.line == first_line && given.as_deref() == Some(&record))
                {
                    self.give(&record, batch)?;
                }
            }
            if word.is_some_and(|at| at < end) {
                word = self.marker.word.find(&text[end..]).map(|at| end + at);
            }
            (self.line, start) = (self.line + 1, end);
        }
        self.line += memchr_iter(b'\n', &text[start..]).count() as u64;
        Ok(())
    }

    fn find_alarm(&self, text: &[u8]) -> Option<usize> {
        self.alarm.as_ref()?.find(text)
    }

    fn sound(&self, alarm: &[u8], batch: &mut Batch) {
        batch.push(self.line, Kind::Alarm, alarm[..alarm.len().min(1024)].trim_ascii_end());
    }

    #[inline]
    fn give(&self, record: &[u8], batch: &mut Batch) -> Result<(), Halt> {
        if record.len() > MAX_RECORD_BYTES {
            return Err(self.too_long());
        }
        if line::is_too_deep(record) {
            let limit = format!("a record may nest at most {MAX_NESTING} deep");
            return Err(Halt::Limit(self.line, limit));
        }
        batch.push(self.line, Kind::Record, record);
        Ok(())
    }

    fn too_long(&self) -> Halt {
        Halt::Limit(self.line, format!("a record may be at most {MAX_RECORD_BYTES} bytes long"))
    }

    /// Gives the record of a last line with no newline, once it is whole.
    fn peek(&mut self, batch: &mut Batch) -> Result<(), Halt> {
        if std::mem::replace(&mut self.peeked, true) {
            return Ok(());
        }
        let text = &*line::uncoloured(&self.buffer[..self.pending]);
        if let Some(at) = self.find_alarm(text) {
            self.sound(&text[at..], batch);
        } else if let Some(record) = self.marker.record(text).filter(|_| self.given.is_none())
            && (line::is_whole(&record) || record.len() > MAX_RECORD_BYTES)
        {
            self.give(&record, batch)?;
            self.given = Some(record.into_owned());
        }
        Ok(())
    }

    /// Forgets the start of a very long line, which a record may still follow.
    fn shorten(&mut self, batch: &mut Batch) -> Result<(), Halt> {
        let text = &self.buffer[..self.pending];
        if let Some(at) = self.find_alarm(text) {
            self.sound(&text[at..], batch);
        }
        let needed = self.marker.split(text).map_or(text.len(), |(marker, _)| marker);
        if text.len() - needed > MAX_RECORD_BYTES + CONTEXT {
            return Err(self.too_long());
        }
        self.discard(needed.saturating_sub(CONTEXT));
        Ok(())
    }
}
