//! Hands the replayer each node's changes, as actions of the specification.

use std::cell::OnceCell;
use std::fmt;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use stepwell_core::logs::LineId;
use stepwell_core::run::{self, RecordedStep, StepKind};
use stepwell_core::trace::{Blocked, Citation, Comparison, Problem, Script, Turn};
use stepwell_core::{Model, NodeId};

use super::causes::causes;
use super::order::OrderedRecords;
use super::store::Id;
use super::{diagnosis, summary};
use crate::spec::{Action, Cause, Change, Member, NodeView, Specification};
use crate::{Record, State};

/// An identity, which prints as the log spells it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Identity(Box<str>);

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

pub(super) struct SwimScript<'a> {
    records: OrderedRecords<'a>,
    /// The specification's number for each identity.
    members: Vec<Member>,
    /// The greatest record of each identity that any node has held so far.
    greatest: Vec<Option<Record>>,
    /// Only a page needs them.
    causes: OnceCell<FxHashMap<Turn, Turn>>,
}

/// The specification before any change, and its number for each identity.
fn specification(records: &OrderedRecords<'_>) -> (Specification<Identity>, Vec<Member>) {
    let mut spec = Specification::new(records.logs.len());
    let number =
        |(id, name, _): (Id, &str, _)| spec.intern(&Identity(name.into()), records.owner(id));
    let members = records.trace.identities.iter().map(number).collect();
    (spec, members)
}

fn phase(observer: &NodeView) -> &'static str {
    match observer.count(State::Alive) + observer.count(State::Suspect) {
        _ if observer.is_leaving() => "leaving",
        0 => "alone",
        _ => "member",
    }
}

impl<'a> SwimScript<'a> {
    pub(super) fn new(records: OrderedRecords<'a>) -> Self {
        let (_, members) = specification(&records);
        Self { records, greatest: vec![None; members.len()], members, causes: OnceCell::new() }
    }

    /// The cell of the page for a record of the identity `name` at `node`.
    fn belief(&self, node: NodeId, name: &str, record: Record) -> (NodeId, String) {
        let own = name == self.records.logs[node].name;
        (node, if own { record.to_string() } else { format!("{record} as {name}") })
    }
}

impl Script for SwimScript<'_> {
    type Model = Specification<Identity>;

    fn names(&self) -> Vec<String> {
        self.records.logs.iter().map(|log| log.name.to_owned()).collect()
    }

    fn participants(&self) -> Vec<(NodeId, Citation)> {
        let firsts = self
            .records
            .logs
            .iter()
            .map(|log| Citation::new(log.first, "node", "one node too many"));
        firsts.enumerate().collect()
    }

    fn model(&self) -> Self::Model {
        specification(&self.records).0
    }

    fn turns(&self, node: NodeId) -> usize {
        self.records.logs[node].turns.len()
    }

    fn lines(&self, turn: Turn) -> Vec<LineId> {
        vec![self.records.turn(turn).1.line_id]
    }

    #[inline]
    fn before(&mut self, turn: Turn, _: &mut Self::Model, _: &mut Comparison) -> Option<Action> {
        #[cfg(test)]
        tests::ATTEMPTS.set(tests::ATTEMPTS.get() + 1);
        let (change, entry) = self.records.turn(turn);
        let change = change.map(|id| self.members[usize::from(id)]);
        Some(Action { node: turn.node, now: entry.record.time, change, cause: entry.record.cause })
    }

    #[inline]
    fn after(
        &mut self,
        turn: Turn,
        _: &Self::Model,
        _: &Option<Record>,
        comparison: &mut Comparison,
    ) -> Option<NodeId> {
        comparison.observed(1);
        match self.records.turn(turn).0 {
            Change::Hold(member, record) => {
                let greatest = &mut self.greatest[usize::from(member)];
                let news = record.state != State::Alive && Some(record) > *greatest;
                *greatest = Some(record).max(*greatest);
                self.records.owner(member).filter(|_| news)
            }
            Change::Forget(_) => None,
            _ => Some(turn.node),
        }
    }

    /// A change waits for something to happen to one member, at whichever node. So it is filed
    /// under that member's own node, and so is whatever happens to it.
    #[inline]
    fn waits_for(&self, turn: Turn) -> Option<NodeId> {
        let owner =
            self.records.turn(turn).0.record().and_then(|(member, _)| self.records.owner(member));
        owner.or(Some(turn.node))
    }

    fn describe(&self, turn: Turn, _: Option<&Option<Record>>) -> RecordedStep {
        let (change, entry) = self.records.turn(turn);
        let own = entry.record.cause == Some(Cause::Timer);
        let text = match change.map(|id| self.records.trace.identities.name(id)) {
            Change::Start { member, .. } => format!("starts as {member}"),
            Change::Hold(member, record) if own => format!("decides that {member} is {record}"),
            Change::Hold(member, record) if entry.record.peer.is_some() => {
                format!("learns that {member} is {record}")
            }
            Change::Hold(member, record) => format!("holds {member} {record}"),
            Change::Forget(member) => format!("forgets {member}"),
            Change::Raise(incarnation) => format!("raises its incarnation to {incarnation}"),
            Change::Renew(member, _) => format!("renews its identity as {member}"),
            Change::Yield => "takes itself for dead".to_owned(),
            Change::Leave => "leaves".to_owned(),
        };
        let from = entry.record.peer.and_then(|peer| self.records.node(peer));
        let kind = match change {
            Change::Start { .. } => StepKind::Start,
            Change::Leave => StepKind::Leave,
            _ => StepKind::Local,
        };
        RecordedStep { kind, text, from, ..RecordedStep::default() }
    }

    #[inline]
    fn kind_key(&self, turn: Turn, spec: &Self::Model, _: &Option<Record>) -> Option<impl Hash> {
        let (change, entry) = self.records.turn(turn);
        let cause = (entry.record.cause == Some(Cause::Timer), entry.record.peer.is_some());
        Some((std::mem::discriminant(&change), cause, phase(spec.observe(turn.node)?)))
    }

    fn state(&self, spec: &Self::Model, node: NodeId, rejected: Option<Turn>) -> run::State {
        let Some(observer) = spec.observe(node) else { return run::State::new("down") };
        let mut state =
            run::State::new(phase(observer)).field("identity", &spec.identity(observer.member()).0);
        if let Some(incarnation) = observer.incarnation() {
            state = state.field("incarnation", incarnation);
        }
        // A node has one cell, which shows its latest identity.
        let view = observer.view().filter_map(|held| Some((spec.address(held.0)?, held)));
        let mut view: Vec<_> = view.collect();
        tiny_sort::stable::sort_by_key(&mut view, |&(node, (member, record))| {
            (node, spec.is_superseded(member), !record.is_live())
        });
        view.dedup_by_key(|&mut (node, _)| node);
        let belief = |(node, (member, record))| self.belief(node, &spec.identity(member).0, record);
        state.beliefs = view.into_iter().map(belief).collect();
        if let Some((Change::Hold(member, record), _)) =
            rejected.map(|turn| self.records.turn(turn))
            && let Some(owner) = self.records.owner(member)
        {
            state.beliefs.retain(|&(peer, _)| peer != owner);
            state.beliefs.push(self.belief(
                owner,
                self.records.trace.identities.name(member),
                record,
            ));
        }
        state
    }

    fn cause(&self, turn: Turn) -> Option<Turn> {
        self.causes.get_or_init(|| causes(&self.records)).get(&turn).copied()
    }

    fn diagnose(
        &self,
        _: &Self::Model,
        expected: Option<usize>,
        miscount: Option<Problem>,
        blocked: &[Blocked],
    ) -> Option<Problem> {
        diagnosis::diagnose(&self.records, expected, miscount, blocked)
    }

    fn summary(&self, _: &Self::Model, _: Option<usize>) -> Vec<String> {
        vec![summary::summary(&self.records)]
    }

    fn warnings(&self, _: &Self::Model) -> Vec<String> {
        summary::warnings(&self.records)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use serde_json::json;

    use super::*;

    thread_local!(pub(super) static ATTEMPTS: Cell<usize> = const { Cell::new(0) });

    /// Each node refutes, and then accuses its neighbour, so only one can move at a time.
    #[test]
    fn a_chain_of_accusations_takes_a_linear_number_of_attempts() {
        const NODES: usize = 3_000;
        for accuses_next in [false, true] {
            let mut records = vec![];
            for link in 0..NODES {
                let position = |link| if accuses_next { link } else { NODES - link };
                let name = |link| format!("{:04}", position(link));
                let log = [
                    Some(
                        json!({"kind": "start", "format": 1, "incarnation": 0, "min_suspicion_us": 1}),
                    ),
                    (link > 0).then(|| json!({"kind": "raise", "incarnation": 1})),
                    (link + 1 < NODES).then(
                        || json!({"kind": "suspect", "member": name(link + 1), "incarnation": 0}),
                    ),
                    Some(json!({"kind": "end"})),
                ];
                for (sequence, mut record) in log.into_iter().flatten().enumerate() {
                    (record["node"], record["sequence"]) = (name(link).into(), sequence.into());
                    (record["life"], record["time_us"]) = (1.into(), 0.into());
                    records.push((
                        LineId::new(position(link), sequence as u64 + 1),
                        record.to_string(),
                    ));
                }
            }
            records.sort();
            ATTEMPTS.set(0);
            let lines = records.iter().map(|(line, record)| (*line, record.as_str()));
            let replayed = crate::swim().validate_records(lines, None).unwrap();
            assert!(replayed.problem.is_none(), "{:?}", replayed.problem);
            assert!((2 * NODES..10 * NODES).contains(&ATTEMPTS.get()), "{}", ATTEMPTS.get());
        }
    }
}
