//! The repro file of a counterexample, which holds its path in place of a seed and faults.

use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::path_runner::PathRunner;
use super::path_step::{InputKind, PathStep};
use super::scope::Bounds;
use super::searcher::SweepCoverage;
use super::{Counterexample, Explorable, Explored, Scope, Search, job};
use crate::Error;
use crate::definition::Definition;
use crate::digest::Digest;
use crate::document::Document;
use crate::repro_file::{self, FORMAT};
use crate::run::Run;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Repro {
    format: u32,
    protocol: String,
    subject: String,
    bug: Option<String>,
    nodes: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    exclude: Vec<String>,
    /// How many steps come before those that repeat for ever.
    loop_from: Option<usize>,
    #[serde(default)]
    bounds: Bounds,
    /// They are read and written apart, by code that knows their type.
    #[serde(skip_serializing, rename = "settings")]
    _settings: Option<IgnoredAny>,
    path: Vec<PathStep>,
    /// Last, and with no optional key, so that a truncated file cannot load.
    failure: RecordedFailure,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordedFailure {
    rule: String,
    message: String,
}

pub(super) fn save<N: Explorable>(
    scope: &Scope<N>,
    path: Vec<PathStep>,
    loop_from: Option<usize>,
    failure: &Counterexample,
    folder: &Path,
) -> Result<PathBuf, Error> {
    let (catalog, properties) = (&scope.protocol.catalog, &scope.protocol.properties);
    let exclude = scope.excluded.iter().filter(|name| !properties.is_excluded(name));
    let repro = Repro {
        format: FORMAT,
        protocol: catalog.protocol.to_owned(),
        subject: catalog.subject.to_owned(),
        bug: scope.bug.clone(),
        nodes: scope.nodes,
        exclude: exclude.map(|&name| name.to_owned()).collect(),
        loop_from,
        bounds: scope.bounds,
        _settings: None,
        path,
        failure: RecordedFailure { rule: failure.rule.clone(), message: failure.message.clone() },
    };
    let text = repro_file::text(repro.toml(), &scope.settings)?;
    let words = [catalog.protocol, scope.bug.as_deref().unwrap_or(catalog.subject), &failure.rule];
    repro_file::save(folder, words, &Digest::of_text(&text).to_string()[..8], &text)
}

impl Repro {
    fn parse(document: &Document) -> Result<Self, Error> {
        document.parse(FORMAT)
    }

    fn toml(&self) -> Result<String, toml::ser::Error> {
        toml::to_string(self)
    }

    /// Its bounds, widened to hold its path, in case the file has none or was edited.
    fn bounds(&self) -> Bounds {
        let count = |inputs: &[InputKind], but: usize| {
            let count = self.path.iter().filter(|step| inputs.contains(&step.input)).count();
            u8::try_from(count.saturating_sub(but)).unwrap_or(u8::MAX)
        };
        let Bounds { crashes, restarts, breaks, operations, .. } = self.bounds;
        Bounds {
            crashes: crashes.max(count(&[InputKind::Crash, InputKind::Leave], 0)),
            restarts: restarts.max(count(&[InputKind::Start, InputKind::Replace], self.nodes)),
            breaks: breaks.max(count(&[InputKind::Break], 0)),
            operations: operations.max(count(&[InputKind::Request], 0)),
            ..self.bounds
        }
    }

    /// What keeps it from being run.
    fn mistake(&self) -> Option<&'static str> {
        let mut named = self.path.iter().flat_map(|step| [Some(step.node), step.from]).flatten();
        let mistakes = [
            (self.path.is_empty(), "its path has no step"),
            (named.any(|node| node >= self.nodes), "a step names a node that is not there"),
            (self.loop_from > Some(self.path.len()), "its loop begins after its last step"),
        ];
        mistakes.into_iter().find(|mistake| mistake.0).map(|(_, why)| why)
    }
}

pub(super) fn reproduce<N: Explorable>(
    protocol: &Definition,
    document: &Document,
    without_bug: bool,
    expect: &[String],
    swept: SweepCoverage,
) -> Result<Explored, Error> {
    let repro = Repro::parse(document)?;
    let target = (&*repro.protocol, &*repro.subject, repro.bug.as_deref());
    let bug = repro_file::bug(document, protocol, target, without_bug)?;
    if let Some(why) = repro.mistake() {
        return Err(document.file_error(why));
    }
    let settings = repro_file::settings(document, protocol)?;
    let excluded = repro_file::excluded(protocol, &repro.exclude);
    let size = (repro.nodes, repro.bounds());
    let scope = Scope::<N>::new(protocol, size, &settings, bug, excluded)
        .map_err(|error| document.file_error(error))?;
    let rule = &repro.failure.rule;
    let mut outcome = PathRunner::replay(&scope, &repro.path, repro.loop_from, rule)?;
    outcome.run.violations.retain(|it| !(outcome.draws_in_loop && it.rule == *rule));

    let failed = outcome.run.violations.iter().any(|violation| violation.rule == *rule);
    let comparison = match outcome.stuck_at {
        _ if failed => "This is the path that the file recorded.".to_owned(),
        Some(at) => format!(
            "Step {} of the recorded path, which failed {rule}, can no longer be taken.",
            at + 1
        ),
        None if outcome.draws_in_loop => "The recorded loop depends on random draws.".to_owned(),
        None => format!("The recorded path no longer fails {rule}."),
    };
    let mut explored = Explored::new(&scope, document, expect)?;
    explored.replay = Some(comparison);
    let is_unexpected = outcome.run.violations.iter().any(|it| !explored.expects(&it.rule));
    if failed || is_unexpected {
        explored = explored.of_one_path();
        for violation in &outcome.run.violations {
            if let Some((failure, run)) = outcome.counterexample(&violation.rule, explored.title())
            {
                let repro = Some(document.path.clone());
                explored.add(Counterexample { repro, ..failure }, Some(run));
            }
        }
        explored.conclude();
    } else {
        // A change to the node may only have moved the failure to another path.
        explored.replay.iter_mut().for_each(|it| *it += " So every order was searched again.");
        let search = Search { max_states: repro.bounds.max_states, ..Search::default() };
        job::run(&scope, &search, swept, &mut explored)?;
    }
    if explored.runs.is_empty() {
        let verdict = "Nothing unexpected failed on the recorded path.".to_owned();
        explored.runs.push(Run { title: explored.title(), verdict, ..outcome.run });
    }
    Ok(explored)
}
