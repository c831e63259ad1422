//! Dissemination: updates ride on the packets of the failure detector.

use super::{Address, Body, Identity, Swim};
use crate::{State, Update};

/// An update to spread, and how often it was sent.
type Queued<A> = (Update<Identity<A>>, u32);

/// One that has been superseded stays until it comes up, since finding it would take a search.
pub(super) struct Queue<A> {
    /// The least sent is last.
    entries: Vec<Queued<A>>,
    /// How often each update of the packet at hand was sent before.
    taken: Vec<u32>,
}

impl<A> Queue<A> {
    pub(super) fn new() -> Self {
        Self { entries: Vec::with_capacity(16), taken: Vec::with_capacity(16) }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub(super) fn spread(&mut self, update: Update<Identity<A>>) {
        self.entries.push((update, 0));
    }

    /// Puts back an update that was among the least sent, and has been sent once more.
    #[inline]
    fn put_back(&mut self, update: Update<Identity<A>>, sends: u32) {
        let (last, in_order) = (self.len(), self.entries.last().is_none_or(|last| last.1 >= sends));
        self.entries.push((update, sends));
        if !in_order {
            let first_fresher = self.entries[..last].partition_point(|other| other.1 >= sends);
            self.entries.swap(first_fresher, last);
        }
    }
}

impl<A: Address> Swim<A> {
    /// Sends a message of the failure detector, with as much gossip as fits.
    #[inline(always)]
    pub(super) fn send(&mut self, to: Identity<A>, body: Body<A>) {
        let accusing = self.settings.accusing_pings && matches!(body, Body::Ping { .. });
        let least = if accusing { State::Suspect } else { State::Dead };
        let mut accusation = self.members.get(to).filter(|held| held.state >= least);
        plant!(
            self.settings,
            DeadNotAnswered,
            accusation = accusation.filter(|held| held.state != State::Dead)
        );
        let updates = if self.gossip.entries.is_empty() { vec![] } else { self.take_gossip() };
        self.post(to.address, body, accusation, updates);
    }

    /// The updates for one packet, the least sent first.
    #[inline(never)]
    fn take_gossip(&mut self) -> Vec<Update<Identity<A>>> {
        plant!(
            self.settings,
            OldestGossipFirst,
            tiny_sort::stable::sort_by_key(&mut self.gossip.entries, |entry| entry.1)
        );
        let mut updates = Vec::with_capacity(self.gossip.len().min(self.capacity));
        self.gossip.taken.clear();
        while updates.len() < self.capacity
            && let Some((update, sends)) = self.gossip.entries.pop()
        {
            if self.is_current(update) {
                updates.push(update);
                self.gossip.taken.push(sends);
            }
        }
        let quota = self.settings.sends(self.size());
        for (index, &update) in updates.iter().enumerate().rev() {
            let sends = self.gossip.taken[index] + 1;
            if sends < quota {
                self.gossip.put_back(update, sends);
            }
        }
        updates
    }

    /// Drops the updates that have been superseded.
    pub(super) fn prune_gossip(&mut self) {
        let mut entries = std::mem::take(&mut self.gossip.entries);
        entries.retain(|&(update, _)| self.is_current(update));
        self.gossip.entries = entries;
    }

    #[inline]
    fn is_current(&self, update: Update<Identity<A>>) -> bool {
        self.members.get(update.member) == Some(update) || update == self.own()
    }
}
