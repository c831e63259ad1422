//! Times `validate-trace` and `check-schema`, each beside a baseline from the same run.
//!
//!     bench/target/release/bench-validate target/release/stepwell
//!
//! Further arguments pick the rows whose names contain them. `--keep DIR` leaves the logs there.

#![expect(clippy::disallowed_methods, reason = "a benchmark measures the wall clock")]

mod baseline;
mod generate;

use std::error::Error;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use generate::{Dress, Fault, Shape};
use wait4::Wait4;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MILLION: Shape =
    Shape { records: 1_000_000, locations: 3, dress: Dress::Text, fault: Fault::None };
const VALIDATE: &[&str] = &["validate-trace", "--wait-ms", "0"];

const ROWS: &[(&str, &[&str], Shape)] = &[
    ("a million", VALIDATE, MILLION),
    ("ten million", VALIDATE, Shape { records: 10_000_000, ..MILLION }),
    ("bare records", VALIDATE, Shape { dress: Dress::Bare, ..MILLION }),
    ("JSON format", VALIDATE, Shape { dress: Dress::Json, ..MILLION }),
    ("noisy, 1 GB", VALIDATE, Shape { records: 10_000, dress: Dress::Noisy(1000), ..MILLION }),
    ("100 locations", VALIDATE, Shape { locations: 100, ..MILLION }),
    ("invalid", VALIDATE, Shape { fault: Fault::WrongChoice, ..MILLION }),
    ("incomplete", VALIDATE, Shape { fault: Fault::LostLines, ..MILLION }),
    ("check-schema", &["check-schema"], MILLION),
];
/// The size of CCF's real runs.
const SMALL: (&str, Shape) = ("a run of CCF's size", Shape { records: 300, ..MILLION });

/// One run of the binary.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Cost {
    wall: Duration,
    cpu: Duration,
    bytes: u64,
}

fn run(binary: &Path, arguments: &[&OsStr], status: i32) -> Result<Cost> {
    let started = Instant::now();
    let ended = Command::new(binary).args(arguments).stdout(Stdio::null()).spawn()?.wait4()?;
    if ended.status.code() != Some(status) {
        return Err(format!("{arguments:?} gave {}, and not {status}", ended.status).into());
    }
    let usage = ended.rusage;
    Ok(Cost { wall: started.elapsed(), cpu: usage.utime + usage.stime, bytes: usage.maxrss })
}

/// The best of several tries at each of two jobs, taken in turn so that both meet the same noise.
fn race(
    tries: usize,
    mut ours: impl FnMut() -> Result<Cost>,
    mut baseline: impl FnMut() -> Result<Duration>,
) -> Result<(Cost, Duration)> {
    let mut best = (ours()?, baseline()?);
    for _ in 1..tries {
        best = (best.0.min(ours()?), best.1.min(baseline()?));
    }
    Ok(best)
}

fn print(name: &str, (cost, baseline): (Cost, Duration), against: &str) {
    let Cost { wall, cpu, bytes } = cost;
    let (ratio, mebibytes) = (wall.div_duration_f64(baseline), bytes >> 20);
    println!(
        "{name:20} {wall:>9.1?} {cpu:>9.1?} {mebibytes:>5} MiB {baseline:>9.1?} {ratio:>6.2}  {against}"
    );
}

fn main() -> Result<()> {
    let mut arguments: Vec<String> = env::args().skip(1).collect();
    let keep = arguments.iter().position(|argument| argument == "--keep");
    let keep = keep.and_then(|at| arguments.drain(at..arguments.len().min(at + 2)).nth(1));
    let Some((binary, wanted)) = arguments.split_first() else {
        return Err("usage: BINARY [ROW...] [--keep DIR]".into());
    };
    let (binary, scratch) = (Path::new(binary), tempfile::tempdir()?);
    let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|it| name.contains(it));
    let generate = |name: &str, shape| -> Result<PathBuf> {
        let root = keep.as_deref().map_or(scratch.path(), Path::new);
        let folder = root.join(name.replace(|c: char| !c.is_alphanumeric(), "-"));
        fs::create_dir_all(&folder)?;
        generate::write(&folder, shape)?;
        Ok(folder)
    };
    let on = |command: &[&str], folder: &Path, shape: Shape| {
        let arguments = command.iter().map(OsStr::new).chain([folder.as_os_str()]);
        run(binary, &arguments.collect::<Vec<_>>(), i32::from(shape.fault != Fault::None))
    };

    println!(
        "{:20} {:>9} {:>9} {:>9} {:>9} {:>6}",
        "", "time", "CPU", "memory", "baseline", "ratio"
    );
    let mut million = None;
    for &(name, command, shape) in ROWS.iter().filter(|row| is_wanted(row.0)) {
        let folder = generate(name, shape)?;
        let parse = || {
            let started = Instant::now();
            assert!(baseline::parse(&folder)? >= shape.records);
            Ok(started.elapsed())
        };
        let (cost, baseline) = race(5, || on(command, &folder, shape), parse)?;
        print(name, (cost, baseline), "one thread that only parses them");
        match (name, million) {
            ("a million", _) => million = Some(cost.wall),
            ("ten million", Some(million)) => print(name, (cost, million), "a million"),
            _ => {}
        }
        if keep.is_none() {
            fs::remove_dir_all(folder)?;
        }
    }
    if is_wanted(SMALL.0) {
        let folder = generate(SMALL.0, SMALL.1)?;
        let version = || Ok(run(binary, &["--version".as_ref()], 0)?.wall);
        print(SMALL.0, race(200, || on(VALIDATE, &folder, SMALL.1), version)?, "--version");
    }
    Ok(())
}
