//! Suspects when a receive has no send.

use stepwell_core::replay::{Citation, Problem, Turn};
use stepwell_core::text::count;
use stepwell_core::{Node, NodeId};

use super::numbering::{misplaced, odd_gossip};
use super::suspect;
use crate::trace::order::{Item, Ordered};
use crate::trace::store::{Execution, Send};
use crate::{Kind, RecoveryNode};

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
    fn new(run: &Ordered<'a>, turn: Turn) -> Option<Self> {
        let Item::Execution(receive) = run.item(turn)? else { return None };
        let (source, message) = receive.received?;
        let earlier = run.items(turn.node).take(turn.index + 1).filter_map(|item| match item {
            Item::Execution(each) if each.received == receive.received => Some(each),
            _ => None,
        });
        let sends = run.store.logs[source.get()].sends.iter();
        let sends = sends.filter(|send| (send.target.get(), send.message) == (turn.node, message));
        Some(Self {
            node: turn.node,
            source: source.get(),
            receives: earlier.collect(),
            sends: sends.collect(),
        })
    }

    fn receive(&self) -> &'a Execution {
        self.receives[self.receives.len() - 1]
    }
}

/// Explains the receives at `waiting`, of which the first are the likeliest causes.
pub(in crate::trace) fn undelivered(run: &Ordered<'_>, waiting: &[Turn]) -> Option<Problem> {
    // A receive with too few sends in the whole log is wrong, or lacks a line, in any order.
    let waits: Vec<_> = waiting.iter().take(64).filter_map(|&turn| Wait::new(run, turn)).collect();
    let unsent = waits.iter().find(|wait| wait.sends.len() < wait.receives.len());
    let wait = unsent.or(waits.first())?;
    let (store, receive) = (run.store, wait.receive());
    let (name, source) = (store.name(wait.node), store.name(wait.source));
    let sent = store.message(receive.received?.1);
    let what = RecoveryNode::label(&sent);
    let (sends, receives) = (wait.sends.len(), wait.receives.len());
    let why = match sends {
        _ if unsent.is_none() => "but the send can only have come after it".to_owned(),
        0 => "but no log has that send".to_owned(),
        _ => format!("{receives} times, but the logs have only {}", count(sends, "such send")),
    };
    let separator = if unsent.is_some() && sends > 0 { "" } else { "," };
    let message = format!("node {name} received {what} from {source}{separator} {why}");
    let mut problem = Problem::incomplete("delivery", message);
    let label = format!("needs a send of {what} from {source} to {name}");
    problem = problem.cite(receive.line.place, "source", label);

    let log = &store.logs[wait.node];
    let own = run.first_gossip(wait.source);
    if store.logs[wait.source].len() == 0 {
        return Some(problem.note(format!("no log has any record of {source}")));
    }
    if let (Some(txid), Some((first, own))) = (sent.txid(), own)
        && sends == 0
        && txid != own
    {
        problem.citations[0].mark = "txid".into();
        let label = format!("node {source} gossips {own}");
        let note = "a node keeps one txid, so these may be the logs of two runs mixed together";
        return Some(problem.cite(first.line.place, "txid", label).note(note));
    }
    if unsent.is_none() {
        let label = "the send that it would take, which waits in turn";
        let logs = waits.iter().map(|wait| &store.logs[wait.node]);
        let early = logs.flat_map(misplaced).take(1).map(|execution| {
            Citation::new(execution.line.place, "version", "out of step with its sequence")
        });
        let others = waits.iter().filter(|other| other.node != wait.node).take(2);
        let circle = others.map(|other| {
            let label = format!("waits for node {}", store.name(other.source));
            Citation::new(other.receive().line.place, "source", label)
        });
        problem.citations.extend(early.chain(circle));
        let send = wait.sends.get(receives - 1);
        problem.citations.extend(send.map(|send| Citation::new(send.line.place, "batch", label)));
        return Some(problem);
    }
    // Any of the receives may be the one too many.
    let is_receive = |odd: &Citation| wait.receives.iter().any(|each| each.line.place == odd.place);
    let mut odd = if receive.kind == Kind::GossipAccepted { odd_gossip(log) } else { vec![] };
    odd.retain(is_receive);
    for earlier in wait.receives.iter().rev().skip(1).take(2) {
        problem = problem.cite(earlier.line.place, "source", "an earlier receive of the same");
    }
    if let Some(last) = wait.sends.last() {
        problem = problem.cite(last.line.place, "target", "the last such send");
    }
    Some(suspect(problem, odd))
}
