//! The jobs of the search, compiled for one type of node.

use super::{Explorable, Explored, Search, coverage, job, repro};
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
type Found = Result<Explored, Error>;

/// Lets code that knows nothing of a node's traits run the jobs that need them.
pub(crate) struct Searcher {
    pub(crate) search: fn(&Definition, ScenarioOptions, &Search, SweepCoverage) -> Found,
    pub(crate) reproduce: fn(&Definition, &Document, bool, &[String], SweepCoverage) -> Found,
    /// Adds the kinds of transition that a search finds and that a run of so many nodes lacks.
    pub(crate) coverage: fn(&Definition, usize, &mut Kinds) -> Result<(), Error>,
}

impl Searcher {
    pub(crate) fn of<N: Explorable>() -> Self {
        Self {
            search: job::search::<N>,
            reproduce: repro::reproduce::<N>,
            coverage: coverage::add_missed::<N>,
        }
    }

    /// A protocol's searcher, unless it has none or must not be searched.
    pub(crate) fn require<'a>(
        own: Option<&'a Self>,
        protocol: &Definition,
    ) -> Result<&'a Self, Error> {
        let why = match (&protocol.isolate, protocol.not_explorable, own) {
            (Some(_), ..) => "its nodes ask the system for the time or for entropy",
            (_, Some(why), _) => why,
            (.., Some(own)) => return Ok(own),
            _ => {
                "its definition does not call `explorable`, which needs a node with `Clone`, `Eq` \
                  and `Hash`"
            }
        };
        Err(protocol.cannot_explore(why))
    }
}

impl Definition {
    pub(super) fn cannot_explore(&self, why: &str) -> Error {
        Error::Input(format!("{} cannot be explored: {why}", self.catalog.protocol))
    }
}
