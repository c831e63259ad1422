//! Suspects when a receive has no send.

use stepwell_core::text::count;
use stepwell_core::trace::{Citation, Problem, Turn};
use stepwell_core::{Node, NodeId};

use super::numbering::{misplaced, rewritten_gossip};
use super::suspect;
use crate::RecoveryNode;
use crate::trace::order::{Item, OrderedRecords};
use crate::trace::store::{Execution, Send};

/// A receive that waits in vain.
struct Wait<'a> {
    node: NodeId,
    source: NodeId,
    /// The node's receives of this message from this source, up to this one.
    receives: Vec<&'a Execution>,
    /// All the sends that they could take.
    sends: Vec<&'a Send>,
}

impl<'a> Wait<'a> {
    fn new(records: &OrderedRecords<'a>, turn: Turn) -> Option<Self> {
        let Item::Execution(receive) = records.item(turn)? else { return None };
        let (source, message) = receive.received?;
        let earlier = records.items(turn.node).take(turn.index + 1).filter_map(|item| match item {
            Item::Execution(each) if each.received == receive.received => Some(each),
            _ => None,
        });
        let sends = records.trace.logs[source.get()].sends.iter();
        let sends = sends.filter(|send| (send.target.get(), send.message) == (turn.node, message));
        Some(Self {
            node: turn.node,
            source: source.get(),
            receives: earlier.collect(),
            sends: sends.collect(),
        })
    }

    fn is_unsent(&self) -> bool {
        self.sends.len() < self.receives.len()
    }

    fn receive(&self) -> &'a Execution {
        self.receives[self.receives.len() - 1]
    }
}

/// Explains the receives at `waiting`, of which the first are the likeliest causes.
pub(in crate::trace) fn undelivered(
    records: &OrderedRecords<'_>,
    waiting: &[Turn],
) -> Option<Problem> {
    let waits: Vec<_> =
        waiting.iter().take(64).filter_map(|&turn| Wait::new(records, turn)).collect();
    // A receive with too few sends in the whole log is wrong, or lacks a line, in any order.
    let wait = waits.iter().find(|wait| wait.is_unsent()).or(waits.first())?;
    let (trace, receive) = (records.trace, wait.receive());
    let (name, source) = (trace.name(wait.node), trace.name(wait.source));
    let sent = trace.message(receive.received?.1);
    let what = RecoveryNode::label(&sent);
    let why = match (wait.sends.len(), wait.receives.len()) {
        _ if !wait.is_unsent() => " before that can have been sent".to_owned(),
        (0, _) => ", but no log has that send".to_owned(),
        (sends, times) => {
            format!(" {times} times, but the logs have {}", count(sends, "such send"))
        }
    };
    let message = format!("node {name} received {what} from node {source}{why}");
    let label = format!("needs a send of {what} from {source} to {name}");
    let mut problem =
        Problem::incomplete("delivery", message).cite(receive.line.line_id, "source", label);

    let Some(last) = trace.logs[wait.source].lines().max() else {
        return Some(problem.note(format!("no log has any record of node {source}")));
    };
    if let Some(txid) = sent.txid()
        && let Some((first, own)) =
            records.first_gossip(wait.source).filter(|(_, own)| *own != txid)
    {
        let first =
            Citation::new(first.line.line_id, "txid", format!("node {source} gossips {own}"));
        if !wait.sends.is_empty() {
            return Some(suspect(problem, [first]));
        }
        problem.citations[0].highlight = "txid".into();
        problem.citations.push(first);
        return Some(problem.note("if neither is wrong, the logs of two runs are mixed together"));
    }

    // Any of the receives may be the one too many, and its version may tell which.
    let repeats = rewritten_gossip(&trace.logs[wait.node]);
    let repeats = repeats.filter(|each| each.received == receive.received);
    let doubtful = repeats.take_while(|each| each.version <= receive.version).take(2);
    let doubtful = doubtful.map(|each| {
        let label = "a repeat with a new version, as gossip from a new source would have";
        Citation::new(each.line.line_id, "source", label)
    });
    if !wait.is_unsent() {
        problem.citations.extend(cycle(records, &waits).into_iter().chain(doubtful));
        let send = wait.sends[wait.receives.len() - 1];
        return Some(problem.cite(send.line.line_id, "pre_version", "the send that it would take"));
    }
    problem.citations.extend(doubtful);
    for earlier in wait.receives.iter().rev().skip(1).take(2) {
        problem = problem.cite(earlier.line.line_id, "source", "an earlier receive of the same");
    }
    if let Some(send) = wait.sends.last() {
        problem = problem.cite(send.line.line_id, "target", "the last such send");
    }
    Some(problem.cite(last.line_id, "sequence", format!("the last record of node {source}")))
}

/// The other receives in the circle that the first of `waits` is in, and what may have closed it.
fn cycle(records: &OrderedRecords<'_>, waits: &[Wait<'_>]) -> Vec<Citation> {
    let awaited = |wait: &&Wait<'_>| waits[1..].iter().find(|next| next.node == wait.source);
    let cycle: Vec<_> = std::iter::successors(waits.first(), awaited).take(3).collect();
    let early = cycle.iter().flat_map(|wait| misplaced(&records.trace.logs[wait.node])).take(1);
    let early = early
        .map(|each| Citation::new(each.line.line_id, "version", "out of step with its sequence"));
    let others = cycle[1..].iter().map(|wait| {
        let label = format!("waits in turn for node {}", records.trace.name(wait.source));
        Citation::new(wait.receive().line.line_id, "source", label)
    });
    early.chain(others).collect()
}
