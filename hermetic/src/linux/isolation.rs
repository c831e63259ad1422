//! The entropy and the clocks of an isolated thread.

use std::cell::{Cell, RefCell};
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use libc::clockid_t;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// 2025-01-01T00:00:00Z.
pub(super) const WALL_START: Duration = Duration::from_secs(1_735_689_600);
/// Well above zero, for code that subtracts from the present.
const MONOTONIC_START: Duration = Duration::from_secs(1_000_000);

thread_local! {
    // Constant and without a destructor, so an allocator or an exiting thread can read it.
    static CURRENT: Cell<*const Isolation<'static>> = const { Cell::new(ptr::null()) };
}

pub(super) struct Isolation<'a> {
    entropy: RefCell<ChaCha8Rng>,
    clock: &'a AtomicU64,
    /// The sum of the sleeps, and of the waits that timed out.
    waited: Cell<Duration>,
}

impl<'a> Isolation<'a> {
    pub(super) fn new(seed: u64, clock: &'a AtomicU64) -> Self {
        let entropy = RefCell::new(ChaCha8Rng::seed_from_u64(seed));
        Self { entropy, clock, waited: Cell::default() }
    }

    /// Isolates this thread until `run` returns or unwinds.
    pub(super) fn enter<T>(&self, run: impl FnOnce() -> T) -> T {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                CURRENT.set(ptr::null());
            }
        }
        let _leave = Leave;
        CURRENT.set(ptr::from_ref(self).cast());
        run()
    }

    /// Calls `with` if this thread is isolated.
    pub(super) fn current<T>(with: impl FnOnce(&Isolation<'_>) -> Option<T>) -> Option<T> {
        // SAFETY: the pointer is null except within `enter`, which borrows its target on this
        // thread. `with` takes any lifetime, so it cannot keep the reference or the clock.
        unsafe { CURRENT.get().as_ref() }.and_then(with)
    }

    /// Gives `None` to a signal handler that interrupts another draw.
    pub(super) fn fill(&self, bytes: &mut [u8]) -> Option<()> {
        self.entropy.try_borrow_mut().ok().map(|mut entropy| entropy.fill_bytes(bytes))
    }

    /// The time on a clock, or `None` for one that is not simulated, such as processor time.
    pub(super) fn now(&self, clock: clockid_t) -> Option<Duration> {
        let start = match clock {
            libc::CLOCK_REALTIME | libc::CLOCK_REALTIME_COARSE | libc::CLOCK_TAI => WALL_START,
            libc::CLOCK_MONOTONIC
            | libc::CLOCK_MONOTONIC_COARSE
            | libc::CLOCK_MONOTONIC_RAW
            | libc::CLOCK_BOOTTIME => MONOTONIC_START,
            _ => return None,
        };
        Some(start + Duration::from_micros(self.clock.load(Ordering::Relaxed)) + self.waited.get())
    }

    /// Overshoots as a real wait does: `Condvar::wait_timeout_while` waits again until it is past
    /// its deadline.
    pub(super) fn advance(&self, waited: Duration) {
        self.waited.set(self.waited.get() + waited + Duration::from_micros(1));
    }
}
