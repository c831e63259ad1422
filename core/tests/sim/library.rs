//! A sweep inside a user's `#[test]`.

use std::panic::{AssertUnwindSafe, catch_unwind};

use stepwell_core::sim::{FaultKind, Nodes, Simulation, Test, simulate};
use stepwell_core::{Context, Node, NodeId, Time};

use crate::toy::{bank, buggy};

/// Node 0 tells the others a value: once, or else again and again.
struct Herald<const RETRIES: bool> {
    informed: bool,
}

impl<const RETRIES: bool> Node for Herald<RETRIES> {
    type Settings = ();
    type Message = Vec<u8>;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        if cx.id() == 0 && RETRIES {
            cx.every(Time::secs(1), ());
        } else if cx.id() == 0 {
            cx.after(Time::secs(1), ());
        }
        Self { informed: cx.id() == 0 }
    }

    fn receive(&mut self, _: NodeId, _: &Vec<u8>, _: &mut Context<Self>) {
        self.informed = true;
    }

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        tracing::info!(value = 42, "spreading the news");
        cx.broadcast(vec![42]);
    }
}

fn herald<const RETRIES: bool>() -> Simulation<Nodes<Herald<RETRIES>>> {
    simulate::<Herald<RETRIES>>("herald")
        .without([FaultKind::Crash, FaultKind::Leave, FaultKind::Absent])
        .eventually("informed", Time::secs(5), |cluster| {
            let ignorant = cluster.nodes().find(|(_, node)| !node.informed);
            ignorant.map_or(Ok(()), |(id, _)| Err(format!("node {id} has not heard")))
        })
}

fn failure(test: Test) -> String {
    *catch_unwind(AssertUnwindSafe(|| test.run())).unwrap_err().downcast().unwrap()
}

#[test]
fn a_failure_tells_its_story_and_runs_first_from_then_on() {
    let folder = tempfile::tempdir().unwrap();
    let text = failure(Test::new(&herald::<false>()).repros(folder.path()));
    for expected in [
        "to 2 nodes and 1 fault",
        "after the faults stopped, node 1 has not heard",
        "INFO spreading the news value=42",
        "STEPWELL_SEED=",
        " cargo test library::a_failure_tells_its_story_and_runs_first_from_then_on",
    ] {
        assert!(text.contains(expected), "{text}");
    }

    let (broken, fixed) = (herald::<false>(), herald::<true>());
    let text = failure(Test::new(&broken).repros(folder.path()).scenario("faults = []"));
    assert!(text.contains("A saved repro fails"));
    assert_eq!(
        Test::new(&fixed).repros(folder.path()).scenario("faults = []").seeds(0..5).run().seeds,
        5
    );
}

#[test]
fn liveness_is_judged_once_the_faults_stop() {
    let report = Test::new(&herald::<true>()).seeds(0..200).run();
    assert_eq!(report.properties["informed"].exercised.seeds, 200);
}

#[test]
fn short_runs_get_more_seeds_unless_the_test_sets_them() {
    let once = simulate::<Herald<false>>("once");
    assert_eq!(once.test().seeds, 20_000);
    assert_eq!(Test::new(&once).seeds(0..1_000).run().seeds, 1_000);
    let long = "nodes = 3\nfaults = []\nduration = '700s'";
    assert_eq!(Test::new(&herald::<true>()).scenario(long).run().seeds, 1_000);
}

#[test]
fn a_test_with_a_planted_bug_passes_only_if_that_is_caught() {
    let protocol = bank();
    let test = || Test::new(&protocol).seeds(0..100).bug(buggy(1).bug.unwrap());
    assert_eq!(test().run().failures[0].rule, "paid-once");
    assert!(failure(test().scenario("faults = []")).contains("was not caught"));
}

#[test]
fn another_failure_does_not_catch_a_planted_bug() {
    let broken = herald::<false>().bug("harmless", |()| {});
    let text = failure(Test::new(&broken).bug("harmless"));
    assert!(text.contains("It also fails without the planted bug"), "{text}");
    let idle = herald::<true>().bug("harmless", |()| {}).sometimes("never", |_| false);
    let text = failure(Test::new(&idle).seeds(0..100).bug("harmless"));
    assert!(text.contains("never"), "{text}");
}

#[test]
fn an_empty_range_fails_the_test() {
    assert!(failure(Test::new(&herald::<true>()).seeds(5..5)).contains("is empty"));
}

#[test]
fn a_property_that_is_left_out_fails_nothing_and_is_listed() {
    let broken = herald::<false>().excluding("informed", "it does not retry yet");
    let report = Test::new(&broken).scenario("swarm").seeds(0..50).run();
    assert_eq!(report.properties["informed"].excluded.as_deref(), Some("it does not retry yet"));
}

#[test]
#[should_panic(expected = "two properties are named \"informed\"")]
fn one_name_cannot_stand_for_two_properties() {
    herald::<true>().sometimes("informed", |_| false);
}
