//! A whole search: safety, then liveness, and a counterexample for each failure.

use super::bfs::Bfs;
use super::judge::{self, Found};
use super::liveness::Liveness;
use super::report::{Counterexample, Explored};
use super::space::Space;
use super::walk::Walk;
use super::{Explorable, Reduction, Scope, Search, path, repro, seen};
use crate::check::{Judge, PANIC, covers};
use crate::report::{Frequency, coverage};
use crate::sim::Simulation;
use crate::{Cluster, Error};

/// How many states may go into finding a path that is shortest with its retries counted too.
pub(super) const SHORTENING: u64 = 100_000;

pub(super) fn search<N: Explorable>(
    protocol: &Simulation<Cluster<N>>,
    search: &Search,
) -> Result<Explored, Error> {
    let (scope, ignored) = Scope::of(protocol, search)?;
    let mut explored = Explored::new(&scope, &search.scenario, &search.expect)?;
    explored.warnings.extend(ignored);
    let mut goals = vec![];
    for attached in judge::attach(&scope)? {
        match attached.judge {
            Judge::Eventually(_) => goals.push(attached.names[0]),
            Judge::Skipped(why) => explored.skip(attached.names, why),
            Judge::Steps | Judge::States(_) => {}
        }
    }
    let job = Job { scope: &scope, search, liveness: !goals.is_empty() };
    let is_unexpected = |rule: &str| !search.expect.iter().any(|name| covers(name, rule));
    let bfs = job.run(search, job.liveness, &is_unexpected)?;
    if let Some(panic) = bfs.judged.panic.as_ref().filter(|_| !is_unexpected(PANIC)) {
        return Err(protocol.cannot_explore(&format!("a checker panicked: {panic}")));
    }

    explored.states = bfs.states().min(search.max_states.unwrap_or(u64::MAX));
    (explored.depth, explored.stopped, explored.cut) = (bfs.depth, bfs.limit, bfs.space.cut);
    explored.complete = bfs.is_complete();
    if bfs.space.parts() >> seen::exact_bits(scope.nodes) > 0 {
        // Each pair of states shares a fingerprint of 63 bits once in 2⁶³.
        let odds = (1 << 64) / u128::from(bfs.states().max(2)).pow(2);
        explored.missed_state_one_in = Some(odds.max(1) as u64);
    }
    for (name, &times) in &bfs.judged.exercised {
        coverage::entry(&mut explored.properties, name).exercised = Frequency { seeds: 1, times };
    }
    for name in goals.into_iter().filter(|_| bfs.is_complete()) {
        job.judge_liveness(&bfs, name, &mut explored)?;
        if bfs.failure(PANIC).is_some() {
            explored.skip(&[name], "a search does not go on from a panic");
        }
    }
    // Its memory is needed for the search that finds the path.
    let (found, mut kept) = (bfs.judged.found.clone(), Some(bfs).filter(Bfs::keeps_paths));
    for found in found {
        job.explain(&mut kept, &found, &mut explored)?;
    }
    explored.conclude();
    Ok(explored)
}

struct Job<'a, N: Explorable> {
    scope: &'a Scope<'a, N>,
    search: &'a Search<'a>,
    liveness: bool,
}

impl<'a, N: Explorable> Job<'a, N> {
    fn run(
        &self,
        search: &Search,
        keep_paths: bool,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Bfs<'a, N>, Error> {
        let space = Space::new(self.scope, search.reduction, self.liveness);
        let mut bfs = Bfs::run(self.scope, space, search, keep_paths, is_wanted)?;
        bfs.space.transitions.audit()?;
        Ok(bfs)
    }

    fn judge_liveness(
        &self,
        bfs: &Bfs<N>,
        name: &str,
        explored: &mut Explored,
    ) -> Result<(), Error> {
        let Some(unmet) = bfs.judged.unmet.get(name) else { return Ok(()) };
        match Liveness::new(bfs, unmet, self.search).map(Liveness::fair_loop) {
            Ok(None) => {}
            Ok(Some(found)) => {
                let length = found.steps.len();
                let steps = path::to(bfs, found.first, found.steps);
                self.tell(&bfs.space, name, (&steps, Some(steps.len() - length)), explored)?;
            }
            Err(limit) => (explored.stopped, explored.complete) = (Some(limit), false),
        }
        Ok(())
    }

    /// Finds a shortest path to a failure. A search that kept no paths is run again, and keeps them.
    fn explain(
        &self,
        kept: &mut Option<Bfs<'a, N>>,
        found: &Found,
        explored: &mut Explored,
    ) -> Result<(), Error> {
        let rule = &*found.rule;
        let path_in = |bfs: &Bfs<N>| {
            let found = bfs.failure(rule)?;
            let tail = Vec::from_iter(found.transition);
            let unreduced = bfs.path_to(found.state).len() - 1 + tail.len();
            Some((path::to(bfs, found.state, tail), unreduced))
        };
        if kept.as_ref().and_then(|bfs| bfs.failure(rule)).is_none() {
            *kept = None;
            *kept = Some(self.run(self.search, true, &|failed| failed == rule)?);
        }
        let Some((bfs, (steps, least))) = kept.as_ref().and_then(|bfs| Some((bfs, path_in(bfs)?)))
        else {
            let why = "it fails, but a limit or an interruption ended the search for the path";
            explored.add(Counterexample::without_path(rule, why), None);
            return Ok(());
        };
        if steps.len() > least {
            let max_states = Some(SHORTENING);
            let plain = Search { reduction: Reduction::Losses, max_states, ..self.search.clone() };
            // Without its reduction the search may have no end, and the path above then stands.
            if let Ok(plain) = self.run(&plain, true, &|failed| failed == rule)
                && let Some((steps, _)) = path_in(&plain)
            {
                return self.tell(&plain.space, rule, (&steps, None), explored);
            }
        }
        self.tell(&bfs.space, rule, (&steps, None), explored)
    }

    /// Takes a path's steps on real nodes, under the real checkers, and saves it.
    fn tell(
        &self,
        space: &Space<N>,
        rule: &str,
        (transitions, loop_from): (&[u32], Option<usize>),
        explored: &mut Explored,
    ) -> Result<(), Error> {
        let (steps, walked) = Walk::along(self.scope, space, transitions, loop_from, rule)?;
        let Some((mut failure, run)) = walked.counterexample(rule, explored.title()) else {
            return Err(self.scope.protocol.cannot_explore(&format!(
                "{rule} fails in the search, but not when its path is run, so it depends on more \
                 than the state, such as a step's number or time, or a timer's delay"
            )));
        };
        if let Some(folder) = self.search.out.as_ref().filter(|_| !explored.expects(rule)) {
            match repro::save(self.scope, steps, loop_from, &failure, folder) {
                Ok(path) => failure.repro = Some(path.display().to_string()),
                Err(error) => explored.errors.push(format!("no repro file was written: {error}")),
            }
        }
        explored.add(failure, Some(run));
        Ok(())
    }
}
