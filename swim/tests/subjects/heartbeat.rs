//! Membership by heartbeats, with no Suspect state and no incarnations.

use std::collections::BTreeMap;

use stepwell_core::sim::{Nodes, Simulation};
use stepwell_core::{Context, Node, NodeId, Time};
use stepwell_swim::{Bounds, Record, State, Subject};

use super::{fails, passes};

const PERIOD: Time = Time::secs(1);
const SILENCE: Time = Time::secs(5);

type Name = (NodeId, u32);

/// With `REVIVES` off, it has the bug that a dead member stays dead.
struct Heartbeat<const REVIVES: bool> {
    name: Name,
    heard: BTreeMap<Name, (Time, State)>,
}

impl<const REVIVES: bool> Node for Heartbeat<REVIVES> {
    type Settings = ();
    type Message = Name;
    type Timer = ();
    type Event = ();

    fn start((): &(), cx: &mut Context<Self>) -> Self {
        cx.every(PERIOD, ());
        Self { name: (cx.id(), cx.generation()), heard: BTreeMap::new() }
    }

    fn receive(&mut self, _: NodeId, &name: &Name, cx: &mut Context<Self>) {
        if REVIVES || self.heard.get(&name).is_none_or(|held| held.1 == State::Alive) {
            self.heard.insert(name, (cx.now(), State::Alive));
        }
    }

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        let silent = self.heard.values_mut().filter(|held| held.0 + SILENCE <= cx.now());
        silent.for_each(|held| held.1 = State::Dead);
        cx.broadcast(self.name);
    }
}

impl<const REVIVES: bool> Subject for Heartbeat<REVIVES> {
    type Identity = Name;

    fn bounds((): &(), _: usize, _: u32) -> Bounds {
        Bounds {
            max_suspicion: SILENCE,
            repair_interval: Some(PERIOD),
            heals_partitions: true,
            ..Bounds::new(PERIOD, PERIOD, Time::ZERO)
        }
    }

    fn identity(&self) -> Name {
        self.name
    }

    fn view(&self) -> impl Iterator<Item = (Name, Record)> {
        self.heard.iter().map(|(&name, &(_, state))| (name, Record::new(state, 0)))
    }
}

impl<const REVIVES: bool> crate::Tested for Heartbeat<REVIVES> {
    fn protocol() -> Simulation<Nodes<Self>> {
        stepwell_swim::membership("heartbeat").sizes(2..=6)
    }
}

#[test]
fn a_protocol_with_no_suspect_state_gets_the_guarantees_that_apply() {
    let report = passes::<Heartbeat<true>>("swarm", 60);
    let judged = report.properties.iter().filter(|(_, it)| it.excluded.is_none());
    let judged = Vec::from_iter(judged.map(|(name, _)| name.as_str()));
    assert_eq!(judged, ["completeness", "convergence", "determinism", "hygiene"]);
    assert!(report.counters["revival"] > 0);
    fails::<Heartbeat<false>>("split-brain", None, "convergence/agreement", "(live) Dead");
}
