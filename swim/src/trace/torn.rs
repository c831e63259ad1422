//! Records that break off. A kill explains one at the end of each life, and no more.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stepwell_core::logs::{Highlight, LineId};
use stepwell_core::trace::Problem;

/// Why a broken record is held against a log.
pub(super) const ONLY_THE_LAST: &str = "only a life's last record may break off";

/// A record that breaks off.
#[derive(Clone, Copy)]
pub(super) struct Torn {
    /// Whether what is left of it could be a start record, and so the whole of a life.
    may_start: bool,
}

impl Torn {
    pub(super) fn new(text: &str) -> Self {
        let value = |field: &str| {
            let (_, rest) = text.split_once(field)?;
            let rest = rest.trim_start_matches(['\\', '"', ':', ' ']);
            rest.split(|c: char| !c.is_ascii_alphanumeric()).next()
        };
        let may_be = |field, word: &str| {
            value(field).is_none_or(|value| word.starts_with(value) || value.starts_with(word))
        };
        Self { may_start: may_be("\"sequence", "0") && may_be("\"kind", "start") }
    }

    /// Whether `text`, which gave this `error` as JSON, breaks off. The next process's first words
    /// may follow it, but no brace of theirs closes it.
    pub(super) fn fits(text: &str, error: &serde_json::Error) -> bool {
        let count = |brace| text.matches(brace).count();
        error.is_eof() || text.starts_with('{') && count('{') > count('}')
    }
}

/// The first log with more torn records than kills. `without_end` has the last whole record of each
/// life with no end record. One more life may have been killed in its start record.
pub(super) fn excess(
    torn: &BTreeMap<LineId, Torn>,
    without_end: impl Iterator<Item = LineId>,
) -> Option<Problem> {
    let mut kills = FxHashMap::<usize, usize>::default();
    without_end.for_each(|line_id| *kills.entry(line_id.log()).or_default() += 1);
    let torn = Vec::from_iter(torn);
    torn.chunk_by(|one, next| one.0.log() == next.0.log()).find_map(|log| {
        let kills = kills.get(&log[0].0.log()).copied().unwrap_or(0);
        let mut later = log.iter().filter(|(_, torn)| !torn.may_start);
        let &(&extra, _) = later.nth(kills).or(log.get(kills + 1))?;
        let message = "more records are cut short than nodes were killed";
        let mut problem = Problem::invalid("record", message);
        if *log[0].0 != extra {
            problem =
                problem.cite(*log[0].0, Highlight::Record, "the first that is not whole JSON");
        }
        Some(problem.cite(extra, Highlight::Record, ONLY_THE_LAST))
    })
}
