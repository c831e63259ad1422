//! Decides how long to read logs that may still grow. It is told the time, since its start.

use std::time::Duration;

use crate::trace::Finality;

/// How long logs must give no record before a [provisional](Finality::Provisional) problem is final.
const QUIET: Duration = Duration::from_millis(500);
/// Past the deadline, a pipe is read until it has paused for this long in all.
const PAUSES: Duration = Duration::from_millis(500);
/// One that never pauses is read for this long.
const OVERTIME: Duration = Duration::from_secs(10);

/// What may still come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum LogState {
    /// A pipe has not ended.
    OpenPipe,
    /// A log is missing, in whole or in part.
    Missing,
    /// Files may grow.
    Fresh,
    /// They may, but nobody has written them for a long time.
    Stale,
    /// Nothing: the logs were pipes.
    Ended,
}

/// What to do after a look at the logs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Next {
    Look,
    Answer,
    /// Answer, although more could have come.
    TimeOut,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    InTime,
    /// Past the deadline, with this much time spent on looks that gave no record.
    Overtime(Duration),
    /// Too late for a pipe, too.
    Expired,
}

#[derive(Debug, Default)]
pub(super) struct Waiting {
    wait: Duration,
    phase: Phase,
    last_record: Duration,
    /// For how long the logs are known to have given no record.
    quiet: Duration,
    next_replay: Duration,
}

impl Waiting {
    /// With no `wait`, files are looked at once and pipes are read to their ends.
    pub(super) fn new(wait: Duration) -> Self {
        Self { wait, ..Self::default() }
    }

    /// Notes a look at the logs. It proves nothing about what was written after it `began`.
    pub(super) fn looked(&mut self, began: Duration, ended: Duration, records: usize) {
        let pause = if records == 0 { ended - began } else { Duration::ZERO };
        if records > 0 {
            self.last_record = ended;
        }
        self.quiet = began.saturating_sub(self.last_record);
        self.phase = match self.phase {
            _ if began < self.wait => Phase::InTime,
            _ if self.wait.is_zero() => Phase::Overtime(Duration::ZERO),
            Phase::InTime => Phase::Overtime(pause),
            Phase::Overtime(paused) if paused + pause < PAUSES && began - self.wait < OVERTIME => {
                Phase::Overtime(paused + pause)
            }
            Phase::Overtime(_) | Phase::Expired => Phase::Expired,
        };
    }

    /// Whether to replay new records now. That holds up a pipe's writer, so it gets a fixed share of
    /// the time.
    pub(super) fn may_replay(&self, now: Duration, input: LogState) -> bool {
        input != LogState::OpenPipe || self.phase == Phase::Expired || now >= self.next_replay
    }

    pub(super) fn replayed(&mut self, began: Duration, ended: Duration) {
        self.next_replay = ended + (ended - began) * 8;
    }

    /// `problem` is that of the records so far, if they are not a valid run.
    pub(super) fn next(&self, input: LogState, problem: Option<Finality>) -> Next {
        let late = self.phase != Phase::InTime;
        match (input, problem) {
            (LogState::Missing, _) if late => Next::TimeOut,
            (_, Some(Finality::Final)) => Next::Answer,
            (LogState::OpenPipe, _) if self.phase == Phase::Expired => Next::TimeOut,
            (LogState::OpenPipe | LogState::Missing, _) => Next::Look,
            (_, None) | (LogState::Stale, Some(Finality::Provisional)) => Next::Answer,
            (_, Some(Finality::Provisional)) if self.quiet >= QUIET => Next::Answer,
            _ if late => Next::TimeOut,
            (LogState::Ended, _) => Next::Answer,
            (LogState::Fresh | LogState::Stale, _) => Next::Look,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::LogState::{Ended, Fresh, Missing, OpenPipe, Stale};
    use super::Next::{Answer, Look, TimeOut};
    use super::*;
    use crate::trace::Finality::{Final, Incomplete, Provisional};

    const fn ms(ms: u64) -> Duration {
        Duration::from_millis(ms)
    }

    /// How a wait ends, and when the last look began. Each takes 10 ms, and a record comes in those
    /// that begin at a multiple of `every`.
    fn end(wait: u64, every: u64, input: LogState, problem: Option<Finality>) -> (Next, u64) {
        let mut waiting = Waiting::new(ms(wait));
        let look = |at: u64| {
            waiting.looked(ms(at), ms(at + 10), usize::from(at.is_multiple_of(every)));
            (waiting.next(input, problem), at)
        };
        (0..60_000).step_by(10).map(look).find(|(next, _)| *next != Look).unwrap_or((Look, 0))
    }

    const ONCE: u64 = u64::MAX;

    #[test]
    fn a_final_problem_needs_no_wait() {
        for input in [OpenPipe, Missing, Fresh, Stale, Ended] {
            assert_eq!(end(2000, ONCE, input, Some(Final)), (Answer, 0));
        }
    }

    #[test]
    fn a_valid_run_passes_at_once_unless_a_log_is_missing() {
        for input in [Fresh, Stale, Ended] {
            assert_eq!(end(2000, ONCE, input, None), (Answer, 0));
        }
        assert_eq!(end(2000, ONCE, Missing, None), (TimeOut, 2000));
        assert_eq!(end(0, ONCE, Missing, Some(Final)), (TimeOut, 0));
    }

    #[test]
    fn an_incomplete_run_gets_a_last_look_after_the_deadline_if_it_can_grow() {
        assert_eq!(end(2005, 10, Fresh, Some(Incomplete)), (TimeOut, 2010));
        assert_eq!(end(2000, ONCE, Stale, Some(Incomplete)), (TimeOut, 2000));
        assert_eq!(end(2000, ONCE, Ended, Some(Incomplete)), (Answer, 0));
    }

    #[test]
    fn a_provisional_problem_is_final_once_the_logs_are_quiet() {
        assert_eq!(end(2000, ONCE, Fresh, Some(Provisional)), (Answer, 510));
        assert_eq!(end(2000, 400, Fresh, Some(Provisional)), (TimeOut, 2000));
        assert_eq!(end(2000, ONCE, Stale, Some(Provisional)), (Answer, 0));
    }

    #[test]
    fn an_open_pipe_times_out_however_often_it_gives_a_record() {
        for problem in [None, Some(Provisional), Some(Incomplete)] {
            assert_eq!(end(2000, ONCE, OpenPipe, problem), (TimeOut, 2490));
            assert_eq!(end(2000, 20, OpenPipe, problem), (TimeOut, 2990));
            assert_eq!(end(2000, 10, OpenPipe, problem), (TimeOut, 12_000));
        }
    }

    #[test]
    fn with_no_wait_only_its_end_stops_the_reading_of_a_pipe() {
        assert_eq!(end(0, ONCE, OpenPipe, None).0, Look);
    }

    #[test]
    fn judging_a_pipe_takes_a_ninth_of_the_time_but_is_not_left_out_at_the_end() {
        let mut waiting = Waiting::new(ms(1));
        waiting.replayed(ms(0), ms(1000));
        assert!(!waiting.may_replay(ms(8999), OpenPipe) && waiting.may_replay(ms(9000), OpenPipe));
        assert!(waiting.may_replay(ms(1000), Ended));
        waiting.looked(ms(1000), ms(1300), 0);
        waiting.looked(ms(1300), ms(1600), 0);
        assert!(waiting.may_replay(ms(1600), OpenPipe));
    }
}
