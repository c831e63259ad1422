//! The simulator's two jobs: a sweep of seeds, and the run of a repro file.

use crate::check::covers;
use crate::report::coverage;
use crate::run::Run;
use crate::sim::observer::recording;
use crate::sim::plan::validity;
use crate::sim::repro::shrink::{Case, shrink};
use crate::sim::repro::{Recorded, Repro, story};
use crate::sim::sweep::summary::{Failure, Job, Reproduced, Stop, Summary};
use crate::sim::sweep::{DETERMINISM, Output, build, quietly};
use crate::sim::{Catalog, Document, Execution, Plan, Scenario, Seeds, Simulation, Sweep, Until};
use crate::text::{count, unknown};
use crate::{Error, Networked};

/// What a sweep or a repro gives.
#[derive(Debug)]
pub struct Simulated {
    /// What the runs add up to.
    pub summary: Summary,
    /// The run behind each failure's story, or the one run that [`Output::record`] asked for.
    pub runs: Vec<Run>,
    /// Why any log or repro file could not be written. The summary stands all the same.
    pub errors: Vec<Error>,
}

/// How to run a repro file.
#[derive(Clone, Debug, Default)]
pub struct Reproduce {
    /// Leaves out the planted bug that the file names.
    pub without_bug: bool,
    /// As in [`Sweep::expect`].
    pub expect: Vec<String>,
    /// What else to keep of the run.
    pub output: Output,
}

impl<M: Networked> Simulation<M> {
    /// Runs seeds, and turns the lowest that fails each rule into a story and a repro.
    pub fn sweep(&self, sweep: &Sweep<'_>) -> Result<Simulated, Error> {
        let scenario = Scenario::new(self, sweep.scenario.clone(), sweep.nodes)?;
        let job = Job {
            build: sweep.shard.map(|_| build::identity()).transpose()?,
            scenario: sweep.scenario.path.clone(),
            scenario_digest: scenario.digest(),
            nodes: scenario.nodes(),
            keep_going: sweep.keep_going,
            shrink: sweep.shrink,
            twice: sweep.twice,
            ..Job::new(self, sweep.bug, &sweep.expect, sweep.seeds)?
        };
        let mut summary = Summary::new(job, self);
        summary.shard = sweep.shard;
        for name in &scenario.excluded {
            coverage::exclude(&mut summary.properties, name, "the scenario excludes it");
        }
        let errors = Vec::from_iter(sweep.run(&scenario, &mut summary)?);
        summary.conclude();

        let mut simulated = Simulated { summary, runs: vec![], errors };
        quietly(true, || {
            for index in 0..simulated.summary.failures.len() {
                explain(&scenario, sweep, &mut simulated, index);
            }
            let Simulated { summary, runs, .. } = &mut simulated;
            if sweep.output.record
                && runs.is_empty()
                && sweep.seeds.count() == 1
                && summary.seeds == 1
            {
                let plan = scenario.plan(sweep.seeds.start());
                let outcome = sweep.execution(&scenario).run(self, &plan);
                runs.push(recording::record(
                    self,
                    &plan,
                    sweep.execution(&scenario),
                    (&outcome, None),
                    summary.title(),
                ));
            }
        });
        // Shrinking that was cut short is not what the whole job would have given.
        if sweep.interrupted() && !simulated.summary.failures.is_empty() {
            simulated.summary.stopped = Some(Stop::Interrupted);
        }
        Ok(simulated)
    }

    /// Runs a repro file.
    pub fn reproduce(&self, document: &Document, options: &Reproduce) -> Result<Simulated, Error> {
        let Reproduce { without_bug, ref expect, ref output } = *options;
        let (repro, catalog) =
            (Repro::<M::Settings>::parse(document, self.former_settings)?, &self.catalog);
        let plan = repro.plan().map_err(|mistake| document.blame(mistake))?;
        let recorded = &repro.failure;
        let in_file = |why: String| Error::Input(format!("{}: {why}", document.name));
        if (&*repro.protocol, &*repro.subject) != (catalog.protocol, catalog.subject) {
            return Err(in_file(format!(
                "it is a repro of {} ({})",
                repro.protocol, repro.subject
            )));
        }
        if without_bug && repro.bug.is_none() {
            return Err(in_file("it has no planted bug to leave out".to_owned()));
        }
        validity::check(self, &plan).map_err(|mistake| document.blame(mistake))?;
        let bug = repro.bug.as_deref().filter(|_| !without_bug);
        let seeds = Seeds::one(recorded.found_by_seed).map_err(in_file)?;
        let job = Job::new(self, bug, expect, seeds).map_err(|error| in_file(error.to_string()))?;
        let job = Job { scenario: document.path.clone(), keep_going: recorded.keep_going, ..job };

        // A check that is newer than the file may fail first.
        let until = Until::Rule(recorded.rule());
        let execution = Execution { bug, until, expected: expect, ..Execution::default() };
        quietly(true, || execution.prepare(self, || plan.clone()))?;
        let (outcome, unwritten) =
            quietly(!output.trace, || output.run(self, &plan, execution, None))?;
        let mut summary = Summary::new(job, self);
        let same_run =
            outcome.digest == recorded.digest && outcome.violation(recorded.rule()).is_some();
        summary.replay = Some(Reproduced { property: recorded.property.clone(), same_run });
        summary.ran = vec![seeds];
        summary.add(recorded.found_by_seed, &outcome);
        summary.conclude();
        summary.failures.sort_by_key(|failure| !covers(recorded.rule(), &failure.rule));

        let title = summary.title();
        let record = |rule: Option<&str>| {
            recording::record(self, &plan, execution, (&outcome, rule), title.clone())
        };
        let mut runs = vec![];
        for failure in &mut summary.failures {
            let run = record(Some(&failure.rule));
            failure.story =
                [vec![format!("With {}.", size(&plan))], story::tell(&plan, &run)].concat();
            failure.repro = Some(document.path.clone());
            runs.push(run);
        }
        if output.record && runs.is_empty() {
            runs.push(record(None));
        }
        Ok(Simulated { summary, runs, errors: Vec::from_iter(unwritten) })
    }
}

impl Job {
    fn new<M: Networked>(
        simulation: &Simulation<M>,
        bug: Option<&str>,
        expect: &[String],
        range: Seeds,
    ) -> Result<Self, Error> {
        let Catalog { protocol, subject, bugs, .. } = &simulation.catalog;
        let known = |name: &String| simulation.properties.find(name).map(str::to_owned);
        if let Some(bug) = bug.filter(|bug| !bugs.contains(bug)) {
            return Err(Error::Input(format!(
                "{protocol} ({subject}): {}",
                unknown("bug", bug, bugs)
            )));
        }
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            build: None,
            protocol: (*protocol).to_owned(),
            subject: (*subject).to_owned(),
            bug: bug.map(str::to_owned),
            expect: expect.iter().map(known).collect::<Result<_, _>>().map_err(Error::Input)?,
            scenario: String::new(),
            scenario_digest: Default::default(),
            nodes: None,
            range,
            keep_going: false,
            shrink: false,
            twice: false,
        })
    }
}

fn size<S>(plan: &Plan<S>) -> String {
    format!("{} and {}", count(plan.nodes, "node"), count(plan.faults.len(), "fault"))
}

/// Runs a failure's seed again, shrinks it, tells its story and saves its repro.
fn explain<M: Networked>(
    scenario: &Scenario<M>,
    sweep: &Sweep,
    simulated: &mut Simulated,
    index: usize,
) {
    let Simulated { summary: Summary { job, failures, .. }, runs, errors } = simulated;
    let Failure { property, rule, seed: Some(seed), message, repro, story, .. } =
        &mut failures[index]
    else {
        return;
    };
    if rule == DETERMINISM {
        return;
    }
    let (protocol, plan) = (scenario.protocol, scenario.plan(*seed));
    let mut execution =
        Execution { until: Until::Rule(rule), interrupt: None, ..sweep.execution(scenario) };
    let outcome = execution.run(protocol, &plan);
    let Some(violation) = outcome.violation(rule) else {
        story.extend(message.lines().map(str::to_owned));
        story.push("It did not fail when run again, so the node is not deterministic.".to_owned());
        return;
    };
    // A failure that came first stays first as it shrinks, so that its repro shows nothing else.
    let keep_going = outcome.violations[0].step != violation.step;
    if !keep_going {
        execution.until = Until::Violation;
    }

    let (found, steps) = (size(&plan), outcome.steps);
    let mut case = Case { plan, outcome };
    story.push(if sweep.shrink && !sweep.interrupted() {
        case = shrink(protocol, Execution { interrupt: sweep.interrupt, ..execution }, rule, case);
        let (shrunk, fewer) = (size(&case.plan), case.outcome.steps);
        format!("Shrunk from {found} in {steps} steps to {shrunk} in {fewer}.")
    } else {
        format!("With {found}.")
    });
    let Case { mut plan, outcome } = case;
    plan.trim();
    let title = format!("{} ({}), seed {seed}: {}", job.protocol, job.subject, size(&plan));
    let run = recording::record(protocol, &plan, execution, (&outcome, Some(rule)), title);
    story.extend(story::tell(&plan, &run));
    runs.push(run);

    let Some(folder) = &sweep.out else { return };
    let recorded = Recorded {
        property: property.clone(),
        rule: Some(rule.clone()).filter(|rule| rule != property),
        message: outcome.violation(rule).map(|found| found.message.clone()).unwrap_or_default(),
        found_by_seed: *seed,
        keep_going,
        digest: outcome.digest,
    };
    match Repro::new(job, plan, recorded).save(folder) {
        Ok(path) => *repro = Some(path.display().to_string()),
        Err(error) => errors.push(Error::Input(format!("no repro file was written: {error}"))),
    }
}
