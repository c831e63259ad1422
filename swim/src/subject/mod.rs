//! The trait through which a membership implementation is tested.

mod declared;
mod packet;

use std::fmt::Debug;

use stepwell_core::{Node, NodeId};

pub use self::declared::{Bounds, Exposes, Gossip, Habits};
pub use self::packet::{Kind, Packet};
use crate::{Incarnation, Record};

/// A membership implementation under test. The checkers see nothing else of it.
///
/// Its bounds, identity and view are enough for the properties on views. Each method with a
/// default adds properties or speed, once [`EXPOSES`](Self::EXPOSES) lists it.
pub trait Subject: Node + 'static {
    /// What tells members apart. Failures print it with `{:?}`.
    type Identity: Clone + Ord + Debug;

    /// Where it departs from the SWIM paper, or chooses among what that allows.
    const HABITS: Habits = Habits::DEFAULT;
    /// Which of the optional methods it has.
    const EXPOSES: Exposes = Exposes::VIEW;

    /// What it promises, in a run of `nodes` addresses, while it holds `members` live members,
    /// itself included. Only the suspicion, the quota of sends and the repair interval may depend
    /// on `members`, and none may fall as that grows.
    fn bounds(settings: &Self::Settings, nodes: usize, members: u32) -> Bounds;

    /// Who it is now.
    fn identity(&self) -> Self::Identity;

    /// Its record of each other member, tombstones included, in any order.
    fn view(&self) -> impl Iterator<Item = (Self::Identity, Record)>;

    /// Its own incarnation, for [`Exposes::incarnation`].
    fn incarnation(&self) -> Incarnation {
        0
    }

    /// The change of view that an event reports, for [`Exposes::changes`]: a member, and its new
    /// record unless it was forgotten.
    fn change(_event: &Self::Event) -> Option<(Self::Identity, Option<Record>)> {
        None
    }

    /// What a message says, for [`Exposes::messages`]; none if it is no part of the protocol.
    fn decode(_message: &Self::Message) -> Option<Packet<'_, Self::Identity>> {
        None
    }

    /// Its health multiplier, for [`Exposes::lifeguard`].
    fn health(&self) -> u32 {
        1
    }

    /// The number of entries in its queues, which `hygiene` bounds.
    fn backlog(&self) -> usize {
        0
    }

    /// The address of an identity, if that can be read from it. This only saves a search.
    fn address(_identity: &Self::Identity) -> Option<NodeId> {
        None
    }
}
