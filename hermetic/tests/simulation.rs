//! A node that asks the system for entropy and the time, under the simulator.

#![cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use stepwell_core::report::Verdict;
use stepwell_core::sim::{Document, Nodes, Output, Reproduce, Seeds, Simulation, Sweep, simulate};
use stepwell_core::{Context, Node, NodeId, State, Time};

static LIMITS: LazyLock<HashSet<u8>> = LazyLock::new(|| (0..250).collect());

/// Sends a random number to a peer that a hash set picks. If `NOSY`, `describe` builds one too.
struct Gambler<const NOSY: bool> {
    started: (Time, Instant, SystemTime),
    heard: u8,
}

impl<const NOSY: bool> Node for Gambler<NOSY> {
    type Settings = ();
    type Message = u8;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.every(Time::millis(500 + u64::from(rand08::random::<u8>())), ());
        Self { started: (cx.now(), Instant::now(), SystemTime::now()), heard: 0 }
    }

    fn receive(&mut self, _: NodeId, number: &u8, _: &mut Context<Self>) {
        tracing::warn!("heard {number}");
        self.heard = *number;
    }

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        let (time, instant, wall) = self.started;
        let passed = Duration::from_micros((cx.now() - time).as_micros());
        assert_eq!((instant.elapsed(), wall.elapsed().unwrap()), (passed, passed));
        let peers: HashSet<NodeId> = (0..cx.nodes()).collect();
        cx.send(peers.into_iter().next().unwrap(), rand10::random());
    }

    fn describe(&self) -> State {
        let _set = NOSY.then(HashSet::<u8>::new);
        State::new("up").field("heard", self.heard)
    }
}

fn gambler<const NOSY: bool>() -> Simulation<Nodes<Gambler<NOSY>>> {
    simulate::<Gambler<NOSY>>("gambler").isolate(stepwell_hermetic::each_run)
}

fn limited<const NOSY: bool>() -> Simulation<Nodes<Gambler<NOSY>>> {
    gambler().sizes(4..=7).always("modest", |step| {
        match step.model.nodes().find(|(_, node)| !LIMITS.contains(&node.heard)) {
            Some((id, node)) => Err(format!("node {id} heard {}", node.heard)),
            None => Ok(()),
        }
    })
}

fn seeds(end: u64) -> Sweep<'static> {
    Sweep::new(Seeds::new(0, end).unwrap())
}

#[test]
fn runs_repeat_and_clocks_follow_the_node_even_as_it_drifts() {
    let summary = gambler::<false>().sweep(&Sweep { twice: true, ..seeds(60) }).unwrap();
    assert_eq!(summary.verdict, Verdict::Pass, "{summary}");
    assert!(summary.to_string().lines().any(|line| line.trim().starts_with("drift")));
}

#[test]
fn a_failure_shrinks_is_told_with_its_log_and_replays() {
    let folder = tempfile::tempdir().unwrap();
    let sweep = Sweep { out: Some(folder.path().into()), ..seeds(5) };
    let summary = limited::<false>().sweep(&sweep).unwrap();
    let [failure] = &summary.failures[..] else { panic!("{summary}") };
    assert!(failure.story.join("\n").contains("WARN heard 25"), "{summary}");
    let repro = Document::read(Path::new(failure.repro.as_ref().unwrap())).unwrap();
    let replayed = limited::<false>().reproduce(&repro, &Reproduce::default()).unwrap();
    assert!(replayed.to_string().contains("This is the run that the file recorded"));
}

#[test]
fn a_hash_set_in_describe_does_not_change_the_run_that_is_told() {
    let sweep = Sweep { shrink: false, ..seeds(5) };
    let summary = limited::<true>().sweep(&sweep).unwrap();
    let [failure] = &summary.failures[..] else { panic!("{summary}") };
    assert_eq!(failure.story.last().unwrap().trim(), failure.message);
}

#[test]
fn a_hash_set_in_describe_does_not_change_the_run_that_is_judged_when_logs_are_written() {
    let folder = tempfile::tempdir().unwrap();
    let output = Output { logs: Some(folder.path().into()), ..Output::default() };
    let summary = gambler::<true>().logs("LUCK").sweep(&Sweep { output, ..seeds(3) }).unwrap();
    assert_eq!(summary.verdict, Verdict::Pass, "{summary}");
    assert!(summary.to_string().contains("logs-of-another-run"), "{summary}");
}

#[test]
fn a_panic_fails_its_seed() {
    let panicky = gambler::<false>().always("calm", |_| panic!("out of cheese"));
    let summary = panicky.sweep(&seeds(2)).unwrap();
    assert!(summary.failures[0].message.contains("panicked: out of cheese"), "{summary}");
}

#[test]
fn a_system_that_cannot_isolate_stops_the_job() {
    let refused = gambler::<false>().isolate(|_, _, _| Err("not here")).sweep(&seeds(2));
    assert_eq!(refused.unwrap_err().to_string(), "not here");
}
