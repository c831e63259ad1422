//! Isolation on Linux with glibc.

mod glibc;
mod isolation;
mod overrides;
mod self_test;

use std::sync::atomic::AtomicU64;
use std::{panic, thread};

use crate::Error;
use isolation::Isolation;
pub(crate) use self_test::supported;

/// As much as a main thread usually has, so that code which fits its caller's stack fits here.
const STACK_BYTES: usize = 8 << 20;

pub(crate) fn isolate<T: Send>(
    seed: u64,
    clock: &AtomicU64,
    run: impl FnOnce() -> T + Send,
) -> Result<T, Error> {
    // A panic's message names the thread, and the caller's name is that of the test.
    let name = thread::current().name().unwrap_or("isolated").to_owned();
    thread::scope(|scope| {
        let thread = thread::Builder::new()
            .name(name)
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || Isolation::new(seed, clock).enter(run))
            .map_err(|error| Error(format!("no thread could be started: {error}")))?;
        Ok(thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
    })
}
