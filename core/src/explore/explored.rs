//! What a search found.

use serde::Serialize;

use super::{Explorable, Scope};
use crate::Error;
use crate::check::{PANIC, Violation, covers};
use crate::document::Document;
use crate::report::coverage::{self, Coverages};
use crate::report::{PropertyStatus, Verdict};
use crate::run::Run;

/// The version of the JSON report.
const FORMAT: u32 = 1;

/// What ended a search early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Limit {
    States,
    Memory,
    Interrupted,
}

/// A rule that does not hold, and the way to its failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Counterexample {
    /// The property.
    pub property: String,
    /// Its check that failed.
    pub rule: String,
    /// How many paths were sought: a search stops at one.
    pub count: u64,
    /// What was expected, and what happened.
    pub message: String,
    /// The length of the path, with the nodes' starts. A `sometimes` fails on none.
    ///
    /// No path to this rule is shorter, unless a warning says that the search for one with fewer
    /// retries was cut off. That search may take 2 million states, or as many as the first.
    pub steps: Option<usize>,
    /// The file that runs it again.
    pub repro: Option<String>,
    /// The path in words, a line each.
    pub story: Vec<String>,
}

impl Counterexample {
    pub(super) fn without_path(rule: &str, message: &str) -> Self {
        let Violation { property, rule, message, .. } = Violation::new(rule, message);
        let story = vec![message.clone()];
        Self { property, rule, count: 1, message, steps: None, repro: None, story }
    }
}

/// What a search, or the replay of one path, found.
///
/// It serializes as the JSON report, which also has these keys:
/// - `format`: 1;
/// - `protocol`, `subject`, `bug`, `scenario`, `nodes`, `settings` and `network`: what was searched;
/// - `stopped`: `states`, `memory` or `interrupted`, if that ended the search;
/// - `replay`: how a repro compares with what its file recorded.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Explored {
    format: u32,
    pub(super) protocol: &'static str,
    pub(super) subject: &'static str,
    pub(super) bug: Option<String>,
    /// The scenario, or the repro file.
    pub(super) scenario: String,
    pub(super) nodes: usize,
    /// Those that are not the default.
    pub(super) settings: Vec<String>,
    pub(super) network: &'static str,
    /// What the search was kept to, in words.
    pub bounds: Vec<String>,
    /// Whether a bound on states or packets cut anything off.
    pub cut: bool,
    /// What a search that found no failure has taken on trust, and has tested only by sampling.
    pub assumed: Vec<String>,
    /// The verdict.
    pub verdict: Verdict,
    /// How many states it found.
    pub states: u64,
    /// The number of steps, after the starts, within which every state was judged.
    pub depth: usize,
    /// Whether every state was judged.
    pub complete: bool,
    /// The limit that ended it.
    pub(super) stopped: Option<Limit>,
    /// If states outgrew 62 bits and were kept as fingerprints, the chance that one was taken for another is at most
    /// one in this many.
    pub missed_state_one_in: Option<u64>,
    /// What it says of each property.
    pub properties: Coverages,
    /// The rules that failed.
    pub failures: Vec<Counterexample>,
    /// Those that failed as was expected.
    pub expected: Vec<Counterexample>,
    /// What a user must be told, whatever the verdict.
    pub warnings: Vec<String>,
    /// How a replay compares with what its file recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) replay: Option<String>,
    /// Whether it is the result of one path, and not of a search.
    #[serde(skip)]
    pub(super) is_one_path: bool,
    /// Whether it has several nodes, and none ever gets a request or another's packet.
    #[serde(skip)]
    pub(super) is_idle: bool,
    /// Why any repro file could not be written. The verdict stands all the same.
    #[serde(skip)]
    pub errors: Vec<String>,
    /// The run behind each failure.
    #[serde(skip)]
    pub runs: Vec<Run>,
    #[serde(skip)]
    expect: Vec<&'static str>,
}

impl Explored {
    pub(super) fn new<N: Explorable>(
        scope: &Scope<N>,
        source: &Document,
        expect: &[String],
    ) -> Result<Self, Error> {
        let (catalog, declared) = (&scope.protocol.catalog, &scope.protocol.properties);
        let mut properties = coverage::declared(declared);
        for name in scope.excluded.iter().filter(|name| !declared.is_excluded(name)) {
            coverage::exclude(&mut properties, name, "the scenario excludes it");
        }
        let expect = expect.iter().map(|name| declared.find(name).map_err(Error::Input));
        Ok(Self {
            format: FORMAT,
            protocol: catalog.protocol,
            subject: catalog.subject,
            bug: scope.bug.clone(),
            scenario: source.path.clone(),
            nodes: scope.nodes,
            settings: scope.settings.changed(),
            network: scope.links.words(),
            bounds: scope.describe_bounds(),
            properties,
            expect: expect.collect::<Result<_, _>>()?,
            ..Self::default()
        })
    }

    /// Makes it the result of one path, which says nothing of the properties that it keeps.
    pub(super) fn of_one_path(self) -> Self {
        Self { is_one_path: true, properties: Coverages::new(), bounds: vec![], ..self }
    }

    pub(super) fn skip(&mut self, names: &[&str], why: &str) {
        for name in names {
            coverage::entry(&mut self.properties, name).not_judged = Some(why.to_owned());
        }
    }

    /// The same, for a property that the user has reason to think was judged.
    pub(super) fn skip_and_warn(&mut self, name: &str, why: &str) {
        self.skip(&[name], why);
        self.warnings.push(format!("{name} is not judged: {why}"));
    }

    /// Each `sometimes` that has not happened.
    pub(super) fn never_happened(&self) -> Vec<String> {
        let judged = self.properties.iter().filter(|(_, it)| it.not_judged.is_none());
        let never = judged.filter(|(_, it)| it.sometimes && it.exercised.times == 0);
        never.map(|(name, _)| name.clone()).collect()
    }

    pub(super) fn expects(&self, rule: &str) -> bool {
        self.expect.iter().any(|name| covers(name, rule))
    }

    pub(super) fn add(&mut self, failure: Counterexample, run: Option<Run>) {
        if self.expects(&failure.rule) {
            return self.expected.push(failure);
        }
        self.failures.push(failure);
        self.runs.extend(run);
    }

    pub(super) fn conclude(&mut self) {
        for it in self.properties.values_mut().filter(|_| !self.complete) {
            if !(it.sometimes && it.exercised.times > 0) {
                it.not_judged.get_or_insert_with(|| "the search ended early".to_owned());
            }
        }
        let has = |all: &[Counterexample], name: &str| all.iter().any(|it| covers(name, &it.rule));
        let (failures, expected) = (&self.failures, &self.expected);
        coverage::conclude(
            &mut self.properties,
            |name| has(failures, name),
            |name| has(expected, name),
        );
        for name in self.expect.iter().filter(|name| self.complete && !has(expected, name)) {
            // A rule that is excluded has an entry of its own, after that of its property.
            let entry = self.properties.iter().rfind(|(property, _)| covers(property, name));
            let held = entry.is_some_and(|(_, it)| {
                matches!(it.status, PropertyStatus::Held | PropertyStatus::FailedAsExpected)
            });
            self.warnings.push(match held || covers(name, PANIC) {
                true => format!("{name} is expected to fail, but holds; stop expecting it"),
                false => format!("{name} is expected to fail, but this search does not judge it"),
            });
        }
        self.verdict = match self.failures.is_empty() {
            false => Verdict::Fail,
            true if self.is_one_path || self.complete && !self.is_empty() && !self.is_idle => {
                Verdict::Pass
            }
            true => Verdict::Unfinished,
        };
    }

    /// Whether the bounds leave no step to take.
    pub(super) fn is_empty(&self) -> bool {
        self.cut && self.states <= 1
    }
}
