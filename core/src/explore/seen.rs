//! The set of states that the search has seen, at 8 bytes for each.

use crate::rng::mix;

/// Each grows by itself, so that growing needs little room, and belongs to one thread at a time.
const SHARDS: usize = 64;
/// How many keys are probed together, so that their cache misses overlap.
const BATCH: usize = 64;

/// How many bits each number may take, if a state of so many is to fit in its key.
#[inline]
pub(super) fn exact_bits(width: usize) -> u32 {
    (62 / width as u32).min(31)
}

/// A state's key, which is never 0. It is the state itself, scrambled, if that fits, and else a
/// fingerprint of 63 bits.
#[inline]
pub(super) fn key(state: &[u32], bits: u32) -> u64 {
    let (mut packed, mut all) = (0, 0);
    for &number in state {
        (packed, all) = (packed << bits | number as u64, all | number);
    }
    if all >> bits == 0 {
        return mix(packed + 1);
    }
    let absorb = |hash, pair: &[u32]| {
        mix(hash ^ (u64::from(pair[0]) << 32 | u64::from(pair[pair.len() - 1])))
    };
    mix(state.chunks(2).fold(0x9e37_79b9_7f4a_7c15, absorb) | 1 << 63)
}

pub(super) struct Seen(Vec<Shard>);

/// Open addressing with linear probing, in which 0 is a free slot.
struct Shard {
    slots: Vec<u64>,
    len: usize,
}

impl Shard {
    #[inline]
    fn home(&self, key: u64) -> usize {
        key as usize & (self.slots.len() - 1)
    }

    #[inline]
    fn insert(&mut self, key: u64) -> bool {
        let mut at = self.home(key);
        while self.slots[at] != 0 {
            if self.slots[at] == key {
                return false;
            }
            at = self.home(at as u64 + 1);
        }
        self.slots[at] = key;
        self.len += 1;
        if self.is_full(0) {
            self.grow();
        }
        true
    }

    #[inline]
    fn is_full(&self, more: usize) -> bool {
        (self.len + more) * 4 > self.slots.len() * 3
    }

    #[cold]
    fn grow(&mut self) {
        // While it is small, room costs less than moving the keys again.
        let factor = if self.slots.len() < 4_096 { 4 } else { 2 };
        let larger = Self { slots: vec![0; self.slots.len() * factor], len: 0 };
        for key in std::mem::replace(self, larger).slots.into_iter().filter(|&key| key != 0) {
            self.insert(key);
        }
    }
}

impl Seen {
    pub(super) fn new() -> Self {
        Self((0..SHARDS).map(|_| Shard { slots: vec![0; 16], len: 0 }).collect())
    }

    /// The memory that it may take once `more` keys have been added.
    pub(super) fn bytes(&self, more: usize) -> usize {
        let bytes =
            |shard: &Shard| shard.slots.len() * if shard.is_full(more / SHARDS) { 16 } else { 8 };
        self.0.iter().map(bytes).sum()
    }

    /// Adds the keys of all the lists. Returns the list and the place of each that is new, in order.
    pub(super) fn insert(&mut self, lists: &[&[u64]], threads: usize) -> Vec<(u32, u32)> {
        let each = SHARDS.div_ceil(threads);
        let new = crate::threads::map(self.0.chunks_mut(each).enumerate(), |(thread, shards)| {
            let shard = |key: u64| ((key >> 58) as usize).wrapping_sub(thread * each);
            let (mut new, mut own) = (vec![], [0; BATCH]);
            for (list, keys) in lists.iter().enumerate() {
                for (batch, keys) in keys.chunks(BATCH).enumerate() {
                    // With no branch, since whose a key is cannot be predicted.
                    let mut count = 0;
                    for (at, &key) in keys.iter().enumerate() {
                        own[count] = at;
                        count += usize::from(shard(key) < shards.len());
                    }
                    // Most keys are old, and sit in their first slot.
                    let mut unsettled = 0;
                    for turn in 0..count {
                        let (at, key) = (own[turn], keys[own[turn]]);
                        let shard = &shards[shard(key)];
                        own[unsettled] = at;
                        unsettled += usize::from(shard.slots[shard.home(key)] != key);
                    }
                    for &at in &own[..unsettled] {
                        if shards[shard(keys[at])].insert(keys[at]) {
                            new.push((list as u32, (batch * BATCH + at) as u32));
                        }
                    }
                }
            }
            new
        });
        let mut new = new.concat();
        // This sort merges runs that are in order already.
        new.sort();
        new
    }
}
