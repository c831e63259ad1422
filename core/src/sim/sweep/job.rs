//! Sweeps seeds, and says what job that was.

use std::fs::File;

use super::{SweepExtras, quietly};
use crate::Error;
use crate::definition::Definition;
use crate::digest::hash_of_file;
use crate::report::coverage;
use crate::sim::{Job, RunConfig, Scenario, Seeds, Stop, Summary, Sweep};

impl Sweep<'_> {
    pub(crate) fn run(&self, config: RunConfig<'_>) -> Result<Summary, Error> {
        let protocol = config.protocol;
        let scenario = Scenario::new(config, self.scenario.clone(), self.nodes)?;
        let program = protocol.program.as_ref().map(|(_, hash)| format!("+{hash}"));
        let build = self.shard.map(|_| hash_of_executable()).transpose()?;
        let job = Job {
            build: build.map(|build| build + &program.unwrap_or_default()),
            scenario: self.scenario.path.clone(),
            scenario_digest: scenario.digest(),
            nodes: scenario.nodes(),
            narrowed: scenario.is_narrowed(),
            keep_going: self.keep_going,
            shrink: self.shrink,
            twice: self.twice,
            ..Job::new(protocol, self.bug, &self.expect, self.seeds)?
        };
        let mut summary = Summary::new(job, protocol);
        (summary.shard, summary.round) = (self.shard, scenario.measured_round());
        for name in &scenario.excluded {
            coverage::exclude(&mut summary.properties, name, "the scenario excludes it");
        }
        let SweepExtras { unwritten, only_outcome } = self.run_seeds(&scenario, &mut summary)?;
        summary.errors.extend(unwritten.get().map(Error::to_string));
        summary.conclude();

        quietly(true, || {
            self.explain(&scenario, &mut summary);
            if let Some(outcome) = only_outcome.get() {
                self.tell_only_seed(&scenario, outcome, &mut summary);
            }
        });
        // Shrinking that was cut short is not what the whole job would have given.
        if self.interrupted() && !summary.failures.is_empty() {
            summary.stopped = Some(Stop::Interrupted);
        }
        Ok(summary)
    }
}

impl Job {
    pub(in crate::sim) fn new(
        protocol: &Definition,
        bug: Option<&str>,
        expect: &[String],
        range: Seeds,
    ) -> Result<Self, Error> {
        let catalog = &protocol.catalog;
        let known = |name: &String| protocol.properties.find(name).map(str::to_owned);
        catalog.check_bug(bug)?;
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            build: None,
            protocol: catalog.protocol.to_owned(),
            subject: catalog.subject.to_owned(),
            program: protocol.program.as_ref().map(|(path, _)| path.clone()),
            bug: bug.map(str::to_owned),
            expect: expect.iter().map(known).collect::<Result<_, _>>().map_err(Error::Input)?,
            scenario: String::new(),
            scenario_digest: Default::default(),
            nodes: None,
            narrowed: false,
            range,
            keep_going: false,
            shrink: false,
            twice: false,
        })
    }
}

/// No version or source hash of ours could tell the builds of a user's nodes apart.
fn hash_of_executable() -> Result<String, Error> {
    // This is the file that runs, even after another has been installed over it.
    let path = match cfg!(target_os = "linux") {
        true => Ok("/proc/self/exe".into()),
        false => std::env::current_exe(),
    };
    path.and_then(File::open).and_then(hash_of_file).map_err(|error| {
        Error::Input(format!("a shard reads its own executable to name its build: {error}"))
    })
}
