//! The part of a protocol's definition that concerns the search, and the ways to start one.

use super::{Explorable, Explored, Search, coverage, job, repro};
use crate::document::Document;
use crate::protocol::Simulation;
use crate::report::Verdict;
use crate::report::kinds::Kinds;
use crate::sim::Reproduce;
use crate::{Cluster, Error, Networked, NodeId};

type Bound<M> = Box<dyn Fn(&M, NodeId) -> bool + Sync>;

/// What a protocol's definition says to the search.
pub(crate) struct Exploring<M: Networked> {
    /// The search for its type of node.
    jobs: Option<Jobs<M>>,
    /// Why it must not be searched, even if it can be.
    refusal: Option<&'static str>,
    pub(super) bounds: Vec<(&'static str, Bound<M>)>,
    pub(super) settings: fn(&mut M::Settings, usize),
}

/// Lets code that knows nothing of a node's traits run the jobs that need them.
struct Jobs<M: Networked> {
    search: fn(&Simulation<M>, &Search) -> Result<Explored, Error>,
    replay: fn(&Simulation<M>, &Document, &Reproduce) -> Result<Explored, Error>,
    coverage: fn(&Simulation<M>, usize, &mut Kinds) -> Result<(), Error>,
}

impl<M: Networked> Default for Exploring<M> {
    fn default() -> Self {
        Self { jobs: None, refusal: None, bounds: vec![], settings: |_, _| {} }
    }
}

impl<N: Explorable> Simulation<Cluster<N>> {
    /// Lets [`search`](Self::search) and the command line explore the protocol.
    pub fn explorable(mut self) -> Self {
        let jobs =
            Jobs { search: job::search, replay: repro::replay, coverage: coverage::add_missed };
        self.exploring.jobs = Some(jobs);
        self
    }

    /// Keeps a search to the states in which every node is `inside`, and makes the protocol
    /// [`explorable`](Self::explorable). Reports state the bound by its `name`: "terms up to 2".
    pub fn bound(
        mut self,
        name: &'static str,
        inside: impl Fn(&N) -> bool + Sync + 'static,
    ) -> Self {
        let inside = move |cluster: &Cluster<N>, node| cluster.last(node).is_none_or(&inside);
        self.exploring.bounds.push((name, Box::new(inside)));
        self.explorable()
    }

    /// Completes the settings of a search, given its number of nodes, with what a seed would draw.
    /// A search has no seed, and its [`Setup::seed`](crate::sim::Setup::seed) is 0.
    /// It makes the protocol [`explorable`](Self::explorable).
    pub fn search_settings(mut self, complete: fn(&mut N::Settings, usize)) -> Self {
        self.exploring.settings = complete;
        self.explorable()
    }

    /// Searches inside a `#[test]`. A counterexample is saved under `stepwell-repros/TEST/explored/`
    /// in the package, for `replay`.
    ///
    /// # Panics
    /// On anything but a pass.
    #[track_caller]
    pub fn explore(self, mut search: Search) -> Explored {
        search.out.get_or_insert_with(|| crate::sim::test_folder().join("explored"));
        let explored = match self.explorable().search(&search) {
            Ok(explored) => explored,
            Err(error) => panic!("\n{error}"),
        };
        let text = explored.report(|_| None).text();
        assert!(explored.verdict == Verdict::Pass, "\n{text}");
        // The test harness shows this under `--nocapture`.
        eprint!("{text}");
        explored
    }
}

impl<M: Networked> Simulation<M> {
    /// Makes a search refuse the protocol, and say why.
    pub fn not_explorable(mut self, why: &'static str) -> Self {
        self.exploring.refusal = Some(why);
        self
    }

    /// Whether a search would take the protocol on.
    pub fn is_explorable(&self) -> bool {
        self.jobs().is_ok()
    }

    /// Searches every order of events, until a property fails.
    pub fn search(&self, search: &Search) -> Result<Explored, Error> {
        (self.jobs()?.search)(self, search)
    }

    /// Runs a repro file that a search wrote; see [`Document::explored_target`]. If its path no longer
    /// fails, searches again with the file's settings and bounds.
    pub fn replay_path(&self, repro: &Document, options: &Reproduce) -> Result<Explored, Error> {
        (self.jobs()?.replay)(self, repro, options)
    }

    /// Adds the kinds of transition that a search finds and that a run of so many nodes lacks.
    pub(crate) fn add_missed(&self, nodes: usize, kinds: &mut Kinds) -> Result<(), Error> {
        (self.jobs()?.coverage)(self, nodes, kinds)
    }

    fn jobs(&self) -> Result<&Jobs<M>, Error> {
        // With no `..`: whatever is added to a definition, a search must cover or refuse.
        let Self {
            isolate,
            exploring,
            workload: _,
            ordered_links: _,
            catalog: _,
            sizes: _,
            rare: _,
            faults: _,
            drawn_faults: _,
            program: _,
            counters: _,
            properties: _,
            model: _,
            draw: _,
            validate: _,
            round: _,
            latency_bounds: _,
            former_settings: _,
            plants: _,
            logger: _,
            validator: _,
        } = self;
        if isolate.is_some() {
            return Err(self.cannot_explore("its nodes ask the system for the time or for entropy"));
        }
        if let Some(why) = exploring.refusal {
            return Err(self.cannot_explore(why));
        }
        let why = "its definition does not call `explorable`, which needs a node with `Clone`, `Eq` \
                   and `Hash`";
        exploring.jobs.as_ref().ok_or_else(|| self.cannot_explore(why))
    }

    pub(super) fn cannot_explore(&self, why: &str) -> Error {
        Error::Input(format!("{} cannot be explored: {why}", self.catalog.protocol))
    }
}
