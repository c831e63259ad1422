//! Everything that determines one run.

mod aimed;
pub(super) mod requests;
pub(super) mod scenario;
pub(super) mod stored_fault;
pub(super) mod survey;
pub(super) mod swarm;
#[cfg(test)]
mod tests;
pub(super) mod validity;

use serde::{Deserialize, Serialize};

use self::requests::PlannedRequest;
use crate::Time;
use crate::definition::Definition;
use crate::settings::Settings;
use crate::sim::{Fault, Setup};
use crate::text::count;

/// One run, as plain data. The same plan gives the same run on any machine.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Plan {
    /// The source of the nodes' random streams and of each packet's fate.
    pub(crate) seed: u64,
    /// The number of addresses. Each starts a node at time 0, unless a fault says otherwise.
    pub(crate) nodes: usize,
    /// The delay of a packet that no fault hits.
    pub(crate) latency: Latency,
    /// The length of the fault phase.
    pub(crate) duration: Time,
    /// Whether a calm phase follows, until every liveness property is decided.
    pub(crate) calm: bool,
    /// The protocol's settings.
    pub(crate) settings: Settings,
    /// The faults. All but drift end with the fault phase; a node that is down stays down.
    pub(crate) faults: Vec<Fault>,
    /// What clients ask in the fault phase.
    pub(crate) requests: Vec<PlannedRequest>,
    /// Whether the calm phase's clients wait until the nodes have settled.
    pub(crate) clients_wait: bool,
    /// The round that was measured, unless the protocol fixes one.
    pub(crate) measured_round: Option<Time>,
}

impl Plan {
    /// What a protocol is told of this plan.
    pub(crate) fn setup<S: 'static>(&self) -> Setup<'_, S> {
        Setup { settings: self.settings.get(), nodes: self.nodes, seed: self.seed }
    }

    /// The length of its rounds.
    pub(crate) fn round(&self, protocol: &Definition) -> Time {
        protocol.round_of(&self.settings, self.measured_round)
    }

    /// Its size, in words.
    pub(crate) fn size(&self) -> String {
        let (nodes, faults) = (count(self.nodes, "node"), count(self.faults.len(), "fault"));
        match self.requests.len() {
            0 => format!("{nodes} and {faults}"),
            requests => format!("{nodes}, {} and {faults}", count(requests, "request")),
        }
    }

    /// Makes each fault say how long it really lasts. The run stays the same.
    pub(crate) fn trim(&mut self) {
        for fault in self.faults.iter_mut().filter(|_| self.calm) {
            let left = Some(self.duration - fault.at);
            if fault.lasts > left {
                fault.lasts = left.filter(|&left| left > Time::ZERO);
            }
        }
    }
}

/// A delay that is uniform between two bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Latency {
    /// The shortest.
    pub(crate) min: Time,
    /// The longest.
    pub(crate) max: Time,
}

impl Latency {
    /// The one that shrinking aims at, and that a story does not mention.
    pub(crate) fn plain(round: Time) -> Self {
        Self { min: round / 100, max: round / 100 }
    }
}
