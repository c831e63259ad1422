//! An independent SWIM passes the guarantees in each legal design, and its bugs still fail.

use stepwell_core::Time;
use stepwell_core::report::Verdict;
use stepwell_swim::Exposes;

use super::textbook::Choice::{self, *};
use super::textbook::{Design, Textbook};
use super::{fails, passes, sweep};

/// `DESIGN_SEEDS` asks for a longer test.
#[track_caller]
fn swarm<D: Design>() {
    let seeds = std::env::var("DESIGN_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    passes::<Textbook<D>>("swarm", seeds);
}

macro_rules! design {
    ($name:ident, $choices:expr $(, $key:ident: $type:ty = $value:expr)*) => {
        struct $name;
        impl Design for $name {
            const CHOICES: &[Choice] = &$choices;
            $(const $key: $type = $value;)*
        }
    };
}

macro_rules! legal {
    ($($test:ident: $choices:expr,)*) => {$(
        #[test]
        fn $test() {
            design!(Legal, $choices);
            swarm::<Legal>();
        }
    )*};
}

legal! {
    a_node_may_go_on_with_its_probe_after_a_renewal: [DeadIsFinal, NoRepair],
    a_node_may_keep_no_tombstones: [NoTombstones, NoRepair],
    a_node_may_doubt_what_it_hears: [DoubtsHearsay],
    a_node_may_probe_at_random: [ProbesAtRandom],
    a_node_may_send_no_header: [NoHeader],
    a_node_may_leave_suspects_unprobed: [SkipsSuspects],
    a_node_with_no_helper_may_suspect_at_once: [SuspectsWithoutHelpers],
    a_helper_may_give_up_before_the_prober: [BriefRelays],
    a_node_may_join_by_pings_and_give_up: [JoinsByPing, NoRepair],
    a_relayed_ack_may_have_the_header_of_the_target: [RelaysHeader],
    a_node_may_count_its_timeouts_in_ticks: [CountsTicks],
    a_ping_may_name_no_target: [AnonymousPings, RelaysHeader],
    a_node_may_do_all_of_that: [
        SkipsSuspects, SuspectsWithoutHelpers, BriefRelays, JoinsByPing, NoRepair, RelaysHeader,
        CountsTicks, AnonymousPings
    ],
}

#[test]
fn a_node_may_ask_for_the_style_rules_that_it_follows() {
    design!(Plain, [], STYLE: &[&str] = &["gossip", "probe", "merge"]);
    design!(Hasty, [SuspectsWithoutHelpers], STYLE: &[&str] = &["probe/period"]);
    swarm::<Plain>();
    fails::<Textbook<Hasty>>("swarm", None, "probe/period", "it should wait 1s");
}

#[test]
fn a_node_may_go_on_working_while_it_leaves_but_not_for_ever() {
    design!(Lingering, [], LINGERS: Time = Time::secs(3));
    design!(Staying, [], LINGERS: Time = Time::secs(9_999));
    swarm::<Lingering>();
    let leave = "nodes = 2\nfaults = [{ kind = 'leave', at = '0s', nodes = [1] }]";
    fails::<Textbook<Staying>>(leave, None, "hygiene/leave", "has not stopped");
}

#[test]
fn a_view_may_show_only_live_members() {
    design!(Seen, [NoTombstones, NoRepair], EXPOSES: Exposes = Exposes::VIEW);
    swarm::<Seen>();
}

#[test]
fn a_node_with_no_header_must_gossip_its_refutation() {
    design!(Silent, [NoHeader], BUG: &str = "silent-refutation", STYLE: &[&str] = &["gossip"]);
    fails::<Textbook<Silent>>("lossy", None, "gossip/freshest-first", "has room");
}

#[test]
fn a_node_that_never_refutes_fails_on_its_views_alone() {
    design!(Meek, [NoRepair], BUG: &str = "never-refutes", EXPOSES: Exposes = Exposes::VIEW);
    let report = sweep::<Textbook<Meek>>("swarm", 100, |sweep| sweep);
    assert_eq!(report.verdict, Verdict::Fail);
    assert!(report.failures.iter().all(|failure| failure.rule == "refutation"), "{report}");
}

#[test]
fn a_node_that_never_joins_fails_even_if_it_promises_no_repair() {
    design!(Deaf, [NoRepair], BUG: &str = "deaf", EXPOSES: Exposes = Exposes::VIEW);
    fails::<Textbook<Deaf>>("swarm", None, "hygiene/join", "has learnt of no member");
}

#[test]
fn a_target_is_no_helper_although_identities_give_no_address() {
    design!(Confused, [], BUG: &str = "target-helps");
    fails::<Textbook<Confused>>("lossy", None, "probe/helpers", "other than that");
}

#[test]
fn a_successor_must_not_keep_its_predecessor_alive() {
    design!(Trusting, [AnonymousPings, RelaysHeader], BUG: &str = "ack-by-number");
    fails::<Textbook<Trusting>>("rolling-restart", None, "completeness/alive", "has been gone");
}
