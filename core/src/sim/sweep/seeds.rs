//! Ranges of seeds, and their shards.

use std::fmt;
use std::str::FromStr;

/// The seeds from `start` up to, and not including, `end`. It is written `A..B`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Seeds {
    start: u64,
    end: u64,
}

impl Seeds {
    /// A range that is not empty.
    pub fn new(start: u64, end: u64) -> Result<Self, String> {
        if start < end {
            return Ok(Self { start, end });
        }
        let how = if start == end { "empty" } else { "reversed" };
        Err(format!("the range {start}..{end} is {how}: A..B runs from A up to, not including, B"))
    }

    /// One seed.
    pub fn one(seed: u64) -> Result<Self, String> {
        let end = seed.checked_add(1).ok_or(format!("the highest seed is {}", u64::MAX - 1))?;
        Self::new(seed, end)
    }

    /// The first seed.
    pub fn start(self) -> u64 {
        self.start
    }

    /// The seed after the last.
    pub fn end(self) -> u64 {
        self.end
    }

    /// The number of seeds.
    pub fn count(self) -> u64 {
        self.end - self.start
    }

    /// Whether it was written `A..`, with no end.
    pub fn is_endless(self) -> bool {
        self.end == u64::MAX && self.count() > u64::from(u32::MAX)
    }

    /// The slice that `shard` runs.
    pub fn shard(self, Shard { index, count }: Shard) -> Result<Self, String> {
        if u64::from(count) > self.count() {
            return Err(format!("the range {self} has too few seeds for {count} shards"));
        }
        let edge = |index: u32| u128::from(self.count()) * u128::from(index) / u128::from(count);
        Self::new(self.start + edge(index - 1) as u64, self.start + edge(index) as u64)
    }

    /// What is left of it without `holes`, which are sorted.
    pub(crate) fn without(self, holes: &[u64]) -> Vec<Self> {
        let starts = [self.start].into_iter().chain(holes.iter().map(|hole| hole + 1));
        let ends = holes.iter().copied().chain([self.end]);
        starts.zip(ends).filter_map(|(start, end)| Self::new(start, end).ok()).collect()
    }
}

impl fmt::Display for Seeds {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..", self.start)?;
        if self.is_endless() { Ok(()) } else { write!(f, "{}", self.end) }
    }
}

impl FromStr for Seeds {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || match text.trim().split_once("..")? {
            (start, "") => Some((start.parse().ok()?, u64::MAX)),
            (start, end) => Some((start.parse().ok()?, end.parse().ok()?)),
        };
        let (start, end) = parse().ok_or(format!("{text:?} is not a range such as 0..1000"))?;
        Self::new(start, end)
    }
}

/// The `K`th of `N` slices of a range, from 1. It is written `K/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shard {
    pub(crate) index: u32,
    pub(crate) count: u32,
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = text.split_once('/').and_then(|(k, n)| k.parse().ok().zip(n.parse().ok()));
        match numbers.ok_or(format!("{text:?} is not a shard such as 1/4"))? {
            (index, count) if (1..=count).contains(&index) => Ok(Self { index, count }),
            _ => Err(format!("shard {text} is out of range: in K/N, K runs from 1 to N")),
        }
    }
}

serde_plain::derive_serialize_from_display!(Seeds);
serde_plain::derive_deserialize_from_fromstr!(Seeds, "a range of seeds");
serde_plain::derive_serialize_from_display!(Shard);
serde_plain::derive_deserialize_from_fromstr!(Shard, "a shard");

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_tile_their_range() {
        for (start, end) in [(0, 7), (5, 1_000), (3, u64::MAX - 1)] {
            for count in 1..=7 {
                let mut next = start;
                for index in 1..=count {
                    let slice = Seeds { start, end }.shard(Shard { index, count }).unwrap();
                    assert_eq!(slice.start, next);
                    next = slice.end;
                }
                assert_eq!(next, end);
            }
        }
    }

    #[test]
    fn holes_split_a_range() {
        let parts = Seeds { start: 0, end: 9 }.without(&[0, 4, 5, 8]);
        assert_eq!(parts, [Seeds { start: 1, end: 4 }, Seeds { start: 6, end: 8 }]);
    }
}
