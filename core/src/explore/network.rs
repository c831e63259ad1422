//! The network under a path that real nodes take. It shares no code with the search's own.

use std::collections::BTreeSet;

use super::inbox::Links;
use super::transition::Packet;
use crate::NodeId;

/// The step that sent a packet, and its place among that step's sends.
pub(super) type Origin = (usize, usize);

/// A packet that was sent or, on an ordered link, the notice of a break.
pub(super) struct Flight<M> {
    pub(super) from: NodeId,
    pub(super) to: NodeId,
    pub(super) packet: Option<(Packet<M>, Origin)>,
    /// Whether it has arrived or been lost.
    pub(super) over: bool,
}

pub(super) struct Network<M> {
    pub(super) links: Links,
    pub(super) flights: Vec<Flight<M>>,
    /// The packets that were lost since this was last emptied, each with the reason.
    pub(super) lost: Vec<(Origin, &'static str)>,
    /// Each pair of nodes that has had a connection, both ways round.
    connected: BTreeSet<(NodeId, NodeId)>,
}

impl<M> Network<M> {
    pub(super) fn new(links: Links) -> Self {
        Self { links, flights: vec![], lost: vec![], connected: BTreeSet::new() }
    }

    pub(super) fn packet(&self, at: usize) -> Option<&Packet<M>> {
        self.flights[at].packet.as_ref().map(|(packet, _)| packet)
    }

    /// The places of all that is still on its way, the oldest first.
    pub(super) fn in_flight(&self) -> impl Iterator<Item = usize> {
        (0..self.flights.len()).filter(|&at| !self.flights[at].over)
    }

    pub(super) fn link(&self, at: usize) -> (NodeId, NodeId) {
        (self.flights[at].from, self.flights[at].to)
    }

    /// The places of the packets with this text that can arrive next on a link, the new ones first.
    pub(super) fn arrivals(&self, link: (NodeId, NodeId), text: &str) -> Vec<usize> {
        let is_open = |&at: &usize| self.links.duplicating || !self.flights[at].over;
        let open = (0..self.flights.len()).filter(|&at| self.link(at) == link).filter(is_open);
        let next = open.take(if self.links.ordered { 1 } else { usize::MAX });
        let mut found =
            Vec::from_iter(next.filter(|&at| self.packet(at).is_some_and(|it| it.text == text)));
        tiny_sort::stable::sort_by_key(&mut found, |&at| self.flights[at].over);
        found
    }

    pub(super) fn send(&mut self, packet: Packet<M>, origin: Origin) {
        let (from, to) = (packet.from, packet.to);
        self.flights.push(Flight { from, to, packet: Some((packet, origin)), over: false });
        self.connected.extend([(from, to), (to, from)]);
        if self.notice(from, to).is_some() {
            self.lose(self.flights.len() - 1, "connection broken");
        }
    }

    pub(super) fn lose(&mut self, at: usize, why: &'static str) {
        let Flight { packet, over, .. } = &mut self.flights[at];
        *over = true;
        self.lost.extend(packet.as_ref().map(|&(_, origin)| (origin, why)));
    }

    /// The place of the first break with `peer` that a node has yet to be told of.
    fn notice(&self, node: NodeId, peer: NodeId) -> Option<usize> {
        self.in_flight().find(|&at| self.link(at) == (peer, node) && self.packet(at).is_none())
    }

    /// Queues the notice of a break with `peer`. A node that is not up needs only one.
    pub(super) fn notify(&mut self, node: NodeId, peer: NodeId, is_up: bool) {
        self.connected.insert((node, peer));
        if is_up || self.notice(node, peer).is_none() {
            self.flights.push(Flight { from: peer, to: node, packet: None, over: false });
        }
    }

    /// Takes such a notice, and loses the packets before it. Returns whether there was one.
    pub(super) fn take_notice(&mut self, node: NodeId, peer: NodeId) -> bool {
        let Some(notice) = self.notice(node, peer) else { return false };
        let before = self.in_flight().filter(|&at| at <= notice && self.link(at) == (peer, node));
        Vec::from_iter(before).into_iter().for_each(|at| self.lose(at, "connection broken"));
        true
    }

    /// Breaks each connection of a node that has just gone down.
    pub(super) fn close(&mut self, node: NodeId, is_up: impl Fn(NodeId) -> bool) {
        self.drop_packets_for(node);
        for (_, peer) in self.connected.clone().into_iter().filter(|it| it.0 == node) {
            self.notify(node, peer, true);
            self.notify(peer, node, is_up(peer));
        }
    }

    /// Loses the packets for a node that is down, which breaks the connections that they came by.
    pub(super) fn refuse(&mut self, node: NodeId, is_up: impl Fn(NodeId) -> bool) {
        for peer in self.drop_packets_for(node) {
            self.notify(node, peer, false);
            self.notify(peer, node, is_up(peer));
        }
    }

    /// Returns their senders.
    fn drop_packets_for(&mut self, node: NodeId) -> BTreeSet<NodeId> {
        let is_for = |&at: &usize| self.packet(at).is_some_and(|it| it.to == node);
        let dropped = Vec::from_iter(self.in_flight().filter(is_for));
        dropped.iter().for_each(|&at| self.lose(at, "node down"));
        dropped.into_iter().map(|at| self.flights[at].from).collect()
    }
}
