//! Puts what a replay found in words, with the records that show it.

use crate::NodeId;
use crate::distinct::distinct;
use crate::logs::{Highlight, LineId};
use crate::run::StepKind;
use crate::text::{count, list};
use crate::trace::{Blocked, Citation, Obstacle, Problem, Script, Turn};

/// How many of a node's steps a report lists before the one at fault.
const HISTORY: usize = 4;
/// How many of its steps are looked at to find those.
const MAX_LOOKBACK: usize = 10_000;

/// The `scenario` rule: the nodes that have a record are as many as the user expects.
pub(super) fn miscount(
    script: &impl Script,
    participants: &[(NodeId, Citation)],
    expected: usize,
) -> Option<Problem> {
    let names = script.names();
    let mut nodes = Vec::from_iter(participants.iter().map(|&(node, _)| node));
    tiny_sort::stable::sort(&mut nodes);
    let (found, named) = (count(nodes.len(), "node"), list(nodes.iter().map(|&node| &names[node])));
    let message = format!("the logs have {found} ({named}), but --participants is {expected}");
    let Some(extra) = participants.get(expected..) else {
        return Some(Problem::incomplete("scenario", message));
    };
    let citations = extra.iter().rev().map(|(_, citation)| citation.clone()).collect();
    (!extra.is_empty()).then(|| Problem { citations, ..Problem::invalid("scenario", message) })
}

/// Explains each turn that a node did not get past. `order` has the node of each step.
pub(super) fn explain(
    script: &impl Script,
    obstacles: Vec<(Turn, Obstacle)>,
    order: &[u16],
) -> Vec<Blocked> {
    let names = script.names();
    let explain = |(turn, obstacle): (Turn, Obstacle)| {
        let mut problem = problem(script, &names, turn, &obstacle);
        let mut evidence = problem.violation.evidence.clone();
        evidence.retain(|&number| number < order.len());
        // A history is checked only now and then, so it went wrong at the last of its evidence.
        let is_history = !problem.violation.unordered.is_empty() && !evidence.is_empty();
        if is_history {
            evidence = distinct(evidence).into_iter().rev().collect();
            problem.citations.clear();
        }
        for &number in &evidence {
            let earlier = turn_of(order, number);
            let (line, (words, _)) = (script.lines(earlier)[0], in_words(script, &names, earlier));
            // The message of a history names its operations by their steps.
            let words = if is_history { format!("step {}: {words}", number + 1) } else { words };
            problem.citations.push(Citation::new(line, Highlight::Record, words));
        }
        let turn = if is_history { turn_of(order, evidence[0]) } else { turn };
        problem.history = history(script, &names, turn);
        Blocked { turn, obstacle, problem }
    };
    obstacles.into_iter().map(explain).collect()
}

fn turn_of(order: &[u16], step: usize) -> Turn {
    let index = order[..step].iter().filter(|&&node| node == order[step]).count();
    Turn { node: order[step].into(), index }
}

fn problem(script: &impl Script, names: &[String], turn: Turn, obstacle: &Obstacle) -> Problem {
    let (name, lines, (what, _)) =
        (&names[turn.node], script.lines(turn), in_words(script, names, turn));
    match obstacle {
        Obstacle::Waiting(why) => {
            let problem = Problem::incomplete(why.rule, format!("node {name}: {}", why.message));
            problem.cite(
                lines[0],
                Highlight::Record,
                format!("{what} needs a record that no log has"),
            )
        }
        Obstacle::Disabled(why) => {
            let problem = Problem::invalid(why.rule, format!("node {name}: {}", why.message));
            problem.cite(lines[0], Highlight::Record, what)
        }
        Obstacle::Violated(violation) => {
            Problem::from((**violation).clone()).cite(lines[0], Highlight::Record, what)
        }
        Obstacle::Differs(differences) => {
            let first = &differences[0];
            let message = format!(
                "node {name} recorded `{}` as {} on {what}, but the model expects {}",
                first.field, first.recorded, first.expected
            );
            let citations = differences.iter().map(|each| each.citation(&lines)).collect();
            Problem { citations, ..Problem::invalid("replay", message) }
        }
    }
}

/// A turn's action in words, and what its record says came of it.
fn in_words(script: &impl Script, names: &[String], turn: Turn) -> (String, Vec<String>) {
    let step = script.describe(turn, None);
    let peer = step.from.filter(|_| step.kind == StepKind::Receive);
    match peer.and_then(|peer| names.get(peer)) {
        Some(peer) => (format!("{} from {peer}", step.text), step.events),
        None => (step.text, step.events),
    }
}

/// A node's last few steps up to `last`. A run of like steps counts as one.
fn history(script: &impl Script, names: &[String], last: Turn) -> Vec<(LineId, String)> {
    let mut runs: Vec<(Turn, String, usize)> = vec![];
    for turn in (0..=last.index).rev().take(MAX_LOOKBACK).map(|index| Turn { index, ..last }) {
        let (action, events) = in_words(script, names, turn);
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
        (script.lines(turn)[0], words)
    };
    runs.into_iter().rev().map(line).collect()
}
