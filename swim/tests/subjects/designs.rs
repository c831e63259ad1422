//! An independent SWIM passes the guarantees in each legal design, and its bugs still fail.

use stepwell_core::report::Verdict;
use stepwell_core::sim::{Seeds, Sweep};

use super::Tested;
use super::textbook::Choice::*;
use super::textbook::{Design, Textbook, tested};

macro_rules! textbook {
    ($($choice:expr),*) => {
        tested(|_, _| Design { choices: vec![$($choice),*], bug: String::new() })
    };
}

/// `DESIGN_SEEDS` asks for a longer test.
#[track_caller]
fn passes(subject: Tested<Textbook>) {
    let seeds = std::env::var("DESIGN_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    subject.passes("swarm", seeds);
}

macro_rules! legal {
    ($($test:ident: [$($choice:expr),*],)*) => {$(
        #[test]
        fn $test() {
            passes(textbook!($($choice),*));
        }
    )*};
}

legal! {
    a_node_may_go_on_with_its_probe_after_a_renewal: [DeadIsFinal, NoRepair],
    a_node_may_keep_no_tombstones: [NoTombstones, NoRepair],
    a_view_may_show_only_live_members: [NoTombstones, NoRepair, ViewOnly],
    a_node_may_doubt_what_it_hears: [DoubtsSecondHand],
    a_node_whose_deaths_are_final_may_doubt_its_own: [DoubtsSecondHand, DeadIsFinal, NoRepair],
    a_node_may_probe_at_random: [ProbesAtRandom],
    a_random_turn_may_pass_with_no_probe: [ProbesAtRandom, IdleTurns],
    a_node_may_send_no_header: [NoHeader],
    a_node_may_leave_suspects_unprobed: [SkipsSuspects],
    a_node_with_no_helper_may_suspect_at_once: [SuspectsWithoutHelpers],
    a_helper_may_give_up_before_the_prober: [BriefRelays],
    a_helper_may_ping_only_its_members: [HelpsOnlyMembers],
    a_node_may_join_by_pings_and_give_up: [JoinsByPing, NoRepair],
    a_relayed_ack_may_have_the_header_of_the_target: [RelaysHeader],
    a_node_may_count_its_timeouts_in_ticks: [CountsTicks],
    a_ping_may_name_no_target: [AnonymousPings, RelaysHeader],
    a_request_for_help_may_have_a_number_of_its_own: [NumbersRequests],
    a_node_may_ping_twice_before_it_asks_helpers: [RepeatsPing],
    a_period_may_count_from_the_end_of_a_probe: [SleepsBetweenProbes],
    the_turn_of_a_dead_member_may_pass_with_no_probe: [IdleTurns],
    a_node_may_go_on_working_while_it_leaves: [LeavesSlowly],
    a_node_may_make_up_for_a_pause: [CatchesUp],
    a_node_may_read_messages_on_its_ticks: [ReadsOnTicks, ViewOnly],
    a_node_may_read_only_pulls_at_once: [ReadsOnTicks, AnswersPullsAtOnce, ViewOnly],
    a_timeout_may_last_two_ticks: [ShortTimeout],
    helpers_may_have_three_ticks: [ShortWindow],
    a_node_that_reads_on_its_ticks_may_leave_helpers_too_few: [ShortWindow, ReadsOnTicks, ViewOnly],
    a_node_may_ask_and_suspect_in_one_step: [FixedDeadlines],
    a_helper_may_ping_an_address_for_a_member: [AnonymousPings, RelaysHeader, NamesTargetToHelpers],
    a_node_may_answer_a_pull_before_it_merges: [AnswersPullsFirst],
    a_probe_may_outlast_its_period: [LongWindow],
    a_probe_may_outlast_a_round: [VeryLongWindow],
    a_node_may_start_with_every_member: [StaticMembers],
    a_node_may_ping_an_address_before_its_member_starts: [
        StaticMembers, AnonymousPings, RelaysHeader
    ],
    a_view_may_start_with_every_member: [StaticMembers, ViewOnly],
    a_node_may_report_a_record_that_it_holds: [RepeatsRecords],
    a_node_may_ask_for_the_style_rules_that_it_follows: [AsksForStyle],
    a_node_may_do_much_of_that_at_once: [
        SkipsSuspects, SuspectsWithoutHelpers, BriefRelays, JoinsByPing, NoRepair, RelaysHeader,
        CountsTicks, AnonymousPings, NumbersRequests
    ],
}

#[test]
fn a_style_rule_binds_a_node_that_asks_for_it() {
    let hasty = textbook!(SuspectsWithoutHelpers, AsksForStyle);
    hasty.fails("swarm", None, "probe/schedule", "it should wait 1s");
    let silent = textbook!(NoHeader, AsksForStyle);
    silent.fails("lossy", Some("silent-refutation"), "gossip/freshest-first", "has room");
}

#[test]
fn a_node_must_keep_to_the_bounds_that_it_states() {
    for (bug, rule, words) in [
        ("long-period", "probe/pace", "began no probe in"),
        ("short-period", "probe/period", "ahead of its schedule"),
        ("long-timeout", "probe/timeout", "turns to helpers 600ms into"),
        ("short-timeout", "probe/timeout", "turns to helpers 200ms into"),
        ("long-suspicion", "convergence/suspicion", "a suspicion lasts 4s"),
    ] {
        textbook!().fails("lossy-crash", Some(bug), rule, words);
    }
    let forgetful = textbook!(ViewOnly, NoTombstones, NoRepair);
    forgetful.fails("lossy-crash", Some("long-suspicion"), "convergence/suspicion", "");
    for subject in [textbook!(ViewOnly), textbook!(ViewOnly, ReadsOnTicks)] {
        subject.fails("lossy-crash", Some("long-suspicion"), "convergence/suspicion", "");
    }
}

#[test]
fn a_probe_may_go_on_while_its_target_dies_and_comes_back() {
    let scenario =
        "nodes = 2\nfaults = [{ kind = 'partition', at = '5s', for = '29s', nodes = [1] }]";
    textbook!(VeryLongWindow).passes(scenario, 3);
}

#[test]
fn a_record_that_is_reported_again_starts_no_new_wait() {
    let crash = "nodes = 2
        settings = { choices = ['RepeatsRecords', 'ViewOnly', 'NoRepair'] }
        faults = [{ kind = 'crash', at = '9s', nodes = [1] }]";
    textbook!().fails(crash, Some("never-suspects"), "completeness/alive", "has been gone");
}

#[test]
fn a_member_that_a_node_starts_with_must_be_found_dead_if_it_never_starts() {
    let absent = "nodes = 3\nfaults = [{ kind = 'absent', nodes = [2] }]";
    let subject = textbook!(StaticMembers, ViewOnly, NoRepair);
    subject.fails(absent, Some("never-suspects"), "completeness/alive", "has been gone");
}

#[test]
fn a_helper_must_ping_the_address_of_the_member_that_it_is_asked_about() {
    let subject = textbook!(AnonymousPings, RelaysHeader, NamesTargetToHelpers);
    subject.fails("lossy", Some("relays-astray"), "probe/relay", "");
}

#[test]
fn views_of_the_right_size_do_not_agree_if_they_hold_a_member_that_is_gone() {
    let replace = "nodes = 2
        settings = { choices = ['ProbesAtRandom', 'AnonymousPings', 'ViewOnly'] }
        faults = [{ kind = 'replace', at = '9s', nodes = [1] }]";
    let random = textbook!(ProbesAtRandom);
    random.fails(replace, Some("keeps-predecessor"), "convergence/agreement", "(gone) Alive");
}

#[test]
fn a_node_must_not_leave_for_ever() {
    let leave = "nodes = 2\nfaults = [{ kind = 'leave', at = '0s', nodes = [1] }]";
    textbook!().fails(leave, Some("never-stops"), "hygiene/leave", "has not stopped");
}

/// The rules that a bug fails in a sweep that is large enough to judge what should happen sometimes.
fn failed(subject: &Tested<Textbook>, bug: &'static str) -> Vec<String> {
    let report =
        subject.sweep("swarm", 110, |it| stepwell_core::sim::Sweep { bug: Some(bug), ..it });
    assert_eq!(report.verdict, Verdict::Fail);
    report.failures.into_iter().map(|failure| failure.rule).collect()
}

#[test]
fn a_node_that_never_refutes_fails_on_its_views_alone() {
    assert_eq!(failed(&textbook!(NoRepair, ViewOnly), "never-refutes"), ["refutation"]);
}

#[test]
fn a_node_that_never_gossips_fails_on_its_views_alone() {
    let joins_by_ping = textbook!(NoRepair, ViewOnly, JoinsByPing);
    let quiet = "nodes = 5\nfaults = []";
    joins_by_ping.fails(quiet, Some("never-gossips"), "convergence/discovery", "no two of the 4");
    assert!(
        failed(&textbook!(NoRepair, ViewOnly), "spreads-only-good-news")
            .contains(&"gossip".to_owned())
    );
}

#[test]
fn nodes_need_not_know_each_other_before_their_seed_starts() {
    let late = "nodes = 5\nfaults = [{ kind = 'join', at = '100s', nodes = [0] }]";
    let report = textbook!(NoRepair, JoinsByPing).sweep(late, 1, |sweep| sweep);
    assert!(report.failures.is_empty(), "{report}");
}

#[test]
fn a_node_that_never_joins_fails_even_if_it_promises_no_repair() {
    let quiet = "nodes = 3\nfaults = []";
    textbook!(NoRepair, ViewOnly).fails(quiet, Some("deaf"), "hygiene/join", "learnt of no member");
}

#[test]
fn helpers_are_distinct_live_members_other_than_the_target() {
    let crashes = "nodes = 7\nfaults = [{ kind = 'crash', at = '9s', nodes = [5] },
        { kind = 'crash', at = '40s', nodes = [6] }]";
    for bug in ["target-helps", "dead-help", "one-helper-thrice"] {
        textbook!().fails(crashes, Some(bug), "probe/helpers", "among its other live members");
    }
}

#[test]
fn a_ticked_node_whose_helpers_do_nothing_fails_on_its_views_alone() {
    for subject in [textbook!(ViewOnly, ShortTimeout), textbook!(ViewOnly, ShortWindow)] {
        subject.passes("cut-link", 10);
        for bug in ["never-asks", "never-relays"] {
            subject.fails("cut-link", Some(bug), "accuracy", "one of 3 distinct helpers");
        }
    }
}

#[test]
fn a_node_may_make_up_for_a_pause_before_its_first_probe() {
    let scenario = "nodes = 3\nduration = '40s'\n\
        faults = [{ kind = 'pause', at = '500ms', for = '20s', nodes = [1] }]";
    textbook!(CatchesUp).passes(scenario, 10);
}

/// The second ping need not carry the accusation, and its ack may come twice.
#[test]
fn the_ack_of_a_repeated_ping_need_not_refute_what_the_first_said() {
    let scenario = "nodes = 6\nduration = '200s'\nlatency = { min = '100ms', max = '200ms' }
        faults = [{ kind = 'loss', rate = '40%' },
        { kind = 'duplicate', rate = '100%', by = '50ms' }]";
    let report = textbook!(RepeatsPing).sweep(scenario, 10, |sweep| sweep);
    assert!(report.failures.is_empty(), "{report}");
}

#[test]
fn a_node_may_make_up_for_a_pause_under_a_new_identity() {
    let scenario = "nodes = 3\nduration = '90s'
        faults = [{ kind = 'pause', at = '10s', for = '40s', nodes = [1] }]";
    let report = textbook!(CatchesUp, DeadIsFinal, NoRepair).passes(scenario, 10);
    assert!(report.counters["renewal"] > 0);
}

#[test]
fn a_ping_that_is_repeated_after_a_pause_takes_no_turn_in_the_round() {
    let pause = |at| format!("{{ kind = 'pause', at = '{at}ms', for = '950ms', nodes = [1] }}");
    let pauses = Vec::from_iter((2_101..29_000).step_by(1_000).map(pause)).join(", ");
    let scenario = format!("nodes = 3\nduration = '30s'\nfaults = [{pauses}]");
    let report = textbook!(RepeatsPing, NoRepair).sweep(&scenario, 10, |sweep| sweep);
    assert!(report.failures.is_empty(), "{report}");
}

#[test]
fn a_node_with_no_tombstones_may_drop_a_member_and_hear_of_it_in_one_step() {
    textbook!(NoTombstones, NoRepair, ReadsOnTicks, ViewOnly).passes("swarm", 100);
    textbook!(NoTombstones, NoRepair, ReadsOnTicks, ViewOnly, DeadIsFinal).passes("swarm", 100);
}

#[test]
fn a_node_with_no_tombstones_may_hear_of_a_leave_and_of_the_leaver_in_one_step() {
    let scenario = "nodes = 2\nduration = '20s'\nfaults = [
        { kind = 'slow', at = '3s', nodes = [1], by = '1500ms' },
        { kind = 'leave', at = '9s', nodes = [1] },
    ]";
    textbook!(NoTombstones, NoRepair, ReadsOnTicks, ViewOnly, LeavesSlowly).passes(scenario, 200);
}

#[test]
fn a_node_with_no_tombstones_must_not_end_a_suspicion_in_alive() {
    let subject = textbook!(NoTombstones, NoRepair, ViewOnly);
    subject.fails("lossy-crash", Some("pardons"), "monotonic-view/order", "back to Alive");
}

#[test]
fn a_node_that_answers_pulls_at_once_may_still_keep_pings_for_its_ticks() {
    textbook!(ShortWindow, ReadsOnTicks, AnswersPullsAtOnce, ViewOnly).passes("cut-link", 20);
}

#[test]
fn a_node_that_answers_mostly_pulls_may_still_hear_of_suspects_on_its_ticks() {
    let subject =
        textbook!(NoTombstones, NoRepair, DeadIsFinal, ReadsOnTicks, AnswersPullsAtOnce, ViewOnly);
    subject.passes("swarm", 350);
}

#[test]
fn a_node_may_take_several_ticks_to_read_its_messages() {
    textbook!(ReadsOnTicks, ReadsFew, ViewOnly).passes("swarm", 100);
}

/// The last packet brings a suspicion, and arrives just before a round begins.
#[test]
fn a_late_packet_may_wait_for_a_tick_before_the_cluster_is_quiet() {
    let scenario = "nodes = 6\nduration = '12s'\nlatency = { min = '10ms', max = '10ms' }\nfaults = [
        { kind = 'drift', nodes = [0], rate = '101%' }, { kind = 'absent', nodes = [2] },
        { kind = 'burst', for = '900ms', nodes = [1] }, { kind = 'burst', at = '400ms', for = '1.1s' },
        { kind = 'burst', at = '2s', for = '900ms' }, { kind = 'burst', at = '10s', for = '1.3s' },
        { kind = 'delay', by = '17.558272s', packet = { from = 0, to = 5, nth = 12 } },
    ]";
    let seeds = Seeds::one(2_368).unwrap();
    let subject = textbook!(NoTombstones, NoRepair, ReadsOnTicks, ViewOnly);
    let report = subject.sweep(scenario, 1, |sweep| Sweep { seeds, ..sweep });
    assert_eq!(report.verdict, Verdict::Pass, "{report}");
}

#[test]
fn an_ack_of_another_ping_does_not_answer_a_probe() {
    textbook!().fails("swarm", Some("any-ack"), "probe/missed-suspicion", "with no ack");
}

/// With no header, an ack from a dead member's address may be that member's, or its successor's.
#[test]
fn a_node_may_take_an_ack_that_it_could_have_ignored() {
    let scenario = "nodes = 3\nlatency = { min = '10ms', max = '10ms' }\nfaults = [
        { kind = 'replace', at = '1s', for = '1s', nodes = [1] },
        { kind = 'cut', at = '6s', for = '20s', nodes = [2, 0] },
    ]";
    let report = textbook!(JoinsByPing, NoRepair, NoHeader).passes(scenario, 10);
    assert!(report.counters["crash-detected"] > 0);
}

/// It relays its own ack, whose header may be out of date by then.
#[test]
fn a_helper_may_ping_its_own_address() {
    let scenario = "nodes = 3\nduration = '60s'\nfaults = [
        { kind = 'delay', rate = '100%', by = '1s' },
        { kind = 'replace', at = '3s', nodes = [1] }, { kind = 'replace', at = '6s', nodes = [2] },
        { kind = 'replace', at = '9s', nodes = [1] }, { kind = 'replace', at = '12s', nodes = [2] },
    ]";
    textbook!(AnonymousPings, RelaysHeader, PingsItself).passes(scenario, 30);
}

#[test]
fn a_successor_must_not_keep_its_predecessor_alive() {
    let subject = textbook!(AnonymousPings, RelaysHeader);
    subject.fails("rolling-restart", Some("ack-by-number"), "completeness/alive", "has been gone");
}
