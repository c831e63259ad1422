//! The simulator's jobs, from a request to a report, for a protocol of any type.

use crate::Error;
use crate::run::Run;
use crate::sim::observer::recording;
use crate::sim::plan::validity;
use crate::sim::repro::shrink::{Case, shrink};
use crate::sim::repro::{Recorded, Repro, story};
use crate::sim::sweep::report::{Failure, Job, Replayed, Report, Stop};
use crate::sim::sweep::{DETERMINISM, Output, build, quietly};
use crate::sim::{Declaration, Document, Execution, Plan, Protocol, Scenario, Seeds, Sweep, Until};
use crate::text::{count, unknown};

/// What a sweep or a replay gives.
#[derive(Debug)]
pub struct Simulated {
    /// The report.
    pub report: Report,
    /// The run behind each failure's story, or the one run that [`Output::record`] asked for.
    pub runs: Vec<Run>,
    /// Why any log or repro file could not be written. The report stands all the same.
    pub errors: Vec<Error>,
}

/// How to replay a repro.
#[derive(Clone, Debug, Default)]
pub struct Replay {
    /// Leaves out the planted bug that the file names.
    pub without_bug: bool,
    /// What else to keep of the run.
    pub output: Output,
}

/// A [`Protocol`] with its types erased. Every protocol is one.
pub trait Simulator: Sync {
    /// What the protocol says of itself.
    fn declaration(&self) -> Declaration;

    /// Runs seeds, and turns the lowest that fails each property into a story and a repro.
    fn sweep(&self, sweep: &Sweep<'_>) -> Result<Simulated, Error>;

    /// Runs a repro.
    fn replay(&self, repro: &Document, replay: &Replay) -> Result<Simulated, Error>;
}

impl<P: Protocol> Simulator for P {
    fn declaration(&self) -> Declaration {
        self.declare()
    }

    fn sweep(&self, sweep: &Sweep<'_>) -> Result<Simulated, Error> {
        let scenario = Scenario::new(self, sweep.scenario.clone(), sweep.nodes)?;
        let job = Job {
            build: sweep.shard.map(|_| build::identity()).transpose()?,
            scenario: sweep.scenario.path.clone(),
            scenario_digest: scenario.digest(),
            nodes: scenario.nodes(),
            keep_going: sweep.keep_going,
            shrink: sweep.shrink,
            twice: sweep.twice,
            ..Job::new(&scenario.declaration, sweep.bug, sweep.seeds)?
        };
        let mut report = Report::new(job, &scenario.declaration);
        report.shard = sweep.shard;
        let errors = Vec::from_iter(sweep.run(&scenario, &mut report)?);
        report.conclude();

        let mut simulated = Simulated { report, runs: vec![], errors };
        quietly(true, || {
            for index in 0..simulated.report.failures.len() {
                explain(&scenario, sweep, &mut simulated, index);
            }
            let Simulated { report, runs, .. } = &mut simulated;
            if sweep.output.record
                && runs.is_empty()
                && sweep.seeds.count() == 1
                && report.seeds == 1
            {
                let plan = scenario.plan(sweep.seeds.start());
                let outcome = sweep.execution().run(self, &plan);
                runs.push(recording::record(
                    self,
                    &plan,
                    sweep.execution(),
                    (&outcome, None),
                    report.title(),
                ));
            }
        });
        // Shrinking that was cut short is not what the whole job would have given.
        if sweep.interrupted() && !simulated.report.failures.is_empty() {
            simulated.report.stopped = Some(Stop::Interrupted);
        }
        Ok(simulated)
    }

    fn replay(&self, document: &Document, replay: &Replay) -> Result<Simulated, Error> {
        let declaration = self.declare();
        let repro = Repro::<P::Settings>::parse(document, declaration.former_settings)?;
        let (plan, recorded) = (repro.plan(), &repro.failure);
        let in_file = |why: String| Error::Input(format!("{}: {why}", document.name));
        if (&*repro.protocol, &*repro.subject) != (declaration.protocol, declaration.subject) {
            return Err(in_file(format!(
                "it is a repro of {} ({})",
                repro.protocol, repro.subject
            )));
        }
        if replay.without_bug && repro.bug.is_none() {
            return Err(in_file("it has no planted bug to leave out".to_owned()));
        }
        validity::check(self, &plan).map_err(|mistake| document.blame(mistake))?;
        let bug = repro.bug.as_deref().filter(|_| !replay.without_bug);
        let seeds = Seeds::one(recorded.found_by_seed).map_err(in_file)?;
        let job = Job::new(&declaration, bug, seeds).map_err(|error| in_file(error.to_string()))?;
        let job = Job { scenario: document.path.clone(), keep_going: recorded.keep_going, ..job };

        let until =
            if job.keep_going { Until::Property(&recorded.property) } else { Until::Violation };
        let execution = Execution { bug, until, ..Execution::default() };
        let (outcome, unwritten) =
            quietly(!replay.output.trace, || replay.output.run(self, &plan, execution, None))?;
        let mut report = Report::new(job, &declaration);
        let same_run =
            outcome.digest == recorded.digest && outcome.violation(&recorded.property).is_some();
        report.replay = Some(Replayed { property: recorded.property.clone(), same_run });
        report.ran = vec![seeds];
        report.add(recorded.found_by_seed, &outcome);
        report.conclude();

        let title = report.title();
        let record = |property: Option<&str>| {
            recording::record(self, &plan, execution, (&outcome, property), title.clone())
        };
        let mut runs = vec![];
        for failure in &mut report.failures {
            let run = record(Some(&failure.property));
            failure.story =
                [vec![format!("With {}.", size(&plan))], story::tell(&plan, &run)].concat();
            failure.repro = Some(document.path.clone());
            runs.push(run);
        }
        if replay.output.record && runs.is_empty() {
            runs.push(record(None));
        }
        Ok(Simulated { report, runs, errors: Vec::from_iter(unwritten) })
    }
}

impl Job {
    fn new(declaration: &Declaration, bug: Option<&str>, range: Seeds) -> Result<Self, Error> {
        let Declaration { protocol, subject, bugs, .. } = declaration;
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
fn explain<P: Protocol>(
    scenario: &Scenario<P>,
    sweep: &Sweep,
    simulated: &mut Simulated,
    index: usize,
) {
    let Simulated { report: Report { job, failures, .. }, runs, errors } = simulated;
    let Failure { property, seed: Some(seed), message, repro, story, .. } = &mut failures[index]
    else {
        return;
    };
    if property == DETERMINISM {
        return;
    }
    let (protocol, plan) = (scenario.protocol, scenario.plan(*seed));
    let mut execution =
        Execution { bug: sweep.bug, until: Until::Property(property), ..Default::default() };
    let outcome = execution.run(protocol, &plan);
    let Some(violation) = outcome.violation(property) else {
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
        case =
            shrink(protocol, Execution { interrupt: sweep.interrupt, ..execution }, property, case);
        let (shrunk, fewer) = (size(&case.plan), case.outcome.steps);
        format!("Shrunk from {found} in {steps} steps to {shrunk} in {fewer}.")
    } else {
        format!("With {found}.")
    });
    let Case { mut plan, outcome } = case;
    plan.trim();
    let title = format!("{} ({}), seed {seed}: {}", job.protocol, job.subject, size(&plan));
    let run = recording::record(protocol, &plan, execution, (&outcome, Some(property)), title);
    story.extend(story::tell(&plan, &run));
    runs.push(run);

    let Some(folder) = &sweep.out else { return };
    let recorded = Recorded {
        property: property.clone(),
        message: outcome.violation(property).map(|found| found.message.clone()).unwrap_or_default(),
        found_by_seed: *seed,
        keep_going,
        digest: outcome.digest,
    };
    match Repro::new(job, plan, recorded).save(folder) {
        Ok(path) => *repro = Some(path.display().to_string()),
        Err(error) => errors.push(Error::Input(format!("no repro file was written: {error}"))),
    }
}
