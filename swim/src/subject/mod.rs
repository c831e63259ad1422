//! The trait through which a membership implementation is tested.

mod datagram;
mod declared;
mod packet;
mod ticks;

use std::fmt::Debug;

use stepwell_core::{Input, Node, NodeId, run};

pub use self::datagram::Datagram;
pub use self::declared::{Bounds, Style};
pub use self::packet::{Kind, Packet, Target};
pub use self::ticks::Ticks;
use crate::spec::{Cause, Change};
use crate::{Incarnation, Record};

/// A membership implementation under test. The checkers see nothing else of it.
///
/// Its bounds, identity and view are enough for the properties on views. Each method with a
/// default adds rules or speed.
pub trait Subject: Node + 'static {
    /// What tells members apart. Failures print it with `{:?}`.
    type Identity: Clone + Ord + Debug;

    /// What it promises, in a run of `nodes` addresses, while it holds `members` live members,
    /// itself included. Only the suspicion and the repair interval may depend
    /// on `members`, and none may fall as that grows.
    fn bounds(settings: &Self::Settings, nodes: usize, members: u32) -> Bounds;

    /// Who it is now.
    fn identity(&self) -> Self::Identity;

    /// Its record of each other member, tombstones included, in any order.
    fn view(&self) -> impl Iterator<Item = (Self::Identity, Record)>;

    /// Its own incarnation, which `justified-incarnation` and the rules of `refutation` need.
    fn incarnation(&self) -> Option<Incarnation> {
        None
    }

    /// What a message from one address to another says, which `merge`, `probe` and the rules of
    /// `refutation` need. It is none for a message that is no part of the protocol.
    fn decode(
        _message: &Self::Message,
        _from: NodeId,
        _to: NodeId,
    ) -> Option<Packet<'_, Self::Identity>> {
        None
    }

    /// The number of entries in its queues, which must drain once nothing changes. Leave out those
    /// that are meant to stay, such as tombstones.
    fn backlog(&self) -> usize {
        0
    }

    /// The address of an identity, if that can be read from it. It saves a search, and gives
    /// the page its matrix of views.
    fn address(_identity: &Self::Identity) -> Option<NodeId> {
        None
    }

    /// For speed: whether an input changes the view only by merging what its packet says. A timer
    /// of that kind changes nothing. The view is then read only if the packet differs from it.
    fn only_merges(_input: &Input<Self::Message, Self::Timer>) -> bool {
        false
    }

    /// For speed, if it emits an event for every change of its view: the member that an event is
    /// about, and its new record unless it was forgotten. The view is then read only now and then,
    /// to check the events.
    fn change(_event: &Self::Event) -> Option<(Self::Identity, Option<Record>)> {
        None
    }

    /// The change that an event tells of, with the cause that the node gives for it. The node is then
    /// held to that cause. With [`decode`](Self::decode), causes are read from its inputs.
    fn cause(_event: &Self::Event) -> Option<(Change<Self::Identity>, Cause)> {
        None
    }

    /// The style rules that it follows; by default none. Only the number of sends may depend on
    /// `members`.
    fn style(_settings: &Self::Settings, _members: u32) -> Style {
        Style::default()
    }

    /// Its health multiplier, for the style rules of `lifeguard`.
    fn health(&self) -> u32 {
        1
    }
}

/// A node's own phase, or else whether it knows a live member.
pub(crate) fn phase<S: Subject>(node: &S) -> std::borrow::Cow<'static, str> {
    let is_peer = |(member, record): (_, Record)| member != node.identity() && record.is_live();
    match node.phase() {
        own if !own.is_empty() => own,
        _ if node.view().any(is_peer) => "member".into(),
        _ => "alone".into(),
    }
}

/// A node's state for stories and the page: its own description, or else its view.
pub(crate) fn describe<S: Subject>(node: &S) -> run::State {
    let own = node.describe();
    if own != run::State::default() {
        return own;
    }
    let identity = node.identity();
    let mut view = Vec::from_iter(node.view().filter(|(member, _)| *member != identity));
    let address = |(member, _): &_| S::address(member);
    if view.iter().filter_map(address).any(|address| address >= run::State::MAX_BELIEFS) {
        view.retain(|entry| address(entry).is_none());
    }
    tiny_sort::stable::sort(&mut view);
    let mut state = run::State::new(phase(node)).field("identity", format!("{identity:?}"));
    if let Some(incarnation) = node.incarnation() {
        state = state.field("incarnation", incarnation);
    }
    let mut beliefs = std::collections::BTreeMap::<NodeId, Vec<String>>::new();
    for (member, record) in view.into_iter().rev() {
        match S::address(&member) {
            Some(at) => beliefs.entry(at).or_default().push(format!("{record} as {member:?}")),
            None => state = state.field(&format!("member {member:?}"), record),
        }
    }
    state.beliefs = beliefs.into_iter().map(|(at, records)| (at, records.join("; "))).collect();
    state
}
