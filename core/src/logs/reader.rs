//! Follows a set of logs.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use super::excerpts::{self, Excerpts};
use super::paths::{Found, Paths};
use super::scanner::{Halt, Scanner};
use super::source::{self, QUEUE, Reading};
use super::tail::Tail;
use super::{Format, Highlight, LineId, RecordError};
use crate::Error;

/// A line of a log that concerns the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry<'a> {
    /// What follows the marker. It may not be JSON.
    Record(&'a str),
    /// The same, but it was not UTF-8.
    Garbled(&'a str),
    /// A line with the format's [alarm](Format::alarm), from there on.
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

struct Log {
    found: Found,
    /// The line of its last entry.
    last: Option<u64>,
    half_written: Option<u64>,
    /// Whether it is a pipe that was closed, or a file that was truncated or removed.
    ended: bool,
}

/// Reads the records of files, directories and pipes, each record once, as they come.
pub struct Reader {
    format: Format,
    paths: Paths,
    logs: Vec<Log>,
    files: Vec<(usize, Scanner<Tail>)>,
    streams: (SyncSender<Reading>, Receiver<Reading>),
    excerpts: Excerpts,
}

impl Reader {
    /// A reader of `paths`, among which `-` is standard input. They need not exist yet.
    pub fn new(format: Format, paths: &[PathBuf]) -> Self {
        let (paths, streams) = (Paths::new(paths), mpsc::sync_channel(QUEUE));
        Self { format, paths, logs: vec![], files: vec![], streams, excerpts: Excerpts::default() }
    }

    /// Hands `visit` each new entry, until it breaks: all that the files hold now, and what pipes
    /// give until they have been silent for `patience`, or have given `burst` reads.
    pub fn poll(
        &mut self,
        patience: Duration,
        burst: usize,
        mut visit: impl FnMut(Entry<'_>, LineId) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        for found in self.paths.discover()? {
            self.open(found)?;
        }
        let Self { logs, files, excerpts, streams, .. } = self;
        let (mut open, mut going) = (logs.iter().filter(|log| log.is_open_pipe()).count(), true);
        let mut consume = |Reading { log: number, batch, halt }: Reading| {
            let log = &mut logs[number];
            let mut entries = batch.entries();
            let flow =
                entries.try_for_each(|(line, entry)| visit(entry, LineId::new(number, line)));
            drop(entries);
            if let Some((_, last)) = batch.lines() {
                log.last = Some(last);
                excerpts.keep(number, batch, log.found.stream);
            }
            halt.filter(|_| flow.is_continue()).map_or(Ok(()), |halt| log.halt(halt))?;
            Ok(flow.is_continue())
        };
        source::read_files(files, |reading| consume(reading).inspect(|more| going = *more))?;
        for _ in 0..burst {
            let wait = || streams.1.recv_timeout(patience).ok();
            let Some(reading) = (going && open > 0).then(wait).flatten() else { break };
            open -= usize::from(matches!(reading.halt, Some((Halt::Ended, _))));
            going = consume(reading)?;
        }
        self.follow_restarts()
    }

    /// Hands `visit` every entry that the logs hold now, with pipes read to their ends.
    pub fn read_all(&mut self, mut visit: impl FnMut(Entry<'_>, LineId)) -> Result<(), Error> {
        self.poll(Duration::MAX, usize::MAX, |entry, place| {
            visit(entry, place);
            ControlFlow::Continue(())
        })?;
        self.absent().map_or(Ok(()), Err)
    }

    fn open(&mut self, found: Found) -> Result<(), Error> {
        let (number, path) = (self.logs.len(), found.path.clone());
        if found.stream {
            source::read_stream(number, path, self.format, self.streams.0.clone())?;
        } else {
            self.files.push((number, Scanner::new(Tail::new(path), &self.format)));
        }
        self.logs.push(Log { found, last: None, half_written: None, ended: false });
        Ok(())
    }

    /// Starts again on each empty file, and on each truncated one that is still of use.
    fn follow_restarts(&mut self) -> Result<(), Error> {
        // A decoder looks for a byte order mark only once, even if it finds no bytes at all.
        for (number, scanner) in self.files.iter_mut().filter(|(_, it)| it.is_untouched()) {
            *scanner = Scanner::new(Tail::new(self.logs[*number].found.path.clone()), &self.format);
        }
        let ended = self.files.extract_if(.., |(number, _)| self.logs[*number].ended);
        for number in ended.map(|(number, _)| number).collect::<Vec<_>>() {
            let log = &mut self.logs[number];
            let path = log.found.path.clone();
            if log.last.is_none() {
                log.ended = false;
                self.files.push((number, Scanner::new(Tail::new(path), &self.format)));
            } else if self.format.spans_restarts {
                // Its lines are numbered anew, so it is another log of the same name.
                self.open(Found { path, named: false, stream: false })?;
            }
        }
        Ok(())
    }

    /// The name of the log with this number, as the user gave it.
    pub fn name(&self, log: usize) -> String {
        self.logs[log].name()
    }

    /// How many logs have been found.
    pub fn logs(&self) -> usize {
        self.logs.len()
    }

    /// The text of the entry at each of `places`, where it can still be had.
    pub fn quote(&mut self, places: impl IntoIterator<Item = LineId>) -> BTreeMap<LineId, String> {
        let mut wanted = places.into_iter().map(|place| (place, None)).collect();
        self.excerpts.recall(&mut wanted);
        for &(number, _) in &self.files {
            excerpts::reread(&mut wanted, number, &self.logs[number].found.path, &self.format);
        }
        wanted.into_iter().filter_map(|(place, text)| Some((place, text?))).collect()
    }

    /// The error for a path that has given no log so far.
    pub(crate) fn absent(&self) -> Option<Error> {
        self.paths.absent()
    }

    /// The place of the last entry of the last log that has one.
    pub(crate) fn last_place(&self) -> Option<LineId> {
        let mut logs = self.logs.iter().enumerate().rev();
        logs.find_map(|(number, log)| Some(LineId::new(number, log.last?)))
    }

    /// The logs that were given by name and hold no record.
    pub fn without_records(&self) -> impl Iterator<Item = String> {
        self.logs.iter().filter(|log| log.found.named && log.last.is_none()).map(Log::name)
    }

    pub(crate) fn has_open_pipe(&self) -> bool {
        self.logs.iter().any(Log::is_open_pipe)
    }

    /// Whether waiting could bring another record.
    pub(crate) fn may_grow(&self) -> bool {
        self.paths.may_grow() || !self.files.is_empty() || self.has_open_pipe()
    }

    /// Whether the logs are files that nobody has written for `age`.
    pub(crate) fn is_older_than(&self, age: Duration) -> bool {
        self.logs.iter().all(|log| {
            let modified = log.found.path.metadata().and_then(|metadata| metadata.modified());
            !log.found.stream && modified.is_ok_and(|at| at.elapsed().is_ok_and(|ago| ago >= age))
        })
    }

    /// What a user should know about the parts of the logs that were not read.
    pub fn remarks(&self) -> Vec<String> {
        let remark = |log: &Log| {
            let name = log.name();
            if log.is_open_pipe() {
                Some(format!("{name} was still open; what it had given so far was read"))
            } else if log.ended && !log.found.stream && !self.format.spans_restarts {
                Some(format!("{name} was truncated or removed; its records until then were kept"))
            } else {
                let line = log.half_written?;
                Some(format!("{name}:{line} holds half a record and no newline, and was not read"))
            }
        };
        self.logs.iter().filter_map(remark).collect()
    }
}

impl Log {
    fn name(&self) -> String {
        match &self.found.path {
            path if path == Path::new("-") => "<stdin>".to_owned(),
            path => path.display().to_string(),
        }
    }

    fn is_open_pipe(&self) -> bool {
        self.found.stream && !self.ended
    }

    fn halt(&mut self, (halt, half_written): (Halt, Option<u64>)) -> Result<(), Error> {
        self.half_written = half_written;
        match halt {
            Halt::Drained => {}
            Halt::Ended => self.ended = true,
            Halt::Failed(source) => return Err(Error::Io { path: self.name().into(), source }),
            Halt::Limit(line, limit) => {
                return Err(Error::Limit(format!("{}:{line}: {limit}", self.name())));
            }
        }
        Ok(())
    }
}
