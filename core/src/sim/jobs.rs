//! Sweeps seeds, and says what job that was.

use crate::report::coverage;
use crate::run::Run;
use crate::sim::sweep::{SweepExtras, build, quietly};
use crate::sim::{Catalog, Job, Scenario, Seeds, Simulation, Stop, Summary, Sweep};
use crate::{Error, Networked};

/// What a sweep or a repro gives.
#[derive(Debug)]
pub struct Simulated {
    /// What the runs add up to.
    pub summary: Summary,
    /// The run behind each failure's story, or the one run that [`Output::record`](super::Output::record) asked for.
    pub runs: Vec<Run>,
    /// Why any log or repro file could not be written. The summary stands all the same.
    pub errors: Vec<Error>,
}

impl<M: Networked> Simulation<M> {
    /// Runs seeds, and turns the lowest that fails each rule into a story and a repro.
    pub fn sweep(&self, sweep: &Sweep<'_>) -> Result<Simulated, Error> {
        let scenario = Scenario::new(self, sweep.scenario.clone(), sweep.nodes)?;
        let program = self.program.as_ref().map(|it| format!("+{:016x}", it.hash));
        let build = sweep.shard.map(|_| build::identity()).transpose()?;
        let job = Job {
            build: build.map(|build| build + &program.unwrap_or_default()),
            scenario: sweep.scenario.path.clone(),
            scenario_digest: scenario.digest(),
            nodes: scenario.nodes(),
            narrowed: scenario.is_narrowed(),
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
        let SweepExtras { unwritten, only_outcome } = sweep.run(&scenario, &mut summary)?;
        let errors = Vec::from_iter(unwritten.into_inner());
        summary.conclude();

        let mut simulated = Simulated { summary, runs: vec![], errors };
        quietly(true, || {
            sweep.explain(&scenario, &mut simulated);
            if let Some(outcome) = only_outcome.get() {
                sweep.tell_only_seed(&scenario, outcome, &mut simulated);
            }
        });
        // Shrinking that was cut short is not what the whole job would have given.
        if sweep.interrupted() && !simulated.summary.failures.is_empty() {
            simulated.summary.stopped = Some(Stop::Interrupted);
        }
        Ok(simulated)
    }
}

impl Job {
    pub(super) fn new<M: Networked>(
        simulation: &Simulation<M>,
        bug: Option<&str>,
        expect: &[String],
        range: Seeds,
    ) -> Result<Self, Error> {
        let Catalog { protocol, subject, .. } = &simulation.catalog;
        let known = |name: &String| simulation.properties.find(name).map(str::to_owned);
        simulation.catalog.check_bug(bug)?;
        Ok(Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            build: None,
            protocol: (*protocol).to_owned(),
            subject: (*subject).to_owned(),
            program: simulation.program.as_ref().map(|program| program.path.clone()),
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
