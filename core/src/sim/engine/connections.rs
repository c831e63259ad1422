//! Ordered links, as under TCP.
//!
//! Two nodes share one connection. Whatever would lose a packet breaks it instead, and so does a
//! crash. Each end is then told, after the last message that it gets over the old connection and
//! before the first over the new. What it sends until it is told is lost.

use super::schedule::Planned;
use super::{Engine, Pending, Source};
use crate::sim::Status;
use crate::sim::observer::{Fate, Origin};
use crate::{Action, Input, Networked, NodeId, Time};

/// One direction of each connection.
pub(super) struct Connections {
    nodes: usize,
    links: Vec<Link>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    /// When all that is on its way has arrived.
    clear_at: Time,
    /// How many breaks the sender has yet to hear of.
    pending_disconnects: u32,
    /// How often in a row the connection has broken again at the instant that its ends were told.
    retries: u32,
}

impl Connections {
    pub(super) fn new(nodes: usize) -> Self {
        Self { nodes, links: vec![Link::default(); nodes * nodes] }
    }

    fn link(&mut self, from: NodeId, to: NodeId) -> &mut Link {
        &mut self.links[from * self.nodes + to]
    }

    /// Notes an action that is taken or dropped, which may be the news of a broken connection.
    pub(super) fn take<M, T>(&mut self, action: &Action<M, T>) {
        if let Input::Disconnect { peer } = action.input {
            self.link(action.node, peer).pending_disconnects -= 1;
        }
    }
}

impl<M: Networked> Engine<'_, '_, M> {
    /// Sends the last step's messages, if links are ordered.
    #[inline]
    pub(super) fn send_in_order(&mut self, from: NodeId) {
        if self.connections.is_none() {
            return;
        }
        let (now, step) = (self.runner.world.now, self.runner.steps as u32 - 1);
        let mut sends = std::mem::take(&mut self.runner.effects.sends);
        for (send, (to, message)) in (0..).zip(sends.drain(..)) {
            let origin = Origin { step, send };
            let Fate { delay, lost, .. } =
                self.links.send(&mut self.runner.world, (from, to), origin, self.observers);
            let down = self.runner.world.status[to] == Status::Down && !self.is_about_to_start(to);
            let link = self.connections.as_mut().expect("links are ordered").link(from, to);
            if link.pending_disconnects == 0 && lost.is_none() && !down {
                (link.clear_at, link.retries) = (link.clear_at.max(now + delay), 0);
                let (at, input) = (link.clear_at, Input::Receive { from, message });
                self.deliver_at(at, to, input, Source::Packet(origin));
                continue;
            }
            if link.pending_disconnects == 0 {
                self.disconnect(from, to);
            }
            if lost.is_none() {
                let why = if down { "node down" } else { "connection broken" };
                self.observers.iter_mut().for_each(|each| each.undelivered(origin, why));
            }
        }
        self.runner.effects.sends = sends;
        self.note_disturbance();
    }

    /// Nodes that start with the run do so in turn, but at one instant.
    fn is_about_to_start(&self, node: NodeId) -> bool {
        let start = (self.runner.world.now, Planned::Start(node));
        self.schedule.binary_search_by(|later| start.cmp(later)).is_ok()
    }

    /// Breaks a connection, if links are ordered.
    pub(super) fn disconnect(&mut self, one: NodeId, other: NodeId) {
        let Some(connections) = &mut self.connections else { return };
        let ends = [(one, other), (other, one)];
        let (now, latency) = (self.runner.world.now, self.plan.latency.max);
        let last = *connections.link(one, other);
        let retries = if last.clear_at == now { last.retries + 1 } else { 0 };
        // Back off as a transport does, or a node that sends whenever it is told would never rest.
        let back_off = latency.max(Time::micros(1)) * (1 << retries.saturating_sub(2).min(20));
        let soonest = now + back_off.min(self.round / 2).max(latency);
        let at = ends.iter().fold(soonest, |at, &(a, b)| at.max(connections.link(a, b).clear_at));
        for (node, peer) in ends {
            let link = connections.link(node, peer);
            *link =
                Link { clear_at: at, pending_disconnects: link.pending_disconnects + 1, retries };
        }
        for (node, peer) in ends {
            self.deliver_at(at, node, Input::Disconnect { peer }, Source::Plan);
        }
    }

    /// Breaks the connections of a node that has gone down, if links are ordered.
    pub(super) fn disconnect_all(&mut self, node: NodeId) {
        for peer in 0..self.plan.nodes {
            let Some(connections) = &mut self.connections else { return };
            let ends = [(node, peer), (peer, node)];
            if ends.iter().any(|&(a, b)| connections.link(a, b).clear_at > Time::ZERO) {
                self.disconnect(node, peer);
            }
        }
        self.drop_in_flight(|_, to| to == node, Time::ZERO, "node down");
    }

    fn deliver_at(
        &mut self,
        at: Time,
        node: NodeId,
        input: Input<M::Message, M::Timer>,
        source: Source,
    ) {
        let action = Action { node, now: Time::ZERO, input };
        self.queue.push(at, Pending { action, source });
        let network = &mut self.runner.world.network;
        network.drained_at = network.drained_at.max(at);
    }
}
