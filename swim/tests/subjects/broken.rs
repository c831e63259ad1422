//! For each property, a broken node that fails it.

use stepwell_swim::{Body, Bounds, Message, Record, State, Swim};

use super::fails;
use super::variant::{Id, Quirk, Screened, Variant};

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
        ("dead-ping-pong", "refutation/outrank", "should exceed that"),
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
        fails::<stepwell_swim::SimulatedSwim>(scenario, Some(bug), rule, words);
    }
}

#[cfg(feature = "bugs")]
#[test]
fn views_alone_show_bugs_of_the_failure_detector() {
    use super::variant::ViewOnly;
    fails::<ViewOnly>("cut-link", Some("ack-not-relayed"), "accuracy", "although that is running");
    fails::<ViewOnly>(
        "rolling-restart",
        Some("anonymous-ping"),
        "completeness/alive",
        "has been gone",
    );
    let quiet = "nodes = 2\nfaults = []\nsettings = { local_health = false }
        latency = { min = '1ms', max = '5ms' }";
    fails::<ViewOnly>(quiet, Some("double-tick"), "hygiene/packet-rate", "cluster sent");
    let split =
        "nodes = 2\nsettings = { retry_seeds = false }\nlatency = { min = '1ms', max = '5ms' }
        faults = [{ kind = 'burst', at = '5s', for = '60s' }]";
    fails::<ViewOnly>(split, Some("dead-ping-pong"), "hygiene/packet-rate", "with no fault left");
}

#[test]
fn a_node_that_skips_piggybacked_news_fails_merge() {
    struct Deaf;
    impl Quirk for Deaf {
        fn screen(_: &Swim<u16>, message: &mut Message<u16>) -> Screened {
            message.updates.retain(|_| !matches!(message.body, Body::Ping { .. }));
            Screened::Deliver
        }
    }
    fails::<Variant<Deaf>>("lossy-crash", None, "merge/update", "should hold at least that");
}

#[test]
fn a_node_that_takes_every_repeat_for_a_confirmation_fails_lifeguard() {
    struct Credulous;
    impl Quirk for Credulous {
        // It gossips its false confirmations too.
        const STYLE: &[&str] = &["lifeguard"];

        fn screen(_: &Swim<u16>, message: &mut Message<u16>) -> Screened {
            message.updates.iter_mut().for_each(|update| update.accuser = message.from.address);
            Screened::Deliver
        }
    }
    fails::<Variant<Credulous>>("lossy-crash", None, "lifeguard/suspicion", "gives its verdict");
}

#[test]
fn a_view_that_departs_from_its_events_fails_hygiene() {
    struct Evasive;
    impl Quirk for Evasive {
        fn shows(_: &Swim<u16>, _: Id, record: Record) -> bool {
            record.state != State::Dead
        }
    }
    fails::<Variant<Evasive>>("lossy-crash", None, "hygiene/events", "its events add up to Dead");
}

#[test]
fn a_packet_above_the_declared_size_fails_with_no_style_rule() {
    struct Oversized;
    impl Quirk for Oversized {
        const STYLE: &[&str] = &[];

        fn adjust(bounds: &mut Bounds) {
            bounds.packet_size = 120;
        }
    }
    fails::<Variant<Oversized>>("lossy-crash", None, "hygiene/packet-size", "a packet holds 120");
}
