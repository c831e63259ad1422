//! A fault as scenarios and repro files spell it.

use serde::{Deserialize, Deserializer, Serialize};

use crate::aim::{Aim, Trigger};
use crate::document::KeyError;
use crate::fault::{Fault, FaultEffect, FaultKind, PacketId, Packets};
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
    in_flight: Option<bool>,
    skip: Option<u32>,
    times: Option<u32>,
    chance: Option<Ratio>,
    after: Option<Time>,
    others: Option<usize>,
    sent: Option<usize>,
    when: Option<Trigger>,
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
        let aim = fault.aim.as_ref();
        Self {
            kind,
            at,
            lasts,
            nodes,
            rate: effect.rate(),
            packet,
            by: effect.delay(),
            in_flight: fault.in_flight.then_some(true),
            skip: aim.map(|aim| aim.skip).filter(|&skip| skip > 0),
            times: aim.map(|aim| aim.times).filter(|&times| times > 1),
            chance: aim.map(|aim| aim.chance).filter(|&chance| chance != Ratio::ONE),
            after: aim.map(|aim| aim.after).filter(|after| !is_zero(after)),
            others: aim.map(|aim| aim.others).filter(|&others| others > 0),
            sent: aim.and_then(|aim| aim.sent),
            when: aim.map(|aim| aim.when.clone()),
        }
    }
}

/// The faults of a file, if each has the keys of its kind.
pub(crate) fn read(stored: &[StoredFault]) -> Result<Vec<Fault>, KeyError> {
    let read = |(index, fault): (usize, &StoredFault)| {
        fault
            .read()
            .or_else(|(key, message)| KeyError::at(format!("faults.{index}.{key}"), message))
    };
    stored.iter().enumerate().map(read).collect()
}

/// These faults in a cluster of `size` nodes.
pub(crate) fn resolve_last_node(faults: &[Fault], size: usize) -> Vec<Fault> {
    let node = |&node: &NodeId| if node == LAST { size.saturating_sub(1) } else { node };
    let fault =
        |fault: &Fault| Fault { nodes: fault.nodes.iter().map(node).collect(), ..fault.clone() };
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
            Loss => FaultEffect::Loss(packets()?),
            Burst => FaultEffect::Burst,
            Duplicate => FaultEffect::Duplicate(packets()?, by()?),
            Delay => FaultEffect::Delay(packets()?, by()?),
            Slow => FaultEffect::Slow(by()?),
            Drift => FaultEffect::Drift(rate()?),
            _ => FaultEffect::Plain(kind),
        };
        let stray = [
            ("packet", self.packet.is_some() && !single),
            ("at", self.at != Time::ZERO && (single || matches!(kind, Drift | Absent))),
            ("for", self.lasts.is_some() && (single || !kind.has_end())),
            ("nodes", !self.nodes.is_empty() && single),
            ("rate", self.rate != effect.rate()),
            ("by", self.by != effect.delay()),
            ("in_flight", self.in_flight.is_some() && !kind.blocks_links()),
            ("when", self.when.is_some() && (single || matches!(kind, Drift | Join | Absent))),
            ("sent", self.sent.is_some() && !kind.crashes()),
        ];
        if let Some((key, _)) = stray.into_iter().find(|&(_, stray)| stray) {
            return Err((key, format!("`{key}` does not apply to {name}")));
        }
        if self.nodes.is_empty() && !kind.hits_packets() && self.when.is_none() {
            return Err(needs("nodes"));
        }
        let (nodes, in_flight) = (self.nodes.clone(), self.in_flight.unwrap_or(false));
        Ok(Fault { effect, at: self.at, lasts: self.lasts, nodes, in_flight, aim: self.aim()? })
    }

    fn aim(&self) -> Result<Option<Aim>, (&'static str, String)> {
        let Self { skip, times, chance, after, others, sent, .. } = *self;
        let Some(when) = self.when.clone() else {
            let keys = [
                ("skip", skip.is_some()),
                ("times", times.is_some()),
                ("chance", chance.is_some()),
                ("after", after.is_some()),
                ("others", others.is_some()),
                ("sent", sent.is_some()),
            ];
            let stray = keys.into_iter().find(|&(_, given)| given);
            return stray.map_or(Ok(None), |(key, _)| Err((key, format!("`{key}` needs `when`"))));
        };
        Ok(Some(Aim {
            when,
            skip: skip.unwrap_or(0),
            times: times.unwrap_or(1),
            chance: chance.unwrap_or(Ratio::ONE),
            after: after.unwrap_or_default(),
            others: others.unwrap_or(0),
            sent,
        }))
    }
}
