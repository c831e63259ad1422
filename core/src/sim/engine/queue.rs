//! The event queue: a timing wheel, with a heap for what lies beyond it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem;

use crate::Time;

/// A bucket spans 2¹⁰ µs, and the wheel about two seconds.
const BUCKET_BITS: u32 = 10;
const BUCKETS: usize = 2048;
const WORDS: usize = BUCKETS / 64;
const NONE: u32 = u32::MAX;

/// Where an item is stored. Items stay in place, since a message can be large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Slot(u32);

/// Time, then order of scheduling, then slot, packed so that one comparison orders them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key(u128);

impl Key {
    const LAST: Self = Self(u128::MAX);

    #[inline]
    fn time(self) -> Time {
        Time::micros((self.0 >> 64) as u64)
    }

    #[inline]
    fn slot(self) -> Slot {
        Slot(self.0 as u32)
    }
}

#[inline]
fn bucket(time: Time) -> u64 {
    time.as_micros() >> BUCKET_BITS
}

struct Entry<T> {
    time: Time,
    order: u32,
    /// The next slot of its bucket, or of the free list.
    next: u32,
    item: Option<T>,
}

impl<T> Entry<T> {
    #[inline]
    fn key(&self, slot: u32) -> Key {
        let order = u64::from(self.order) << 32 | u64::from(slot);
        Key(u128::from(self.time.as_micros()) << 64 | u128::from(order))
    }
}

/// Items in order of time and, at one time, in the order in which they were scheduled.
pub(crate) struct Queue<T> {
    entries: Vec<Entry<T>>,
    free: u32,
    scheduled: u32,
    heads: Box<[u32; BUCKETS]>,
    occupied: [u64; WORDS],
    /// The wheel holds the buckets after this one.
    cursor: u64,
    /// What is left of the last bucket that was taken from the wheel, the last first.
    due: Vec<Key>,
    /// What was too near or too far for the wheel, and the first of it.
    heap: BinaryHeap<Reverse<Key>>,
    heap_first: Key,
}

impl<T> Queue<T> {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self {
            entries: Vec::with_capacity(capacity),
            free: NONE,
            scheduled: 0,
            heads: Box::new([NONE; BUCKETS]),
            occupied: [0; WORDS],
            cursor: 0,
            due: vec![],
            heap: BinaryHeap::new(),
            heap_first: Key::LAST,
        }
    }

    /// The most items that were ever stored at once.
    #[inline]
    pub(crate) fn peak(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn items(&self) -> impl Iterator<Item = &T> {
        self.entries.iter().filter_map(|entry| entry.item.as_ref())
    }

    /// The items that were last scheduled for `from` or later.
    pub(crate) fn items_from(&mut self, from: Time) -> impl Iterator<Item = &mut T> {
        let entries = self.entries.iter_mut().filter(move |entry| entry.time >= from);
        entries.filter_map(|entry| entry.item.as_mut())
    }

    /// Stores an item, without scheduling it.
    #[inline(always)]
    pub(crate) fn store(&mut self, item: T) -> Slot {
        if self.free as usize >= self.entries.len() {
            self.grow();
        }
        let slot = self.free;
        let entry = &mut self.entries[slot as usize];
        self.free = entry.next;
        // A free slot holds nothing, so there is nothing to drop.
        mem::forget(entry.item.replace(item));
        Slot(slot)
    }

    /// Stores an item, and schedules it.
    #[inline(always)]
    pub(crate) fn push(&mut self, time: Time, item: T) -> Slot {
        let slot = self.store(item);
        self.schedule(slot, time);
        slot
    }

    /// Schedules a copy of an item.
    #[cold]
    pub(crate) fn repeat(&mut self, slot: Slot, time: Time)
    where
        T: Clone,
    {
        let copy = self.get(slot).clone();
        self.push(time, copy);
    }

    #[cold]
    fn grow(&mut self) {
        self.free = self.entries.len() as u32;
        self.entries.push(Entry { time: Time::ZERO, order: 0, next: NONE, item: None });
    }

    #[inline(always)]
    pub(crate) fn get(&mut self, slot: Slot) -> &mut T {
        self.entries[slot.0 as usize].item.as_mut().expect("a slot is used only until its release")
    }

    /// Drops an item that is not scheduled.
    #[inline(always)]
    pub(crate) fn release(&mut self, slot: Slot) {
        let entry = &mut self.entries[slot.0 as usize];
        entry.next = mem::replace(&mut self.free, slot.0);
        entry.item = None;
    }

    #[inline(always)]
    pub(crate) fn schedule(&mut self, slot: Slot, time: Time) {
        self.scheduled = self.scheduled.wrapping_add(1);
        let entry = &mut self.entries[slot.0 as usize];
        (entry.time, entry.order) = (time, self.scheduled);
        if bucket(time).wrapping_sub(self.cursor + 1) < BUCKETS as u64 {
            let bucket = bucket(time) as usize % BUCKETS;
            entry.next = mem::replace(&mut self.heads[bucket], slot.0);
            self.occupied[bucket / 64] |= 1 << (bucket % 64);
        } else {
            let key = entry.key(slot.0);
            self.push_heap(key);
        }
    }

    #[inline(never)]
    fn push_heap(&mut self, key: Key) {
        self.heap.push(Reverse(key));
        self.heap_first = self.heap_first.min(key);
    }

    #[inline(never)]
    fn pop_heap(&mut self, limit: Time) -> Option<(Time, Slot)> {
        let key = Some(self.heap_first).filter(|key| key.time() < limit)?;
        self.heap.pop();
        self.heap_first = self.heap.peek().map_or(Key::LAST, |key| key.0);
        // No bucket of the wheel is before this one, though one may be this one.
        self.cursor = self.cursor.max(bucket(key.time()).saturating_sub(1));
        Some((key.time(), key.slot()))
    }

    /// Unschedules the first item, if it comes before `limit`. The item stays stored.
    #[inline(always)]
    pub(crate) fn pop_before(&mut self, limit: Time) -> Option<(Time, Slot)> {
        if self.due.is_empty() {
            let (next, before) = (self.next_occupied(), limit.min(self.heap_first.time()));
            if next > bucket(before) {
                return self.pop_heap(limit);
            }
            self.cursor = next;
            let bucket = next as usize % BUCKETS;
            self.occupied[bucket / 64] &= !(1 << (bucket % 64));
            let head = mem::replace(&mut self.heads[bucket], NONE);
            // Most buckets hold one item, which needs no sorting.
            let entry = &self.entries[head as usize];
            if entry.next == NONE && entry.time < before {
                return Some((entry.time, Slot(head)));
            }
            self.load(head);
        }
        let key = self.due[self.due.len() - 1];
        if key > self.heap_first || key.time() >= limit {
            return self.pop_heap(limit);
        }
        self.due.pop();
        Some((key.time(), key.slot()))
    }

    #[inline(never)]
    fn load(&mut self, mut slot: u32) {
        while let Some(entry) = self.entries.get(slot as usize) {
            self.due.push(entry.key(slot));
            slot = entry.next;
        }
        self.due.sort_unstable_by(|a, b| b.cmp(a));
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
                assert_eq!(queue.items().count(), sorted.len());
            }
        }
    }
}
