//! Piggybacked gossip.

use std::net::SocketAddr;

use State::{Alive, Suspect};
use stepwell_swim::FRAMING;

use super::*;

#[test]
fn an_update_is_sent_four_times_for_each_digit_of_the_cluster_size() {
    for (size, sends) in [(9, 4), (10, 8), (99, 8), (100, 12)] {
        let mut driver = Driver::among(size, Settings::default());
        driver.gossip(&[news(2, Alive, 1)]);
        let carried = (0..20).filter(|_| driver.ack().updates == [news(2, Alive, 1)]).count();
        assert_eq!(carried, sends, "{size}");
    }
}

#[test]
fn newer_news_of_a_member_replaces_the_older() {
    let mut driver = Driver::among(3, Settings::default());
    driver.gossip(&[news(2, Suspect, 0)]);
    driver.ack();
    driver.gossip(&[news(2, Alive, 1)]);
    let carried: Vec<_> = (0..9).flat_map(|_| driver.ack().updates).collect();
    assert_eq!(carried, [news(2, Alive, 1); 4]);
}

#[test]
fn the_least_sent_goes_first_when_not_all_fit() {
    let settings = Settings { packet_size: Message::<u16>::size(1), ..Settings::default() };
    let mut driver = Driver::among(4, settings);
    driver.gossip(&[news(2, Alive, 1)]);
    (0..2).for_each(|_| _ = driver.ack());
    driver.gossip(&[news(3, Alive, 1)]);
    let mut next =
        || driver.ack().updates.iter().map(|update| update.member.address).collect::<Vec<_>>();
    assert_eq!([next(), next()], [[3], [3]]);
    let mut third = [next(), next()];
    third.sort();
    assert_eq!(third, [[2], [3]]);
}

#[test]
fn members_from_a_pulled_state_are_not_gossiped_but_pushed_ones_are() {
    let mut driver = Driver::among(3, Settings::default());
    assert_eq!(driver.ack().updates, []);
    driver.gossip(&[news(7, Alive, 0)]);
    assert_eq!(driver.ack().updates, [news(7, Alive, 0)]);
}

#[test]
fn the_budget_is_the_encoded_size_of_the_largest_message() {
    let address: SocketAddr = "[::1]:65535".parse().unwrap();
    let member = Identity { address, generation: u32::MAX };
    let update = Update { member, incarnation: u32::MAX, state: Suspect, accuser: u16::MAX };
    for updates in [0, 1, 37, 1_900] {
        let message = Message {
            from: member,
            incarnation: u32::MAX,
            body: Body::PingReq { seq: u32::MAX, target: member },
            accusation: Some(update),
            updates: vec![update; updates],
        };
        let encoded = FRAMING + postcard::to_allocvec(&message).unwrap().len();
        // Only the count of updates can be shorter than its allowance.
        let spare = Message::<SocketAddr>::size(updates).checked_sub(encoded);
        assert!(matches!(spare, Some(0..=2)), "{updates}: {spare:?}");
    }
}
