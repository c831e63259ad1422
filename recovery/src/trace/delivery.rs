//! The `delivery` rule: each receive takes an earlier send.
//!
//! It is judged on the sends that were recorded, and not on the model's, so that a mismatch at a
//! sender does not pass for a missing line.

use stepwell_core::trace::{Attempt, InFlight, Problem, interleave};

use super::blame;
use super::order::{Item, Ordered};
use super::store::Execution;

pub(super) fn check(run: &Ordered<'_>) -> Option<Problem> {
    let turns = Vec::from_iter((0..run.store.logs.len()).map(|node| run.turns(node)));
    let mut in_flight = InFlight::default();
    let waiting = interleave(&turns, None, |turn| match run.item(turn) {
        Some(Item::Retry(batch)) => {
            batch
                .iter()
                .for_each(|send| in_flight.send(turn.node, send.target.get(), send.message));
            Attempt::Taken(Some(turn.node))
        }
        Some(Item::Execution(&Execution { received: Some((from, message)), .. }))
            if !in_flight.receive(from.get(), turn.node, message, false) =>
        {
            Attempt::Waits(Some(from.get()))
        }
        _ => Attempt::Taken(None),
    });
    blame::undelivered(run, &waiting)
}
