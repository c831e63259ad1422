//! Aimed faults are injected at the node that something has just happened to.

use std::sync::{Arc, Mutex};

use stepwell_core::sim::*;
use stepwell_core::{Context, Input, Node, NodeId, State, Time};

use crate::toy::{is_recorded_run, scenario, seeds};

#[derive(Clone, Debug)]
enum Message {
    Token,
    News,
}

#[derive(Debug)]
struct Took;

/// A token goes round. A node holds it for a second, and tells the others when it takes it.
struct Holder(bool);

impl Node for Holder {
    type Settings = ();
    type Message = Message;
    type Timer = ();
    type Event = Took;

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        let first = cx.id() == 0 && cx.life() == 0;
        if first {
            cx.after(Time::secs(1), ());
        }
        Self(first)
    }

    fn receive(&mut self, _: NodeId, message: &Message, cx: &mut Context<Self>) {
        if let Message::Token = message {
            self.0 = true;
            cx.emit(Took);
            cx.fault_point("took");
            cx.broadcast(Message::News);
            cx.after(Time::millis(990), ());
        }
    }

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        self.0 = false;
        cx.send((cx.id() + 1) % cx.nodes(), Message::Token);
    }

    fn describe(&self) -> State {
        State::new(if self.0 { "holding" } else { "idle" })
    }
}

/// The steps of three nodes that have this input, each as its time in milliseconds and its node.
/// Node 1 takes the token at 1,010, node 2 at 2,010, and so on.
fn steps(fault: &str, input: &'static str) -> Vec<(u64, NodeId)> {
    let log = Arc::new(Mutex::new(vec![]));
    let shared = log.clone();
    let protocol = simulate::<Holder>("ring").always("watched", move |step| {
        if format!("{:?}", step.action.input).contains(input) {
            shared.lock().unwrap().push((step.world.now().as_micros() / 1_000, step.action.node));
        }
        Ok(())
    });
    let shape =
        "nodes = 3\nduration = '4.5s'\ncalm = false\nlatency = { min = '10ms', max = '10ms' }";
    let scenario =
        scenario(&format!("{shape}\nexclude = ['determinism']\nfaults = [{{ {fault} }}]"));
    assert_eq!(protocol.sweep(&Sweep { scenario, ..seeds(1) }).unwrap().failures, []);
    log.lock().unwrap().clone()
}

#[test]
fn each_trigger_finds_its_node() {
    for when in ["point = 'took'", "enters = 'holding'", "event = 'Took'", "sends = 'News'"] {
        let fault = format!("kind = 'crash', at = '1.5s', when = {{ {when} }}");
        assert_eq!(steps(&fault, "Crash"), [(2_010, 2)], "{when}");
    }
    let holder = "kind = 'crash', at = '1.5s', when = { phase = 'holding' }";
    assert_eq!(steps(holder, "Crash"), [(1_500, 1)]);
    assert_eq!(steps("kind = 'crash', when = { sends = 'New' }", "Crash"), []);
}

#[test]
fn a_fault_can_wait_skip_repeat_and_take_others() {
    let pauses = |keys| {
        steps(&format!("kind = 'pause', for = '1ms', when = {{ point = 'took' }}, {keys}"), "Pause")
    };
    assert_eq!(pauses("after = '5ms'"), [(1_015, 1)]);
    assert_eq!(pauses("skip = 1, times = 2"), [(2_010, 2), (3_010, 0)]);
    assert_eq!(pauses("nodes = [2], others = 1"), [(2_010, 2), (2_010, 0)]);
}

#[test]
fn a_crash_inside_a_step_takes_its_later_messages() {
    let news = |keys| steps(&format!("kind = 'crash', when = {{ point = 'took' }}{keys}"), "News");
    assert_eq!(news(""), [(1_020, 0), (1_020, 2)]);
    assert_eq!(news(", sent = 1"), [(1_020, 0)]);
    assert_eq!(news(", sent = 0"), []);
}

#[test]
fn a_partition_can_take_the_packets_in_flight() {
    let cut = "kind = 'cut', nodes = [1, 2], at = '1015ms', for = '1ms'";
    assert_eq!(steps(cut, "News")[..2], [(1_020, 0), (1_020, 2)]);
    assert_eq!(steps(&format!("{cut}, in_flight = true"), "News")[..2], [(1_020, 0), (2_020, 0)]);
}

#[test]
fn the_swarm_finds_a_window_of_one_instant_and_its_repro_is_the_same_run() {
    let mut took = None;
    let protocol = simulate::<Holder>("ring").always("no-crash-at-once", move |step| {
        let here = Some((step.world.now(), step.action.node));
        match step.action.input {
            Input::Receive { message: Message::Token, .. } => took = here,
            Input::Crash if took == here => return Err("it crashed as it took the token".into()),
            _ => {}
        }
        Ok(())
    });
    let out = tempfile::tempdir().unwrap();
    let summary = protocol.sweep(&Sweep { out: Some(out.path().into()), ..seeds(100) }).unwrap();
    let failure = &summary.failures[0];
    assert!(failure.count >= 10 && failure.story[0].contains("and 1 fault in"), "{failure:#?}");
    let repro = Document::read(failure.repro.as_ref().unwrap().as_ref()).unwrap();
    let replay = protocol.reproduce(&repro, &Reproduce::default()).unwrap();
    assert!(is_recorded_run(&replay));
}

#[test]
fn a_fault_that_strikes_often_shrinks_to_the_strikes_that_matter() {
    let protocol = simulate::<Holder>("ring").sizes(3..=3).always("node-2-runs", |step| {
        let late = step.world.now() > Time::secs(3);
        let paused = matches!(step.action.input, Input::Pause) && step.action.node == 2;
        if late && paused { Err("it was paused".into()) } else { Ok(()) }
    });
    let fault = "{ kind = 'pause', for = '1ms', when = { point = 'took' }, times = 64 }";
    let sweep = Sweep { scenario: scenario(&format!("faults = [{fault}]")), ..seeds(1) };
    let story = protocol.sweep(&sweep).unwrap().failures.remove(0).story;
    assert!(
        story[2].ends_with("pause node 2 for 1ms, when it passes the point took"),
        "{story:#?}"
    );
}

#[test]
fn a_mistaken_aim_is_refused() {
    for (keys, expected) in [
        ("kind = 'crash', nodes = [0], times = 2", "`times` needs `when`"),
        ("kind = 'crash', when = 'write', times = 0", "from 1 to"),
        ("kind = 'pause', when = 'write', sent = 1", "`sent` does not apply to pause"),
        ("kind = 'crash', when = 'write', sent = 1, after = '1s'", "not fall inside a step"),
        ("kind = 'crash', when = 'write', others = 3", "too few nodes"),
        ("kind = 'partition', when = 'write', others = 2", "no node is left"),
        ("kind = 'cut', when = 'write'", "needs `others`"),
        ("kind = 'crash', when = 'elected'", "unknown variant `elected`"),
        ("kind = 'crash', nodes = [0], in_flight = true", "does not apply to crash"),
    ] {
        let scenario = scenario(&format!("nodes = 3\nfaults = [{{ {keys} }}]"));
        let error = simulate::<Holder>("ring").sweep(&Sweep { scenario, ..seeds(1) }).unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
