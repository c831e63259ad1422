//! The rules that a node's own records must keep, whatever the model says.

use std::collections::{BTreeMap, BTreeSet};

use stepwell_core::text::count;
use stepwell_core::trace::{Problem, check_sequence};

use super::blame;
use super::order::{OrderedRecords, batches};
use super::store::{Execution, Id, Log, RecoveryTrace, Send, Start};

fn of_two_runs(mut problem: Problem) -> Problem {
    problem.violation.message += ", so these may be the logs of two runs mixed together";
    problem
}

/// The `config` rule. Numbers the nodes by the configuration that most `start` records give, and
/// returns its number of locations, which is 0 if there is no valid one.
pub(super) fn config(trace: &mut RecoveryTrace) -> (usize, Option<Problem>) {
    let logs = trace.logs.iter();
    let mut starts: Vec<_> =
        logs.flat_map(|log| log.starts.iter().map(move |start| (log, start))).collect();
    tiny_sort::stable::sort_by_key(&mut starts, |(_, start)| start.line.line_id);
    let mut support: BTreeMap<&[Id], usize> = BTreeMap::new();
    starts.iter().for_each(|(_, start)| *support.entry(&start.locations).or_default() += 1);
    let supporters = |start: &Start| support[&*start.locations];
    let Some(&(log, usual)) = starts.iter().rev().max_by_key(|(_, start)| supporters(start)) else {
        let lines = trace.logs.iter().flat_map(Log::lines);
        let problem = Problem::incomplete("config", "no log has a `start` record");
        let first = lines.map(|line| line.line_id).min();
        let label = "the first record, which needs a `start` before it";
        return (0, first.map(|line_id| problem.cite(line_id, "kind", label)));
    };
    let field = "expected_locations";
    let malformed = |(log, start): &(&Log, &Start)| {
        let why = flaw(trace, &start.locations)?;
        let message = format!("node {}'s `{field}` {why}", log.name);
        Some(Problem::invalid("config", message).cite(start.line.line_id, field, why))
    };
    let different = |(other, start): &(&Log, &Start)| {
        (start.locations != usual.locations).then_some(())?;
        let set = |start: &Start| start.locations.iter().copied().collect::<BTreeSet<Id>>();
        let (ours, theirs) = (set(usual), set(start));
        let how =
            if ours == theirs { "the same locations in another order" } else { "other locations" };
        let message = match std::ptr::eq(log, *other) {
            true => format!("node {} starts again with {how}", log.name),
            false => format!("nodes {} and {} differ in `{field}`", other.name, log.name),
        };
        let agreed = format!("as in {}", count(supporters(usual), "`start` record"));
        let problem = Problem::invalid("config", message)
            .cite(start.line.line_id, field, how)
            .cite(usual.line.line_id, field, agreed);
        let two_runs =
            ours.is_disjoint(&theirs) || std::ptr::eq(log, *other) || supporters(start) > 1;
        Some(if two_runs { of_two_runs(problem) } else { problem })
    };
    let problem = starts.iter().find_map(malformed).or_else(|| starts.iter().find_map(different));
    if flaw(trace, &usual.locations).is_some() {
        return (0, problem);
    }
    let locations = usual.locations.clone();
    trace.put_first(&locations);
    (locations.len(), problem)
}

/// Why these locations are not a configuration.
fn flaw(trace: &RecoveryTrace, locations: &[Id]) -> Option<String> {
    let mut sorted = locations.to_vec();
    tiny_sort::stable::sort(&mut sorted);
    match sorted.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Some(format!("names {} twice", trace.name(pair[0].get()))),
        None if sorted.is_empty() => Some("is empty".to_owned()),
        None if sorted.iter().any(|id| trace.name(id.get()).is_empty()) => {
            Some("has an empty name".to_owned())
        }
        None => None,
    }
}

/// The `sequence` rule.
pub(super) fn sequence(records: &OrderedRecords<'_>) -> Option<Problem> {
    // A node with few records is likelier to be a wrong name than to have lost the rest.
    let mut logs: Vec<&Log> = records.participants().map(|(_, log)| log).collect();
    logs.retain(|log| !is_dense(log));
    tiny_sort::stable::sort_by_key(&mut logs, |log| std::cmp::Reverse(log.len()));
    let check = |log: &Log| {
        let mut lines: Vec<_> = log.lines().collect();
        tiny_sort::stable::sort(&mut lines);
        let numbers = lines.iter().map(|line| (line.sequence, line.line_id));
        Some((check_sequence(&log.name, numbers)?, lines))
    };
    let problems = logs.iter().filter_map(|log| Some((log, check(log)?)));
    let (log, (problem, lines)) = problems.min_by_key(|(_, (problem, _))| problem.finality)?;
    Some(blame::sequence(records, log, &lines, problem))
}

/// Whether a node's sequences are 0, 1, 2 and so on, in any order.
fn is_dense(log: &Log) -> bool {
    let mut seen = vec![false; log.len()];
    log.lines().all(|line| {
        let slot = usize::try_from(line.sequence).ok().and_then(|at| seen.get_mut(at));
        slot.is_some_and(|seen| !std::mem::replace(seen, true))
    })
}

/// The `start` rule.
pub(super) fn start(records: &OrderedRecords<'_>) -> Option<Problem> {
    Problem::most_severe(records.participants().filter_map(|(_, log)| {
        let name = &log.name;
        let Some(start) = log.starts.first() else {
            let problem = Problem::incomplete("start", format!("no log has node {name}'s `start`"));
            return Some(problem.cite(
                log.lines().map(|line| line.line_id).min()?,
                "node",
                "its first record",
            ));
        };
        if let Some(again) = log.starts.get(1) {
            let problem = Problem::invalid("start", format!("node {name} starts twice"))
                .cite(again.line.line_id, "kind", "it starts again here")
                .cite(start.line.line_id, "kind", "it first starts here");
            return Some(of_two_runs(problem));
        }
        let early = |each: &&Execution| (each.version, !each.is_write()) < (start.version, true);
        let execution = log.executions.first().filter(early)?;
        let (version, what) = (execution.version, access(execution));
        let message = format!(
            "node {name} has a {what} at version {version}, but starts at {}",
            start.version
        );
        let rule = match execution.is_write() {
            true => "a write must come after the start",
            false => "it changes no phase, so it is a read, and cannot precede the start",
        };
        let mut problem = Problem::invalid("start", message)
            .cite(execution.line.line_id, "version", rule)
            .cite(start.line.line_id, "version", "the start");
        // Its retries say where the node itself thought that it started.
        if log.sends.first().is_some_and(|send| send.pre_version < start.version) {
            problem.citations.reverse();
            let label = "its first retry read an earlier version too";
            problem = problem.cite(log.sends[0].line.line_id, "pre_version", label);
        }
        Some(problem)
    }))
}

fn access(execution: &Execution) -> &'static str {
    if execution.is_write() { "write" } else { "read" }
}

/// The `commit-order` rule.
pub(super) fn commit_order(records: &OrderedRecords<'_>) -> Option<Problem> {
    records.participants().find_map(|(_, log)| {
        let clash = |pair: &&[Execution]| pair[0].version == pair[1].version && pair[1].is_write();
        let pair = log.executions.windows(2).find(clash)?;
        let message = format!("node {} has two writes at version {}", log.name, pair[0].version);
        Some(blame::duplicate_write(log, pair, Problem::invalid("commit-order", message)))
    })
}

/// The `retry` rule.
pub(super) fn retry(records: &OrderedRecords<'_>) -> Option<Problem> {
    let mixed_pre_versions = |log: &Log| {
        let differ =
            |batch: &&[Send]| batch.iter().any(|send| send.pre_version != batch[0].pre_version);
        let batch = batches(log).find(differ)?;
        let message = format!(
            "the sends of node {}'s batch {} differ in `pre_version`",
            log.name, batch[0].batch
        );
        Some(blame::mixed_pre_versions(log, batch, Problem::invalid("retry", message)))
    };
    let short = |(node, log): (_, &Log)| {
        let batch = batches(log).find(|batch| batch.len() < records.full_length(batch))?;
        let (number, sends, full) = (batch[0].batch, batch.len(), records.full_length(batch));
        let message = format!("node {}'s batch {number} has {sends} of its {full} sends", log.name);
        Some(blame::short(records, node, batch, Problem::incomplete("retry", message)))
    };
    let unknown_version = |(node, log): (_, &Log)| {
        let mut known = log.starts.first().map(|start| start.version);
        let batch = batches(log).find(|batch| {
            let version = batch[0].pre_version;
            let found = known == Some(version) || log.has_write_at(version);
            known = Some(version);
            !found
        })?;
        let Send { batch: number, pre_version, .. } = batch[0];
        let message = format!(
            "node {}'s batch {number} read version {pre_version}, \
             but no log has its start or a write at that version",
            log.name
        );
        Some(blame::unknown_version(records, node, batch, Problem::incomplete("retry", message)))
    };
    (records.participants().find_map(|(_, log)| mixed_pre_versions(log)))
        .or_else(|| records.participants().find_map(short))
        .or_else(|| records.participants().find_map(unknown_version))
}
