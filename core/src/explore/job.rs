//! A whole search: safety, then liveness and what must sometimes happen.

use std::cell::LazyCell;

use super::bfs::{Bfs, Goal};
use super::explored::Limit;
use super::liveness::{FairCycleSearch, Loop};
use super::scope::Bounds;
use super::searcher::{ScenarioOptions, SweepCoverage};
use super::space::RETRIED_COPIES;
use super::transition::Cause;
use super::{
    Counterexample, Explorable, Explored, Scope, Search, assumptions, checkers, counterexample,
    path, seen,
};
use crate::Error;
use crate::check::{PANIC, SearchCheck};
use crate::definition::Definition;
use crate::report::Frequency;
use crate::report::coverage::{self, Coverages};

pub(super) fn search<N: Explorable>(
    protocol: &Definition,
    scenario: ScenarioOptions,
    search: &Search,
    swept: SweepCoverage,
) -> Result<Explored, Error> {
    let usual = 3.min(*protocol.sizes.end()).max(*protocol.sizes.start());
    let size = (scenario.nodes.unwrap_or(usual), Bounds::of(search)?);
    let settings = scenario.settings.as_ref().unwrap_or(&protocol.default_settings);
    let scope = Scope::<N>::new(protocol, size, settings, search.bug, scenario.excluded)?;
    let mut explored = Explored::new(&scope, &search.scenario, &search.expect)?;
    if protocol.draw.is_some() && scenario.settings.is_none() {
        explored.bounds.push("settings are not drawn".to_owned());
    }
    if scenario.has_faults {
        let ignored = "the scenario's faults play no part: a search takes its size, settings and \
                       exclusions";
        explored.warnings.push(ignored.to_owned());
    }
    run(&scope, search, swept, &mut explored)?;
    Ok(explored)
}

/// Searches a scope, within the limits of `search`, and completes `explored`.
pub(super) fn run<N: Explorable>(
    scope: &Scope<N>,
    search: &Search,
    swept: SweepCoverage,
    explored: &mut Explored,
) -> Result<(), Error> {
    let (mut eventually, mut captures) = (vec![], false);
    for attached in checkers::attach(scope)? {
        captures |= attached.constructor.is_some();
        match attached.judge {
            SearchCheck::Eventually { stays, .. } => eventually.push((attached.names[0], stays)),
            SearchCheck::Skipped(why) => explored.skip(attached.names, why),
            SearchCheck::Steps | SearchCheck::States(_) => {}
        }
    }
    let stops_at = &|rule: &str| !explored.expects(rule);
    let goal = Goal { keeps_paths: captures || !eventually.is_empty(), ..Goal::until(stops_at) };
    let mut bfs = Bfs::run(scope, search, goal)?;
    assumptions::repeat_steps(&mut bfs.space.transitions)?;
    if let Some(panic) = bfs.judged.panic.as_ref().filter(|_| explored.expects(PANIC)) {
        return Err(scope.protocol.cannot_explore(&format!("a checker panicked: {panic}")));
    }
    count(&bfs, search, explored);

    if bfs.is_complete() && bfs.judged.found.iter().all(|it| explored.expects(&it.rule)) {
        let mut late = bfs.judged.happens_late.iter();
        if let Some(name) = late.find(|name| !bfs.judged.exercised.contains_key(*name)) {
            return Err(assumptions::property_differs(scope, name));
        }
        assumptions::check_closures_are_stateless(&bfs)?;
        assumptions::sample_runs(&mut bfs, search.sampled_steps)?;
        explored.assumed = assumptions::describe(&bfs.space)?;
    }
    if bfs.is_complete() {
        eventually.iter().try_for_each(|&it| judge_eventually(&bfs, it, search, explored))?;
        let search = &Search { bug: scope.bug.as_deref(), ..search.clone() };
        judge_sometimes(bfs.space.cut, &|| swept(search), explored);
    }
    // Its memory is needed for the search that finds the path.
    let (found, mut kept) = (bfs.judged.found.clone(), Some(bfs).filter(Bfs::keeps_paths));
    for found in found {
        counterexample::find(scope, search, &mut kept, &found.rule, explored)?;
    }
    explored.conclude();
    Ok(())
}

fn count<N: Explorable>(bfs: &Bfs<N>, search: &Search, explored: &mut Explored) {
    explored.states = bfs.states().min(search.max_states.unwrap_or(u64::MAX));
    (explored.depth, explored.stopped, explored.cut) = (bfs.depth, bfs.limit, bfs.space.cut);
    explored.complete = bfs.is_complete();
    let transitions = &bfs.space.transitions;
    let arrives = |it| match transitions.get(it as u32).cause {
        Cause::Receive(it) => transitions.packets[it].from != transitions.packets[it].to,
        cause => matches!(cause, Cause::Request(_)),
    };
    explored.is_idle = bfs.space.scope.nodes > 1 && !(0..transitions.all.len()).any(arrives);
    if explored.is_idle && explored.complete {
        explored.warnings.push("no node ever gets a request, or a packet from another".to_owned());
    }
    if bfs.space.cut_retries {
        explored.bounds.push(format!("a retry waits while {RETRIED_COPIES} copies are in flight"));
    }
    if bfs.space.numbers_used() >> seen::exact_bits(bfs.space.tables.width) > 0 {
        // Each pair of states shares a fingerprint of 63 bits once in 2⁶³.
        let odds = (1 << 64) / u128::from(bfs.states().max(2)).pow(2);
        explored.missed_state_one_in = Some(odds.max(1) as u64);
    }
    for (name, &times) in &bfs.judged.exercised {
        coverage::entry(&mut explored.properties, name).exercised = Frequency { seeds: 1, times };
    }
}

fn judge_eventually<N: Explorable>(
    bfs: &Bfs<N>,
    (name, stays): (&str, bool),
    search: &Search,
    explored: &mut Explored,
) -> Result<(), Error> {
    match find_loop(bfs, (name, stays), search, explored) {
        Ok(Some(found)) => {
            let length = found.steps.len();
            let steps = path::to(bfs, found.first, found.steps);
            let path = (&steps[..], Some(steps.len() - length));
            counterexample::confirm(&bfs.space, search, name, path, explored)?;
        }
        Ok(None) => {}
        Err(limit) => (explored.stopped, explored.complete) = (Some(limit), false),
    }
    Ok(())
}

/// A fair loop that breaks a property. If there is none, it notes how much that shows.
fn find_loop<N: Explorable>(
    bfs: &Bfs<N>,
    (name, stays): (&str, bool),
    search: &Search,
    explored: &mut Explored,
) -> Result<Option<Loop>, Limit> {
    let unmet = bfs.judged.unmet.get(name).map_or(&[][..], Vec::as_slice);
    let can_stop = |&state: &u32| bfs.space.faults_can_stop(bfs.state(state as usize));
    let all = LazyCell::new(|| Vec::from_iter((0..bfs.done as u32).filter(can_stop)));
    let mut liveness = FairCycleSearch::new(bfs, if stays { &all } else { unmet }, search)?;
    if let Some(found) = liveness.fair_loop(unmet)? {
        return Ok(Some(found));
    }
    let FairCycleSearch { needs_fair_draws, needs_bounds, .. } = liveness;
    drop(liveness);
    let may_hold_outside = bfs.space.cut && !unmet.is_empty();
    if bfs.failure(PANIC).is_some() {
        explored.skip_and_warn(name, "a search does not go on from a panic");
    } else if needs_bounds {
        explored
            .skip_and_warn(name, "a loop breaks it, unless a draw that leaves the bounds helps");
    } else if may_hold_outside
        && FairCycleSearch::new(bfs, &all, search)?.fair_loop(&all)?.is_none()
    {
        explored.skip_and_warn(name, "every fair run leaves the bounds");
    } else {
        let draws = format!("for {name}, each outcome of a draw comes up in the end");
        let outside = format!("{name} comes to hold in the runs that leave the bounds");
        explored.assumed.extend(needs_fair_draws.then_some(draws));
        explored.assumed.extend(may_hold_outside.then_some(outside));
    }
    Ok(None)
}

/// Fails each `sometimes` that never happened, unless the scope may be why.
fn judge_sometimes(cut: bool, swept: &dyn Fn() -> Coverages, explored: &mut Explored) {
    let never = explored.never_happened();
    let swept = (!never.is_empty() && !cut).then(swept).unwrap_or_default();
    for name in never {
        if cut {
            explored.skip_and_warn(&name, "it happens in no state within the bounds");
        } else if swept.get(&name).is_some_and(|it| it.exercised.times > 0) {
            explored.skip_and_warn(&name, "it happens in a sweep, but not in this search's scope");
        } else {
            explored.add(Counterexample::without_path(&name, "it happens in no state"), None);
        }
    }
}
