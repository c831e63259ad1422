//! Carries what a step sends to the inboxes of nodes, and what it answers to the clients' history.

use super::{LocalState, RETRIED_COPIES, Retries, Space};
use crate::explore::Explorable;
use crate::explore::histories::Event;
use crate::explore::inbox::{Entry, Inbox, Kind};
use crate::explore::node_state::NodeState;
use crate::explore::tables::{Change, OUTSIDE};
use crate::explore::transition::{Cause, Packet};
use crate::{Error, NodeId};

/// The most packets that may be on their way to one node.
const MAX_INBOX: usize = 1_000;

/// What one step hands to one inbox, or to the history.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Batch {
    /// With whether they wait for room; see [`RETRIED_COPIES`].
    Packets(Vec<Entry>, bool),
    Events(Vec<Event>),
}

/// What a change hands to the other nodes and to the history.
#[derive(Default)]
struct Outbox {
    packets: Vec<(NodeId, Entry)>,
    waits_for_room: bool,
    events: Vec<Event>,
}

impl Outbox {
    fn take_packets(&mut self, node: NodeId) -> Vec<Entry> {
        self.packets.extract_if(.., |(to, _)| *to == node).map(|(_, entry)| entry).collect()
    }
}

impl<N: Explorable> Space<'_, N> {
    /// The change from `old` to `new`, once the effects of a transition are carried out.
    pub(super) fn send(
        &mut self,
        old: u32,
        mut new: LocalState,
        transition: u32,
        is_retry: bool,
    ) -> Result<Change, Error> {
        if !self.transitions.states[new.node_state as usize].inside {
            return Ok(self.outside());
        }
        let mut outbox = self.outbox(old, &mut new, transition, is_retry);
        if self.scope.links.ordered {
            self.break_connections(&mut new, transition, &mut outbox);
        }
        let own = outbox.take_packets(self.transitions.state(new.node_state).id);
        self.receive(old, new, (&own, outbox.waits_for_room), outbox)
    }

    fn outbox(&self, old: u32, new: &mut LocalState, transition: u32, is_retry: bool) -> Outbox {
        let (transition, links) = (self.transitions.get(transition), self.scope.links);
        let is_counted = !links.duplicating || links.must_arrive;
        let is_unbounded = self.retries == Retries::Steps && self.scope.bounds.in_flight.is_none();
        let waits_for_room = is_retry && is_counted && is_unbounded;
        let kind = match links.duplicating {
            true => Kind::Unlimited,
            false if waits_for_room => Kind::Retried,
            false => Kind::Counted,
        };
        let mut outbox = Outbox { waits_for_room, ..Outbox::default() };
        for &packet in &transition.sends {
            let Packet { from, to, .. } = self.transitions.packets[packet];
            // What a node sends until it is told of a break is lost.
            if !self.is_retried(old, packet) && new.inbox.notice(to).is_none() {
                let entry = Entry { packet, count: is_counted.into(), from: from as u8, kind };
                outbox.packets.push((to, entry));
                new.inbox.connected |= u32::from(links.ordered) << to;
            }
        }
        if self.scope.protocol.workload.is_some() {
            if let (Cause::Request(call), Some(_)) = (transition.cause, &transition.step) {
                outbox.events.push(Event::Request(self.scope.calls[call].clone()));
            }
            outbox.events.extend(transition.replies().iter().cloned().map(Event::Reply));
        }
        outbox
    }

    /// Tells both ends of a connection that a fault breaks, and of each of a node that goes down.
    fn break_connections(&self, new: &mut LocalState, transition: u32, outbox: &mut Outbox) {
        let transition = self.transitions.get(transition);
        let node = self.transitions.state(new.node_state);
        let (peers, kind) = match transition.cause {
            Cause::Break(peer) => (1 << peer, Kind::Broken),
            _ if node.up || transition.step.is_none() => return,
            Cause::Crash => (new.inbox.connected, Kind::Broken),
            _ => (new.inbox.connected, Kind::Closed),
        };
        if !node.up {
            new.inbox.entries.retain(Entry::is_notice);
        }
        for peer in (0..self.scope.nodes).filter(|peer| peers >> peer & 1 == 1) {
            new.inbox.add(Entry::notice(peer, Kind::Broken), self.scope.links);
            outbox.packets.push((peer, Entry::notice(node.id, kind)));
        }
    }

    /// What a batch does to a local state, or to a history.
    pub(super) fn arrive(&mut self, old: u32, batch: u32) -> Result<Change, Error> {
        match self.batches[batch].clone() {
            Batch::Packets(entries, waits) => {
                self.receive(old, self.locals[old].clone(), (&entries, waits), Outbox::default())
            }
            Batch::Events(events) => {
                let (history, made) = self.histories.extend(self.scope, old, events)?;
                if history as usize == self.tables.requests_made.len() {
                    self.tables.requests_made.push(made);
                }
                Ok(Change { local: history, outputs: 0 })
            }
        }
    }

    /// Puts entries in the inbox of `new`, and completes the change to it.
    fn receive(
        &mut self,
        old: u32,
        mut new: LocalState,
        (entries, waits_for_room): (&[Entry], bool),
        mut outbox: Outbox,
    ) -> Result<Change, Error> {
        let (node, links) = (self.transitions.state(new.node_state), self.scope.links);
        if waits_for_room && entries.iter().any(|it| new.inbox.copies(it.packet) >= RETRIED_COPIES)
        {
            self.cut_retries = true;
            return Ok(self.outside());
        }
        if links.ordered && !node.up && node.node.is_some() {
            // A packet for a node that is down breaks the connection.
            if let Some(peer) = entries.first().map(|it| usize::from(it.from)) {
                if new.inbox.notice(peer).is_none() {
                    new.inbox.add(Entry::notice(peer, Kind::Broken), links);
                }
                if peer != node.id && entries.iter().any(|it| !it.is_notice()) {
                    outbox.packets.push((peer, Entry::notice(node.id, Kind::Broken)));
                }
            }
        } else {
            entries.iter().for_each(|&entry| new.inbox.add(entry, links));
        }
        self.complete(old, new, outbox)
    }

    /// Takes the retries of a local state that is new, and numbers it and its outputs.
    fn complete(
        &mut self,
        old: u32,
        mut new: LocalState,
        mut outbox: Outbox,
    ) -> Result<Change, Error> {
        let id = self.transitions.state(new.node_state).id;
        let local = match self.locals.find(&new) {
            Some(known) => known,
            None => {
                let retried = self.take_retries(&mut new)?;
                if self.scope.bounds.in_flight.is_some_and(|most| new.inbox.longest_link() > most) {
                    return Ok(self.outside());
                }
                check_size(&new.inbox, id)?;
                self.intern(new, retried)
            }
        };
        if self.retried[local as usize] != self.retried[old as usize] {
            for &packet in &self.packet_lists[self.retried[local as usize]] {
                let to = self.transitions.packets[packet].to;
                if to != id && !self.is_retried(old, packet) {
                    outbox.packets.push((to, Entry::unlimited(id, packet)));
                }
            }
        }

        if outbox.packets.is_empty() && outbox.events.is_empty() {
            return Ok(Change { local, outputs: 0 });
        }
        let mut outputs = vec![];
        while let Some(&(to, _)) = outbox.packets.first() {
            let batch = Batch::Packets(outbox.take_packets(to), outbox.waits_for_room);
            outputs.push((to as u32, self.batches.intern(batch)));
        }
        if !outbox.events.is_empty() {
            let batch = Batch::Events(outbox.events);
            outputs.push((self.scope.nodes as u32, self.batches.intern(batch)));
        }
        self.tables.arrivals.resize_with(self.batches.len(), Default::default);
        Ok(Change { local, outputs: self.tables.outputs.intern(outputs) })
    }

    /// Returns all that a node's retries send at once, and adds to its inbox what is for itself.
    fn take_retries(&mut self, local: &mut LocalState) -> Result<Vec<u32>, Error> {
        let &NodeState { id, up, .. } = self.transitions.state(local.node_state);
        let mut sent = vec![];
        if self.retries != Retries::AtOnce || !up {
            return Ok(sent);
        }
        let mut causes = self.repeating_causes(local.node_state, &local.inbox);
        while let Some(cause) = causes.pop() {
            for transition in self.transitions.of(local.node_state, cause)? {
                let transition = self.transitions.get(transition);
                for &packet in transition.sends.iter().filter(|_| transition.only_sends()) {
                    if sent.contains(&packet) {
                        continue;
                    }
                    sent.push(packet);
                    if self.transitions.packets[packet].to == id {
                        local.inbox.add(Entry::unlimited(id, packet), self.scope.links);
                        check_size(&local.inbox, id)?;
                        causes.push(Cause::Receive(packet));
                    }
                }
            }
        }
        Ok(sent)
    }

    /// Whether a local state's retries have put a packet in flight for good.
    fn is_retried(&self, local: u32, packet: u32) -> bool {
        self.packet_lists[self.retried[local as usize]].contains(&packet)
    }

    fn outside(&mut self) -> Change {
        self.cut = true;
        Change { local: OUTSIDE, outputs: 0 }
    }
}

fn check_size(inbox: &Inbox, node: NodeId) -> Result<(), Error> {
    if inbox.entries.len() <= MAX_INBOX && inbox.longest_link() <= MAX_INBOX {
        return Ok(());
    }
    Err(Error::Limit(format!(
        "over {MAX_INBOX} packets can be on their way to node {node}, so the search may have no \
         end; bound the nodes' states, or the packets in flight"
    )))
}
