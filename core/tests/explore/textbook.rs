//! Models whose counts of states other checkers agree on.

use std::num::NonZeroUsize;

use serde_json::json;
use stepwell_core::explore::Search;
use stepwell_core::report::Verdict;
use stepwell_core::sim::{Nodes, Simulation, simulate};
use stepwell_core::{Context, Node, NodeId, Time};

use crate::{LOSSES, collecting};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Phase {
    #[default]
    Working,
    Prepared,
    Committed,
    Aborted,
}

/// Two-phase commit. Node 0 coordinates the others.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Commit {
    phase: Phase,
    has_prepared: bool,
    /// A bit for each manager that the coordinator knows to be prepared.
    noted: u32,
}

impl Node for Commit {
    type Settings = ();
    type Message = Phase;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        cx.every(Time::secs(1), ());
        Self::default()
    }

    fn receive(&mut self, from: NodeId, message: &Phase, _: &mut Context<Self>) {
        match (message, self.phase) {
            (Phase::Prepared, Phase::Working) => self.noted |= 1 << from,
            (Phase::Prepared, _) => {}
            (&decision, _) => self.phase = decision,
        }
    }

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        if self.phase != Phase::Working {
            return;
        }
        let all_prepared = self.noted.count_ones() as usize == cx.nodes() - 1;
        match (cx.id(), cx.rng().one_in(2)) {
            (0, aborts) => {
                self.phase =
                    if all_prepared && !aborts { Phase::Committed } else { Phase::Aborted };
                cx.broadcast(self.phase);
            }
            (_, true) => self.phase = Phase::Aborted,
            (_, false) => {
                (self.phase, self.has_prepared) = (Phase::Prepared, true);
                cx.send(0, Phase::Prepared);
            }
        }
    }
}

fn commit() -> Simulation<Nodes<Commit>> {
    simulate::<Commit>("commit").explorable().invariant("consistent", |cluster| {
        let any = |phase| cluster.nodes().any(|(_, node)| node.phase == phase);
        if any(Phase::Committed) && any(Phase::Aborted) { Err("both".into()) } else { Ok(()) }
    })
}

#[test]
fn two_phase_commit_has_the_known_counts() {
    for (managers, states) in [(3, 288), (5, 8_832), (7, 296_448)] {
        let explored = commit().explore(Search::nodes(managers + 1));
        assert_eq!(explored.states, states);
        assert!(managers < 7 || explored.missed_state_one_in > Some(200_000_000));
    }
}

#[test]
fn two_phase_commit_has_the_known_counts_up_to_symmetry() {
    for (managers, classes) in [(3, 80), (5, 314)] {
        let (protocol, seen) = collecting(commit(), |nodes| {
            let manager =
                |id: usize| (nodes[id].phase, nodes[id].has_prepared, nodes[0].noted >> id & 1);
            let mut managers = Vec::from_iter((1..nodes.len()).map(manager));
            managers.sort();
            (nodes[0].phase, managers)
        });
        protocol.explore(Search::nodes(managers + 1));
        assert_eq!(seen.lock().unwrap().len(), classes);
    }
}

#[test]
fn the_number_of_threads_changes_no_report() {
    let protocol = commit().invariant("somebody-waits", |cluster| {
        let done =
            cluster.nodes().filter(|(_, node)| node.phase == Phase::Aborted && node.has_prepared);
        if done.count() >= 3 { Err("three have aborted".into()) } else { Ok(()) }
    });
    for (max_states, verdict) in [(None, Verdict::Fail), (Some(9_000), Verdict::Unfinished)] {
        let search =
            |jobs| Search { jobs: NonZeroUsize::new(jobs), max_states, ..Search::nodes(8) };
        let [one, two, five] = [1, 2, 5].map(|jobs| protocol.search(&search(jobs)).unwrap());
        assert!(one.verdict == verdict && one.states >= 9_000, "{one:?}");
        assert!(one == two && one == five);
    }
}

#[test]
fn a_limit_leaves_a_search_unfinished() {
    let stop = |search: Search| {
        let explored = commit().search(&search).unwrap();
        (explored.verdict, json!(explored)["stopped"].take())
    };
    let unfinished = |limit: &str| (Verdict::Unfinished, json!(limit));
    assert_eq!(
        stop(Search { max_states: Some(288), ..Search::nodes(4) }),
        (Verdict::Pass, json!(null))
    );
    assert_eq!(stop(Search { max_states: Some(287), ..Search::nodes(4) }), unfinished("states"));
    assert_eq!(stop(Search { max_memory: 1 << 20, ..Search::nodes(8) }), unfinished("memory"));
    let interrupt = Some(&true.into());
    assert_eq!(stop(Search { interrupt, ..Search::nodes(4) }), unfinished("interrupted"));
}

/// Node 0 sends pings, and node 1 pongs.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Counter(u32);

impl Node for Counter {
    type Settings = ();
    type Message = u32;
    type Timer = ();
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        if cx.id() == 0 {
            cx.send(1, 0);
        }
        Self(0)
    }

    fn receive(&mut self, from: NodeId, &value: &u32, cx: &mut Context<Self>) {
        if value == self.0 {
            self.0 += 1;
            cx.send(from, value + from as u32);
        }
    }

    fn timer(&mut self, _: &(), _: &mut Context<Self>) {}
}

#[test]
fn ping_pong_has_the_known_counts() {
    let up_to =
        |most| simulate::<Counter>("ping-pong").bound("a low count", move |it| it.0 <= most);
    let unreduced = || Search { reduce_losses: false, reduce_retries: false, ..Search::nodes(2) };
    assert_eq!(up_to(5).without(LOSSES).explore(unreduced()).states, 11);
    assert_eq!(up_to(1).explore(unreduced()).states, 14);
    assert_eq!(up_to(5).explore(unreduced()).states, 4_094);
    let reduced = up_to(5).explore(Search::nodes(2));
    assert_eq!((reduced.states, reduced.cut, &*reduced.bounds[2]), (11, true, "a low count"));
    assert_eq!(up_to(0).search(&Search::nodes(2)).unwrap().verdict, Verdict::Unfinished);
}
