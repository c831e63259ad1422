//! Finds a shortest path to a failure, confirms it on real nodes, and saves it.

use super::bfs::{Bfs, Goal};
use super::path_runner::PathRunner;
use super::space::Space;
use super::{Counterexample, Explorable, Explored, Scope, Search, assumptions, path, repro};
use crate::Error;
use crate::text::count;

/// How many states may go into finding a path with fewer retries, unless the search had more.
const SHORTENING: u64 = 2_000_000;

/// A path whose retries have been put back.
pub(super) struct Path {
    pub(super) steps: Vec<u32>,
    /// How many retries a shorter path can have, if there can be one.
    pub(super) max_retries: Option<u8>,
}

impl Path {
    /// The path to a state, and then through a `last` step.
    pub(super) fn to<N: Explorable>(bfs: &Bfs<N>, state: usize, last: Option<u32>) -> Self {
        let steps = path::to(bfs, state, Vec::from_iter(last));
        // No path has fewer other steps than the search's own, whose last may be a retry too.
        let others = bfs.path_to(state).len() - 1;
        let is_shortest = steps.len() == others + usize::from(last.is_some());
        let max_retries = || u8::try_from(steps.len() - 1 - others).unwrap_or(u8::MAX);
        Self { max_retries: (!is_shortest).then(max_retries), steps }
    }

    fn to_failure<N: Explorable>(bfs: &Bfs<N>, rule: &str) -> Option<Self> {
        bfs.failure(rule).map(|found| Self::to(bfs, found.state, found.transition))
    }
}

/// Adds the failure of `rule` to `explored`. Unless a `kept` search has the way there, one is run.
pub(super) fn find<'a, N: Explorable>(
    scope: &'a Scope<'a, N>,
    search: &Search,
    kept: &mut Option<Bfs<'a, N>>,
    rule: &str,
    explored: &mut Explored,
) -> Result<(), Error> {
    let is_wanted = |failed: &str| failed == rule;
    let goal = Goal::until(&is_wanted);
    let bfs = match kept.take().filter(|bfs| bfs.failure(rule).is_some()) {
        Some(bfs) => bfs,
        None => Bfs::run(scope, search, goal)?,
    };
    let bfs = kept.insert(bfs);
    let Some(path) = Path::to_failure(bfs, rule) else {
        if bfs.limit.is_none() {
            return Err(assumptions::property_differs(scope, rule));
        }
        let why = "it fails, but a limit or an interruption ended the search for the path";
        explored.add(Counterexample::without_path(rule, why), None);
        return Ok(());
    };

    // Nobody reads the path of a failure that was expected.
    if let Some(most) = path.max_retries.filter(|_| !explored.expects(rule)) {
        let max_memory = search.max_memory.saturating_sub(bfs.bytes() as u64);
        let max_states = Some(SHORTENING.max(bfs.states()));
        let search = &Search { max_states, max_memory, ..search.clone() };
        let again = Bfs::run(
            scope,
            search,
            Goal { max_steps: path.steps.len() - 1, max_retries: Some(most), ..goal },
        )?;
        match Path::to_failure(&again, rule) {
            Some(shorter) if shorter.steps.len() < path.steps.len() => {
                return confirm(&again.space, search, rule, (&shorter.steps, None), explored);
            }
            None if again.limit.is_some() => explored.warnings.push(format!(
                "a path to {rule} with fewer retries may be shorter; the search for one ended at {}",
                count(again.states(), "state")
            )),
            _ => {}
        }
    }
    confirm(&bfs.space, search, rule, (&path.steps, None), explored)
}

/// Takes a path's steps on real nodes, under the real checkers, and adds its failure to `explored`.
pub(super) fn confirm<N: Explorable>(
    space: &Space<N>,
    search: &Search,
    rule: &str,
    (transitions, loop_from): (&[u32], Option<usize>),
    explored: &mut Explored,
) -> Result<(), Error> {
    let (steps, outcome) = PathRunner::along(space, transitions, loop_from, rule)?;
    let Some((mut failure, run)) = outcome.counterexample(rule, explored.title()) else {
        return Err(assumptions::property_differs(space.scope, rule));
    };
    if let Some(folder) = search.out.as_ref().filter(|_| !explored.expects(rule)) {
        match repro::save(space.scope, steps, loop_from, &failure, folder) {
            Ok(path) => failure.repro = Some(path.display().to_string()),
            Err(error) => explored.errors.push(format!("no repro file was written: {error}")),
        }
    }
    explored.add(failure, Some(run));
    Ok(())
}
