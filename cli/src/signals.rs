//! Lets Ctrl-C and SIGTERM end a sweep without losing what it found.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{process, thread};

use stepwell_core::sim::Progress;
use stepwell_core::text::list;

use crate::Status;

/// How long a run has to notice a signal. Only a node that is stuck inside one step takes longer.
const GRACE: Duration = Duration::from_secs(10);

static RUNNING: Mutex<Vec<u64>> = Mutex::new(vec![]);

/// A flag that a signal sets. If the program has a handler of its own, that stays.
pub(crate) fn interrupt() -> &'static AtomicBool {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    static WINDING_UP: AtomicBool = AtomicBool::new(false);
    let _ = ctrlc::set_handler(|| {
        INTERRUPTED.store(true, Ordering::Relaxed);
        thread::sleep(GRACE);
        let stuck = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
        if !stuck.is_empty() {
            eprintln!("error: a node does not return from its step, in seed {}", list(&*stuck));
            process::exit(Status::Error as i32);
        }
        // The sweep now only reports its failures, and a second signal may cut that short.
        if WINDING_UP.swap(true, Ordering::Relaxed) {
            process::exit(Status::Error as i32);
        }
    });
    &INTERRUPTED
}

/// Keeps track of the seeds that are running, to name one that is stuck.
pub(crate) fn track(progress: Progress) {
    let mut running = RUNNING.lock().unwrap_or_else(PoisonError::into_inner);
    match progress {
        Progress::Begun(seed) => running.push(seed),
        Progress::Ended(seed) => running.retain(|&other| other != seed),
    }
}
