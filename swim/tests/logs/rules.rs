//! The specification's rules, as logs meet them.

use stepwell_core::Error;
use stepwell_core::logs::MAX_NODES;
use stepwell_core::report::PropertyStatus::{Held, NotExercised, NotJudged};
use stepwell_swim::trace::MAX_IDENTITIES;

use super::{log, replay, run, validate};

const IDLE: &str = "start; end";

#[test]
fn a_refutation_is_valid_whatever_the_clocks_say() {
    let a = "start @900; alive b 0 peer=b; suspect b 0 timer=true @950; alive b 1 peer=b; end";
    assert_eq!(run(&[a, "start; raise 1 heard=0 peer=a @1; end"]), "valid");
}

#[test]
fn a_record_never_falls() {
    assert_eq!(run(&["start; suspect b 0; alive b 0", "start"]), "invalid monotonic-view 0:3");
}

#[test]
fn a_tombstone_lasts_as_declared() {
    let a = |start, at| format!("{start}; dead b 0 peer=b @1; forget b @{at}");
    let b = "start; leave; end";
    assert_eq!(run(&[&a("start tombstone_us=5000000", 6), b]), "valid");
    assert_eq!(run(&[&a("start tombstone_us=5000000", 5), b]), "invalid monotonic-view 0:3");
    assert_eq!(run(&[&a("start", 9_999), b]), "invalid monotonic-view 0:3");
}

#[test]
fn habits_are_as_declared() {
    let revived = |start| format!("{start}; suspect b 0; dead b 0 @4; alive b 1; end");
    let b = "start; raise 1; end";
    assert_eq!(run(&[&revived("start"), b]), "valid");
    assert_eq!(run(&[&revived("start dead_is_final=true"), b]), "invalid monotonic-view 0:4");

    let displaced = |start| format!("{start}; alive b 0; forget b; alive b2 0; end");
    let b = "start; start identity=b2; end";
    assert_eq!(run(&[&displaced("start takes_over_addresses=true"), b]), "valid");
    assert_eq!(run(&[&displaced("start"), b]), "invalid monotonic-view 0:3");
}

#[test]
fn a_later_verdict_does_not_excuse_a_timer_that_fired_early() {
    let c = "start; suspect b 0; dead b 0 timer=true @4; end";
    let a = |cause| format!("start; suspect b 0; dead b 0 {cause} @3; end");
    assert_eq!(run(&[&a("peer=c"), IDLE, c]), "valid");
    assert_eq!(run(&[&a("timer=true"), IDLE, c]), "invalid justified-death 0:3");
}

#[test]
fn a_later_accusation_does_not_excuse_a_needless_refutation() {
    let b = "start; suspect a 0; suspect a 1; end";
    let a = |heard| format!("start; raise 1 heard=0; raise 2 heard={heard}; end");
    assert_eq!(run(&[&a(1), b]), "valid");
    assert_eq!(run(&[&a(0), b]), "invalid justified-incarnation 0:3");
}

#[test]
fn nodes_cannot_justify_each_other_in_a_circle() {
    let told_by = |peer| format!("start; dead c 0 peer={peer}; end");
    assert_eq!(run(&[&told_by("b"), &told_by("a"), IDLE]), "invalid justified-death 0:2");
}

#[test]
fn the_first_cause_is_blamed_and_not_its_echoes() {
    let a = "start; alive c 1 peer=c; suspect c 1; end";
    assert_eq!(run(&[a, IDLE, "start; raise 1 peer=a; end"]), "invalid justified-incarnation 2:2");
    let (a, b) = ("start; dead c 0 peer=b; end", "start; dead c 0; end");
    assert_eq!(run(&[a, b, IDLE]), "invalid justified-death 1:2");
    let (a, b) = ("start; alive c 7 peer=b; end", "start; alive c 7 peer=c; end");
    assert_eq!(run(&[a, b, IDLE]), "invalid justified-incarnation 1:2");
}

#[test]
fn a_node_gives_up_its_identity_only_once_it_was_held_dead() {
    let b = "start; suspect a 0; dead a 0 @4; end";
    for a in ["start; yield; end", "start; renew 0 identity=a2; end"] {
        assert_eq!(run(&[a, b]), "valid");
        assert_eq!(run(&[a, IDLE]), "invalid justified-death 0:2");
    }
}

#[test]
fn a_valid_run_says_what_was_not_judged() {
    let logs = [log("a", "start; alive b 9; suspect b 9"), log("b", "start incarnation=null; end")];
    let validated = replay(logs.iter().map(String::as_str), None);
    assert_eq!(validated.problem, None);
    let status = |name: &str| validated.properties[name].status;
    let names = ["monotonic-view", "justified-death", "accuracy", "hygiene"];
    assert_eq!(names.map(status), [Held, NotExercised, NotJudged, NotJudged]);
    assert!(validated.warnings[0].starts_with("justified-incarnation cannot be judged"));
}

#[test]
fn a_malformed_record_is_refused_with_its_reason() {
    for (script, reason) in [
        ("start format=null", "needs `format`"),
        ("start min_suspicion_us=null", "needs `min_suspicion_us`"),
        ("start tombstone=5", "unknown field `tombstone`"),
        ("alive b", "needs `incarnation`"),
        ("dead 1", "needs `member`"),
        ("alive b incarnation=4294967296", "expected u32"),
        ("renew 0", "needs `identity`"),
        ("leave peer=\"\"", "1 to 256 characters"),
        ("Alive b 0", "unknown variant `Alive`"),
    ] {
        let found = replay([&*log("a", script)], None).problem.unwrap().violation;
        assert!(found.rule == "record" && found.message.contains(reason), "{script}: {found:?}");
    }
}

#[test]
fn a_newer_format_is_refused_by_name_and_not_judged() {
    for script in ["start format=2", "start format=2 novelty=true"] {
        let refusal = validate([&*log("a", script)], None);
        assert!(matches!(refusal, Err(Error::Limit(why)) if why.contains("has format 2")));
    }
}

#[test]
fn too_many_names_are_refused() {
    for (limit, field) in [(MAX_NODES, "node"), (MAX_IDENTITIES, "member")] {
        let line = log("a", &format!("forget b {field}=NAME"));
        let lines = String::from_iter((0..=limit).map(|n| line.replace("NAME", &n.to_string())));
        let refused = validate([&*lines], None).unwrap_err().to_string();
        assert!(
            refused.contains(&format!("0:{}: the logs of a run may name", limit + 1)),
            "{refused}"
        );
    }
}

#[test]
fn a_raise_must_outrank_a_record_that_somebody_held() {
    let accuser = "start; alive b 0; suspect b 0; end";
    assert_eq!(run(&[accuser, "start; raise 1 heard=0; end"]), "valid");
    for raise in
        ["raise 1 heard=1", "raise 1 heard=7", "raise 1001 heard=1000", "leave; raise 1 heard=1"]
    {
        let verdict = run(&[accuser, &format!("start; {raise}; end")]);
        assert!(verdict.starts_with("invalid justified-incarnation 1:"), "{raise}: {verdict}");
    }
    // An accusation at a higher incarnation does not show that anyone held the one heard.
    let later = "start; raise 5 heard=0; raise 6 heard=5; end; start incarnation=7; end";
    assert_eq!(
        run(&["start; suspect b 0; suspect b 6; end", later]),
        "invalid justified-incarnation 1:3"
    );
    assert_eq!(
        run(&[accuser, "start; raise 3 heard=0; end; start; raise 4 heard=3; end"]),
        "valid"
    );
}
