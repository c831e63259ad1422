//! Runs a range of seeds on all cores.

mod busy;
mod explain;
mod job;
mod merge;
mod report;
pub(super) mod seeds;
pub(super) mod summary;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use crate::report::coverage;
use crate::sim::determinism::Transcript;
use crate::sim::observer::emit;
use crate::sim::run_config::quietly;
use crate::sim::simulator::AnyObserver;
use crate::sim::sweep::summary::{LONG_RUN, Stop, Summary};
use crate::sim::{
    Catalog, DETERMINISM, Document, Ending, Narration, Outcome, Plan, RunConfig, Scenario, Seeds,
    Shard, Until,
};
use crate::{Error, threads};

/// Which seeds to run, and how.
pub struct Sweep<'a> {
    /// The seeds.
    pub seeds: Seeds,
    /// The slice of them to run here.
    pub shard: Option<Shard>,
    /// What is fixed about each run.
    pub scenario: Document,
    /// Overrides the scenario's cluster size.
    pub nodes: Option<usize>,
    /// The bug to plant.
    pub bug: Option<&'a str>,
    /// The rules, or whole properties, that are known to fail. Their failures are counted, and
    /// neither fail the sweep nor end a seed.
    pub expect: Vec<String>,
    /// The number of threads; by default, one a core.
    pub jobs: Option<NonZeroUsize>,
    /// Runs each seed to its end, and reports every property that fails.
    pub keep_going: bool,
    /// Starts no seed after one has failed.
    pub fail_fast: bool,
    /// Starts no seed after this long.
    pub time: Option<Duration>,
    /// Runs every seed twice to check [`DETERMINISM`], and not only a few.
    pub twice: bool,
    /// Shrinks the lowest failing seed of each property.
    pub shrink: bool,
    /// The folder for repro files.
    pub out: Option<PathBuf>,
    /// What else to keep of each run.
    pub output: Output,
    /// Stops the sweep once it is set.
    pub interrupt: Option<&'a AtomicBool>,
    /// Is called after each seed, on the thread that ran it.
    pub progress: &'a (dyn Fn() + Sync),
}

/// What to keep of a run, beyond its verdict.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// Sends each step to `tracing`. A sweep then uses one thread, so that its log has one order.
    pub trace: bool,
    /// The folder for the nodes' logs. A range of seeds gets a folder in it for each.
    pub logs: Option<PathBuf>,
    /// Records the run of a single seed even if it passes.
    pub record: bool,
    /// How much of it is told.
    pub story: Narration,
}

impl Sweep<'_> {
    /// A swarm over `seeds` that shrinks its failures and writes no file.
    pub fn new(seeds: Seeds) -> Self {
        Self {
            seeds,
            shard: None,
            scenario: Document::swarm(),
            nodes: None,
            bug: None,
            expect: vec![],
            jobs: None,
            keep_going: false,
            fail_fast: false,
            time: None,
            twice: false,
            shrink: true,
            out: None,
            output: Output::default(),
            interrupt: None,
            progress: &|| {},
        }
    }

    /// The seeds to run here.
    pub fn slice(&self) -> Result<Seeds, Error> {
        self.shard.map_or(Ok(self.seeds), |shard| self.seeds.shard(shard)).map_err(Error::Input)
    }

    pub(crate) fn config<'a>(&'a self, scenario: &'a Scenario) -> RunConfig<'a> {
        let until = if self.keep_going { Until::End } else { Until::Violation };
        let (excluded, expected) = (&scenario.excluded[..], &self.expect[..]);
        RunConfig {
            bug: self.bug,
            until,
            excluded,
            expected,
            interrupt: self.interrupt,
            ..scenario.config
        }
    }

    /// Adds the runs to an empty summary. Seeds are handed out in order, so those that ran are a
    /// prefix of the range, but for any that an interrupt abandoned.
    fn run_seeds(&self, scenario: &Scenario, summary: &mut Summary) -> Result<SweepExtras, Error> {
        let slice = self.slice()?;
        let warm_up = self.warm_up(scenario, slice.start())?;
        let deadline = self.time.and_then(|time| now().checked_add(time));
        let (next, halt) = (AtomicU64::new(slice.start()), false.into());
        let shared = Shared { slice, deadline, next, halt, kept: SweepExtras::default() };
        // A run's memory grows with the square of its nodes, so large clusters get fewer threads.
        let fitting =
            scenario.nodes().map_or(usize::MAX, |nodes| ((1 << 25) / (nodes * nodes)).max(1));
        let jobs = self.jobs.map_or_else(|| threads::cores().min(fitting), usize::from);
        let jobs = if self.output.trace { 1 } else { slice.count().min(jobs as u64) };

        let empty = &*summary;
        let work = |_| quietly(!self.output.trace, || self.work(scenario, &shared, empty.clone()));
        let shares = threads::map(0..jobs, work);

        let mut abandoned = vec![];
        for share in shares {
            let (share, seed) = share?;
            summary.absorb(share);
            abandoned.extend(seed);
        }
        abandoned.sort_unstable();
        warm_up.iter().for_each(|outcome| summary.note_if_abandoned(slice.start(), outcome));
        let begun = Seeds::new(slice.start(), shared.next.into_inner());
        summary.ran = begun.map(|begun| begun.without(&abandoned)).unwrap_or_default();
        summary.stopped = if summary.seeds == slice.count() {
            None
        } else if self.interrupted() {
            Some(Stop::Interrupted)
        } else if shared.halt.into_inner() {
            Some(Stop::FirstFailure)
        } else {
            Some(Stop::TimeUp)
        };
        Ok(shared.kept)
    }

    /// [`RunConfig::warm_up`]. A long one is traced too, since it may never end.
    fn warm_up(&self, scenario: &Scenario, seed: u64) -> Result<Option<Outcome>, Error> {
        let (config, plan) = (self.config(scenario), || scenario.plan(seed));
        let max_steps = if self.output.trace { LONG_RUN } else { config.max_steps };
        let outcome = quietly(true, || RunConfig { max_steps, ..config }.warm_up(plan))?;
        if self.output.trace && outcome.as_ref().is_some_and(|it| it.steps >= LONG_RUN) {
            tracing::info!("seed {seed} first runs once to fill the nodes' statics");
            return RunConfig { traced: true, ..config }.warm_up(plan);
        }
        Ok(outcome)
    }

    pub(crate) fn interrupted(&self) -> bool {
        self.interrupt.is_some_and(|flag| flag.load(Relaxed))
    }

    /// One thread's share of the summary, and the seed that it abandoned, if any.
    fn work(
        &self,
        scenario: &Scenario,
        shared: &Shared,
        mut summary: Summary,
    ) -> Result<(Summary, Option<u64>), Error> {
        let aim_counters = Vec::from_iter(scenario.aim_counters());
        while !self.interrupted()
            && let Some(seed) = shared.take()
        {
            let outcome = self.run_seed(scenario, seed, shared.slice);
            (self.progress)();
            let (outcome, unwritten) = outcome?;
            unwritten.into_iter().for_each(|error| _ = shared.kept.unwritten.set(error));
            if outcome.ending == Ending::Interrupted && outcome.violations.is_empty() {
                summary.note_if_abandoned(seed, &outcome);
                return Ok((summary, Some(seed)));
            }
            if self.fail_fast && !outcome.violations.is_empty() {
                shared.halt.store(true, Relaxed);
            }
            summary.add(seed, &outcome);
            for (fault, name) in &aim_counters {
                let injections =
                    outcome.injections.iter().filter(|injection| injection.fault == *fault);
                *coverage::entry(&mut summary.counters, name) += injections.count() as u64;
            }
            if self.seeds.count() == 1 && outcome.violations.is_empty() {
                _ = shared.kept.only_outcome.set(outcome);
            }
        }
        Ok((summary, None))
    }

    fn run_seed(
        &self,
        scenario: &Scenario,
        seed: u64,
        slice: Seeds,
    ) -> Result<(Outcome, Option<Error>), Error> {
        let (config, plan) = (self.config(scenario), scenario.plan(seed));
        let mut ran = self.run_plan(scenario, &plan, slice)?;
        if let Some(plan) = busy::with_fewer_requests((scenario, config), &plan, &ran.0) {
            if self.output.trace {
                tracing::info!("that history is too hard to decide, so fewer requests follow");
            }
            ran = self.run_plan(scenario, &plan, slice)?;
            ran.0.counters.insert(busy::FEWER_REQUESTS, 1);
        }
        Ok(ran)
    }

    fn run_plan(
        &self,
        scenario: &Scenario,
        plan: &Plan,
        slice: Seeds,
    ) -> Result<(Outcome, Option<Error>), Error> {
        let config = self.config(scenario);
        let mut output = self.output.clone();
        if let Some(folder) = output.logs.as_mut().filter(|_| self.seeds.count() > 1) {
            folder.push(plan.seed.to_string());
        }
        let sampled = match self.twice {
            true => Some(Transcript::whole()),
            false => Transcript::sample(plan.seed - self.seeds.start()),
        };
        // A shard checks its own first seed too, but does not count it, so that shards add up.
        let counts = sampled.is_some();
        let first = sampled.or_else(|| (plan.seed == slice.start()).then(Transcript::bounded));
        let Some(mut first) = first.filter(|_| !config.excludes_determinism()) else {
            return output.run(config, plan, None);
        };
        let (mut outcome, unwritten) = output.run(config, plan, Some(&mut first))?;
        if let Some(difference) = config.rerun_and_compare(plan, (&outcome, &first)) {
            config.fail_determinism(&mut outcome, difference);
        }
        // The second run may have been abandoned, and then nothing was compared.
        if self.interrupted() {
            outcome.ending = Ending::Interrupted;
        }
        outcome.exercised.extend(counts.then_some((DETERMINISM, 1)));
        Ok((outcome, unwritten))
    }
}

impl Output {
    /// Runs a plan with what this asks for attached. Its outcome stands even if its logs cannot be
    /// written, and comes with the reason.
    pub(crate) fn run(
        &self,
        config: RunConfig<'_>,
        plan: &Plan,
        transcript: Option<&mut Transcript>,
    ) -> Result<(Outcome, Option<Error>), Error> {
        let config = RunConfig { traced: self.trace, logged: self.logs.is_some(), ..config };
        if config.logged && !config.protocol.writes_logs {
            let Catalog { protocol, subject, .. } = config.protocol.catalog;
            return Err(Error::Input(format!("{protocol} ({subject}) writes no logs")));
        }
        if self.trace {
            tracing::info!("seed {}: {} nodes, {:?}", plan.seed, plan.nodes, plan.settings);
        }
        // Under isolation, a hash map that a logger builds changes the keys of all later ones.
        let logs_apart = config.logged && config.protocol.isolate.is_some();
        let judged = RunConfig { logged: config.logged && !logs_apart, ..config };
        let mut outcome = judged.run_with(plan, transcript.map(AnyObserver::Transcript));
        if logs_apart {
            let logged = quietly(true, || config.run(plan));
            if logged.digest != outcome.digest {
                let why = "the logs are of another run than the one that was judged, since logging \
                           builds a hash map, perhaps in `describe`";
                outcome.warnings.push(why.to_owned());
                outcome.counters.insert("logs-of-another-run", 1);
            }
            outcome.logs = logged.logs;
        }
        let write = |(folder, logs): (&PathBuf, Result<_, _>)| {
            emit::write(
                folder,
                &logs.map_err(|why| Error::Input(format!("seed {}: {why}", plan.seed)))?,
            )
        };
        let written = self.logs.as_ref().zip(outcome.logs.take()).map(write);
        Ok((outcome, written.and_then(Result::err)))
    }
}

struct Shared {
    slice: Seeds,
    deadline: Option<Instant>,
    next: AtomicU64,
    halt: AtomicBool,
    kept: SweepExtras,
}

/// What a sweep keeps beside its summary.
#[derive(Default)]
struct SweepExtras {
    /// Why some logs could not be written.
    unwritten: OnceLock<Error>,
    /// That of a sweep's only seed, if nothing failed in it.
    only_outcome: OnceLock<Outcome>,
}

impl Shared {
    /// The next seed. The first runs however short the time, so that a pass is never of nothing.
    fn take(&self) -> Option<u64> {
        let late = self.deadline.is_some_and(|deadline| now() >= deadline);
        let open = |seed| seed < self.slice.end() && (!late || seed == self.slice.start());
        let claim = |seed| (open(seed) && !self.halt.load(Relaxed)).then(|| seed + 1);
        self.next.fetch_update(Relaxed, Relaxed, claim).ok()
    }
}

#[expect(clippy::disallowed_methods, reason = "it decides how many seeds run, not how any does")]
fn now() -> Instant {
    Instant::now()
}
