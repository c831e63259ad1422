//! A protocol's jobs: the one place where its definition meets the three drivers.

use crate::Error;
use crate::definition::{Catalog, Definition};
use crate::document::Document;
use crate::explore::{Explored, ScenarioOptions, Search, Searcher};
use crate::logs::{Format, LineId, RecordError};
use crate::report::coverage::Coverages;
use crate::sim::{Reproduce, RunConfig, Scenario, Seeds, Simulator, Summary, Sweep};
use crate::validate::{Recording, Validated, Validation, Validator};

/// How many seeds look for a `sometimes` that happens in no state of a search.
const SEEDS_AFTER_SEARCH: u64 = 300;

type NewValidator = Box<dyn Fn(&Definition) -> Box<dyn Validator + '_> + Sync>;

/// A protocol that is ready to run, whatever the types of its nodes.
///
/// A [`Simulation`](crate::sim::Simulation) defines one, and has its methods too.
pub struct Protocol {
    pub(crate) definition: Definition,
    pub(crate) simulator: Simulator,
    pub(crate) searcher: Option<Searcher>,
    pub(crate) validator: Option<NewValidator>,
}

impl Protocol {
    /// The names of the protocol and its parts.
    pub fn catalog(&self) -> &Catalog {
        &self.definition.catalog
    }

    /// Runs seeds, and turns the lowest that fails each rule into a story and a repro.
    pub fn sweep(&self, sweep: &Sweep<'_>) -> Result<Summary, Error> {
        sweep.run(self.config())
    }

    /// Runs a repro file that a sweep wrote. If its rule no longer fails, tries the same faults
    /// under nearby timings and seeds, and reports the first such run in which it does.
    pub fn reproduce(&self, repro: &Document, options: &Reproduce) -> Result<Summary, Error> {
        options.run(self.config(), repro)
    }

    /// Whether a search would take the protocol on.
    pub fn is_explorable(&self) -> bool {
        self.searcher().is_ok()
    }

    /// Searches every order of events, until a property fails.
    pub fn search(&self, search: &Search) -> Result<Explored, Error> {
        let searcher = self.searcher()?;
        let scenario = Scenario::parse(self.config(), search.scenario.clone(), search.nodes)?;
        let fixed = ScenarioOptions {
            nodes: scenario.nodes(),
            settings: scenario.settings().cloned(),
            has_faults: scenario.has_faults(),
            excluded: scenario.excluded,
        };
        (searcher.search)(&self.definition, fixed, search, &|search| {
            self.coverage_of_short_sweep(search)
        })
    }

    /// Runs a repro file that a search wrote. If its path no longer fails, searches again with the
    /// file's settings and bounds.
    pub fn reproduce_path(&self, repro: &Document, options: &Reproduce) -> Result<Explored, Error> {
        let Reproduce { without_bug, expect, output } = options;
        let searcher = self.searcher()?;
        if output.logs.is_some() {
            return Err(repro.file_error("its steps have no times, so it gives no logs"));
        }
        (searcher.reproduce)(&self.definition, repro, *without_bug, expect, &|it| {
            self.coverage_of_short_sweep(it)
        })
    }

    /// Validates the logs of real nodes, under the protocol's properties.
    pub fn validate_logs(&self, validation: &Validation) -> Result<Validated, Error> {
        let (format, mut validator) = self.validator()?;
        let mut validated = validation.run(format, &mut *validator)?;
        if let Some(kinds) = validated.coverage.as_mut().filter(|_| validation.coverage) {
            (self.searcher()?.missed_kinds)(&self.definition, validated.participants, kinds)?;
        }
        Ok(validated)
    }

    /// Validates records that are in memory: each the JSON after the marker, with its line.
    pub fn validate_records<'a>(
        &self,
        records: impl IntoIterator<Item = (LineId, &'a str)>,
        participants: Option<usize>,
    ) -> Result<Validated, Error> {
        let (format, mut validator) = self.validator()?;
        let mut records = records.into_iter().peekable();
        records.peek().ok_or_else(|| Error::Input("there is no record".to_owned()))?;
        for (line, record) in records {
            validator.read(record, line).map_err(|error| match error {
                RecordError::Malformed(_, why) => Error::Input(format!("{line:?}: {why}")),
                RecordError::Limit(why) => Error::Limit(format!("{line:?}: {why}")),
            })?;
        }
        Ok(validator.replay(participants, &mut Recording::default()).conclude(format.protocol))
    }

    pub(crate) fn config(&self) -> RunConfig<'_> {
        RunConfig::new(&self.definition, self.simulator)
    }

    fn searcher(&self) -> Result<&Searcher, Error> {
        let why = match (&self.definition.isolate, self.definition.not_explorable, &self.searcher) {
            (Some(_), ..) => "its nodes ask the system for the time or for entropy",
            (_, Some(why), _) => why,
            (.., Some(searcher)) => return Ok(searcher),
            _ => {
                "its definition does not call `explorable`, which needs a node with `Clone`, `Eq` \
                  and `Hash`"
            }
        };
        Err(self.definition.cannot_explore(why))
    }

    /// What a short sweep exercises. It has what a search may lack: crashes, other sizes, other
    /// settings and more requests.
    fn coverage_of_short_sweep(&self, &Search { bug, jobs, interrupt, .. }: &Search) -> Coverages {
        let seeds = Sweep::new(Seeds::new(0, SEEDS_AFTER_SEARCH).expect("the range is not empty"));
        let swept = self.sweep(&Sweep { bug, jobs, interrupt, shrink: false, ..seeds });
        swept.map(|swept| swept.properties).unwrap_or_default()
    }

    fn validator(&self) -> Result<(Format, Box<dyn Validator + '_>), Error> {
        let Catalog { protocol, log_format, .. } = self.catalog();
        let logs = log_format.zip(self.validator.as_ref().map(|new| new(&self.definition)));
        logs.ok_or_else(|| Error::Input(format!("{protocol} has no log format")))
    }
}
