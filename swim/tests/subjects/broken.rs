//! For each property, a broken node that fails it.

use super::variant::variant;

#[cfg(feature = "bugs")]
#[test]
fn each_planted_bug_fails_the_rule_that_names_it() {
    for (bug, rule, words) in [
        ("stale-dead", "monotonic-view/order", "a record never falls"),
        ("weak-refutation", "refutation/outrank", "should exceed that"),
        ("repeat-refutation", "justified-incarnation/raise", "raises its incarnation"),
        ("stale-suspicion-timer", "justified-death/verdict", "after suspecting it for"),
        ("accuser-only-timer", "probe/suspects", "left it out of"),
        ("late-ack-ignored", "probe/unfounded-suspicion", "was handed the ack"),
        ("ack-not-relayed", "probe/relay", "does not relay it"),
        ("first-nack-decides", "probe/early-suspicion", "it should wait"),
        ("anonymous-ping", "probe/stray-ack", "for a ping of"),
        ("stuck-cursor", "probe/round-robin", "a round robin"),
        ("no-tombstone", "monotonic-view/removal", "forgets"),
        ("oldest-gossip-first", "gossip/freshest-first", "out of a packet that carries"),
        ("dead-forever", "convergence/agreement", "(live) Dead"),
        ("double-tick", "probe/period", "its period is"),
        ("incarnation-wraps", "justified-incarnation/raise", "it can only rise"),
        ("count-wraps", "merge/pull", "was asked for its state"),
        ("dead-not-answered", "refutation/dead-sender", "without saying so"),
        ("leave-lags", "refutation/leave", "that it leaves at"),
        ("relay-leak", "hygiene/drain", "queued entries"),
        ("dead-ping-pong", "merge/update", "should hold at least that"),
    ] {
        // These two also upset Lifeguard, which would often be noticed first.
        let scenario = match bug {
            "stale-suspicion-timer" | "late-ack-ignored" => {
                "settings = { dynamic_suspicion = false, local_health = false }"
            }
            "count-wraps" => {
                "nodes = 260\nduration = '1s'\nfaults = []\nsettings = { packet_size = 9000 }"
            }
            "accuser-only-timer" => "lossy-crash",
            _ => "swarm",
        };
        super::our_node().fails(scenario, Some(bug), rule, words);
    }
}

#[cfg(feature = "bugs")]
#[test]
fn views_alone_show_bugs_of_the_failure_detector() {
    let subject = variant!(ViewOnly);
    subject.fails("cut-link", Some("ack-not-relayed"), "accuracy", "although that is running");
    subject.fails("rolling-restart", Some("anonymous-ping"), "completeness/alive", "has been gone");
    let quiet = "nodes = 2\nfaults = []\nsettings = { change = 'ViewOnly', node = { local_health = false } }
        latency = { min = '1ms', max = '5ms' }";
    subject.fails(quiet, Some("double-tick"), "hygiene/packet-rate", "cluster sent");
    let split = "nodes = 2\nsettings = { change = 'ViewOnly', node = { retry_seeds = false } }
        latency = { min = '1ms', max = '5ms' }
        faults = [{ kind = 'burst', at = '5s', for = '60s' }]";
    subject.fails(split, Some("dead-ping-pong"), "hygiene/packet-rate", "with no fault left");
}

#[test]
fn each_broken_variant_fails_its_rule() {
    for (subject, rule, words) in [
        (variant!(IgnoresGossipOnPings), "merge/update", "should hold at least that"),
        (variant!(CountsRepeats), "lifeguard/suspicion", "gives its verdict"),
        (variant!(HidesTombstones), "hygiene/events", "its events add up to Dead"),
        (variant!(StatesSmallPackets), "hygiene/packet-size", "a packet holds 120"),
        (variant!(StatesLongSuspicions), "justified-death/scaled-suspicion", "members that takes"),
    ] {
        subject.fails("lossy-crash", None, rule, words);
    }
}

#[test]
fn a_change_that_only_merges_denies_is_found() {
    let crash = "nodes = 2\nsettings = { change = 'MisjudgesTimers' }
        faults = [{ kind = 'crash', at = '5s', nodes = [1] }]";
    variant!(MisjudgesTimers).fails(crash, None, "hygiene/events", "by `only_merges` it should");
}

#[test]
fn a_raise_on_a_timer_that_sends_nothing_is_judged() {
    let alone = "nodes = 1\nduration = '1s'\ncalm = false\nfaults = []
        settings = { change = 'RaisesOnTimers' }";
    variant!(RaisesOnTimers).fails(alone, None, "justified-incarnation/raise", "from 0 to 1");
}

/// While faults go on, nothing limits the rate, so one step comes to send 65,536 pings.
#[cfg(feature = "bugs")]
#[test]
fn a_flood_of_pings_is_judged_without_a_search_of_them_all() {
    let flood = "nodes = 2\nduration = '18s'\ncalm = false
        settings = { change = 'Plain', node = { local_health = false, suspicion_factor = 99 } }
        faults = [{ kind = 'crash', at = '2s', nodes = [1] }]";
    let bug = Some("double-tick");
    let report = variant!(Plain).sweep(flood, 1, |it| stepwell_core::sim::Sweep { bug, ..it });
    assert!(report.counters["probes"] > 50_000, "{report}");
}

/// Prints a table for the manual: what catches each bug in a subject with no style rule.
#[cfg(feature = "bugs")]
#[test]
#[ignore = "slow unless optimised"]
fn guarantees_alone_catch_most_planted_bugs() {
    use stepwell_core::sim::Sweep;
    let (subject, mut missed) = (variant!(Plain), vec![]);
    for bug in subject.protocol.catalog().bugs.clone() {
        let report = subject.sweep("swarm", 1_000, |sweep| Sweep { bug: Some(bug), ..sweep });
        match report.failures.iter().max_by_key(|failure| failure.count) {
            Some(failure) => println!("{bug}: {} in {} of 1000 seeds", failure.rule, failure.count),
            None => missed.push(bug),
        }
    }
    assert!(missed.len() <= 6, "{missed:?}");
}
