//! Says what a valid run showed, and what it did not.

use stepwell_core::text::count;

use super::order::OrderedRecords;
use crate::spec::{Change, JUSTIFIED_INCARNATION};

pub(super) fn summary(records: &OrderedRecords<'_>) -> String {
    let lives: usize = records.logs.iter().map(|log| log.lives).sum();
    let line = format!("{} with {}", count(records.logs.len(), "node"), count(lives, "start"));
    match records.logs.iter().map(|log| log.without_end.len()).sum() {
        0 => line,
        without_end => {
            format!("{line}; {without_end} had no end record (killed, or still running)")
        }
    }
}

pub(super) fn warnings(records: &OrderedRecords<'_>) -> Vec<String> {
    let torn = records.trace.torn.keys().next().map(|first| {
        let (torn, line) = (count(records.trace.torn.len(), "half-written record"), first.line());
        let log =
            records.writer(*first).map_or("a log".to_owned(), |node| format!("node {node}'s log"));
        format!("left out {torn}, the first on line {line} of {log}")
    });
    let changes = records.logs.iter().flat_map(|log| log.changes(..));
    let unseen =
        changes.filter(|(it, _)| matches!(it, Change::Start { incarnation: None, .. })).count();
    let unseen = (unseen > 0).then(|| {
        let starts = count(unseen, "start");
        format!("{JUSTIFIED_INCARNATION} cannot be judged after {starts} with no `incarnation`")
    });
    torn.into_iter().chain(unseen).collect()
}
