//! Suspects among sequences and versions.

use std::collections::BTreeSet;

use stepwell_core::logs::LineId;
use stepwell_core::trace::{Citation, Finality, Problem};

use super::suspect;
use crate::trace::order::OrderedRecords;
use crate::trace::store::{Execution, Log, RecordId};
use crate::{Kind, Phase};

/// Explains a repeat or a gap in `lines`, which are those of `log` in order.
pub(in crate::trace) fn sequence(
    records: &OrderedRecords<'_>,
    log: &Log,
    lines: &[RecordId],
    mut problem: Problem,
) -> Problem {
    let line_id = |sequence: Option<u64>| {
        let at = lines.binary_search_by_key(&sequence?, |line| line.sequence).ok()?;
        Some(lines[at].line_id)
    };
    // Whether a line stands where the record with this sequence would have been written.
    let slot = |sequence: u64| {
        let (before, after) = (line_id(sequence.checked_sub(1)), line_id(sequence.checked_add(1)));
        move |at: LineId| {
            before.or(after).is_some_and(|near| near.log() == at.log())
                && before.is_none_or(|before| before < at)
                && after.is_none_or(|after| at < after)
        }
    };
    if problem.finality == Finality::Final {
        let Some(pair) = lines.windows(2).find(|pair| pair[0].sequence == pair[1].sequence) else {
            return problem;
        };
        let fits = slot(pair[0].sequence);
        // Of two neighbours, the earlier is the wrong one if the number before theirs is unused.
        let after_gap = pair[0].sequence > 0 && line_id(Some(pair[0].sequence - 1)).is_none();
        if fits(pair[1].line_id) && (after_gap || !fits(pair[0].line_id)) {
            problem.citations.reverse();
        }
        return problem;
    }

    let Some(missing) = (0..).zip(lines).find(|(at, line)| line.sequence != *at).map(|gap| gap.0)
    else {
        return problem;
    };
    let fits = slot(missing);
    // A node's last record is stranded when it does not follow on from the one before it.
    let stranded = |log: &Log| {
        let last = log.lines().max()?;
        let follows = log.lines().any(|line| Some(line.sequence) == last.sequence.checked_sub(1));
        (!follows).then_some(last)
    };
    let mut suspects = vec![];
    for (_, other) in records.participants().filter(|(_, other)| !std::ptr::eq(*other, log)) {
        let stranded = stranded(other);
        let strays = other.lines().filter(|line| line.sequence == missing);
        let label = format!("has the missing sequence, so it may be node {}'s", log.name);
        let strays = strays.filter(|line| fits(line.line_id) || Some(*line) == stranded);
        suspects.extend(strays.map(|line| Citation::new(line.line_id, "node", &label)));
    }
    // With one record missing and one stranded, the two are likely the same.
    let alone = lines.len() < 2 || lines[lines.len() - 2].sequence < lines.len() as u64;
    let label = format!("stands apart from the node's other records; it may be {missing}");
    let last = stranded(log).filter(|last| alone && last.sequence > missing + 1);
    suspects.extend(last.map(|line| Citation::new(line.line_id, "sequence", label)));
    suspect(problem, suspects)
}

/// Cites two writes at one version, the one that is likelier wrong first.
pub(in crate::trace) fn duplicate_write(
    log: &Log,
    pair: &[Execution],
    mut problem: Problem,
) -> Problem {
    let misplaced = misplaced(log);
    let mut pair = [&pair[1], &pair[0]];
    tiny_sort::stable::sort_by_key(&mut pair, |write| {
        (!is_impossible_move(write), !misplaced.iter().any(|other| other.line == write.line))
    });
    for write in pair {
        let why = match write.kind {
            Kind::VoteAccepted => "every vote is one",
            Kind::IAmOpenAccepted => "every IAmOpen is one",
            _ if write.pre != write.post => "`post` differs from `pre`",
            _ => "`post_timeout` differs from `pre_timeout`",
        };
        problem = problem.cite(write.line.line_id, "version", format!("a write, since {why}"));
    }
    problem
}

/// Whether an execution changes a phase in a way that no execution of its kind does.
fn is_impossible_move(execution: &Execution) -> bool {
    use Phase::{Gossiping, Open, Opening, Voting};
    let Execution { kind, pre, post, pre_timeout, post_timeout, .. } = *execution;
    let forward = matches!((pre, post), (Gossiping, Voting) | (Voting, Opening) | (Opening, Open));
    (pre != post && !forward) || (pre_timeout != post_timeout && kind != Kind::Timeout)
}

/// The executions whose versions are furthest out of step with their sequences, furthest first.
pub(super) fn misplaced(log: &Log) -> Vec<&Execution> {
    let mut logged: Vec<usize> = (0..log.executions.len()).collect();
    tiny_sort::stable::sort_by_key(&mut logged, |&at| log.executions[at].line);
    let moved = logged.into_iter().enumerate().map(|(rank, at)| (rank.abs_diff(at), at));
    let mut moved: Vec<_> = moved.filter(|&(distance, _)| distance > 1).collect();
    tiny_sort::stable::sort_by_key(&mut moved, |&(distance, at)| (std::cmp::Reverse(distance), at));
    moved.into_iter().take(2).map(|(_, at)| &log.executions[at]).collect()
}

/// The first gossip that is from a new source, yet reports the version of the execution before.
pub(super) fn unwritten_gossip(log: &Log) -> Option<Citation> {
    let (gossip, ..) =
        gossips(log).find(|&(_, new_source, new_version)| new_source && !new_version)?;
    Some(Citation::new(gossip.line.line_id, "source", "a new source, yet it took no new version"))
}

/// The gossip that is from a known source, yet has a new version. It was from a new source, unless
/// another transaction took that version.
pub(super) fn rewritten_gossip(log: &Log) -> impl Iterator<Item = &Execution> {
    let odd = gossips(log).filter(|&(_, new_source, new_version)| !new_source && new_version);
    odd.map(|(gossip, ..)| gossip)
}

/// Each gossip of the Gossiping phase, and whether its source and its version are new.
fn gossips(log: &Log) -> impl Iterator<Item = (&Execution, bool, bool)> {
    let (mut version, mut sources) =
        (log.starts.first().map(|start| start.version), BTreeSet::new());
    let gossiping = log.executions.iter().take_while(|each| each.pre == Phase::Gossiping);
    gossiping.filter_map(move |each| {
        let new_version = version.replace(each.version) != Some(each.version);
        let (source, _) = each.received.filter(|_| each.kind == Kind::GossipAccepted)?;
        Some((each, sources.insert(source), new_version))
    })
}
