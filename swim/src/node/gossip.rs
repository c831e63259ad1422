//! Dissemination: updates ride on the packets of the failure detector.

use smallvec::SmallVec;

use super::{Address, Body, Identity, Swim};
use crate::{State, Update};

/// The updates to spread, by how often each was sent. One that has been superseded stays until it
/// comes up, since finding it would take a search.
pub(super) struct Queue<A> {
    by_sends: Vec<Vec<Update<Identity<A>>>>,
    len: usize,
}

impl<A> Queue<A> {
    pub(super) fn new() -> Self {
        Self { by_sends: vec![], len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn push(&mut self, update: Update<Identity<A>>, sends: usize) {
        if self.by_sends.len() <= sends {
            self.by_sends.resize_with(sends + 1, Vec::new);
        }
        self.by_sends[sends].push(update);
        self.len += 1;
    }
}

impl<A: Address> Swim<A> {
    /// Sends a message of the failure detector, with as much gossip as fits.
    #[inline]
    pub(super) fn send(&mut self, to: Identity<A>, body: Body<A>) {
        let accusing = self.settings.accusing_pings && matches!(body, Body::Ping { .. });
        let least = if accusing { State::Suspect } else { State::Dead };
        let accusation = self.members.get(to).filter(|held| held.state >= least);
        let updates = if self.gossip.len == 0 { vec![] } else { self.take_gossip() };
        self.post(to.address, body, accusation, updates);
    }

    /// The updates for one packet, the least sent first.
    fn take_gossip(&mut self) -> Vec<Update<Identity<A>>> {
        let mut updates = Vec::with_capacity(self.gossip.len.min(self.capacity));
        let mut taken = SmallVec::<[(usize, usize); 16]>::new();
        let levels = self.gossip.by_sends.len();
        for mut sends in 0..levels {
            plant!(self.settings, OldestGossipFirst, sends = levels - 1 - sends);
            let first = updates.len();
            while updates.len() < self.capacity
                && let Some(update) = self.gossip.by_sends[sends].pop()
            {
                self.gossip.len -= 1;
                if self.is_current(update) {
                    updates.push(update);
                }
            }
            if updates.len() > first {
                taken.push((sends + 1, updates.len() - first));
            }
        }
        let quota = self.settings.sends(self.size()) as usize;
        let mut rest = &updates[..];
        for (sends, count) in taken {
            let (level, later) = rest.split_at(count);
            if sends < quota {
                level.iter().for_each(|&update| self.gossip.push(update, sends));
            }
            rest = later;
        }
        updates
    }

    /// Drops the updates that have been superseded.
    pub(super) fn prune_gossip(&mut self) {
        let mut by_sends = std::mem::take(&mut self.gossip.by_sends);
        by_sends.iter_mut().for_each(|level| level.retain(|&update| self.is_current(update)));
        self.gossip = Queue { len: by_sends.iter().map(Vec::len).sum(), by_sends };
    }

    #[inline]
    fn is_current(&self, update: Update<Identity<A>>) -> bool {
        self.members.get(update.member) == Some(update) || update == self.own()
    }
}
