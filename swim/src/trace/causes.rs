//! Finds the record of a peer behind each change, for the arrows of the page.

use rustc_hash::FxHashMap;
use stepwell_core::trace::Turn;

use super::node_logs::{NodeLog, NodeLogs};
use super::store::{Entry, Id};
use crate::spec::{Cause, Change};
use crate::{Record, State};

/// For each turn that names a peer, the first turn after which that peer could have told it.
pub(super) fn causes(run: &NodeLogs<'_>) -> FxHashMap<Turn, Turn> {
    let turns = || {
        run.logs.iter().enumerate().flat_map(|(node, log)| {
            news(log).enumerate().map(move |(index, news)| (Turn { node, index }, news))
        })
    };
    let mut first = FxHashMap::default();
    for (turn, (member, record, _)) in turns() {
        first.entry((turn.node, member, record)).or_insert(turn);
    }
    let cause = |(turn, (member, record, entry)): (Turn, (Id, Record, &Entry))| {
        let peer = run.node(entry.line.peer?)?;
        let told = |record| first.get(&(peer, member, record)).copied();
        let cause = match entry.line.cause {
            Some(Cause::Heard(at)) => [State::Suspect, State::Dead, State::Alive]
                .into_iter()
                .find_map(|state| told(Record::new(state, at))),
            _ => told(record),
        };
        Some((turn, cause?))
    };
    turns().filter_map(cause).collect()
}

/// What each turn lets its node say, of a member or of itself.
fn news<'a>(log: &NodeLog<'a>) -> impl Iterator<Item = (Id, Record, &'a Entry)> {
    let (mut own, mut at) = (0, 0);
    log.changes(..).map(move |(change, entry)| {
        match change {
            Change::Hold(member, record) => return (member, record, entry),
            Change::Leave => return (own, Record::new(State::Dead, at), entry),
            Change::Start { member, incarnation, .. } => {
                (own, at) = (member, incarnation.unwrap_or(0))
            }
            Change::Renew(member, incarnation) => (own, at) = (member, incarnation),
            Change::Raise(incarnation) => at = incarnation,
            Change::Forget(_) | Change::Yield => {}
        }
        (own, Record::new(State::Alive, at), entry)
    })
}
