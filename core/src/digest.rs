//! A short stand-in for a run, or for many.

use std::fmt;
use std::hash::Hasher;
use std::io::{self, Read};
use std::str::FromStr;

use rustc_hash::FxHasher;

use crate::rng::mix;

/// A 64-bit hash that is the same on every platform. It tells runs apart; it is not a signature.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Digest(u64);

impl Digest {
    pub(crate) fn of_text(text: &str) -> Self {
        let mut digest = Self::default();
        text.bytes().for_each(|byte| digest.absorb(byte.into()));
        digest.seal(text.len() as u64)
    }

    #[inline]
    pub(crate) fn absorb(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    pub(crate) fn seal(self, key: u64) -> Self {
        Self(mix(self.0 ^ mix(key)))
    }

    pub(crate) fn low_bits(self) -> u32 {
        self.0 as u32
    }

    /// Adds a sealed digest. Order does not matter, so neither do threads or shards.
    pub(crate) fn include(&mut self, other: Self) {
        self.0 = self.0.wrapping_add(other.0);
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

impl FromStr for Digest {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let value = u64::from_str_radix(text, 16).ok().filter(|_| text.len() == 16);
        value.map(Self).ok_or(format!("{text:?} is not a digest of 16 hexadecimal digits"))
    }
}

serde_plain::derive_serialize_from_display!(Digest);
serde_plain::derive_deserialize_from_fromstr!(Digest, "a digest");

/// Tells one build of a program from another, on one platform.
pub(crate) fn hash_of_file(mut file: impl Read) -> io::Result<String> {
    let (mut hasher, mut block) = (FxHasher::default(), vec![]);
    // Whole blocks, so that the hash does not depend on how much each read gives.
    while file.by_ref().take(1 << 16).read_to_end(&mut block)? > 0 {
        hasher.write(&block);
        block.clear();
    }
    Ok(format!("{:016x}", hasher.finish()))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn any_changed_byte_changes_the_hash() {
        let places = [0, 1, 8, 65_535, 65_536, 131_072, 149_999];
        let changed = |at| {
            let mut bytes = vec![0; 150_000];
            bytes[at] = 1;
            hash_of_file(&bytes[..]).unwrap()
        };
        assert_eq!(BTreeSet::from(places.map(changed)).len(), places.len());
        assert_eq!(changed(8), changed(8));
    }
}
