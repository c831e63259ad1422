//! Finds the record of a peer behind each change, for the arrows of the page.

use rustc_hash::FxHashMap;
use stepwell_core::trace::Turn;

use super::order::OrderedRecords;
use super::store::{Entry, Id};
use crate::spec::Cause;
use crate::{Record, State};

/// For each turn that names a peer, the first turn after which that peer could have told it.
pub(super) fn causes(records: &OrderedRecords<'_>) -> FxHashMap<Turn, Turn> {
    let turns = || {
        records.logs.iter().enumerate().flat_map(|(node, log)| {
            log.news().enumerate().map(move |(index, news)| (Turn { node, index }, news))
        })
    };
    let mut first = FxHashMap::default();
    for (turn, (member, record, _)) in turns() {
        first.entry((turn.node, member, record)).or_insert(turn);
    }
    let cause = |(turn, (member, record, entry)): (Turn, (Id, Record, &Entry))| {
        let peer = records.node(entry.record.peer?)?;
        let told = |record| first.get(&(peer, member, record)).copied();
        let cause = match entry.record.cause {
            Some(Cause::Heard(at)) => [State::Suspect, State::Dead, State::Alive]
                .into_iter()
                .find_map(|state| told(Record::new(state, at))),
            _ => told(record),
        };
        Some((turn, cause?))
    };
    turns().filter_map(cause).collect()
}
