//! Makes code deterministic that asks the system for entropy or the time, without changing it.
//!
//! In Stepwell, add `.isolate(stepwell_hermetic::each_run)` to the definition of your protocol.
//!
//! [`isolate`] runs a closure on a fresh thread. There, std's `HashMap` and `rand` 0.8 to 0.10
//! follow a seed, and `Instant::now` and `SystemTime::now` follow a clock that you set.
//!
//! ```
//! use std::collections::HashSet;
//! use std::sync::atomic::{AtomicU64, Ordering};
//! use std::time::{Duration, Instant};
//!
//! # if stepwell_hermetic::supported().is_err() { return Ok(()); }
//! let run = |seed| {
//!     let micros = AtomicU64::new(0);
//!     stepwell_hermetic::isolate(seed, &micros, || {
//!         let started = Instant::now();
//!         micros.store(1_500, Ordering::Relaxed);
//!         assert_eq!(started.elapsed(), Duration::from_micros(1_500));
//!         Vec::from_iter(HashSet::<u32>::from_iter(0..100))
//!     })
//! };
//! assert_eq!(run(1)?, run(1)?);
//! assert_ne!(run(1)?, run(2)?);
//! # Ok::<(), stepwell_hermetic::Error>(())
//! ```
//!
//! # How it works
//!
//! The crate defines `getrandom`, `syscall`, `clock_gettime`, `nanosleep` and `clock_nanosleep` in
//! the program that links it. On any other thread they call the C library's. The thread is fresh
//! because std and `rand` draw their keys once for each thread.
//!
//! That needs Linux on x86-64 or AArch64, with glibc linked dynamically. Elsewhere, or if a
//! self-test at first use fails, [`isolate`] returns an [`Error`] and runs nothing.
//!
//! # Waiting
//!
//! A sleep or a timed wait takes real time. A sleep, or a wait that times out, also moves the
//! thread's clocks on by its length and a microsecond, for the rest of the run, so a loop that
//! waits for a deadline ends. A loop that only spins on `Instant::now` does not.
//!
//! # What it does not reach
//!
//! - Threads that the closure starts or talks to. An `Instant` of theirs is on another clock.
//! - State that outlives a run, such as a generator or a `HashMap` in a `static`, or the keys that
//!   `ahash` and `foldhash` make once for each process.
//! - Addresses, process ids, `/dev/urandom`, processor instructions such as `rdtsc`, and other ways
//!   to the kernel, such as `rustix` and C's `gettimeofday`.

use std::sync::atomic::AtomicU64;

cfg_select! {
    all(
        target_os = "linux",
        target_env = "gnu",
        target_pointer_width = "64",
        any(target_arch = "x86_64", target_arch = "aarch64"),
        not(target_feature = "crt-static"),
        not(miri),
    ) => {
        mod linux;
        use linux as system;
    }
    _ => {
        mod unsupported;
        use unsupported as system;
    }
}

/// Why code cannot be isolated here.
#[derive(Clone, Debug, thiserror::Error)]
#[error("stepwell-hermetic cannot make this code deterministic: {0}")]
pub struct Error(String);

/// Whether [`isolate`] works in this program. The first call runs the self-test.
pub fn supported() -> Result<(), Error> {
    system::supported()
}

/// Calls `run` on a fresh thread whose entropy comes from `seed` and whose time is `clock`.
///
/// `clock` counts microseconds, and is read each time that the code asks for the time. At zero,
/// `SystemTime::now` is the start of 2025 in UTC. A panic in `run` continues in the caller.
///
/// # Errors
///
/// If this program is not [`supported`], or no thread can be started. `run` is then not called.
pub fn isolate<T: Send>(
    seed: u64,
    clock: &AtomicU64,
    run: impl FnOnce() -> T + Send,
) -> Result<T, Error> {
    supported()?;
    system::isolate(seed, clock, run)
}

/// [`isolate`], in the form that Stepwell's `Simulation::isolate` takes.
pub fn each_run(seed: u64, clock: &AtomicU64, run: &mut (dyn FnMut() + Send)) -> Result<(), Error> {
    isolate(seed, clock, run)
}
