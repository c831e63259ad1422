//! Records, refutation, joining, leaving and healing.

use State::{Alive, Dead, Suspect};

use super::*;

fn pulls(sent: &Sent) -> Vec<u16> {
    sent.iter().filter(|(_, message)| message.body == Body::Pull).map(|&(to, _)| to).collect()
}

#[test]
fn of_two_records_the_greater_stays_in_whichever_order_they_come() {
    let rising = [(Alive, 0), (Suspect, 0), (Dead, 0), (Alive, 1), (Suspect, 1), (Dead, 1)];
    for (i, first) in rising.into_iter().enumerate() {
        for (j, second) in rising.into_iter().enumerate() {
            let mut driver = Driver::among(3, Settings::default());
            driver.gossip(&[news(2, first.0, first.1), news(2, second.0, second.1)]);
            assert_eq!(driver.holds(2), Some(rising[i.max(j)]));
        }
    }
}

#[test]
fn an_event_names_the_change_and_the_peer() {
    let mut driver = Driver::among(3, Settings::default());
    driver.gossip(&[news(2, Suspect, 0)]);
    driver.run_until(Time::secs(4));
    let changed =
        |state, peer| Event::Changed { member: id(2), record: Some(Record::new(state, 0)), peer };
    assert_eq!(driver.events(), [changed(Suspect, Some(id(1))), changed(Dead, None)]);
}

#[test]
fn a_newer_suspicion_has_a_timer_of_its_own() {
    let mut driver = Driver::among(3, Settings::default());
    driver.gossip(&[news(2, Suspect, 0)]);
    driver.run_until(Time::secs(3));
    driver.gossip(&[news(2, Suspect, 1)]);
    driver.run_until(Time::millis(6_999));
    assert_eq!(driver.holds(2), Some((Suspect, 1)));
    driver.run_until(Time::secs(7));
    assert_eq!(driver.holds(2), Some((Dead, 1)));
}

#[test]
fn it_refutes_above_the_accusation_and_only_once() {
    let mut driver = Driver::among(2, Settings::default());
    driver.gossip(&[news(0, Suspect, 5), news(0, Suspect, 5), news(0, Dead, 4)]);
    let ack = driver.ack();
    assert_eq!((ack.incarnation, ack.updates), (6, vec![news(0, Alive, 6)]));
    assert_eq!(driver.events().len(), 1);
}

#[test]
fn it_outranks_a_record_of_an_earlier_life_but_not_its_own() {
    let mut driver = Driver::among(2, Settings::default());
    driver.gossip(&[news(0, Alive, 3), news(0, Alive, 4)]);
    assert_eq!((driver.node.incarnation(), driver.node.health()), (4, 1));
}

#[test]
fn it_takes_a_new_identity_when_its_incarnations_run_out() {
    let mut driver = Driver::among(2, Settings::default());
    driver.gossip(&[news(0, Suspect, u32::MAX)]);
    let identity = driver.node.identity();
    // The next generation is the one that a replacement would take.
    assert!(identity.address == 0 && identity.generation > 1);
    assert_eq!(driver.node.incarnation(), 0);
    assert_eq!(driver.events(), [Event::Renewed { identity, peer: id(1) }]);
}

#[test]
fn two_identities_at_one_address_are_two_members() {
    let mut driver = Driver::among(3, Settings::default());
    let successor = Update { member: Identity { generation: 9, ..id(2) }, ..news(2, Alive, 0) };
    driver.gossip(&[news(2, Dead, 4), successor]);
    assert_eq!(driver.holds(2), Some((Dead, 4)));
    assert!(driver.node.view().any(|held| held == (successor.member, successor.record())));
}

#[test]
fn a_tombstone_blocks_old_news_until_it_expires() {
    let settings = Settings { tombstone_lifetime: Time::secs(20), ..Settings::default() };
    let mut driver = Driver::among(3, settings);
    driver.gossip(&[news(2, Dead, 0), news(5, Dead, 0)]);
    driver.run_until(Time::millis(19_999));
    driver.gossip(&[news(2, Alive, 0)]);
    assert_eq!((driver.holds(2), driver.holds(5)), (Some((Dead, 0)), None));
    driver.run_until(Time::secs(21));
    assert_eq!((driver.holds(2), driver.node.backlog()), (None, 0));
}

#[test]
fn it_tries_its_seeds_in_turn_until_one_has_answered_twice() {
    let mut driver = Driver::alone(&[0, 1, 2], Settings::default());
    let mut tried = pulls(&driver.node.drain_outbox().collect());
    tried.extend(pulls(&driver.run_until(Time::secs(3))));
    assert!(tried == [1, 2, 1, 2] || tried == [2, 1, 2, 1], "{tried:?}");
    for (second, again) in [(4, vec![2]), (5, vec![])] {
        driver.hear(message(2, Body::State { pulled: true }, &[]));
        assert_eq!(pulls(&driver.run_until(Time::secs(second))), again);
    }
}

#[test]
fn a_joiner_whose_seed_does_not_answer_turns_to_other_members() {
    let mut driver = Driver::alone(&[1], Settings::default());
    driver.gossip(&[news(2, Alive, 0), news(3, Alive, 0)]);
    assert!(pulls(&driver.run_until(Time::secs(9))).iter().any(|&peer| peer != 1));
}

#[test]
fn a_pull_gets_the_whole_state_in_packets_that_fit() {
    let settings = Settings { packet_size: Message::<u16>::size(2), ..Settings::default() };
    let mut driver = Driver::among(5, settings);
    driver.gossip(&[news(3, Dead, 0)]);
    let parts: Vec<_> = driver
        .hear(message(5, Body::Pull, &[]))
        .into_iter()
        .map(|(_, part)| part.updates)
        .collect();
    assert_eq!(parts.iter().map(Vec::len).collect::<Vec<_>>(), [2, 2, 1]);
    assert!(parts.concat().contains(&news(3, Dead, 0)));
}

#[test]
fn it_exchanges_state_every_thirty_seconds_and_less_often_in_a_large_cluster() {
    for (size, exchanges) in [(32, 9), (33, 4), (200, 2)] {
        let mut driver = Driver::alone(&[], Settings::default());
        driver.gossip(&(1..size).map(|peer| news(peer, Alive, 0)).collect::<Vec<_>>());
        assert_eq!(pulls(&driver.run_until(Time::secs(300))).len(), exchanges, "{size}");
    }
}

#[test]
fn with_no_live_peer_it_goes_on_trying_its_seed_and_each_of_the_dead() {
    let mut driver = Driver::alone(&[1], Settings::default());
    for second in 1..4 {
        driver.hear(message(1, Body::State { pulled: true }, &[news(2, Alive, 0)]));
        driver.run_until(Time::secs(second));
    }
    driver.gossip(&[news(2, Dead, 0), news(1, Dead, 0)]);
    let sent = driver.run_until(Time::secs(25));
    assert_eq!(pulls(&sent), [1, 1]);
    let accusations: Vec<_> = sent.iter().filter_map(|(_, message)| message.accusation).collect();
    assert_eq!(accusations, [news(2, Dead, 0), news(1, Dead, 0)]);
}

#[test]
fn two_nodes_that_hold_each_other_dead_come_back_in_three_packets() {
    let mut driver = Driver::among(2, Settings::default());
    driver.gossip(&[news(1, Dead, 0)]);
    let accusation = Some(news(0, Dead, 0));
    let sent = driver.hear(Message { accusation, ..message(1, Body::Reconnect, &[]) });
    assert_eq!((sent[0].1.incarnation, sent[0].1.accusation), (1, Some(news(1, Dead, 0))));
    assert_eq!(driver.hear(Message { incarnation: 1, ..message(1, Body::Reconnect, &[]) }), []);
    assert_eq!(driver.holds(1), Some((Alive, 1)));
}

#[test]
fn a_node_that_leaves_says_so_and_falls_silent() {
    let mut driver = Driver::among(20, Settings::default());
    driver.hear(message(3, Body::Leave, &[]));
    assert_eq!(driver.holds(3), Some((Dead, 0)));
    driver.node.leave(&mut driver.rng);
    let sent: Sent = driver.node.drain_outbox().collect();
    assert!(sent.len() == 8 && sent.iter().all(|(_, message)| message.body == Body::Leave));
    assert_eq!(driver.hear(message(1, Body::Ping { seq: 1, target: id(0) }, &[])), []);
    assert_eq!((driver.node.next_deadline(), driver.tick()), (Time::MAX, vec![]));
}

#[test]
fn impossible_settings_are_refused_by_their_key() {
    let usual = Settings::default();
    assert_eq!(usual.validate::<std::net::SocketAddr>(), Ok(()));
    for (key, settings) in [
        ("period", Settings { period: Time::ZERO, ..usual }),
        ("timeout", Settings { timeout: Time::secs(1), ..usual }),
        ("packet_size", Settings { packet_size: Message::<u16>::size(1) - 1, ..usual }),
        ("max_health", Settings { max_health: 0, ..usual }),
        ("reconnect_interval", Settings { reconnect_interval: Time::ZERO, ..usual }),
    ] {
        assert_eq!(settings.validate::<u16>().unwrap_err().key, key);
    }
}

#[test]
fn an_earlier_identity_at_its_own_address_is_no_member() {
    let mut driver = Driver::among(2, Settings::default());
    let earlier = Identity { generation: 7, ..id(0) };
    driver.gossip(&[Update { member: earlier, ..news(0, Alive, 0) }]);
    assert!(driver.node.view().all(|(member, _)| member != earlier));
}
