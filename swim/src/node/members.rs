//! A node's records of the other members, and the order in which it probes them.

use std::collections::BTreeMap;

use stepwell_core::Rng;

use super::{Address, Identity};
use crate::{Record, Update};

/// An update without its member, in 8 bytes.
type Slot = Update<()>;

pub(super) struct Members<A> {
    /// The first generation of each numbered address.
    numbered: Vec<Option<Slot>>,
    others: BTreeMap<Identity<A>, Slot>,
    /// Those not Dead. The first `probed` have had their turn in this round.
    live: Vec<Identity<A>>,
    probed: usize,
}

#[inline]
fn position<A: Address>(member: Identity<A>) -> Option<usize> {
    member.address.position().filter(|_| member.generation == 0).map(usize::from)
}

#[inline]
fn of<I, J>(member: I, update: &Update<J>) -> Update<I> {
    Update { accuser: update.accuser, ..Update::new(member, update.record()) }
}

impl<A: Address> Members<A> {
    pub(super) fn new() -> Self {
        Self {
            numbered: Vec::with_capacity(16),
            others: BTreeMap::new(),
            live: Vec::with_capacity(16),
            probed: 0,
        }
    }

    #[inline]
    pub(super) fn get(&self, member: Identity<A>) -> Option<Update<Identity<A>>> {
        let slot = match position(member) {
            Some(position) => self.numbered.get(position)?.as_ref(),
            None => self.search(member),
        };
        slot.map(|slot| of(member, slot))
    }

    #[inline(never)]
    fn search(&self, member: Identity<A>) -> Option<&Slot> {
        self.others.get(&member)
    }

    #[inline]
    pub(super) fn record(&self, member: Identity<A>) -> Option<Record> {
        self.get(member).map(|held| held.record())
    }

    #[inline]
    pub(super) fn set(&mut self, update: Update<Identity<A>>) {
        let slot = of((), &update);
        match position(update.member) {
            Some(position) => {
                if self.numbered.len() <= position {
                    self.numbered.resize(position + 1, None);
                }
                self.numbered[position] = Some(slot);
            }
            None => _ = self.others.insert(update.member, slot),
        }
    }

    pub(super) fn forget(&mut self, member: Identity<A>) {
        match position(member) {
            Some(position) => self.numbered[position] = None,
            None => _ = self.others.remove(&member),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = Update<Identity<A>>> {
        let numbered = self.numbered.iter().enumerate().filter_map(|(position, slot)| {
            Some(of(Identity { address: A::at(position as u16)?, generation: 0 }, slot.as_ref()?))
        });
        numbered.chain(self.others.iter().map(|(&member, slot)| of(member, slot)))
    }

    pub(super) fn live(&self) -> &[Identity<A>] {
        &self.live
    }

    /// Gives a member a turn in this round, and in those to come.
    pub(super) fn add_live(&mut self, member: Identity<A>) {
        self.live.push(member);
    }

    pub(super) fn remove_live(&mut self, member: Identity<A>) {
        let Some(mut index) = self.live.iter().position(|&live| live == member) else { return };
        if index < self.probed {
            self.probed -= 1;
            self.live.swap(index, self.probed);
            index = self.probed;
        }
        self.live.swap_remove(index);
    }

    /// The next to probe: each once a round, in an order that is shuffled as it goes.
    pub(super) fn next_target(&mut self, rng: &mut Rng) -> Option<Identity<A>> {
        if self.probed == self.live.len() {
            self.probed = 0;
        }
        let waiting = self.live.get_mut(self.probed..).filter(|waiting| !waiting.is_empty())?;
        waiting.swap(0, rng.index(waiting.len()));
        self.probed += 1;
        Some(waiting[0])
    }

    /// The live members, from a random one on.
    pub(super) fn sample(&self, rng: &mut Rng) -> impl Iterator<Item = Identity<A>> + use<'_, A> {
        let (before, after) = self.live.split_at(rng.index(self.live.len()));
        after.iter().chain(before).copied()
    }
}
