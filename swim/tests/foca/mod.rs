//! foca as a subject: it fails for its confirmed bugs, and for nothing else.

mod alone;

use std::path::Path;

use stepwell_core::report::Verdict;
use stepwell_core::sim::{Document, Reproduce, Seeds, Summary, Sweep};
use stepwell_swim::foca::simulation;

fn sweep(scenario: Document, seeds: u64) -> Summary {
    let all = Sweep::new(Seeds::new(0, seeds).unwrap());
    simulation().sweep(&Sweep { scenario, keep_going: true, shrink: false, ..all }).unwrap()
}

fn script(nodes: usize, settings: &str, faults: &str) -> Summary {
    let text = format!(
        "nodes = {nodes}\nlatency = {{ min = '10ms', max = '10ms' }}\n\
         settings = {{ {settings} }}\nfaults = [{faults}]"
    );
    sweep(Document::new("script", text), 1)
}

fn failed(report: &Summary) -> Vec<&str> {
    report.failures.iter().map(|failure| failure.rule.as_str()).collect()
}

#[test]
fn each_kept_repro_shows_its_bug() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/foca");
    let bugs = [
        ("refuted-yet-down", "justified-death/own-death", "no node has held it Dead"),
        ("timer-lost-on-renewal", "convergence/suspicion", "(live) Suspect"),
        ("heard-suspicion", "convergence/suspicion", "(live) Suspect"),
        ("foreign-forwarded-ack", "probe/missed-suspicion", "with no ack, so it should suspect it"),
    ];
    assert_eq!(folder.read_dir().unwrap().count(), bugs.len());
    for (name, rule, words) in bugs {
        let repro = Document::read(&folder.join(format!("{name}.toml"))).unwrap();
        let report = simulation().reproduce(&repro, &Reproduce::default()).unwrap();
        let failure = report.failures.iter().find(|failure| failure.rule == rule);
        assert!(failure.is_some_and(|failure| failure.message.contains(words)), "{name}");
    }
}

#[test]
fn a_swarm_passes_with_the_bugs_expected() {
    let expect = ["justified-death/own-death", "convergence/suspicion", "probe/missed-suspicion"];
    let all =
        Sweep { expect: expect.map(String::from).into(), ..Sweep::new(Seeds::new(0, 60).unwrap()) };
    let report = simulation().sweep(&all).unwrap();
    assert_eq!(report.verdict, Verdict::Pass, "{report}");
    for (name, coverage) in &report.properties {
        assert_eq!(coverage.exercised.seeds == 0, name == "lifeguard", "{name}");
    }
}

/// The benchmark's peers deliver 746 packets a seed.
#[test]
fn the_benchmark_does_the_work_of_its_peers() {
    let report = sweep(Document::scenario(simulation().catalog(), "lossy-crash").unwrap(), 20);
    assert!((710..780).contains(&(report.packets / 20)), "{}", report.packets);
    assert_eq!(report.counters["crash-detected"], 20);
}

#[test]
fn two_nodes_that_renew_at_once_rest_until_their_hosts_announce_them() {
    let report = script(2, "", "{ kind = 'burst', at = '900ms', for = '600ms' }");
    assert_eq!(
        (failed(&report), report.counters["renewal"]),
        (vec!["justified-death/own-death"], 2)
    );
    assert_eq!(report.properties["convergence"].exercised.seeds, 1);
}

#[test]
fn a_refutation_shows_even_with_no_member_left_to_tell() {
    let faults = "{ kind = 'absent', nodes = [2] }, { kind = 'burst', at = '900ms', for = '1.3s' }, \
                  { kind = 'leave', at = '2.4s', nodes = [0] }";
    let report = script(3, "periodic_gossip = false", faults);
    assert_eq!((failed(&report), report.counters["refuted"]), (vec![], 1));
}

#[test]
fn a_seed_that_all_have_forgotten_is_not_expected_back() {
    let faults = "{ kind = 'restart', at = '700ms', for = '1s', nodes = [0] }, \
                  { kind = 'restart', at = '0s', for = '1s', nodes = [2] }, \
                  { kind = 'deaf', at = '1s', for = '2s', nodes = [0] }, \
                  { kind = 'restart', at = '2s', for = '1ms', nodes = [1] }";
    let report = script(3, "", faults);
    assert_eq!(failed(&report), [""; 0]);
    assert_eq!(report.properties["convergence"].exercised.seeds, 1);
}
