//! Turns the failures of a sweep into stories and repro files.

use super::busy;
use crate::check::DETERMINISM;
use crate::run::{MAX_RECORDED_STEPS, Watched};
use crate::sim::observer::recording;
use crate::sim::repro::shrink::{FailingRun, shrink};
use crate::sim::repro::story::{Narration, Narrator};
use crate::sim::repro::{RecordedFailure, Repro};
use crate::sim::{
    Ending, Failure, Outcome, Plan, RunConfig, Scenario, Summary, Sweep, Until, determinism,
};

/// A failure that has come again, and has been shrunk.
struct Shrunk {
    case: FailingRun,
    /// Whether another failure comes before it.
    keep_going: bool,
    without_bug: bool,
    /// The first line of its story.
    opening: String,
}

impl Sweep<'_> {
    /// Runs each failure's seed again, shrinks it, tells its story and saves its repro.
    pub(crate) fn explain(&self, scenario: &Scenario, summary: &mut Summary) {
        let waived = summary.job.expect.contains(DETERMINISM)
            || self.config(scenario).excludes_determinism();
        let is_determinism = |failure: &Failure| failure.rule == DETERMINISM;
        let mut repeatable = !summary.failures.iter().any(is_determinism);
        let mut shrunk = vec![];
        for failure in summary.failures.clone() {
            let Some(seed) = failure.seed.filter(|_| repeatable) else { continue };
            let plan = busy::plan_that_ran((scenario, self.config(scenario)), summary, seed);
            match self.shrink(scenario, plan, &failure, waived) {
                Ok(case) => shrunk.push((failure.rule, case)),
                Err(None) => {}
                Err(_) if waived => {}
                Err(Some(message)) => {
                    let (property, rule) = (DETERMINISM.to_owned(), DETERMINISM.to_owned());
                    let seed = Some(seed);
                    let unrepeated =
                        Failure { property, rule, count: 1, seed, message, ..Failure::default() };
                    summary.failures.push(unrepeated);
                    summary.conclude();
                    repeatable = false;
                }
            }
        }
        for (rule, case) in shrunk.into_iter().filter(|_| repeatable) {
            self.record_and_save(scenario, &rule, case, summary);
        }
        for failure in &mut summary.failures {
            if failure.story.is_empty() && failure.seed.is_some() && !is_determinism(failure) {
                failure.story.extend(failure.message.lines().map(str::to_owned));
                let why = match self.interrupted() && repeatable {
                    true => "its run is long, and the sweep was interrupted",
                    false => "runs do not repeat",
                };
                failure.story.push(format!("It has no story or repro, since {why}."));
            }
        }
    }

    fn config_until<'a>(
        &'a self,
        scenario: &'a Scenario,
        rule: &'a str,
        keep_going: bool,
    ) -> RunConfig<'a> {
        let until = if keep_going { Until::Rule(rule) } else { Until::Violation };
        // After an interrupt, only a failure that is quick to run again is explained.
        RunConfig { until, grace_steps: MAX_RECORDED_STEPS, ..self.config(scenario) }
    }

    /// Shrinks a failure, or else says how its runs differ, unless one was interrupted. If
    /// determinism is `waived`, it need only fail again.
    fn shrink(
        &self,
        scenario: &Scenario,
        plan: Plan,
        Failure { rule, time, .. }: &Failure,
        waived: bool,
    ) -> Result<Shrunk, Option<String>> {
        let confirm = |config: RunConfig, plan: &_, time| {
            let (outcome, difference) = config.twice(plan);
            match (difference, outcome.violation(rule)) {
                _ if outcome.ending == Ending::Interrupted => Err(None),
                (Some(difference), _) if !waived => Err(Some(difference)),
                (_, Some(found)) if waived || found.time == time => Ok(outcome),
                _ => Err(Some(determinism::unrepeated(rule))),
            }
        };
        let outcome = confirm(self.config_until(scenario, rule, true), &plan, *time)?;
        // A failure that came first stays first as it shrinks, so that its repro shows nothing else.
        let step = outcome.violation(rule).and_then(|found| found.step);
        let keep_going = outcome.violations[0].step != step;
        // Shrinking may give the plan another seed, which would draw another run.
        let purpose = Some(Watched::Seed(plan.seed));
        let config = RunConfig { purpose, ..self.config_until(scenario, rule, keep_going) };
        let without_bug = config.fails_without_bug(&plan, rule);

        let (found, steps) = (plan.size(), outcome.steps);
        let mut case = FailingRun { plan, outcome };
        let opening = if self.shrink && !self.interrupted() {
            case = shrink(RunConfig { grace_steps: 0, ..config }, rule, case);
            confirm(config, &case.plan, case.outcome.violation(rule).and_then(|it| it.time))?;
            let (size, fewer) = (case.plan.size(), case.outcome.steps);
            let end = if self.interrupted() { ", until it was interrupted" } else { "" };
            format!("Shrunk from {found} in {steps} steps to {size} in {fewer}{end}.")
        } else {
            format!("With {found}.")
        };
        case.plan.trim();
        Ok(Shrunk { case, keep_going, without_bug, opening })
    }

    fn record_and_save(
        &self,
        scenario: &Scenario,
        rule: &str,
        shrunk: Shrunk,
        summary: &mut Summary,
    ) {
        let Shrunk { case: FailingRun { plan, outcome }, keep_going, without_bug, opening } =
            shrunk;
        let Some(failure) = summary.failures.iter_mut().find(|it| it.rule == rule) else { return };
        let (protocol, job, seed) =
            (scenario.config.protocol, &summary.job, failure.seed.unwrap_or(0));
        let title = format!("{} ({}), seed {seed}: {}", job.protocol, job.subject, plan.size());
        let purpose = Some(Watched::Seed(seed));
        let config = RunConfig { purpose, ..self.config_until(scenario, rule, keep_going) };
        let run = recording::record(config, &plan, (&outcome, Some(rule)), title);
        if !determinism::recurred(&run, rule) {
            return;
        }
        failure.story = vec![opening];
        failure.story.extend(Narrator::new(protocol, &plan, self.output.story).failure(&run));
        failure.note_without_bug(without_bug);
        summary.runs.push(run);

        let Some(folder) = &self.out else { return };
        let recorded = RecordedFailure {
            property: failure.property.clone(),
            rule: Some(rule.to_owned()).filter(|rule| *rule != failure.property),
            message: outcome.violation(rule).map(|found| found.message.clone()).unwrap_or_default(),
            found_by_seed: seed,
            keep_going,
            digest: outcome.digest,
        };
        let settings = plan.settings.clone();
        match Repro::new(job, plan, &scenario.excluded, recorded).save(folder, &settings) {
            Ok(path) => failure.repro = Some(path.display().to_string()),
            Err(error) => summary.errors.push(format!("no repro file was written: {error}")),
        }
    }

    /// Tells and records the run of a sweep's only seed, in which nothing failed.
    pub(crate) fn tell_only_seed(
        &self,
        scenario: &Scenario,
        outcome: &Outcome,
        summary: &mut Summary,
    ) {
        let (story, config) = (self.output.story, self.config(scenario));
        let (protocol, seed) = (config.protocol, self.seeds.start());
        let plan = busy::plan_that_ran((scenario, config), summary, seed);
        // A few lines are not worth recording a long run or a large cluster for.
        let is_small = outcome.steps <= MAX_RECORDED_STEPS.min(1_000_000 / plan.nodes);
        let is_told = story == Narration::All || story == Narration::Brief && is_small;
        let run = (is_told || self.output.record)
            .then(|| recording::record(config, &plan, (outcome, None), summary.title()));
        if story != Narration::Failures {
            let told = run.as_ref().filter(|_| is_told);
            summary.story = Narrator::new(protocol, &plan, story).whole_run(told, outcome);
        }
        summary.runs.extend(run.filter(|_| self.output.record));
    }
}
