//! Sorts and deduplicates, where a `BTreeSet` would take a tenth of a second to compile for each type.

/// The different items, in order.
pub(crate) fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    tiny_sort::stable::sort(&mut items);
    items.dedup();
    items
}
