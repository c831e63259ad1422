//! An independent SWIM passes in each usual style, and its bugs still fail.

use stepwell_core::Time;
use stepwell_swim::{Exposes, Habits};

use super::textbook::{Style, Textbook};
use super::{fails, passes};

/// `STYLE_SEEDS` asks for a longer test.
#[track_caller]
fn swarm<S: Style>() {
    let seeds = std::env::var("STYLE_SEEDS").map_or(40, |seeds| seeds.parse().unwrap());
    passes::<Textbook<S>>("swarm", seeds);
}

macro_rules! style {
    ($name:ident $(, $key:ident: $type:ty = $value:expr)*) => {
        struct $name;
        impl Style for $name {
            $(const $key: $type = $value;)*
        }
    };
}

const UNREPAIRED: Habits = Habits { repairs: false, ..Habits::DEFAULT };

#[test]
fn a_node_may_leave_at_its_incarnation_and_answer_a_request_about_itself() {
    style!(Plain);
    swarm::<Plain>();
    let leave = "nodes = 3\nfaults = [{ kind = 'leave', at = '9s', nodes = [2] }]";
    passes::<Textbook<Plain>>(leave, 3);
    passes::<Textbook<Plain>>("rolling-restart", 5);
}

#[test]
fn a_node_may_go_on_working_while_it_leaves_but_not_for_ever() {
    style!(Lingering, LINGERS: Time = Time::secs(3));
    style!(Staying, LINGERS: Time = Time::secs(9_999));
    swarm::<Lingering>();
    let leave = "nodes = 2\nfaults = [{ kind = 'leave', at = '0s', nodes = [1] }]";
    fails::<Textbook<Staying>>(leave, None, "hygiene", "has not stopped");
}

#[test]
fn a_node_may_go_on_with_its_probe_after_a_renewal() {
    style!(Renewing, HABITS: Habits = Habits { dead_is_final: true, fresh_identity: true, ..UNREPAIRED });
    swarm::<Renewing>();
}

#[test]
fn a_node_may_keep_no_tombstones_whatever_it_exposes() {
    style!(Seen, TOMBSTONES: bool = false, HABITS: Habits = UNREPAIRED, EXPOSES: Exposes = Exposes::VIEW);
    style!(Decoded, TOMBSTONES: bool = false, HABITS: Habits = UNREPAIRED);
    swarm::<Seen>();
    swarm::<Decoded>();
}

#[test]
fn a_node_may_doubt_what_it_hears() {
    const DOUBTS: Habits =
        Habits { suspects_only_the_alive: true, doubts_deaths_in_states: true, ..Habits::DEFAULT };
    style!(Doubting, HABITS: Habits = DOUBTS);
    swarm::<Doubting>();
}

#[test]
fn a_node_may_probe_at_random() {
    style!(Random, HABITS: Habits = Habits { probes_in_turn: false, ..Habits::DEFAULT });
    swarm::<Random>();
}

#[test]
fn a_node_with_no_header_must_gossip_its_refutation() {
    style!(Headless, HEADER: bool = false);
    style!(Silent, HEADER: bool = false, BUG: &str = "silent-refutation");
    swarm::<Headless>();
    fails::<Textbook<Silent>>("lossy", None, "gossip", "");
}

#[test]
fn a_node_that_never_joins_fails_even_if_it_promises_no_repair() {
    style!(Deaf, BUG: &str = "deaf", HABITS: Habits = UNREPAIRED, EXPOSES: Exposes = Exposes::VIEW);
    fails::<Textbook<Deaf>>("swarm", None, "hygiene", "has learnt of no member");
}

#[test]
fn a_target_is_no_helper_although_identities_give_no_address() {
    style!(Confused, BUG: &str = "target-helps");
    fails::<Textbook<Confused>>("lossy", None, "probe", "other than that");
}
