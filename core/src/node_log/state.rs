//! A node's state, as a record holds it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::State;
use crate::text::list;
use crate::trace::Comparison;

/// A state's fields by name, with its phase among them.
type Fields = BTreeMap<String, String>;

/// Fields as JSON. Parsed, they would take ten times the memory, and few need to be.
#[derive(Serialize, Deserialize)]
pub(super) struct LoggedState(Box<RawValue>);

impl LoggedState {
    pub(super) fn of(state: State) -> Self {
        let phase = Some(("phase".to_owned(), state.phase)).filter(|(_, phase)| !phase.is_empty());
        let fields = Fields::from_iter(phase.into_iter().chain(state.fields));
        Self(serde_json::value::to_raw_value(&fields).expect("text fits in JSON"))
    }

    fn text(&self) -> &str {
        self.0.get()
    }

    pub(super) fn fields(&self) -> serde_json::Result<Fields> {
        serde_json::from_str(self.text())
    }
}

/// Compares the model's state with the record's. A node that is down has none.
pub(super) fn compare(states: [Option<&LoggedState>; 2], comparison: &mut Comparison) {
    let [expected, recorded] = states.map(|state| state.map(LoggedState::text));
    if expected == recorded && comparison.all.is_none() {
        return;
    }
    let (expected, recorded) = match states.map(|it| it.map(LoggedState::fields).transpose()) {
        [Ok(expected), Ok(recorded)] => (expected, recorded),
        _ => return comparison.fail("record", "`state` must be an object of strings"),
    };
    let (expected, recorded) = (expected.as_ref(), recorded.as_ref());
    let agreed =
        |name| expected.and_then(|it| it.get(name)) == recorded.and_then(|it| it.get(name));
    comparison.field_with("state", expected, recorded, |state| {
        let Some(state) = state else { return "down".to_owned() };
        let shown = state.iter().filter(|(name, _)| expected == recorded || !agreed(*name));
        let words = list(shown.map(|(name, value)| format!("{name} {value}")));
        if words.is_empty() { "nothing".to_owned() } else { words }
    });
}
