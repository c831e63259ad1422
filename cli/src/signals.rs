//! Lets Ctrl-C and SIGTERM end a job without losing what it found.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{process, thread};

use crate::Status;

/// How long a job has to report after a signal, before another one can end it. A scheduler may
/// send several at once.
const GRACE: Duration = Duration::from_secs(10);

/// A flag that a signal sets. If the program has a handler of its own, that stays.
pub(crate) fn interrupt() -> &'static AtomicBool {
    static INTERRUPTED: AtomicBool = AtomicBool::new(false);
    let _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            process::exit(Status::Error as i32);
        }
        let _ = writeln!(io::stderr(), "Stopping, and then reporting what was found.");
        thread::sleep(GRACE);
    });
    &INTERRUPTED
}
