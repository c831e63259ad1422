//! Repro files: one failed run, with all that it takes to run it again.

mod candidates;
pub(super) mod replay;
mod shift;
pub(super) mod shrink;
pub(super) mod story;

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::sim::plan::document::Mistake;
use crate::sim::plan::requests::PlannedRequest;
use crate::sim::plan::settings::{self, Settings};
use crate::sim::plan::stored_fault::{self, StoredFault};
use crate::sim::{Digest, Document, Job, Latency, Plan};
use crate::{Error, Time, files};

const FORMAT: u32 = 2;

/// A repro file.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Repro<S> {
    format: u32,
    pub(crate) protocol: String,
    pub(crate) subject: String,
    pub(crate) bug: Option<String>,
    seed: u64,
    nodes: usize,
    duration: Time,
    calm: bool,
    /// What the scenario left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    exclude: Vec<String>,
    round: Option<Time>,
    latency: Latency,
    settings: Option<S>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    faults: Vec<StoredFault>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    requests: Vec<PlannedRequest>,
    /// Last, and ending in a key that is required, so that a truncated file cannot load.
    pub(crate) failure: Recorded,
}

/// How the run failed when the file was written.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Recorded {
    pub(crate) property: String,
    /// Unless it is the property.
    pub(crate) rule: Option<String>,
    pub(crate) message: String,
    /// The seed of the sweep. Shrinking may have changed the plan's.
    pub(crate) found_by_seed: u64,
    /// Whether other properties fail before this one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) keep_going: bool,
    pub(crate) digest: Digest,
}

impl Recorded {
    pub(crate) fn rule(&self) -> &str {
        self.rule.as_ref().unwrap_or(&self.property)
    }
}

impl Document {
    /// The protocol and the subject that this repro is for.
    pub fn repro_target(&self) -> Result<(String, String), Error> {
        if !self.parse::<toml::Table>(FORMAT)?.contains_key("failure") {
            let why = "it has no [failure], so it is cut short, or is no repro file";
            return Err(Error::Input(format!("{}: {why}", self.name)));
        }
        let repro: Repro<serde::de::IgnoredAny> = self.parse(FORMAT)?;
        Ok((repro.protocol, repro.subject))
    }
}

impl<S: Settings> Repro<S> {
    pub(crate) fn new(job: &Job, plan: Plan<S>, exclude: &[&str], failure: Recorded) -> Self {
        let Plan { seed, nodes, latency, duration, calm, settings, faults, requests, round } = plan;
        Self {
            format: FORMAT,
            protocol: job.protocol.clone(),
            subject: job.subject.clone(),
            bug: job.bug.clone(),
            seed,
            nodes,
            duration,
            calm,
            exclude: exclude.iter().map(|&name| name.to_owned()).collect(),
            latency,
            // TOML has no way to write `()`.
            settings: Some(settings).filter(|settings| !settings::value(settings).is_null()),
            faults: faults.iter().map(StoredFault::from).collect(),
            requests,
            round,
            failure,
        }
    }

    /// Reads it, with the `former` settings in place of any that it lacks.
    pub(crate) fn parse(document: &Document, former: &str) -> Result<Self, Error> {
        let mut repro: Self = document.parse(FORMAT)?;
        if !former.is_empty() {
            let unfit = |error| Error::Input(format!("the protocol's former settings: {error}"));
            let mut settings: toml::Table = former.parse().map_err(unfit)?;
            settings
                .extend(document.parse::<Repro<toml::Table>>(FORMAT)?.settings.unwrap_or_default());
            repro.settings = Some(settings.try_into().map_err(unfit)?);
        }
        Ok(repro)
    }

    pub(crate) fn plan(&self) -> Result<Plan<S>, Mistake> {
        let Self { seed, nodes, duration, calm, latency, round, .. } = *self;
        let faults = stored_fault::among(&stored_fault::read(&self.faults)?, nodes);
        let (settings, requests) = (self.settings(), self.requests.clone());
        Ok(Plan { seed, nodes, latency, duration, calm, settings, faults, requests, round })
    }

    fn settings(&self) -> S {
        self.settings.clone().unwrap_or_default()
    }

    /// Writes it under `folder`, beside any different repro of the same name.
    pub(crate) fn save(&self, folder: &Path) -> Result<PathBuf, Error> {
        let text = self.text()?;
        let (rule, found_by_seed) = (self.failure.rule(), self.failure.found_by_seed);
        let culprit = self.bug.as_ref().unwrap_or(&self.subject);
        let mut words = vec![self.protocol.as_str(), culprit, rule];
        words.dedup();
        let stem = format!("{}-{found_by_seed}", files::safe_name(&words.join("-")));

        fs::create_dir_all(folder).map_err(Error::io(folder))?;
        let mut file = files::temporary(folder).map_err(Error::io(folder))?;
        file.write_all(text.as_bytes()).map_err(Error::io(folder))?;
        let (mut path, mut copies) = (folder.join(format!("{stem}.toml")), 1);
        loop {
            match file.persist_noclobber(&path) {
                Ok(_) => return Ok(path),
                Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => file = taken.file,
                Err(failed) => return Err(Error::io(path)(failed.error)),
            }
            if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
                return Ok(path);
            }
            copies += 1;
            path = folder.join(format!("{stem}.{copies}.toml"));
        }
    }

    fn text(&self) -> Result<String, Error> {
        let unfit =
            |why: &str| Error::Input(format!("the settings do not fit a repro file: {why}"));
        let body = toml::to_string(self).map_err(|error| unfit(&error.to_string()))?;
        let again: Self = toml::from_str(&body).map_err(|error| unfit(error.message()))?;
        if settings::value(&again.settings()) != settings::value(&self.settings()) {
            return Err(unfit("TOML cannot hold a `None` whose default is something else"));
        }
        Ok(format!("# A Stepwell repro: `replay` runs it again.\n{body}"))
    }
}
