//! Faults, as plain data.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::parse::from_text;
use crate::text::{list, unknown};
use crate::{NodeId, Ratio, Time};

/// The ways in which a network or a node can misbehave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FaultKind {
    /// A share of packets is lost.
    Loss,
    /// Every packet is lost for a short time.
    Burst,
    /// A share of packets arrives twice.
    Duplicate,
    /// A share of packets is held back, so that later ones overtake them.
    Delay,
    /// Some nodes and the rest cannot reach each other.
    Partition,
    /// Some nodes hear the rest, but are not heard.
    Mute,
    /// Some nodes are heard by the rest, but do not hear them.
    Deaf,
    /// The links between one node and some others are cut, both ways.
    Cut,
    /// A node goes down.
    Crash,
    /// A node goes down, and starts again under the same identity.
    Restart,
    /// A node goes down, and a new identity starts at its address.
    Replace,
    /// A node stops running for a time.
    Pause,
    /// Every packet to or from a node is late.
    Slow,
    /// A node's clock runs fast or slow, throughout the run.
    Drift,
    /// A node starts late.
    Join,
    /// A node exits gracefully.
    Leave,
    /// A node never starts.
    Absent,
}

impl FaultKind {
    /// Every kind.
    pub const ALL: [Self; 17] = {
        use FaultKind::*;
        [
            Loss, Burst, Duplicate, Delay, Partition, Mute, Deaf, Cut, Crash, Restart, Replace,
            Pause, Slow, Drift, Join, Leave, Absent,
        ]
    };

    /// Its name in files and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Loss => "loss",
            Self::Burst => "burst",
            Self::Duplicate => "duplicate",
            Self::Delay => "delay",
            Self::Partition => "partition",
            Self::Mute => "mute",
            Self::Deaf => "deaf",
            Self::Cut => "cut",
            Self::Crash => "crash",
            Self::Restart => "restart",
            Self::Replace => "replace",
            Self::Pause => "pause",
            Self::Slow => "slow",
            Self::Drift => "drift",
            Self::Join => "join",
            Self::Leave => "leave",
            Self::Absent => "absent",
        }
    }

    /// Whether it strikes packets, of all nodes or of those named.
    #[inline]
    pub(crate) fn strikes_packets(self) -> bool {
        matches!(self, Self::Loss | Self::Burst | Self::Duplicate | Self::Delay)
    }

    /// Whether it divides the nodes named from the rest.
    pub(crate) fn divides(self) -> bool {
        matches!(self, Self::Partition | Self::Mute | Self::Deaf)
    }

    /// Whether it is a state of the network, with a beginning and an end.
    pub(crate) fn is_network(self) -> bool {
        self.strikes_packets() || self.divides() || matches!(self, Self::Cut | Self::Slow)
    }

    /// Whether it lasts for a time.
    pub(crate) fn has_end(self) -> bool {
        self.is_network() || matches!(self, Self::Pause | Self::Restart | Self::Replace)
    }
}

impl FromStr for FaultKind {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|kind| kind.name() == name);
        found.ok_or_else(|| unknown("fault", name, Self::ALL.map(Self::name)))
    }
}

impl Serialize for FaultKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> Deserialize<'de> for FaultKind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, "the name of a fault, such as \"loss\"")
    }
}

/// One packet: the `nth` that `from` sends to `to`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PacketId {
    /// The sender.
    pub from: NodeId,
    /// The target.
    pub to: NodeId,
    /// Its ordinal on that link.
    pub nth: u32,
}

/// One fault of a run. Which fields apply depends on its kind.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fault {
    /// What happens.
    pub kind: FaultKind,
    /// When it begins.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub at: Time,
    /// How long it lasts; by default until the fault phase ends. For a restart, how long the node
    /// is down; by default no time.
    #[serde(rename = "for", skip_serializing_if = "Option::is_none")]
    pub lasts: Option<Time>,
    /// The nodes that it strikes. A fault of packets strikes all, if it names none. A cut is
    /// between the first and each of the others. A file can say `"last"` for the highest.
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "nodes")]
    pub nodes: Vec<NodeId>,
    /// The share of packets that it strikes, or the speed of a drifting clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<Ratio>,
    /// The one packet that it strikes, in place of a rate.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub packet: Option<PacketId>,
    /// The longest extra delay of a late packet or a copy; for one packet, its exact extra delay.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub by: Option<Time>,
}

/// Stands for the highest node, until the size of the cluster is known.
pub(crate) const LAST: NodeId = NodeId::MAX;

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

fn is_zero(time: &Time) -> bool {
    *time == Time::ZERO
}

impl Fault {
    /// A fault of `nodes` that begins at `at`, with no other field set.
    pub fn new(kind: FaultKind, at: Time, nodes: impl Into<Vec<NodeId>>) -> Self {
        Self { kind, at, lasts: None, nodes: nodes.into(), rate: None, packet: None, by: None }
    }

    /// Sets how long it lasts.
    pub fn lasting(self, lasts: Time) -> Self {
        Self { lasts: Some(lasts), ..self }
    }

    /// This fault in a cluster of `size` nodes.
    pub(crate) fn among(&self, size: usize) -> Self {
        let node = |&node| if node == LAST { size.saturating_sub(1) } else { node };
        Self { nodes: self.nodes.iter().map(node).collect(), ..*self }
    }

    /// Every node that it mentions.
    pub(crate) fn mentions(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.iter().copied().chain(self.packet.iter().flat_map(|id| [id.from, id.to]))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = |nodes: &[NodeId]| match nodes {
            [node] => format!("node {node}"),
            nodes => format!("nodes {}", list(nodes)),
        };
        let nodes = who(&self.nodes);
        let rate = self.rate.unwrap_or(Ratio::ONE);
        let share = if rate == Ratio::ONE { "all".to_owned() } else { format!("{rate} of") };
        let packets = match self.packet {
            Some(PacketId { from, to, nth }) => format!("packet {nth} from node {from} to {to}"),
            None if self.nodes.is_empty() => format!("{share} packets"),
            None => format!("{share} packets to or from {nodes}"),
        };
        let up_to = if self.packet.is_some() { "" } else { "up to " };
        let by = self.by.unwrap_or_default();
        match self.kind {
            FaultKind::Loss | FaultKind::Burst => write!(f, "lose {packets}"),
            FaultKind::Duplicate => write!(f, "repeat {packets} {up_to}{by} later"),
            FaultKind::Delay => write!(f, "delay {packets} by {up_to}{by}"),
            FaultKind::Partition => write!(f, "partition {nodes} from the rest"),
            FaultKind::Mute => write!(f, "block packets from {nodes} to the rest"),
            FaultKind::Deaf => write!(f, "block packets from the rest to {nodes}"),
            FaultKind::Cut => {
                let (first, rest) = self.nodes.split_at(self.nodes.len().min(1));
                write!(f, "cut {} from {}", who(first), who(rest))
            }
            FaultKind::Crash => write!(f, "crash {nodes}"),
            FaultKind::Restart => write!(f, "restart {nodes}"),
            FaultKind::Replace => write!(f, "restart {nodes} under a new identity"),
            FaultKind::Pause => write!(f, "pause {nodes}"),
            FaultKind::Slow => write!(f, "slow {nodes} by up to {by} a packet"),
            FaultKind::Drift => write!(f, "run the clock of {nodes} at {rate}"),
            FaultKind::Join => write!(f, "start {nodes} late"),
            FaultKind::Leave => write!(f, "make {nodes} leave"),
            FaultKind::Absent => write!(f, "never start {nodes}"),
        }?;
        match (self.kind, self.lasts) {
            (_, None | Some(Time::ZERO)) => Ok(()),
            (FaultKind::Restart | FaultKind::Replace, Some(down)) => write!(f, ", {down} down"),
            (_, Some(lasts)) => write!(f, " for {lasts}"),
        }
    }
}
