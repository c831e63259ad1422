//! Kinds of transition, by which a report tells what a run exercised.
//!
//! A kind is a node's phase, the first word of its input, its next phase and the first word of each
//! event that it reported.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Serialize;

use crate::NodeId;
use crate::distinct::distinct;
use crate::run::{RecordedStep, StepKind};
use crate::text::count;

/// The most kinds that the text of a report lists, unless coverage was asked for.
const LISTED: usize = 30;

/// The kinds of transition that a run exercised, and those that it did not.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Kinds {
    /// Each kind in the run, with how often it happened.
    pub(crate) exercised: BTreeMap<String, u64>,
    /// The others that a search found, the nearest first, if there was a search.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) missed: Option<Vec<Missed>>,
    /// What that list rests on, a line each.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Missed {
    pub(crate) kind: String,
    /// The shortest way there from the nodes' starts, a step each.
    pub(crate) way: Vec<String>,
}

impl Kinds {
    /// As lines of a report.
    pub(crate) fn lines(&self) -> Vec<String> {
        let had = self.exercised.len();
        let (kinds, listed) = match &self.missed {
            None if had == 0 => return vec![],
            None => (count(had, "kind"), LISTED),
            Some(missed) => (format!("{had} of {}", count(had + missed.len(), "kind")), had),
        };
        let mut lines = vec![format!("exercised {kinds} of transition:")];
        let often = |(kind, times)| format!("  {kind} ({})", count(times, "time"));
        lines.extend(self.exercised.iter().take(listed).map(often));
        lines.extend((had > listed).then(|| format!("  and {} more", had - listed)));
        for Missed { kind, way } in self.missed.iter().flatten() {
            lines.push(format!("not exercised: {kind}"));
            lines.extend(way.iter().map(|step| format!("  {step}")));
        }
        [lines, self.notes.clone()].concat()
    }
}

/// The first word of a text, unless that is a number or the like, which would make a kind of each.
pub(crate) fn kind_word(text: &str) -> &str {
    Some(crate::text::first_word(text))
        .filter(|it| it.starts_with(char::is_alphabetic))
        .unwrap_or("")
}

/// The kind of a step between two phases. A start or a fault has none.
pub(crate) fn name(before: &str, step: &RecordedStep, after: &str) -> Option<String> {
    let input = match step.kind {
        StepKind::Receive => "message",
        StepKind::Timer => "timer",
        StepKind::Local => "",
        _ => return None,
    };
    let word = |text: &str| kind_word(text).to_lowercase();
    let words = [before, "on", input, &word(&step.text)];
    let mut kind = Vec::from_iter(words.into_iter().filter(|it| !it.is_empty())).join(" ");
    if before != after {
        kind += &format!(" to {after}");
    }
    let events = distinct(step.events.iter().map(|event| word(event)));
    kind.extend(events.into_iter().filter(|it| !it.is_empty()).map(|event| format!(", {event}")));
    Some(kind)
}

/// Counts the kinds in a run. Putting a step in words is slow, so it does that once for each key.
#[derive(Default)]
pub(crate) struct KindCounter {
    phases: IndexSet<String>,
    /// Each node's place in `phases`.
    phase_of: Vec<usize>,
    counts: IndexMap<String, u64>,
    /// By the hash of a phase and a key: the kind's place in `counts`, and the next phase.
    known: FxHashMap<u64, (Option<usize>, usize)>,
}

impl KindCounter {
    /// For nodes that begin in these phases.
    pub(crate) fn new(phases: impl Iterator<Item = String>) -> Self {
        let mut counter = Self::default();
        counter.phase_of = phases.map(|phase| counter.phases.insert_full(phase).0).collect();
        counter
    }

    /// Counts a step. Steps with equal keys must have the same `words` and next phase.
    #[inline]
    pub(crate) fn add(
        &mut self,
        node: NodeId,
        key: Option<impl Hash>,
        words: impl FnOnce() -> Option<(RecordedStep, String)>,
    ) {
        let before = self.phase_of[node];
        let key = key.map(|key| FxBuildHasher.hash_one((before, key)));
        let (kind, after) = match key.and_then(|key| self.known.get(&key)) {
            Some(&known) => known,
            None => {
                let Some((step, after)) = words() else { return };
                self.learn(key, before, &step, after)
            }
        };
        self.phase_of[node] = after;
        if let Some(kind) = kind {
            self.counts[kind] += 1;
        }
    }

    #[cold]
    fn learn(
        &mut self,
        key: Option<u64>,
        before: usize,
        step: &RecordedStep,
        after: String,
    ) -> (Option<usize>, usize) {
        let kind = name(&self.phases[before], step, &after)
            .map(|kind| self.counts.entry(kind))
            .map(|entry| (entry.index(), entry.or_default()).0);
        let learned = (kind, self.phases.insert_full(after).0);
        self.known.extend(key.map(|key| (key, learned)));
        learned
    }

    pub(crate) fn finish(self) -> Kinds {
        Kinds { exercised: self.counts.into_iter().collect(), ..Kinds::default() }
    }
}
