//! The partial orders that are still possible, without those that another makes needless.

use std::hash::{BuildHasher, Hash};
use std::rc::Rc;

use rustc_hash::FxBuildHasher;

/// A set of open operations, each of which has a slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Slots<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Slots<WORDS> {
    pub(super) const NONE: Self = Self([0; WORDS]);

    pub(super) fn has(&self, slot: usize) -> bool {
        self.0[slot / 64] >> (slot % 64) & 1 == 1
    }

    pub(super) fn add(&mut self, slot: usize) {
        self.0[slot / 64] |= 1 << (slot % 64);
    }

    pub(super) fn remove(&mut self, slot: usize) {
        self.0[slot / 64] &= !(1 << (slot % 64));
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    pub(super) fn within(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    pub(super) fn iter(mut self) -> impl Iterator<Item = usize> {
        let mut word = 0;
        std::iter::from_fn(move || {
            while *self.0.get(word)? == 0 {
                word += 1;
            }
            let slot = word * 64 + self.0[word].trailing_zeros() as usize;
            self.0[word] &= self.0[word] - 1;
            Some(slot)
        })
    }

    fn len(&self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }
}

/// How many unanswered operations of each action an order includes, sorted by action.
#[derive(Clone, Default)]
pub(super) struct Used {
    counts: Option<Rc<[(u32, u32)]>>,
    total: u32,
}

impl Used {
    fn counts(&self) -> &[(u32, u32)] {
        self.counts.as_deref().unwrap_or_default()
    }

    pub(super) fn of(&self, action: u32) -> u32 {
        let counts = self.counts();
        counts.binary_search_by_key(&action, |entry| entry.0).map_or(0, |at| counts[at].1)
    }

    pub(super) fn set(&mut self, action: u32, count: u32) {
        let (counts, old) = (self.counts(), self.of(action));
        if count != old {
            let (before, rest) = counts.split_at(counts.partition_point(|entry| entry.0 < action));
            let entry = (count > 0).then_some((action, count));
            let after = rest[usize::from(old > 0)..].iter().copied();
            self.counts = Some(before.iter().copied().chain(entry).chain(after).collect());
            self.total = self.total - old + count;
        }
    }

    fn at_most(&self, other: &Self) -> bool {
        let mut others = other.counts().iter();
        self.total == 0
            || std::ptr::eq(self.counts(), other.counts())
            || self.counts().iter().all(|&(action, count)| {
                others.find(|it| it.0 >= action).is_some_and(|it| it.0 == action && it.1 >= count)
            })
    }
}

/// All that the rest of the history needs to know of an order of the operations so far.
#[derive(Clone)]
pub(super) struct Prefix<S, const WORDS: usize> {
    pub state: S,
    /// The open operations that it has yet to include.
    pub owed: Slots<WORDS>,
    /// The open operations, other than reads, that it cannot include again.
    pub spent: Slots<WORDS>,
    pub used: Used,
    /// By how many events in all it has placed operations of an unknown kind before their answers.
    /// A service mostly answers in the order in which it acts, so less is likelier.
    pub early: u32,
}

impl<S: Eq, const WORDS: usize> Prefix<S, WORDS> {
    /// Lower is more promising.
    pub(super) fn rank(&self) -> (u32, u32, u32, u32) {
        (self.used.total, self.early, self.owed.len(), self.spent.len())
    }

    /// Whether this can go on in every way that `other` can, unanswered operations aside.
    fn covers(&self, other: &Self) -> bool {
        self.owed.without(other.owed) == Slots::NONE
            && self.spent.without(other.spent) == Slots::NONE
            && self.state == other.state
    }
}

struct Entry<S, const WORDS: usize> {
    /// `None` once a better one has come.
    prefix: Option<Prefix<S, WORDS>>,
    hash: usize,
    /// The entry before it in its bucket.
    previous: Option<u32>,
}

/// A set of prefixes, in the order of their insertion.
pub(super) struct Frontier<S, const WORDS: usize> {
    entries: Vec<Entry<S, WORDS>>,
    buckets: Vec<Option<u32>>,
    /// How many prefixes are kept that differ only in the unanswered operations that they use.
    variants: usize,
    /// Whether a prefix was dropped that might have been needed.
    pub lossy: bool,
    pub comparisons: u64,
}

impl<S: Eq + Hash, const WORDS: usize> Frontier<S, WORDS> {
    pub(super) fn new(capacity: usize, variants: usize) -> Self {
        let buckets = vec![None; capacity.next_power_of_two()];
        Self { entries: Vec::new(), buckets, variants, lossy: false, comparisons: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(super) fn get(&self, index: usize) -> Option<&Prefix<S, WORDS>> {
        self.entries[index].prefix.as_ref()
    }

    /// Adds a prefix unless one as good is there, and removes those that it is as good as.
    ///
    /// An operation outside `flexible` is owed until it is spent, so prefixes that differ in one
    /// cannot cover each other, and need no comparing.
    pub(super) fn insert(&mut self, mut new: Prefix<S, WORDS>, flexible: Slots<WORDS>) {
        let hash = FxBuildHasher.hash_one((&new.state, new.owed.without(flexible))) as usize;
        let bucket = hash & (self.buckets.len() - 1);
        let mut next = self.buckets[bucket];
        let mut variants = 0;
        while let Some(index) = next {
            self.comparisons += 1;
            let entry = &mut self.entries[index as usize];
            next = entry.previous;
            let Some(old) = entry.prefix.as_mut().filter(|_| entry.hash == hash) else { continue };
            if old.used.total <= new.used.total && old.covers(&new) {
                if old.used.at_most(&new.used) {
                    old.early = old.early.min(new.early);
                    return;
                }
                variants += 1;
            } else if new.covers(old) && new.used.at_most(&old.used) {
                new.early = new.early.min(old.early);
                entry.prefix = None;
            }
        }
        if variants >= self.variants {
            self.lossy = true;
            return;
        }
        let previous = self.buckets[bucket].replace(self.entries.len() as u32);
        self.entries.push(Entry { prefix: Some(new), hash, previous });
    }

    /// Empties the set, handing each prefix to `take`.
    pub(super) fn drain(&mut self, mut take: impl FnMut(Prefix<S, WORDS>)) {
        let mask = self.buckets.len() - 1;
        for entry in self.entries.drain(..) {
            self.buckets[entry.hash & mask] = None;
            if let Some(prefix) = entry.prefix {
                take(prefix);
            }
        }
    }
}
