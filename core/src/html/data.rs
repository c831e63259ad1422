//! A run as the viewer reads it; `page/src/types.d.ts` declares the same shapes.
//!
//! A step holds only the parts of a state that it changed. Whole states would make a page grow
//! with its steps times its nodes.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::run::{Run, State, Step, StepKind};
use crate::{NodeId, Time};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RunData<'a> {
    title: &'a str,
    verdict: &'a str,
    nodes: &'a [String],
    initial: Vec<Update<'a>>,
    omitted_before: u64,
    omitted_after: u64,
    violations: Vec<ViolationData<'a>>,
    files: Vec<&'a str>,
    comparisons: Vec<Vec<[&'a str; 3]>>,
    steps: Vec<StepData<'a>>,
}

#[derive(Serialize)]
struct ViolationData<'a> {
    property: &'a str,
    message: &'a str,
    nodes: &'a [NodeId],
    #[serde(skip_serializing_if = "Option::is_none")]
    micros: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<usize>,
}

#[derive(Serialize)]
struct StepData<'a> {
    #[serde(flatten)]
    kind: &'a StepKind,
    text: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    micros: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<NodeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<NodeId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sends: Vec<(NodeId, &'a str, Option<&'a str>)>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    events: &'a [String],
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    logs: &'a [String],
    #[serde(skip_serializing_if = "Option::is_none")]
    update: Option<Update<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    source: Vec<(usize, u64, &'a str)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    compared: Option<usize>,
}

/// Values that many steps repeat. A page holds each once, and a step holds its index.
#[derive(Default)]
struct Table<T>(BTreeMap<T, usize>);

impl<T: Ord> Table<T> {
    fn index(&mut self, value: T) -> usize {
        let next = self.0.len();
        *self.0.entry(value).or_insert(next)
    }

    fn into_values(self) -> Vec<T> {
        let by_index: BTreeMap<_, _> = self.0.into_iter().map(|(value, at)| (at, value)).collect();
        by_index.into_values().collect()
    }
}

/// The difference between two states. A value of `None` is a removal.
#[derive(Serialize)]
struct Update<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    phase: Option<&'a str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<(&'a String, Option<&'a str>)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    beliefs: Vec<(&'a NodeId, Option<&'a str>)>,
}

impl<'a> Update<'a> {
    fn between(old: &'a State, new: &'a State) -> Self {
        Self {
            phase: (old.phase != new.phase).then_some(&new.phase),
            fields: changes(&old.fields, &new.fields),
            beliefs: changes(&old.beliefs, &new.beliefs),
        }
    }
}

fn changes<'a, K: Ord>(
    old: &'a [(K, String)],
    new: &'a [(K, String)],
) -> Vec<(&'a K, Option<&'a str>)> {
    let mut old: BTreeMap<_, _> = old.iter().map(|(key, value)| (key, value)).collect();
    let changed = new.iter().filter(|(key, value)| old.remove(key) != Some(value));
    let mut changes: Vec<_> = changed.map(|(key, value)| (key, Some(value.as_str()))).collect();
    changes.extend(old.into_keys().map(|key| (key, None)));
    changes
}

pub(super) fn json(run: &Run) -> String {
    let blank = State::default();
    let mut latest: BTreeMap<NodeId, &State> = run.initial.iter().enumerate().collect();
    let (mut files, mut comparisons) = (Table::default(), Table::default());
    let steps = run.steps.iter().map(|step| {
        let update = step.node.zip(step.state.as_ref()).map(|(node, state)| {
            Update::between(latest.insert(node, state).unwrap_or(&blank), state)
        });
        step_data(step, update, &mut files, &mut comparisons)
    });
    let violations = run.violations.iter().map(|violation| ViolationData {
        property: &violation.property,
        message: &violation.message,
        nodes: &violation.nodes,
        micros: violation.time.map(Time::as_micros),
        step: violation.step,
    });
    let data = RunData {
        title: &run.title,
        verdict: &run.verdict,
        nodes: &run.nodes,
        initial: run.initial.iter().map(|state| Update::between(&blank, state)).collect(),
        omitted_before: run.omitted_before,
        omitted_after: run.omitted_after,
        violations: violations.collect(),
        steps: steps.collect(),
        files: files.into_values(),
        comparisons: comparisons.into_values(),
    };
    serde_json::to_string(&data).expect("a run is plain data")
}

fn step_data<'a>(
    step: &'a Step,
    update: Option<Update<'a>>,
    files: &mut Table<&'a str>,
    comparisons: &mut Table<Vec<[&'a str; 3]>>,
) -> StepData<'a> {
    let rows = step.comparisons.iter().map(|row| [&*row.field, &*row.expected, &*row.recorded]);
    StepData {
        kind: &step.kind,
        text: &step.text,
        micros: step.time.map(Time::as_micros),
        node: step.node,
        from: step.from,
        cause: step.cause,
        sends: step.sends.iter().map(|sent| (sent.to, &*sent.text, sent.lost)).collect(),
        events: &step.events,
        logs: &step.logs,
        update,
        source: step.source.iter().map(|at| (files.index(&at.file), at.line, &*at.text)).collect(),
        compared: (rows.len() > 0).then(|| comparisons.index(rows.collect())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_step_holds_only_what_it_changed() {
        let believing = |beliefs: &[(NodeId, &str)]| State {
            beliefs: beliefs.iter().map(|&(node, text)| (node, text.to_owned())).collect(),
            ..State::new("up").field("term", 1)
        };
        let step = |state| Step { node: Some(0), state: Some(state), ..Step::default() };
        let run = Run {
            initial: vec![believing(&[(1, "near"), (2, "near"), (3, "near")])],
            steps: vec![step(believing(&[(1, "near"), (3, "far")])), step(State::new("down"))],
            ..Run::default()
        };
        let data: Value = serde_json::from_str(&super::json(&run)).unwrap();
        assert_eq!(data["steps"][0]["update"], json!({"beliefs": [[3, "far"], [2, null]]}));
        assert_eq!(
            data["steps"][1]["update"],
            json!({"phase": "down", "fields": [["term", null]], "beliefs": [[1, null], [3, null]]})
        );
    }
}
