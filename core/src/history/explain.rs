//! Puts a conflict into words.

use super::{Conflict, History, Operation, Sequential};
use crate::text::{abridged, count, printable};

/// The most operations that are listed of the conflict, and of its sources.
const MAX_LISTED: usize = 20;

impl<M: Sequential> History<M> {
    /// Lists the operations of a conflict. `unit` is what events are named by: "line" or "step".
    pub fn explain(&self, conflict: &Conflict, unit: &str) -> String {
        let mut lines = vec![match conflict.operations.len() {
            1 => "No order of the other operations accounts for this one:".to_owned(),
            size => format!("These {size} operations cannot be ordered, whatever the others did:"),
        }];
        lines.extend(self.list(&conflict.operations, unit));
        if !conflict.sources.is_empty() {
            lines.push("What was seen there was written by:".to_owned());
            lines.extend(self.list(&conflict.sources, unit));
        }
        if !conflict.minimal {
            lines
                .push("Fewer might conflict too: the budget ran out before that was known.".into());
        }
        lines.join("\n")
    }

    pub(super) fn describe(&self, operation: &Operation<M>) -> String {
        let what = self.model.describe(&operation.request, operation.response.as_ref());
        format!("{} {}, {what}", self.caller, operation.process)
    }

    /// The last of the operations, since those are the nearest to the failure.
    fn list(&self, indices: &[usize], unit: &str) -> Vec<String> {
        let (omitted, listed) = indices.split_at(indices.len().saturating_sub(MAX_LISTED));
        let mut lines = Vec::new();
        if !omitted.is_empty() {
            lines.push(format!("  ({})", count(omitted.len(), "earlier operation")));
        }
        let listed = listed.iter().map(|&index| &self.operations[index]);
        let width = listed.clone().map(|it| interval(it, unit).len()).max().unwrap_or(0);
        for operation in listed {
            let note = match operation {
                Operation { failed: true, .. } => " (failed, so it must have no effect)",
                Operation { response: None, .. } => " (may take effect at any later time)",
                _ => "",
            };
            let text = printable(&abridged(&self.describe(operation))).into_owned();
            lines.push(format!("  {:width$}  {text}{note}", interval(operation, unit)));
        }
        lines
    }
}

fn interval<M: Sequential>(operation: &Operation<M>, unit: &str) -> String {
    match operation.completed {
        Some(end) if end == operation.invoked => format!("{unit} {end}"),
        Some(end) => format!("{unit}s {} to {end}", operation.invoked),
        None => format!("from {unit} {}", operation.invoked),
    }
}
