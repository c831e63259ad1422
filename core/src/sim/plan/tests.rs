//! A scenario fixes what it says, and seeds draw the rest.

use super::stored_fault::StoredFault;
use crate::aim::Trigger;
use crate::fault::{Fault, FaultEffect};
use crate::sim::{Document, FaultKind, Plan, Scenario, simulate};
use crate::{Context, Node, NodeId, Time};

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
struct Terms {
    retries: u64,
}

struct Idle;

impl Node for Idle {
    type Settings = Terms;
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(_: &Terms, _: &mut Context<'_, Self>) -> Self {
        Self
    }

    fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<'_, Self>) {}

    fn timer(&mut self, (): &(), _: &mut Context<'_, Self>) {}
}

fn plans(text: &str) -> Vec<Plan> {
    seeded(text, 200)
}

fn seeded(text: &str, seeds: u64) -> Vec<Plan> {
    let protocol = simulate::<Idle>("idle").draw(|_, rng| Terms { retries: rng.below(9) });
    let scenario =
        Scenario::new(protocol.config(), Document::new("test.toml", text), None).unwrap();
    (0..seeds).map(|seed| scenario.plan(seed)).collect()
}

#[test]
fn what_is_left_out_is_drawn_around_what_is_fixed() {
    let plans = plans(
        "[settings]\n[[faults]]\nkind = 'partition'\nat = '2m'\nfor = '1m'\nnodes = [0, 1, 2]",
    );
    for plan in &plans {
        assert!(plan.nodes >= 4 && plan.duration > Time::secs(180));
        assert_eq!((plan.faults.len(), plan.settings.get()), (1, &Terms::default()));
    }
    assert!(plans.iter().any(|plan| plan.nodes != plans[0].nodes));
}

#[test]
fn the_last_node_follows_the_size_of_the_cluster() {
    for plan in plans("faults = [{ kind = 'crash', nodes = [2, 'last'] }]") {
        assert!(plan.nodes > 3);
        assert_eq!(plan.faults[0].nodes, [2, plan.nodes - 1]);
    }
}

#[test]
fn random_faults_are_of_the_kinds_named() {
    let plans = plans("random_faults = ['loss', 'crash']");
    let kinds = plans.iter().flat_map(|plan| &plan.faults).map(|fault| fault.kind());
    assert_eq!(
        std::collections::BTreeSet::from_iter(kinds),
        [FaultKind::Loss, FaultKind::Crash].into()
    );
}

#[test]
fn every_drawn_plan_is_one_that_a_file_could_hold() {
    #[derive(serde::Serialize)]
    struct Script {
        nodes: usize,
        duration: Time,
        calm: bool,
        faults: Vec<StoredFault>,
    }
    for head in ["calm = true", "nodes = 1", "nodes = 2\ncalm = false", "duration = '1ms'"] {
        for Plan { nodes, duration, calm, faults, .. } in plans(head) {
            let text = toml::to_string(&Script {
                nodes,
                duration,
                calm,
                faults: faults.iter().map(StoredFault::from).collect(),
            })
            .unwrap();
            assert_eq!(seeded(&text, 1)[0].faults, faults);
        }
    }
}

#[test]
fn some_node_starts_in_every_drawn_run() {
    for nodes in [1, 2] {
        for plan in plans(&format!("nodes = {nodes}\nrandom_faults = ['absent', 'join']")) {
            let absent = plan.faults.iter().filter(|fault| fault.kind() == FaultKind::Absent);
            assert!(absent.map(|fault| fault.nodes.len()).sum::<usize>() < nodes);
        }
    }
}

#[test]
fn most_runs_leave_a_majority_up() {
    let lacks_majority = |plan: &&Plan| {
        use FaultKind::*;
        let lasting = plan.faults.iter().filter(|it| matches!(it.kind(), Crash | Leave | Absent));
        std::collections::BTreeSet::from_iter(lasting.flat_map(|it| &it.nodes)).len() * 2
            >= plan.nodes
    };
    let lacking = seeded("calm = true", 1_000).iter().filter(lacks_majority).count();
    assert!((10..100).contains(&lacking), "{lacking}");
}

#[test]
fn some_runs_have_copies_that_come_rounds_late_and_no_other_fault() {
    let has_only_late_copies = |plan: &&Plan| match &plan.faults[..] {
        [fault] => matches!(fault.effect, FaultEffect::Duplicate(_, by) if by > Time::secs(4)),
        _ => false,
    };
    let runs = seeded("calm = true", 1_000).iter().filter(has_only_late_copies).count();
    assert!((15..60).contains(&runs), "{runs}");
}

#[test]
fn some_long_runs_have_an_outage_for_much_of_their_time() {
    let is_outage = |plan: &Plan, fault: &Fault| {
        let lasts = fault.lasts.unwrap_or(plan.duration - fault.at);
        matches!(fault.kind(), FaultKind::Restart) && lasts * 4 >= plan.duration
    };
    let long = seeded("calm = true", 4_000).into_iter().filter(|it| it.duration > Time::secs(200));
    let runs = long.filter(|plan| plan.faults.iter().any(|fault| is_outage(plan, fault))).count();
    assert!(runs >= 5, "{runs}");
}

/// Ticks every 10 ms, and sends at every seventh tick.
struct Ticker(u32);

impl Node for Ticker {
    type Settings = ();
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<'_, Self>) -> Self {
        cx.every(Time::millis(10), ());
        Self(0)
    }

    fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<'_, Self>) {}

    fn timer(&mut self, (): &(), cx: &mut Context<'_, Self>) {
        self.0 += 1;
        if self.0.is_multiple_of(7) {
            cx.broadcast(());
        }
    }
}

#[test]
fn a_round_that_is_not_declared_is_measured() {
    let protocol = simulate::<Ticker>("ticker");
    let plan = Scenario::new(protocol.config(), Document::swarm(), None).unwrap().plan(0);
    assert_eq!(plan.measured_round, Some(Time::millis(70)));
    assert!(plan.duration <= Time::millis(70) * 80);
}

#[test]
fn a_measured_round_keeps_to_its_range_and_leaves_latency_low() {
    for (most, expected) in [(50, 50), (900, 70)] {
        let protocol = simulate::<Ticker>("ticker")
            .round_between(move |()| Time::millis(5)..=Time::millis(most));
        let scenario = Scenario::new(protocol.config(), Document::swarm(), None).unwrap();
        for plan in (0..50).map(|seed| scenario.plan(seed)) {
            assert_eq!(plan.measured_round, Some(Time::millis(expected)));
            assert!(plan.latency.max <= Time::millis(1));
        }
    }
}

#[derive(Clone, Debug)]
enum Vote {
    Heartbeat,
    Prepare,
    Promise,
}

/// Node 0 asks once for promises. If the nodes beat, all do so ten times a round.
struct Voter;

impl Node for Voter {
    type Settings = bool;
    type Message = Vote;
    type Timer = Vote;
    type Event = ();

    fn start(&beats: &bool, cx: &mut Context<'_, Self>) -> Self {
        if cx.id() == 0 {
            cx.after(Time::secs(1), Vote::Prepare);
        }
        if beats {
            cx.every(Time::millis(100), Vote::Heartbeat);
        }
        Self
    }

    fn receive(&mut self, from: NodeId, vote: &Vote, cx: &mut Context<'_, Self>) {
        if let Vote::Prepare = vote {
            cx.send(from, Vote::Promise);
        }
    }

    fn timer(&mut self, vote: &Vote, cx: &mut Context<'_, Self>) {
        cx.broadcast(vote.clone());
    }
}

#[test]
fn faults_aim_at_the_commonest_message_unless_it_is_steady_traffic() {
    for beats in [false, true] {
        let protocol = simulate::<Voter>("voter").round(Time::secs(1));
        let protocol = protocol.draw(if beats { |_, _| true } else { |_, _| false });
        let scenario = Scenario::new(protocol.config(), Document::swarm(), None).unwrap();
        let faults = (0..200).flat_map(|seed| scenario.plan(seed).faults);
        let aims = Vec::from_iter(faults.filter_map(|fault| Some(fault.aim?.when)));
        assert!(aims.contains(&Trigger::Sends("Promise".into())), "{beats}");
        assert!(!aims.contains(&Trigger::Sends("Heartbeat".into())));
    }
}

#[test]
fn some_runs_restart_only_one_node_at_its_promises() {
    let protocol = simulate::<Voter>("voter").round(Time::secs(1));
    let scenario = Scenario::new(protocol.config(), Document::swarm(), None).unwrap();
    let faults = (0..200).flat_map(|seed| scenario.plan(seed).faults);
    let restarts = faults.filter(|fault| fault.aim.is_some() && fault.kind() == FaultKind::Restart);
    let watched = std::collections::BTreeSet::from_iter(restarts.map(|fault| fault.nodes.len()));
    assert_eq!(watched, [0, 1].into());
}

/// Writes to its disk once a second.
struct Writer;

impl Node for Writer {
    type Settings = ();
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<'_, Self>) -> Self {
        cx.every(Time::secs(1), ());
        Self
    }

    fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<'_, Self>) {}

    fn timer(&mut self, (): &(), cx: &mut Context<'_, Self>) {
        cx.disk().append("log", b"x");
    }
}

#[test]
fn nodes_with_disks_get_power_cuts_on_a_fast_network_unless_its_latency_is_fixed() {
    let runs = |text| {
        let protocol = simulate::<Writer>("writer").round(Time::secs(1));
        let scenario =
            Scenario::new(protocol.config(), Document::new("test.toml", text), None).unwrap();
        let is_cut = |plan: &Plan| {
            let mut aims = plan.faults.iter().flat_map(|fault| &fault.aim);
            plan.latency.max <= Time::millis(1) && aims.any(|aim| aim.others + 1 == plan.nodes)
        };
        (0..300).map(|seed| scenario.plan(seed)).filter(is_cut).count()
    };
    assert!(runs("calm = true") >= 3);
    assert_eq!(runs("duration = '500s'"), 0);
    assert_eq!(runs("latency = { min = '2ms', max = '2ms' }"), 0);
}
