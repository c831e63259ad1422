//! The node, rule by rule.

use stepwell_core::{Action, Cluster, Effects, Enabled, Input, Model, NodeId, Time};
use stepwell_recovery::Message::{Gossip, IAmOpen, Vote};
use stepwell_recovery::Notification::{Completed, Opening, Rejected, Restart};
use stepwell_recovery::OpenKind::{Failover, Quorum};
use stepwell_recovery::{
    Location, Message, Notification, Phase, RecoveryNode, Settings, Timer, TxId,
};

/// Nodes that are handed any message, sent or not.
struct Bench {
    cluster: Cluster<RecoveryNode>,
}

type Outputs = Effects<Message, Timer, Notification>;

const fn txid(view: u64, seqno: u64) -> TxId {
    TxId { view, seqno }
}

impl Bench {
    fn new(locations: &[(&str, TxId)]) -> Self {
        let location = |&(name, txid): &(&str, _)| Location { name: name.into(), txid: Some(txid) };
        let settings =
            Settings { locations: locations.iter().map(location).collect(), ..Settings::default() };
        let mut bench = Self { cluster: Cluster::new(settings, locations.len(), 0) };
        for node in 0..locations.len() {
            bench.step(node, Input::Start { new_identity: false });
        }
        bench
    }

    /// Three locations, of which the last has the newest ledger.
    fn three() -> Self {
        Self::new(&[("a", txid(2, 1)), ("b", txid(2, 2)), ("c", txid(2, 3))])
    }

    fn can(&self, node: NodeId, timer: Timer) -> bool {
        self.cluster.enabled(&Action { node, now: Time::ZERO, input: Input::Timer(timer) })
            == Enabled::Yes
    }

    fn step(&mut self, node: NodeId, input: Input<Message, Timer>) -> Outputs {
        let mut outputs = Outputs::default();
        self.cluster.step(&Action { node, now: Time::ZERO, input }, &mut outputs);
        outputs
    }

    fn receive(&mut self, node: NodeId, from: NodeId, message: Message) -> Vec<Notification> {
        self.step(node, Input::Receive { from, message }).events
    }

    /// Hands `node` the gossip of each of `sources`.
    fn hear(&mut self, node: NodeId, sources: &[NodeId]) {
        for &source in sources {
            let txid = self.cluster.settings().locations[source].txid.unwrap();
            self.receive(node, source, Gossip(txid));
        }
    }

    fn timeout(&mut self, node: NodeId) -> Vec<Notification> {
        self.step(node, Input::Timer(Timer::Timeout)).events
    }

    fn retry(&mut self, node: NodeId) -> Vec<(NodeId, Message)> {
        self.step(node, Input::Timer(Timer::Retry)).sends
    }

    fn node(&self, node: NodeId) -> &RecoveryNode {
        self.cluster.observe(node).unwrap()
    }

    fn phases(&self, node: NodeId) -> (Phase, Phase) {
        (self.node(node).phase(), self.node(node).timeout_phase())
    }
}

#[test]
fn a_retry_sends_what_the_phase_calls_for() {
    let (mut bench, own) = (Bench::three(), Gossip(txid(2, 2)));
    assert_eq!(bench.retry(1), [(0, own), (1, own), (2, own)]);
    bench.hear(1, &[0, 1, 2]);
    assert_eq!(bench.retry(1), [(2, Vote), (0, own), (1, own), (2, own)]);
    bench.receive(1, 0, Vote);
    bench.receive(1, 2, Vote);
    assert_eq!(bench.retry(1), [(0, IAmOpen), (2, IAmOpen)]);
}

#[test]
fn the_choice_is_by_view_then_seqno_then_code_point() {
    let chosen = |locations: [(&str, TxId); 2]| {
        let mut bench = Bench::new(&locations);
        bench.hear(0, &[0, 1]);
        bench.node(0).chosen()
    };
    assert_eq!(chosen([("a", txid(10, 1)), ("b", txid(9, 50))]), Some(0));
    assert_eq!(chosen([("a", txid(2, 100)), ("b", txid(2, 99))]), Some(0));
    assert_eq!(chosen([("🌍", txid(2, 1)), ("ｚ", txid(2, 1))]), Some(0));
}

#[test]
fn only_the_first_gossip_of_a_source_is_stored_and_none_after_the_choice() {
    let mut bench = Bench::three();
    bench.hear(0, &[1]);
    bench.receive(0, 1, Gossip(txid(9, 9)));
    assert_eq!((bench.node(0).gossip(1), bench.node(0).gossip_count()), (Some(txid(2, 2)), 1));
    bench.timeout(0);
    assert_eq!(bench.receive(0, 2, Gossip(txid(2, 3))), [Rejected]);
    assert_eq!((bench.node(0).gossip(2), bench.node(0).chosen()), (None, Some(1)));
}

#[test]
fn early_votes_count_once_each_and_a_step_moves_one_phase() {
    let mut bench = Bench::three();
    for voter in [0, 0, 1] {
        bench.receive(2, voter, Vote);
    }
    bench.hear(2, &[0, 1, 2]);
    assert_eq!((bench.node(2).phase(), bench.node(2).vote_count()), (Phase::Voting, 2));
    assert_eq!(bench.timeout(2), [Opening(Quorum)]);
}

#[test]
fn timeouts_open_a_lone_node_by_failover_once_it_has_gossip_and_a_vote() {
    let mut bench = Bench::three();
    assert!(!bench.can(0, Timer::Timeout));
    bench.hear(0, &[0]);
    for _ in 0..2 {
        bench.timeout(0);
        assert_eq!(bench.phases(0), (Phase::Voting, Phase::Voting));
    }
    bench.receive(0, 0, Vote);
    assert_eq!([bench.timeout(0), bench.timeout(0)], [[Opening(Failover)], [Completed]]);
    assert!(bench.phases(0) == (Phase::Open, Phase::Opening) && !bench.can(0, Timer::Retry));
}

#[test]
fn a_timeout_that_is_not_due_moves_only_the_timeout_phase() {
    let mut bench = Bench::three();
    bench.hear(2, &[0, 1, 2]);
    bench.receive(2, 2, Vote);
    assert!(bench.timeout(2).is_empty());
    assert_eq!(bench.phases(2), (Phase::Voting, Phase::Voting));
}

#[test]
fn iamopen_makes_a_node_join_unless_it_is_opening() {
    let mut bench = Bench::three();
    assert_eq!(
        [bench.receive(0, 1, IAmOpen), bench.receive(0, 2, IAmOpen)],
        [[Restart(1)], [Restart(2)]]
    );
    assert!(bench.timeout(0) == [Restart(2)] && !bench.can(0, Timer::Retry));

    let mut alone = Bench::new(&[("a", txid(2, 1))]);
    alone.hear(0, &[0]);
    alone.receive(0, 0, Vote);
    assert!(alone.receive(0, 0, IAmOpen) == [Rejected] && !alone.can(0, Timer::Retry));
}
