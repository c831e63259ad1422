//! The C functions that we define in place of glibc's.
//!
//! Each has the signature and the contract of the function that it replaces, which is what makes
//! its unmangled name sound. On a thread that is not isolated, it only calls that function.

use std::ffi::{c_int, c_long, c_uint, c_void};
use std::time::Duration;
use std::{io, ptr, slice};

use libc::{clockid_t, timespec};

use super::glibc;
use super::isolation::Isolation;

/// The source for std's `HashMap`, and for getrandom 0.3 and 0.4, which find it with `dlsym`.
#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn getrandom(buffer: *mut c_void, len: usize, flags: c_uint) -> isize {
    let seeded = Isolation::current(|isolation| {
        // Callers probe for support with an empty buffer, which may be null.
        if len == 0 || buffer.is_null() {
            return None;
        }
        // SAFETY: the caller gives `len` writable bytes. They may be uninitialised, so they are
        // zeroed before they become a slice.
        let bytes = unsafe {
            buffer.write_bytes(0, len);
            slice::from_raw_parts_mut(buffer.cast(), len)
        };
        isolation.fill(bytes).map(|()| len as isize)
    });
    // SAFETY: the caller's arguments, unchanged.
    seeded.unwrap_or_else(|| unsafe { glibc::getrandom()(buffer, len, flags) })
}

#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn clock_gettime(clock: clockid_t, time: *mut timespec) -> c_int {
    match Isolation::current(|isolation| isolation.now(clock)) {
        Some(now) if !time.is_null() => {
            // SAFETY: the caller gives a writable `timespec`.
            unsafe { time.write(to_timespec(now)) };
            0
        }
        // SAFETY: the caller's arguments, unchanged.
        _ => unsafe { glibc::clock_gettime()(clock, time) },
    }
}

/// The source for getrandom 0.2, and the way in which std waits.
///
/// C's is variadic, which stable Rust cannot define. On Linux, both x86-64 and AArch64 pass
/// variadic integers just as they pass fixed ones. Arguments that the caller left out hold whatever
/// was in their register or stack slot, and the kernel ignores them, as it does with glibc's.
#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn syscall(
    number: c_long,
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
    f: usize,
) -> c_long {
    // SAFETY: the caller's arguments. The fourth is either theirs or a live `timespec` for theirs.
    let forward = |fourth: usize| unsafe { glibc::syscall()(number, a, b, c, fourth, e, f) };
    let simulated = Isolation::current(|isolation| match number {
        // SAFETY: the system call has the same contract as the function.
        libc::SYS_getrandom => Some(unsafe { getrandom(a as _, b, c as _) } as c_long),
        // SAFETY: as above.
        libc::SYS_clock_gettime => Some(unsafe { clock_gettime(a as _, b as _) }.into()),
        // SAFETY: the fourth argument of a futex wait is null or a `timespec`.
        libc::SYS_futex => unsafe { timed_wait(isolation, b as c_int, d as _, forward) },
        _ => None,
    });
    simulated.unwrap_or_else(|| forward(d))
}

/// Does a futex operation if it is a wait with a timeout, which `wait` takes by its address.
///
/// # Safety
///
/// If `operation` is a wait, `timeout` is null or readable.
unsafe fn timed_wait(
    isolation: &Isolation<'_>,
    operation: c_int,
    timeout: *const timespec,
    wait: impl Fn(usize) -> c_long,
) -> Option<c_long> {
    let command = operation & !(libc::FUTEX_PRIVATE_FLAG | libc::FUTEX_CLOCK_REALTIME);
    if command != libc::FUTEX_WAIT && command != libc::FUTEX_WAIT_BITSET {
        return None;
    }
    // SAFETY: the operation is a wait.
    let mut length = unsafe { read(timeout) }?;
    let mut real = length;
    if command == libc::FUTEX_WAIT_BITSET {
        // This timeout is a deadline on the simulated clock, and the kernel has the real one.
        let wall = operation & libc::FUTEX_CLOCK_REALTIME != 0;
        let clock = if wall { libc::CLOCK_REALTIME } else { libc::CLOCK_MONOTONIC };
        length = length.saturating_sub(isolation.now(clock)?);
        real = real_now(clock)?.saturating_add(length);
    }
    let real = to_timespec(real);
    let result = wait(ptr::from_ref(&real).expose_provenance());
    if result == -1 && io::Error::last_os_error().raw_os_error() == Some(libc::ETIMEDOUT) {
        isolation.advance(length);
    }
    Some(result)
}

#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn nanosleep(length: *const timespec, left: *mut timespec) -> c_int {
    // SAFETY: the caller gives a readable `timespec`.
    let slept = Isolation::current(|isolation| unsafe { sleep(isolation, length, Duration::ZERO) });
    // SAFETY: the caller's arguments, unchanged.
    slept.unwrap_or_else(|| unsafe { glibc::nanosleep()(length, left) })
}

#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn clock_nanosleep(
    clock: clockid_t,
    flags: c_int,
    time: *const timespec,
    left: *mut timespec,
) -> c_int {
    let slept = Isolation::current(|isolation| {
        let now = isolation.now(clock)?;
        let start = if flags & libc::TIMER_ABSTIME == 0 { Duration::ZERO } else { now };
        // SAFETY: the caller gives a readable `timespec`.
        unsafe { sleep(isolation, time, start) }
    });
    // SAFETY: the caller's arguments, unchanged.
    slept.unwrap_or_else(|| unsafe { glibc::clock_nanosleep()(clock, flags, time, left) })
}

/// Sleeps from `start` to `end`. A signal does not cut it short, since that would differ by run.
///
/// # Safety
///
/// `end` is null or readable.
unsafe fn sleep(isolation: &Isolation<'_>, end: *const timespec, start: Duration) -> Option<c_int> {
    // SAFETY: the caller's promise.
    let length = unsafe { read(end) }?.saturating_sub(start);
    let mut left = to_timespec(length);
    let left = &raw mut left;
    // SAFETY: `left` is a live `timespec`, and POSIX lets both arguments be the same one.
    while unsafe { glibc::nanosleep()(left, left) } == -1
        && io::Error::last_os_error().kind() == io::ErrorKind::Interrupted
    {}
    isolation.advance(length);
    Some(0)
}

fn real_now(clock: clockid_t) -> Option<Duration> {
    let mut now = to_timespec(Duration::ZERO);
    // SAFETY: `now` is a live `timespec`.
    unsafe {
        glibc::clock_gettime()(clock, &raw mut now);
        read(&raw const now)
    }
}

/// Gives `None` for a time that is absent or invalid, which is left for the kernel to judge.
///
/// # Safety
///
/// `time` is null or readable.
unsafe fn read(time: *const timespec) -> Option<Duration> {
    // SAFETY: the caller's promise.
    let time = unsafe { time.as_ref() }?;
    let nanos = u32::try_from(time.tv_nsec).ok().filter(|&nanos| nanos < 1_000_000_000)?;
    Some(Duration::new(time.tv_sec.try_into().ok()?, nanos))
}

fn to_timespec(time: Duration) -> timespec {
    let tv_sec = time.as_secs().try_into().unwrap_or(i64::MAX);
    timespec { tv_sec, tv_nsec: time.subsec_nanos().into() }
}
