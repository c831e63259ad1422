//! A fault as scenarios and repro files spell it.

use serde::{Deserialize, Deserializer, Serialize};

use crate::fault::{Effect, Fault, FaultKind, PacketId, Packets};
use crate::sim::plan::document::Mistake;
use crate::{NodeId, Ratio, Time};

/// Stands for the highest node, until the size of the cluster is known.
pub(crate) const LAST: NodeId = NodeId::MAX;

/// One `[[faults]]` table. Which keys apply depends on its kind.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct StoredFault {
    kind: FaultKind,
    #[serde(default, skip_serializing_if = "is_zero")]
    at: Time,
    #[serde(rename = "for")]
    lasts: Option<Time>,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "nodes")]
    nodes: Vec<NodeId>,
    rate: Option<Ratio>,
    packet: Option<PacketId>,
    by: Option<Time>,
}

fn is_zero(time: &Time) -> bool {
    *time == Time::ZERO
}

fn nodes<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<NodeId>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a node is a number from 0, or \"last\"")]
    enum Name {
        Number(u32),
        Word(Word),
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "lowercase")]
    enum Word {
        Last,
    }
    let node = |name| match name {
        Name::Number(node) => node as NodeId,
        Name::Word(Word::Last) => LAST,
    };
    Ok(Vec::deserialize(deserializer)?.into_iter().map(node).collect())
}

impl From<&Fault> for StoredFault {
    fn from(fault: &Fault) -> Self {
        let Fault { effect, at, lasts, .. } = *fault;
        let (kind, nodes, packet) = (fault.kind(), fault.nodes.clone(), fault.packet());
        Self { kind, at, lasts, nodes, rate: effect.rate(), packet, by: effect.delay() }
    }
}

/// The faults of a file, if each has the keys of its kind.
pub(crate) fn read(stored: &[StoredFault]) -> Result<Vec<Fault>, Mistake> {
    let read = |(index, fault): (usize, &StoredFault)| {
        fault.read().or_else(|(key, message)| Mistake::at(format!("faults.{index}.{key}"), message))
    };
    stored.iter().enumerate().map(read).collect()
}

/// These faults in a cluster of `size` nodes.
pub(crate) fn among(faults: &[Fault], size: usize) -> Vec<Fault> {
    let node = |&node: &NodeId| if node == LAST { size.saturating_sub(1) } else { node };
    let fault = |fault: &Fault| Fault { nodes: fault.nodes.iter().map(node).collect(), ..*fault };
    faults.iter().map(fault).collect()
}

impl StoredFault {
    fn read(&self) -> Result<Fault, (&'static str, String)> {
        use FaultKind::*;
        let kind = self.kind;
        let single = self.packet.is_some() && matches!(kind, Loss | Duplicate | Delay);
        let name = if single { format!("{kind} of one packet") } else { kind.to_string() };
        let needs = |key| ("kind", format!("{name} needs `{key}`"));
        let rate = || self.rate.ok_or_else(|| needs("rate"));
        let packets =
            || self.packet.map_or_else(|| rate().map(Packets::Share), |id| Ok(Packets::One(id)));
        let by = || self.by.ok_or_else(|| needs("by"));
        let effect = match kind {
            Loss => Effect::Loss(packets()?),
            Burst => Effect::Burst,
            Duplicate => Effect::Duplicate(packets()?, by()?),
            Delay => Effect::Delay(packets()?, by()?),
            Slow => Effect::Slow(by()?),
            Drift => Effect::Drift(rate()?),
            _ => Effect::Plain(kind),
        };
        let stray = [
            ("packet", self.packet.is_some() && !single),
            ("at", self.at != Time::ZERO && (single || matches!(kind, Drift | Absent))),
            ("for", self.lasts.is_some() && (single || !kind.has_end())),
            ("nodes", !self.nodes.is_empty() && single),
            ("rate", self.rate != effect.rate()),
            ("by", self.by != effect.delay()),
        ];
        if let Some((key, _)) = stray.into_iter().find(|&(_, stray)| stray) {
            return Err((key, format!("`{key}` does not apply to {name}")));
        }
        if self.nodes.is_empty() && !kind.hits_packets() {
            return Err(needs("nodes"));
        }
        Ok(Fault { effect, at: self.at, lasts: self.lasts, nodes: self.nodes.clone() })
    }
}
