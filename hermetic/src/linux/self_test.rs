//! Checks that each source of entropy and time really goes through our functions.
//!
//! They can be passed over: in a shared library, behind a linker's version script, or by a later
//! release of std.

use std::ffi::c_void;
use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

use super::isolation::WALL_START;
use super::{isolate, overrides};
use crate::Error;

pub(crate) fn supported() -> Result<(), Error> {
    static RESULT: OnceLock<Result<(), Error>> = OnceLock::new();
    RESULT.get_or_init(self_test).clone()
}

fn self_test() -> Result<(), Error> {
    // These references make the linker keep each function, whatever else the program calls.
    let [getrandom, ..] = black_box([
        overrides::getrandom as *mut c_void,
        overrides::syscall as *mut c_void,
        overrides::clock_gettime as *mut c_void,
        overrides::nanosleep as *mut c_void,
        overrides::clock_nanosleep as *mut c_void,
    ]);
    // SAFETY: the name ends in a NUL.
    let found = unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"getrandom".as_ptr()) };
    require(found == getrandom, "`getrandom`, as `rand` 0.9 and 0.10 find it,")?;

    let clock = AtomicU64::new(0);
    let seeded = |draw: fn() -> u64| {
        let [first, again, other] = [1, 1, 2].map(|seed| isolate(seed, &clock, draw));
        let first = first?;
        Ok(first == again? && first != other?)
    };
    require(seeded(|| RandomState::new().hash_one(0))?, "`HashMap`")?;
    require(seeded(draw_by_syscall)?, "`syscall`, which `rand` 0.8 uses,")?;

    let hour = Duration::from_secs(3600);
    let (elapsed, wall) = isolate(0, &clock, || {
        let started = Instant::now();
        clock.store(hour.as_micros() as u64, Ordering::Relaxed);
        (started.elapsed(), SystemTime::now())
    })?;
    require(elapsed == hour, "`Instant::now`")?;
    require(wall == SystemTime::UNIX_EPOCH + WALL_START + hour, "`SystemTime::now`")
}

fn draw_by_syscall() -> u64 {
    let mut value = 0_u64;
    // SAFETY: `value` has as many writable bytes as are asked for.
    unsafe { libc::syscall(libc::SYS_getrandom, &raw mut value, size_of::<u64>(), 0_usize) };
    value
}

fn require(holds: bool, source: &str) -> Result<(), Error> {
    holds.then_some(()).ok_or_else(|| {
        Error(format!(
            "{source} still reaches the system. Link the crate into the executable, not into a \
             shared library, and do not hide its symbols"
        ))
    })
}
