//! Puts each node's lives in order, and checks the rules that need no model.

use std::ops::Bound::Excluded;
use std::slice::SliceIndex;

use rustc_hash::FxHashMap;
use stepwell_core::NodeId;
use stepwell_core::logs::{Highlight, LineId};
use stepwell_core::trace::{Problem, Turn, check_sequence};

use super::store::{Entry, Id, SwimTrace};
use super::torn::{self, ONLY_THE_LAST};
use crate::spec::Change;
use crate::{Record, State};

/// All the lives of one node.
pub(super) struct NodeRecords<'a> {
    pub(super) name: &'a str,
    /// The line of its first record.
    pub(super) first: LineId,
    /// Its changes, up to the first record that is missing or out of place.
    pub(super) turns: Vec<&'a Entry>,
    pub(super) lives: usize,
    /// The last record of each life that has no end record.
    pub(super) without_end: Vec<LineId>,
}

impl<'a> NodeRecords<'a> {
    /// The changes of the turns in a range, each with its record.
    pub(super) fn changes(
        &self,
        range: impl SliceIndex<[&'a Entry], Output = [&'a Entry]>,
    ) -> impl DoubleEndedIterator<Item = (Change<Id>, &'a Entry)> + Clone {
        self.turns[range].iter().filter_map(|&entry| Some((entry.record.change?, entry)))
    }

    /// What each turn lets the node say, of a member or of itself.
    pub(super) fn news(&self) -> impl Iterator<Item = (Id, Record, &'a Entry)> {
        let (mut own, mut at) = (0, 0);
        self.changes(..).map(move |(change, entry)| {
            match change {
                Change::Hold(member, record) => return (member, record, entry),
                Change::Leave => return (own, Record::new(State::Dead, at), entry),
                Change::Start { member, incarnation, .. } => {
                    (own, at) = (member, incarnation.unwrap_or(0))
                }
                Change::Renew(member, incarnation) => (own, at) = (member, incarnation),
                Change::Raise(incarnation) => at = incarnation,
                Change::Forget(_) | Change::Yield => {}
            }
            (own, Record::new(State::Alive, at), entry)
        })
    }
}

/// The records of a run, in the order in which each node wrote them.
pub(super) struct OrderedRecords<'a> {
    pub(super) trace: &'a SwimTrace,
    /// In order of their names. A position is a [`NodeId`].
    pub(super) logs: Vec<NodeRecords<'a>>,
    /// The log of each node's name.
    positions: Vec<Option<NodeId>>,
    /// The node that took each identity, and the record in which it first did.
    owners: Vec<Option<(NodeId, LineId)>>,
    /// The node that wrote each log, unless several did. It is needed only if a record is torn.
    writers: FxHashMap<usize, Option<Id>>,
    pub(super) problems: Vec<Problem>,
}

impl<'a> OrderedRecords<'a> {
    /// `trace` must be sorted.
    pub(super) fn new(trace: &'a SwimTrace) -> Self {
        let mut logged: Vec<_> = trace.entries.iter().filter(|all| !all.is_empty()).collect();
        let name = |entries: &[Entry]| trace.nodes.name(entries[0].record.node);
        // By length first, so that 10 follows 9.
        tiny_sort::stable::sort_by_key(&mut logged, |entries| (name(entries).len(), name(entries)));
        let mut records = Self {
            trace,
            logs: vec![],
            positions: vec![None; trace.nodes.iter().len()],
            owners: vec![None; trace.identities.iter().len()],
            writers: if trace.torn.is_empty() { FxHashMap::default() } else { writers(trace) },
            problems: vec![],
        };
        for entries in logged {
            records.positions[usize::from(entries[0].record.node)] = Some(records.logs.len());
            let log = records.log(name(entries), entries);
            records.logs.push(log);
        }
        let without_end = records.logs.iter().flat_map(|log| &log.without_end).copied();
        records.problems.extend(torn::excess(&trace.torn, without_end));
        records
    }

    pub(super) fn turn(&self, turn: Turn) -> (Change<Id>, &'a Entry) {
        let entry = self.logs[turn.node].turns[turn.index];
        (entry.record.change.expect("an end record is no turn"), entry)
    }

    /// The node of this name, unless no log has its records.
    pub(super) fn node(&self, name: Id) -> Option<NodeId> {
        self.positions[usize::from(name)]
    }

    /// The node that has or had this identity, unless no log shows one.
    pub(super) fn owner(&self, identity: Id) -> Option<NodeId> {
        Some(self.owners[usize::from(identity)]?.0)
    }

    /// The one node that wrote a log with a torn record.
    pub(super) fn writer(&self, line_id: LineId) -> Option<&'a str> {
        Some(self.trace.nodes.name((*self.writers.get(&line_id.log())?)?))
    }

    fn log(&mut self, name: &'a str, entries: &'a [Entry]) -> NodeRecords<'a> {
        let first = entries[0].line_id;
        let mut log = NodeRecords { name, first, turns: vec![], lives: 0, without_end: vec![] };
        let mut whole = true;
        for life in entries.chunk_by(|one, next| one.record.life == next.record.life) {
            log.lives += 1;
            let last = life.last().filter(|last| last.record.change.is_some());
            log.without_end.extend(last.map(|last| last.line_id));
            let (replayable, problems) = self.life(name, life);
            let changes = life[..replayable].iter().filter(|entry| entry.record.change.is_some());
            log.turns.extend(changes.filter(|_| whole));
            whole &= replayable == life.len();
            self.problems.extend(problems);
        }
        log
    }

    /// How many of a life's records can be replayed, and what is wrong with the others.
    fn life(&mut self, name: &str, life: &[Entry]) -> (usize, Vec<Problem>) {
        let (mut replayable, mut identity, mut misplaced) = (0, None, None);
        for (index, entry) in life.iter().enumerate() {
            let previous = index.checked_sub(1).map(|index| &life[index]);
            // A repeat is reported as one, and nothing else can be said of it.
            if previous.is_some_and(|previous| previous.record.sequence == entry.record.sequence) {
                break;
            }
            misplaced = previous.and_then(|previous| self.after(name, previous, entry));
            misplaced = misplaced.or_else(|| start(name, entry));
            misplaced = misplaced.or_else(|| self.identify(name, entry, &mut identity));
            if misplaced.is_some() {
                break;
            }
            replayable += usize::from(entry.record.sequence == index as u64);
        }
        let sequences = life.iter().map(|entry| (entry.record.sequence, entry.line_id));
        let numbering = check_sequence(name, sequences).map(|problem| {
            problem.note(format!("these are records of its life {}", life[0].record.life))
        });
        (replayable, numbering.into_iter().chain(misplaced).collect())
    }

    /// What forbids `entry` to follow `previous` in one life.
    fn after(&self, name: &str, previous: &Entry, entry: &Entry) -> Option<Problem> {
        if previous.record.change.is_none() {
            let problem = Problem::invalid("end", format!("node {name} goes on after its end"));
            let problem = problem.cite(entry.line_id, "life", "a record of the same life");
            return Some(problem.cite(previous.line_id, "kind", "it ended here"));
        }
        let (then, now) = (previous.record.time, entry.record.time);
        if now < then {
            let message = format!("node {name}'s clock runs back by {}", then - now);
            let problem = Problem::invalid("clock", message)
                .cite(entry.line_id, "time_us", "this is earlier")
                .cite(previous.line_id, "time_us", "than this");
            return Some(problem.note("log the monotonic clock that the node's timers use"));
        }
        // Where nodes share a log, it may be the last record of another.
        let alone =
            self.writer(entry.line_id).is_some() && previous.line_id.log() == entry.line_id.log();
        let between = (alone && previous.line_id < entry.line_id).then_some(previous.line_id)?;
        let (torn, _) =
            self.trace.torn.range((Excluded(between), Excluded(entry.line_id))).next()?;
        let problem = Problem::invalid("record", "the JSON is cut short");
        let problem = problem.cite(*torn, Highlight::Record, ONLY_THE_LAST);
        Some(problem.cite(entry.line_id, "life", "but that life goes on here"))
    }

    /// Follows who the node is. An identity belongs to one node, and is in the views of others.
    fn identify(&mut self, name: &str, entry: &Entry, own: &mut Option<Id>) -> Option<Problem> {
        let identity = match entry.record.change? {
            Change::Start { member, .. } | Change::Renew(member, _) => member,
            Change::Hold(member, _) if Some(member) == *own => {
                let message = format!("node {name} holds a record of itself");
                let label = "log what concerns itself as `raise`, `renew`, `yield` or `leave`";
                return Some(Problem::invalid("identity", message).cite(
                    entry.line_id,
                    "member",
                    label,
                ));
            }
            _ => return None,
        };
        *own = Some(identity);
        let here = (self.logs.len(), entry.line_id);
        let (node, first) = *self.owners[usize::from(identity)].get_or_insert(here);
        let (other, identity) = (self.logs.get(node)?.name, self.trace.identities.name(identity));
        let message = format!("nodes {other} and {name} both take the identity {identity}");
        let problem = Problem::invalid("identity", message)
            .cite(entry.line_id, "identity", "taken again here")
            .cite(first, "identity", "first taken here");
        Some(problem.note("a member that moves to another address must keep its `node`"))
    }
}

/// A life begins with its one start record.
fn start(name: &str, entry: &Entry) -> Option<Problem> {
    let starts = matches!(entry.record.change, Some(Change::Start { .. }));
    let (message, field, label) = match (entry.record.sequence, starts) {
        (0, false) => ("begins a life with no start record", "kind", "this must be \"start\""),
        (1.., true) => ("starts in the middle of a life", "sequence", "each life counts from 0"),
        _ => return None,
    };
    Some(Problem::invalid("start", format!("node {name} {message}")).cite(
        entry.line_id,
        field,
        label,
    ))
}

fn writers(trace: &SwimTrace) -> FxHashMap<usize, Option<Id>> {
    let mut writers = FxHashMap::default();
    for Entry { record, line_id } in trace.entries.iter().flatten() {
        writers
            .entry(line_id.log())
            .or_insert(Some(record.node))
            .take_if(|node| *node != record.node);
    }
    writers
}
