//! Repro files: one failed run, with all that it takes to run it again.

mod candidates;
pub(super) mod shift;
pub(super) mod shrink;
pub(super) mod story;

use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use crate::document::KeyError;
use crate::repro_file::{self, FORMAT};
use crate::settings::Settings;
use crate::sim::plan::requests::PlannedRequest;
use crate::sim::plan::stored_fault::{self, StoredFault};
use crate::sim::{Digest, Document, Job, Latency, Plan};
use crate::{Error, Time};

/// A repro file.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Repro {
    format: u32,
    pub(crate) protocol: String,
    pub(crate) subject: String,
    /// The file that the nodes ran, if they ran one.
    program: Option<String>,
    pub(crate) bug: Option<String>,
    seed: u64,
    nodes: usize,
    duration: Time,
    calm: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    clients_wait: bool,
    /// What the scenario left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) exclude: Vec<String>,
    round: Option<Time>,
    latency: Latency,
    /// They are read and written apart, by code that knows their type.
    #[serde(skip_serializing, rename = "settings")]
    _settings: Option<IgnoredAny>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    faults: Vec<StoredFault>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    requests: Vec<PlannedRequest>,
    /// Last, and ending in a key that is required, so that a truncated file cannot load.
    pub(crate) failure: RecordedFailure,
}

/// How the run failed when the file was written.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RecordedFailure {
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

impl RecordedFailure {
    pub(crate) fn rule(&self) -> &str {
        self.rule.as_ref().unwrap_or(&self.property)
    }
}

impl Repro {
    pub(crate) fn parse(document: &Document) -> Result<Self, Error> {
        document.parse(FORMAT)
    }

    pub(crate) fn plan(&self, settings: Settings) -> Result<Plan, KeyError> {
        let Self { seed, nodes, duration, calm, clients_wait, latency, round, .. } = *self;
        let faults = stored_fault::resolve_last_node(&stored_fault::read(&self.faults)?, nodes);
        let requests = self.requests.clone();
        Ok(Plan {
            seed,
            nodes,
            latency,
            duration,
            calm,
            settings,
            faults,
            requests,
            clients_wait,
            measured_round: round,
        })
    }

    pub(crate) fn new(job: &Job, plan: Plan, exclude: &[&str], failure: RecordedFailure) -> Self {
        let Plan { seed, nodes, latency, duration, calm, faults, requests, .. } = plan;
        Self {
            format: FORMAT,
            protocol: job.protocol.clone(),
            subject: job.subject.clone(),
            program: job.program.clone(),
            bug: job.bug.clone(),
            seed,
            nodes,
            duration,
            calm,
            clients_wait: plan.clients_wait,
            exclude: exclude.iter().map(|&name| name.to_owned()).collect(),
            latency,
            _settings: None,
            faults: faults.iter().map(StoredFault::from).collect(),
            requests,
            round: plan.measured_round,
            failure,
        }
    }

    /// Writes it under `folder`, beside any different repro of the same name.
    pub(crate) fn save(&self, folder: &Path, settings: &Settings) -> Result<PathBuf, Error> {
        let text = repro_file::text(toml::to_string(self), settings)?;
        let culprit = self.bug.as_ref().unwrap_or(&self.subject);
        let words = [&self.protocol, culprit, self.failure.rule()];
        repro_file::save(folder, words, self.failure.found_by_seed, &text)
    }
}
