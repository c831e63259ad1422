//! For each property, a broken node that fails it.

use stepwell_swim::{Body, Bounds, Message, Record, State, Swim};

use super::fails;
use super::variant::{Id, Quirk, Screened, Variant};

#[cfg(feature = "bugs")]
#[test]
fn each_planted_bug_fails_the_property_that_names_it() {
    for (bug, property, words) in [
        ("stale-dead", "monotonic-view", "a record never falls"),
        ("weak-refutation", "refutation", "should exceed that"),
        ("repeat-refutation", "justified-incarnation", "raises its incarnation"),
        ("stale-suspicion-timer", "justified-death", "after suspecting it for"),
        ("accuser-only-timer", "lifeguard", "has suspected"),
        ("late-ack-ignored", "probe", "was handed the ack"),
        ("ack-not-relayed", "probe", "does not relay it"),
        ("first-nack-decides", "probe", "it should wait"),
        ("anonymous-ping", "probe", "for a ping of"),
        ("stuck-cursor", "probe", "a round robin"),
        ("no-tombstone", "monotonic-view", "forgets"),
        ("oldest-gossip-first", "gossip", "out of a packet that carries"),
        ("dead-forever", "convergence", "(live) Dead"),
        ("double-tick", "hygiene", "its period is"),
    ] {
        // These two also upset Lifeguard, which would often be noticed first.
        let scenario = match bug {
            "stale-suspicion-timer" | "late-ack-ignored" => {
                "settings = { dynamic_suspicion = false, local_health = false }"
            }
            _ => "swarm",
        };
        fails::<stepwell_swim::SimulatedSwim>(scenario, Some(bug), property, words);
    }
}

#[cfg(feature = "bugs")]
#[test]
fn views_alone_show_bugs_of_the_failure_detector() {
    use super::variant::ViewOnly;
    fails::<ViewOnly>("cut-link", Some("ack-not-relayed"), "accuracy", "although that is running");
    fails::<ViewOnly>("rolling-restart", Some("anonymous-ping"), "completeness", "has been gone");
    let quiet = "nodes = 2\nfaults = []\nsettings = { local_health = false }
        latency = { min = '1ms', max = '5ms' }";
    fails::<ViewOnly>(quiet, Some("double-tick"), "hygiene", "a quiet cluster sent");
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
    fails::<Variant<Deaf>>("lossy-crash", None, "merge", "should hold at least that");
}

#[test]
fn a_node_that_takes_every_repeat_for_a_confirmation_fails_lifeguard() {
    struct Credulous;
    impl Quirk for Credulous {
        fn screen(_: &Swim<u16>, message: &mut Message<u16>) -> Screened {
            message.updates.iter_mut().for_each(|update| update.accuser = message.from.address);
            Screened::Deliver
        }

        fn adjust(bounds: &mut Bounds) {
            // It gossips its false confirmations too.
            bounds.gossip = None;
        }
    }
    fails::<Variant<Credulous>>("lossy-crash", None, "lifeguard", "gives its verdict");
}

#[test]
fn a_view_that_departs_from_its_events_fails_hygiene() {
    struct Evasive;
    impl Quirk for Evasive {
        fn shows(_: &Swim<u16>, _: Id, record: Record) -> bool {
            record.state != State::Dead
        }
    }
    fails::<Variant<Evasive>>("lossy-crash", None, "hygiene", "its events add up to Dead");
}
