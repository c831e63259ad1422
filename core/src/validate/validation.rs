//! Reads logs until they settle a verdict.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use super::waiting::{Input, Next, Waiting};
use super::{Finality, Judgement, Problem, Recording, Report, Trace};
use crate::Error;
use crate::logs::{Format, Highlight, LineId, Reader, RecordError};
use crate::run::Run;
use crate::text::{count, list, printable};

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

/// The outcome of a [`Validation`].
#[derive(Clone, Debug)]
pub struct Validated {
    /// The verdict and its reasons.
    pub report: Report,
    /// The steps, if they were asked for.
    pub run: Option<Run>,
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
    pub fn run(&self, trace: &mut dyn Trace) -> Result<Validated, Error> {
        let format = trace.format();
        let mut progress = Progress {
            reader: Reader::new(format, &self.paths),
            trace,
            records: 0,
            refused: None,
            recording: Recording::default(),
        };
        let (judgement, waited) = self.settle(&mut progress)?;
        let Progress { mut reader, trace, recording, records, .. } = progress;
        let problem = judgement.problem.clone();
        let report = Report::new(format.protocol, judgement, waited, &mut reader);
        let mut recording = recording.again(self.record);
        if records > 0 && (self.record || tracing::enabled!(tracing::Level::TRACE)) {
            trace.judge(self.participants, &mut recording);
        }
        let run = self.record.then(|| {
            let run = recording.finish(problem.as_ref(), &mut reader);
            Run { title: report.title(), verdict: report.headline(), ..run }
        });
        Ok(Validated { report, run })
    }

    /// The last judgement, and the wait if it ran out.
    fn settle(&self, progress: &mut Progress<'_>) -> Result<(Judgement, Option<Duration>), Error> {
        let (started, mut waiting) = (now(), Waiting::new(self.wait));
        let clock = || now() - started;
        let (mut judgement, mut judged) = (Judgement::default(), 0);
        loop {
            let (began, known) = (clock(), progress.records);
            progress.read(self)?;
            if let Some(refused) = progress.refused.take() {
                if self.record && progress.records > 0 {
                    // This tells the page which steps to keep.
                    progress.judge(self);
                }
                return Ok((Judgement { problem: Some(refused), ..Judgement::default() }, None));
            }
            waiting.looked(began, clock(), progress.records - known);
            let (input, began) = (input(&progress.reader), clock());
            if progress.records > judged && waiting.may_judge(began, input) {
                (judgement, judged) = (progress.judge(self), progress.records);
                waiting.judged(began, clock());
            }
            let shortfall = progress.shortfall(self, &judgement);
            let problem = shortfall.as_ref().or(judgement.problem.as_ref());
            let waited = match waiting.next(input, problem.map(|problem| problem.finality)) {
                Next::Look if input == Input::OpenPipe => continue,
                Next::Look => {
                    thread::sleep(POLL);
                    continue;
                }
                Next::Answer => None,
                Next::TimeOut => Some(progress.reader.absent().map_or(Ok(self.wait), Err)?),
            };
            judgement.problem = shortfall.or(judgement.problem);
            if let Some(pipe) = progress.reader.open_pipes().next().filter(|_| waited.is_some()) {
                let open = format!("{pipe} is still open, and a pass needs its end");
                let problem = match judgement.problem {
                    Some(problem) => problem.note(open),
                    None => Problem::incomplete("scenario", open),
                };
                judgement.problem = Some(problem.note("--wait-ms 0 reads a pipe until it ends"));
            }
            return Ok((judgement, waited));
        }
    }
}

fn input(reader: &Reader) -> Input {
    if reader.open_pipes().next().is_some() {
        Input::OpenPipe
    } else if reader.absent().is_some() {
        Input::Missing
    } else if !reader.may_grow() {
        Input::Ended
    } else if reader.is_older_than(SETTLED) {
        Input::Stale
    } else {
        Input::Fresh
    }
}

struct Progress<'a> {
    reader: Reader,
    trace: &'a mut dyn Trace,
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

    fn judge(&mut self, job: &Validation) -> Judgement {
        self.recording = Recording::default();
        let judgement = self.trace.judge(job.participants, &mut self.recording);
        let problem = judgement.problem.as_ref().map_or("valid", |problem| &problem.message);
        tracing::debug!("after {}: {}", count(self.records, "record"), printable(problem));
        judgement
    }

    /// What the logs lack that only their reader can see.
    fn shortfall(&self, job: &Validation, judgement: &Judgement) -> Option<Problem> {
        let Format { marker, hint, .. } = self.trace.format();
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
