//! What a sweep, a replay or a merge found, as plain data.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::check::{DETERMINISM, covers};
use crate::definition::Definition;
use crate::distinct::distinct;
use crate::document::SWARM;
use crate::report::coverage::{self, Coverages};
use crate::report::{Frequency, Verdict};
use crate::run::Run;
use crate::sim::plan::scenario::INJECTIONS;
use crate::sim::{Digest, Ending, FaultKind, HYGIENE, Outcome, Seeds, Shard};

pub(crate) const FORMAT: u32 = 1;
/// The fewest seeds that must show what should happen sometimes.
pub(super) const ENOUGH_SEEDS: u64 = 100;
/// A run of this many steps may be why a user interrupts a sweep.
pub(super) const LONG_RUN: usize = 10_000;
/// How many of a rule's failing seeds are listed after the lowest.
const NEXT_SEEDS: usize = 5;

/// What was asked for. Shards of one sweep agree on all of it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Job {
    /// The version of Stepwell.
    pub(crate) version: String,
    /// For a shard, a hash of the executable that ran it, and of the nodes' program.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) build: Option<String>,
    /// The protocol.
    pub(crate) protocol: String,
    /// Its implementation.
    pub(crate) subject: String,
    /// The path of the program that the nodes ran, if they ran one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) program: Option<String>,
    /// The planted bug.
    pub(crate) bug: Option<String>,
    /// The rules and properties that are known to fail.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) expect: BTreeSet<String>,
    /// The scenario's name or path, or the repro's path.
    pub(crate) scenario: String,
    /// A digest of what the scenario fixes, `--nodes` included.
    pub(crate) scenario_digest: Digest,
    /// The cluster's size, unless each seed draws it.
    pub(crate) nodes: Option<usize>,
    /// Whether the scenario or `--nodes` fixes anything that a seed would draw.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) narrowed: bool,
    /// The whole range, of which a shard runs a slice.
    pub(crate) range: Seeds,
    /// Whether runs went on after a violation.
    pub(crate) keep_going: bool,
    /// Whether failures were shrunk.
    pub(crate) shrink: bool,
    /// Whether every seed ran twice.
    pub(crate) twice: bool,
}

/// What the runs of a job add up to. It serializes as the JSON report, and holds no wall-clock
/// figure, so the same job gives the same one anywhere.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The version of this format.
    pub format: u32,
    /// The verdict.
    pub verdict: Verdict,
    /// What was asked for.
    pub(crate) job: Job,
    /// The slice of the range that this report covers, if not all.
    pub shard: Option<Shard>,
    /// The seeds that ran.
    pub ran: Vec<Seeds>,
    /// Why others did not.
    pub stopped: Option<Stop>,
    /// The number of seeds that ran.
    pub seeds: u64,
    /// The number of packets and requests delivered, and timers fired.
    pub events: u64,
    /// The number of packets and requests delivered.
    pub packets: u64,
    /// Covers every step of every seed.
    pub(crate) digest: Digest,
    /// The protocol's counters.
    pub counters: BTreeMap<String, u64>,
    /// How often each property was exercised.
    pub properties: Coverages,
    /// The round that trial runs measured, unless the protocol fixes one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub round: Option<Time>,
    /// How often each fault that the protocol admits fired.
    pub faults: BTreeMap<FaultKind, Frequency>,
    /// The faults that it does not admit.
    pub faults_left_out: Vec<FaultKind>,
    /// One entry for each rule that failed, by lowest seed.
    pub failures: Vec<Failure>,
    /// The same for the rules that failed as expected. They have no story and no repro.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub expected: Vec<Failure>,
    /// The runs that reached a limit.
    pub(crate) limited: Option<Limited>,
    /// For a replay, whether the run was the recorded one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) replay: Option<ReproComparison>,
    /// The only run, line by line, if nothing failed in it and it was to be told.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub story: Vec<String>,
    /// What went badly in the only run, if nothing failed in it; and the long runs that were abandoned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The run behind each failure's story, or the one run that
    /// [`Output::record`](super::Output::record) asked for.
    #[serde(skip)]
    pub runs: Vec<Run>,
    /// Why any log or repro file could not be written. The verdict stands all the same.
    #[serde(skip)]
    pub errors: Vec<String>,
}

/// Why a sweep stopped before the end of its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    /// By a signal.
    Interrupted,
    /// At its first failure, as asked.
    FirstFailure,
    /// After the length of time asked for.
    TimeUp,
}

/// A rule that failed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    /// Its property.
    pub property: String,
    /// Its name: `property/check`, or just the property if that has one check.
    #[serde(default)]
    pub rule: String,
    /// The number of seeds that violated it.
    pub count: u64,
    /// The lowest of them. There is none if it failed by never happening.
    pub seed: Option<u64>,
    /// The next few, which may fail for other reasons.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub next_seeds: Vec<u64>,
    /// When the lowest violated it.
    pub time: Option<Time>,
    /// How it did.
    pub message: String,
    /// The path of its repro file.
    pub repro: Option<String>,
    /// The repro's run, line by line.
    pub story: Vec<String>,
    /// Whether that seed violates it even without the planted bug.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub without_bug: bool,
}

impl Failure {
    pub(crate) fn note_without_bug(&mut self, fails: bool) {
        self.without_bug = fails;
        if fails {
            self.story.push("It also fails without the planted bug.".to_owned());
        }
    }
}

/// The runs that reached a limit, and so prove nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Limited {
    /// How many.
    pub(crate) count: u64,
    /// The lowest seed among them.
    pub(crate) seed: u64,
    /// The limit that it reached.
    pub(crate) limit: String,
}

/// A replay beside the run that its file recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ReproComparison {
    /// The property that failed then.
    pub(crate) property: String,
    /// Whether every step was the same.
    pub(crate) same_run: bool,
    /// How many runs with nearby timings and seeds were tried, since its rule no longer failed.
    #[serde(default)]
    pub(crate) tried: u64,
    /// Whether the last of them failed it, and so is the run that is reported.
    #[serde(default)]
    pub(crate) shifted: bool,
}

impl Summary {
    /// The report of no runs.
    pub(crate) fn new(job: Job, protocol: &Definition) -> Self {
        let mut properties = coverage::declared(&protocol.properties);
        coverage::entry(&mut properties, HYGIENE);
        coverage::entry(&mut properties, DETERMINISM).not_exercised =
            Some("none of these seeds is among those that run twice".to_owned());
        let (admitted, faults_left_out): (Vec<_>, _) =
            FaultKind::ALL.iter().partition(|kind| protocol.faults.contains(kind));
        Self {
            format: FORMAT,
            verdict: Verdict::Unfinished,
            job,
            shard: None,
            ran: vec![],
            stopped: None,
            seeds: 0,
            events: 0,
            packets: 0,
            digest: Digest::default(),
            counters: protocol.counters.iter().map(|&name| (name.to_owned(), 0)).collect(),
            properties,
            round: None,
            faults: admitted.into_iter().map(|kind| (kind, Frequency::default())).collect(),
            faults_left_out,
            failures: vec![],
            expected: vec![],
            limited: None,
            replay: None,
            story: vec![],
            warnings: vec![],
            runs: vec![],
            errors: vec![],
        }
    }

    /// Adds one run.
    pub(crate) fn add(&mut self, seed: u64, outcome: &Outcome) {
        self.seeds += 1;
        self.events += outcome.events;
        self.packets += outcome.packets;
        self.digest.include(outcome.digest);
        for (name, times) in &outcome.counters {
            *coverage::entry(&mut self.counters, name) += times;
        }
        for (name, &times) in &outcome.exercised {
            coverage::entry(&mut self.properties, name)
                .exercised
                .add(Frequency { seeds: 1, times });
        }
        for &(kind, times) in &outcome.faults {
            self.faults.entry(kind).or_default().add(Frequency { seeds: 1, times });
        }
        for violation in outcome.violations.iter().chain(&outcome.expected) {
            self.add_failure(Failure {
                property: violation.property.clone(),
                rule: violation.rule.clone(),
                count: 1,
                seed: Some(seed),
                time: violation.time,
                message: violation.message.clone(),
                ..Failure::default()
            });
        }
        // A failure cuts a run short, and then its warnings mean nothing.
        if self.job.range.count() == 1 && outcome.violations.is_empty() {
            self.warnings.clone_from(&outcome.warnings);
        }
        if let Ending::Limit(limit) = &outcome.ending {
            self.add_limited(Limited { count: 1, seed, limit: limit.to_string() });
        }
    }

    /// Tells where a long run was when it was interrupted.
    pub(super) fn note_if_abandoned(&mut self, seed: u64, outcome: &Outcome) {
        let Outcome { ending, time, steps, packets_in_flight, .. } = outcome;
        if *ending == Ending::Interrupted && *steps >= LONG_RUN {
            self.warnings.push(format!(
                "seed {seed} was abandoned at {time}, after {steps} steps{packets_in_flight}"
            ));
        }
    }

    /// Adds the runs of a report of the same job. The order of additions does not matter.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.seeds = self.seeds.saturating_add(other.seeds);
        self.events = self.events.saturating_add(other.events);
        self.packets = self.packets.saturating_add(other.packets);
        self.digest.include(other.digest);
        self.warnings.extend(other.warnings);
        for (name, times) in other.counters {
            let total = self.counters.entry(name).or_default();
            *total = total.saturating_add(times);
        }
        for (name, coverage) in &other.properties {
            coverage::entry(&mut self.properties, name).exercised.add(coverage.exercised);
        }
        for (kind, fired) in other.faults {
            self.faults.entry(kind).or_default().add(fired);
        }
        other
            .failures
            .into_iter()
            .chain(other.expected)
            .for_each(|failure| self.add_failure(failure));
        other.limited.into_iter().for_each(|limited| self.add_limited(limited));
    }

    fn add_failure(&mut self, new: Failure) {
        let expected = self.job.expect.iter().any(|name| covers(name, &new.rule));
        let failures = if expected { &mut self.expected } else { &mut self.failures };
        let Some(old) = failures.iter_mut().find(|old| old.rule == new.rule) else {
            return failures.push(new);
        };
        let count = old.count.saturating_add(new.count);
        let seeds = [&*old, &new].into_iter().flat_map(|it| it.seed.iter().chain(&it.next_seeds));
        let next_seeds = distinct(seeds.copied()).into_iter().skip(1).take(NEXT_SEEDS).collect();
        if new.seed < old.seed {
            *old = new;
        }
        (old.count, old.next_seeds) = (count, next_seeds);
    }

    fn add_limited(&mut self, new: Limited) {
        self.limited = Some(match self.limited.take() {
            None => new,
            Some(old) => {
                let count = old.count.saturating_add(new.count);
                Limited { count, ..if old.seed < new.seed { old } else { new } }
            }
        });
    }

    /// Whether the runs tested nothing, since no node ever heard from another. That can happen to a
    /// shard, a repro, or one seed of a swarm, with no mistake in the job.
    pub(super) fn is_idle(&self) -> bool {
        let by_chance = self.shard.is_some()
            || self.replay.is_some()
            || self.seeds == 1 && self.job.scenario == SWARM && self.job.nodes != Some(1);
        self.packets == 0 && self.seeds > 0 && !by_chance
    }

    /// The scenario's aimed faults that no run set off, as when a trigger is misspelt.
    pub(super) fn never_injected(&self) -> impl Iterator<Item = &str> {
        let zero = self.counters.iter().filter(|(_, times)| **times == 0 && self.shard.is_none());
        zero.filter_map(|(name, _)| name.strip_prefix(INJECTIONS))
    }

    /// Whether its runs must reach all that should happen sometimes. What a shard, a few seeds, runs
    /// that were cut short or one scenario lack, a whole swarm may have.
    pub(super) fn enforces_sometimes(&self) -> bool {
        let ended = self.failures.iter().filter(|_| !self.job.keep_going).map(|it| it.count);
        let cut_short = ended.chain(self.limited.as_ref().map(|it| it.count));
        let whole = cut_short.fold(self.seeds, u64::saturating_sub);
        whole >= ENOUGH_SEEDS && self.shard.is_none() && !self.job.narrowed
    }

    /// Gives the verdicts, once every run is in, in place of any that it had.
    pub(crate) fn conclude(&mut self) {
        for failures in [&mut self.failures, &mut self.expected] {
            failures.retain(|failure| failure.seed.is_some());
            tiny_sort::stable::sort_by(failures, |a, b| (a.seed, &a.rule).cmp(&(b.seed, &b.rule)));
        }
        let cut_short = matches!(self.stopped, Some(Stop::Interrupted | Stop::FirstFailure));
        let whole = self.enforces_sometimes() && !cut_short;
        let never = self
            .properties
            .iter()
            .filter(|(_, it)| whole && it.sometimes && it.exercised.seeds == 0);
        for name in Vec::from_iter(never.map(|(name, _)| name.clone())) {
            let message =
                format!("it should happen sometimes, and none of {} seeds did it", self.seeds);
            self.add_failure(Failure {
                property: name.clone(),
                rule: name,
                message,
                ..Failure::default()
            });
        }
        let among =
            |failures: &[Failure], name: &str| failures.iter().any(|it| it.property == name);
        coverage::conclude(
            &mut self.properties,
            |name| among(&self.failures, name),
            |name| among(&self.expected, name),
        );
        self.verdict = if !self.failures.is_empty() {
            Verdict::Fail
        } else if cut_short
            || self.limited.is_some()
            || self.is_idle()
            || self.seeds >= ENOUGH_SEEDS && self.never_injected().next().is_some()
        {
            Verdict::Unfinished
        } else {
            Verdict::Pass
        };
    }
}
