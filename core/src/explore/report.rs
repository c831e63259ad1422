//! What a search found, and the report on it.

use serde::Serialize;

use super::{Explorable, Scope};
use crate::Error;
use crate::check::{Violation, covers};
use crate::report::coverage::{self, Coverages};
use crate::report::{Case, PropertyStatus, Report, Verdict};
use crate::run::Run;
use crate::sim::{Document, changed_settings};
use crate::text::{count, list, printable};

/// The version of the JSON report.
const FORMAT: u32 = 1;

/// What ended a search early.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    /// [`max_states`](super::Search::max_states).
    States,
    /// [`max_memory`](super::Search::max_memory).
    Memory,
    /// Ctrl-C, or the like.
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

/// What a search, or the replay of one path, found. It serializes as the JSON report.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Explored {
    format: u32,
    protocol: &'static str,
    subject: &'static str,
    bug: Option<String>,
    /// The scenario, or the repro file.
    scenario: String,
    nodes: usize,
    /// Those that are not the default.
    settings: Vec<String>,
    network: &'static str,
    /// What the search was kept to, in words.
    pub bounds: Vec<String>,
    /// Whether a bound on states or packets cut anything off.
    pub cut: bool,
    /// The verdict.
    pub verdict: Verdict,
    /// How many states it found.
    pub states: u64,
    /// The number of steps, after the starts, within which every state was judged.
    pub depth: usize,
    /// Whether every state was judged.
    pub complete: bool,
    /// The limit that ended it.
    pub stopped: Option<Limit>,
    /// If states were kept as fingerprints, the chance that one was taken for another is at most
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
    replay: Option<String>,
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
            settings: changed_settings(&scope.settings),
            network: scope.links.words(),
            bounds: scope.bounds(),
            properties,
            expect: expect.collect::<Result<_, _>>()?,
            ..Self::default()
        })
    }

    /// Makes it the result of one path, which says nothing of the properties that it keeps.
    pub(super) fn replayed(&mut self, comparison: String) {
        (self.replay, self.properties, self.bounds) = (Some(comparison), Coverages::new(), vec![]);
    }

    pub(super) fn skip(&mut self, names: &[&str], why: &str) {
        for name in names {
            coverage::entry(&mut self.properties, name).not_judged = Some(why.to_owned());
        }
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
        let mut never = vec![];
        for (name, it) in self.properties.iter_mut().filter(|(_, it)| it.not_judged.is_none()) {
            match (self.complete, it.sometimes) {
                (_, true) if it.exercised.times > 0 => {}
                (true, true) => {
                    never.push(Counterexample::without_path(name, "it happens in no state"))
                }
                (true, false) => {}
                (false, _) => it.not_judged = Some("the search ended early".to_owned()),
            }
        }
        never.into_iter().for_each(|failure| self.add(failure, None));
        let has = |all: &[Counterexample], name: &str| all.iter().any(|it| covers(name, &it.rule));
        let (failures, expected) = (&self.failures, &self.expected);
        coverage::conclude(
            &mut self.properties,
            |name| has(failures, name),
            |name| has(expected, name),
        );
        for name in self.expect.iter().filter(|name| self.complete && !has(expected, name)) {
            self.warnings.push(format!("{name} is expected to fail, but holds; stop expecting it"));
        }
        self.verdict = match self.failures.is_empty() {
            false => Verdict::Fail,
            true if self.replay.is_some() || self.complete && !self.is_empty() => Verdict::Pass,
            true => Verdict::Unfinished,
        };
    }

    /// Whether the bounds leave no step to take.
    fn is_empty(&self) -> bool {
        self.cut && self.states <= 1
    }

    pub(super) fn title(&self) -> String {
        let mut title = self.protocol.to_owned();
        if self.subject != self.protocol {
            title += &format!(" ({})", self.subject);
        }
        if let Some(bug) = &self.bug {
            title += &format!(" with bug {bug}");
        }
        title += &match self.replay {
            Some(_) => format!(", repro {}", self.scenario),
            None => format!(", every order of {}", count(self.nodes, "node")),
        };
        printable(&title).into_owned()
    }

    fn sentence(&self) -> String {
        let states = count(self.states, "state");
        let nothing = if self.expected.is_empty() { "no property" } else { "nothing unexpected" };
        let why = match (self.verdict, self.stopped) {
            (Verdict::Fail, _) => {
                return format!("{} did not hold", list(self.failures.iter().map(|it| &it.rule)));
            }
            (Verdict::Pass, _) if self.replay.is_some() => return format!("{nothing} failed"),
            (Verdict::Pass, _) => {
                let within = if self.cut { " within the bounds" } else { "" };
                return format!("{nothing} failed in any of {states}{within}");
            }
            (_, Some(Limit::States)) => "the limit on states was reached",
            (_, Some(Limit::Memory)) => {
                "the limit on memory was reached, so raise it, or bound the nodes' states or the \
                 packets in flight"
            }
            (_, Some(Limit::Interrupted)) => "interrupted",
            (_, None) => "the bounds leave nothing to search",
        };
        format!("{states} showed nothing, and this is not a pass; {why}")
    }

    /// The report on it. `again` gives the command that runs a repro file, from its path.
    pub fn report(&self, again: impl Fn(&str) -> Option<String>) -> Report {
        let failed = |failure: &Counterexample| {
            let repro = failure.repro.as_deref().filter(|_| self.replay.is_none());
            let repro = repro.map(|path| match again(path) {
                Some(command) => format!("Run it again: {}", printable(&command)),
                None => format!("Saved as {}", printable(path)),
            });
            let lines = failure.story.iter().chain(&repro).map(|line| format!("\n  {line}"));
            let text = format!("{} failed{}", failure.rule, String::from_iter(lines));
            Case::failed(&failure.rule, &failure.message, &text)
        };
        let mut cases = Vec::from_iter(self.failures.iter().map(failed));
        cases.extend(coverage::cases(&self.properties));
        match self.verdict {
            Verdict::Unfinished => {
                cases.push(Case::Unfinished("the search is whole".into(), self.sentence()))
            }
            Verdict::Pass if cases.is_empty() => cases.push(Case::Passed("no rule fails".into())),
            _ => {}
        }
        let counts = format!("{}, to a depth of {}", count(self.states, "state"), self.depth);
        let expected = self.expected.iter().map(|it| format!("{} failed, as expected", it.rule));
        let draw = |run: &Run| {
            let failure = self.failures.iter().find(|it| it.rule == run.violations[0].rule);
            let command = failure.and_then(|it| again(it.repro.as_deref()?));
            Run { command, ..run.clone() }
        };
        let command = if self.replay.is_some() { "replay" } else { "explore" };
        Report {
            suite: format!("{command}.{}.{}", self.protocol, self.subject),
            title: self.title(),
            verdict: self.verdict,
            headline: self.runs.first().map_or_else(|| self.sentence(), |run| run.verdict.clone()),
            opening: [self.title()]
                .into_iter()
                .chain(self.replay.is_none().then_some(counts))
                .collect(),
            tables: self.tables(),
            cases,
            summary: expected.chain(self.replay.clone()).chain(self.errors.clone()).collect(),
            warnings: self.warnings.clone(),
            closing: Some(format!("{}: {}", self.verdict, self.sentence())),
            runs: self.runs.iter().map(draw).collect(),
            ..Report::new(self)
        }
    }

    fn tables(&self) -> Vec<(&'static str, Vec<(String, String)>)> {
        let odds = self
            .missed_state_one_in
            .map(|odds| format!("the chance that one hid another state is at most 1 in {odds}"));
        let scope = [
            ("settings", self.settings.join(", ")),
            ("network", self.network.to_owned()),
            ("bounds", self.bounds.join("; ")),
            ("fingerprints", odds.unwrap_or_default()),
        ];
        let scope = scope.into_iter().filter(|(_, value)| !value.is_empty());
        let properties = self.properties.iter().map(|(name, coverage)| {
            let status = match coverage.skipped() {
                Some((status, reason)) => format!("{status}: {reason}"),
                None if coverage.status == PropertyStatus::Failed => "FAILED".to_owned(),
                None if coverage.sometimes => "happened".to_owned(),
                None => "held".to_owned(),
            };
            (name.clone(), status)
        });
        vec![
            ("Scope", scope.map(|(name, value)| (name.to_owned(), value)).collect()),
            ("Properties", properties.collect()),
        ]
    }
}
