//! Faults, as plain data.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantArray};

use crate::aim::Aim;
use crate::text::list;
use crate::{NodeId, Ratio, Time};

/// The ways in which a network or a node can misbehave.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    EnumString,
    IntoStaticStr,
    VariantArray,
)]
#[strum(serialize_all = "lowercase")]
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

serde_plain::derive_serialize_from_display!(FaultKind);
serde_plain::derive_deserialize_from_fromstr!(
    FaultKind,
    &format!("one of {}", list(FaultKind::ALL))
);

impl FaultKind {
    /// Every kind.
    pub const ALL: &[Self] = Self::VARIANTS;

    /// Whether it hits packets one by one, of all nodes or of those named.
    #[inline]
    pub(crate) fn hits_packets(self) -> bool {
        matches!(self, Self::Loss | Self::Burst | Self::Duplicate | Self::Delay)
    }

    /// Whether it divides the nodes named from the rest.
    pub(crate) fn divides(self) -> bool {
        matches!(self, Self::Partition | Self::Mute | Self::Deaf)
    }

    /// Whether it stops every packet on some links.
    pub(crate) fn blocks_links(self) -> bool {
        self.divides() || self == Self::Cut
    }

    /// Whether it takes a node down at once.
    pub(crate) fn crashes(self) -> bool {
        matches!(self, Self::Crash | Self::Restart | Self::Replace)
    }

    /// Whether it is a state of the network, with a beginning and an end.
    pub(crate) fn is_network(self) -> bool {
        self.hits_packets() || self.blocks_links() || self == Self::Slow
    }

    /// Whether it sets the conditions of a run, and is no input of a node's.
    pub(crate) fn is_condition(self) -> bool {
        self.is_network() || matches!(self, Self::Drift | Self::Absent)
    }

    /// Whether it lasts for a time.
    pub(crate) fn has_end(self) -> bool {
        self.is_network() || matches!(self, Self::Pause | Self::Restart | Self::Replace)
    }
}

/// One fault of a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub(crate) effect: FaultEffect,
    pub(crate) at: Time,
    /// By default until the fault phase ends. For a restart, how long the node is down; by default
    /// no time.
    pub(crate) lasts: Option<Time>,
    /// A fault of packets that names no node hits those of all. A cut is between the first node
    /// and each of the others. An aimed fault watches these nodes, or all if it names none.
    pub(crate) nodes: Vec<NodeId>,
    /// Whether blocking a link also takes the packets that are on it.
    pub(crate) in_flight: bool,
    /// What it waits for, from `at` on.
    pub(crate) aim: Option<Aim>,
}

/// What a fault does. A time is the longest extra delay, or for one packet its exact extra delay.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FaultEffect {
    Loss(Packets),
    Burst,
    Duplicate(Packets, Time),
    Delay(Packets, Time),
    Slow(Time),
    /// With the speed of the clock.
    Drift(Ratio),
    /// A kind that takes no parameter: it blocks links, or stops or starts nodes.
    Plain(FaultKind),
}

/// Which packets a fault hits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Packets {
    Share(Ratio),
    One(PacketId),
}

/// The `nth` packet that `from` sends to `to`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct PacketId {
    pub(crate) from: NodeId,
    pub(crate) to: NodeId,
    pub(crate) nth: u32,
}

impl FaultEffect {
    #[inline]
    pub(crate) fn packets(self) -> Option<Packets> {
        match self {
            Self::Loss(which) | Self::Duplicate(which, _) | Self::Delay(which, _) => Some(which),
            _ => None,
        }
    }

    /// The share of packets that it hits, or the speed of a clock.
    #[inline]
    pub(crate) fn rate(self) -> Option<Ratio> {
        match (self, self.packets()) {
            (Self::Drift(rate), _) | (_, Some(Packets::Share(rate))) => Some(rate),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn delay(self) -> Option<Time> {
        match self {
            Self::Duplicate(_, by) | Self::Delay(_, by) | Self::Slow(by) => Some(by),
            _ => None,
        }
    }

    /// The same effect, with any packets and any delay that it has passed through these.
    pub(crate) fn map(
        self,
        packets: impl FnOnce(Packets) -> Packets,
        delay: impl FnOnce(Time) -> Time,
    ) -> Self {
        match self {
            Self::Loss(which) => Self::Loss(packets(which)),
            Self::Duplicate(which, by) => Self::Duplicate(packets(which), delay(by)),
            Self::Delay(which, by) => Self::Delay(packets(which), delay(by)),
            Self::Slow(by) => Self::Slow(delay(by)),
            other => other,
        }
    }
}

impl Fault {
    /// A fault from the start of a run, which names no node.
    pub(crate) fn of(effect: FaultEffect) -> Self {
        Self { effect, at: Time::ZERO, lasts: None, nodes: vec![], in_flight: false, aim: None }
    }

    #[inline]
    pub(crate) fn kind(&self) -> FaultKind {
        match self.effect {
            FaultEffect::Loss(_) => FaultKind::Loss,
            FaultEffect::Burst => FaultKind::Burst,
            FaultEffect::Duplicate(..) => FaultKind::Duplicate,
            FaultEffect::Delay(..) => FaultKind::Delay,
            FaultEffect::Slow(_) => FaultKind::Slow,
            FaultEffect::Drift(_) => FaultKind::Drift,
            FaultEffect::Plain(kind) => kind,
        }
    }

    /// When it begins or, if it is aimed, the soonest that it can.
    pub(crate) fn earliest(&self) -> Time {
        self.at + self.aim.as_ref().map_or(Time::ZERO, |aim| aim.after)
    }

    /// The one packet that it hits, if it names one.
    #[inline]
    pub(crate) fn packet(&self) -> Option<PacketId> {
        if let Some(Packets::One(packet)) = self.effect.packets() { Some(packet) } else { None }
    }

    /// Whether it stops every packet from one node to another.
    #[inline]
    pub(crate) fn blocks(&self, from: NodeId, to: NodeId) -> bool {
        #[expect(clippy::manual_contains, reason = "`contains` is slower on a few items")]
        let named = |node| self.nodes.iter().any(|&named| named == node);
        match self.kind() {
            FaultKind::Partition => named(from) != named(to),
            FaultKind::Mute => named(from) && !named(to),
            FaultKind::Deaf => !named(from) && named(to),
            FaultKind::Cut => {
                let hub = self.nodes[0];
                (from == hub) != (to == hub) && named(from) && named(to)
            }
            _ => false,
        }
    }

    /// Every node that it mentions.
    pub(crate) fn mentions(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.iter().copied().chain(self.packet().into_iter().flat_map(|id| [id.from, id.to]))
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let who = |nodes: &[NodeId]| match nodes {
            [node] => format!("node {node}"),
            nodes => format!("nodes {}", list(nodes)),
        };
        let one = match &self.nodes[..] {
            [] => "a node".to_owned(),
            [_] => who(&self.nodes),
            nodes => format!("one of {}", who(nodes)),
        };
        let others = self.aim.as_ref().map(|aim| aim.others);
        let next = |others| match others {
            1 => "the next node".to_owned(),
            _ => format!("the next {others} nodes"),
        };
        let nodes = match others {
            None => who(&self.nodes),
            Some(0) => one.clone(),
            Some(others) => format!("{one} and {}", next(others)),
        };
        let rate = self.effect.rate().unwrap_or(Ratio::ONE);
        let share = if rate == Ratio::ONE { "all".to_owned() } else { format!("{rate} of") };
        let packets = match self.packet() {
            Some(PacketId { from, to, nth }) => format!("packet {nth} from node {from} to {to}"),
            None if self.nodes.is_empty() && self.aim.is_none() => format!("{share} packets"),
            None => format!("{share} packets to or from {nodes}"),
        };
        let up_to = if self.packet().is_some() { "" } else { "up to " };
        let by = self.effect.delay().unwrap_or_default();
        match self.kind() {
            FaultKind::Loss | FaultKind::Burst => write!(f, "lose {packets}"),
            FaultKind::Duplicate => write!(f, "repeat {packets} {up_to}{by} later"),
            FaultKind::Delay => write!(f, "delay {packets} by {up_to}{by}"),
            FaultKind::Partition => write!(f, "partition {nodes} from the rest"),
            FaultKind::Mute => write!(f, "block packets from {nodes} to the rest"),
            FaultKind::Deaf => write!(f, "block packets from the rest to {nodes}"),
            FaultKind::Cut if let Some(others) = others => {
                write!(f, "cut {one} from {}", next(others))
            }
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
        match (self.kind(), self.lasts) {
            (_, None | Some(Time::ZERO)) => Ok(()),
            (FaultKind::Restart | FaultKind::Replace, Some(down)) => write!(f, ", {down} down"),
            (_, Some(lasts)) => write!(f, " for {lasts}"),
        }?;
        if self.in_flight {
            f.write_str(", with the packets in flight")?;
        }
        self.aim.iter().try_for_each(|aim| write!(f, ", {aim}"))
    }
}
