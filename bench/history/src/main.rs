//! Times the linearizability checker beside porcupine-rs, and checks each verdict of both.
//!
//!     bench/target/release/bench-history [--labelled FILE] [ROW]...
//!
//! `ROW` picks the rows whose names contain it. Both sides start from the same events in memory,
//! and each runs in a process of its own. Both may use every core for separate keys.
//! porcupine-rs only gives a verdict, and Stepwell's time includes finding a minimal conflict.

#![expect(clippy::disallowed_methods, reason = "a benchmark measures the wall clock")]
#![expect(clippy::disallowed_types, reason = "ratios are for people to read")]

mod generate;
mod labelled;
mod peer;

use std::error::Error;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, io, thread};

use generate::{Mix, Shape};
use stepwell_core::history::{Decision, Event, History, KeyValue, Request, Value};
use wait4::Wait4;

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Events = Vec<(i64, Event<Request, Value>)>;

struct Case {
    name: String,
    linearizable: bool,
    events: Events,
}

const ONE: Shape =
    Shape { operations: 100_000, keys: 1, clients: 5, mix: Mix::FiveValues, info: 0, stale: false };
const MANY: Shape = Shape { keys: 100, clients: 50, ..ONE };

/// Each is run as it is, and with a stale read.
const SHAPES: &[(&str, Shape)] = &[
    ("1 key, 5 values", ONE),
    ("1 key, 20 clients", Shape { clients: 20, ..ONE }),
    ("1 key, unique values", Shape { mix: Mix::Unique, clients: 10, ..ONE }),
    ("1 key, appends", Shape { mix: Mix::Appends, ..ONE }),
    ("1 key, 5 values, info", Shape { info: 10, ..ONE }),
    ("1 key, appends, info", Shape { mix: Mix::Appends, info: 10, ..ONE }),
    ("100 keys, 5 values", MANY),
    ("100 keys, appends", Shape { mix: Mix::Appends, ..MANY }),
    ("100 keys, 5 values, info", Shape { info: 10, ..MANY }),
    ("100 keys, unique, info", Shape { mix: Mix::Unique, info: 10, ..MANY }),
    ("a million, 1 key, info", Shape { operations: 1_000_000, info: 10, ..ONE }),
];
/// The labelled rows, and how the names of their cases start.
const LABELLED: &[(&str, &str)] = &[("labelled, etcd", "etcd"), ("labelled, kv", "kv")];

/// A side is stopped at either of these, with the status `STOPPED`.
const MAX_TIME: Duration = Duration::from_secs(20);
const MAX_KIB: u64 = 3 << 20;
const STOPPED: i32 = 3;

fn ours(events: &mut Events) -> Result<bool> {
    let mut history = History::new(KeyValue);
    for (at, (process, event)) in (1..).zip(events.drain(..)) {
        history.push(at, process, event)?;
    }
    match history.check() {
        Decision::Linearizable => Ok(true),
        Decision::NotLinearizable(conflict) if conflict.minimal => Ok(false),
        other => Err(format!("{other:?}").into()),
    }
}

fn generated() -> impl Iterator<Item = (String, Shape)> {
    SHAPES.iter().flat_map(|&(name, shape)| {
        [
            (format!("{name}, valid"), shape),
            (format!("{name}, stale"), Shape { stale: true, ..shape }),
        ]
    })
}

/// Prints the nanoseconds that one side takes for a row: the best of up to five tries.
fn child(side: &str, row: &str, labelled: &str) -> Result<()> {
    let cases = match generated().find(|(name, _)| name == row) {
        Some((name, shape)) => {
            vec![Case { name, linearizable: !shape.stale, events: generate::generate(shape) }]
        }
        None => {
            let (_, prefix) = LABELLED.iter().find(|it| it.0 == row).ok_or("no such row")?;
            labelled::read(Path::new(labelled), prefix)?
        }
    };
    thread::spawn(stop_at_limits);
    let (started, mut best) = (Instant::now(), Duration::MAX);
    for _ in 0..5 {
        let mut total = Duration::ZERO;
        for case in &cases {
            let events = &mut case.events.clone();
            let started = Instant::now();
            let verdict = if side == "ours" { ours(events)? } else { peer::linearizable(events) };
            total += started.elapsed();
            if verdict != case.linearizable {
                return Err(format!("{side} is wrong about {}", case.name).into());
            }
        }
        best = best.min(total);
        if started.elapsed() > MAX_TIME / 10 {
            break;
        }
    }
    println!("{}", best.as_nanos());
    Ok(())
}

fn stop_at_limits() {
    let resident = || -> Option<u64> {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        status.split_once("VmRSS:")?.1.split_whitespace().next()?.parse().ok()
    };
    let started = Instant::now();
    while started.elapsed() < MAX_TIME && resident() < Some(MAX_KIB) {
        thread::sleep(Duration::from_millis(50));
    }
    println!("{}", started.elapsed().as_nanos());
    process::exit(STOPPED);
}

/// Milliseconds, MiB, and ">" if the side was stopped.
fn measure(side: &str, row: &str, labelled: &str) -> Result<(f64, u64, &'static str)> {
    let mut command = Command::new(env::current_exe()?);
    let mut child =
        command.args(["--child", side, row, labelled]).stdout(Stdio::piped()).spawn()?;
    let output = io::read_to_string(child.stdout.take().ok_or("no output")?)?;
    let ended = child.wait4()?;
    let bound = match ended.status.code() {
        Some(0) => "",
        Some(STOPPED) if side == "peer" => ">",
        _ => return Err(format!("{side} gave {} on {row}", ended.status).into()),
    };
    Ok((output.trim().parse::<f64>()? / 1e6, ended.rusage.maxrss >> 20, bound))
}

fn main() -> Result<()> {
    let arguments = Vec::from_iter(env::args().skip(1));
    let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
    let (labelled, filters) = match arguments[..] {
        ["--child", side, row, labelled] => return child(side, row, labelled),
        ["--labelled", path, ref filters @ ..] => (path, filters),
        ref filters => ("", filters),
    };
    let rows = LABELLED.iter().filter(|_| !labelled.is_empty()).map(|row| row.0.to_owned());
    println!("| History | Stepwell | porcupine-rs | Ratio |\n| --- | --- | --- | --- |");
    for row in rows.chain(generated().map(|row| row.0)) {
        if filters.is_empty() || filters.iter().any(|filter| row.contains(filter)) {
            let (time, memory, _) = measure("ours", &row, labelled)?;
            let (peer_time, peer_memory, bound) = measure("peer", &row, labelled)?;
            println!(
                "| {row} | {time:.1} ms, {memory} MiB | {bound}{peer_time:.0} ms, {peer_memory} MiB \
                 | {bound}{:.1} |",
                peer_time / time
            );
        }
    }
    Ok(())
}
