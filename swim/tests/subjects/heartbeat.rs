//! Membership by heartbeats, with no Suspect state and no incarnations.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stepwell_core::{Context, Node, NodeId, Time};
use stepwell_swim::{Bounds, Record, State, Subject};

use super::Tested;

const PERIOD: Time = Time::secs(1);
const SILENCE: Time = Time::secs(5);

type Name = (NodeId, u32);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Settings {
    /// The bug that a dead member stays dead.
    never_revives: bool,
}

struct Heartbeat {
    revives: bool,
    name: Name,
    heard: BTreeMap<Name, (Time, State)>,
}

impl Node for Heartbeat {
    type Settings = Settings;
    type Message = Name;
    type Timer = ();
    type Event = ();

    fn start(settings: &Settings, cx: &mut Context<Self>) -> Self {
        cx.every(PERIOD, ());
        Self {
            revives: !settings.never_revives,
            name: (cx.id(), cx.generation()),
            heard: BTreeMap::new(),
        }
    }

    fn receive(&mut self, _: NodeId, &name: &Name, cx: &mut Context<Self>) {
        if self.revives || self.heard.get(&name).is_none_or(|held| held.1 == State::Alive) {
            self.heard.insert(name, (cx.now(), State::Alive));
        }
    }

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        let silent = self.heard.values_mut().filter(|held| held.0 + SILENCE <= cx.now());
        silent.for_each(|held| held.1 = State::Dead);
        cx.broadcast(self.name);
    }
}

impl Subject for Heartbeat {
    type Identity = Name;

    fn bounds(_: &Settings, _: usize, _: u32) -> Bounds {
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

#[test]
fn a_protocol_with_no_suspect_state_gets_the_guarantees_that_apply() {
    let protocol = stepwell_swim::membership::<Heartbeat>("heartbeat").sizes(2..=6);
    let subject = Tested { protocol, design: "never_revives = true".into() };
    let report = subject.passes("swarm", 60);
    let judged =
        report.properties.iter().filter(|(_, it)| it.excluded.is_none() && it.exercised.seeds > 0);
    let judged = Vec::from_iter(judged.map(|(name, _)| name.as_str()));
    assert_eq!(judged, ["completeness", "convergence", "determinism", "hygiene"]);
    assert!(report.counters["revival"] > 0);
    subject.fails("split-brain", None, "convergence/agreement", "(live) Dead");
}
