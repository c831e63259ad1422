//! Suspects when a record differs from the model, and the records that explain the model.

use stepwell_core::text::count;
use stepwell_core::trace::{Blocked, Citation, Obstacle, Problem};
use stepwell_core::{Model, NodeId};

use super::numbering::{misplaced, rewritten_gossip, unwritten_gossip};
use super::suspect;
use crate::trace::order::{Item, OrderedRecords};
use crate::trace::store::{Execution, Log, Send};
use crate::{Kind, Phase, RecoveryNode};

/// A node at the turn where it failed.
struct FailedTurn<'a> {
    records: &'a OrderedRecords<'a>,
    id: NodeId,
    log: &'a Log,
    node: &'a RecoveryNode,
    /// Its executions before that turn, and those after it.
    past: &'a [Execution],
    future: &'a [Execution],
}

/// Explains why a node's turn failed.
pub(in crate::trace) fn mismatch(
    records: &OrderedRecords<'_>,
    cluster: &crate::Model,
    stop: &Blocked,
) -> Problem {
    let (mut problem, id) = (stop.problem.clone(), stop.turn.node);
    if let Obstacle::Disabled(_) = stop.obstacle {
        let expected = id < records.locations;
        problem.citations[0].highlight = if expected { "kind" } else { "node" }.into();
        problem.citations[0].label =
            if expected { "" } else { "not in `expected_locations`" }.into();
    }
    let (Some(node), Some(item)) = (cluster.observe(id), records.item(stop.turn)) else {
        return problem;
    };
    let log = &records.trace.logs[id];
    let executed =
        records.items(id).take(stop.turn.index).filter(|it| matches!(it, Item::Execution(_)));
    let (past, future) = log.executions.split_at(executed.count());
    let failed = FailedTurn { records, id, log, node, past, future };
    let difference = match &stop.obstacle {
        Obstacle::Differs(differences) => Some((differences[0].field, differences[0].record)),
        _ => None,
    };
    match item {
        Item::Start => problem,
        Item::Retry(batch) => failed.retry(batch, difference, problem),
        Item::Execution(record) => failed.execution(record, difference.map(|it| it.0), problem),
    }
}

/// Adds a mismatch in the part of an incomplete run that can be replayed, as its likely cause.
pub(in crate::trace) fn with_mismatch(mut problem: Problem, mismatch: Option<Problem>) -> Problem {
    let Some(mut mismatch) = mismatch.filter(|mismatch| mismatch.violation.rule != "start") else {
        return problem;
    };
    // A missing record is reason enough for a mismatch after it.
    if matches!(&*problem.violation.rule, "config" | "sequence" | "start") {
        return problem;
    }
    problem.notes.insert(0, format!("the likely cause is that {}", mismatch.violation.message));
    problem.notes.extend(mismatch.notes);
    problem.history = mismatch.history;
    // The best suspect of each, and then the others.
    let lead = mismatch.citations.first().map(|citation| citation.line);
    let rest = mismatch.citations.iter().position(|citation| Some(citation.line) != lead);
    let rest = mismatch.citations.split_off(rest.unwrap_or(mismatch.citations.len()));
    let at = if problem.violation.rule == "retry" { problem.citations.len().min(1) } else { 0 };
    problem.citations.splice(at..at, mismatch.citations);
    problem.citations.extend(rest);
    problem
}

impl FailedTurn<'_> {
    /// The record that left the node in its phase, or with `timeout` in its timeout phase.
    fn entered(&self, timeout: bool) -> Option<Citation> {
        let phase = |each: &Execution| if timeout { each.post_timeout } else { each.post };
        let (field, what) =
            if timeout { ("post_timeout", "timeout phase") } else { ("post", "phase") };
        let current = self.past.last().map_or(Phase::Gossiping, phase);
        let since = self.past.iter().rev().take_while(|each| phase(each) == current).last();
        Some(match since.filter(|_| current != Phase::Gossiping) {
            Some(each) => {
                Citation::new(each.line.line_id, field, format!("its {what} became {current} here"))
            }
            None => {
                let label = format!("its {what} has been Gossiping since its start");
                Citation::new(self.log.starts.first()?.line.line_id, "kind", label)
            }
        })
    }

    /// The record that gave the node its chosen location.
    fn choice(&self, record: Option<&Execution>) -> Option<Citation> {
        let chosen = self.node.chosen()?;
        let kind = match self.node.phase() {
            Phase::Joining => Kind::IAmOpenAccepted,
            _ => Kind::GossipAccepted,
        };
        let from =
            |each: &&Execution| each.received.is_some_and(|(source, _)| source.get() == chosen);
        let source = self.past.iter().chain(record).filter(|each| each.kind == kind).find(from)?;
        Some(match kind {
            Kind::GossipAccepted => {
                let label = "the greatest gossip that it stored, by view, seqno and then name";
                Citation::new(source.line.line_id, "txid", label)
            }
            _ => Citation::new(source.line.line_id, "source", "it joins the sender of an IAmOpen"),
        })
    }

    fn retry(
        &self,
        batch: &[Send],
        difference: Option<(&str, usize)>,
        mut problem: Problem,
    ) -> Problem {
        let trace = self.records.trace;
        let (field, index) = difference.unwrap_or(("message", 0));
        let send = &batch[index.min(batch.len() - 1)];
        let configuration = |label| self.records.configuration(self.id, label);
        match field {
            "txid" => {
                let Some((first, own)) = self.records.first_gossip(self.id) else { return problem };
                let sends = |like: &Send| {
                    self.log.sends.iter().filter(|it| it.message == like.message).count()
                };
                let (agree, differ) = (sends(first), sends(send));
                let label = format!("its first gossip, which gives its txid as {own}");
                let first = Citation::new(first.line.line_id, "txid", label);
                if agree >= differ {
                    problem.citations.push(first);
                    return problem;
                }
                let usual = trace.message(send.message).txid().unwrap_or_default();
                problem.violation.message = format!(
                    "node {} first gossips {own}, but {differ} of its sends have {usual}",
                    self.log.name
                );
                problem = suspect(problem, [first]);
            }
            "target" if trace.message(send.message) == crate::Message::Vote => {
                let chose = self.past.iter().find(|each| each.chosen.is_some());
                let cite =
                    |each: &Execution| Citation::new(each.line.line_id, "chosen", "it chose here");
                problem.citations.extend(chose.map(cite));
            }
            "target" => {
                // A send that is out of place may be the one that the model expects here.
                problem.citations.extend(self.stray(batch));
                problem.citations.extend(configuration("a retry sends to them in this order"));
            }
            "batch" => {
                problem = suspect(problem, self.stray(batch));
                problem.citations.extend(configuration("a retry sends to each of them once"));
            }
            _ => {
                problem.citations.extend(self.stray(batch));
                problem.citations.extend(self.entered(false));
                let label = "a retry runs right after this version";
                problem = problem.cite(batch[0].line.line_id, "pre_version", label);
            }
        }
        problem
    }

    /// The send that was logged far from the rest of its batch, if one was.
    fn stray(&self, batch: &[Send]) -> Option<Citation> {
        let gap = |pair: &[Send]| pair[1].line.sequence - pair[0].line.sequence;
        let (head, tail) = (gap(batch.get(..2)?), gap(&batch[batch.len() - 2..]));
        let send = if head > tail { &batch[0] } else { &batch[batch.len() - 1] };
        let label = "logged apart from the rest of its batch";
        (head.max(tail) > 1).then(|| Citation::new(send.line.line_id, "batch", label))
    }

    fn execution(&self, record: &Execution, field: Option<&str>, mut problem: Problem) -> Problem {
        let mut explanation = vec![];
        let mut suspects = vec![];
        match field {
            Some(field @ ("pre" | "pre_timeout")) => {
                let timeout = field == "pre_timeout";
                // The move that the record takes for granted may have been logged with a later version.
                let overdue = self.future[1..].iter().find(|each| {
                    let (before, after, needed) = match timeout {
                        true => (each.pre_timeout, each.post_timeout, record.pre_timeout),
                        false => (each.pre, each.post, record.pre),
                    };
                    after == needed
                        && (before != after || (!timeout && each.kind == Kind::IAmOpenAccepted))
                });
                if let Some(each) = overdue {
                    let label = "makes that move, but at a later version";
                    let citation = Citation::new(each.line.line_id, "version", label);
                    if each.line < record.line { &mut suspects } else { &mut explanation }
                        .push(citation);
                }
                explanation.extend(self.entered(timeout));
            }
            Some("chosen") => explanation.extend(self.choice(Some(record))),
            Some("post_timeout") => {
                let note =
                    "only a timeout moves the timeout phase, one step and no further than Opening";
                problem = problem.note(note);
            }
            Some("post" | "open_kind") => problem = problem.note(self.tally(record)),
            _ => explanation.extend(self.entered(false)),
        }
        if matches!(field, Some("post" | "chosen" | "open_kind") | None) {
            let late = misplaced(self.log).into_iter().filter(|each| each.line != record.line);
            explanation.extend(late.take(1).map(|each| {
                Citation::new(each.line.line_id, "version", "out of step with its sequence")
            }));
            match record.pre {
                Phase::Gossiping => explanation.extend(self.miscounted_gossip(record)),
                Phase::Voting => {
                    let votes =
                        self.past.iter().rev().filter(|each| each.kind == Kind::VoteAccepted);
                    let cite = |vote: &Execution| {
                        Citation::new(vote.line.line_id, "source", "an earlier vote")
                    };
                    explanation.extend(votes.take(3).map(cite));
                }
                _ => {}
            }
        }
        problem.citations.extend(explanation);
        suspect(problem, suspects)
    }

    /// The gossip whose source would explain why the node and the model leave Gossiping apart.
    fn miscounted_gossip(&self, record: &Execution) -> Vec<Citation> {
        let mut suspects = Vec::from_iter(unwritten_gossip(self.log));
        if self.node.gossip_count() < self.records.locations && record.post == Phase::Voting {
            let earlier =
                rewritten_gossip(self.log).take_while(|each| each.version < record.version);
            for gossip in earlier.take(2) {
                let label = "a repeat with a new version, as gossip from a new source would have";
                suspects.push(Citation::new(gossip.line.line_id, "source", label));
                let first = self.past.iter().find(|each| each.received == gossip.received);
                let cite = |first: &Execution| {
                    Citation::new(first.line.line_id, "source", "what it repeats")
                };
                suspects.extend(first.map(cite));
            }
        }
        suspects
    }

    /// What the node had that decides whether it moves on.
    fn tally(&self, record: &Execution) -> String {
        let due = match (record.kind, record.pre == record.pre_timeout) {
            (Kind::Timeout, true) => "; this timeout is due",
            (Kind::Timeout, false) => "; this timeout is not due, as `pre` is not `pre_timeout`",
            _ => "",
        };
        let locations = self.records.locations;
        match record.pre {
            Phase::Gossiping => format!(
                "it has gossip from {} of {}; all of them, or a due timeout, end Gossiping{due}",
                self.node.gossip_count(),
                count(locations, "location"),
            ),
            Phase::Voting => format!(
                "it has {}; {} open it by quorum, and a due timeout with fewer by failover{due}",
                count(self.node.vote_count(), "vote"),
                locations / 2 + 1,
            ),
            Phase::Opening => format!("only a due timeout ends Opening{due}"),
            phase => format!("nothing ends {phase}"),
        }
    }
}
