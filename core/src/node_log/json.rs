//! Compares messages by their JSON, in which a hash set may list its members in any order.

use std::hash::{BuildHasher, Hash, Hasher};

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::rng::mix;

/// A set of two keeps its order through this many readings once in a trillion times.
const READINGS: usize = 40;

/// The JSON of a value. Two are equal if they differ only in the order of collections that have none.
pub(super) struct Json {
    pub(super) text: String,
    /// Reads JSON as the value's type, and writes it again.
    reread: fn(&Value) -> Option<Value>,
}

impl Json {
    pub(super) fn of<T: Serialize + DeserializeOwned>(value: &T) -> Self {
        // A `Value` sorts the keys of a hash map, but cannot hold an integer of over 64 bits.
        let sorted = serde_json::to_value(value).map(|value| value.to_string());
        let text = sorted.or_else(|_| serde_json::to_string(value));
        Self {
            text: text.unwrap_or_else(|error| error.to_string()),
            reread: |json| serde_json::to_value(T::deserialize(json).ok()?).ok(),
        }
    }

    /// The same for any order of any array.
    fn unordered_hash(&self) -> u64 {
        let pieces = self.text.split([',', '[', ']']);
        pieces.map(|piece| mix(FxBuildHasher.hash_one(piece))).fold(0, u64::wrapping_add)
    }
}

impl Hash for Json {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.unordered_hash());
    }
}

impl Eq for Json {}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        if self.text == other.text || self.unordered_hash() != other.unordered_hash() {
            return self.text == other.text;
        }
        let (Ok(own), Ok(other)) = (self.text.parse(), other.text.parse()) else { return false };
        let readings = Vec::from_iter((0..READINGS).filter_map(|_| (self.reread)(&own)));
        differs_only_in_sets(&own, &other, readings.iter().collect())
    }
}

/// JSON does not mark a set. But its order changes from one of the `readings` of `own` to the next.
fn differs_only_in_sets(own: &Value, other: &Value, readings: Vec<&Value>) -> bool {
    match (own, other) {
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            let order =
                |array: &Value| array.as_array().map(|it| Vec::from_iter(it.iter().map(sorted)));
            let texts = |array: &Value| {
                let items = array.as_array().into_iter().flatten();
                let mut texts = Vec::from_iter(items.map(Value::to_string));
                texts.sort_unstable();
                texts
            };
            // Members that are alike when sorted show their order only as they are. But if their
            // texts change too, as in a list of equal sets, they only seem to move.
            let is_shuffled = || {
                readings.iter().any(|&reading| reading != own)
                    && readings.iter().all(|reading| texts(reading) == texts(own))
            };
            if readings.iter().any(|reading| order(reading) != order(own)) || is_shuffled() {
                return has_same_members(items, other, &readings);
            }
            (0..items.len()).all(|at| {
                differs_only_in_sets(
                    &own[at],
                    &other[at],
                    readings.iter().map(|it| &it[at]).collect(),
                )
            })
        }
        (Value::Object(fields), Value::Object(others)) if fields.keys().eq(others.keys()) => {
            fields.keys().all(|key| {
                differs_only_in_sets(
                    &own[key],
                    &other[key],
                    readings.iter().map(|it| &it[key]).collect(),
                )
            })
        }
        _ => own == other,
    }
}

/// Whether each of a set's `members` is one of `other`'s. A member may itself hold lists and sets.
fn has_same_members(members: &[Value], other: &Value, readings: &[&Value]) -> bool {
    let (mut unmatched, readings) =
        (alike(other), Vec::from_iter(readings.iter().map(|it| alike(it))));
    members.iter().all(|member| {
        let key = sorted(member).to_string();
        let groups = readings.iter().filter_map(|reading| reading.get(&key));
        let rereads = groups.map(|group| if group.contains(&member) { member } else { group[0] });
        let others = unmatched.entry(key.clone()).or_default();
        let is_same =
            |other: &&Value| differs_only_in_sets(member, other, rereads.clone().collect());
        others.iter().position(is_same).map(|at| others.swap_remove(at)).is_some()
    })
}

/// An array's items, grouped by what they are when [`sorted`].
fn alike(array: &Value) -> FxHashMap<String, Vec<&Value>> {
    let mut groups = FxHashMap::<_, Vec<_>>::default();
    for item in array.as_array().into_iter().flatten() {
        groups.entry(sorted(item).to_string()).or_default().push(item);
    }
    groups
}

/// A value with every array in it sorted.
fn sorted(value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            let mut items = Vec::from_iter(items.iter().map(sorted));
            items.sort_by_cached_key(Value::to_string);
            items.into()
        }
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), sorted(it))).collect(),
        other => other.clone(),
    }
}

#[cfg(test)]
#[expect(clippy::disallowed_types, reason = "users' messages hold hash sets")]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_order_of_a_set_does_not_matter_and_that_of_a_list_does() {
        let message = |list: [u8; 2], set: [u8; 3]| {
            Json::of(&(list.map(|n| (n, HashSet::from([n, 9]))).to_vec(), HashSet::from(set)))
        };
        for _ in 0..50 {
            let (one, same) = (message([1, 2], [3, 4, 5]), message([1, 2], [5, 4, 3]));
            assert!(one == same && one.unordered_hash() == same.unordered_hash());
            assert!(one != message([2, 1], [3, 4, 5]) && one != message([1, 2], [3, 4, 6]));
        }
    }

    #[test]
    fn a_list_of_equal_sets_is_a_list() {
        let message =
            |sets: &[[u8; 2]]| Json::of(&Vec::from_iter(sets.iter().map(|&it| HashSet::from(it))));
        for _ in 0..50 {
            assert!(message(&[[1, 2]; 8]) == message(&[[1, 2]; 8]));
            assert!(message(&[[1, 2], [1, 2], [3, 3]]) != message(&[[3, 3], [1, 2], [1, 2]]));
        }
    }

    #[test]
    fn the_order_inside_a_member_of_a_set_matters() {
        let message = |members: [[u8; 3]; 3]| Json::of(&HashSet::from(members));
        for _ in 0..50 {
            let one = message([[1, 2, 3], [3, 2, 1], [4, 5, 6]]);
            assert!(one == message([[4, 5, 6], [3, 2, 1], [1, 2, 3]]));
            assert!(one != message([[1, 2, 3], [3, 2, 1], [4, 6, 5]]));
            assert!(one != message([[1, 2, 3], [2, 1, 3], [4, 5, 6]]));
            let alike = message([[1, 2, 3], [3, 2, 1], [2, 1, 3]]);
            assert!(alike != message([[1, 2, 3], [3, 2, 1], [1, 3, 2]]));
        }
    }
}
