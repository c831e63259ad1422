//! The three parts of Lifeguard, on and off.

use State::{Dead, Suspect};

use super::*;

/// How long node 2 stays Suspect among ten, when these nodes accuse it.
fn suspicion(settings: Settings, accusers: &[u16]) -> Time {
    let mut driver = Driver::among(10, settings);
    accusers
        .iter()
        .for_each(|&accuser| driver.gossip(&[Update { accuser, ..news(2, Suspect, 0) }]));
    while driver.holds(2) != Some((Dead, 0)) {
        driver.run_until(driver.node.next_deadline());
    }
    driver.now
}

#[test]
fn a_suspicion_shortens_with_each_distinct_confirmation() {
    let settings = Settings { confirmations: 3, ..Settings::default() };
    assert_eq!(suspicion(settings, &[3, 3, 3]), Time::secs(24));
    assert_eq!(suspicion(settings, &[3, 4, 3]), Time::secs(14));
    assert_eq!(suspicion(settings, &[3, 4, 5, 6, 7]), Time::secs(4));
    assert_eq!(suspicion(Settings { dynamic_suspicion: false, ..settings }, &[3]), Time::secs(4));
}

#[test]
fn a_suspicion_grows_with_the_cluster_and_is_fixed_where_too_few_can_confirm() {
    let seconds = |members| {
        <[Time; 2]>::from(Settings::default().suspicion(members))
            .map(|time| (time.as_micros() + 500) / 1_000)
    };
    assert_eq!([3, 4, 1_000].map(seconds), [[4_000, 4_000], [4_000, 24_000], [12_000, 72_000]]);
}

#[test]
fn a_confirmation_is_gossiped_afresh() {
    let mut driver = Driver::among(5, Settings::default());
    driver.gossip(&[news(2, Suspect, 0)]);
    (0..4).for_each(|_| _ = driver.ack());
    let confirmation = Update { accuser: 4, ..news(2, Suspect, 0) };
    driver.gossip(&[confirmation]);
    assert_eq!(driver.ack().updates, [confirmation]);
}

#[test]
fn health_worsens_by_the_helpers_that_stay_silent_and_stretches_the_probe() {
    let mut driver = Driver::among(8, Settings::default());
    let (_, seq) = driver.probe();
    let (helper, _) = driver.tick()[0];
    // A successor at the helper's address counts too, and a repeated nack counts once.
    let from = Identity { generation: 1, ..id(helper) };
    (0..2).for_each(|_| {
        _ = driver.hear(Message { from, ..message(helper, Body::Nack { seq }, &[]) })
    });
    let (target, seq) = driver.probe();
    assert_eq!(driver.node.health(), 3);
    assert_eq!(driver.node.next_deadline() - driver.now, Time::millis(1_500));
    driver.hear(message(target, Body::Ack { seq }, &[]));
    assert_eq!(driver.node.health(), 2);
    assert_eq!(driver.node.next_deadline() - driver.now, Time::secs(3));
}

#[test]
fn each_refutation_worsens_health_up_to_its_bound() {
    for (local_health, health) in [(true, 8), (false, 1)] {
        let mut driver = Driver::among(2, Settings { local_health, ..Settings::default() });
        (0..20).for_each(|incarnation| driver.gossip(&[news(0, Suspect, incarnation)]));
        assert_eq!(driver.node.health(), health);
    }
}

#[test]
fn a_ping_to_a_suspect_carries_the_accusation() {
    for accusing_pings in [true, false] {
        let mut driver = Driver::among(2, Settings { accusing_pings, ..Settings::default() });
        driver.gossip(&[news(1, Suspect, 0)]);
        assert_eq!(driver.tick()[0].1.accusation, accusing_pings.then_some(news(1, Suspect, 0)));
    }
}
