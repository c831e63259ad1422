//! Finds the record at fault, and the others that show why.

use stepwell_core::NodeId;
use stepwell_core::logs::Highlight;
use stepwell_core::text::count;
use stepwell_core::trace::{Blocked, Citation, Finality, Obstacle, Problem, Turn};

use super::node_logs::NodeLogs;
use super::store::{Entry, Id};
use crate::spec::{Cause, Change, JUSTIFIED_DEATH, JUSTIFIED_INCARNATION};

/// The problem to report, given the turns at which nodes were blocked.
pub(super) fn diagnose(
    run: &NodeLogs<'_>,
    expected: Option<usize>,
    miscount: Option<Problem>,
    blocked: &[Blocked],
) -> Option<Problem> {
    let counted = expected == Some(run.logs.len());
    let rejected = Vec::from_iter(blocked.iter().filter_map(|stop| Rejected::new(run, stop)));
    // What one node's own records rule out is a fault, whatever is missing.
    let broken =
        rejected.first().filter(|first| !first.stop.obstacle.is_waiting()).map(Rejected::problem);
    let problems =
        run.problems.iter().cloned().chain(broken).chain(no_whole_record(run)).chain(miscount);
    // With every node accounted for, an identity that never started was made up.
    let unknown_member = rejected.iter().filter(|_| !counted).find_map(Rejected::unknown_member);
    Problem::most_severe(problems.chain(unknown_member).chain(unlogged_peer(run)))
        .or_else(|| waiting(&rejected))
}

fn no_whole_record(run: &NodeLogs<'_>) -> Option<Problem> {
    let torn = *run.store.torn.keys().next().filter(|_| run.logs.is_empty())?;
    let problem = Problem::incomplete("record", "the logs hold no whole record");
    Some(problem.cite(torn, Highlight::Record, "a record must be all on one line"))
}

fn unlogged_peer(run: &NodeLogs<'_>) -> Option<Problem> {
    let (_, name, line) = run.store.nodes.iter().find(|&(id, ..)| run.node(id).is_none())?;
    let problem = Problem::incomplete("scenario", format!("no log has the records of node {name}"));
    Some(problem.cite(line, "peer", "it sent a packet").note(EVERY_LOG))
}

/// A turn that the specification rejected.
struct Rejected<'a> {
    run: &'a NodeLogs<'a>,
    stop: &'a Blocked,
    rule: &'static str,
    message: &'a str,
    change: Change<Id>,
    entry: &'a Entry,
}

impl<'a> Rejected<'a> {
    fn new(run: &'a NodeLogs<'a>, stop: &'a Blocked) -> Option<Self> {
        let (Obstacle::Waiting(why) | Obstacle::Disabled(why)) = &stop.obstacle else {
            return None;
        };
        let (change, entry) = run.turn(stop.turn)?;
        Some(Self { run, stop, rule: why.rule, message: &why.message, change, entry })
    }

    /// Explains it as a fault.
    fn problem(&self) -> Problem {
        let mut problem = self.stop.problem.clone();
        let label = problem.history.last().map(|(_, words)| words.clone()).unwrap_or_default();
        let field = match (self.change, self.entry.line.cause) {
            (Change::Raise(_), Some(Cause::Heard(_))) if !self.stop.obstacle.is_waiting() => {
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
        let life = self.entry.line.life;
        let past = self.run.logs[self.stop.turn.node].changes(..self.stop.turn.index).rev();
        let mut past = past.take_while(|(_, entry)| entry.line.life == life);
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
        let mut own = None;
        let reached =
            self.run.logs[self.run.owner(member)?].changes(..).filter_map(|(change, entry)| {
                let incarnation = match change {
                    Change::Start { member, incarnation, .. } => {
                        own = Some(member);
                        incarnation?
                    }
                    Change::Renew(member, incarnation) => {
                        own = Some(member);
                        incarnation
                    }
                    Change::Raise(incarnation) => incarnation,
                    _ => return None,
                };
                (own == Some(member)).then_some((incarnation, entry))
            });
        reached.max_by_key(|&(incarnation, _)| incarnation).map(|(_, entry)| entry)
    }

    /// The member whose record it changes, if no log shows that member start.
    fn unknown_member(&self) -> Option<Problem> {
        let Change::Hold(member, _) = self.change else { return None };
        let name =
            self.run.owner(member).is_none().then(|| self.run.store.identities.name(member))?;
        let problem = Problem::incomplete("scenario", format!("no log has the start of {name}"))
            .cite(self.entry.line_id, "member", "it is in a view here");
        Some(problem.note(EVERY_LOG))
    }

    /// The one node whose records could justify it, if that is known.
    fn justifier(&self) -> Option<NodeId> {
        match self.change {
            Change::Hold(member, _) if self.rule == JUSTIFIED_INCARNATION => self.run.owner(member),
            _ => self.run.node(self.entry.line.peer?),
        }
    }

    /// How far it is from being the first cause: 0 unless it may only echo a record at which, or
    /// before which, another node has stopped.
    fn distance_from_cause(&self, stopped: &[Option<Turn>]) -> u8 {
        let unreplayed = |node: NodeId| {
            let turn = stopped[node].filter(|_| node != self.stop.turn.node)?;
            Some(self.run.logs[node].changes(turn.index..).map(|(change, _)| change))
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
            (Change::Hold(member, _), _) => self.run.owner(member) == Some(self.stop.turn.node),
            _ => false,
        };
        let member = self.justifier().filter(|_| self.rule == JUSTIFIED_INCARNATION);
        let peer = self.entry.line.peer.and_then(|peer| self.run.node(peer));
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
    let run = all.first()?.run;
    let mut stopped = vec![None; run.logs.len()];
    all.iter().for_each(|each| stopped[each.stop.turn.node] = Some(each.stop.turn));
    // A live record can wait only for its member, which may have stopped for a cause of its own.
    let rank = |each: &&Rejected<'_>| {
        let waits_for_member = matches!(each.change, Change::Hold(member, record)
            if run.owner(member).is_none_or(|owner| record.is_live() && stopped[owner].is_some()));
        (
            each.distance_from_cause(&stopped),
            waits_for_member,
            Some(each.stop.turn).filter(|_| !waits_for_member),
        )
    };
    let first = all.iter().min_by_key(rank)?;
    let mut problem = first.problem();
    let others = (0..run.logs.len()).filter(|&node| node != first.stop.turn.node);
    let mut justifiers = others.filter(|&node| first.justifier().is_none_or(|only| only == node));
    let open = justifiers
        .find_map(|node| Some((run.logs[node].name, *run.logs[node].without_end.last()?)));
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
