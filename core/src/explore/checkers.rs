//! The checkers of a protocol, as a search runs them.

use super::{Explorable, Scope};
use crate::check::{Checker, Claim, Findings, NewChecker, Property, SearchCheck, World};
use crate::clients::LINEARIZABILITY;
use crate::text::list;
use crate::{Cluster, Error};

/// A checker, with the names of its properties and the way in which a search judges them.
pub(super) struct SearchChecker<'a, N: Explorable> {
    pub(super) names: &'a [&'static str],
    pub(super) judge: SearchCheck<Cluster<N>>,
    pub(super) checker: Box<dyn Checker<Cluster<N>>>,
    /// Whether it only looks for something to happen.
    pub(super) is_sometimes: bool,
    /// What makes it anew, if it is a closure that captures values, and so may remember.
    pub(super) constructor: Option<&'a NewChecker<Cluster<N>>>,
}

impl<N: Explorable> SearchChecker<'_, N> {
    /// Makes it forget what it has seen, since a state is reached by many paths.
    #[inline]
    pub(super) fn reset(&mut self, cluster: &Cluster<N>) {
        if let Some(new) = self.constructor {
            self.checker = new(cluster);
            self.judge = self.checker.search_check().expect("a closure can be judged");
        }
    }
}

/// The checkers of the properties that are not excluded. A search must be able to judge them all.
/// That of linearizability is not among them, since it judges [histories](super::histories).
pub(super) fn attach<'a, N: Explorable>(
    scope: &Scope<'a, N>,
) -> Result<Vec<SearchChecker<'a, N>>, Error> {
    let (protocol, cluster) = (scope.protocol, scope.cluster());
    let is_wanted = |name: &&str| {
        !(scope.excluded.contains(name) || *name == LINEARIZABILITY && protocol.workload.is_some())
    };
    let attach = |(names, new): &'a (Vec<&'static str>, NewChecker<Cluster<N>>)| {
        let checker = new(&cluster);
        let judge = checker.search_check().ok_or_else(|| {
            protocol.cannot_explore(&format!(
                "the check of {} may remember earlier steps, and that memory is no part of a state; \
                 use `invariant` or `Checker::search_check`, or exclude it",
                list(names.iter().copied().filter(is_wanted))
            ))
        })?;
        let own = || protocol.properties.declared.iter().filter(|it| names.contains(&it.name));
        let is_sometimes = own().all(|it| it.claim == Claim::Sometimes);
        let constructor = own().any(|it: &Property| it.captures).then_some(new);
        Ok(SearchChecker { names, judge, checker, is_sometimes, constructor })
    };
    let checkers = scope.hooks.checkers.iter();
    checkers.filter(|(names, _)| names.iter().any(is_wanted)).map(attach).collect()
}

/// A search knows the order of steps, but neither the time nor the faults in force.
pub(super) fn world(nodes: usize) -> World {
    let (no_time, no_faults) = (Some("the time"), Some("the faults in force"));
    World { no_time, no_faults, is_searched: true, ..World::new(nodes) }
}

pub(super) fn findings<N: Explorable>(scope: &Scope<N>) -> Findings {
    Findings { excluded: scope.excluded.clone(), ..Findings::default() }
}
