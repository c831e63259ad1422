//! A node's state in words, and the difference between two.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::NodeId;

/// A node's state, in words.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct State {
    /// One word, which colours the node's lane.
    pub phase: String,
    /// Named values.
    pub fields: Vec<(String, String)>,
    /// What it believes of other nodes, shown as a matrix. The first word colours the cell.
    pub beliefs: Vec<(NodeId, String)>,
}

impl State {
    /// A run keeps no beliefs if it has more nodes than this, so a node with more need not list them.
    pub const MAX_BELIEFS: usize = 128;

    /// A state with only a phase.
    pub fn new(phase: impl ToString) -> Self {
        Self { phase: phase.to_string(), ..Self::default() }
    }

    /// Adds a named value.
    pub fn field(mut self, name: &str, value: impl ToString) -> Self {
        self.fields.push((name.to_owned(), value.to_string()));
        self
    }
}

/// What a step changed. Whole states would make a run grow with its steps times its nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct StateChange {
    /// The new phase.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub phase: Option<String>,
    /// The new value of each field that changed, or none if it was removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<(String, Option<String>)>,
    /// The same for beliefs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub beliefs: Vec<(NodeId, Option<String>)>,
}

impl StateChange {
    /// The new values, if there are any.
    pub(crate) fn in_words(&self, with_beliefs: bool) -> Option<String> {
        let phase = self.phase.clone().filter(|phase| !phase.is_empty());
        let fields = self.fields.iter();
        let fields = fields.filter_map(|(name, value)| Some(format!("{name} {}", value.as_ref()?)));
        let beliefs = self.beliefs.iter().filter(|_| with_beliefs);
        let beliefs =
            beliefs.filter_map(|(node, held)| Some(format!("holds {node} {}", held.as_ref()?)));
        let news = Vec::from_iter(phase.into_iter().chain(fields).chain(beliefs));
        (!news.is_empty()).then(|| news.join(", "))
    }

    /// Adds a later change of the phase and the fields.
    pub(crate) fn then(&mut self, later: &Self) {
        self.phase = later.phase.clone().or(self.phase.take());
        for (name, value) in &later.fields {
            match self.fields.iter_mut().find(|(known, _)| known == name) {
                Some((_, old)) => old.clone_from(value),
                None => self.fields.push((name.clone(), value.clone())),
            }
        }
    }

    pub(crate) fn between(old: &State, new: &State) -> Self {
        Self {
            phase: (old.phase != new.phase).then(|| new.phase.clone()),
            fields: changes(&old.fields, &new.fields),
            beliefs: changes(&old.beliefs, &new.beliefs),
        }
    }
}

fn changes<K: Clone + Eq + Hash>(
    old: &[(K, String)],
    new: &[(K, String)],
) -> Vec<(K, Option<String>)> {
    let mut removed = FxHashMap::from_iter(old.iter().map(|(key, value)| (key, value)));
    let changed = new.iter().filter(|(key, value)| removed.remove(key) != Some(value));
    let mut changes: Vec<_> = changed.cloned().map(|(key, value)| (key, Some(value))).collect();
    let removed = old.iter().filter(|(key, _)| removed.contains_key(key));
    changes.extend(removed.map(|(key, _)| (key.clone(), None)));
    changes
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_change_holds_only_what_differs() {
        let believing = |beliefs: &[(NodeId, &str)]| State {
            beliefs: beliefs.iter().map(|&(node, text)| (node, text.to_owned())).collect(),
            ..State::new("up").field("term", 1)
        };
        let first = believing(&[(1, "near"), (2, "near"), (3, "near")]);
        let second = believing(&[(1, "near"), (3, "far")]);
        let change = |old, new| json!(StateChange::between(old, new));
        assert_eq!(change(&first, &second), json!({"beliefs": [[3, "far"], [2, null]]}));
        assert_eq!(
            change(&second, &State::new("down")),
            json!({"phase": "down", "fields": [["term", null]], "beliefs": [[1, null], [3, null]]})
        );
    }
}
