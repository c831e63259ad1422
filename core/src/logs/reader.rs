//! Follows a set of logs.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use super::excerpts::{self, Excerpts};
use super::paths::{self, Found, Paths};
use super::repeats::Repeats;
use super::scanner::{Halt, Scanner};
use super::source::{self, QUEUE, Reading};
use super::tail::Tail;
use super::{Entry, Format, LineId, fields};
use crate::Error;
use crate::text::printable;

/// How often one poll looks again for logs that were rotated under it.
const ROTATIONS: usize = 8;

enum State {
    Open,
    /// It is a file that must grow before it can be read to its end, for this reason.
    Unfinished(String),
    /// It is a pipe that was closed, or a file that was truncated, renamed or removed.
    Ended,
    /// It is a program.
    Ignored,
    /// It is the log of a later run, at the path of one that was read.
    Restarted,
}

/// A file or a pipe. A file that is rotated or truncated becomes another.
struct Source {
    found: Found,
    /// Its number among the logs, once it is known to be one.
    log: Option<usize>,
    /// The `node` and `sequence` of its first entry.
    first: Option<Vec<String>>,
    last: Option<LineId>,
    half_written: Option<u64>,
    state: State,
}

/// Reads the records of files, directories and pipes, each record once, as they come.
pub struct Reader {
    format: Format,
    paths: Paths,
    sources: Vec<Source>,
    /// The source of each log.
    logs: Vec<usize>,
    files: Vec<(usize, Scanner)>,
    streams: (SyncSender<Reading>, Receiver<Reading>),
    repeats: Repeats,
    excerpts: Excerpts,
}

impl Reader {
    /// A reader of `paths`, among which `-` is standard input. They need not exist yet.
    pub fn new(format: Format, paths: &[PathBuf]) -> Self {
        Self {
            format,
            paths: Paths::new(paths),
            sources: vec![],
            logs: vec![],
            files: vec![],
            streams: mpsc::sync_channel(QUEUE),
            repeats: Repeats::default(),
            excerpts: Excerpts::default(),
        }
    }

    /// Hands `visit` each new entry, until it breaks: all that the files hold now, and what pipes
    /// give until they have been silent for `patience`, or have given `burst` reads.
    pub fn poll(
        &mut self,
        patience: Duration,
        burst: usize,
        mut visit: impl FnMut(Entry<'_>, LineId) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut going = true;
        for _ in 0..ROTATIONS {
            for found in self.paths.discover()? {
                self.open(found)?;
            }
            let mut files = std::mem::take(&mut self.files);
            let read = source::read_files(&mut files, |reading| {
                self.consume(reading, &mut visit).inspect(|more| going = *more)
            });
            let before = files.len();
            files.retain(|(it, _)| {
                matches!(self.sources[*it].state, State::Open | State::Unfinished(_))
            });
            self.files = files;
            self.repeats.watch();
            read?;
            if !going || self.files.len() == before {
                break;
            }
        }
        let mut open = self.open_pipes().count();
        for _ in 0..burst {
            let wait = || self.streams.1.recv_timeout(patience).ok();
            let Some(reading) = (going && open > 0).then(wait).flatten() else { break };
            open -= usize::from(reading.halt.is_some());
            going = self.consume(reading, &mut visit)?;
        }
        Ok(())
    }

    /// Hands `visit` every entry that the logs hold now, with pipes read to their ends.
    pub fn read_all(&mut self, mut visit: impl FnMut(Entry<'_>, LineId)) -> Result<(), Error> {
        self.poll(Duration::MAX, usize::MAX, |entry, line_id| {
            visit(entry, line_id);
            ControlFlow::Continue(())
        })?;
        self.absent().map_or(Ok(()), Err)
    }

    fn open(&mut self, found: Found) -> Result<(), Error> {
        let (number, path, is_log) = (self.sources.len(), found.path.clone(), found.is_log());
        if found.stream {
            source::read_stream(number, path, self.format, self.streams.0.clone())?;
        } else {
            self.files.push((number, Scanner::new(Tail::new(path), &self.format, is_log)));
        }
        let (first, last, state) = (None, None, State::Open);
        self.sources.push(Source { found, log: None, first, last, half_written: None, state });
        if is_log {
            self.admit(number);
        }
        Ok(())
    }

    /// Counts a source as a log, and gives its number among them.
    fn admit(&mut self, number: usize) -> usize {
        let source = &mut self.sources[number];
        *source.log.get_or_insert_with(|| {
            self.paths.admit(&source.found);
            self.logs.push(number);
            self.logs.len() - 1
        })
    }

    /// Hands `visit` what is new in a reading, and says whether it wants more.
    fn consume(
        &mut self,
        Reading { source: number, batch, halt }: Reading,
        visit: &mut impl FnMut(Entry<'_>, LineId) -> ControlFlow<()>,
    ) -> Result<bool, Error> {
        if let (None, Some((_, entry))) = (&self.sources[number].first, batch.entries(0).next()) {
            self.begin(number, entry.text);
        }
        if let State::Restarted = self.sources[number].state {
            return Ok(true);
        }
        let mut going = true;
        if !batch.is_empty() {
            let log = self.admit(number);
            let source = &mut self.sources[number];
            going = batch.entries(log).zip(batch.digests()).all(|((line_id, entry), digest)| {
                source.last = Some(line_id);
                let is_new = source.found.stream || self.repeats.is_new(digest);
                !is_new || visit(entry, line_id).is_continue()
            });
            self.excerpts.keep(log, batch, source.found.stream);
        }
        match halt {
            // A record in a form that is not read may have looked malformed.
            Some(halt) if going || matches!(halt.0, Halt::Unreadable(..)) => {
                self.halt(number, halt)?
            }
            _ => {}
        }
        Ok(going)
    }

    /// Notes a source's first record. It tells a restart from a rotation, after which a log goes on.
    fn begin(&mut self, number: usize, record: &str) {
        let fields = fields(record).into_iter().filter(|it| it.0 == "node" || it.0 == "sequence");
        let first = Some(fields.map(|(_, span)| record[span].to_owned()).collect());
        let Found { path, .. } = &self.sources[number].found;
        let mut earlier = self.sources.iter().filter(|source| source.first == first);
        if !self.format.spans_restarts && earlier.any(|source| source.found.path == *path) {
            self.sources[number].state = State::Restarted;
        }
        self.sources[number].first = first;
    }

    fn halt(&mut self, number: usize, (halt, half): (Halt, Option<u64>)) -> Result<(), Error> {
        let source = &mut self.sources[number];
        let at = |line, why: String| format!("{}:{line}: {}", source.name(), printable(&why));
        source.state = match halt {
            Halt::Drained => State::Open,
            Halt::Unfinished(why) => State::Unfinished(why.to_string()),
            Halt::Program => State::Ignored,
            Halt::Ended if source.found.stream => State::Ended,
            Halt::Ended => {
                self.paths.release(&source.found);
                State::Ended
            }
            Halt::Failed(error) => return Err(Error::io(source.name())(error)),
            Halt::Unreadable(line, form) => return Err(Error::Input(at(line, form))),
            Halt::Limit(line, limit) => return Err(Error::Limit(at(line, limit))),
        };
        source.half_written = half;
        Ok(())
    }

    /// The name of the log with this number, as the user gave it, with control characters escaped.
    pub fn name(&self, log: usize) -> String {
        self.sources[self.logs[log]].name()
    }

    /// How many logs have been found.
    pub fn logs(&self) -> usize {
        self.logs.len()
    }

    /// The text of the entry at each of `line_ids`, where it can still be had.
    pub fn quote(
        &mut self,
        line_ids: impl IntoIterator<Item = LineId>,
    ) -> BTreeMap<LineId, String> {
        let mut wanted = line_ids.into_iter().map(|line_id| (line_id, None)).collect();
        self.excerpts.recall(&mut wanted);
        for source in self.files.iter().map(|&(number, _)| &self.sources[number]) {
            if let Some(log) = source.log {
                excerpts::reread(&mut wanted, log, &source.found.path, &self.format);
            }
        }
        wanted.into_iter().filter_map(|(line_id, text)| Some((line_id, text?))).collect()
    }

    /// The error for a log that is missing so far, in whole or in part.
    pub(crate) fn absent(&self) -> Option<Error> {
        let unfinished = |source: &Source| match &source.state {
            State::Unfinished(why) => Some(Error::Input(format!("{}: {why}", source.name()))),
            _ => None,
        };
        self.sources.iter().find_map(unfinished).or_else(|| self.paths.absent())
    }

    /// The line of the last entry of the last log that has one.
    pub(crate) fn last_line(&self) -> Option<LineId> {
        self.sources.iter().filter_map(|source| source.last).max()
    }

    /// The logs that were given by name and hold no record.
    pub(crate) fn without_records(&self) -> impl Iterator<Item = String> {
        let gave = |path| self.sources.iter().any(|it| it.last.is_some() && it.found.path == path);
        let empty = self.sources.iter().filter(|it| it.found.named && it.last.is_none());
        let current = empty.filter(|it| it.found.stream || !matches!(it.state, State::Ended));
        current.filter(move |it| !gave(it.found.path.as_path())).map(Source::name)
    }

    /// The names of the pipes that have not ended.
    pub(crate) fn open_pipes(&self) -> impl Iterator<Item = String> {
        let is_open = |it: &&Source| it.found.stream && matches!(it.state, State::Open);
        self.sources.iter().filter(is_open).map(Source::name)
    }

    /// Whether waiting could bring another record, other than through a pipe that is open.
    pub(crate) fn may_grow(&self) -> bool {
        self.paths.may_grow() || self.sources.iter().any(|source| !source.found.stream)
    }

    /// Whether the logs are files that nobody has written for `age`.
    pub(crate) fn is_older_than(&self, age: Duration) -> bool {
        self.logs.iter().map(|&source| &self.sources[source].found).all(|log| {
            let modified = log.path.metadata().and_then(|metadata| metadata.modified());
            !log.stream && modified.is_ok_and(|at| at.elapsed().is_ok_and(|ago| ago >= age))
        })
    }

    /// What a user should know about the parts of the logs that were not read.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let remark = |source: &Source| {
            let what = match (&source.state, source.last, source.half_written) {
                (State::Restarted, ..) => " began again, and what it holds now was not read".into(),
                (State::Ended, Some(_), _) if !source.found.stream => {
                    " was truncated, renamed or removed; its records until then were kept".into()
                }
                (.., Some(line)) => {
                    format!(":{line} holds half a record and no newline, and was not read")
                }
                _ => return None,
            };
            Some(source.name() + &what)
        };
        let logs = self.logs.iter().filter_map(|&source| remark(&self.sources[source]));
        let link = |link: &PathBuf| format!("{} is a link that leads nowhere", paths::name(link));
        logs.chain(self.paths.dangling.iter().map(link)).collect()
    }
}

impl Source {
    fn name(&self) -> String {
        paths::name(&self.found.path)
    }
}
