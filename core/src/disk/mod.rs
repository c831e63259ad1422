//! A node's simulated disk.
//!
//! # Fault model
//!
//! - A read sees every earlier write of the node's, synced or not.
//! - A sync takes time, and covers the changes to all files that were made before it began.
//! - A crash keeps every change that a finished sync covered.
//! - Of the other changes to a file, it keeps the first few: none, some or all. The last write kept
//!   may be torn, so that only its start or its end is there. Only a change of length is atomic.
//! - Writes reach the disk in any order, so any write among those first few may be lost or torn too.
//! - Where bytes are missing, the file has its earlier bytes, or zeros, or it ends sooner.
//! - One crash in four is of the process alone. It loses nothing, and syncs nothing either.
//! - Files are independent: a later change to one may survive an earlier change to another.
//! - Bytes that were synced never rot, no call fails, and a node that exits loses nothing.
//! - A new identity starts with an empty disk.

mod event;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

pub(crate) use self::event::DiskEvent;
use crate::text::count;
use crate::{Rng, Time};

/// Named files, which outlast a crash as far as they were [synced](crate::Context::sync).
///
/// Of a file's other changes a crash keeps none, some or all, and it may tear a write.
pub struct Disk<'a> {
    pub(crate) files: &'a mut Files,
    pub(crate) events: &'a mut Vec<DiskEvent>,
}

/// What is on a disk.
#[derive(Clone, Debug, Default)]
pub(crate) struct Files {
    by_name: BTreeMap<Arc<str>, File>,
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
    /// The file grows to `end`, which is past the bytes if the write was torn.
    Write {
        offset: usize,
        bytes: Vec<u8>,
        end: usize,
    },
    Truncate(usize),
    SetLength(usize),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write { offset, bytes, end } => {
                file.resize(file.len().max(*end), 0);
                for (old, new) in file.iter_mut().skip(*offset).zip(bytes) {
                    *old = *new;
                }
            }
            Self::Truncate(length) => file.truncate(*length),
            Self::SetLength(length) => file.resize(*length, 0),
        }
    }
}

impl File {
    fn apply_synced(&mut self, now: Time) {
        while let Some((change, _)) = self.changes.pop_front_if(|(_, synced)| *synced <= now) {
            change.apply(&mut self.durable);
        }
    }

    /// Tears the last write, and now and then earlier ones. Returns how many are lost whole, and what is
    /// torn, in words.
    fn damage_writes(&mut self, rng: &mut Rng) -> (usize, String) {
        let reached = if self.changes.len() > 1 && rng.one_in(2) { usize::MAX } else { 1 };
        let (mut lost, mut torn) = (0, String::new());
        for (change, _) in self.changes.iter_mut().rev().take(reached) {
            let Change::Write { offset, bytes, end } = change else { continue };
            let (whole, kept) = (bytes.len(), rng.index(bytes.len()));
            match rng.below(8) {
                0 if reached > 1 => (*bytes, *end) = (vec![], 0),
                0 | 1 => (*bytes, *end) = (bytes[..kept].to_vec(), *offset + kept),
                2 => bytes.truncate(kept),
                3 => (*bytes, *offset) = (bytes[whole - kept..].to_vec(), *end - kept),
                _ => continue,
            }
            match bytes.len() {
                0 => lost += 1,
                kept => torn += &format!(", and keeps {kept} of {} of one", count(whole, "byte")),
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
        let end = offset + bytes.len();
        self.change(file, Change::Write { offset, bytes: bytes.to_vec(), end });
    }

    /// Writes at the end of a file.
    pub fn append(&mut self, file: &str, bytes: &[u8]) {
        self.write(file, self.read(file).len(), bytes);
    }

    /// Cuts a file down to at most this length.
    pub fn truncate(&mut self, file: &str, length: usize) {
        self.change(file, Change::Truncate(length));
    }

    /// Cuts a file down to this length, or fills it up to that with zeros.
    pub fn set_len(&mut self, file: &str, length: usize) {
        self.change(file, Change::SetLength(length));
    }

    fn change(&mut self, name: &str, change: Change) {
        let name: Arc<str> = name.into();
        let file = self.files.by_name.entry(name.clone()).or_default();
        let old_length = file.current.len();
        self.events.push(match change {
            Change::Write { offset, end, .. } => {
                DiskEvent::Write { file: name, offset, bytes: end - offset, old_length }
            }
            Change::SetLength(length) if length > old_length => DiskEvent::Write {
                file: name,
                offset: old_length,
                bytes: length - old_length,
                old_length,
            },
            Change::Truncate(length) | Change::SetLength(length) => {
                DiskEvent::Truncate { file: name, length, old_length }
            }
        });
        change.apply(&mut file.current);
        file.changes.push_back((change, Time::MAX));
    }
}

impl Files {
    /// Begins a sync that `takes` a time, and says when it finishes: not before an earlier one.
    pub(crate) fn sync(&mut self, now: Time, takes: Time) -> Time {
        self.busy_until = self.busy_until.max(now + takes);
        for file in self.by_name.values_mut() {
            file.apply_synced(now);
            let uncovered = file.changes.iter_mut().rev().take_while(|it| it.1 == Time::MAX);
            uncovered.for_each(|(_, synced)| *synced = self.busy_until);
        }
        self.busy_until
    }

    /// Says what became of the changes that were not synced, a line for each file.
    pub(crate) fn crash(&mut self, now: Time, rng: &mut Rng) -> Vec<DiskEvent> {
        self.busy_until = now;
        let (mut lines, mut process_alone) = (vec![], None);
        for (name, file) in &mut self.by_name {
            file.apply_synced(now);
            if file.changes.is_empty() {
                continue;
            }
            let all = file.changes.len();
            let changes = count(all, "unsynced change");
            if *process_alone.get_or_insert_with(|| rng.one_in(4)) {
                file.changes.iter_mut().for_each(|(_, synced)| *synced = Time::MAX);
                lines.push(format!("file {name:?} keeps {changes}, which a later crash can lose"));
                continue;
            }
            file.changes.truncate(if rng.one_in(2) { 0 } else { 1 + rng.index(all) });
            let (lost, torn) = file.damage_writes(rng);
            let lost = lost + all - file.changes.len();
            let synced = file.durable.len();
            file.apply_synced(Time::MAX);
            let length = file.durable.len();
            lines.push(match file.current == file.durable {
                true => format!("file {name:?} keeps {changes}"),
                false if lost == all && length > synced => format!(
                    "file {name:?} loses {lost} of {changes}, but zeros fill it up to {}",
                    count(length, "byte")
                ),
                false => format!("file {name:?} loses {lost} of {changes}{torn}"),
            });
            file.current.clone_from(&file.durable);
        }
        lines.into_iter().map(DiskEvent::Crash).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// What a file can hold after `work` and a crash at `now`.
    fn survivors(work: impl Fn(&mut Disk), now: Time) -> BTreeSet<String> {
        let crash = |seed| {
            let mut disk = Disk { files: &mut Files::default(), events: &mut vec![] };
            work(&mut disk);
            disk.files.crash(now, &mut Rng::new(seed, 0));
            String::from_utf8_lossy(disk.read("log")).replace('\0', "0")
        };
        (0..3_000).map(crash).collect()
    }

    fn set(texts: &[&str]) -> BTreeSet<String> {
        texts.iter().map(|&text| text.to_owned()).collect()
    }

    #[test]
    fn a_crash_keeps_what_was_synced_and_any_part_of_a_later_write() {
        let work = |disk: &mut Disk| {
            disk.append("log", b"ab");
            disk.files.sync(Time::ZERO, Time::millis(5));
            disk.append("log", b"cd");
        };
        let synced = set(&["ab", "abc", "abcd", "ab00", "abc0", "ab0d"]);
        assert_eq!(survivors(work, Time::millis(5)), synced);
        let unsynced = survivors(work, Time::millis(4));
        assert!(unsynced.is_superset(&set(&["", "a", "abcd", "00cd", "a0cd"])), "{unsynced:?}");
    }

    #[test]
    fn a_write_never_overtakes_a_truncation() {
        let work = |disk: &mut Disk| {
            disk.append("log", b"abc");
            disk.files.sync(Time::ZERO, Time::micros(1));
            disk.truncate("log", 1);
            disk.append("log", b"x");
        };
        assert_eq!(survivors(work, Time::secs(1)), set(&["abc", "a", "a0", "ax"]));
    }

    #[test]
    fn a_new_length_is_never_torn() {
        assert_eq!(survivors(|disk| disk.set_len("log", 3), Time::ZERO), set(&["", "000"]));
    }

    #[test]
    fn a_crash_says_so_if_a_lost_write_leaves_zeros() {
        for seed in 0..100 {
            let mut disk = Disk { files: &mut Files::default(), events: &mut vec![] };
            disk.append("log", b"a");
            let said = disk.files.crash(Time::ZERO, &mut Rng::new(seed, 0))[0].to_string();
            assert_eq!(said.contains("zeros fill it up to 1 byte"), disk.read("log") == [0]);
        }
    }

    #[test]
    fn what_outlasts_one_crash_can_be_lost_in_the_next() {
        let is_lost_later = |seed| {
            let (mut files, rng) = (Files::default(), &mut Rng::new(seed, 0));
            Disk { files: &mut files, events: &mut vec![] }.append("log", b"a");
            files.crash(Time::ZERO, rng)[0].to_string().ends_with("a later crash can lose")
                && files.crash(Time::ZERO, rng)[0].to_string().contains("loses 1")
        };
        assert!((0..100).any(is_lost_later));
    }

    #[test]
    fn syncs_finish_in_order() {
        let mut disk = Files::default();
        assert_eq!(disk.sync(Time::ZERO, Time::millis(9)), Time::millis(9));
        assert_eq!(disk.sync(Time::millis(1), Time::millis(2)), Time::millis(9));
    }
}
