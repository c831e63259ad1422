//! Times the search beside stateright's, breadth first and on equal threads.
//!
//!     bench/target/release/bench-explore [THREADS]
//!
//! Each side runs in a process of its own, to its end, and must find nothing wrong.
//! `bench-explore THREADS SIDE` runs one, and prints its states and microseconds. The side
//! `recovery-4` has four nodes, and may be followed by a limit on states.

#![expect(clippy::disallowed_methods, reason = "a benchmark measures the wall clock")]
#![expect(clippy::disallowed_types, reason = "ratios are for people to read")]

mod election;
mod recovery;
// Not as a dependency, which would bring the whole command line.
#[path = "../../../examples/election/src/elector.rs"]
mod elector;

use std::error::Error;
use std::hash::Hash;
use std::num::NonZeroUsize;
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, io};

use stateright::{Checker, Model};
use stepwell_core::explore::{Explored, Search};
use stepwell_core::report::Verdict;
use wait4::Wait4;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// A model, and the two sides that search it.
const ROWS: [(&str, &str, &str); 3] = [
    ("Recovery, against a plain model", "recovery", "recovery-plain"),
    ("Recovery, against actors", "recovery", "recovery-actors"),
    ("The election, against actors", "election", "election-actors"),
];

fn main() -> Result<()> {
    let threads: NonZeroUsize = env::args().nth(1).as_deref().unwrap_or("1").parse()?;
    if let Some(side) = env::args().nth(2) {
        let began = Instant::now();
        let states = search(&side, threads)?;
        println!("{states} {}", began.elapsed().as_micros());
        return Ok(());
    }
    println!("| Threads: {threads} | Stepwell | stateright | Time | Memory |");
    println!("| --- | --- | --- | --- | --- |");
    for (name, ours, theirs) in ROWS {
        let (ours, theirs) = (best(ours, threads)?, best(theirs, threads)?);
        let (time, memory) = (theirs.seconds / ours.seconds, theirs.mib / ours.mib);
        println!("| {name} | {} | {} | {time:.1} | {memory:.1} |", ours.text(), theirs.text());
    }
    Ok(())
}

fn search(side: &str, threads: NonZeroUsize) -> Result<u64> {
    let search = Search { jobs: Some(threads), ..Search::nodes(3) };
    let passed = |explored: Explored| {
        assert_eq!(explored.verdict, Verdict::Pass);
        explored.states
    };
    Ok(match side {
        "recovery" => passed(stepwell_recovery::recovery().search(&search)?),
        "recovery-4" => {
            let max_states = env::args().nth(3).map(|most| most.parse()).transpose()?;
            let search = Search { nodes: Some(4), max_states, ..search };
            stepwell_recovery::recovery().search(&search)?.states
        }
        "election" => passed(election::ours().search(&search)?),
        "recovery-plain" => peer(recovery::Plain, threads),
        "recovery-actors" => peer(recovery::actors(), threads),
        "election-actors" => peer(election::actors(), threads),
        _ => return Err(format!("no side is named {side}").into()),
    })
}

fn peer<M>(model: M, threads: NonZeroUsize) -> u64
where
    M: Model<
            State: Clone + Hash + PartialEq + Send + Sync,
            Action: Clone + PartialEq + Send + Sync,
        >,
    M: Send + Sync + 'static,
{
    let checker = model.checker().threads(threads.get()).spawn_bfs().join();
    assert!(checker.is_done() && checker.discoveries().is_empty());
    checker.unique_state_count() as u64
}

struct Figures {
    states: u64,
    seconds: f64,
    mib: f64,
}

impl Figures {
    fn text(&self) -> String {
        format!("{} states, {:.3} s, {:.0} MiB", self.states, self.seconds, self.mib)
    }
}

/// The fastest of five runs, or of one that takes over two seconds.
fn best(side: &str, threads: NonZeroUsize) -> Result<Figures> {
    let mut best = measure(side, threads)?;
    for _ in 0..if best.seconds > 2.0 { 0 } else { 4 } {
        let again = measure(side, threads)?;
        best = if again.seconds < best.seconds { again } else { best };
    }
    Ok(best)
}

fn measure(side: &str, threads: NonZeroUsize) -> Result<Figures> {
    let mut command = Command::new(env::current_exe()?);
    let mut child = command.args([&threads.to_string(), side]).stdout(Stdio::piped()).spawn()?;
    let text = io::read_to_string(child.stdout.take().expect("it is piped"))?;
    let mib = child.wait4()?.rusage.maxrss as f64 / f64::from(1 << 20);
    let (states, micros) = text.trim().split_once(' ').ok_or(format!("{side} failed"))?;
    Ok(Figures { states: states.parse()?, seconds: micros.parse::<f64>()? / 1e6, mib })
}
