//! Correct subjects pass, whatever they show and declare.

use stepwell_core::sim::{FaultKind, Summary};

use super::our_node;
use super::variant::variant;

fn exercised(report: &Summary) -> usize {
    let own = report.properties.iter().filter(|(name, _)| *name != stepwell_core::sim::DETERMINISM);
    own.filter(|(_, coverage)| coverage.exercised.seeds > 0).count()
}

#[test]
fn our_node_passes_the_default_sweep() {
    our_node().passes("swarm", 200);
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
        let report = our_node().passes(scenario, 10);
        assert!(report.counters[counter] >= least, "{scenario}: {:?}", report.counters);
    }
    assert!(our_node().passes("slow-members", 1).counters["false-suspicion"] > 0);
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
        let report = our_node().passes(&scenario, 1);
        assert_eq!(report.properties["convergence"].exercised.seeds, 1);
        report.counters["healed-partition"]
    };
    assert_eq!(["1m", "2h"].map(healed), [1, 0]);
}

#[test]
fn a_node_whose_incarnations_run_out_renews_its_identity() {
    let report = our_node().passes("settings = { first_incarnation = 4294967294 }", 60);
    assert!(report.counters["renewal"] > 0);
}

#[test]
fn liveness_is_not_exercised_while_loss_goes_on() {
    let report = our_node().passes("lossy-crash", 3);
    assert_eq!(
        ["accuracy", "convergence"].map(|name| report.properties[name].exercised.seeds),
        [0, 0]
    );
}

#[test]
fn a_node_that_is_ticked_periodically_exercises_all_twelve_properties() {
    assert_eq!(exercised(&variant!(Ticked).passes("swarm", 40)), 12);
}

#[test]
fn a_view_alone_gets_the_properties_on_views() {
    let report = variant!(ViewOnly).passes("swarm", 20);
    let unseen = report.properties.iter().filter(|(_, it)| it.exercised.seeds == 0);
    let unseen = Vec::from_iter(unseen.map(|(name, _)| name.as_str()));
    assert_eq!(unseen, ["justified-incarnation", "lifeguard", "merge", "probe"]);
}

#[test]
fn a_final_dead_passes_only_if_it_is_declared() {
    let report = variant!(FinalDead).passes("swarm", 40);
    assert!(report.counters["false-death"] > 0 && exercised(&report) == 12);
    assert_eq!(report.faults_left_out, [FaultKind::Restart]);
    let report = variant!(FinalDead).passes("split-brain", 2);
    assert_eq!(report.properties["convergence"].exercised.seeds, 0);
    variant!(UndeclaredFinalDead).fails("split-brain", None, "merge/pull", "asked for its state");
}

#[test]
fn a_takeover_of_an_address_passes_only_if_it_is_declared() {
    variant!(Takeover).passes("rolling-restart", 5);
    let undeclared = variant!(UndeclaredTakeover);
    undeclared.fails("rolling-restart", None, "monotonic-view/removal", "forgets 2");
}

#[test]
fn a_view_without_tombstones_shows_a_death_as_a_removal() {
    let report = variant!(LiveOnly).passes("lossy-crash", 3);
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
    let bug = Some("accuser-only-timer");
    let crash = |change| {
        format!(
            "nodes = 3\nsettings = {{ change = '{change}' }}
            faults = [{{ kind = 'crash', at = '9s', nodes = [2] }}]"
        )
    };
    let asks = variant!(AsksToProbeSuspects);
    asks.fails(&crash("AsksToProbeSuspects"), bug, "probe/suspects", "left it out of");
    let report = variant!(Plain).sweep(&crash("Plain"), 5, |sweep| Sweep { bug, ..sweep });
    assert!(report.failures.is_empty(), "{report}");
}

#[test]
fn an_unknown_style_rule_is_refused() {
    variant!(MisspellsRule).fails("quiet", None, "hygiene/panic", "\"gosip\" is no style rule");
}
