//! Finds the record at fault, and the others that show why.

use stepwell_core::NodeId;
use stepwell_core::logs::Highlight;
use stepwell_core::text::count;
use stepwell_core::trace::{Blocked, Citation, Finality, Obstacle, Problem, Turn};

use super::order::OrderedRecords;
use super::store::{Entry, Id};
use crate::Record;
use crate::spec::{Cause, Change, JUSTIFIED_DEATH, JUSTIFIED_INCARNATION};

/// The problem to report, given the turns at which nodes were blocked.
pub(super) fn diagnose(
    records: &OrderedRecords<'_>,
    expected: Option<usize>,
    miscount: Option<Problem>,
    blocked: &[Blocked],
) -> Option<Problem> {
    let counted = expected == Some(records.logs.len());
    let rejected =
        Vec::from_iter(blocked.iter().filter_map(|blocked| Rejected::new(records, blocked)));
    // What one node's own records rule out is a fault, whatever is missing.
    let broken = rejected
        .first()
        .filter(|first| !first.blocked.obstacle.is_waiting())
        .map(Rejected::problem);
    let problems = records
        .problems
        .iter()
        .cloned()
        .chain(broken)
        .chain(no_whole_record(records))
        .chain(miscount);
    // With every node accounted for, an identity that never started was made up.
    let unknown_member = rejected.iter().filter(|_| !counted).find_map(Rejected::unknown_member);
    Problem::most_severe(problems.chain(unknown_member).chain(unlogged_peer(records)))
        .or_else(|| waiting(&rejected))
}

fn no_whole_record(records: &OrderedRecords<'_>) -> Option<Problem> {
    let torn = *records.trace.torn.keys().next().filter(|_| records.logs.is_empty())?;
    let problem = Problem::incomplete("record", "the logs hold no whole record");
    Some(problem.cite(torn, Highlight::Record, "a record must be all on one line"))
}

fn unlogged_peer(records: &OrderedRecords<'_>) -> Option<Problem> {
    let (_, name, line) =
        records.trace.nodes.iter().find(|&(id, ..)| records.node(id).is_none())?;
    let problem = Problem::incomplete("scenario", format!("no log has the records of node {name}"));
    Some(problem.cite(line, "peer", "it sent a packet").note(EVERY_LOG))
}

/// A turn that the specification rejected.
struct Rejected<'a> {
    records: &'a OrderedRecords<'a>,
    blocked: &'a Blocked,
    rule: &'static str,
    message: &'a str,
    change: Change<Id>,
    entry: &'a Entry,
}

impl<'a> Rejected<'a> {
    fn new(records: &'a OrderedRecords<'a>, blocked: &'a Blocked) -> Option<Self> {
        let (Obstacle::Waiting(why) | Obstacle::Disabled(why)) = &blocked.obstacle else {
            return None;
        };
        let (change, entry) = records.turn(blocked.turn);
        Some(Self { records, blocked, rule: why.rule, message: &why.message, change, entry })
    }

    /// Explains it as a fault.
    fn problem(&self) -> Problem {
        let mut problem = self.blocked.problem.clone();
        let label = problem.history.last().map(|(_, words)| words.clone()).unwrap_or_default();
        let field = match (self.change, self.entry.record.cause) {
            (Change::Raise(_), Some(Cause::Heard(_))) if !self.blocked.obstacle.is_waiting() => {
                "heard"
            }
            _ if self.rule == JUSTIFIED_INCARNATION => "incarnation",
            _ => "kind",
        };
        problem.violation.message = self.message.to_owned();
        problem.citations = vec![Citation::new(self.entry.line_id, field, label)];
        problem.citations.extend(self.evidence().into_iter().flatten());
        problem
    }

    /// The records that the rule looked at.
    fn evidence(&self) -> [Option<Citation>; 2] {
        let cite =
            |entry: &Entry, field: &str, label: &str| Citation::new(entry.line_id, field, label);
        let life = self.entry.record.life;
        let past =
            self.records.logs[self.blocked.turn.node].changes(..self.blocked.turn.index).rev();
        let mut past = past.take_while(|(_, entry)| entry.record.life == life);
        let start = past.clone().last().map(|(_, entry)| entry);
        let declared = |field| start.map(|start| cite(start, field, "as it declared here"));
        match self.change {
            Change::Hold(member, _) if self.rule == JUSTIFIED_INCARNATION => {
                [self.highest(member).map(|at| cite(at, "incarnation", "its highest")), None]
            }
            Change::Hold(member, _) | Change::Forget(member) => {
                let about = |change| matches!(change, Change::Hold(of, _) | Change::Forget(of) if of == member);
                let held =
                    past.find(|&(change, _)| about(change)).map(|(change, entry)| match change {
                        Change::Hold(_, record) => {
                            cite(entry, "kind", &format!("{record} since here"))
                        }
                        _ => cite(entry, "kind", "forgotten here"),
                    });
                let bound = match self.change {
                    Change::Forget(_) => declared("tombstone_us"),
                    _ => declared("min_suspicion_us").filter(|_| self.rule == JUSTIFIED_DEATH),
                };
                [held, bound]
            }
            Change::Raise(_) => {
                let sets = |change| {
                    matches!(change, Change::Start { .. } | Change::Raise(_) | Change::Renew(..))
                };
                let set = past.find(|&(change, _)| sets(change));
                [
                    set.map(|(_, entry)| cite(entry, "incarnation", "its incarnation until then")),
                    None,
                ]
            }
            _ => [None, None],
        }
    }

    /// The record in which an identity reaches its highest incarnation, in any life.
    fn highest(&self, member: Id) -> Option<&'a Entry> {
        let sets_it = |(own, _, entry): &(Id, Record, &Entry)| {
            use Change::{Raise, Renew, Start};
            let sets = matches!(
                entry.record.change,
                Some(Start { incarnation: Some(_), .. } | Renew(..) | Raise(_))
            );
            sets && *own == member
        };
        let reached = self.records.logs[self.records.owner(member)?].news().filter(sets_it);
        reached.max_by_key(|(_, record, _)| record.incarnation).map(|(.., entry)| entry)
    }

    /// The member whose record it changes, if no log shows that member start.
    fn unknown_member(&self) -> Option<Problem> {
        let Change::Hold(member, _) = self.change else { return None };
        let name = self
            .records
            .owner(member)
            .is_none()
            .then(|| self.records.trace.identities.name(member))?;
        let problem = Problem::incomplete("scenario", format!("no log has the start of {name}"))
            .cite(self.entry.line_id, "member", "it is in a view here");
        Some(problem.note(EVERY_LOG))
    }

    /// The one node whose records could justify it, if that is known.
    fn justifier(&self) -> Option<NodeId> {
        match self.change {
            Change::Hold(member, _) if self.rule == JUSTIFIED_INCARNATION => {
                self.records.owner(member)
            }
            _ => self.records.node(self.entry.record.peer?),
        }
    }

    /// How far it is from being the first cause: 0 unless it may only echo a record at which, or
    /// before which, another node has stopped.
    fn distance_from_cause(&self, stopped: &[Option<Turn>]) -> u8 {
        let unreplayed = |node: NodeId| {
            let turn = stopped[node].filter(|_| node != self.blocked.turn.node)?;
            Some(self.records.logs[node].changes(turn.index..).map(|(change, _)| change))
        };
        let raised = |change| match (change, self.change) {
            (Change::Raise(to), Change::Hold(_, record)) => to >= record.incarnation,
            (Change::Start { member, .. } | Change::Renew(member, _), Change::Hold(of, _)) => {
                member == of
            }
            _ => false,
        };
        let told = |change| match (change, self.change) {
            (_, Change::Hold(..)) => change == self.change || change == Change::Leave,
            (Change::Hold(member, _), _) => {
                self.records.owner(member) == Some(self.blocked.turn.node)
            }
            _ => false,
        };
        let member = self.justifier().filter(|_| self.rule == JUSTIFIED_INCARNATION);
        let peer = self.entry.record.peer.and_then(|peer| self.records.node(peer));
        if member.and_then(unreplayed).is_some_and(|mut later| later.any(raised)) {
            2
        } else {
            peer.and_then(unreplayed).is_some_and(|mut later| later.any(told)).into()
        }
    }
}

const EVERY_LOG: &str = "give the logs of every node, with each of its lives";

/// Explains why nodes wait for records that no log has. It is a fault if no such record can be
/// missing, and otherwise the logs are incomplete.
fn waiting(all: &[Rejected<'_>]) -> Option<Problem> {
    let records = all.first()?.records;
    let mut stopped = vec![None; records.logs.len()];
    all.iter().for_each(|each| stopped[each.blocked.turn.node] = Some(each.blocked.turn));
    // A live record can wait only for its member, which may have stopped for a cause of its own.
    let rank = |each: &&Rejected<'_>| {
        let waits_for_member = matches!(each.change, Change::Hold(member, record)
            if records.owner(member).is_none_or(|owner| record.is_live() && stopped[owner].is_some()));
        (
            each.distance_from_cause(&stopped),
            waits_for_member,
            Some(each.blocked.turn).filter(|_| !waits_for_member),
        )
    };
    let first = all.iter().min_by_key(rank)?;
    let mut problem = first.problem();
    let others = (0..records.logs.len()).filter(|&node| node != first.blocked.turn.node);
    let mut justifiers = others.filter(|&node| first.justifier().is_none_or(|only| only == node));
    let open = justifiers
        .find_map(|node| Some((records.logs[node].name, *records.logs[node].without_end.last()?)));
    problem = match open {
        Some((name, last)) => {
            problem.cite(last, Highlight::Record, "the last record of a life with no end").note(format!(
                "what justifies it may be missing from the log of node {name}; if that log is \
                 whole, and was written before each packet, this is a fault"
            ))
        }
        None => Problem { finality: Finality::Provisional, ..problem }
            .note("nothing that can have come before it justifies it, unless the log of a whole life is missing"),
    };
    Some(match all.len() - 1 {
        0 => problem,
        more => problem.note(format!("the replay of {} stops too", count(more, "other node"))),
    })
}
