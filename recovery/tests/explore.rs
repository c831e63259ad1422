//! Every order of a recovery, against the counts of independent checkers.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use stepwell_core::explore::Search;
use stepwell_core::sim::{Document, Nodes, Simulation, Test};
use stepwell_core::{Cluster, NodeId};
use stepwell_recovery::{Phase, RecoveryNode, recovery};

/// A node's two phases, whose gossip it stored, its voters, its choice, and whether it opened and
/// whether by quorum.
type View = (Phase, Phase, u8, u8, Option<NodeId>, Option<bool>);
type Views = Arc<Mutex<BTreeSet<Vec<View>>>>;

fn collecting() -> (Simulation<Nodes<RecoveryNode>>, Views) {
    let seen = Views::default();
    let shared = Arc::clone(&seen);
    let collect = move |cluster: &Cluster<RecoveryNode>| {
        let view = |id| {
            let node = cluster.last(id)?;
            let stored = (0..cluster.size()).filter(|&it| node.gossip(it).is_some());
            let (stored, voters) =
                (stored.map(|it| 1 << it).sum(), node.voters().map(|it| 1 << it).sum());
            let by_quorum =
                node.open_kind().map(|kind| kind == stepwell_recovery::OpenKind::Quorum);
            Some((node.phase(), node.timeout_phase(), stored, voters, node.chosen(), by_quorum))
        };
        shared.lock().unwrap().extend((0..cluster.size()).map(view).collect::<Option<_>>());
        Ok(())
    };
    (recovery().invariant("collected", collect), seen)
}

/// Returns the combinations of node states.
fn has_counts(nodes: usize, counts: (usize, usize, u64)) -> BTreeSet<Vec<View>> {
    let (protocol, seen) = collecting();
    let states = protocol.explore(Search::nodes(nodes)).states;
    let seen = std::mem::take(&mut *seen.lock().unwrap());
    let forked = seen.iter().filter(|nodes| nodes.iter().filter(|it| it.5.is_some()).count() > 1);
    assert_eq!((seen.len(), forked.count(), states), counts);
    seen
}

#[test]
fn one_and_two_nodes_have_the_known_counts() {
    has_counts(1, (7, 0, 7));
    has_counts(2, (466, 16, 490));
}

#[test]
fn three_nodes_have_the_known_counts_and_all_that_a_sweep_reaches() {
    let searched = has_counts(3, (185_046, 31_086, 228_078));
    let (protocol, swept) = collecting();
    let scenario =
        "nodes = 3\n[settings]\ntimeout = \"150ms\"\ntxids = [\"9.99\", \"10.1\", \"10.2\"]";
    Test::new(&protocol).scenario(scenario).seeds(0..500).run();
    let swept = swept.lock().unwrap();
    assert!(swept.len() > 1_000 && swept.is_subset(&searched), "{}", swept.len());
}

fn without_timeouts() -> Search<'static> {
    let scenario = Document::scenario(recovery().catalog(), "no-timeouts").unwrap();
    Search { scenario, ..Search::default() }
}

#[test]
fn without_timeouts_one_opens_and_the_rest_join() {
    let explored = recovery().explore(without_timeouts());
    let status = explored.properties["one-opens-rest-join"].status;
    assert_eq!(status, stepwell_core::report::PropertyStatus::Held);
}

#[cfg(feature = "bugs")]
#[test]
fn three_nodes_show_each_planted_bug_and_its_repro_fails_only_with_it() {
    use stepwell_core::report::Verdict;
    use stepwell_core::sim::Reproduce;

    let (protocol, folder) = (recovery(), tempfile::tempdir().unwrap());
    for &bug in &protocol.catalog().bugs {
        let search =
            if bug == "short-announcement" { without_timeouts() } else { Search::nodes(3) };
        let search = Search { bug: Some(bug), out: Some(folder.path().into()), ..search };
        let mut explored = protocol.search(&search).unwrap();
        let found = explored.failures.pop().expect(bug);
        let repro = Document::read(found.repro.as_ref().unwrap().as_ref()).unwrap();
        let replay = |without_bug| {
            protocol
                .reproduce_path(&repro, &Reproduce { without_bug, ..Reproduce::default() })
                .unwrap()
        };
        assert_eq!(explored.warnings, [""; 0], "{bug}");
        assert!(replay(false).failures.contains(&found), "{bug}");
        assert_eq!(replay(true).verdict, Verdict::Pass, "{bug}");
    }
}
