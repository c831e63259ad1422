//! The `delivery` rule: each receive takes an earlier send.
//!
//! It is judged on the sends that were recorded, and not on the model's, so that a mismatch at a
//! sender does not pass for a missing line.

use stepwell_core::trace::{Problem, match_deliveries};

use super::blame;
use super::order::{Item, OrderedRecords};

pub(super) fn check(records: &OrderedRecords<'_>) -> Option<Problem> {
    let turns = Vec::from_iter((0..records.trace.logs.len()).map(|node| records.turns(node)));
    let received = |turn| match records.item(turn)? {
        Item::Execution(execution) => execution.received.map(|(from, it)| (from.get(), it)),
        _ => None,
    };
    let sent = |turn| {
        let batch = if let Some(Item::Retry(batch)) = records.item(turn) { batch } else { &[] };
        batch.iter().map(|send| (send.target.get(), send.message))
    };
    blame::undelivered(records, &match_deliveries(&turns, received, sent))
}
