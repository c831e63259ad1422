//! Puts a node's lives in a row, and checks what needs no model.

use super::{Logged, Record};
use crate::NodeId;
use crate::logs::LineId;
use crate::trace::{Problem, check_sequence};

/// A record, and its line.
pub(super) type Entry<M> = (Record<M>, LineId);

/// One action of a node.
pub(super) struct NodeTurn<'a, M> {
    pub(super) entry: &'a Entry<M>,
    /// Whether it is the crash that no record tells of, after the last entry of a killed life.
    pub(super) implied_crash: bool,
}

impl<'a, M> NodeTurn<'a, M> {
    /// Its record, unless it is a crash that no record tells of.
    pub(super) fn record(&self) -> Option<&'a Record<M>> {
        (!self.implied_crash).then_some(&self.entry.0)
    }
}

/// The turns of a node's sorted `entries`, up to the first gap. Adds what is wrong to `problems`.
pub(super) fn turns<'a, M>(
    node: NodeId,
    entries: &'a [Entry<M>],
    problems: &mut Vec<Problem>,
) -> Vec<NodeTurn<'a, M>> {
    let (mut turns, mut whole): (Vec<NodeTurn<M>>, _) = (vec![], true);
    let mut previous: Option<&Entry<M>> = None;
    for life in entries.chunk_by(|one, next| one.0.life == next.0.life) {
        let sequences = life.iter().map(|(record, line)| (record.sequence, *line));
        problems.extend(check_sequence(&node.to_string(), sequences));
        problems.extend(life.windows(2).find_map(|pair| check_successor(&pair[0].0, &pair[1])));
        if let Some(entry @ (last, _)) = previous.replace(&life[life.len() - 1]) {
            let problem = check_restart(last, &life[0]);
            whole &= problem.is_none();
            problems.extend(problem);
            // A killed node logs nothing, and may have died right after its last record.
            let killed = whole && last.state.is_some();
            turns.extend(killed.then_some(NodeTurn { entry, implied_crash: true }));
        }
        for (index, entry) in life.iter().enumerate() {
            whole &= entry.0.sequence == index as u64;
            turns.extend(whole.then_some(NodeTurn { entry, implied_crash: false }));
        }
    }
    turns
}

/// What is wrong with a life's first record, given the `last` of the life before it.
fn check_restart<M>(last: &Record<M>, (first, line): &Entry<M>) -> Option<Problem> {
    let (node, next) = (first.node, last.life + 1);
    if first.life != next {
        let problem =
            Problem::incomplete("start", format!("no log has life {next} of node {node}"));
        return Some(problem.cite(*line, "life", format!("the life before is {}", last.life)));
    }
    let Logged::Start(start) = &first.input else { return None };
    (!start.restart && !start.new_identity).then(|| {
        let message = format!("node {node} starts afresh under the identity of an earlier life");
        Problem::invalid("start", message).cite(*line, "input", "no restart, and no new identity")
    })
}

/// What is wrong with a record, given the one before it in its life.
fn check_successor<M>(before: &Record<M>, (record, line): &Entry<M>) -> Option<Problem> {
    let node = record.node;
    if record.sequence != before.sequence + 1 {
        None
    } else if record.time_us < before.time_us || record.clock() < before.clock() {
        let problem = Problem::invalid("clock", format!("the clock of node {node} runs backwards"));
        Some(problem.cite(*line, "time_us", "earlier than in the record before"))
    } else if matches!(before.input, Logged::Pause)
        && !matches!(record.input, Logged::Resume | Logged::Crash)
    {
        let problem = Problem::invalid("record", format!("node {node} acts while it is paused"));
        Some(problem.cite(*line, "input", "the record before is a pause"))
    } else {
        None
    }
}
