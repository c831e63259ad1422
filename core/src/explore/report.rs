//! The report on a search.

use super::Explored;
use super::explored::{Counterexample, Limit};
use crate::report::{Case, Report, Verdict, coverage};
use crate::run::Run;
use crate::text::{count, list, printable};

impl Explored {
    pub(super) fn title(&self) -> String {
        let mut title = crate::report::target(self.protocol, self.subject, self.bug.as_deref());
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
            (Verdict::Pass, _) if self.is_one_path => return format!("{nothing} failed"),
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
            (_, None) if !self.is_empty() => "no node hears from another, so it tests nothing",
            (_, None) => "the bounds leave nothing to search",
        };
        format!("no failure in {states}, but this is not a pass; {why}")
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
                cases.push(Case::Unfinished("the search finished".into(), self.sentence()))
            }
            Verdict::Pass if cases.is_empty() => cases.push(Case::Passed("no rule fails".into())),
            _ => {}
        }
        let counts = format!("{}, to a depth of {}", count(self.states, "state"), self.depth);
        let expected = self.expected.iter().map(|it| format!("{} failed, as expected", it.rule));
        let draw = |run: &Run| {
            let rule = run.violations.first().map(|it| &it.rule);
            let failure = self.failures.iter().find(|it| Some(&it.rule) == rule);
            let command = failure.and_then(|it| again(it.repro.as_deref()?));
            Run { command, ..run.clone() }
        };
        // With several failures, the headline is of them all, since it stands above each tab.
        let has_one_path = matches!(&self.failures[..], [only] if only.steps.is_some());
        let failed_run = self.runs.first().filter(|_| has_one_path);
        let command = if self.replay.is_some() { "replay" } else { "explore" };
        Report {
            suite: format!("{command}.{}.{}", self.protocol, self.subject),
            title: self.title(),
            verdict: self.verdict,
            headline: failed_run.map_or_else(|| self.sentence(), |run| run.verdict.clone()),
            opening: [self.title()]
                .into_iter()
                .chain((!self.is_one_path).then_some(counts))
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
        let assumed = self.assumed.iter().map(|it| ("assumed", it.clone()));
        let scope = scope.into_iter().chain(assumed).filter(|(_, value)| !value.is_empty());
        let properties = self.properties.iter().map(|(name, it)| (name.clone(), it.words()));
        vec![
            ("Scope", scope.map(|(name, value)| (name.to_owned(), value)).collect()),
            ("Properties", properties.collect()),
        ]
    }
}
