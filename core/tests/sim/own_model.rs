//! The simulator drives any networked model, and not only a cluster of nodes.

use stepwell_core::sim::*;
use stepwell_core::{Action, Effects, Enabled, Input, Model, Networked, NodeId, State};

/// A token goes round a ring, with no defence against a network that repeats it.
struct Ring {
    /// The lap in which each node last had the token.
    laps: Vec<u32>,
    repeated: bool,
}

impl Model for Ring {
    type Action = Action<u32, ()>;
    type Effects = Effects<u32, (), ()>;
    type Observation<'a> = (u32, bool);

    fn enabled(&self, action: &Self::Action) -> Enabled {
        match action.input {
            Input::Receive { message: 20.., .. } => Enabled::no("laps", "the race is over"),
            _ => Enabled::Yes,
        }
    }

    fn step(&mut self, action: &Self::Action, effects: &mut Self::Effects) {
        effects.clear();
        let lap = match action.input {
            Input::Start { .. } if action.node == 0 => 1,
            Input::Receive { message, .. } => message,
            _ => return,
        };
        self.repeated = lap <= self.laps[action.node];
        self.laps[action.node] = lap;
        let next = (action.node + 1) % self.laps.len();
        effects.sends.push((next, lap + u32::from(next == 0)));
    }

    fn observe(&self, node: NodeId) -> (u32, bool) {
        (self.laps[node], self.repeated)
    }
}

impl Networked for Ring {
    type Settings = ();
    type Message = u32;
    type Timer = ();
    type Event = ();

    fn describe(&self, node: NodeId) -> State {
        State::new("racing").field("lap", self.laps[node])
    }

    fn label(lap: &u32) -> String {
        format!("Token {lap}")
    }
}

fn race() -> Simulation<Ring> {
    let admitted = [FaultKind::Loss, FaultKind::Delay, FaultKind::Duplicate];
    let others = FaultKind::ALL.iter().copied().filter(|kind| !admitted.contains(kind));
    let ring =
        Simulation::new("ring", |setup| Ring { laps: vec![0; setup.nodes], repeated: false });
    ring.without(others).always("one-token", |step| match step.model.observe(step.action.node) {
        (20.., _) => panic!("a disabled action was taken"),
        (lap, true) => Err(format!("a second token in lap {lap}")),
        _ => Ok(()),
    })
}

#[test]
fn the_ring_survives_all_but_duplication() {
    let report = race().without([FaultKind::Duplicate]).test();
    assert!(report.faults_left_out.contains(&FaultKind::Duplicate));

    let summary = race().sweep(&crate::toy::seeds(300)).unwrap();
    let [failure] = summary.failures.as_slice() else { panic!("{summary}") };
    let story = failure.story.join("\n");
    assert!(story.contains("to 2 nodes and 1 fault") && story.contains("repeat packet"), "{story}");
}
