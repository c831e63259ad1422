//! A story shows the cause of a failure, however much else goes on.

use stepwell_core::sim::*;
use stepwell_core::{Context, Node, NodeId, State, Time};

use crate::toy::{scenario, seeds};

/// Counts and logs its ticks. Node 1 takes the lead at its 7th, and node 0 at its 90th.
struct Ticker {
    ticks: u32,
    leads: bool,
}

impl Node for Ticker {
    type Settings = ();
    type Message = u32;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        tracing::info!("starting");
        cx.every(Time::secs(1), ());
        Self { ticks: 0, leads: false }
    }

    fn receive(&mut self, _: NodeId, _: &u32, _: &mut Context<Self>) {}

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        self.ticks += 1;
        (0..20).for_each(|line| tracing::debug!("detail {line}"));
        if [(1, 7), (0, 90)].contains(&(cx.id(), self.ticks)) {
            tracing::warn!("taking over");
            self.leads = true;
        }
        if cx.id() == 2 || self.ticks <= 3 {
            cx.broadcast(self.ticks);
        }
    }

    fn describe(&self) -> State {
        State::new(if self.leads { "leader" } else { "follower" }).field("ticks", self.ticks)
    }

    fn label(ticks: &u32) -> String {
        format!("beat {ticks}")
    }
}

fn told(protocol: Simulation<Nodes<Ticker>>, story: Narration) -> String {
    let text = "nodes = 3\nfaults = []\nduration = '100s'\nlatency = { min = '2ms', max = '3ms' }";
    let output = Output { story, ..Output::default() };
    let sweep = Sweep { scenario: scenario(text), shrink: false, output, ..seeds(1) };
    let text = protocol.sweep(&sweep).unwrap().to_string();
    Vec::from_iter(text.lines().map(str::trim)).join("\n")
}

fn one_leader() -> Simulation<Nodes<Ticker>> {
    simulate::<Ticker>("ticker").always("one-leader", |step| {
        let leaders = step.model.nodes().filter(|(_, node)| node.leads).count();
        if leaders > 1 { Err("nodes 0 and 1 both lead".into()) } else { Ok(()) }
    })
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "no {part:?} in\n{text}"));
}

#[test]
fn an_old_change_of_phase_outweighs_recent_changes_and_debug_lines() {
    let text = told(one_leader(), Narration::Failures);
    let election = "7s  node 1 timer: tick\nnow leader, ticks 7\n";
    assert_has(&text, &[election, "WARN taking over", "Latency: 2ms to 3ms"]);
    assert_has(&text, &["State of node 1: leader, ticks 89"]);
    assert!(text.lines().count() < 70 && !text.contains("starting"), "{text}");
}

#[derive(Clone)]
struct Citing;

impl Checker<Nodes<Ticker>> for Citing {
    fn step(&mut self, step: &Step<Nodes<Ticker>>, findings: &mut Findings) {
        if step.number == 300 {
            findings.fail_citing("cites", &[0], &[0], || "it began badly".into());
        }
    }
}

#[test]
fn a_cited_step_is_told_however_dull() {
    let protocol = simulate::<Ticker>("ticker").check(Property::always("cites"), Citing);
    assert_has(&told(protocol, Narration::Failures), &["0s  node 0: start", "steps left out"]);
}

#[test]
fn a_short_run_is_told_whole() {
    let protocol = simulate::<Ticker>("ticker").always("brief", |step| {
        if step.world.now() < Time::secs(3) { Ok(()) } else { Err("it is late".into()) }
    });
    let text = told(protocol, Narration::Failures);
    assert_eq!(text.matches(" gets from ").count(), 12, "{text}");
}

#[test]
fn a_missed_deadline_shows_the_last_exchanges_of_the_nodes_that_disagree() {
    let disagree = |_: &_| Err("node 0 and node 1 disagree".to_owned());
    let protocol = simulate::<Ticker>("ticker").eventually("agreed", Time::secs(5), disagree);
    let silence = "No packet arrived between nodes 0 and 1 after 3.00";
    assert_has(&told(protocol, Narration::Failures), &["node 0 gets from 1: beat 3", silence]);
}

#[test]
fn a_failure_that_names_no_node_shows_each_state_and_what_set_off_a_fault() {
    let never = |_: &_| Err("no".to_owned());
    let protocol = simulate::<Ticker>("ticker").eventually("never", Time::secs(5), never);
    let script = "nodes = 3\nduration = '100s'
        faults = [{ kind = 'mute', nodes = [2], when = { sends = 'beat' }, skip = 49, for = '1s' }]";
    let sweep = Sweep { scenario: scenario(script), shrink: false, ..seeds(1) };
    let text = protocol.sweep(&sweep).unwrap().to_string();
    assert_has(&text, &["50s  node 2 timer: tick", "State of node 0: leader", "State of node 2"]);
}

/// Counts its ticks, and is back at 3 after its 20th. Each tick answers request 1.
struct Counter(u32, u32);

impl Node for Counter {
    type Settings = ();
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.every(Time::secs(1), ());
        Self(0, 0)
    }

    fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {}

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        self.0 += 1;
        self.1 = if self.0 == 20 { 3 } else { self.1 + 1 };
        cx.reply(1, ());
    }

    fn describe(&self) -> State {
        State::new("up").field("count", self.1).field("tens", (self.0 + 5) / 10)
    }
}

#[test]
fn a_story_shows_a_number_that_falls_and_what_changed_in_the_steps_left_out() {
    let protocol = simulate::<Counter>("counter").always("brief", |step| {
        if step.world.now() < Time::secs(64) { Ok(()) } else { Err("it is late".into()) }
    });
    let scenario = scenario("nodes = 1\nfaults = []\nduration = '100s'");
    let text = protocol.sweep(&Sweep { scenario, shrink: false, ..seeds(1) }).unwrap().to_string();
    assert_has(&text, &["20s  node 0 timer", "now count 3\n", "node 0 meanwhile: tens"]);
    assert_has(&text, &["(only the first answer counts)"]);
}

/// Node 0 echoes each message once, and lists its sender. Each other node sends it one, in turn.
struct Lister(Vec<NodeId>);

impl Node for Lister {
    type Settings = ();
    type Message = u8;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.after(Time::secs(cx.id() as u64), ());
        Self(vec![])
    }

    fn receive(&mut self, from: NodeId, _: &u8, cx: &mut Context<Self>) {
        if cx.id() == 0 {
            self.0.push(from);
            cx.send(from, 1);
        }
    }

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        if cx.id() > 0 {
            cx.send(0, 0);
        }
    }

    fn describe(&self) -> State {
        State::new("up").field("listed", self.0.len())
    }
}

fn listing(faults: &str, message: &'static str) -> String {
    let protocol = simulate::<Lister>("lister").round(Time::secs(1));
    let protocol = protocol.eventually("unlisted", Time::secs(1), move |_| Err(message.into()));
    let scenario = scenario(&format!("nodes = 30\nduration = '40s'\nfaults = [{faults}]"));
    protocol.sweep(&Sweep { scenario, shrink: false, ..seeds(1) }).unwrap().to_string()
}

#[test]
fn a_peer_that_a_message_names_by_its_number_is_followed() {
    assert_has(&listing("", "node 0 still lists 3"), &["node 0 gets from 3"]);
    assert!(!listing("", "node 0 still lists 4").contains("node 0 gets from 3:"));
}

#[test]
fn a_packet_that_is_told_is_told_with_its_copy() {
    let copy = "{ kind = 'duplicate', packet = { from = 3, to = 0, nth = 1 }, by = '9s' }";
    let text = listing(copy, "node 0 still lists 3");
    assert_eq!(text.matches("node 0 gets from 3").count(), 2, "{text}");
}

#[test]
fn every_step_and_line_can_be_told() {
    let text = told(one_leader(), Narration::All);
    let ticks = text.matches("timer: tick").count();
    assert_eq!((ticks, text.matches("DEBUG detail 19").count()), (89 * 3 + 1, ticks));
}

#[test]
fn one_seed_that_passes_is_told_briefly() {
    let text = told(simulate::<Ticker>("ticker"), Narration::Brief);
    let end = "Nodes at the end: 1 follower and 2 leader.";
    assert_has(&text, &["With 3 nodes and 0 faults.", "now leader, ticks 7", end]);
    assert!(text.lines().count() < 30, "{text}");
}
