//! The `scenario` rule, and the outcome of a run that keeps it.

use std::collections::BTreeMap;

use stepwell_core::NodeId;
use stepwell_core::logs::Highlight;
use stepwell_core::text::{count, list};
use stepwell_core::trace::{Citation, Problem};

use super::order::OrderedRecords;
use super::store::Log;
use crate::progress::openers;
use crate::{Model, OpenKind, Phase};

/// Checks that each node opened or joined, and that one opened.
pub(super) fn check(records: &OrderedRecords<'_>) -> Option<Problem> {
    records.participants().find_map(|(_, log)| undecided(log)).or_else(|| {
        let mut executions = records.participants().flat_map(|(_, log)| &log.executions);
        executions.all(|execution| execution.open_kind.is_none()).then(|| unopened(records))
    })
}

/// A name that is not expected, or that few records have, is the likeliest to be wrong, and last.
pub(super) fn participants(records: &OrderedRecords<'_>) -> Vec<(NodeId, Citation)> {
    let mut nodes: Vec<_> = records.participants().collect();
    tiny_sort::stable::sort_by_key(&mut nodes, |&(node, log)| {
        (node < records.locations, log.len())
    });
    let cite = |(node, log): (NodeId, &Log)| {
        let label = match node < records.locations {
            true => format!("node {} has {}", log.name, count(log.len(), "record")),
            false => format!("{} is not an expected location", log.name),
        };
        Some((node, Citation::new(log.lines().min()?.line_id, "node", label)))
    };
    nodes.into_iter().rev().filter_map(cite).collect()
}

/// The expected locations that have no record, in a sentence.
pub(super) fn absentees(records: &OrderedRecords<'_>) -> Option<String> {
    let absent = records.trace.logs[..records.locations].iter().filter(|log| log.len() == 0);
    let names = list(absent.map(|log| &log.name));
    (!names.is_empty()).then(|| format!("no log has a record of {names}"))
}

fn undecided(log: &Log) -> Option<Problem> {
    let message = format!("node {} has neither opened nor joined", log.name);
    let problem = Problem::incomplete("scenario", message);
    let Some(last) = log.executions.last() else {
        let label = "its last record; it has handled no message or timeout";
        return Some(problem.cite(log.lines().max()?.line_id, Highlight::Record, label));
    };
    let label = format!("its last execution leaves it in {}", last.post);
    last.post.is_undecided().then(|| problem.cite(last.line.line_id, "post", label))
}

fn unopened(records: &OrderedRecords<'_>) -> Problem {
    let problem = Problem::incomplete("scenario", "no node has opened: no record has `open_kind`");
    let mut executions = records.participants().flat_map(|(_, log)| &log.executions);
    match executions.find(|execution| execution.post == Phase::Opening) {
        Some(opening) => problem.cite(opening.line.line_id, "post", "Opening, with no `open_kind`"),
        None => problem,
    }
}

/// Says who opened and who joined in a valid run.
pub(super) fn summary(
    records: &OrderedRecords<'_>,
    cluster: &Model,
    expected: Option<usize>,
) -> Vec<String> {
    let name = |node: &NodeId| records.trace.name(*node);
    let (mut summary, participants) = (vec![], records.participants().count());
    let mut joiners: BTreeMap<NodeId, Vec<NodeId>> = BTreeMap::new();
    for (id, node) in cluster.nodes().filter(|(_, node)| node.phase() == Phase::Joining) {
        joiners.entry(node.chosen().unwrap_or(id)).or_default().push(id);
    }
    let how = |kind: OpenKind| kind.to_string().to_lowercase();
    for (node, kind) in openers(cluster) {
        let txid = cluster.settings().locations[node].txid.unwrap_or_default();
        summary.push(format!("node {} opened by {} at txid {txid}", name(&node), how(kind)));
    }
    for (opener, nodes) in &joiners {
        let noun = if nodes.len() == 1 { "node" } else { "nodes" };
        summary.push(format!(
            "{noun} {} joined node {}",
            list(nodes.iter().map(name)),
            name(opener)
        ));
    }
    let absent = absentees(records);
    if expected.is_none() || absent.is_some() {
        let share = format!("{participants} of {}", count(records.locations, "expected location"));
        let absent = absent.map(|absent| format!("; {absent}")).unwrap_or_default();
        summary.push(format!("{share} took part{absent}"));
    }
    summary
}
