//! The messages on their way between nodes, on links of the kind that the protocol declares.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Logged;
use super::json::Json;
use crate::NodeId;
use crate::definition::Definition;
use crate::fault::FaultKind;
use crate::trace::{InFlight, Turn};

/// Each message is kept with the turn that sent it.
pub(super) enum Links {
    Unordered {
        in_flight: InFlight<Json, Turn>,
        repeats: bool,
    },
    /// By recipient, and then by sender.
    Ordered(BTreeMap<(NodeId, NodeId), OrderedLink>),
}

impl Links {
    pub(super) fn new(protocol: &Definition) -> Self {
        let repeats = protocol.faults.contains(&FaultKind::Duplicate);
        match protocol.ordered_links {
            true => Self::Ordered(BTreeMap::new()),
            false => Self::Unordered { in_flight: InFlight::default(), repeats },
        }
    }

    pub(super) fn send(&mut self, turn: Turn, to: NodeId, message: Json) {
        match self {
            Self::Unordered { in_flight, .. } => in_flight.send(turn.node, to, message, turn),
            Self::Ordered(links) => {
                links.entry((to, turn.node)).or_default().sent.push((message, turn));
            }
        }
    }

    /// Hands a node an input. For a message, returns the earliest turn that can have sent it, or why
    /// none so far can. `can_cause` says whether a turn's send was in time for an earlier arrival.
    pub(super) fn take<M: Serialize + DeserializeOwned>(
        &mut self,
        turn: Turn,
        input: &Logged<M>,
        can_cause: impl Fn(Turn, Turn) -> bool,
    ) -> Result<Option<Turn>, &'static str> {
        let node = turn.node;
        match (self, input) {
            (Self::Unordered { in_flight, repeats }, Logged::Receive { from, message, .. }) => {
                let send = in_flight.receive(*from, node, Json::of(message), *repeats);
                return send.ok_or("no such message is on its way").map(Some);
            }
            (Self::Ordered(links), Logged::Receive { from, message, rejected }) => {
                let link = links.entry((node, *from)).or_default();
                let rejected = rejected.unwrap_or(0) as usize;
                return link.receive((&Json::of(message), turn), rejected, can_cause).map(Some);
            }
            (Self::Ordered(links), Logged::Disconnect { peer }) => {
                links.entry((node, *peer)).or_default().reconnect();
            }
            (Self::Ordered(links), Logged::Start(_)) => {
                links.range_mut((node, 0)..(node + 1, 0)).for_each(|(_, link)| link.reconnect());
            }
            _ => {}
        }
        Ok(None)
    }
}

/// One direction between two nodes. What arrives over one connection was sent in a row.
#[derive(Default)]
pub(super) struct OrderedLink {
    sent: Vec<(Json, Turn)>,
    /// The earliest place at which the messages of this connection can begin.
    first: usize,
    /// The turns that took them, each with the message's place after `first`.
    arrivals: Vec<(usize, Turn)>,
}

impl OrderedLink {
    /// How many messages of this connection have been taken or rejected.
    fn passed(&self) -> usize {
        self.arrivals.last().map_or(0, |&(place, _)| place + 1)
    }

    fn reconnect(&mut self) {
        self.first += self.passed();
        self.arrivals.clear();
    }

    /// The messages so far may equal some that were lost, and then turn out to begin later.
    fn receive(
        &mut self,
        (message, turn): (&Json, Turn),
        rejected: usize,
        can_cause: impl Fn(Turn, Turn) -> bool,
    ) -> Result<Turn, &'static str> {
        let (text, place) = (|at: usize| &self.sent[at].0, self.passed() + rejected);
        let mut copies = (self.first + place..self.sent.len()).filter(|&at| text(at) == message);
        let follows = |&at: &usize| {
            let first = at - place;
            let explains = |&(nth, arrival): &(usize, Turn)| {
                text(first + nth) == text(self.first + nth)
                    && can_cause(self.sent[first + nth].1, arrival)
            };
            first == self.first || self.arrivals.iter().all(explains)
        };
        let Some(at) = copies.clone().find(follows) else {
            return Err(match copies.next() {
                Some(_) => {
                    "an earlier message on its ordered link is missing, with no `disconnect`"
                }
                None => "no such message follows the last on its link",
            });
        };
        self.first = at - place;
        self.arrivals.push((place, turn));
        Ok(self.sent[at].1)
    }
}
