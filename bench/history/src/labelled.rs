//! Histories with known verdicts: a line for each, with its `name`, `linearizable` and `events`.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;
use stepwell_core::history::{self, Event};

use crate::{Case, Result};

#[derive(Deserialize)]
struct Line<'a> {
    name: String,
    linearizable: bool,
    #[serde(borrow)]
    events: Vec<&'a RawValue>,
}

/// The cases whose names start with `prefix`, through the product's own reader.
pub fn read(path: &Path, prefix: &str) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for line in fs::read_to_string(path)?.lines() {
        let Line { name, linearizable, events } = serde_json::from_str(line)?;
        if !name.starts_with(prefix) {
            continue;
        }
        let lines = Vec::from_iter(events.iter().map(|event| event.get())).join("\n");
        let history = history::read_from(lines.as_bytes(), Path::new(&name))?;
        let mut timed = Vec::new();
        for (process, operation) in (0..).zip(history.operations()) {
            timed.push((operation.invoked, (process, Event::Invoke(operation.request.clone()))));
            let end = match &operation.response {
                Some(value) => Event::Ok(value.clone()),
                None if operation.failed => Event::Fail,
                None => Event::Info,
            };
            timed.extend(operation.completed.map(|line| (line, (process, end))));
        }
        timed.sort_by_key(|event| event.0);
        let events = timed.into_iter().map(|event| event.1).collect();
        cases.push(Case { name, linearizable, events });
    }
    Ok(cases)
}
