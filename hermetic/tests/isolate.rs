//! What code sees on an isolated thread, and beside one.

#![cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]

mod sources;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Condvar, Mutex, mpsc};
use std::time::{Duration, Instant, SystemTime};
use std::{io, panic, thread};

use sources::SOURCES;
use stepwell_hermetic::isolate;

fn run<T: Send>(seed: u64, run: impl FnOnce() -> T + Send) -> T {
    isolate(seed, &AtomicU64::new(0), run).unwrap()
}

#[test]
fn each_source_follows_the_seed() {
    for (name, draw) in SOURCES {
        let twice = || [draw(), draw()];
        let first = run(1, twice);
        assert_ne!(first[0], first[1], "{name}");
        assert_eq!(first, run(1, twice), "{name}");
        assert_ne!(first, run(2, twice), "{name}");
    }
}

#[test]
fn runs_at_the_same_time_do_not_disturb_each_other() {
    let draws = || run(3, || Vec::from_iter(SOURCES.iter().cycle().take(500).map(|s| s.1())));
    let threads = [(); 4].map(|()| thread::spawn(draws));
    for thread in threads {
        assert_eq!(thread.join().unwrap(), draws());
    }
}

#[test]
fn both_clocks_follow_the_one_given() {
    let clock = AtomicU64::new(5);
    let mut steps = || {
        let started = Instant::now();
        assert_eq!(started.elapsed(), Duration::ZERO);
        clock.store(2_000_005, Ordering::Relaxed);
        assert_eq!(started.elapsed(), Duration::from_secs(2));
        assert_eq!(SystemTime::UNIX_EPOCH.elapsed().unwrap(), Duration::new(1_735_689_602, 5_000));
    };
    isolate(0, &clock, &mut steps as &mut (dyn FnMut() + Send)).unwrap();
}

#[test]
fn other_threads_keep_real_entropy_and_time() {
    let beside_a_run = |draw: fn() -> u64| {
        run(1, || thread::spawn(move || (draw(), Instant::now())).join().unwrap())
    };
    for (name, draw) in SOURCES {
        let before = Instant::now();
        let (first, during) = beside_a_run(*draw);
        assert!(before < during && during < Instant::now());
        assert_ne!(first, beside_a_run(*draw).0, "{name}");
    }
}

#[test]
fn a_panic_reaches_the_caller_with_its_payload() {
    let payload = panic::catch_unwind(|| run(0, || panic::panic_any(17_u8))).unwrap_err();
    assert_eq!(payload.downcast_ref(), Some(&17_u8));
}

#[test]
fn an_inner_run_leaves_the_outer_one_alone() {
    let after_inner = || (run(2, rand10::random::<u64>), rand10::random::<u64>());
    assert_eq!(run(1, after_inner), (run(2, rand10::random), run(1, rand10::random)));
}

#[test]
fn a_wait_that_times_out_takes_its_length_on_both_clocks() {
    const LENGTH: Duration = Duration::from_millis(20);
    let waits: [fn(); 4] = [
        || thread::sleep(LENGTH),
        || thread::park_timeout(LENGTH),
        || {
            let (_sender, receiver) = mpsc::channel::<()>();
            assert_eq!(receiver.recv_timeout(LENGTH), Err(mpsc::RecvTimeoutError::Timeout));
        },
        || {
            drop(
                Condvar::new().wait_timeout_while(Mutex::new(()).lock().unwrap(), LENGTH, |_| true),
            )
        },
    ];
    // The simulated clock may be behind the real one, or far ahead of it.
    for micros in [0, 1 << 60] {
        for wait in waits {
            let real = Instant::now();
            let simulated = isolate(0, &AtomicU64::new(micros), || {
                let started = Instant::now();
                wait();
                started.elapsed()
            });
            assert_eq!(simulated.unwrap(), LENGTH + Duration::from_micros(1));
            assert!(real.elapsed() >= LENGTH);
        }
    }
}

#[test]
fn a_wait_that_is_answered_takes_no_simulated_time() {
    for timeout in [Duration::from_secs(600), Duration::from_secs(1 << 62), Duration::MAX] {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(20));
            sender.send(1)
        });
        run(0, move || {
            let started = Instant::now();
            assert_eq!(receiver.recv_timeout(timeout), Ok(1));
            assert_eq!(started.elapsed(), Duration::ZERO);
        });
    }
}

#[test]
fn other_system_calls_keep_all_six_arguments_and_their_errors() {
    let map_at_offset = |offset: usize| {
        let flags = (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS) as usize;
        // SAFETY: this maps a new, inaccessible page, which nothing uses.
        let address = unsafe {
            libc::syscall(libc::SYS_mmap, 0_usize, 1_usize, 0_usize, flags, -1_isize, offset)
        };
        (address == -1).then(|| io::Error::last_os_error().raw_os_error())
    };
    let both = || [0, 1].map(map_at_offset);
    assert_eq!(both(), [None, Some(Some(libc::EINVAL))]);
    assert_eq!(run(0, both), both());
}
