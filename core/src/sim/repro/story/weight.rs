//! How much one step is likely to tell a reader.

use std::collections::BTreeMap;
use std::str::FromStr;

use rustc_hash::FxHashMap;
use tracing::Level;

use crate::NodeId;
use crate::distinct::distinct;
use crate::run::{RecordedStep, StepKind};

/// The weight of a step that shows nothing new.
pub(super) const ROUTINE: u32 = 10;

/// By what it reports or changes. A debug line adds nothing, since every step may have one.
pub(super) fn of(step: &RecordedStep) -> u32 {
    let loudest = step.logs.iter().map(|line| level(line)).min();
    match &step.change {
        Some(change) if change.phase.is_some() => 70,
        _ if !step.events.is_empty() => 60,
        _ if loudest.is_some_and(|level| level <= Level::WARN) => 50,
        Some(_) => 40,
        None if loudest == Some(Level::INFO) => 25,
        None => ROUTINE,
    }
}

/// The steps in which a number falls that nearly always rises, such as a log's length or a term.
pub(super) fn falls(steps: &[RecordedStep]) -> Vec<usize> {
    let mut values = FxHashMap::default();
    let mut by_name = BTreeMap::<_, (usize, Vec<usize>)>::new();
    for (at, step) in steps.iter().enumerate() {
        for (name, value) in step.change.iter().flat_map(|change| &change.fields) {
            let Some(Ok(new)) = value.as_deref().map(str::parse::<i64>) else { continue };
            let (rises, falls) = by_name.entry(name).or_default();
            match values.insert((step.node, name), new) {
                Some(old) if old > new => falls.push(at),
                old => *rises += usize::from(old.is_some_and(|old| old < new)),
            }
        }
    }
    let rare = by_name.into_values().filter(|(rises, falls)| falls.len() * 4 <= *rises);
    distinct(rare.flat_map(|(_, falls)| falls))
}

/// The level that a captured log line begins with.
pub(super) fn level(line: &str) -> Level {
    Level::from_str(kind(line)).unwrap_or(Level::TRACE)
}

/// The first word of a label.
pub(super) fn kind(label: &str) -> &str {
    words(label).next().unwrap_or(label)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || "-_".contains(c))).filter(|it| !it.is_empty())
}

/// What a step did, without its numbers, so that steps which do the same again can be told.
pub(super) fn pattern(step: &RecordedStep) -> String {
    let change = step
        .change
        .iter()
        .flat_map(|change| change.phase.iter().chain(change.fields.iter().map(|(name, _)| name)));
    let logs = step.logs.iter().filter(|line| level(line) <= Level::INFO);
    let parts = distinct(step.events.iter().chain(change).chain(logs).map(String::as_str));
    let parts = parts.into_iter().map(|part| part.replace(|c: char| c.is_ascii_digit(), ""));
    String::from_iter(distinct(parts)) + kind(&step.text)
}

/// Whether it is a fault, or the end of one.
pub(super) fn is_fault(step: &RecordedStep) -> bool {
    !is_start_up(step)
        && !matches!(step.kind, StepKind::Receive | StepKind::Timer | StepKind::Local)
}

/// Whether it is told only if a check or a deadline points at it: start-up, or an idle timer.
pub(super) fn is_noise(step: &RecordedStep) -> bool {
    is_start_up(step)
        || step.kind == StepKind::Timer && of(step) == ROUTINE && step.sends.is_empty()
}

pub(super) fn is_start_up(step: &RecordedStep) -> bool {
    step.kind == StepKind::Start && step.time == Some(crate::Time::ZERO)
}

/// The nodes that a message names, as in "node 1" or "nodes 0, 2 and 3".
pub(super) fn named_nodes(message: &str) -> Vec<NodeId> {
    let (mut nodes, mut left) = (vec![], 0);
    for word in words(message) {
        match (&*word.to_lowercase(), word.parse()) {
            ("node", _) => left = 1,
            ("nodes", _) => left = usize::MAX,
            ("and", _) => {}
            (_, Ok(node)) if left > 0 => {
                left -= 1;
                nodes.push(node);
            }
            _ => left = 0,
        }
    }
    nodes
}

/// The whole numbers in a text.
pub(super) fn numbers(text: &str) -> Vec<usize> {
    let words = text.split_whitespace().map(|word| word.trim_end_matches([',', ';', ':', '.']));
    words.flat_map(str::parse).collect()
}

/// Each number in a text with the word before it, such as "term 3", unless it is a node's.
pub(super) fn figures(text: &str) -> impl Iterator<Item = (String, &str)> {
    let pairs = words(text).zip(words(text).skip(1));
    let pairs = pairs.filter(|(_, value)| value.contains(|c: char| c.is_ascii_digit()));
    let pairs = pairs.map(|(name, value)| (name.to_lowercase(), value));
    pairs.filter(|(name, _)| name.len() > 2 && !["node", "nodes", "and"].contains(&&**name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_names_nodes_and_figures() {
        let message = "Nodes 0, 2 and 3 lead term 7, and node 1 and 5 others follow";
        assert_eq!(named_nodes(message), [0, 2, 3, 1]);
        assert_eq!(Vec::from_iter(figures(message)), [("term".to_owned(), "7")]);
    }
}
