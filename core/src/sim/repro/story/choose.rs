//! Chooses the steps that a story tells.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{narrate, weight};
use crate::distinct::distinct;
use crate::run::{RecordedStep, Run, StepKind, Violation};
use crate::text::list;
use crate::{NodeId, Time};

/// How many steps a story aims at, and how many it adds at least to those that it must have.
const STEPS: usize = 20;
const CONTEXT: usize = 8;
/// A run that fits is told whole. So is one of this many with no event to show which steps matter.
const WHOLE_WITHOUT_EVENTS: usize = 30;
/// The most steps that it must have of each sort.
const EVIDENCE: usize = 16;
const FAULTS: usize = 10;
const EXCHANGES: usize = 6;
const NODES: usize = 4;
/// The most steps that it tells because a number falls in them.
const FALLS: usize = 4;
/// The most steps that it tells because they repeat a packet of another.
const REPEATS: usize = 2;
/// The most steps that it tells because a crash found their writes not synced.
const WRITES: usize = 3;
/// A sort of step is rare if no more than one in so many is of it.
const RARE: usize = 100;

/// What a violation rests on.
pub(super) struct CausalSlice<'a> {
    run: &'a Run,
    violation: &'a Violation,
    /// Up to the violation.
    steps: &'a [RecordedStep],
    /// The step that broke the rule. There is none if a deadline passed.
    culprit: Option<usize>,
    /// Those that the check or its message names.
    nodes: Vec<NodeId>,
    /// With the culprit.
    evidence: BTreeSet<usize>,
    round: Time,
    latency: Time,
}

impl<'a> CausalSlice<'a> {
    pub(super) fn new(run: &'a Run, violation: &'a Violation, round: Time, latency: Time) -> Self {
        let mut steps = &run.steps[..violation.step.map_or(0, |last| last + 1)];
        let cited = distinct(violation.evidence.iter().copied().filter(|&at| at < steps.len()));
        let is_culprit = |&at: &usize| steps[at].time == violation.time && steps[at].node.is_some();
        let mut culprit = violation.step.filter(is_culprit);
        let mut nodes = match violation.nodes.is_empty() {
            true => weight::named_nodes(&violation.message),
            false => violation.nodes.clone(),
        };
        // A history is checked only now and then, so it went wrong at the last of its evidence.
        if let Some(&last) = cited.last().filter(|_| !violation.unordered.is_empty()) {
            nodes = cited.iter().rev().filter_map(|&at| steps[at].node).collect();
            (steps, culprit) = (&steps[..=last], Some(last));
        }
        let mut seen = FxHashSet::default();
        nodes.retain(|&node| node < run.nodes.len() && seen.insert(node));

        let (first, last) = (cited.iter().take(EVIDENCE / 4), cited.iter().rev());
        let ends = first.chain(last.take(EVIDENCE - EVIDENCE / 4));
        let mut evidence = BTreeSet::new();
        evidence.extend(ends.copied().chain(culprit));
        if cited.is_empty() {
            let concerned =
                if nodes.is_empty() { &Vec::from_iter(0..run.nodes.len()) } else { &nodes };
            let last_changes = |&node: &NodeId| last_changes(steps, node);
            evidence.extend(concerned.iter().take(NODES).flat_map(last_changes));
        }
        Self { run, violation, steps, culprit, nodes, evidence, round, latency }
    }

    /// The first few of the nodes concerned.
    fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.iter().copied().take(NODES)
    }

    /// Those whose states are told. A check that gives none may have read any of a small cluster.
    pub(super) fn nodes_to_describe(&self) -> impl Iterator<Item = NodeId> {
        let all = self.run.nodes.len();
        let may_read_any = self.violation.nodes.is_empty() && self.violation.unordered.is_empty();
        let others = 0..if may_read_any && all <= NODES + 1 { all } else { 0 };
        self.nodes().chain(others.filter(|&other| self.nodes().all(|node| node != other)))
    }

    pub(super) fn rests_on(&self, step: usize) -> bool {
        self.evidence.contains(&step)
    }

    /// The steps to tell, in order: the evidence, the faults, the last exchanges before a deadline,
    /// the weightiest of the causal past, and the last copies of their packets that a node acted on.
    pub(super) fn steps(&self) -> Vec<usize> {
        let mut chosen = self.evidence.clone();
        let has_events = self.steps.iter().any(|step| !step.events.is_empty());
        let most = if has_events { STEPS } else { WHOLE_WITHOUT_EVENTS };
        let whole = Vec::from_iter(self.latest(|step| !weight::is_noise(step)).take(most + 1));
        if whole.len() <= most {
            chosen.extend(whole);
        }
        let faults = Vec::from_iter(self.latest(weight::is_fault).take(FAULTS));
        if faults.iter().any(|&at| self.steps[at].kind != StepKind::Calm) {
            chosen.extend(faults.iter().filter_map(|&at| self.trigger(at)));
            chosen.extend(faults.iter().filter_map(|&at| self.last_use_of_disk(at)).take(WRITES));
            chosen.extend(faults);
        }
        // Of dozens of crashes, those likeliest to lose what the evidence wrote come just after it.
        let later = self.evidence.first().map_or(0..0, |&first| first..self.steps.len());
        let losses = later.filter_map(|at| Some([self.last_use_of_disk(at)?, at]));
        chosen.extend(losses.take(WRITES).flatten());
        if self.culprit.is_none() {
            let exchanges = if self.nodes.len() == 1 { EXCHANGES / 3 } else { EXCHANGES };
            for at in self.latest(|step| self.is_exchange(step)).take(exchanges) {
                chosen.insert(at);
                chosen.extend(self.steps[at].cause.filter(|_| self.is_between(&self.steps[at])));
            }
            for node in self.nodes() {
                let is_timer = |step: &RecordedStep| step.kind == StepKind::Timer;
                chosen.extend(self.latest(|step| step.node == Some(node) && is_timer(step)).next());
            }
        }
        let mut rest = Vec::from_iter(self.weights());
        rest.retain(|(at, _)| !chosen.contains(at) && !weight::is_noise(&self.steps[*at]));
        tiny_sort::stable::sort_by_key(&mut rest, |&(at, weight)| Reverse((weight, at)));
        rest.truncate(STEPS.saturating_sub(chosen.len()).max(CONTEXT));
        chosen.extend(rest.into_iter().map(|(at, _)| at));
        let is_repeat = |step: &RecordedStep| {
            let mut told = chosen.iter().map(|&at| &self.steps[at]);
            !step.sends.is_empty() && told.any(|it| is_same_packet(it, step))
        };
        let repeats = self.latest(is_repeat).filter(|at| !chosen.contains(at)).take(REPEATS);
        chosen.extend(Vec::from_iter(repeats));
        Vec::from_iter(chosen)
    }

    /// Says so if the nodes concerned had long stopped hearing from each other by a deadline.
    pub(super) fn silence(&self) -> Option<String> {
        if self.culprit.is_some() || !(2..=NODES).contains(&self.nodes.len()) {
            return None;
        }
        let last = self.latest(|step| self.is_between(step)).next();
        let since = self.steps.get(last.unwrap_or(0))?.time?;
        let nodes = list(distinct(self.nodes.clone()));
        (self.violation.time? - since > self.round * 3)
            .then(|| format!("No packet arrived between nodes {nodes} after {since}."))
    }

    /// The step that set off a fault, if that was aimed.
    fn trigger(&self, fault: usize) -> Option<usize> {
        let (before, fault) = (fault.checked_sub(1)?, &self.steps[fault]);
        let step = &self.steps[before];
        let is_hit = |node| match &fault.kind {
            StepKind::Fault { nodes, .. } => nodes.first() == Some(&node),
            _ => fault.node == Some(node),
        };
        (step.time == fault.time && step.node.is_some_and(is_hit)).then_some(before)
    }

    /// A node's last step on its disk before a `crash`, if that found changes which were not synced.
    fn last_use_of_disk(&self, crash: usize) -> Option<usize> {
        let step = Some(&self.steps[crash])
            .filter(|it| it.kind == StepKind::Crash && !it.disk.is_empty())?;
        self.steps[..crash].iter().rposition(|it| {
            it.node == step.node && it.kind != StepKind::Crash && !it.disk.is_empty()
        })
    }

    /// The steps that `wanted` picks, the latest first.
    fn latest(&self, wanted: impl Fn(&RecordedStep) -> bool) -> impl Iterator<Item = usize> {
        (0..self.steps.len()).rev().filter(move |&at| wanted(&self.steps[at]))
    }

    /// Whether a link is between the nodes concerned or, if there is only one, is one of its own.
    fn links(&self, from: NodeId, to: NodeId) -> bool {
        let ends = [from, to].iter().filter(|end| self.nodes.contains(end)).count();
        from != to && ends >= self.nodes.len().min(2)
    }

    fn is_between(&self, step: &RecordedStep) -> bool {
        step.from.zip(step.node).is_some_and(|(from, to)| self.links(from, to))
    }

    /// Whether a packet on such a link arrived in it, or was sent in it and lost.
    fn is_exchange(&self, step: &RecordedStep) -> bool {
        let mut lost = step.sends.iter().filter(|sent| sent.lost.is_some());
        self.is_between(step)
            || lost.any(|sent| step.node.is_some_and(|at| self.links(at, sent.to)))
    }

    /// The steps that can have led to the evidence or to the nodes concerned, the latest first.
    fn past(&self) -> Vec<usize> {
        // Each node's steps are in the past from the first that is found to be.
        let mut reached = vec![self.violation.nodes.is_empty(); self.run.nodes.len()];
        self.nodes.iter().for_each(|&node| reached[node] = true);
        let mut causes = self.evidence.clone();
        let mut past = vec![];
        for (at, step) in self.steps.iter().enumerate().rev() {
            if let Some(node) = step.node.filter(|&node| reached[node] || causes.contains(&at)) {
                reached[node] = true;
                causes.extend(step.cause);
                past.push(at);
            }
        }
        past
    }

    /// The steps of the past that are worth telling, each with its weight.
    fn weights(&self) -> FxHashMap<usize, u32> {
        let figures = distinct(weight::figures(&self.violation.message));
        let numbers = weight::numbers(&self.violation.message);
        let (mut weights, mut repeats) = (FxHashMap::default(), FxHashMap::default());
        // Nodes that are not concerned count as one, or a large cluster would fill the story.
        let sort = |step: &RecordedStep| {
            let node = step.node.filter(|node| self.nodes.is_empty() || self.nodes.contains(node));
            (node, weight::pattern(step))
        };
        let (past, mut times) = (self.past(), FxHashMap::default());
        past.iter().for_each(|&at| *times.entry(sort(&self.steps[at])).or_insert(0) += 1);
        for (age, &at) in past.iter().enumerate() {
            let step = &self.steps[at];
            let (mut weight, sort) = (weight::of(step), sort(step));
            // In a long run, what a node concerned did only once or twice stands out.
            let is_rare = times[&sort] <= 2 && times[&sort] * RARE <= past.len();
            if is_rare && sort.0.is_some() && step.time >= Some(self.round) {
                weight = weight.max(60);
            }
            let is_lost = step.sends.iter().any(|sent| sent.lost.is_some());
            if is_lost || narrate::sent_late(self.run, step, self.latency).is_some() {
                weight = weight.max(45);
            }
            if weight == weight::ROUTINE && (age >= CONTEXT || self.culprit.is_none()) {
                continue;
            }
            let news = step.news(true);
            let text = step.events.iter().chain(&news).chain([&step.text]);
            let is_named = text.flat_map(|it| weight::figures(it)).any(|it| figures.contains(&it));
            // A message may name a peer by its number alone, as in "node 0 still lists 3".
            let is_mentioned = |node: Option<NodeId>| node.is_some_and(|it| numbers.contains(&it));
            let is_between = self.violation.nodes.is_empty()
                && step.change.is_some()
                && [step.node, step.from].into_iter().all(is_mentioned);
            let is_named = is_named || is_between;
            weight += if is_named { 30 } else { 0 };
            if step.time < Some(self.round / 2) {
                weight /= 2;
            }
            // What a node does again and again is told by its latest times, and only once if it
            // changes nothing.
            let later: &mut u32 = repeats.entry((sort, is_named)).or_default();
            let most = if step.change.is_none() && !step.events.is_empty() { 1 } else { 4 };
            weights.extend((*later < most).then(|| (at, weight / (1 + *later / 2))));
            *later += 1;
        }
        let mut raise = |at: usize, least: u32| {
            let weight = weights.entry(at).or_default();
            *weight = least.max(*weight);
        };
        for &at in &self.evidence {
            let hops = if Some(at) == self.culprit { 4 } else { 1 };
            let senders = std::iter::successors(self.steps[at].cause, |&at| self.steps[at].cause);
            senders.take(hops).for_each(|at| raise(at, 75));
        }
        // Lost state is the likeliest cause, so it outweighs even a change of phase that is named.
        let falls = weight::falls(self.steps);
        let falls = past.iter().filter(|at| falls.binary_search(at).is_ok());
        falls.take(FALLS).for_each(|&at| raise(at, 101));
        // What an operation's node heard back from the others decided its answer.
        for &at in past.iter().filter(|_| !self.violation.unordered.is_empty()) {
            let mut causes =
                std::iter::successors(self.steps[at].cause, |&at| self.steps[at].cause).take(4);
            if causes.any(|it| self.rests_on(it) && self.steps[it].node == self.steps[at].node) {
                raise(at, 68);
            }
        }
        // The inputs before the failing step may have left no trace, and that may be the bug.
        if let Some(culprit) = self.culprit {
            let own = self.latest(|step| step.node == self.steps[culprit].node);
            own.skip(1).take(3).for_each(|at| raise(at, 65));
        }
        weights
    }
}

/// Whether two steps receive copies of one packet.
fn is_same_packet(a: &RecordedStep, b: &RecordedStep) -> bool {
    a.cause.is_some() && (a.cause, a.send) == (b.cause, b.send)
}

/// What a check of a node's state rests on: its last change, and its last change of phase.
fn last_changes(steps: &[RecordedStep], node: NodeId) -> impl Iterator<Item = usize> {
    [false, true].into_iter().filter_map(move |of_phase| {
        steps.iter().rposition(|step| {
            let change = step.change.as_ref().filter(|it| !of_phase || it.phase.is_some());
            step.node == Some(node) && change.is_some() && !weight::is_start_up(step)
        })
    })
}

/// The first time that each sort of thing happened in a run, as far as a few lines go.
pub(super) fn main_events(run: &Run) -> Vec<usize> {
    let mut seen = FxHashSet::default();
    let mut events = Vec::from_iter(run.steps.iter().enumerate());
    events.retain(|(_, step)| {
        let is_news = weight::of(step) > weight::ROUTINE && !weight::is_start_up(step);
        is_news && !weight::is_fault(step) && seen.insert(weight::pattern(step))
    });
    // Events say the most, and of those the ones that no earlier step had.
    let mut text = FxHashSet::default();
    let rank = |(at, step): (usize, &RecordedStep)| {
        let plain = step.events.iter().map(|it| it.replace(|c: char| c.is_ascii_digit(), ""));
        let is_first = plain.filter(|event| text.insert(event.clone())).count() > 0;
        (Reverse((is_first, weight::of(step))), at)
    };
    let ranked = distinct(events.into_iter().map(rank));
    distinct(ranked.into_iter().take(CONTEXT).map(|(_, at)| at))
}
