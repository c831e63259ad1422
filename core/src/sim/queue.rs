//! The event queue: a timing wheel, with a heap for what lies beyond it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::Time;

/// A bucket spans 2¹⁰ µs, and the wheel about two seconds.
const BUCKET_BITS: u32 = 10;
const BUCKETS: usize = 2048;
const WORDS: usize = BUCKETS / 64;
const NONE: u32 = u32::MAX;

/// Where an item is stored. Items stay in place, since a message can be large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot(u32);

/// Time, then order of scheduling, then slot, packed so that one comparison orders them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u128);

impl Key {
    fn time(self) -> Time {
        Time::micros((self.0 >> 64) as u64)
    }

    fn bucket(self) -> u64 {
        self.time().as_micros() >> BUCKET_BITS
    }

    fn slot(self) -> Slot {
        Slot(self.0 as u32)
    }
}

/// Items in order of time and, at one time, in the order in which they were scheduled.
pub(super) struct Queue<T> {
    items: Vec<Option<T>>,
    /// For each slot, its key and the next slot of its bucket or of the free list.
    links: Vec<(Key, u32)>,
    free: u32,
    len: usize,
    scheduled: u32,
    heads: Box<[u32; BUCKETS]>,
    occupied: [u64; WORDS],
    /// The bucket that is being emptied, whose items are in `due`.
    cursor: u64,
    due: BinaryHeap<Reverse<Key>>,
    far: BinaryHeap<Reverse<Key>>,
}

impl<T> Queue<T> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self {
            items: Vec::with_capacity(capacity),
            links: Vec::with_capacity(capacity),
            free: NONE,
            len: 0,
            scheduled: 0,
            heads: Box::new([NONE; BUCKETS]),
            occupied: [0; WORDS],
            cursor: 0,
            due: BinaryHeap::new(),
            far: BinaryHeap::new(),
        }
    }

    /// The number of items stored, whether or not they are scheduled.
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn items(&self) -> impl Iterator<Item = &T> {
        self.items.iter().flatten()
    }

    /// Stores an item, without scheduling it.
    #[inline]
    pub(super) fn store(&mut self, item: T) -> Slot {
        if self.free == NONE {
            self.free = self.items.len() as u32;
            self.items.push(None);
            self.links.push((Key(0), NONE));
        }
        let slot = self.free;
        self.free = self.links[slot as usize].1;
        self.items[slot as usize] = Some(item);
        self.len += 1;
        Slot(slot)
    }

    #[inline]
    pub(super) fn get(&mut self, slot: Slot) -> &mut T {
        self.items[slot.0 as usize].as_mut().expect("a slot is used only until it is released")
    }

    /// Drops an item that is not scheduled.
    #[inline]
    pub(super) fn release(&mut self, slot: Slot) {
        self.items[slot.0 as usize] = None;
        self.links[slot.0 as usize].1 = self.free;
        self.free = slot.0;
        self.len -= 1;
    }

    #[inline]
    pub(super) fn schedule(&mut self, slot: Slot, time: Time) {
        self.scheduled = self.scheduled.wrapping_add(1);
        let order = u64::from(self.scheduled) << 32 | u64::from(slot.0);
        let key = Key(u128::from(time.as_micros()) << 64 | u128::from(order));
        if key.bucket() <= self.cursor {
            self.due.push(Reverse(key));
        } else if key.bucket() - self.cursor < BUCKETS as u64 {
            let bucket = key.bucket() as usize % BUCKETS;
            self.links[slot.0 as usize] = (key, self.heads[bucket]);
            self.heads[bucket] = slot.0;
            self.occupied[bucket / 64] |= 1 << (bucket % 64);
        } else {
            self.far.push(Reverse(key));
        }
    }

    /// Unschedules the first item, if it comes before `limit`. The item stays stored.
    #[inline]
    pub(super) fn pop_before(&mut self, limit: Time) -> Option<(Time, Slot)> {
        if self.due.is_empty() {
            let far = self.far.peek().map_or(u64::MAX, |key| key.0.bucket());
            let next = self.next_occupied().min(far);
            if next > limit.as_micros() >> BUCKET_BITS {
                return None;
            }
            self.cursor = next;
            let bucket = next as usize % BUCKETS;
            self.occupied[bucket / 64] &= !(1 << (bucket % 64));
            let mut slot = std::mem::replace(&mut self.heads[bucket], NONE);
            while let Some(&(key, after)) = self.links.get(slot as usize) {
                // Most buckets hold one item, which need not pass through the heap.
                if after == NONE && self.due.is_empty() && far != next && key.time() < limit {
                    return Some((key.time(), key.slot()));
                }
                self.due.push(Reverse(key));
                slot = after;
            }
            while self.far.peek().is_some_and(|key| key.0.bucket() == next) {
                self.due.extend(self.far.pop());
            }
        }
        let Reverse(key) = *self.due.peek().filter(|key| key.0.time() < limit)?;
        self.due.pop();
        Some((key.time(), key.slot()))
    }

    /// The first bucket after the cursor that holds an item, or `u64::MAX`.
    #[inline]
    fn next_occupied(&self) -> u64 {
        let mut from = self.cursor + 1;
        for _ in 0..=WORDS {
            let word = self.occupied[(from / 64) as usize % WORDS] >> (from % 64);
            if word != 0 {
                return from + u64::from(word.trailing_zeros());
            }
            from = (from / 64 + 1) * 64;
        }
        u64::MAX
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Rng;

    #[test]
    fn agrees_with_a_sorted_set() {
        for seed in 0..200 {
            let mut rng = Rng::new(seed, 0);
            let (mut queue, mut sorted) = (Queue::with_capacity(0), BTreeSet::new());
            let mut now = Time::ZERO;
            let span = |rng: &mut Rng| Time::micros(rng.below(1 << 24) >> rng.below(25));
            for item in 0..1_000 {
                if rng.one_in(2) {
                    let (time, slot) = (now + span(&mut rng), queue.store(item));
                    queue.schedule(slot, time);
                    sorted.insert((time, item));
                    continue;
                }
                let limit = now + span(&mut rng);
                let expected = sorted.first().copied().filter(|&(time, _)| time < limit);
                let popped = queue.pop_before(limit);
                assert_eq!(popped.map(|(time, slot)| (time, *queue.get(slot))), expected);
                now = popped.map_or(limit, |(time, _)| time);
                if let Some((_, slot)) = popped {
                    queue.release(slot);
                    sorted.pop_first();
                }
                assert_eq!(queue.len(), sorted.len());
            }
        }
    }
}
