//! The built-in model: a store of independent keys.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::hash::Hash;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::machine::Kind;
use super::{Operation, Sequential, Value};
use crate::Rng;

/// A key-value store, in which each key is `null` at first. The responses that are looked at are a
/// read's value, and `false` for a compare-and-set that found another value.
#[derive(Clone, Copy, Debug, Default)]
pub struct KeyValue;

/// A request to a [`KeyValue`] store. For a single register, let the key be [`Value::Null`].
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
#[expect(missing_docs, reason = "the fields are as their variants say")]
pub enum Request {
    /// Returns the value.
    Read { key: Value },
    /// Replaces the value.
    Write { key: Value, value: Value },
    /// Replaces the value if it is `from`. Answer with whether it did.
    Cas { key: Value, from: Value, to: Value },
    /// Adds to the value's text. `null` has none, and a value that is no string has its JSON.
    Append { key: Value, text: Box<str> },
}

impl KeyValue {
    /// A workload for [`clients`](crate::sim::Simulation::clients): reads, writes and appends on two
    /// keys. Each value is written once, and an append shows if it is applied twice. One request in 32
    /// writes a key of its own, which shows if old data is lost.
    pub fn workload(rng: &mut Rng, number: u64) -> Request {
        let value = || Value::Text(number.to_string().into());
        if number % 32 == 16 {
            return Request::Write { key: value(), value: value() };
        }
        let key = rng.pick(&["a", "a", "b"]).into();
        match rng.below(8) {
            0..4 => Request::Read { key },
            4..6 => Request::Write { key, value: value() },
            _ => Request::Append { key, text: format!("+{number}").into() },
        }
    }

    /// The same with compare-and-sets in place of appends. Each expects the value of a recent request.
    pub fn cas_workload(rng: &mut Rng, number: u64) -> Request {
        let value = |number: u64| Value::Text(number.to_string().into());
        match Self::workload(rng, number) {
            Request::Append { key, .. } => {
                let from = number.checked_sub(1 + rng.below(4)).map_or(Value::Null, value);
                Request::Cas { key, from, to: value(number) }
            }
            request => request,
        }
    }
}

impl Request {
    /// The key that it concerns.
    pub fn key(&self) -> &Value {
        let (Self::Read { key }
        | Self::Write { key, .. }
        | Self::Cas { key, .. }
        | Self::Append { key, .. }) = self;
        key
    }
}

fn is_false(response: Option<&Value>) -> bool {
    matches!(response, Some(Value::Other(json)) if &**json == "false")
}

impl Operation<KeyValue> {
    /// Whether it is a compare-and-set that found another value.
    pub(super) fn is_mismatch(&self) -> bool {
        matches!(self.request, Request::Cas { .. }) && is_false(self.response.as_ref())
    }

    pub(super) fn kind(&self) -> Kind {
        match self.request {
            Request::Cas { .. } if !self.is_mismatch() => Kind::Other,
            Request::Read { .. } | Request::Cas { .. } => Kind::Read,
            Request::Write { .. } => Kind::Overwrite,
            Request::Append { .. } => Kind::Update,
        }
    }

    /// The value that it leaves, whatever was there.
    fn written(&self) -> Option<&Value> {
        match &self.request {
            Request::Write { value, .. } => Some(value),
            Request::Cas { to, .. } if !self.is_mismatch() => Some(to),
            _ => None,
        }
    }

    /// The value that it must find.
    pub(super) fn expected(&self) -> Option<&Value> {
        match &self.request {
            Request::Read { .. } => self.response.as_ref(),
            Request::Cas { from, .. } => Some(from),
            Request::Write { .. } | Request::Append { .. } => None,
        }
    }
}

/// What an append adds to.
pub(super) fn text_of(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null => "".into(),
        Value::Text(text) => (**text).into(),
        other => other.to_string().into(),
    }
}

impl Sequential for KeyValue {
    type State = Value;
    type Request = Request;
    type Response = Value;

    fn initial(&self) -> Value {
        Value::Null
    }

    fn step(&self, state: &Value, request: &Request, response: Option<&Value>) -> Option<Value> {
        match request {
            Request::Read { .. } => {
                response.is_none_or(|seen| seen == state).then(|| state.clone())
            }
            Request::Write { value, .. } => Some(value.clone()),
            Request::Cas { from, .. } if is_false(response) => {
                (from != state).then(|| state.clone())
            }
            Request::Cas { from, to, .. } => (from == state).then(|| to.clone()),
            Request::Append { text, .. } => {
                Some(Value::Text([&text_of(state), &**text].concat().into()))
            }
        }
    }

    fn key(&self, request: &Request) -> impl Eq + Hash {
        request.key()
    }

    fn is_read(&self, request: &Request) -> bool {
        matches!(request, Request::Read { .. })
    }

    fn read_back(&self, write: &Request) -> Option<Request> {
        Some(Request::Read { key: write.key().clone() })
    }

    fn describe(&self, request: &Request, response: Option<&Value>) -> String {
        let key = match request.key() {
            Value::Null => String::new(),
            key => format!("key {key}: "),
        };
        match (request, response) {
            (Request::Read { .. }, Some(value)) => format!("{key}read {value}"),
            (Request::Read { .. }, None) => format!("{key}read"),
            (Request::Write { value, .. }, _) => format!("{key}write {value}"),
            (Request::Cas { from, to, .. }, _) if is_false(response) => {
                format!("{key}cas from {from} to {to} finds another value")
            }
            (Request::Cas { from, to, .. }, _) => format!("{key}cas from {from} to {to}"),
            (Request::Append { text, .. }, _) => format!("{key}append {}", Value::from(&**text)),
        }
    }

    /// Takes appends off the end of the value that was seen, until a write accounts for the rest.
    fn sources(&self, reader: &Operation<Self>, others: &[&Operation<Self>]) -> Vec<usize> {
        let Some(seen) = reader.expected().filter(|_| !reader.is_mismatch()) else {
            return Vec::new();
        };
        if let Some(writer) = others.iter().position(|it| it.written() == Some(seen)) {
            return vec![writer];
        }
        let Value::Text(seen) = seen else { return Vec::new() };
        let mut writes = FxHashMap::default();
        let mut appends: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        let (mut write_lengths, mut append_lengths) = (BTreeSet::new(), BTreeSet::new());
        for (index, other) in others.iter().enumerate().rev() {
            if let Request::Append { text, .. } = &other.request {
                append_lengths.insert(text.len());
                appends.entry(text).or_default().push(index);
            } else if let Some(text) = other.written().map(text_of) {
                write_lengths.insert(text.len());
                writes.insert(text, index);
            }
        }
        let (mut rest, mut sources) = (&**seen, Vec::new());
        while let Some((start, append)) = append_lengths.iter().rev().find_map(|&length| {
            let (start, end) = rest.split_at_checked(rest.len().checked_sub(length)?)?;
            Some((start, appends.get_mut(end)?.pop()?))
        }) {
            sources.push(append);
            rest = start;
            if let Some(&write) = write_lengths.get(&rest.len()).and_then(|_| writes.get(rest)) {
                sources.push(write);
                break;
            }
        }
        sources
    }
}
