//! Ends a node on SIGTERM or Ctrl-C, whatever it is waiting for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{io, process, thread};

use crate::Status;

/// How long after a signal the node has to leave, and its last lines have to be read.
const GRACE: Duration = Duration::from_secs(2);

/// Ends the process if it outlasts a signal by [`GRACE`]: as a success, if the node has `left`.
pub(super) fn enforce(left: Arc<AtomicBool>) -> io::Result<()> {
    let runtime = super::runtime()?;
    let signal = runtime.block_on(async { signal() })?;
    let watch = move || {
        runtime.block_on(signal);
        thread::sleep(GRACE);
        if left.load(Ordering::Relaxed) {
            process::exit(Status::Passed as i32);
        }
        // Standard error may be the same full pipe, so nothing waits for this.
        let _ = thread::Builder::new().spawn(|| {
            eprintln!("error: stopped without leaving, since its records could not be written");
        });
        thread::sleep(GRACE / 10);
        process::exit(Status::Error as i32);
    };
    thread::Builder::new().spawn(watch).map(drop)
}

/// Waits for SIGTERM or Ctrl-C. Unlike a sweep, a node outlives a hangup under `nohup`.
#[cfg(unix)]
pub(super) fn signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut term, mut int) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = term.recv() => {}
            _ = int.recv() => {}
        }
    })
}

#[cfg(windows)]
pub(super) fn signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.unwrap_or_default() })
}
