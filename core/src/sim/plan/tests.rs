//! A scenario fixes what it says, and seeds draw the rest.

use super::stored_fault::StoredFault;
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

fn plans(text: &str) -> Vec<Plan<Terms>> {
    seeded(text, 200)
}

fn seeded(text: &str, seeds: u64) -> Vec<Plan<Terms>> {
    let protocol = simulate::<Idle>("idle").draw(|_, rng| Terms { retries: rng.below(9) });
    let scenario = Scenario::new(&protocol, Document::new("test.toml", text), None).unwrap();
    (0..seeds).map(|seed| scenario.plan(seed)).collect()
}

#[test]
fn what_is_left_out_is_drawn_around_what_is_fixed() {
    let plans = plans(
        "[settings]\n[[faults]]\nkind = 'partition'\nat = '2m'\nfor = '1m'\nnodes = [0, 1, 2]",
    );
    for plan in &plans {
        assert!(plan.nodes >= 4 && plan.duration > Time::secs(180));
        assert_eq!((plan.faults.len(), &plan.settings), (1, &Default::default()));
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
