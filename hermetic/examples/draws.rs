//! Prints what each source draws under one seed, which is the same in every process and build.
//! The cost of a run goes to standard error.

#[path = "../tests/sources/mod.rs"]
mod sources;

use std::sync::atomic::AtomicU64;
use std::time::{Instant, SystemTime};

use stepwell_hermetic::{Error, isolate};

const RUNS: u32 = 5_000;

fn main() -> Result<(), Error> {
    let clock = AtomicU64::new(7);
    isolate(42, &clock, || {
        for (name, draw) in sources::SOURCES {
            println!("{name}: {}", draw());
        }
        println!("{:?}\n{:?}", Instant::now(), SystemTime::now());
    })?;

    let started = Instant::now();
    for seed in 0..RUNS {
        isolate(seed.into(), &clock, || ())?;
    }
    eprintln!("An empty run takes {:?}", started.elapsed() / RUNS);
    Ok(())
}
