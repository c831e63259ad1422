//! Lets Ctrl-C and SIGTERM end a sweep without losing what it found.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{process, thread};

use crate::Status;

/// How long a sweep has to wind up. Only a node that is stuck inside one step takes longer.
const GRACE: Duration = Duration::from_secs(20);

/// A flag that the first signal sets. If the program has a handler of its own, that stays.
pub(crate) fn interrupt() -> &'static AtomicBool {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    let _ = ctrlc::set_handler(|| {
        INTERRUPTED.store(true, Ordering::Relaxed);
        thread::sleep(GRACE);
        eprintln!("error: interrupted, and a node has not returned from its step");
        process::exit(Status::Error as i32);
    });
    &INTERRUPTED
}
