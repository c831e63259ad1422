//! The messages on their way between nodes, on links of the kind that the protocol declares.

use rustc_hash::FxHashMap;

use super::json::Json;
use crate::NodeId;
use crate::definition::Definition;
use crate::fault::FaultKind;
use crate::trace::{InFlight, Turn};

pub(super) struct Links {
    /// Each copy has its number among all that were sent, and the turn that sent it.
    in_flight: InFlight<Json, (u64, Turn)>,
    sent: u64,
    /// On ordered links, the number of the last message that arrived over each.
    arrived: Option<FxHashMap<(NodeId, NodeId), u64>>,
    repeats: bool,
}

impl Links {
    pub(super) fn new(protocol: &Definition) -> Self {
        Self {
            in_flight: InFlight::default(),
            sent: 0,
            arrived: protocol.ordered_links.then(FxHashMap::default),
            repeats: protocol.faults.contains(&FaultKind::Duplicate),
        }
    }

    pub(super) fn send(&mut self, turn: Turn, to: NodeId, message: Json) {
        self.sent += 1;
        self.in_flight.send(turn.node, to, message, (self.sent, turn));
    }

    /// Takes the earliest copy that can arrive, and returns the turn that sent it.
    pub(super) fn receive(
        &mut self,
        from: NodeId,
        to: NodeId,
        message: impl Fn() -> Json,
    ) -> Option<Turn> {
        let Some(arrived) = &mut self.arrived else {
            return Some(self.in_flight.receive(from, to, message(), self.repeats)?.1);
        };
        let last = arrived.entry((from, to)).or_default();
        let mut copies = std::iter::from_fn(|| self.in_flight.receive(from, to, message(), false));
        let (number, turn) = copies.find(|(number, _)| number > last)?;
        *last = number;
        Some(turn)
    }
}
