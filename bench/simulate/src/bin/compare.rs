//! Runs Stepwell and its peers in turn on one core, and prints their ratios.
//!
//! Usage: `compare STEPWELL`. Stepwell is timed through its command line, as users run it.

#![expect(
    clippy::disallowed_types,
    clippy::disallowed_methods,
    reason = "a benchmark times things"
)]

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, io};

use bench_simulate::Tally;
use wait4::Wait4;

/// Each contender runs this many times, in turn with the others, and keeps its best rate.
const ROUNDS: usize = 3;

/// Long enough for a few seeds. Stepwell also runs a failed seed again, to tell its story.
fn millis(contender: Contender, nodes: usize) -> u64 {
    if nodes == 256 && contender == Stepwell("foca") { 8_000 } else { 1_500 }
}

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Clone, Copy, PartialEq)]
enum Contender {
    /// `stepwell simulate` with this subject.
    Stepwell(&'static str),
    /// The program of this name, beside this one.
    Peer(&'static str),
}
use Contender::{Peer, Stepwell};

#[derive(Clone, Copy, Default)]
struct Measured {
    tally: Tally,
    seconds: f64,
    peak_bytes: u64,
}

impl Measured {
    fn per_second(&self, count: u64) -> f64 {
        count as f64 / self.seconds
    }

    fn seeds(&self) -> f64 {
        self.per_second(self.tally.seeds)
    }
}

fn run(stepwell: &Path, contender: Contender, nodes: usize, millis: u64) -> Result<Measured> {
    let mut command = match contender {
        Stepwell(_) => Command::new(stepwell),
        Peer(name) => Command::new(env::current_exe()?.with_file_name(name)),
    };
    match contender {
        Stepwell(subject) => command
            .args("simulate --scenario lossy-crash --jobs 1 --keep-going --no-shrink".split(' '))
            .args(["--format", "json", "--subject", subject, "--nodes", &nodes.to_string()])
            .args(["--for", &format!("{millis}ms"), "--out"])
            .arg(env::current_exe()?.with_file_name("repros")),
        Peer(_) => command.args([nodes.to_string(), millis.to_string()]),
    };
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let output = io::read_to_string(child.stdout.take().ok_or("no output")?)?;
    let peak_bytes = child.wait4()?.rusage.maxrss;
    let seconds = start.elapsed().as_secs_f64();
    let tally = serde_json::from_str(&output).map_err(|_| format!("{command:?} gave no report"))?;
    Ok(Measured { tally, seconds, peak_bytes })
}

fn race<const N: usize>(
    stepwell: &Path,
    entries: [(Contender, usize); N],
) -> Result<[Measured; N]> {
    let mut best = [Measured { seconds: 1.0, ..Measured::default() }; N];
    for _ in 0..ROUNDS {
        for (best, (contender, nodes)) in best.iter_mut().zip(entries) {
            let measured = run(stepwell, contender, nodes, millis(contender, nodes))?;
            if measured.seeds() > best.seeds() {
                *best = measured;
            }
        }
    }
    Ok(best)
}

fn row(name: &str, measured: &Measured) {
    let Tally { seeds, packets, counters, .. } = measured.tally;
    let (rate, detected) = (measured.seeds(), 100 * counters.detected / seeds);
    println!("  {name:24}{rate:>10.1}{:>14}{detected:>13}%", packets / seeds);
}

fn main() -> Result<()> {
    let stepwell = &PathBuf::from(env::args_os().nth(1).ok_or("usage: compare STEPWELL")?);
    for nodes in [5, 32, 256] {
        let contenders = [Stepwell("stepwell"), Stepwell("foca"), Peer("bare"), Peer("madsim")];
        let [ours, foca, bare, madsim] = race(stepwell, contenders.map(|each| (each, nodes)))?;
        let turmoil =
            (nodes < 256).then(|| race(stepwell, [(Peer("turmoil"), nodes)])).transpose()?;
        println!(
            "{:26}   seeds/s  packets/seed  crash detected",
            format!("lossy-crash, {nodes} nodes")
        );
        row("our node, Stepwell", &ours);
        row("foca, Stepwell", &foca);
        row("foca, bare loop", &bare);
        row("foca, madsim", &madsim);
        turmoil.iter().for_each(|[turmoil]| row("foca, turmoil", turmoil));
        println!("  our node against foca in the bare loop: {:.2}x", ours.seeds() / bare.seeds());
        println!("  foca under Stepwell against madsim: {:.2}x", foca.seeds() / madsim.seeds());
        if let Some([turmoil]) = turmoil {
            println!(
                "  foca under Stepwell against turmoil: {:.1}x",
                foca.seeds() / turmoil.seeds()
            );
        }
        let rates = race(stepwell, [(Peer("engine"), nodes), (Peer("wheel"), nodes)])?;
        let [engine, wheel] = rates.map(|each| each.per_second(each.tally.events) / 1e6);
        println!(
            "  ping and ack, million events/s: engine {engine:.1}, bare wheel {wheel:.1}: {:.2}x\n",
            engine / wheel
        );
    }

    let [medium] = race(stepwell, [(Stepwell("stepwell"), 256)])?;
    let large = run(stepwell, Stepwell("stepwell"), 4_096, 1)?;
    let [medium_cost, large_cost] =
        [medium, large].map(|each| 1e9 / each.per_second(each.tally.packets));
    println!(
        "lossy-crash, 4096 nodes: one seed in {:.1} s and {} MiB; {large_cost:.0} ns a packet, \
         against {medium_cost:.0} at 256 nodes: {:.1}x",
        large.seconds,
        large.peak_bytes >> 20,
        large_cost / medium_cost
    );
    Ok(())
}
