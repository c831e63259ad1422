//! What a job says of each property.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Case;
use crate::check::{Claim, Properties, covers};

/// How often something happened.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Frequency {
    /// In how many runs.
    pub seeds: u64,
    /// How many times in all.
    pub times: u64,
}

impl Frequency {
    pub(crate) fn add(&mut self, other: Self) {
        self.seeds = self.seeds.saturating_add(other.seeds);
        self.times = self.times.saturating_add(other.times);
    }
}

/// The verdict on one property.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PropertyStatus {
    /// It was exercised, and held.
    Held,
    /// It failed.
    Failed,
    /// It failed, but only as was expected.
    FailedAsExpected,
    /// Its precondition never held.
    #[default]
    NotExercised,
    /// It needs something that the driver does not know.
    NotJudged,
    /// The implementation or the user rules it out.
    Excluded,
}

/// What a job says of one property.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    /// The verdict on it.
    pub status: PropertyStatus,
    /// How often its precondition held.
    pub exercised: Frequency,
    /// Whether a sweep fails if it never did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sometimes: bool,
    /// Why it is ruled out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excluded: Option<String>,
    /// Why it could not be judged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_judged: Option<String>,
    /// Why it was not exercised, if it was not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_exercised: Option<String>,
}

impl Coverage {
    /// Its status and the reason for that, unless it held or failed.
    pub(crate) fn skipped(&self) -> Option<(&'static str, &str)> {
        let (status, reason) = match self.status {
            PropertyStatus::Held | PropertyStatus::Failed => return None,
            PropertyStatus::FailedAsExpected => return Some(("failed", "that was expected")),
            PropertyStatus::NotExercised => ("not exercised", &self.not_exercised),
            PropertyStatus::NotJudged => ("not judged", &self.not_judged),
            PropertyStatus::Excluded => ("excluded", &self.excluded),
        };
        Some((status, reason.as_deref().unwrap_or("its precondition never held")))
    }

    /// Its status in words, with the reason if it neither held nor failed.
    pub(crate) fn words(&self) -> String {
        match self.skipped() {
            Some((status, reason)) => format!("{status}: {reason}"),
            None if self.status == PropertyStatus::Failed => "FAILED".to_owned(),
            None if self.sometimes => "happened".to_owned(),
            None => "held".to_owned(),
        }
    }
}

/// The coverage of each property, by name.
pub(crate) type Coverages = BTreeMap<String, Coverage>;

/// The coverage before any run.
pub(crate) fn declared(properties: &Properties) -> Coverages {
    let mut all = Coverages::new();
    for property in &properties.declared {
        let coverage = entry(&mut all, property.name);
        coverage.not_exercised = Some(property.unexercised.to_owned());
        match property.claim {
            Claim::Always => {}
            Claim::Sometimes => coverage.sometimes = true,
            Claim::Excluded(reason) => coverage.excluded = Some(reason.to_owned()),
            Claim::NotJudged(reason) => coverage.not_judged = Some(reason.to_owned()),
        }
    }
    for &(name, reason) in &properties.excluded {
        exclude(&mut all, name, reason);
    }
    all
}

/// Marks a property as left out. A rule of one gets an entry of its own.
pub(crate) fn exclude(all: &mut Coverages, name: &str, reason: &str) {
    let mut covered = Vec::from_iter(all.keys().filter(|key| covers(name, key)).cloned());
    covered.extend(covered.is_empty().then(|| name.to_owned()));
    for name in covered {
        let coverage = entry(all, &name);
        (coverage.excluded, coverage.sometimes) = (Some(reason.to_owned()), false);
    }
}

/// `map.entry(key).or_default()`, without building a key that is already there.
pub(crate) fn entry<'a, V: Default>(map: &'a mut BTreeMap<String, V>, key: &str) -> &'a mut V {
    if !map.contains_key(key) {
        map.insert(key.to_owned(), V::default());
    }
    map.get_mut(key).expect("it was just inserted")
}

/// Gives each property its status, once every run is in.
pub(crate) fn conclude(
    all: &mut Coverages,
    failed: impl Fn(&str) -> bool,
    expected: impl Fn(&str) -> bool,
) {
    for (name, coverage) in all {
        coverage.status = match coverage {
            _ if failed(name) => PropertyStatus::Failed,
            _ if expected(name) => PropertyStatus::FailedAsExpected,
            Coverage { excluded: Some(_), .. } => PropertyStatus::Excluded,
            Coverage { not_judged: Some(_), .. } => PropertyStatus::NotJudged,
            _ if coverage.exercised.seeds == 0 => PropertyStatus::NotExercised,
            _ => PropertyStatus::Held,
        };
        coverage.not_exercised.take_if(|_| coverage.status != PropertyStatus::NotExercised);
    }
}

/// A case for each property that did not fail.
pub(crate) fn cases(all: &Coverages) -> impl Iterator<Item = Case> {
    all.iter().filter_map(|(name, coverage)| match coverage.skipped() {
        Some((status, reason)) => Some(Case::Skipped(name.clone(), format!("{status}: {reason}"))),
        None => (coverage.status == PropertyStatus::Held).then(|| Case::Passed(name.clone())),
    })
}
