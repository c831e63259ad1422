//! Ends the process when a step does not return, since nothing can stop a thread from outside. It also
//! names a seed that keeps a sweep waiting.

use std::cell::RefCell;
use std::io::Write;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, Once, PoisonError, Weak};
use std::time::Duration;
use std::{io, process, thread};

use crate::NodeId;

/// How many seconds one step may take. They are counted, so a stopped process does not use them up.
const TIMEOUT_SECS: u32 = 20;
/// After how many seconds a seed is called slow.
const SLOW_SECS: u32 = 30;
/// In place of a node, while only checkers run.
const NOBODY: u16 = u16::MAX;

/// Each run that has a [`Watch`].
static RUNS: Mutex<Vec<WatchedRun>> = Mutex::new(vec![]);

#[derive(Default)]
struct WatchedRun {
    heartbeat: Weak<Heartbeat>,
    last_beat: u64,
    /// The seconds since that beat, and since the run began.
    silent: u32,
    age: u32,
}

thread_local! {
    /// Whether this thread has called [`still_working`] since the watchdog last looked.
    static WORKING: RefCell<Arc<AtomicBool>> = RefCell::default();
}

/// Is called now and then by work that has a budget of its own, and may outlast the timeout.
#[inline]
pub(crate) fn still_working() {
    WORKING.with_borrow(|working| working.store(true, Relaxed));
}

/// Wraps work for new threads, so that their calls of [`still_working`] count for this one.
pub(crate) fn on_behalf(work: impl Fn() + Sync) -> impl Fn() + Sync {
    let working = WORKING.with_borrow(Arc::clone);
    move || {
        WORKING.set(Arc::clone(&working));
        work();
    }
}

/// What a message calls a run.
#[derive(Clone, Copy, strum::Display)]
pub(crate) enum Watched {
    #[strum(to_string = "seed {0}")]
    Seed(u64),
    #[strum(to_string = "a run that shrinks the failure of seed {0} (--no-shrink avoids it)")]
    Shrinking(u64),
    #[strum(to_string = "the run of the repro, or one near it")]
    Repro,
    #[strum(to_string = "a trial run before the seeds")]
    Trial,
    #[strum(to_string = "the replay of the logs")]
    Logs,
    #[strum(to_string = "the search")]
    Search,
}

struct Heartbeat {
    watched: Watched,
    /// A count, and the node that acts in its low bits.
    beat: AtomicU64,
    working: Arc<AtomicBool>,
}

/// Watches one run, until it is dropped.
pub(crate) struct Watch {
    heartbeat: Arc<Heartbeat>,
    beats: u64,
}

impl Watch {
    pub(crate) fn new(watched: Watched) -> Self {
        static WATCHDOG: Once = Once::new();
        // Without the thread, a run that hangs only goes unexplained.
        WATCHDOG.call_once(|| drop(thread::Builder::new().spawn(watch)));
        let (beat, working) = (AtomicU64::new(NOBODY.into()), WORKING.with_borrow(Arc::clone));
        let heartbeat = Arc::new(Heartbeat { watched, beat, working });
        let mut runs = RUNS.lock().unwrap_or_else(PoisonError::into_inner);
        runs.retain(|run| run.heartbeat.strong_count() > 0);
        runs.push(WatchedRun { heartbeat: Arc::downgrade(&heartbeat), ..WatchedRun::default() });
        Self { heartbeat, beats: 0 }
    }

    /// Is called before each step of a node, and with none before other work.
    #[inline]
    pub(crate) fn beat(&mut self, node: Option<NodeId>) {
        self.beats += 1 << 16;
        self.heartbeat
            .beat
            .store(self.beats | node.map_or(NOBODY.into(), |node| node as u64), Relaxed);
    }

    /// The node of the last beat.
    pub(crate) fn node(&self) -> NodeId {
        usize::from(self.heartbeat.beat.load(Relaxed) as u16)
    }
}

fn watch() {
    loop {
        thread::sleep(Duration::from_secs(1));
        // A step that logs to a full pipe holds this lock, and its wait is not counted.
        drop(io::stderr().lock());
        for run in &mut *RUNS.lock().unwrap_or_else(PoisonError::into_inner) {
            // Not `eprintln!`, whose text a test harness would hold back.
            match run.next_second() {
                Ok(warning) => {
                    warning.iter().for_each(|it| _ = writeln!(io::stderr(), "warning: {it}"))
                }
                Err(error) => {
                    _ = writeln!(io::stderr(), "error: {error}");
                    process::exit(2);
                }
            }
        }
    }
}

impl WatchedRun {
    /// Gives a warning if the run is slow, each time that its age doubles, and an error if it hangs.
    fn next_second(&mut self) -> Result<Option<String>, String> {
        let Some(heartbeat) = self.heartbeat.upgrade() else { return Ok(None) };
        let (beat, run) = (heartbeat.beat.load(Relaxed), heartbeat.watched);
        let working = heartbeat.working.swap(false, Relaxed);
        let stalled = std::mem::replace(&mut self.last_beat, beat) == beat && !working;
        (self.silent, self.age) = (if stalled { self.silent + 1 } else { 0 }, self.age + 1);
        if self.silent >= TIMEOUT_SECS {
            let what = match beat as u16 {
                NOBODY => "a checker".to_owned(),
                node => format!("a step of node {node}, or its check,"),
            };
            return Err(format!(
                "in {run}, {what} has not returned for {TIMEOUT_SECS} s; it may loop for ever"
            ));
        }
        let (age, steps) = (self.age, beat >> 16);
        let is_slow = age.is_multiple_of(SLOW_SECS) && (age / SLOW_SECS).is_power_of_two();
        Ok((is_slow && matches!(run, Watched::Seed(_))).then(|| {
            format!(
                "{run} has run for {age} s, and about {steps} steps; if its nodes never rest, \
                 `--log-level trace` shows what they send"
            )
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_on_another_thread_counts_for_the_one_that_waits_for_it() {
        let watch = Watch::new(Watched::Logs);
        let flag = |seen: &Mutex<_>| *seen.lock().unwrap() = Some(WORKING.with_borrow(Arc::clone));
        let seen = Mutex::new(None);
        let work = on_behalf(|| flag(&seen));
        thread::scope(|scope| _ = scope.spawn(&work));
        assert!(Arc::ptr_eq(seen.lock().unwrap().as_ref().unwrap(), &watch.heartbeat.working));
    }

    #[test]
    fn a_slow_seed_is_named_less_and_less_often() {
        let watch = Watch::new(Watched::Seed(7));
        let heartbeat = Arc::downgrade(&watch.heartbeat);
        let (mut watch, mut run) = (watch, WatchedRun { heartbeat, ..WatchedRun::default() });
        let second = |_| {
            watch.beat(Some(0));
            run.next_second().unwrap()
        };
        let warnings = Vec::from_iter((0..8 * SLOW_SECS - 1).filter_map(second));
        assert_eq!(warnings.len(), 3);
        assert!(warnings[1].starts_with("seed 7 has run for 60 s, and about 60 steps"));
    }
}
