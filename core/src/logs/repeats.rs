//! Knows a record that is met again, because its log was rotated or its line has grown.

use rustc_hash::FxHashSet;

/// The [digests](super::batch::Batch::digests) of the records that files have given.
#[derive(Default)]
pub(super) struct Repeats {
    /// Those of the first look, which is often the only one. They need no index until the next.
    first: Vec<u64>,
    known: Option<FxHashSet<u64>>,
}

impl Repeats {
    /// Ends the first look. Two copies of a log that were both there then are a user's mistake.
    pub(super) fn watch(&mut self) {
        self.known.get_or_insert_default();
    }

    #[inline]
    pub(super) fn is_new(&mut self, digest: u64) -> bool {
        let Some(known) = &mut self.known else {
            self.first.push(digest);
            return true;
        };
        known.extend(std::mem::take(&mut self.first));
        known.insert(digest)
    }
}
