//! The safety rules, action by action. Node 0 observes; the member that it judges is at node 1.

use stepwell_core::{Enabled, Model, Time};
use stepwell_swim::spec::{Action, Change, Declared, Member, Specification};
use stepwell_swim::{Record, State};

const DECLARED: Declared = Declared {
    min_suspicion: Time::secs(4),
    tombstone_lifetime: Some(Time::secs(60)),
    dead_is_final: false,
    takes_over_addresses: false,
};

struct Cluster(Specification<&'static str>, Member);

impl Cluster {
    fn new(declared: Declared) -> Self {
        let mut spec = Specification::new(3);
        let members = ["a", "b", "c"].map(|name| spec.intern(&name, None));
        let mut cluster = Self(spec, members[1]);
        for (node, member) in members.into_iter().enumerate() {
            cluster.act(node, 0, Change::Start { member, incarnation: Some(0), declared });
        }
        cluster
    }

    /// Takes an action if it is enabled, and says "yes", or "no" or "not yet" and the rule.
    fn act(&mut self, node: usize, second: u64, change: Change) -> String {
        let action = Action { node, now: Time::secs(second), change, cause: None };
        match self.0.enabled(&action) {
            Enabled::Yes => self.0.step(&action, &mut None),
            Enabled::No(reason) => return format!("no: {}", reason.rule),
            Enabled::NotYet(reason) => return format!("not yet: {}", reason.rule),
        }
        "yes".to_owned()
    }

    fn hold(&mut self, node: usize, second: u64, state: State, incarnation: u32) -> String {
        self.act(node, second, Change::Hold(self.1, Record::new(state, incarnation)))
    }
}

#[test]
fn a_death_needs_a_full_suspicion_or_a_verdict_on_any_other_clock() {
    let mut cluster = Cluster::new(DECLARED);
    assert_eq!(cluster.hold(0, 10, State::Suspect, 0), "yes");
    assert_eq!(cluster.hold(0, 13, State::Dead, 0), "not yet: justified-death");
    assert_eq!(cluster.hold(2, 99, State::Dead, 0), "not yet: justified-death");
    assert_eq!(cluster.act(1, 0, Change::Yield), "not yet: justified-death");
    assert_eq!(cluster.hold(0, 14, State::Dead, 0), "yes");
    assert_eq!(cluster.hold(2, 0, State::Dead, 0), "yes");
    assert_eq!(cluster.act(1, 0, Change::Yield), "yes");
}

#[test]
fn a_leave_justifies_a_death_at_its_own_incarnation_only() {
    let mut cluster = Cluster::new(DECLARED);
    cluster.hold(0, 0, State::Suspect, 0);
    cluster.act(1, 0, Change::Raise(1));
    cluster.act(1, 0, Change::Leave);
    assert_eq!(cluster.hold(2, 0, State::Dead, 0), "not yet: justified-death");
    assert_eq!(cluster.hold(2, 0, State::Dead, 1), "yes");
}

#[test]
fn an_incarnation_rises_only_for_an_accusation_or_an_earlier_life() {
    let mut cluster = Cluster::new(DECLARED);
    assert_eq!(cluster.hold(0, 0, State::Alive, 1), "not yet: justified-incarnation");
    assert_eq!(cluster.act(1, 0, Change::Raise(1)), "not yet: justified-incarnation");
    cluster.hold(0, 0, State::Suspect, 0);
    assert_eq!(cluster.act(1, 0, Change::Raise(3)), "yes");
    assert_eq!(cluster.act(1, 0, Change::Raise(2)), "no: justified-incarnation");
    assert_eq!(cluster.act(1, 0, Change::Raise(4)), "not yet: justified-incarnation");
    cluster.act(
        1,
        0,
        Change::Start { member: cluster.1, incarnation: Some(2), declared: DECLARED },
    );
    assert_eq!(cluster.hold(0, 0, State::Alive, 3), "yes");
    assert_eq!(cluster.act(1, 0, Change::Raise(4)), "yes");
}

#[test]
fn a_record_never_falls_and_only_an_old_tombstone_is_forgotten() {
    let mut cluster = Cluster::new(DECLARED);
    cluster.hold(0, 0, State::Suspect, 0);
    assert_eq!(cluster.hold(0, 1, State::Alive, 0), "no: monotonic-view");
    assert_eq!(cluster.act(0, 99, Change::Forget(cluster.1)), "no: monotonic-view");
    cluster.hold(0, 100, State::Dead, 0);
    assert_eq!(cluster.act(0, 159, Change::Forget(cluster.1)), "no: monotonic-view");
    assert_eq!(cluster.act(0, 160, Change::Forget(cluster.1)), "yes");
    assert_eq!(cluster.hold(0, 160, State::Alive, 0), "yes");
}

#[test]
fn a_final_dead_outranks_every_incarnation() {
    for (dead_is_final, revival, older_death) in
        [(true, "no: monotonic-view", "yes"), (false, "yes", "no: monotonic-view")]
    {
        let mut cluster = Cluster::new(Declared { dead_is_final, ..DECLARED });
        cluster.hold(0, 0, State::Suspect, 0);
        cluster.hold(0, 4, State::Dead, 0);
        cluster.act(1, 0, Change::Raise(1));
        assert_eq!(cluster.hold(0, 5, State::Alive, 1), revival);
        cluster.hold(2, 0, State::Alive, 1);
        assert_eq!(cluster.hold(2, 0, State::Dead, 0), older_death);
    }
}

#[test]
fn a_takeover_waits_for_the_successor_to_start() {
    let mut cluster = Cluster::new(Declared { takes_over_addresses: true, ..DECLARED });
    cluster.hold(0, 0, State::Alive, 0);
    assert_eq!(cluster.act(0, 0, Change::Forget(cluster.1)), "not yet: monotonic-view");
    let member = cluster.0.intern(&"b2", None);
    cluster.act(1, 0, Change::Start { member, incarnation: Some(0), declared: DECLARED });
    assert_eq!(cluster.act(0, 0, Change::Forget(cluster.1)), "yes");
}
