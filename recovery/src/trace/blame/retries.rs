//! Suspects when a batch is not one whole retry.

use std::collections::BTreeMap;

use stepwell_core::NodeId;
use stepwell_core::text::{count, list};
use stepwell_core::trace::{Citation, Problem};

use super::suspect;
use crate::trace::order::{OrderedRecords, batches};
use crate::trace::store::{Log, Send};
use crate::{Message, MessageKind, Phase};

/// Cites the send of a batch whose `pre_version` is the odd one out, and one of the others.
pub(in crate::trace) fn mixed_pre_versions(log: &Log, batch: &[Send], problem: Problem) -> Problem {
    let mut groups: BTreeMap<u64, Vec<&Send>> = BTreeMap::new();
    batch.iter().for_each(|send| groups.entry(send.pre_version).or_default().push(send));
    let mut groups: Vec<_> = groups.into_values().collect();
    // On a tie, the version that no write has, or that fewer sends read, is the odd one.
    let uses = |version| log.sends.iter().filter(|send| send.pre_version == version).count();
    tiny_sort::stable::sort_by_key(&mut groups, Vec::len);
    let mut pair = [&groups[0], &groups[groups.len() - 1]];
    tiny_sort::stable::sort_by_key(&mut pair, |group| {
        let version = group[0].pre_version;
        (group.len(), log.has_write_at(version), uses(version))
    });
    pair.iter().fold(problem, |problem, group| {
        let label = format!("in {} of the batch", count(group.len(), "send"));
        problem.cite(group[0].line.line_id, "pre_version", label)
    })
}

/// Explains a short batch: by a send under another number, or else by what is missing.
pub(in crate::trace) fn short(
    records: &OrderedRecords<'_>,
    node: NodeId,
    batch: &[Send],
    problem: Problem,
) -> Problem {
    let (log, trace) = (&records.trace.logs[node], records.trace);
    let number = batch[0].batch;
    let key = |send: &Send| (trace.message(send.message).kind(), send.target.get());
    let mut lacking = full_batch(records, node, trace.message(batch[0].message).kind());
    let mut present: Vec<_> = batch.iter().map(key).collect();
    tiny_sort::stable::sort(&mut present);
    lacking.retain(|send| present.binary_search(send).is_err());

    // A send that is in the wrong batch leaves that one too long or too short as well.
    let uneven =
        batches(log).filter(|other| other.len() != records.full_length(other) || other.len() == 1);
    let others = uneven.filter(|other| other[0].batch != number);
    let strays = others.flat_map(|other| other.iter().map(move |send| (other.len(), send)));
    let distance = |send: &Send| {
        let (first, last) = (batch[0].line.sequence, batch[batch.len() - 1].line.sequence);
        first.saturating_sub(send.line.sequence).max(send.line.sequence.saturating_sub(last))
    };
    let strays = strays.filter(|(_, send)| lacking.binary_search(&key(send)).is_ok());
    let stray = strays.min_by_key(|(_, send)| distance(send));

    let mut problem = match lacking.first() {
        Some((MessageKind::Gossip | MessageKind::IAmOpen, _)) => {
            let targets = list(lacking.iter().map(|&(_, target)| trace.name(target)));
            problem.note(format!("no log has its {} to {targets}", lacking[0].0))
        }
        _ => problem,
    };
    let (first, last) = (&batch[0], &batch[batch.len() - 1]);
    let kind = trace.message(first.message).kind();
    let label = format!(
        "a retry that begins with {kind} has {}",
        count(records.full_length(batch), "send")
    );
    problem = problem.cite(first.line.line_id, "message", label);
    if batch.len() > 1 {
        problem = problem.cite(last.line.line_id, "batch", "the last send of the batch");
    }
    if batches(log).all(|other| other.len() < records.full_length(other)) {
        problem
            .citations
            .extend(records.configuration(node, "none of its retries reaches them all"));
    }
    match stray {
        // The smaller part of a split retry is the likelier to be misnumbered.
        Some((size, send)) => {
            let label = format!("the kind of send that batch {number} lacks");
            let citation = Citation::new(send.line.line_id, "batch", label);
            if batch.len() == 1 && size > 1 {
                problem.citations.push(citation);
                return problem;
            }
            suspect(problem, [citation])
        }
        None => problem,
    }
}

/// The sends of a retry that begins with `first`, less a vote, which is then not missing.
fn full_batch(
    records: &OrderedRecords<'_>,
    node: NodeId,
    first: MessageKind,
) -> Vec<(MessageKind, NodeId)> {
    let targets = 0..records.locations;
    match first {
        MessageKind::IAmOpen => targets.filter(|&to| to != node).map(|to| (first, to)).collect(),
        _ => targets.map(|to| (MessageKind::Gossip, to)).collect(),
    }
}

/// Explains a batch whose `pre_version` is unknown, by the record that should have had it.
pub(in crate::trace) fn unknown_version(
    records: &OrderedRecords<'_>,
    node: NodeId,
    batch: &[Send],
    problem: Problem,
) -> Problem {
    let (log, version) = (&records.trace.logs[node], batch[0].pre_version);
    let phase = match records.trace.message(batch[0].message) {
        Message::Gossip(_) => Phase::Gossiping,
        Message::Vote => Phase::Voting,
        Message::IAmOpen => Phase::Opening,
    };
    let label = format!("says that the node entered {phase} at version {version}");
    let mut problem = problem.cite(batch[0].line.line_id, "pre_version", label);
    let mut suspects = vec![];
    if phase == Phase::Gossiping {
        let start = log.starts.first().filter(|start| start.version != version);
        suspects.extend(start.map(|start| (start.line.line_id, start.version)));
    } else {
        let entered = log.executions.iter().find(|each| each.post == phase && each.pre != phase);
        suspects.extend(entered.map(|entered| (entered.line.line_id, entered.version)));
    }
    let mut citations = vec![];
    // A read at that version was a write, if one of its phases is wrong.
    if let Some(read) = log.executions.iter().find(|each| each.version == version) {
        let label = "has that version, but changes no phase";
        citations.push(Citation::new(read.line.line_id, "post", label));
    }
    for (line_id, other) in suspects {
        let citation = Citation::new(line_id, "version", format!("it entered {phase} here"));
        // If other retries agree with that record, this batch is the one that is wrong.
        match log.sends.iter().any(|send| send.pre_version == other) {
            true => problem.citations.push(citation),
            false => citations.insert(0, citation),
        }
    }
    suspect(problem, citations)
}
