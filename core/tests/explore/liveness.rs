//! What `eventually` means to a search, case by case.

use serde::{Deserialize, Serialize};
use stepwell_core::explore::{Explored, Search};
use stepwell_core::report::Verdict;
use stepwell_core::sim::{Document, FaultKind, Nodes, Reproduce, Simulation, simulate};
use stepwell_core::{Context, Model, Node, NodeId, Time};

use crate::LOSSES;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Graph {
    /// The values that can follow each value. The node picks one on each tick, and 0 is the goal.
    edges: Vec<Vec<usize>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Walker(Vec<Vec<usize>>, usize);

impl Node for Walker {
    type Settings = Graph;
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(graph: &Graph, cx: &mut Context<Self>) -> Self {
        cx.every(Time::secs(1), ());
        Self(graph.edges.clone(), 1)
    }

    fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {}

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        self.1 = cx.rng().pick(&self.0[self.1]);
    }
}

fn is_home(cluster: &Nodes<Walker>) -> Result<(), String> {
    let away = cluster.nodes().find(|(_, it)| it.1 != 0);
    away.map_or(Ok(()), |(_, it)| Err(format!("at {}", it.1)))
}

fn walking() -> Simulation<Nodes<Walker>> {
    simulate::<Walker>("walk").explorable().eventually("home", Time::secs(9), is_home)
}

fn graph(edges: &str) -> Search<'static> {
    let scenario = Document::new("graph", format!("[settings]\nedges = {edges}"));
    Search { scenario, ..Search::nodes(1) }
}

fn walk(edges: &str) -> Explored {
    walking().search(&graph(edges)).unwrap()
}

#[test]
fn a_cycle_that_avoids_the_goal_fails_with_its_loop() {
    let story = [
        "   1  node 0: start",
        "   2  node 0 timer: tick",
        "Then, with no more faults, this repeats for ever:",
        "   3  node 0 timer: tick",
        "   4  node 0 timer: tick",
        "After 4 steps, home failed:",
        "  it never comes to hold: at 2",
    ];
    assert_eq!(walk("[[0], [0, 2], [3], [2]]").failures[0].story, story);
    assert_eq!(walk("[[0], [2], [3], [0]]").verdict, Verdict::Pass);
}

#[test]
fn a_loop_that_a_draw_leads_out_of_ends() {
    let lucky = walk("[[0], [2], [3], [0, 2]]");
    assert_eq!(lucky.verdict, Verdict::Pass);
    let assumed = "for home, each outcome of a draw comes up in the end".to_owned();
    assert!(lucky.assumed.contains(&assumed));
    assert!(!walk("[[0], [2, 3], [3], [0]]").assumed.contains(&assumed));
    // The way out may lead to another loop.
    assert_eq!(walk("[[0], [2], [1, 3], [3, 4], [3]]").verdict, Verdict::Fail);
}

#[test]
fn the_repro_of_a_loop_passes_once_a_draw_leads_out_of_it() {
    let folder = tempfile::tempdir().unwrap();
    let search = Search { out: Some(folder.path().into()), ..graph("[[0], [1, 1]]") };
    let repro = walking().search(&search).unwrap().failures.remove(0).repro.unwrap();
    let text = std::fs::read_to_string(repro).unwrap();
    let replay = |text| {
        walking().reproduce_path(&Document::new("repro", text), &Reproduce::default()).unwrap()
    };
    assert_eq!(replay(text.replace("[1, 1]", "[1, 0]")).verdict, Verdict::Pass);
    assert_eq!(replay(text).verdict, Verdict::Fail);
}

#[test]
fn what_must_stay_fails_on_a_loop_that_leaves_it() {
    let protocol = simulate("walk").explorable().eventually_always("home", Time::secs(9), is_home);
    let (edges, folder) = ("[[2], [0], [0]]", tempfile::tempdir().unwrap());
    assert_eq!(walk(edges).verdict, Verdict::Pass);
    let search = Search { out: Some(folder.path().into()), ..graph(edges) };
    let failure = protocol.search(&search).unwrap().failures.remove(0);
    assert_eq!(failure.message, "it never holds for good: at 2");
    let repro = Document::read(failure.repro.as_ref().unwrap().as_ref()).unwrap();
    assert_eq!(protocol.reproduce_path(&repro, &Reproduce::default()).unwrap().failures, [failure]);
    protocol.explore(graph("[[0], [2], [0, 1]]"));
}

#[test]
fn nothing_is_judged_that_rests_on_leaving_the_bounds() {
    let not_judged = |edges| {
        let protocol = walking().bound("below 3", |walker| walker.1 < 3);
        protocol.explore(graph(edges)).properties["home"].not_judged.clone()
    };
    assert_eq!(not_judged("[[2], [0], [3], [3]]").unwrap(), "every fair run leaves the bounds");
    assert_eq!(not_judged("[[0], [0, 3], [3], [3]]"), None);
    let stuck = not_judged("[[0], [0, 2], [2, 3], [3]]").unwrap();
    assert!(stuck.contains("a draw that leaves the bounds"), "{stuck}");
    assert_eq!(not_judged("[[0], [0, 2], [0, 2, 3], [3]]"), None);
}

#[test]
fn a_path_that_joins_one_through_the_goal_still_fails() {
    assert_eq!(walk("[[3], [0, 2], [3], [3]]").verdict, Verdict::Fail);
}

/// Node 0 tells the others, once or again and again.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Teller(bool);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct Habits {
    #[serde(skip)]
    never_retries: bool,
}

impl Node for Teller {
    type Settings = Habits;
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start(habits: &Habits, cx: &mut Context<Self>) -> Self {
        if cx.id() == 0 {
            cx.broadcast(());
            if !habits.never_retries {
                cx.every(Time::secs(1), ());
            }
        }
        Self(cx.id() == 0)
    }

    fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {
        self.0 = true;
    }

    fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
        cx.send(1, ());
    }
}

fn telling() -> Simulation<Nodes<Teller>> {
    simulate::<Teller>("telling")
        .bug("once", |habits| habits.never_retries = true)
        .eventually("told", Time::secs(9), |cluster| {
            if cluster.nodes().all(|(_, it)| it.0) { Ok(()) } else { Err("not told".into()) }
        })
        .explorable()
}

#[test]
fn a_packet_that_is_sent_once_arrives_only_if_none_can_be_lost() {
    let once = Search { bug: Some("once"), ..Search::nodes(2) };
    for duplicates in [None, Some(FaultKind::Duplicate)] {
        let verdict = |protocol: Simulation<_>, search| {
            protocol.without(duplicates).search(search).unwrap().verdict
        };
        assert_eq!(verdict(telling(), &once), Verdict::Fail);
        assert_eq!(verdict(telling().without(LOSSES), &once), Verdict::Pass);
        telling().without(duplicates).explore(Search::nodes(2));
    }
}

#[test]
fn a_retry_needs_no_bound_where_each_packet_arrives() {
    for protocol in [telling().without(LOSSES), telling().ordered_links()] {
        let bounds = protocol.explore(Search::nodes(2)).bounds;
        assert_eq!(bounds.last().unwrap(), "a retry waits while 2 copies are in flight");
    }
}

#[test]
fn a_crash_can_fall_between_two_sends_of_a_step() {
    let all_or_none = || {
        let protocol = simulate::<Teller>("telling").without(LOSSES).explorable();
        let protocol = protocol.bug("once", |habits| habits.never_retries = true);
        protocol.eventually("all-or-none", Time::secs(9), |cluster| {
            let told = |node| cluster.observe(node).map(|it| it.0);
            if told(1).zip(told(2)) == Some((true, false)) {
                Err("only one".into())
            } else {
                Ok(())
            }
        })
    };
    let once = Search { bug: Some("once"), ..Search::nodes(3) };
    all_or_none().explore(once.clone());
    let story =
        all_or_none().search(&Search { crashes: 1, ..once }).unwrap().failures.remove(0).story;
    assert!(story.iter().any(|line| line.contains("lost on its way to 2 (crash)")), "{story:#?}");
}

#[test]
fn a_node_stays_down_only_if_the_protocol_admits_that() {
    let verdict = |without: &[FaultKind]| {
        let protocol = simulate::<Teller>("telling").without(without.iter().copied()).explorable();
        let protocol = protocol.eventually("all-up", Time::secs(9), |cluster| {
            if cluster.nodes().count() == 2 { Ok(()) } else { Err("one is down".into()) }
        });
        protocol.search(&Search::nodes(2).restarts(1)).unwrap().verdict
    };
    assert_eq!(verdict(&[FaultKind::Leave]), Verdict::Fail);
    assert_eq!(verdict(&[FaultKind::Leave, FaultKind::Crash]), Verdict::Pass);
}

#[test]
fn the_repro_of_a_loop_passes_once_the_loop_is_no_longer_fair() {
    let folder = tempfile::tempdir().unwrap();
    let search = Search { bug: Some("once"), out: Some(folder.path().into()), ..Search::nodes(2) };
    let found = telling().search(&search).unwrap().failures.remove(0);
    assert!(found.story.iter().any(|line| line.contains("lost on its way to 1")), "{found:?}");
    let repro = Document::read(found.repro.as_ref().unwrap().as_ref()).unwrap();
    let replay = |without_bug| {
        telling()
            .reproduce_path(&repro, &Reproduce { without_bug, ..Reproduce::default() })
            .unwrap()
    };
    assert_eq!(replay(false).failures, [found]);
    assert_eq!(replay(true).verdict, Verdict::Pass);
}
