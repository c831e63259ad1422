//! The name of a timer, and comparisons of states that differ only in such names.

use std::cell::{Cell, RefCell};
use std::hash::{Hash, Hasher};

/// Names a timer among those of one node.
///
/// A node may keep one in its state. To `explore`, only which timer it names matters.
#[derive(Clone, Copy, Debug, Eq)]
pub struct TimerId(pub u64);

// Ids lie anywhere inside a user's type, and only its derived `eq` and `hash` lead to them.
thread_local! {
    static RENAMING: Cell<bool> = const { Cell::new(false) };
    static COMPARED: RefCell<Vec<(u64, u64)>> = const { RefCell::new(vec![]) };
}

impl PartialEq for TimerId {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        if RENAMING.get() {
            COMPARED.with_borrow_mut(|pairs| pairs.push((self.0, other.0)));
            return true;
        }
        self.0 == other.0
    }
}

impl Hash for TimerId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        if !RENAMING.get() {
            return self.0.hash(state);
        }
        // Its first place among the ids. `eq` alone would miss one inside an `Arc` that both share.
        COMPARED.with_borrow_mut(|ids| {
            ids.push((self.0, self.0));
            ids.iter().position(|id| id.0 == self.0).hash(state);
        });
    }
}

struct Renaming;

impl Renaming {
    fn begin() -> Self {
        RENAMING.set(true);
        COMPARED.with_borrow_mut(Vec::clear);
        Self
    }
}

impl Drop for Renaming {
    fn drop(&mut self) {
        RENAMING.set(false);
    }
}

/// Whether a one-to-one renaming of timer ids turns one value into the other.
pub(crate) fn equal_but_for_ids<T: Eq>(one: &T, other: &T) -> bool {
    let _renaming = Renaming::begin();
    one == other
        && COMPARED.with_borrow(|pairs| {
            pairs.iter().all(|(a, b)| pairs.iter().all(|(c, d)| (a == c) == (b == d)))
        })
}

/// Whether there is a timer's id in a value.
pub(crate) fn holds_an_id<T: Eq>(value: &T) -> bool {
    let _renaming = Renaming::begin();
    value.eq(value) && COMPARED.with_borrow(|pairs| !pairs.is_empty())
}

/// Hashes a value so that no renaming of timer ids changes the result.
pub(crate) fn hash_without_ids(value: &impl Hash, hasher: &mut impl Hasher) {
    let _renaming = Renaming::begin();
    value.hash(hasher);
}
