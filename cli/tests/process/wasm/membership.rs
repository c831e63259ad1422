//! A SWIM in any language is judged by its records.

use crate::{Sandbox, root};

const GUARANTEES: [&str; 7] = [
    "monotonic-view",
    "justified-incarnation",
    "justified-death",
    "accuracy",
    "completeness",
    "convergence",
    "refutation",
];

const BOUNDS: &str = "random_faults = ['loss', 'delay', 'partition', 'crash', 'restart', 'leave']
[settings]
max_health = 4
max_suspicion = '5s'
repair_interval = '1s'
heals_partitions = true";

fn swim(bug: &str) -> Sandbox {
    let sandbox = Sandbox::with_c("swim", bug);
    sandbox.write("bounds.toml", BOUNDS);
    sandbox
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn a_swim_in_c_keeps_every_guarantee_on_views() {
    swim("").passes("membership", "--seeds 0..100 --scenario bounds.toml", &GUARANTEES);
    for guest in ["hidden-incarnation", "repeats"].map(swim) {
        guest.passes("membership", "--seeds 0..40 --scenario bounds.toml", &["justified-death"]);
    }
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn planted_bugs_fail_safety_and_liveness() {
    for (bug, rule) in [
        ("stale-alive", "monotonic-view/order"),
        ("early-death", "justified-death/verdict"),
        ("no-death", "convergence/suspicion"),
        ("no-refutation", "convergence/agreement"),
        ("weak-refutation", "justified-incarnation/raise"),
        ("refutes-twice", "justified-incarnation/raise"),
        ("false-timer", "justified-death/verdict"),
        ("gap", "guest/record"),
    ] {
        swim(bug).fails("membership", "--seeds 0..30 --scenario bounds.toml --no-shrink", rule);
    }
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn the_logs_of_a_simulated_guest_are_valid() {
    let sandbox = swim("");
    sandbox.passes("membership", "--seed 1 --scenario split-brain --emit-logs logs", &[]);
    let done = sandbox.run("validate-trace --protocol swim logs");
    assert_eq!(done.status, 0, "{}", done.out);
    assert!(sandbox.read("logs/0.log").contains("\"min_suspicion_us\":3999000"));
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn memberlist_fails_only_by_its_known_bugs() {
    let sandbox = Sandbox::new();
    sandbox.script("'ROOT/examples/memberlist/build' node.wasm");
    sandbox.script("cp 'ROOT/examples/memberlist/scenario.toml' 'ROOT/fixtures/memberlist'/* .");
    let mut options = "--seeds 0..60 --scenario scenario.toml".to_owned();
    for entry in root().join("fixtures/memberlist").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        let report = sandbox.run(&format!("replay {name} --wasm node.wasm --format json")).json();
        let failure = &report["failures"][0];
        assert_eq!(failure["property"], report["replay"]["property"], "{name}");
        options += &format!(" --expect {}", failure["rule"].as_str().unwrap());
    }
    sandbox.passes("membership", &options, &["monotonic-view", "completeness", "convergence"]);

    // Among many replaced identities, suspicions and rounds of probes are long, and that is no bug.
    let replace =
        |nth| format!("[[faults]]\nkind='replace'\nnodes=[1]\nat='{nth}0ms'\nfor='1ms'\n");
    let faults = String::from_iter((3..195).step_by(3).map(replace));
    let scenario = sandbox.read("scenario.toml");
    let settings = &scenario[scenario.find("[settings]").unwrap()..];
    let shape = "nodes = 2\nduration = '20s'\nlatency = { min = '10ms', max = '10ms' }";
    sandbox.write("churn.toml", &format!("{shape}\n{faults}{settings}"));
    let report = sandbox.passes("membership", "--seed 1 --scenario churn.toml", &[]);
    assert!(report["counters"]["tombstone-expired"].as_u64() > Some(64));
}
