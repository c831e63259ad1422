//! A repro passes only if no path within its bounds fails.

use stepwell_core::explore::{Explored, Search};
use stepwell_core::report::Verdict;
use stepwell_core::sim::{Document, Nodes, Reproduce, Simulation};
use stepwell_core::{Cluster, Context, Node, NodeId, Time};

/// A version of the node's code: the name of its timer, and after how many ticks and restarts it
/// goes wrong.
type Version = (u8, u32, u32);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Ticker {
    ticks: u32,
    life: u32,
}

impl Node for Ticker {
    type Settings = Option<u8>;
    type Message = ();
    type Timer = Option<u8>;
    type Event = ();

    fn start(&timer: &Option<u8>, cx: &mut Context<Self>) -> Self {
        cx.every(Time::secs(1), timer);
        Self { ticks: 0, life: cx.life() }
    }

    fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {}

    fn timer(&mut self, _: &Option<u8>, _: &mut Context<Self>) {
        self.ticks = (self.ticks + 1).min(5);
    }
}

fn ticker((timer, ticks, life): Version) -> Simulation<Nodes<Ticker>> {
    Simulation::new("ticker", move |setup| Cluster::<Ticker>::new(Some(timer), setup.nodes, 0))
        .invariant("right", move |cluster| {
            let wrong = cluster.nodes().find(|(_, it)| it.ticks == ticks && it.life >= life);
            wrong.map_or(Ok(()), |_| Err("wrong".to_owned()))
        })
        .explorable()
}

/// Replays, on a later version, the repro of one that goes wrong after two ticks.
fn replay(search: Search, later: Version) -> Explored {
    let folder = tempfile::tempdir().unwrap();
    let search = Search { out: Some(folder.path().into()), ..search };
    let found = ticker((0, 2, 0)).search(&search).unwrap().failures.remove(0);
    let repro = Document::read(found.repro.unwrap().as_ref()).unwrap();
    ticker(later).reproduce_path(&repro, &Reproduce::default()).unwrap()
}

#[test]
fn a_failure_that_has_only_moved_still_fails() {
    let (renamed, later, after_a_restart) = ((1, 2, 0), (0, 3, 0), (0, 2, 1));
    for (version, steps) in [(renamed, 3), (later, 4), (after_a_restart, 5)] {
        let explored = replay(Search::nodes(1).restarts(1), version);
        assert_eq!(explored.failures[0].steps, Some(steps), "{version:?}");
        assert!(explored.report(|_| None).text().contains("every order was searched again"));
    }
}

#[test]
fn a_fix_passes_only_if_the_search_is_complete() {
    let fixed = (1, 9, 0);
    let explored = replay(Search::nodes(1), fixed);
    assert_eq!((explored.verdict, explored.states), (Verdict::Pass, 6));
    let limited = Search { max_states: Some(4), ..Search::nodes(1) };
    assert_eq!(replay(limited, fixed).verdict, Verdict::Unfinished);
}

#[test]
fn nodes_that_never_hear_of_each_other_do_not_pass() {
    let explored = ticker((0, 9, 0)).draw(|_, _| Some(1)).search(&Search::nodes(2)).unwrap();
    let report = explored.report(|_| None).text();
    assert_eq!(explored.verdict, Verdict::Unfinished);
    assert!(report.contains("a packet from another") && report.contains("settings are not drawn"));
}
