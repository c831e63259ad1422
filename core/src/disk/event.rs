//! What happens on a disk, for aimed faults and for stories.

use std::fmt;
use std::sync::Arc;

use crate::Time;
use crate::text::count;

/// Something that a step did to its node's disk.
#[derive(Clone, Debug)]
pub(crate) enum DiskEvent {
    Write {
        file: Arc<str>,
        offset: usize,
        bytes: usize,
        old_length: usize,
    },
    Truncate {
        file: Arc<str>,
        length: usize,
        old_length: usize,
    },
    /// A sync begins, and finishes after this long.
    Sync(Time),
    /// What a crash did to a file's changes that were not synced, in words.
    Crash(String),
}

impl DiskEvent {
    pub(crate) fn is_change(&self) -> bool {
        matches!(self, Self::Write { .. } | Self::Truncate { .. })
    }

    /// Whether it is worth telling. A node may cut off a torn tail at each start, even if it has none.
    pub(crate) fn has_effect(&self) -> bool {
        !matches!(self, Self::Truncate { .. }) || self.is_rewrite()
    }

    /// Whether it begins a file, or overwrites or cuts off bytes, as a compaction does.
    pub(crate) fn is_rewrite(&self) -> bool {
        match *self {
            Self::Write { offset, old_length, .. } => old_length == 0 || offset < old_length,
            Self::Truncate { length, old_length, .. } => length < old_length,
            _ => false,
        }
    }
}

impl fmt::Display for DiskEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Write { file, offset, bytes, .. } => {
                write!(f, "writes {} to {file:?} at {offset}", count(bytes, "byte"))
            }
            Self::Truncate { file, length, .. } => {
                write!(f, "truncates {file:?} to {}", count(length, "byte"))
            }
            Self::Sync(takes) => write!(f, "syncs, which takes {takes}"),
            Self::Crash(words) => f.write_str(words),
        }
    }
}
