//! Interleaves the nodes' actions, and steps the model through them.

use std::collections::VecDeque;
use std::mem::take;

use super::{Check, Difference, Problem, Recording, Script, Turn};
use crate::logs::{Highlight, LineId};
use crate::run::StepKind;
use crate::{Enabled, Model, NodeId, Reason};

/// How many of a node's steps a report lists before the one at fault.
const HISTORY: usize = 4;
/// How many of its steps are looked at to find those.
const MAX_LOOKBACK: usize = 10_000;

/// How far a replay went.
#[derive(Clone, Debug, Default)]
pub struct Replayed {
    /// How many actions agreed with the model.
    pub actions: u64,
    /// How many observations those actions [counted](Check::observed).
    pub observations: u64,
    /// The nodes that did not get to their ends, the likeliest cause of it first: those that
    /// failed, in the order of the replay; then those that wait for a record that no log has; then
    /// those that wait for one of these.
    pub stops: Vec<Stop>,
}

/// The turn that a node did not get past.
#[derive(Clone, Debug)]
pub struct Stop {
    /// The turn.
    pub turn: Turn,
    /// What stood in its way.
    pub obstacle: Obstacle,
}

/// Why a turn was not completed.
#[derive(Clone, Debug)]
pub enum Obstacle {
    /// Its action waits for something that no other node did.
    Waiting(Reason),
    /// Its action is disabled, or broke a property.
    Broken(Reason),
    /// Its records differ from the model.
    Differs(Vec<Difference>),
}

/// Replays `script` through `model`, until each node has ended, failed or waits in vain.
///
/// Nodes take turns in a ring. One that fails stops, and the others go on as far as they can
/// without it, so each failure found is one that no other caused.
pub fn replay<S: Script>(
    script: &mut S,
    model: &mut S::Model,
    recording: &mut Recording,
) -> Replayed {
    let nodes = recording.begin(script.names());
    let mut replayed = Replayed::default();
    let (mut effects, mut check) = (Default::default(), Check::default());
    let mut next = vec![0; nodes];
    let mut ready: VecDeque<NodeId> = (0..nodes).collect();
    // Who waits for each node and why, and last who waits for any.
    let mut waiting: Vec<Vec<(NodeId, Reason)>> = vec![vec![]; nodes + 1];
    let mut progressed = false;
    loop {
        let Some(node) = ready.pop_front() else {
            // `waits_for` and `releases` are only hints, so everyone gets another try.
            if !take(&mut progressed) {
                break;
            }
            ready.extend(waiting.iter_mut().flat_map(take).map(|(node, _)| node));
            continue;
        };
        let turn = Turn { node, index: next[node] };
        let Some(action) = script.action(turn) else { continue };
        check.begin(recording.prepare(script, model));
        script.before(turn, model, &mut check);
        let enabled = check.passed().then(|| model.enabled(&action));
        let stepped = matches!(enabled, Some(Enabled::Yes));
        match enabled {
            Some(Enabled::Yes) => {
                model.step(&action, &mut effects);
                script.after(turn, model, &effects, &mut check);
            }
            Some(Enabled::NotYet(reason)) => {
                let peer = script.waits_for(&action).filter(|&peer| peer < nodes);
                waiting[peer.unwrap_or(nodes)].push((node, reason));
                continue;
            }
            Some(Enabled::No(reason)) => check.broken = Some(reason),
            None => {}
        }
        recording.step(script, model, turn, (&action, stepped.then_some(&effects)), &mut check);
        if check.passed() {
            replayed.actions += 1;
            replayed.observations += check.observations;
            next[node] += 1;
            ready.push_back(node);
        } else {
            let differences = take(&mut check.differences);
            let broken = check.broken.take().filter(|_| differences.is_empty());
            let obstacle = broken.map_or(Obstacle::Differs(differences), Obstacle::Broken);
            replayed.stops.push(Stop { turn, obstacle });
        }
        progressed |= stepped;
        if stepped && script.releases(&effects) {
            for awaited in [node, nodes] {
                ready.extend(waiting[awaited].drain(..).map(|(node, _)| node));
            }
        }
    }
    let stalled = stalled(script, waiting, &next);
    recording.end(script, model, stalled.iter().map(|stop| stop.turn));
    replayed.stops.extend(stalled);
    replayed
}

/// The waiting nodes: first those whose peer has ended, then those that wait in a circle.
fn stalled<S: Script>(
    script: &S,
    waiting: Vec<Vec<(NodeId, Reason)>>,
    next: &[usize],
) -> Vec<Stop> {
    let turn = |node: NodeId| Turn { node, index: next[node] };
    let mut awaited = vec![None; next.len()];
    for (peer, waiters) in waiting.iter().enumerate().take(next.len()) {
        waiters.iter().for_each(|&(node, _)| awaited[node] = Some(peer));
    }
    let rank = |node: NodeId| match awaited[node] {
        Some(peer) if script.action(turn(peer)).is_some() => {
            let chain = std::iter::successors(Some(peer), |&peer| awaited[peer]);
            if chain.take(next.len()).any(|peer| peer == node) { 1 } else { 2 }
        }
        _ => 0,
    };
    let stop = |(node, reason)| Stop { turn: turn(node), obstacle: Obstacle::Waiting(reason) };
    let mut stops: Vec<Stop> = waiting.into_iter().flatten().map(stop).collect();
    stops.sort_by_cached_key(|stop| (rank(stop.turn.node), stop.turn));
    stops
}

impl Replayed {
    /// The first stop as a problem: invalid if it failed, and incomplete if it waits.
    pub fn problem(&self, script: &impl Script) -> Option<Problem> {
        Some(self.stops.first()?.problem(script))
    }
}

impl Stop {
    /// Whether more records of other nodes could let it go on.
    pub fn is_waiting(&self) -> bool {
        matches!(self.obstacle, Obstacle::Waiting(_))
    }

    /// Explains it, with its records and the node's steps before it.
    pub fn problem(&self, script: &impl Script) -> Problem {
        let names = script.names();
        let (name, places) = (&names[self.turn.node], script.places(self.turn));
        let what = tell(script, &names, self.turn).map(|told| told.0).unwrap_or_default();
        let mut problem = match &self.obstacle {
            Obstacle::Waiting(Reason { rule, message }) => {
                let problem = Problem::incomplete(rule, format!("node {name}: {message}"));
                problem.cite(
                    places[0],
                    Highlight::Record,
                    format!("{what} needs a record that no log has"),
                )
            }
            Obstacle::Broken(Reason { rule, message }) => {
                let problem = Problem::invalid(rule, format!("node {name}: {message}"));
                problem.cite(places[0], Highlight::Record, what)
            }
            Obstacle::Differs(differences) => {
                let Difference { field, expected, recorded, .. } = &differences[0];
                let message = format!(
                    "node {name} recorded `{field}` as {recorded} on {what}, \
                     but the model expects {expected}"
                );
                differences.iter().fold(Problem::invalid("replay", message), |problem, each| {
                    let label = format!("expected {}, recorded {}", each.expected, each.recorded);
                    problem.cite(places[each.record.min(places.len() - 1)], each.field, label)
                })
            }
        };
        problem.history = history(script, &names, self.turn);
        problem
    }
}

/// A turn's action in words, and what its record says came of it.
fn tell(script: &impl Script, names: &[String], turn: Turn) -> Option<(String, Vec<String>)> {
    let step = script.describe(turn, &script.action(turn)?, None);
    let peer = step.from.filter(|_| step.kind == StepKind::Receive);
    Some(match peer.and_then(|peer| names.get(peer)) {
        Some(peer) => (format!("{} from {peer}", step.text), step.events),
        None => (step.text, step.events),
    })
}

/// A node's last few steps up to `last`. A run of like steps counts as one.
fn history(script: &impl Script, names: &[String], last: Turn) -> Vec<(LineId, String)> {
    let mut runs: Vec<(Turn, String, usize)> = vec![];
    for turn in (0..=last.index).rev().take(MAX_LOOKBACK).map(|index| Turn { index, ..last }) {
        let Some((action, events)) = tell(script, names, turn) else { break };
        let words = [vec![action], events].concat().join(", ");
        match runs.as_mut_slice() {
            [_, .., (_, earliest, times)] if *earliest == words => *times += 1,
            runs if runs.len() > HISTORY => break,
            _ => runs.push((turn, words, 1)),
        }
    }
    let line = |(turn, words, times): (Turn, String, usize)| {
        let words =
            if times > 1 { format!("{words} (the last of {times} in a row)") } else { words };
        Some((*script.places(turn).first()?, words))
    };
    runs.into_iter().rev().filter_map(line).collect()
}
