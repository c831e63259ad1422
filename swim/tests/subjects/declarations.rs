//! Correct subjects pass, whatever they show and declare.

use stepwell_core::Time;
use stepwell_core::sim::{FaultKind, Summary};
use stepwell_swim::{Bounds, Exposes, Message, Record, SimulatedSwim, State, Style, Swim, Update};

use super::variant::{Id, Quirk, Screened, Variant, ViewOnly};
use super::{fails, passes};

fn excluded(report: &Summary) -> Vec<&str> {
    let excluded = report.properties.iter().filter(|(_, coverage)| coverage.excluded.is_some());
    excluded.map(|(name, _)| name.as_str()).collect()
}

fn exercised(report: &Summary) -> usize {
    let own = report.properties.iter().filter(|(name, _)| *name != stepwell_core::sim::DETERMINISM);
    own.filter(|(_, coverage)| coverage.exercised.seeds > 0).count()
}

#[test]
fn our_node_passes_each_built_in_scenario_for_the_reason_that_it_gives() {
    for (scenario, counter, least) in [
        ("lossy-crash", "crash-detected", 10),
        ("split-brain", "healed-partition", 10),
        ("cut-link", "indirect-ack", 100),
        ("rolling-restart", "confirmation", 10),
        ("quiet", "probes", 100),
    ] {
        let report = passes::<SimulatedSwim>(scenario, 10);
        assert!(report.counters[counter] >= least, "{scenario}: {:?}", report.counters);
    }
    assert!(passes::<SimulatedSwim>("slow-members", 1).counters["false-suspicion"] > 0);
}

#[test]
fn sides_that_have_forgotten_each_other_have_not_healed() {
    // The only seed is gone, so nothing but a tombstone leads from one side to the other.
    let healed = |lasts| {
        let scenario = format!(
            "nodes = 5\nsettings = {{}}\nfaults = [
                {{ kind = 'crash', at = '10s', nodes = [0] }},
                {{ kind = 'partition', at = '20s', nodes = [3, 4], for = '{lasts}' }},
            ]"
        );
        let report = passes::<SimulatedSwim>(&scenario, 1);
        assert_eq!(report.properties["convergence"].exercised.seeds, 1);
        report.counters["healed-partition"]
    };
    assert_eq!(["1m", "2h"].map(healed), [1, 0]);
}

#[test]
fn a_node_whose_incarnations_run_out_renews_its_identity() {
    let report = passes::<SimulatedSwim>("settings = { first_incarnation = 4294967294 }", 60);
    assert!(report.counters["renewal"] > 0);
}

#[test]
fn liveness_is_not_exercised_while_loss_goes_on() {
    let report = passes::<SimulatedSwim>("lossy-crash", 3);
    assert_eq!(
        ["accuracy", "convergence"].map(|name| report.properties[name].exercised.seeds),
        [0, 0]
    );
}

#[test]
fn a_node_that_is_ticked_periodically_exercises_all_twelve_properties() {
    struct Ticked;
    impl Quirk for Ticked {}
    let report = passes::<Variant<Ticked>>("swarm", 40);
    assert_eq!((exercised(&report), excluded(&report)), (12, vec![]));
}

#[test]
fn a_view_alone_gets_the_properties_on_views() {
    let report = passes::<ViewOnly>("swarm", 12);
    let rest = ["gossip", "justified-incarnation", "lifeguard", "merge", "probe"];
    assert_eq!((exercised(&report), excluded(&report)), (7, rest.to_vec()));
    assert_eq!(report.faults_left_out, [FaultKind::Leave]);
}

/// Dead is final, the dead are not heard, and a node that is told of its death exits.
struct Final<const DECLARED: bool>;

impl<const DECLARED: bool> Quirk for Final<DECLARED> {
    const STYLE: &[&str] = if DECLARED { &["gossip", "lifeguard"] } else { Style::ALL };
    const WITHOUT: &[FaultKind] = &[FaultKind::Restart];

    fn screen(node: &Swim<u16>, message: &mut Message<u16>) -> Screened {
        let held = |id: Id| node.view().find(|(member, _)| *member == id).map(|(_, record)| record);
        let is_dead = |id| held(id).is_some_and(|record| !record.is_live());
        let mut news = message.accusation.iter().chain(&message.updates);
        if is_dead(message.from) {
            return Screened::Drop;
        }
        if news.any(|news| news.member == node.identity() && news.state == State::Dead) {
            return Screened::Exit;
        }
        message.updates.retain(|update| !is_dead(update.member));
        for dead in message.updates.iter_mut().filter(|update| update.state == State::Dead) {
            dead.incarnation =
                dead.incarnation.max(held(dead.member).map_or(0, |held| held.incarnation));
        }
        Screened::Deliver
    }

    fn adjust(bounds: &mut Bounds) {
        (bounds.dead_is_final, bounds.heals_partitions) = (DECLARED, false);
    }
}

#[test]
fn a_final_dead_passes_only_if_it_is_declared() {
    let report = passes::<Variant<Final<true>>>("swarm", 40);
    assert!(report.counters["false-death"] > 0 && exercised(&report) == 12);
    assert_eq!(report.faults_left_out, [FaultKind::Restart]);
    let report = passes::<Variant<Final<true>>>("split-brain", 2);
    assert_eq!(report.properties["convergence"].exercised.seeds, 0);
    fails::<Variant<Final<false>>>("split-brain", None, "merge/pull", "was asked for its state");
}

/// Its view has only the newest identity at each address.
struct Takeover<const DECLARED: bool>;

impl<const DECLARED: bool> Quirk for Takeover<DECLARED> {
    const EXPOSES: Exposes = Exposes { incarnation: true, ..Exposes::VIEW };

    fn screen(node: &Swim<u16>, message: &mut Message<u16>) -> Screened {
        let displaced = node
            .view()
            .filter(|&(member, record)| record.is_live() && !Self::shows(node, member, record));
        let dead = |(member, record): (Id, Record)| {
            Update::new(member, Record { state: State::Dead, ..record })
        };
        message.updates.extend(displaced.map(dead));
        Screened::Deliver
    }

    fn shows(node: &Swim<u16>, member: Id, _: Record) -> bool {
        !node.view().any(|(other, _)| other.address == member.address && other > member)
    }

    fn adjust(bounds: &mut Bounds) {
        (bounds.takes_over_addresses, bounds.repair_interval) = (DECLARED, None);
    }
}

#[test]
fn a_takeover_of_an_address_passes_only_if_it_is_declared() {
    passes::<Variant<Takeover<true>>>("rolling-restart", 5);
    fails::<Variant<Takeover<false>>>(
        "rolling-restart",
        None,
        "monotonic-view/removal",
        "forgets 2",
    );
}

#[test]
fn a_view_without_tombstones_shows_a_death_as_a_removal() {
    struct LiveOnly;
    impl Quirk for LiveOnly {
        const EXPOSES: Exposes = Exposes::VIEW;

        fn shows(_: &Swim<u16>, _: Id, record: Record) -> bool {
            record.is_live()
        }

        fn adjust(bounds: &mut Bounds) {
            bounds.tombstone_lifetime = Some(Time::ZERO);
        }
    }
    let report = passes::<Variant<LiveOnly>>("lossy-crash", 3);
    assert_eq!(
        (report.counters["crash-detected"], report.properties["justified-death"].exercised.seeds),
        (3, 3)
    );
}

/// The planted bug leaves suspects unprobed, and times only its own suspicions.
#[cfg(feature = "bugs")]
#[test]
fn leaving_suspects_unprobed_breaks_only_a_style_rule() {
    use stepwell_core::sim::Sweep;
    struct Unprobed<const ASKED: bool>;
    impl<const ASKED: bool> Quirk for Unprobed<ASKED> {
        const STYLE: &[&str] = if ASKED { &["probe/suspects"] } else { &[] };
    }
    let bug = Some("accuser-only-timer");
    let crash = "nodes = 3\nsettings = {}\nfaults = [{ kind = 'crash', at = '9s', nodes = [2] }]";
    fails::<Variant<Unprobed<true>>>(crash, bug, "probe/suspects", "left it out of");
    let report = super::sweep::<Variant<Unprobed<false>>>(crash, 5, |sweep| Sweep { bug, ..sweep });
    assert!(report.failures.is_empty(), "{report}");
}

#[test]
#[should_panic(expected = "is no style rule")]
fn an_unknown_style_rule_is_refused() {
    struct Misspelt;
    impl Quirk for Misspelt {
        const STYLE: &[&str] = &["gosip"];
    }
    passes::<Variant<Misspelt>>("quiet", 1);
}
