//! Reads logs until they settle a verdict.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::waiting::{LogState, Next, Waiting};
use super::{Recording, Validated, Validator};
use crate::Error;
use crate::logs::{Format, Reader, RecordError};
use crate::text::{count, list, printable};
use crate::trace::{Finality, Problem};

/// Files this old have had their quiet period, even by a file server's clock.
const SETTLED: Duration = Duration::from_secs(10);
/// How often logs are looked at.
const POLL: Duration = Duration::from_millis(5);
/// How many reads of pipes may come between two looks at the other logs.
const BURST: usize = 16;

/// Which logs to validate, and how.
#[derive(Clone, Debug, Default)]
pub struct Validation {
    /// Files, directories and pipes. `-` is standard input.
    pub paths: Vec<PathBuf>,
    /// How many nodes took part. Without it, they are the nodes that the records name.
    pub participants: Option<usize>,
    /// How long to wait for an incomplete run to be completed.
    pub wait: Duration,
    /// Whether to record the run, for a page.
    pub record: bool,
    /// Whether to search for the kinds of transition that a valid run did not exercise.
    pub coverage: bool,
}

#[expect(clippy::disallowed_methods, reason = "it decides when to stop reading, not what is valid")]
fn now() -> Instant {
    Instant::now()
}

impl Validation {
    /// Validates these logs as they are, with no waiting.
    pub fn of(paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        Self { paths: paths.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Reads the logs into `validator` until they are valid or invalid, or the wait is over.
    pub(crate) fn run(
        &self,
        format: Format,
        validator: &mut dyn Validator,
    ) -> Result<Validated, Error> {
        let (reader, recording) = (Reader::new(format, &self.paths), Recording::default());
        let mut follower = Follower { job: self, format, reader, validator, records: 0, recording };
        let replayed = follower.follow()?;
        let Follower { mut reader, recording, records, .. } = follower;
        let mut recording = recording.again(self.record);
        if records > 0 && (self.record || tracing::enabled!(tracing::Level::TRACE)) {
            validator.replay(self.participants, &mut recording);
        }
        let run = self.record.then(|| recording.finish(replayed.problem.as_ref(), &mut reader));
        Ok(Validated { run, ..replayed }.conclude(format.protocol).locate(&mut reader))
    }
}

fn input(reader: &Reader) -> LogState {
    if reader.open_pipes().next().is_some() {
        LogState::OpenPipe
    } else if reader.absent().is_some() {
        LogState::Missing
    } else if !reader.may_grow() {
        LogState::Ended
    } else if reader.is_older_than(SETTLED) {
        LogState::Stale
    } else {
        LogState::Fresh
    }
}

/// Follows the logs of one validation as they grow.
struct Follower<'a> {
    job: &'a Validation,
    format: Format,
    reader: Reader,
    validator: &'a mut dyn Validator,
    records: usize,
    /// Of the last replay, which tells the page which steps to keep.
    recording: Recording,
}

impl Follower<'_> {
    /// Returns the last replay.
    fn follow(&mut self) -> Result<Validated, Error> {
        let (started, mut waiting) = (now(), Waiting::new(self.job.wait));
        let clock = || now() - started;
        let (mut replayed, mut covered) = (Validated::default(), 0);
        loop {
            let (began, known) = (clock(), self.records);
            if let Some(malformed) = self.read()? {
                if self.job.record && self.records > 0 {
                    self.replay();
                }
                return Ok(Validated { problem: Some(malformed), ..Validated::default() });
            }
            waiting.looked(began, clock(), self.records - known);
            let (input, began) = (input(&self.reader), clock());
            if self.records > covered && waiting.may_replay(began, input) {
                (replayed, covered) = (self.replay(), self.records);
                waiting.replayed(began, clock());
            }
            let problem = self.missing(replayed.problem.as_ref()).or(replayed.problem.clone());
            match waiting.next(input, problem.as_ref().map(|problem| problem.finality)) {
                Next::Look if input == LogState::OpenPipe => {}
                Next::Look => thread::sleep(POLL),
                Next::Answer => return Ok(Validated { problem, ..replayed }),
                Next::TimeOut => {
                    self.reader.absent().map_or(Ok(()), Err)?;
                    let problem = self.with_open_pipe(problem);
                    return Ok(Validated { problem, waited: Some(self.job.wait), ..replayed });
                }
            }
        }
    }

    /// Reads what is new, and returns the first record that is malformed.
    fn read(&mut self) -> Result<Option<Problem>, Error> {
        let (mut malformed, mut limit) = (None, None);
        self.reader.poll(POLL, BURST, |entry, line| {
            match entry.record().and_then(|record| self.validator.read(record, line)) {
                Ok(()) => self.records += 1,
                Err(RecordError::Limit(why)) => limit = Some((line, why)),
                Err(RecordError::Malformed(highlight, why)) => {
                    malformed.get_or_insert_with(|| {
                        Problem::invalid("record", why).cite(line, highlight, "")
                    });
                }
            }
            // A page shows as much of the run as the other records give.
            match limit.is_some() || malformed.is_some() && !self.job.record {
                true => ControlFlow::Break(()),
                false => ControlFlow::Continue(()),
            }
        })?;
        let Some((line, why)) = limit.filter(|_| malformed.is_none()) else { return Ok(malformed) };
        Err(Error::Limit(format!("{}:{}: {why}", self.reader.name(line.log()), line.line())))
    }

    fn replay(&mut self) -> Validated {
        self.recording = Recording::default();
        let replayed = self.validator.replay(self.job.participants, &mut self.recording);
        let problem = replayed.problem.as_ref().map_or("valid", |it| &it.violation.message);
        tracing::debug!("after {}: {}", count(self.records, "record"), printable(problem));
        replayed
    }

    /// What the logs lack that only their reader can see, unless a replay `found` worse.
    fn missing(&self, found: Option<&Problem>) -> Option<Problem> {
        let hinted = |problem: Problem| self.format.hint.into_iter().fold(problem, Problem::note);
        if self.records == 0 {
            let message = format!("the logs hold no `{}` record", self.format.marker.trim_end());
            return Some(hinted(Problem::incomplete("config", message)));
        }
        let is_final = found.is_some_and(|problem| problem.finality == Finality::Final);
        let empty: Vec<String> = self.reader.without_records().collect();
        if self.job.participants.is_some() || empty.is_empty() || is_final {
            return None;
        }
        let problem = Problem::incomplete("scenario", format!("no record is in {}", list(empty)))
            .note("without --participants, each file given by name must hold a record");
        Some(hinted(problem))
    }

    /// Nothing passes while a pipe is open.
    fn with_open_pipe(&self, problem: Option<Problem>) -> Option<Problem> {
        let Some(pipe) = self.reader.open_pipes().next() else { return problem };
        let open = format!("{pipe} is still open, and a pass needs its end");
        let problem = match problem {
            Some(problem) => problem.note(open),
            None => Problem::incomplete("scenario", open),
        };
        Some(problem.note("--wait-ms 0 reads a pipe until it ends"))
    }
}
