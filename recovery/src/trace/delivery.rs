//! The `delivery` rule: each receive takes an earlier send.
//!
//! It is judged on the sends that were recorded, and not on the model's, so that a mismatch at a
//! sender does not pass for a missing line. The model here is only the network.

use stepwell_core::logs::LineId;
use stepwell_core::run::Step;
use stepwell_core::validate::{Check, Problem, Recording, Script, Turn, replay};
use stepwell_core::{Enabled, InFlight, Model, Multiset, NodeId};

use super::blame;
use super::order::{Item, Ordered};
use super::store::{Execution, MessageId};

pub(super) fn check(run: &Ordered<'_>) -> Option<Problem> {
    let mut network = Network { run, in_flight: Multiset::default() };
    let replayed = replay(&mut Exchanges(run), &mut network, &mut Recording::default());
    let waiting: Vec<Turn> = replayed.stops.iter().map(|stop| stop.turn).collect();
    blame::undelivered(run, &waiting)
}

struct Network<'a> {
    run: &'a Ordered<'a>,
    in_flight: Multiset<MessageId>,
}

fn received(run: &Ordered<'_>, turn: Turn) -> Option<(NodeId, MessageId)> {
    let Item::Execution(Execution { received, .. }) = run.item(turn)? else { return None };
    received.map(|(source, message)| (source.get(), message))
}

impl Model for Network<'_> {
    type Action = Turn;
    /// Whether anything was sent.
    type Effects = bool;
    type Observation<'a>
        = ()
    where
        Self: 'a;

    fn enabled(&self, &turn: &Turn) -> Enabled {
        match received(self.run, turn) {
            Some((source, message)) if !self.in_flight.contains(source, turn.node, &message) => {
                Enabled::not_yet("delivery", "no such message is on its way")
            }
            _ => Enabled::Yes,
        }
    }

    fn step(&mut self, &turn: &Turn, sent: &mut bool) {
        *sent = false;
        if let Some((source, message)) = received(self.run, turn) {
            self.in_flight.remove(source, turn.node, &message);
        } else if let Some(Item::Retry(batch)) = self.run.item(turn) {
            for send in batch {
                self.in_flight.insert(turn.node, send.target.get(), &send.message);
            }
            *sent = true;
        }
    }

    fn observe(&self, _: NodeId) {}
}

struct Exchanges<'a>(&'a Ordered<'a>);

impl<'a> Script for Exchanges<'a> {
    type Model = Network<'a>;

    fn names(&self) -> Vec<String> {
        self.0.store.logs.iter().map(|log| log.name.clone()).collect()
    }

    fn action(&self, turn: Turn) -> Option<Turn> {
        self.0.item(turn).map(|_| turn)
    }

    fn places(&self, turn: Turn) -> Vec<LineId> {
        self.0.places(turn)
    }

    fn after(&mut self, _: Turn, _: &Network<'a>, _: &bool, _: &mut Check) {}

    fn describe(&self, _: Turn, _: &Turn, _: Option<&bool>) -> Step {
        Step::default()
    }

    fn waits_for(&self, &turn: &Turn) -> Option<NodeId> {
        received(self.0, turn).map(|(source, _)| source)
    }

    fn releases(&self, &sent: &bool) -> bool {
        sent
    }
}
