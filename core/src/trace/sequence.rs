//! The rule that a node numbers its records from 0, with no repeat and no gap.

use super::Problem;
use crate::logs::LineId;

/// Checks the `sequence` rule on one node's records, given in order of their `sequence` fields.
/// A repeat is invalid, and otherwise a gap is incomplete.
pub fn check_sequence(
    node: &str,
    records: impl IntoIterator<Item = (u64, LineId)>,
) -> Option<Problem> {
    let (mut previous, mut gap): (Option<(u64, LineId)>, _) = (None, None);
    for (sequence, line_id) in records {
        match previous {
            Some((last, first)) if last == sequence => {
                let mut message = format!("node {node} has two records with sequence {sequence}");
                if sequence == 0 {
                    message += ", so these may be the logs of two runs mixed together, \
                                or two copies of one log";
                }
                let problem = Problem::invalid("sequence", message);
                let problem = problem.cite(line_id, "sequence", "used again here");
                return Some(problem.cite(first, "sequence", "first used here"));
            }
            _ if sequence != previous.map_or(0, |(last, _)| last + 1) => {
                gap.get_or_insert((previous, sequence, line_id));
            }
            _ => {}
        }
        previous = Some((sequence, line_id));
    }
    let (before, sequence, line_id) = gap?;
    let missing = match (before.map_or(0, |(last, _)| last + 1), sequence - 1) {
        (first, last) if first == last => format!("record with sequence {first}"),
        (first, last) => format!("records with sequences {first} to {last}"),
    };
    let problem = Problem::incomplete("sequence", format!("no log has node {node}'s {missing}"))
        .cite(line_id, "sequence", "the first record after the gap");
    Some(match before {
        Some((_, line_id)) => problem.cite(line_id, "sequence", "the last record before the gap"),
        None => problem,
    })
}
