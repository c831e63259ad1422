//! Joining, state exchange, and the way back from a partition.

use std::collections::VecDeque;

use stepwell_core::{Rng, Time};

use super::{Address, Body, Event, Identity, Swim};
use crate::{Settings, Update};

/// A joiner pulls twice, since the first answer lacks those that join at the same moment.
const JOIN_PULLS: u8 = 2;

pub(super) struct Repair<A> {
    /// Each seed, and how many live members are at its address. The next to try is first.
    seeds: VecDeque<(A, i32)>,
    /// The Dead records, each with its expiry. The next to try is first.
    tombstones: VecDeque<(Update<Identity<A>>, Time)>,
    /// How many more pulls must be answered before the node has joined.
    pulls_left: u8,
    pulling: bool,
    exchanged_at: Time,
    reconnect_at: Time,
}

impl<A: Address> Repair<A> {
    pub(super) fn new(
        seeds: VecDeque<(A, i32)>,
        settings: &Settings,
        now: Time,
        rng: &mut Rng,
    ) -> Self {
        Self {
            pulls_left: if seeds.is_empty() { 0 } else { JOIN_PULLS },
            pulling: false,
            seeds,
            tombstones: VecDeque::new(),
            // Staggered, so that nodes that start together do not exchange together.
            exchanged_at: now + rng.time(Time::ZERO, settings.exchange_interval),
            reconnect_at: now + settings.reconnect_interval,
        }
    }

    pub(super) fn tombstones(&self) -> usize {
        self.tombstones.len()
    }

    #[inline]
    pub(super) fn count_seed(&mut self, address: A, change: i32) {
        if let Some((_, live)) = self.seeds.iter_mut().find(|(seed, _)| *seed == address) {
            *live += change;
        }
    }

    pub(super) fn on_pulled(&mut self) {
        if std::mem::take(&mut self.pulling) {
            self.pulls_left = self.pulls_left.saturating_sub(1);
        }
    }

    /// The next seed, in turn, at whose address no member is live.
    fn missing_seed(&mut self) -> Option<A> {
        let index = self.seeds.iter().position(|&(_, live)| live == 0)?;
        let (seed, _) = self.seeds[index];
        self.seeds.rotate_left(index + 1);
        Some(seed)
    }
}

impl<A: Address> Swim<A> {
    /// Does what is due at the start of a period.
    #[inline]
    pub(super) fn repair(&mut self, now: Time, rng: &mut Rng) {
        if self.repair.pulls_left > 0 {
            self.join(rng);
        }
        if self.repair.reconnect_at <= now {
            self.repair.reconnect_at = now + self.settings.reconnect_interval;
            self.reconnect();
            // Superseded gossip would otherwise pile up behind a steady flow of fresher news.
            self.prune_gossip();
        }
        let due = self.repair.exchanged_at + self.settings.exchange_every(self.size());
        if self.settings.state_exchange && due <= now {
            self.repair.exchanged_at = now;
            let peer = self.members.sample(rng).next();
            if let Some(peer) = peer {
                self.push_state(peer.address, false);
                self.pull(peer.address);
            }
        }
    }

    /// Pulls from a live seed, or from any live member if that went unanswered, or else from the
    /// next seed.
    pub(super) fn join(&mut self, rng: &mut Rng) {
        let live_seed = self.repair.seeds.iter().find(|(_, live)| *live > 0).map(|&(seed, _)| seed);
        let known = live_seed
            .filter(|_| !self.repair.pulling)
            .or_else(|| Some(self.members.sample(rng).next()?.address));
        if let Some(address) = known.or_else(|| self.repair.missing_seed()) {
            self.repair.pulling = true;
            self.pull(address);
        }
    }

    fn pull(&mut self, address: A) {
        self.post(address, Body::Pull, None, vec![]);
    }

    /// Sends every record, in as many packets as that takes.
    pub(super) fn push_state(&mut self, address: A, pulled: bool) {
        let mut state = Vec::with_capacity(self.members.live().len() + self.repair.tombstones());
        self.members.iter().for_each(|held| state.push(held));
        for part in state.chunks(self.capacity) {
            self.post(address, Body::State { pulled }, None, part.to_vec());
        }
    }

    /// Tries a missing seed and a dead member, either of which may be across a partition.
    fn reconnect(&mut self) {
        if self.settings.retry_seeds
            && let Some(seed) = self.repair.missing_seed()
        {
            self.pull(seed);
        }
        plant!(self.settings, DeadForever, return);
        if let Some((dead, expires)) = self.repair.tombstones.pop_front() {
            self.repair.tombstones.push_back((dead, expires));
            self.post(dead.member.address, Body::Reconnect, Some(dead), vec![]);
        }
    }

    /// Shows a node that holds this one Dead that it is not, and lets it do the same.
    pub(super) fn on_reconnect(&mut self, from: Identity<A>) {
        let accusation = self.members.get(from).filter(|held| !held.record().is_live());
        self.post(from.address, Body::Reconnect, accusation, vec![]);
    }

    pub(super) fn add_tombstone(&mut self, now: Time, dead: Update<Identity<A>>) {
        self.repair.tombstones.push_back((dead, now + self.settings.tombstone_lifetime));
    }

    /// Drops the tombstones that have expired or been superseded.
    #[inline]
    pub(super) fn expire_tombstones(&mut self, now: Time) {
        let mut index = 0;
        while let Some(&(dead, expires)) = self.repair.tombstones.get(index) {
            let held = self.members.get(dead.member) == Some(dead);
            if held && expires > now {
                index += 1;
                continue;
            }
            self.repair.tombstones.swap_remove_back(index);
            if held {
                self.forget(dead.member);
            }
        }
    }

    pub(super) fn forget(&mut self, member: Identity<A>) {
        self.members.forget(member);
        // If the member comes back, what is left of its old gossip must not count as current.
        self.prune_gossip();
        self.events.push(Event::Changed { member, record: None, peer: None });
    }
}
