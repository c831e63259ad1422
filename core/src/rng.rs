//! Randomness that is the same on every platform.
//!
//! The samplers are ours because `rand`'s change between its releases, which would change every
//! stored run.

use std::convert::Infallible;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{self, SeedableRng, TryRng};

use crate::choices::Choices;
use crate::{Ratio, Time};

/// One stream of ChaCha8. It implements `rand_core`'s traits, for code that expects them.
#[derive(Clone, Debug)]
pub struct Rng(ChaCha8Rng, Option<Choices>);

impl Rng {
    /// The stream numbered `stream` of `seed`. Streams are independent of each other.
    pub fn new(seed: u64, stream: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        key[8..16].copy_from_slice(&stream.to_le_bytes());
        Self(ChaCha8Rng::from_seed(key), None)
    }

    /// From now on, a search answers the draws.
    pub(crate) fn answer_from(&mut self, choices: Choices) {
        self.1 = Some(choices);
    }

    /// Tells a search, if this is under one, that the node does something which it cannot cover.
    #[inline]
    pub(crate) fn unsupported(&self, what: &'static str) {
        if let Some(choices) = &self.1 {
            choices.unsupported(what);
        }
    }

    #[inline]
    fn bits(&mut self) -> &mut ChaCha8Rng {
        self.unsupported(
            "draws raw bits; a search can try each answer of `below`, `pick` and the like",
        );
        &mut self.0
    }

    /// A new stream, for code that must own its generator.
    pub fn fork(&mut self) -> Self {
        Self::new(self.next_u64(), self.next_u64())
    }

    /// How many 32-bit words of its stream have been drawn.
    pub(crate) fn position(&self) -> u64 {
        self.0.get_word_pos() as u64
    }

    pub(crate) fn seek(mut self, position: u64) -> Self {
        self.0.set_word_pos(position.into());
        self
    }

    /// Any number.
    #[inline]
    pub fn next_u64(&mut self) -> u64 {
        rand_core::Rng::next_u64(self.bits())
    }

    /// A number from 0 to `bound - 1`, or 0 if `bound` is.
    #[inline]
    pub fn below(&mut self, bound: u64) -> u64 {
        match &self.1 {
            None => scale(self.next_u64(), bound),
            Some(choices) => choices.below(bound),
        }
    }

    /// An index into `len` items.
    #[inline]
    pub fn index(&mut self, len: usize) -> usize {
        self.below(len as u64) as usize
    }

    /// A number from `low` to `high`, both included.
    #[inline]
    pub fn between(&mut self, low: u64, high: u64) -> u64 {
        low + self.below((high - low).saturating_add(1))
    }

    /// A time from `low` to `high`, both included.
    #[inline]
    pub fn time(&mut self, low: Time, high: Time) -> Time {
        Time::micros(self.between(low.as_micros(), high.as_micros()))
    }

    /// True with the given probability.
    #[inline]
    pub fn chance(&mut self, probability: Ratio) -> bool {
        match &self.1 {
            None => probability.covers((self.next_u64() >> 32) as u32),
            Some(choices) => probability.covers([u32::MAX, 0][choices.below(2) as usize]),
        }
    }

    /// True once in `n` times.
    #[inline]
    pub fn one_in(&mut self, n: u64) -> bool {
        // A search need try only one of the answers that are not 0.
        self.below(if self.1.is_some() { n.min(2) } else { n }) == 0
    }

    /// One of `items`, which must not be empty.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.index(items.len())]
    }

    /// Puts `items` in a random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.index(last + 1));
        }
    }
}

impl TryRng for Rng {
    type Error = Infallible;

    #[inline]
    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.bits().try_next_u32()
    }

    #[inline]
    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.bits().try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.bits().try_fill_bytes(bytes)
    }
}

/// The streams that a run draws from, so that one purpose never shifts another's choices.
pub(crate) mod stream {
    pub(crate) const SHAPE: u64 = 0;
    pub(crate) const SETTINGS: u64 = 1;
    pub(crate) const FAULTS: u64 = 2;
    pub(crate) const NETWORK: u64 = 3;
    pub(crate) const AIMS: u64 = 4;
    pub(crate) const REQUESTS: u64 = 5;
    pub(crate) const CALM_REQUESTS: u64 = 6;

    pub(crate) fn node(node: crate::NodeId) -> u64 {
        (1 << 32) + node as u64
    }
}

/// Maps `random` onto `0..bound`. The bias, at most `bound` in 2⁶⁴, is too small to matter here.
#[inline]
pub(crate) fn scale(random: u64, bound: u64) -> u64 {
    ((u128::from(random) * u128::from(bound)) >> 64) as u64
}

/// SplitMix64's finalizer: a bijection in which each input bit reaches every output bit.
#[inline]
pub(crate) fn mix(mut value: u64) -> u64 {
    value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every stored repro depends on these. The first is ChaCha8's published vector for a zero key.
    #[test]
    fn samplers_are_pinned() {
        assert_eq!(Rng::new(0, 0).next_u64().to_le_bytes(), *b"\x3e\x00\xef\x2f\x89\x5f\x40\xd6");
        assert_eq!(mix(0x9e37_79b9_7f4a_7c15), 0xe220_a839_7b1d_cdaf);
        let mut rng = Rng::new(42, stream::node(1));
        let mut order = [0, 1, 2, 3, 4, 5];
        rng.shuffle(&mut order);
        let drawn = [rng.below(1_000), rng.between(10, 20), rng.fork().below(1_000)];
        let chances = [(); 4].map(|()| rng.chance(Ratio::percent(50)));
        assert_eq!(
            (order, drawn, chances),
            ([2, 3, 5, 1, 4, 0], [530, 17, 996], [true, false, false, true])
        );
    }

    #[test]
    fn each_order_of_three_is_as_likely() {
        let (mut rng, mut counts) = (Rng::new(1, 0), std::collections::BTreeMap::new());
        for _ in 0..6_000 {
            let mut order = [0, 1, 2];
            rng.shuffle(&mut order);
            *counts.entry(order).or_insert(0) += 1;
        }
        assert!(counts.values().all(|count| (880..1_120).contains(count)), "{counts:?}");
    }
}
