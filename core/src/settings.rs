//! Looks into any protocol's settings, through their serialized form.

use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A short name for what [`Networked::Settings`](crate::Networked::Settings) must be.
pub(crate) trait Settings:
    Clone + Debug + Default + Serialize + DeserializeOwned + Send + Sync
{
}

impl<S: Clone + Debug + Default + Serialize + DeserializeOwned + Send + Sync> Settings for S {}

pub(crate) fn value(settings: &impl Serialize) -> Value {
    serde_json::to_value(settings).unwrap_or_default()
}

/// Each value that is not the default: its JSON pointer, the value and the default.
fn differences<S: Settings>(settings: &S) -> Vec<(String, Value, Value)> {
    let (mut found, mut stack) =
        (vec![], vec![(String::new(), value(settings), value(&S::default()))]);
    while let Some((path, own, default)) = stack.pop() {
        match (own, default) {
            (Value::Object(own), Value::Object(mut default)) if own.keys().eq(default.keys()) => {
                for (key, own) in own.into_iter().rev() {
                    stack.push((format!("{path}/{key}"), own, default[&key].take()));
                }
            }
            (own, default) if own != default => found.push((path, own, default)),
            _ => {}
        }
    }
    found
}

/// `key = value` for each value that is not the default.
pub(crate) fn changed(settings: &impl Settings) -> Vec<String> {
    let line = |(path, own, _): (String, Value, _)| {
        let own = own.as_str().map_or_else(|| own.to_string(), str::to_owned);
        match path.strip_prefix('/') {
            Some(path) => format!("{} = {own}", path.replace('/', ".")),
            None => own,
        }
    };
    differences(settings).into_iter().map(line).collect()
}

/// The defaults, and then these settings with each value in turn reset to its default.
pub(crate) fn simpler<S: Settings>(settings: &S) -> Vec<S> {
    let differences = differences(settings);
    let all = (differences.len() > 1).then(S::default);
    let reset = |(path, _, default): (String, Value, Value)| {
        let mut simpler = value(settings);
        *simpler.pointer_mut(&path)? = default;
        serde_json::from_value(simpler).ok()
    };
    all.into_iter().chain(differences.into_iter().filter_map(reset)).collect()
}
