//! Correct nodes pass Maelstrom's workloads, and planted bugs fail them.

use crate::Sandbox;

#[test]
#[ignore = ".ci/wasm runs it"]
fn a_node_that_answers_nothing_fails_each_workload() {
    let sandbox = Sandbox::with_c("echo", "silent");
    for workload in ["echo", "broadcast", "lin-kv"] {
        let failure = sandbox.fails(workload, "--seed 1", "answers");
        assert!(failure["message"].as_str().unwrap().contains("has not answered `init`"));
    }
    sandbox.fails("membership", "--seed 1", "guest/record");
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn echo_passes_under_any_fault_and_reaches_nothing_of_the_host() {
    let sandbox = Sandbox::with_c("echo", "");
    sandbox.write("all.toml", "random_faults = ['crash', 'restart', 'leave', 'join', 'pause']");
    sandbox.passes("echo", "--seeds 0..100 --scenario all.toml", &["echo", "answers", "guest"]);
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn broadcast_needs_no_disk_unless_a_scenario_asks() {
    let sandbox = Sandbox::with_c("broadcast", "");
    let faults = &sandbox.passes("broadcast", "--seeds 0..60", &["broadcast", "answers"])["faults"];
    for (kind, fires) in [("loss", true), ("duplicate", false), ("restart", false)] {
        assert_eq!(faults[kind]["times"] != 0, fires, "{kind}");
    }
    sandbox.write("restarts.toml", "random_faults = ['restart']");
    let options = "--seeds 0..60 --scenario restarts.toml --fail-fast --no-shrink";
    sandbox.fails("broadcast", options, "broadcast/lost");
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn broadcast_fails_a_message_that_is_invented_skipped_or_never_acknowledged() {
    for (bug, rule) in [
        ("off-by-one", "broadcast/invented"),
        ("no-ack", "broadcast/unacknowledged"),
        ("first-only", "broadcast/unacknowledged"),
        ("ids-of-any-client", "broadcast/lost"),
    ] {
        let sandbox = Sandbox::with_c("broadcast", bug);
        sandbox.fails("broadcast", "--seed 1 --scenario quiet --no-shrink", rule);
    }
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn broadcast_has_large_clusters_and_a_message_0() {
    for bug in ["eight-peers", "zero-is-none"] {
        let options = "--seeds 0..100 --fail-fast --no-shrink";
        Sandbox::with_c("broadcast", bug).fails("broadcast", options, "broadcast/lost");
    }
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn retries_may_back_off_for_as_long_as_the_faults_last_unless_a_scenario_says_otherwise() {
    let sandbox = Sandbox::with_c("broadcast", "backs-off");
    let outage = "nodes = 2\nduration = '1000s'\nfaults = [{ kind = 'burst' }]";
    sandbox.write("long.toml", outage);
    sandbox.passes("broadcast", "--seed 1 --scenario long.toml", &["broadcast"]);
    sandbox.write("strict.toml", &format!("{outage}\nsettings.within = '60s'"));
    sandbox.fails("broadcast", "--seed 1 --scenario strict.toml --no-shrink", "broadcast/lost");
}

#[test]
#[ignore = ".ci/wasm runs it"]
fn a_store_in_go_is_linearizable_until_it_reads_locally() {
    let sandbox = Sandbox::new();
    let build = |bug| {
        sandbox.script(&format!(
            "GOOS=wasip1 GOARCH=wasm go build -C 'ROOT/wasm/guests/store' \
             -ldflags '-X main.bug={bug}' -o \"$PWD/node.wasm\""
        ));
    };
    build("");
    let properties = ["linearizability", "progress", "answers", "cas-succeeds"];
    sandbox.passes("lin-kv", "--seeds 0..60", &properties);
    build("local-reads");
    let failure = sandbox.fails("lin-kv", "--seeds 0..5", "linearizability/order");
    assert!(failure["message"].as_str().unwrap().contains("read null"), "{failure:#}");
    build("panic");
    let failure = sandbox.fails("lin-kv", "--seed 1 --no-shrink", "guest/exit");
    let cause = "On standard error:\n  panic: assignment to entry in nil map";
    assert!(failure["message"].as_str().unwrap().contains(cause), "{failure:#}");
}
