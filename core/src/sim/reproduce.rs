//! Runs a repro file.

use super::repro::shrink::FailingRun;
use super::repro::story::{Narration, Narrator};
use super::repro::{Repro, shift};
use crate::check::{DETERMINISM, covers};
use crate::report::coverage;
use crate::run::Watched;
use crate::sim::determinism;
use crate::sim::observer::recording;
use crate::sim::plan::validity;
use crate::sim::run_config::quietly;
use crate::sim::{Document, Job, Output, ReproComparison, RunConfig, Seeds, Summary, Until};
use crate::{Error, repro_file};

/// How to run a repro file.
#[derive(Clone, Debug, Default)]
pub struct Reproduce {
    /// Leaves out the planted bug that the file names.
    pub without_bug: bool,
    /// As in [`Sweep::expect`](crate::sim::Sweep::expect).
    pub expect: Vec<String>,
    /// What else to keep of the run.
    pub output: Output,
}

impl Reproduce {
    pub(crate) fn run(&self, config: RunConfig<'_>, document: &Document) -> Result<Summary, Error> {
        let (&Self { without_bug, ref expect, ref output }, protocol) = (self, config.protocol);
        let repro = Repro::parse(document)?;
        let target = (&*repro.protocol, &*repro.subject, repro.bug.as_deref());
        let bug = repro_file::bug(document, protocol, target, without_bug)?;
        let settings = repro_file::settings(document, protocol)?;
        let plan = repro.plan(settings).map_err(|mistake| document.blame(mistake))?;
        let (recorded, rule) = (&repro.failure, repro.failure.rule());
        let in_file = |why: String| document.file_error(why);
        validity::check(protocol, &plan).map_err(|mistake| document.blame(mistake))?;
        let seeds = Seeds::one(recorded.found_by_seed).map_err(in_file)?;
        let job =
            Job::new(protocol, bug, expect, seeds).map_err(|error| in_file(error.to_string()))?;
        let job = Job { scenario: document.path.clone(), keep_going: recorded.keep_going, ..job };
        let excluded = &repro_file::excluded(protocol, &repro.exclude);

        // A check that is newer than the file may fail first.
        let until = Until::Rule(rule);
        let purpose = Some(Watched::Repro);
        let config = RunConfig { bug, until, excluded, expected: expect, purpose, ..config };
        quietly(true, || config.warm_up(|| plan.clone()))?;
        let (first, difference) = quietly(true, || config.twice(&plan));
        let compared = !config.excludes_determinism();
        let is_expected = |rule| expect.iter().any(|name| covers(name, rule));
        let fails_anyway = difference.is_some() && compared && !is_expected(DETERMINISM);
        let fails = first.violations.iter().chain(&first.expected).any(|found| found.is(rule));
        let (tried, near) = match !fails && !is_expected(rule) && !fails_anyway {
            true => quietly(true, || shift::search(config, rule, &plan)),
            false => (0, None),
        };
        let same_run = fails && first.digest == recorded.digest;
        let property = recorded.property.clone();
        let replay = ReproComparison { property, same_run, tried, shifted: near.is_some() };

        let FailingRun { plan, outcome: earlier } =
            near.unwrap_or(FailingRun { plan, outcome: first });
        let (mut outcome, unwritten) = quietly(!output.trace, || output.run(config, &plan, None))?;
        // A failure that does not come again has still happened.
        let mut unrepeated = earlier.violations;
        unrepeated.retain(|found| outcome.violation(&found.rule).is_none());
        let difference =
            difference.or(unrepeated.first().map(|it| determinism::unrepeated(&it.rule)));
        outcome.violations.extend(unrepeated);
        outcome.exercised.extend(compared.then_some((DETERMINISM, 1)));
        if let Some(difference) = difference.filter(|_| compared) {
            config.fail_determinism(&mut outcome, difference);
        }
        let mut summary =
            Summary { replay: Some(replay), ran: vec![seeds], ..Summary::new(job, protocol) };
        for name in excluded {
            coverage::exclude(&mut summary.properties, name, "the repro excludes it");
        }
        summary.add(recorded.found_by_seed, &outcome);
        summary.conclude();
        tiny_sort::stable::sort_by_key(&mut summary.failures, |failure| {
            !covers(rule, &failure.rule)
        });

        let (title, narrator) = (summary.title(), Narrator::new(protocol, &plan, output.story));
        let record =
            |rule: Option<&str>| recording::record(config, &plan, (&outcome, rule), title.clone());
        // Runs that differ have no one story.
        if !summary.failures.iter().any(|failure| failure.rule == DETERMINISM) {
            for failure in &mut summary.failures {
                let run = record(Some(&failure.rule));
                if !determinism::recurred(&run, &failure.rule) {
                    continue;
                }
                failure.story = vec![format!("With {}.", plan.size())];
                failure.story.extend(narrator.failure(&run));
                failure.repro = Some(document.path.clone());
                failure.note_without_bug(quietly(true, || {
                    config.fails_without_bug(&plan, &failure.rule)
                }));
                summary.runs.push(run);
            }
        }
        if summary.failures.is_empty() && (output.record || output.story == Narration::All) {
            summary.runs.push(record(None));
            if output.story == Narration::All {
                summary.story = narrator.whole_run(summary.runs.first(), &outcome);
            }
        }
        summary.errors.extend(unwritten.as_ref().map(Error::to_string));
        Ok(summary)
    }
}
