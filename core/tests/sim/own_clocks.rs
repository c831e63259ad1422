//! Logs whose nodes have clocks of their own, under a property that rests on timing.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepwell_core::logs::LineId;
use stepwell_core::sim::{FaultKind, Nodes, Output, Protocol, Simulation, Sweep, simulate};
use stepwell_core::trace::Finality;
use stepwell_core::{Context, Node, NodeId, Rng, Time, TimerId};

use crate::toy::{scenario, seeds};

const LEASE: Time = Time::secs(3);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Grantor {
    waits: Time,
}

/// Node 0 asks node 1 for a lease, again and again. Node 1 takes it back if it hears nothing.
#[derive(Default)]
struct Party {
    waits: Time,
    asked: u32,
    granted: u32,
    expired: u32,
    reclaim: Option<TimerId>,
}

#[derive(Clone, Debug)]
enum Timer {
    Ask,
    Expire,
    Reclaim,
}

impl Node for Party {
    type Settings = Grantor;
    type Message = u32;
    type Timer = Timer;
    type Event = ();

    fn start(&Grantor { waits }: &Grantor, cx: &mut Context<Self>) -> Self {
        if cx.id() == 0 {
            cx.every(Time::secs(1), Timer::Ask);
        }
        Self { waits, ..Self::default() }
    }

    fn receive(&mut self, _: NodeId, &number: &u32, cx: &mut Context<Self>) {
        if cx.id() == 0 {
            self.granted = self.granted.max(number);
            return;
        }
        self.granted = 0;
        let stale = self.reclaim.replace(cx.after(self.waits, Timer::Reclaim));
        stale.into_iter().for_each(|timer| cx.cancel(timer));
        cx.send(0, number);
    }

    fn timer(&mut self, timer: &Timer, cx: &mut Context<Self>) {
        match timer {
            Timer::Ask => {
                self.asked += 1;
                cx.send(1, self.asked);
                cx.after(LEASE, Timer::Expire);
            }
            Timer::Expire => self.expired += 1,
            Timer::Reclaim => self.granted = 1,
        }
    }
}

fn lease() -> Simulation<Nodes<Party>> {
    let protocol = simulate::<Party>("lease").without([FaultKind::Pause]).logs("LEASE");
    protocol.invariant("one-holder", |cluster| {
        match cluster.nodes().filter(|(_, node)| node.granted > node.expired).count() {
            2 => Err("both hold the lease".into()),
            _ => Ok(()),
        }
    })
}

/// What is wrong with each of some runs, once its clocks start anywhere and its crashes are silent.
fn problems(protocol: &Protocol, waits: Time, faults: &str) -> Vec<Option<(String, Finality)>> {
    let text = format!("nodes = 2\nduration = '30s'\nsettings.waits = '{waits}'\n{faults}");
    let folder = tempfile::tempdir().unwrap();
    let output = Output { logs: Some(folder.path().into()), ..Output::default() };
    let sweep = Sweep { scenario: scenario(&text), output, keep_going: true, ..seeds(20) };
    lease().sweep(&Sweep { shrink: false, ..sweep }).unwrap();
    let judge = |seed| {
        let (mut rng, mut records) = (Rng::new(seed, 0), vec![]);
        for node in 0..2 {
            let log = std::fs::read_to_string(folder.path().join(format!("{seed}/{node}.log")));
            let epoch = rng.below(1 << 40) >> rng.below(20);
            for line in log.unwrap().lines().filter(|line| !line.contains(r#""crash""#)) {
                let line = line.replace(r#"common_clock":true"#, r#"common_clock":false"#);
                let mut record: Value = line["LEASE ".len()..].parse().unwrap();
                let own = record.as_object_mut().unwrap().remove("clock_us");
                let own = own.as_ref().unwrap_or(&record["time_us"]).as_u64().unwrap();
                record["time_us"] = (epoch + own).into();
                records.push(record.to_string());
            }
        }
        let lines = (1..).map(|line| LineId::new(0, line));
        let validated = protocol.validate_records(lines.zip(records.iter().map(|it| &**it)), None);
        validated.unwrap().problem.map(|problem| (problem.violation.rule, problem.finality))
    };
    (0..20).map(judge).collect()
}

const CUT: &str = "{ kind = 'partition', nodes = [0], at = '10500ms', for = '10s' }";

#[test]
fn a_correct_lease_passes_wherever_the_clocks_start() {
    let killed = "{ kind = 'crash', nodes = [0], at = '10500ms' }";
    let drifting = format!("{CUT}, {{ kind = 'drift', nodes = [1], rate = '100.5%' }}");
    for (margin, faults) in [(0, CUT), (0, killed), (100, &drifting)] {
        let broken =
            problems(&lease(), LEASE + Time::millis(margin), &format!("faults = [{faults}]"));
        assert_eq!(broken, vec![None; 20], "{faults}");
    }
}

#[test]
fn a_lease_that_is_taken_back_early_fails_wherever_the_clocks_start() {
    let early =
        |protocol: &Protocol| problems(protocol, Time::secs(2), &format!("faults = [{CUT}]"));
    let each = |finality| vec![Some(("one-holder".to_owned(), finality)); 20];
    assert_eq!(early(&lease()), each(Finality::Final));
    assert_eq!(early(&lease().without([FaultKind::Delay])), each(Finality::Incomplete));
}
