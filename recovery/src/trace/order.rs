//! Puts each node's records in the order in which the node committed them.

use stepwell_core::NodeId;
use stepwell_core::logs::LineId;
use stepwell_core::trace::{Citation, Turn};

use super::store::{Execution, Log, RecoveryTrace, Send};
use crate::{Message, TxId};

/// A node is replayed through this many short batches, for a hint at what is wrong. The model
/// sends each in full, which for all of them could be far more work than the log is long.
const MAX_SHORT_BATCHES: usize = 4;

/// One action of a node, as a position among its records.
#[derive(Clone, Copy)]
enum Position {
    Start,
    Retry { first: u32, sends: u32 },
    Execution(u32),
}

/// One action of a node.
#[derive(Clone, Copy)]
pub(super) enum Item<'a> {
    Start,
    /// The sends of one batch, by sequence.
    Retry(&'a [Send]),
    Execution(&'a Execution),
}

/// The records of a run. Sends are in order of batch, and executions in order of version.
pub(super) struct OrderedRecords<'a> {
    pub(super) trace: &'a RecoveryTrace,
    /// How many locations are expected. They are the first nodes.
    pub(super) locations: usize,
    positions: Vec<Vec<Position>>,
}

impl<'a> OrderedRecords<'a> {
    pub(super) fn new(trace: &'a mut RecoveryTrace, locations: usize) -> Self {
        let positions = trace.logs.iter_mut().map(commit_order).collect();
        let mut records = Self { trace, locations, positions };
        for node in 0..records.positions.len() {
            let is_short = |item| matches!(item, Item::Retry(batch) if batch.len() < records.full_length(batch));
            let short = records.items(node).enumerate().filter(|&(_, item)| is_short(item));
            let end = short.map(|(index, _)| index).nth(MAX_SHORT_BATCHES);
            records.positions[node].truncate(end.unwrap_or(usize::MAX));
        }
        records
    }

    /// Cites a node's `start` for its configuration.
    pub(super) fn configuration(&self, node: NodeId, label: &str) -> Option<Citation> {
        let start = self.trace.logs[node].starts.first()?;
        Some(Citation::new(start.line.line_id, "expected_locations", label))
    }

    /// The nodes that have a record.
    pub(super) fn participants(&self) -> impl Iterator<Item = (NodeId, &'a Log)> + use<'a> {
        self.trace.logs.iter().enumerate().filter(|(_, log)| log.len() > 0)
    }

    #[inline]
    pub(super) fn item(&self, Turn { node, index }: Turn) -> Option<Item<'a>> {
        let log = &self.trace.logs[node];
        Some(match *self.positions[node].get(index)? {
            Position::Start => Item::Start,
            Position::Retry { first, sends } => {
                Item::Retry(&log.sends[first as usize..][..sends as usize])
            }
            Position::Execution(at) => Item::Execution(&log.executions[at as usize]),
        })
    }

    /// How many actions a node has.
    pub(super) fn turns(&self, node: NodeId) -> usize {
        self.positions[node].len()
    }

    /// The lines that recorded a turn.
    pub(super) fn line_ids(&self, turn: Turn) -> Vec<LineId> {
        match self.item(turn) {
            Some(Item::Start) => vec![self.trace.logs[turn.node].starts[0].line.line_id],
            Some(Item::Retry(batch)) => batch.iter().map(|send| send.line.line_id).collect(),
            Some(Item::Execution(execution)) => vec![execution.line.line_id],
            None => vec![],
        }
    }

    /// A node's actions, in order.
    pub(super) fn items(&self, node: NodeId) -> impl Iterator<Item = Item<'a>> {
        (0..).map_while(move |index| self.item(Turn { node, index }))
    }

    /// A node's first gossip send, and the txid that it recovered according to that.
    pub(super) fn first_gossip(&self, node: NodeId) -> Option<(&'a Send, TxId)> {
        let sends = self.trace.logs[node].sends.iter();
        let gossips =
            sends.filter_map(|send| Some((send, self.trace.message(send.message).txid()?)));
        gossips.min_by_key(|(send, _)| send.line)
    }

    /// How many sends the retry that begins as `batch` does must have.
    #[inline]
    pub(super) fn full_length(&self, batch: &[Send]) -> usize {
        match self.trace.message(batch[0].message) {
            Message::Vote => self.locations + 1,
            Message::IAmOpen => self.locations.saturating_sub(1),
            Message::Gossip(_) => self.locations,
        }
    }
}

/// The sends of each batch of a log that is in order.
pub(super) fn batches(log: &Log) -> impl Iterator<Item = &[Send]> {
    log.sends.chunk_by(|one, next| one.batch == next.batch)
}

/// At each version: the write, then the retries that read it, then the other reads.
fn commit_order(log: &mut Log) -> Vec<Position> {
    tiny_sort::stable::sort_by_key(&mut log.starts, |start| start.line);
    sort(&mut log.sends, |send| (send.batch, send.line));
    sort(&mut log.executions, |each| (each.version, !each.is_write(), each.line));
    let (mut retries, mut first) = (vec![], 0);
    for sends in batches(log).map(|batch| batch.len() as u32) {
        retries.push((first, sends));
        first += sends;
    }
    let head = |&(first, _): &(u32, u32)| &log.sends[first as usize];
    sort(&mut retries, |retry| (head(retry).pre_version, head(retry).line));

    let mut order = Vec::with_capacity(1 + retries.len() + log.executions.len());
    order.extend(log.starts.first().map(|_| Position::Start));
    let mut retries = retries.into_iter().peekable();
    let position = |(first, sends)| Position::Retry { first, sends };
    for (at, execution) in log.executions.iter().enumerate() {
        let later = (execution.version, !execution.is_write());
        while let Some(retry) = retries.next_if(|retry| (head(retry).pre_version, false) < later) {
            order.push(position(retry));
        }
        order.push(Position::Execution(at as u32));
    }
    order.extend(retries.map(position));
    order
}

/// Sorts in linear time what only threads racing to log have put out of order.
fn sort<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    let mut swaps = 4 * items.len();
    for end in 1..items.len() {
        let mut at = end;
        while at > 0 && key(&items[at]) < key(&items[at - 1]) {
            if swaps == 0 {
                return tiny_sort::stable::sort_by_key(items, key);
            }
            items.swap(at, at - 1);
            (at, swaps) = (at - 1, swaps - 1);
        }
    }
}
