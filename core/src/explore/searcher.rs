//! The jobs of the search, compiled for one type of node.

use super::{Explorable, Explored, Search, job, missed_kinds, repro};
use crate::Error;
use crate::definition::Definition;
use crate::document::Document;
use crate::report::coverage::Coverages;
use crate::report::kinds::Kinds;
use crate::settings::Settings;

/// What a search takes from a scenario.
pub(crate) struct ScenarioOptions {
    pub(crate) nodes: Option<usize>,
    pub(crate) settings: Option<Settings>,
    pub(crate) excluded: Vec<&'static str>,
    pub(crate) has_faults: bool,
}

/// Tells how often each property is exercised in runs outside a search's scope.
pub(super) type SweepCoverage<'a> = &'a dyn Fn(&Search) -> Coverages;
type SearchResult = Result<Explored, Error>;

/// Lets code that knows nothing of a node's traits run the jobs that need them.
pub(crate) struct Searcher {
    pub(crate) search: fn(&Definition, ScenarioOptions, &Search, SweepCoverage) -> SearchResult,
    pub(crate) reproduce:
        fn(&Definition, &Document, bool, &[String], SweepCoverage) -> SearchResult,
    /// Adds the kinds of transition that a search finds and that a run of so many nodes lacks.
    pub(crate) missed_kinds: fn(&Definition, usize, &mut Kinds) -> Result<(), Error>,
}

impl Searcher {
    pub(crate) fn of<N: Explorable>() -> Self {
        Self {
            search: job::search::<N>,
            reproduce: repro::reproduce::<N>,
            missed_kinds: missed_kinds::add_missed::<N>,
        }
    }
}

impl Definition {
    pub(crate) fn cannot_explore(&self, why: &str) -> Error {
        Error::Input(format!("{} cannot be explored: {why}", self.catalog.protocol))
    }
}
