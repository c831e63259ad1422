//! Pings, helpers and the round robin.

use State::{Alive, Dead, Suspect};

use super::*;

#[test]
fn a_ping_is_acked_by_the_member_that_it_names() {
    let mut driver = Driver::among(2, Settings::default());
    assert_eq!(driver.ack().body, Body::Ack { seq: 1 });
    let target = Identity { generation: 1, ..id(0) };
    assert_eq!(driver.hear(message(1, Body::Ping { seq: 2, target }, &[])), []);
}

#[test]
fn each_round_probes_every_member_once_in_a_new_order() {
    let mut driver = Driver::among(9, Settings::default());
    let targets: Vec<u16> = driver.run_until(Time::secs(16)).iter().map(|&(to, _)| to).collect();
    assert_ne!(targets[..8], targets[8..]);
    for round in targets.chunks(8) {
        assert!((1..9).all(|member| round.contains(&member)), "{round:?}");
    }
    assert_eq!(driver.events(), []);
}

#[test]
fn suspects_are_probed_and_the_dead_are_not() {
    let mut driver = Driver::among(4, Settings::default());
    driver.gossip(&[news(2, Suspect, 0), news(3, Dead, 0)]);
    let mut targets: Vec<u16> = driver.run_until(Time::secs(2)).iter().map(|&(to, _)| to).collect();
    targets.sort_unstable();
    assert_eq!(targets, [1, 2]);
}

#[test]
fn after_the_timeout_it_asks_three_others_and_after_the_period_it_suspects() {
    let mut driver = Driver::among(8, Settings::default());
    let (target, seq) = driver.probe();
    let began = driver.now;
    let asked = driver.tick();
    assert_eq!((driver.now - began, asked.len()), (Time::millis(500), 3));
    for (helper, request) in asked {
        assert_ne!(helper, target);
        assert_eq!(request.body, Body::PingReq { seq, target: id(target) });
    }
    driver.tick();
    assert_eq!((driver.now - began, driver.holds(target)), (Time::secs(1), Some((Suspect, 0))));
}

#[test]
fn a_late_ack_or_a_relayed_one_saves_the_target() {
    for relayed in [false, true] {
        let mut driver = Driver::among(4, Settings::default());
        let (target, seq) = driver.probe();
        let (helper, _) = driver.tick()[0];
        driver.hear(message(helper, Body::Nack { seq }, &[]));
        driver.hear(message(if relayed { helper } else { target }, Body::Ack { seq }, &[]));
        driver.tick();
        assert_eq!(driver.holds(target), Some((Alive, 0)));
    }
}

#[test]
fn the_ack_of_another_probe_does_not() {
    let mut driver = Driver::among(2, Settings::default());
    let (_, seq) = driver.probe();
    driver.hear(message(1, Body::Ack { seq: seq - 1 }, &[]));
    driver.probe();
    assert_eq!(driver.holds(1), Some((Suspect, 0)));
}

#[test]
fn two_lives_at_one_address_number_their_probes_far_apart() {
    let mut first = Driver::among(2, Settings::default());
    let mut second = Driver::among(2, Settings::default());
    second.node = Swim::new(id(0), [], Settings::default(), Time::ZERO, &mut second.rng);
    second.gossip(&[]);
    assert!(first.probe().1.abs_diff(second.probe().1) > 1_000_000);
}

#[test]
fn a_refutation_during_a_probe_outranks_its_failure() {
    let mut driver = Driver::among(2, Settings::default());
    driver.probe();
    driver.gossip(&[news(1, Alive, 1)]);
    driver.probe();
    assert_eq!(driver.holds(1), Some((Alive, 1)));
}

#[test]
fn a_node_that_was_held_up_still_gives_its_helpers_their_time() {
    let mut driver = Driver::among(3, Settings::default());
    let (target, _) = driver.probe();
    driver.now += Time::secs(5);
    assert_eq!(driver.tick().len(), 1);
    assert_eq!(driver.holds(target), Some((Alive, 0)));
    assert_eq!(driver.node.next_deadline(), driver.now + Time::millis(500));
}

#[test]
fn a_helper_pings_the_target_and_nacks_and_still_relays_the_ack() {
    let mut driver = Driver::among(3, Settings::default());
    driver.run_until(Time::secs(1));
    let sent = driver.hear(message(1, Body::PingReq { seq: 40, target: id(2) }, &[]));
    let [(2, Message { body: Body::Ping { seq, .. }, .. })] = sent[..] else { panic!("{sent:?}") };
    let nacks = |sent: Sent| {
        sent.iter().filter(|(to, m)| (*to, m.body) == (1, Body::Nack { seq: 40 })).count()
    };
    assert_eq!(nacks(driver.run_until(Time::millis(1_249))), 0);
    assert_eq!(nacks(driver.run_until(Time::millis(1_250))), 1);
    assert_eq!(nacks(driver.run_until(Time::millis(1_500))), 0);
    assert_eq!(
        driver.hear(message(2, Body::Ack { seq }, &[])),
        [(1, message(0, Body::Ack { seq: 40 }, &[]))]
    );
    assert_eq!(driver.hear(message(2, Body::Ack { seq }, &[])), []);
}

#[test]
fn it_does_not_help_to_probe_itself() {
    let mut driver = Driver::among(2, Settings::default());
    assert_eq!(driver.hear(message(1, Body::PingReq { seq: 1, target: id(0) }, &[])), []);
}
