//! The search, with each reduction on and off, against a naive one on random protocols.

use std::collections::BTreeSet;

use stepwell_core::explore::Search;
use stepwell_core::report::Verdict;
use stepwell_core::sim::{FaultKind, Nodes, Simulation};
use stepwell_core::{Cluster, Context, Node, NodeId, Time, TimerId};

use crate::naive::{Given, Model, NOTICE, rules, ticks};
use crate::{LOSSES, collecting};

#[derive(Clone, PartialEq, Eq, Hash)]
struct Random {
    seed: u64,
    value: u8,
    alarm: Option<TimerId>,
}

impl Random {
    fn handle(&mut self, given: Given, cx: &mut Context<Self>) {
        let rules = rules(self.seed, cx.id(), self.value, given);
        let rule = &rules[cx.rng().index(rules.len())];
        self.value = rule.next;
        rule.send.into_iter().for_each(|message| cx.broadcast(message));
        if rule.alarm.is_some() || given == Given::Alarm {
            let new = (rule.alarm == Some(true)).then(|| cx.after(Time::secs(1), Given::Alarm));
            std::mem::replace(&mut self.alarm, new).into_iter().for_each(|old| cx.cancel(old));
        }
    }
}

impl Node for Random {
    type Settings = u64;
    type Message = u8;
    type Timer = Given;
    type Event = ();

    fn start(&seed: &u64, cx: &mut Context<Self>) -> Self {
        Self { seed, value: 0, alarm: None }.restart(&seed, cx)
    }

    fn restart(self, &seed: &u64, cx: &mut Context<Self>) -> Self {
        if ticks(seed, cx.id()) {
            cx.every(Time::secs(1), Given::Tick);
        }
        let mut node = Self { alarm: None, ..self };
        node.handle(Given::Start, cx);
        node
    }

    fn receive(&mut self, _: NodeId, &message: &u8, cx: &mut Context<Self>) {
        self.handle(Given::Message(message), cx);
    }

    fn timer(&mut self, &given: &Given, cx: &mut Context<Self>) {
        self.handle(given, cx);
    }

    fn disconnected(&mut self, _: NodeId, cx: &mut Context<Self>) {
        self.handle(Given::Message(NOTICE), cx);
    }
}

/// Each seed's protocol, on each kind of network.
fn models(seeds: u64) -> impl Iterator<Item = Model> {
    let kinds = [(false, false), (true, false), (false, true)];
    (0..seeds).flat_map(move |seed| {
        kinds.into_iter().flat_map(move |(duplicating, ordered)| {
            [true, false].map(|lossy| Model {
                seed,
                lossy,
                duplicating,
                copying: false,
                ordered,
                crashes_inside: false,
                restarts: u32::from(seed % 5 == 0),
                in_flight: 2,
            })
        })
    })
}

fn protocol(model: Model) -> Simulation<Nodes<Random>> {
    let protocol = Simulation::new("random", move |setup| Cluster::new(model.seed, setup.nodes, 0))
        .without([FaultKind::Replace, FaultKind::Leave])
        .without(LOSSES.into_iter().filter(|_| !model.lossy))
        .without((!model.duplicating).then_some(FaultKind::Duplicate))
        .explorable();
    if model.ordered { protocol.ordered_links() } else { protocol }
}

/// A search with each combination of the reductions that apply to the model's network.
fn searches(model: Model) -> impl Iterator<Item = Search<'static>> {
    let all = [(false, false), (true, false), (false, true), (true, true)].into_iter();
    let loses = model.lossy && !model.ordered;
    let base = Search { in_flight: Some(model.in_flight), sampled_steps: 40, ..Search::nodes(2) };
    all.filter(move |&(losses, retries)| (loses || !losses) && !(model.ordered && retries)).map(
        move |(reduce_losses, reduce_retries)| {
            Search { reduce_losses, reduce_retries, ..base.clone() }.restarts(model.restarts)
        },
    )
}

fn values(cluster: &Cluster<Random>) -> Option<[u8; 2]> {
    Some([cluster.last(0)?.value, cluster.last(1)?.value])
}

#[test]
fn it_reaches_what_a_naive_search_reaches_and_by_paths_as_short() {
    for model in models(50) {
        let (states, cut) = model.reachable();
        let expected = BTreeSet::from_iter(states.keys().map(|state| state.values));
        let target = [model.seed as u8 % 3, model.seed as u8 / 3 % 3];
        let distances = states.iter().filter(|(state, _)| state.values == target).map(|it| it.1);
        let shortest = distances.min().map(|distance| distance + 2);
        for search in searches(model) {
            let case = (model, search.reduce_losses, search.reduce_retries);
            let (collector, seen) =
                collecting(protocol(model), |nodes| [nodes[0].value, nodes[1].value]);
            let explored = collector.search(&search).unwrap();
            let seen = seen.lock().unwrap();
            // Retries do not count towards the bound once they are taken at once.
            let may_reach_more = cut && search.reduce_retries;
            assert!(*seen == expected || may_reach_more && seen.is_superset(&expected), "{case:?}");
            // The search also keeps the id of the alarm that a crashed node had.
            if !search.reduce_losses && !search.reduce_retries && model.restarts == 0 {
                assert_eq!(explored.states, states.len() as u64, "{case:?}");
            }

            let Some(shortest) = shortest else { continue };
            let avoiding = protocol(model).invariant("avoids", move |cluster| {
                if values(cluster) == Some(target) { Err("it is there".into()) } else { Ok(()) }
            });
            let steps = avoiding.search(&search).unwrap().failures[0].steps.unwrap();
            // A loss, a break or a dropped packet is a step of the naive search, and none of a story.
            let is_exact = !cut && model.restarts == 0 && !(model.ordered && model.lossy);
            assert!(steps == shortest || steps < shortest && !is_exact, "{case:?}");
        }
    }
}

#[test]
fn eventually_fails_where_a_naive_search_finds_a_fair_run_without_it() {
    fn goal(values: [u8; 2]) -> bool {
        values[0] != 0 || values[1] == 2
    }
    let mut verdicts = [0, 0];
    for model in models(40) {
        // A set forgets how many copies must still arrive, which matters if none can be lost.
        let copying = model.duplicating && !model.lossy;
        let (duplicating, crashes_inside) =
            (model.duplicating && !copying, !model.lossy && !model.ordered);
        let (states, cut) = Model { copying, duplicating, crashes_inside, ..model }.reachable();
        let (starves, cut_later) = model.starves(states.into_keys().collect(), goal);
        let protocol = protocol(model).eventually("goal", Time::secs(1), |cluster| {
            if values(cluster).is_some_and(goal) { Ok(()) } else { Err("not yet".into()) }
        });
        // Where each packet must arrive, retries are steps in any case.
        for search in searches(model).filter(|it| model.lossy || !it.reduce_retries) {
            let fails = protocol.search(&search).unwrap().verdict == Verdict::Fail;
            // Unlimited copies are not bounded, so they can show a loop that the naive search cut off.
            let is_unbounded = model.duplicating || search.reduce_retries;
            assert!(
                fails == starves || fails && is_unbounded && (cut || cut_later),
                "{model:?} {} {}",
                search.reduce_losses,
                search.reduce_retries
            );
        }
        verdicts[usize::from(starves)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 25), "{verdicts:?}");
}
