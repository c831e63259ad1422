//! Each fault does what it says, to nodes that greet everyone ten times a second.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use stepwell_core::sim::{DETERMINISM, FaultKind, Seeds, Sweep, Test, simulate};
use stepwell_core::{Action, Context, Input, Node, NodeId, Time};

use crate::toy::scenario;

struct Greeter {
    greetings: u32,
}

impl Node for Greeter {
    type Settings = ();
    type Message = u32;
    type Timer = &'static str;
    /// Its life, generation and greetings so far, at each start.
    type Event = [u32; 3];

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        Self { greetings: 0 }.restart(&(), cx)
    }

    fn restart(self, _: &(), cx: &mut Context<Self>) -> Self {
        cx.every(Time::millis(100), "greet");
        cx.after(Time::millis(2_550), "once");
        let never = cx.after(Time::millis(1), "cancelled");
        cx.cancel(never);
        cx.emit([cx.life(), cx.generation(), self.greetings]);
        self
    }

    fn receive(&mut self, _: NodeId, _: &u32, _: &mut Context<Self>) {}

    fn timer(&mut self, timer: &&str, cx: &mut Context<Self>) {
        if *timer == "greet" {
            self.greetings += 1;
            cx.broadcast(self.greetings);
        }
    }
}

/// The true time of a step, its action and its events.
type Entry = (Time, Action<u32, &'static str>, Vec<[u32; 3]>);

struct Log(Vec<Entry>);

/// Runs three nodes for ten seconds, in which each greets 99 times.
fn run(faults: &str) -> Log {
    run_with("calm = false", faults)
}

fn run_with(head: &str, faults: &str) -> Log {
    let log = Arc::new(Mutex::new(vec![]));
    let shared = log.clone();
    let protocol =
        simulate::<Greeter>("greeter").round(Time::secs(1)).always("watched", move |step| {
            let entry = (step.world.now(), step.action.clone(), step.effects.events.clone());
            shared.lock().unwrap().push(entry);
            Ok(())
        });
    let protocol = protocol.excluding(DETERMINISM, "a second run would be watched too");
    let shape = "nodes = 3\nduration = '10s'\nlatency = { min = '1ms', max = '20ms' }";
    let text = format!("{head}\n{shape}\nfaults = [{faults}]");
    let sweep = Sweep { scenario: scenario(&text), ..Sweep::new(Seeds::one(7).unwrap()) };
    let summary = protocol.sweep(&sweep).unwrap();
    assert!(
        summary.failures.is_empty() && !summary.to_string().contains("hit a limit"),
        "{summary}"
    );
    let log = std::mem::take(&mut *log.lock().unwrap());
    assert!(log.is_sorted_by_key(|entry| entry.0));
    Log(log)
}

impl Log {
    /// Each greeting that arrived over a link, with its time.
    fn link(&self, sender: NodeId, to: NodeId) -> Vec<(u32, Time)> {
        let arrival = |(time, action, _): &Entry| match action.input {
            Input::Receive { from, message } if (from, action.node) == (sender, to) => {
                Some((message, *time))
            }
            _ => None,
        };
        self.0.iter().filter_map(arrival).collect()
    }

    fn counts(&self) -> [usize; 6] {
        [(0, 1), (1, 0), (0, 2), (2, 0), (1, 2), (2, 1)].map(|(from, to)| self.link(from, to).len())
    }

    fn times(&self, node: NodeId, input: Input<u32, &'static str>) -> Vec<Time> {
        let steps =
            self.0.iter().filter(|(_, action, _)| action.node == node && action.input == input);
        steps.map(|(time, ..)| *time).collect()
    }

    fn starts(&self, node: NodeId) -> Vec<[u32; 3]> {
        self.0.iter().filter(|step| step.1.node == node).flat_map(|step| step.2.clone()).collect()
    }
}

#[test]
fn with_no_fault_each_packet_arrives_once_within_the_latency() {
    let log = run("");
    assert_eq!(log.counts(), [99; 6]);
    let delays = log.link(0, 1).into_iter().map(|(n, at)| at - Time::millis(100) * n.into());
    let delays: BTreeSet<Time> = delays.collect();
    assert!(delays.iter().all(|delay| (Time::millis(1)..=Time::millis(20)).contains(delay)));
    assert!(delays.len() > 90);
}

#[test]
fn a_timer_fires_once_unless_it_is_cancelled() {
    let log = run("");
    assert_eq!(log.times(0, Input::Timer("once")), [Time::millis(2_550)]);
    assert_eq!(log.times(0, Input::Timer("cancelled")), []);
}

#[test]
fn loss_takes_its_share_and_leaves_the_other_packets_as_they_were() {
    let (clean, lossy) = (run(""), run("{ kind = 'loss', rate = '30%' }"));
    let arrived: usize = lossy.counts().iter().sum();
    assert!((375..=455).contains(&arrived), "{arrived} of 594");
    assert!(lossy.link(0, 1).iter().all(|arrival| clean.link(0, 1).contains(arrival)));
}

#[test]
fn two_equal_losses_compound() {
    let log = run("{ kind = 'loss', rate = '50%' }, { kind = 'loss', rate = '50%', for = '1h' }");
    let arrived: usize = log.counts().iter().sum();
    assert!((110..=190).contains(&arrived), "{arrived} of 594");
}

#[test]
fn a_burst_loses_every_packet_of_the_nodes_named() {
    let log = run("{ kind = 'burst', at = '1s', for = '1s', nodes = [2] }");
    assert_eq!(log.counts(), [99, 99, 89, 89, 89, 89]);
}

#[test]
fn one_packet_can_be_lost_repeated_or_delayed() {
    let log = run("{ kind = 'loss', packet = { from = 0, to = 1, nth = 2 } },
        { kind = 'delay', by = '250ms', packet = { from = 0, to = 1, nth = 3 } },
        { kind = 'duplicate', by = '1ms', packet = { from = 0, to = 1, nth = 1 } }");
    let order: Vec<u32> = log.link(0, 1).iter().map(|arrival| arrival.0).take(6).collect();
    assert_eq!(order, [1, 1, 4, 5, 3, 6]);
}

#[test]
fn duplication_repeats_and_delay_reorders() {
    assert_eq!(run("{ kind = 'duplicate', rate = '100%', by = '5ms' }").counts(), [198; 6]);
    let late = run("{ kind = 'delay', rate = '30%', by = '1s', for = '5s' }");
    assert_eq!(late.counts(), [99; 6]);
    assert!(!late.link(0, 1).is_sorted());
}

#[test]
fn each_kind_of_partition_blocks_its_own_links() {
    let counts = |kind, nodes| {
        run(&format!("{{ kind = '{kind}', nodes = {nodes}, at = '1s', for = '2s' }}")).counts()
    };
    assert_eq!(counts("partition", "[0]"), [79, 79, 79, 79, 99, 99]);
    assert_eq!(counts("mute", "[0]"), [79, 99, 79, 99, 99, 99]);
    assert_eq!(counts("deaf", "[0]"), [99, 79, 99, 79, 99, 99]);
    assert_eq!(counts("cut", "[0, 1]"), [79, 79, 99, 99, 99, 99]);
    assert_eq!(counts("cut", "[1, 0, 2]"), [79, 79, 99, 99, 79, 79]);
}

#[test]
fn a_slow_node_is_late_both_ways() {
    let (clean, slow) = (run(""), run("{ kind = 'slow', nodes = [2], by = '70ms' }"));
    assert_eq!(slow.link(0, 1), clean.link(0, 1));
    for (from, to) in [(0, 2), (2, 0)] {
        let pairs = slow.link(from, to).into_iter().zip(clean.link(from, to));
        let most = pairs.map(|(slow, clean)| slow.1 - clean.1).max().unwrap();
        assert!((Time::millis(60)..=Time::millis(70)).contains(&most));
    }
}

#[test]
fn a_node_that_crashes_or_leaves_does_nothing_more() {
    for kind in ["crash", "leave"] {
        let log = run(&format!("{{ kind = '{kind}', nodes = [0], at = '1050ms' }}"));
        assert_eq!(log.counts(), [10, 10, 10, 10, 99, 99]);
    }
}

#[test]
fn a_restart_keeps_the_disk_and_a_new_identity_does_not() {
    let log = run("{ kind = 'restart', nodes = [0], at = '1050ms', for = '1s' },
        { kind = 'replace', nodes = [0], at = '6s' }");
    assert_eq!(log.starts(0), [[0, 0, 0], [1, 0, 10], [2, 1, 0]]);
    assert_eq!(log.times(0, Input::Timer("once")), [Time::millis(4_600), Time::millis(8_550)]);
}

#[test]
fn a_paused_node_handles_its_backlog_when_the_last_pause_ends() {
    let log = run("{ kind = 'pause', nodes = [0], at = '1050ms', for = '1s' },
        { kind = 'pause', nodes = [0], at = '2s', for = '1050ms' }");
    let link = log.link(1, 0);
    assert_eq!(link.len(), 99);
    assert_eq!(link[10..30], Vec::from_iter((11..=30).map(|n| (n, Time::millis(3_050)))));
    assert_eq!(log.times(0, Input::Timer("once")), [Time::millis(3_050)]);
}

#[test]
fn a_backlog_goes_before_a_timer_that_is_due_as_the_pause_ends() {
    let log = run("{ kind = 'pause', nodes = [0], at = '2450ms', for = '100ms' }");
    let resumed = log.0.iter().filter(|step| (step.0, step.1.node) == (Time::millis(2_550), 0));
    let timers = resumed.filter(|step| matches!(step.1.input, Input::Timer(_)));
    let timers = Vec::from_iter(timers.map(|step| step.1.input.clone()));
    assert_eq!(timers, [Input::Timer("greet"), Input::Timer("once")]);
}

#[test]
fn a_crash_ends_a_pause_and_loses_its_backlog() {
    let log = run("{ kind = 'pause', nodes = [0], at = '1050ms', for = '5s' },
        { kind = 'restart', nodes = [0], at = '2050ms' }");
    assert_eq!(log.link(1, 0).len(), 89);
    assert_eq!(log.times(0, Input::Resume), []);
}

#[test]
fn a_fast_clock_fires_early_and_reads_what_the_node_asked_for() {
    let log = run("{ kind = 'drift', nodes = [0], rate = '125%' }");
    let (time, action, _) = log.0.iter().find(|step| step.1.input == Input::Timer("once")).unwrap();
    assert_eq!((*time, action.now), (Time::millis(2_040), Time::millis(2_550)));
}

#[test]
fn a_node_can_join_late_or_never() {
    let log = run("{ kind = 'join', nodes = [0], at = '5s' }, { kind = 'absent', nodes = [1] },
        { kind = 'restart', nodes = [0, 1], at = '1s' }");
    let start = Input::Start { new_identity: false };
    assert_eq!((log.times(0, start.clone()), log.times(1, start)), (vec![Time::secs(5)], vec![]));
}

#[test]
fn the_calm_phase_ends_every_fault() {
    let log = run_with(
        "",
        "{ kind = 'pause', nodes = [0] }, { kind = 'restart', nodes = [1], for = '10s' }",
    );
    assert_eq!(log.times(0, Input::Resume), [Time::secs(10)]);
    assert_eq!(log.times(1, Input::Start { new_identity: false }), [Time::ZERO, Time::secs(10)]);
    assert!(!log.link(1, 0).is_empty(), "the nodes get at least a round of calm");
}

#[test]
fn a_swarm_fires_every_kind() {
    let greeter = simulate::<Greeter>("greeter").sizes(2..=3).round(Time::millis(50));
    let report = Test::new(&greeter).seeds(0..1_000).run();
    assert_eq!(report.faults.len(), FaultKind::ALL.len());
    assert!(report.faults.values().all(|fired| (50..400).contains(&fired.seeds)), "{report:?}");
}

#[test]
fn some_faults_outlast_a_timer_of_a_hundred_measured_rounds() {
    /// Sends a heartbeat each 50 ms, and notes the longest time for which it heard none.
    #[derive(Default)]
    struct Beater {
        heard: Time,
        silence: Time,
    }

    impl Node for Beater {
        type Settings = ();
        type Message = ();
        type Timer = ();
        type Event = ();

        fn start(_: &(), cx: &mut Context<Self>) -> Self {
            cx.every(Time::millis(50), ());
            Self::default()
        }

        fn receive(&mut self, _: NodeId, _: &(), cx: &mut Context<Self>) {
            self.silence = self.silence.max(cx.now() - self.heard);
            self.heard = cx.now();
        }

        fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
            cx.broadcast(());
        }
    }

    let others = FaultKind::ALL.iter().copied().filter(|&kind| kind != FaultKind::Partition);
    let lease =
        simulate::<Beater>("lease").sizes(2..=2).without(others).sometimes("expiry", |step| {
            step.model.nodes().any(|(_, node)| node.silence > Time::secs(5))
        });
    let summary = lease.sweep(&crate::toy::seeds(600)).unwrap();
    assert!(summary.properties["expiry"].exercised.seeds > 0, "{summary}");
}
