//! A node's simulated disk.
//!
//! # Fault model
//!
//! - A read sees every earlier write of the node's, synced or not.
//! - A sync takes time, and covers the changes to all files that were made before it began.
//! - A crash keeps every change that a finished sync covered.
//! - Of the other changes to a file, it keeps the first few: none, some or all. The last one kept may
//!   be torn, so that only the start of its bytes is there. A truncation is never torn.
//! - Writes reach the disk in any order, so any write among those first few may be lost or torn too.
//!   What it would have covered holds the earlier bytes, or zeros if the file ended before.
//! - Files are independent: a later change to one may survive an earlier change to another.
//! - Bytes that were synced never rot, no call fails, and a node that exits loses nothing.
//! - A new identity starts with an empty disk.

use std::collections::{BTreeMap, VecDeque};

use crate::text::count;
use crate::{Rng, Time};

/// Named files, which outlast a crash as far as they were [synced](crate::Context::sync).
///
/// Of a file's other changes a crash keeps none, some or all, and it may tear a write.
pub struct Disk<'a> {
    pub(crate) files: &'a mut Files,
    pub(crate) wrote: &'a mut bool,
}

/// What is on a disk.
#[derive(Clone, Debug, Default)]
pub(crate) struct Files {
    by_name: BTreeMap<String, File>,
    /// When the last sync finishes, on the node's clock.
    busy_until: Time,
}

#[derive(Clone, Debug, Default)]
struct File {
    current: Vec<u8>,
    durable: Vec<u8>,
    /// What leads from `durable` to `current`, each with the time when a sync has covered it.
    changes: VecDeque<(Change, Time)>,
}

#[derive(Clone, Debug)]
enum Change {
    Write { offset: usize, bytes: Vec<u8> },
    Truncate(usize),
}

impl Change {
    fn is_empty(&self) -> bool {
        matches!(self, Self::Write { bytes, .. } if bytes.is_empty())
    }

    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write { offset, bytes } => {
                let end = offset + bytes.len();
                file.resize(file.len().max(end), 0);
                file[*offset..end].copy_from_slice(bytes);
            }
            Self::Truncate(length) => file.truncate(*length),
        }
    }
}

impl File {
    fn settle(&mut self, now: Time) {
        while let Some((change, _)) = self.changes.pop_front_if(|(_, synced)| *synced <= now) {
            change.apply(&mut self.durable);
        }
    }

    /// Cuts short the last write, and now and then earlier ones. Returns how many are lost whole, and
    /// what is torn, in words.
    fn damage_writes(&mut self, rng: &mut Rng) -> (usize, String) {
        let reached = if self.changes.len() > 1 && rng.one_in(2) { usize::MAX } else { 1 };
        let (mut lost, mut torn) = (0, String::new());
        for (change, _) in self.changes.iter_mut().rev().take(reached) {
            let Change::Write { bytes, .. } = change else { continue };
            let whole = bytes.len();
            match rng.below(4) {
                _ if whole == 0 => {}
                0 if reached > 1 => bytes.clear(),
                0 | 1 => bytes.truncate(rng.index(whole)),
                _ => {}
            }
            match bytes.len() {
                kept if kept == whole => {}
                0 => lost += 1,
                kept => torn += &format!(", and tears one at {kept} of {}", count(whole, "byte")),
            }
        }
        (lost, torn)
    }
}

impl Disk<'_> {
    /// A file's bytes. One that was never written has none.
    pub fn read(&self, file: &str) -> &[u8] {
        self.files.by_name.get(file).map_or(&[], |file| &file.current)
    }

    /// Writes at an offset. Any gap before it is filled with zeros.
    pub fn write(&mut self, file: &str, offset: usize, bytes: &[u8]) {
        self.change(file, Change::Write { offset, bytes: bytes.to_vec() });
    }

    /// Writes at the end of a file.
    pub fn append(&mut self, file: &str, bytes: &[u8]) {
        self.write(file, self.read(file).len(), bytes);
    }

    /// Cuts a file down to at most this length.
    pub fn truncate(&mut self, file: &str, length: usize) {
        self.change(file, Change::Truncate(length));
    }

    fn change(&mut self, file: &str, change: Change) {
        let file = self.files.by_name.entry(file.to_owned()).or_default();
        change.apply(&mut file.current);
        file.changes.push_back((change, Time::MAX));
        *self.wrote = true;
    }
}

impl Files {
    /// Begins a sync that `takes` a time, and says when it finishes: not before an earlier one.
    pub(crate) fn sync(&mut self, now: Time, takes: Time) -> Time {
        self.busy_until = self.busy_until.max(now + takes);
        for file in self.by_name.values_mut() {
            file.settle(now);
            let uncovered = file.changes.iter_mut().rev().take_while(|it| it.1 == Time::MAX);
            uncovered.for_each(|(_, synced)| *synced = self.busy_until);
        }
        self.busy_until
    }

    /// Says what was lost, a line for each file.
    pub(crate) fn crash(&mut self, now: Time, rng: &mut Rng) -> Vec<String> {
        self.busy_until = now;
        let mut losses = vec![];
        for (name, file) in &mut self.by_name {
            file.settle(now);
            if file.changes.is_empty() {
                continue;
            }
            let all = file.changes.len();
            file.changes.truncate(if rng.one_in(2) { 0 } else { 1 + rng.index(all) });
            let (lost, torn) = file.damage_writes(rng);
            let lost = lost + all - file.changes.len();
            file.changes.retain(|(change, _)| !change.is_empty());
            file.settle(Time::MAX);
            if file.current != file.durable {
                let all = count(all, "unsynced change");
                losses.push(format!("file {name:?} loses {lost} of {all}{torn}"));
            }
            file.current.clone_from(&file.durable);
        }
        losses
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// What two files can hold after a crash at `now`. A sync covers "ab" at 5 ms.
    fn survivors(now: Time) -> BTreeSet<(String, String)> {
        let crash = |seed| {
            let mut disk = Disk { files: &mut Files::default(), wrote: &mut false };
            disk.append("log", b"ab");
            disk.files.sync(Time::ZERO, Time::millis(5));
            disk.append("log", b"cd");
            disk.truncate("log", 1);
            disk.write("vote", 0, b"v");
            assert_eq!(disk.read("log"), b"a");
            disk.files.crash(now, &mut Rng::new(seed, 0));
            ["log", "vote"].map(|file| String::from_utf8_lossy(disk.read(file)).into_owned()).into()
        };
        (0..30_000).map(crash).collect()
    }

    #[test]
    fn a_crash_keeps_what_was_synced_and_any_part_of_the_other_writes() {
        let each = |logs: &[&str]| {
            let both = |log: &&str| ["", "v"].map(|vote| (log.to_string(), vote.to_owned()));
            logs.iter().flat_map(both).collect()
        };
        assert_eq!(survivors(Time::millis(5)), each(&["ab", "abc", "abcd", "a"]));
        let in_order = ["", "a", "ab", "abc", "abcd"];
        let with_a_hole = ["\0", "\0\0c", "\0\0cd", "a\0c", "a\0cd"];
        assert_eq!(survivors(Time::millis(4)), each(&[in_order, with_a_hole].concat()));
    }

    #[test]
    fn syncs_finish_in_order() {
        let mut disk = Files::default();
        assert_eq!(disk.sync(Time::ZERO, Time::millis(9)), Time::millis(9));
        assert_eq!(disk.sync(Time::millis(1), Time::millis(2)), Time::millis(9));
    }
}
