//! Reads logs until they settle a verdict.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::Validated;
use super::recording::Recording;
use super::replayer::{Replayed, Validator};
use crate::Error;
use crate::logs::{Format, Highlight, LineId, Reader, RecordError};
use crate::text::{count, list, printable};
use crate::trace::{Finality, Problem};

/// How long logs must give no record before a [provisional](Finality::Provisional) problem is final.
const QUIET: Duration = Duration::from_millis(500);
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

    /// Reads the logs into `trace`, which must be empty, until they are valid or invalid, or the
    /// wait is over.
    pub(crate) fn run(
        &self,
        format: Format,
        trace: &mut dyn Validator,
    ) -> Result<Validated, Error> {
        let mut progress = Progress {
            reader: Reader::new(format, &self.paths),
            format,
            trace,
            records: 0,
            refused: None,
            recording: Recording::default(),
        };
        let (judgement, waited) = self.settle(&mut progress)?;
        let Progress { mut reader, trace, recording, records, .. } = progress;
        let problem = judgement.problem.clone();
        let mut validated = Validated::new(format.protocol, judgement, waited, &mut reader);
        let mut recording = recording.again(self.record);
        if records > 0 && (self.record || tracing::enabled!(tracing::Level::TRACE)) {
            trace.replay(self.participants, &mut recording);
        }
        validated.run = self.record.then(|| recording.finish(problem.as_ref(), &mut reader));
        Ok(validated)
    }

    /// The last judgement, and the wait if it ran out.
    fn settle(&self, progress: &mut Progress<'_>) -> Result<(Replayed, Option<Duration>), Error> {
        let started = now();
        let (mut judgement, mut judged) = (Replayed::default(), 0);
        let (mut grew, mut next_judgement) = (started, started);
        // How long the logs have been silent since the deadline, in all.
        let mut silence = Duration::ZERO;
        loop {
            // Taken before reading, so that the last look comes after the deadline.
            let (late, quiet) = (now() - started >= self.wait, now() - grew >= QUIET);
            let known = progress.records;
            progress.read(self)?;
            if let Some(refused) = progress.refused.take() {
                if self.record && progress.records > 0 {
                    // This tells the page which steps to keep.
                    progress.judge(self);
                }
                return Ok((Replayed { problem: Some(refused), ..Replayed::default() }, None));
            }
            let quiet = quiet && progress.records == known;
            if progress.records > known {
                grew = now();
            } else if late {
                silence += POLL;
            }
            // A pipe has an end, and a pass on less than all of it could be wrong.
            // But a stuck node retries for ever, so a run that lacks something gets less patience.
            let stuck = silence >= QUIET && judgement.problem.is_some();
            let patient = self.wait.is_zero() || !late || !(quiet || stuck);
            let flowing = progress.reader.has_open_pipe() && patient;
            // A pipe's writer is held up meanwhile, so judging gets a fixed share of the time.
            if progress.records > judged && (!flowing || now() >= next_judgement) {
                let began = now();
                (judgement, judged) = (progress.judge(self), progress.records);
                next_judgement = now() + (now() - began) * 8;
            }
            let reader = &progress.reader;
            let over = !flowing && (late || !reader.may_grow());
            let absent = reader.absent();
            let shortfall = progress.shortfall(self, &judgement);
            let settled = match shortfall.as_ref().or(judgement.problem.as_ref()) {
                Some(Problem { finality: Finality::Final, .. }) => true,
                _ if absent.is_some() || flowing => false,
                Some(Problem { finality: Finality::Provisional, .. }) => {
                    quiet || reader.is_older_than(SETTLED)
                }
                Some(Problem { finality: Finality::Incomplete, .. }) => false,
                None => true,
            };
            if let Some(error) = absent.filter(|_| over) {
                return Err(error);
            }
            if settled || over {
                judgement.problem = shortfall.or(judgement.problem);
                return Ok((judgement, (!settled && late).then_some(self.wait)));
            }
            if !reader.has_open_pipe() {
                thread::sleep(POLL);
            }
        }
    }
}

struct Progress<'a> {
    reader: Reader,
    format: Format,
    trace: &'a mut dyn Validator,
    records: usize,
    refused: Option<Problem>,
    recording: Recording,
}

impl Progress<'_> {
    fn read(&mut self, job: &Validation) -> Result<(), Error> {
        let Self { reader, trace, records, refused, .. } = self;
        let mut limit = None;
        reader.poll(POLL, BURST, |entry, place| {
            match entry.record().and_then(|record| trace.read(record, place)) {
                Ok(()) => *records += 1,
                Err(RecordError::Limit(why)) => {
                    limit = Some((place, why)).filter(|_| refused.is_none());
                    return ControlFlow::Break(());
                }
                Err(RecordError::Malformed(mark, why)) => {
                    refused.get_or_insert_with(|| malformed(place, mark, why));
                    // A page shows as much of the run as the other records give.
                    if !job.record {
                        return ControlFlow::Break(());
                    }
                }
            }
            ControlFlow::Continue(())
        })?;
        let Some((place, why)) = limit else { return Ok(()) };
        Err(Error::Limit(format!("{}:{}: {why}", reader.name(place.log()), place.line())))
    }

    fn judge(&mut self, job: &Validation) -> Replayed {
        self.recording = Recording::default();
        let judgement = self.trace.replay(job.participants, &mut self.recording);
        let problem =
            judgement.problem.as_ref().map_or("valid", |problem| &problem.violation.message);
        tracing::debug!("after {}: {}", count(self.records, "record"), printable(problem));
        judgement
    }

    /// What the logs lack that only their reader can see.
    fn shortfall(&self, job: &Validation, judgement: &Replayed) -> Option<Problem> {
        let Format { marker, hint, .. } = self.format;
        let hinted = |problem: Problem| hint.into_iter().fold(problem, Problem::note);
        if self.records == 0 {
            let message = format!("the logs hold no `{}` record", marker.trim_end());
            return Some(hinted(Problem::incomplete("config", message)));
        }
        let finality = judgement.problem.as_ref().map(|problem| problem.finality);
        let empty: Vec<String> = self.reader.without_records().collect();
        if job.participants.is_some() || empty.is_empty() || finality == Some(Finality::Final) {
            return None;
        }
        let problem = Problem::incomplete("scenario", format!("no record is in {}", list(empty)))
            .note("without --participants, each file given by name must hold a record");
        Some(hinted(problem))
    }
}

fn malformed(place: LineId, mark: Highlight, why: String) -> Problem {
    Problem::invalid("record", why).cite(place, mark, "")
}
