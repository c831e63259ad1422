//! What a protocol says to the exhaustive search.

use super::Simulation;
use crate::explore::{Explorable, Explored, Search, Searcher};
use crate::{Cluster, Networked};

impl<N: Explorable> Simulation<Cluster<N>> {
    /// Lets [`search`](crate::sim::Protocol::search) and the command line explore the protocol.
    pub fn explorable(mut self) -> Self {
        self.0.searcher = Some(Searcher::of::<N>());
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
        self.hooks().search_bounds.push((name, Box::new(inside)));
        self.explorable()
    }

    /// Completes the settings of a search, given its number of nodes, with what a seed would draw.
    /// A search has no seed, and its [`Setup::seed`](crate::sim::Setup::seed) is 0.
    /// It makes the protocol [`explorable`](Self::explorable).
    pub fn search_settings(mut self, complete: fn(&mut N::Settings, usize)) -> Self {
        self.hooks().search_settings = complete;
        self.explorable()
    }

    /// Searches inside a `#[test]`. A counterexample is saved under `stepwell-repros/TEST/explored/`
    /// in the package, for `replay`.
    ///
    /// # Panics
    /// On anything but a pass.
    #[track_caller]
    pub fn explore(self, search: Search) -> Explored {
        crate::test::explore(&self.explorable(), search)
    }
}

impl<M: Networked + 'static> Simulation<M> {
    /// Makes a search refuse the protocol, and say why.
    pub fn not_explorable(mut self, why: &'static str) -> Self {
        self.definition().not_explorable = Some(why);
        self
    }
}
