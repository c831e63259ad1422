//! The repro file of a counterexample, which holds its path in place of a seed and faults.

use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::walk::{PathStep, Walk};
use super::{Counterexample, Explorable, Explored, Scope};
use crate::run::Run;
use crate::sim::{Digest, Document, Reproduce, Simulation};
use crate::{Cluster, Error, files};

const FORMAT: u32 = 2;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Repro<S> {
    format: u32,
    protocol: String,
    subject: String,
    bug: Option<String>,
    nodes: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    exclude: Vec<String>,
    /// How many steps come before those that repeat for ever.
    loop_from: Option<usize>,
    settings: Option<S>,
    path: Vec<PathStep>,
    /// Last, and with no optional key, so that a truncated file cannot load.
    failure: Recorded,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Recorded {
    rule: String,
    message: String,
}

impl Document {
    /// The protocol and the subject that this repro is for, if it is one that a search wrote.
    pub fn explored_target(&self) -> Result<Option<(String, String)>, Error> {
        if !self.parse::<toml::Table>(FORMAT)?.contains_key("path") {
            return Ok(None);
        }
        let repro: Repro<IgnoredAny> = self.parse(FORMAT)?;
        Ok(Some((repro.protocol, repro.subject)))
    }
}

/// Writes it under a name that ends in a digest of its text, so that it replaces no other.
pub(super) fn save<N: Explorable>(
    scope: &Scope<N>,
    path: Vec<PathStep>,
    loop_from: Option<usize>,
    failure: &Counterexample,
    folder: &Path,
) -> Result<PathBuf, Error> {
    let (catalog, properties) = (&scope.protocol.catalog, &scope.protocol.properties);
    let exclude = scope.excluded.iter().filter(|name| !properties.is_excluded(name));
    let value = |settings: &N::Settings| serde_json::to_value(settings).unwrap_or_default();
    let repro = Repro {
        format: FORMAT,
        protocol: catalog.protocol.to_owned(),
        subject: catalog.subject.to_owned(),
        bug: scope.bug.clone(),
        nodes: scope.nodes,
        exclude: exclude.map(|&name| name.to_owned()).collect(),
        loop_from,
        // TOML has no way to write `()`.
        settings: Some(scope.settings.clone()).filter(|settings| !value(settings).is_null()),
        path,
        failure: Recorded { rule: failure.rule.clone(), message: failure.message.clone() },
    };
    let unfit = || Error::Input("the settings do not fit a repro file".to_owned());
    let body = toml::to_string(&repro).map_err(|_| unfit())?;
    let again: Repro<N::Settings> = toml::from_str(&body).map_err(|_| unfit())?;
    if value(&again.settings.unwrap_or_default()) != value(&scope.settings) {
        return Err(unfit());
    }
    let mut words =
        vec![catalog.protocol, scope.bug.as_deref().unwrap_or(catalog.subject), &failure.rule];
    words.dedup();
    let name =
        format!("{}-{:.8}", files::safe_name(&words.join("-")), Digest::of_text(&body).to_string());
    let file = folder.join(name + ".toml");
    files::write(&file, format!("# A Stepwell repro: `replay` runs it again.\n{body}").as_bytes())?;
    Ok(file)
}

pub(super) fn replay<N: Explorable>(
    protocol: &Simulation<Cluster<N>>,
    document: &Document,
    options: &Reproduce,
) -> Result<Explored, Error> {
    let repro: Repro<N::Settings> = document.parse(FORMAT)?;
    let in_file = |why: &str| Error::Input(format!("{}: {why}", document.name));
    let (catalog, rule) = (&protocol.catalog, &repro.failure.rule);
    let mistakes = [
        (
            (&*repro.protocol, &*repro.subject) != (catalog.protocol, catalog.subject),
            "it is a repro of another protocol",
        ),
        (options.without_bug && repro.bug.is_none(), "it has no planted bug to leave out"),
        (options.output.logs.is_some(), "its steps have no times, so it gives no logs"),
        (repro.path.is_empty(), "its path has no step"),
        (
            repro.path.iter().any(|step| step.node >= repro.nodes),
            "a step names a node that is not there",
        ),
        (repro.loop_from > Some(repro.path.len()), "its loop begins after its last step"),
    ];
    if let Some((_, why)) = mistakes.into_iter().find(|mistake| mistake.0) {
        return Err(in_file(why));
    }
    let bug = repro.bug.as_deref().filter(|_| !options.without_bug);
    let mut scope = Scope::new(protocol, repro.nodes, repro.settings.unwrap_or_default(), bug)
        .map_err(|error| in_file(&error.to_string()))?;
    for name in &repro.exclude {
        scope
            .excluded
            .push(protocol.properties.find_excludable(name).map_err(|why| in_file(&why))?);
    }
    // A loop can fail no other property, so one that is gone would pass unseen.
    if repro.loop_from.is_some() {
        protocol.properties.find(rule).map_err(|why| in_file(&why))?;
    }
    let walked = Walk::replay(&scope, &repro.path, repro.loop_from, rule)?;

    let mut explored = Explored::new(&scope, document, &options.expect)?;
    let failed = walked.run.violations.iter().any(|violation| violation.rule == *rule);
    explored.replayed(match walked.stuck_at {
        _ if failed => "This is the path that the file recorded.".to_owned(),
        Some(at) => format!(
            "Step {} of the recorded path, which failed {rule}, can no longer be taken.",
            at + 1
        ),
        None => format!("The recorded path no longer fails {rule}."),
    });
    for violation in &walked.run.violations {
        if let Some((failure, run)) = walked.counterexample(&violation.rule, explored.title()) {
            explored
                .add(Counterexample { repro: Some(document.path.clone()), ..failure }, Some(run));
        }
    }
    if explored.runs.is_empty() {
        let verdict = "No property failed on this path.".to_owned();
        explored.runs.push(Run { title: explored.title(), verdict, ..walked.run });
    }
    explored.conclude();
    Ok(explored)
}
