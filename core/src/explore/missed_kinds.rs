//! Finds the kinds of transition that a run lacks, each with the shortest way there.

use rustc_hash::FxHashSet;

use super::bfs::{Bfs, Goal};
use super::counterexample::Path;
use super::path_runner::PathRunner;
use super::scope::Bounds;
use super::space::Space;
use super::{Explorable, Scope, Search, story};
use crate::definition::Definition;
use crate::panics;
use crate::report::kinds::{self, Kinds, Missed};
use crate::run::RecordedStep;
use crate::text::count;
use crate::{Cluster, Error};

/// A larger cluster has few kinds that one of this size lacks, and its search would take too long.
const MAX_NODES: usize = 3;
const MAX_STATES: u64 = 1_000_000;

pub(super) fn add_missed<N: Explorable>(
    protocol: &Definition,
    nodes: usize,
    kinds: &mut Kinds,
) -> Result<(), Error> {
    let nodes = nodes.clamp(1, MAX_NODES);
    let search = &Search { max_states: Some(MAX_STATES), ..Search::default() };
    let excluded = protocol.properties.declared.iter().map(|property| property.name).collect();
    let size = (nodes, Bounds::of(search)?);
    let scope = &Scope::<N>::new(protocol, size, &protocol.default_settings, None, excluded)?;
    let goal = Goal::until(&|_| false);
    let bfs = Bfs::run(scope, search, goal)?;
    let extent = if bfs.is_complete() { "all" } else { "the first" };
    kinds.notes.push(format!(
        "the kinds are from {extent} {} of {} with default settings: {}",
        count(bfs.states(), "state"),
        count(nodes, "node"),
        scope.describe_bounds().join("; ")
    ));

    let paths = first_paths(&bfs, kinds);
    let missed = paths.iter().map(|(kind, path)| way(&bfs.space, kind, path));
    let mut missed = missed.collect::<Result<Vec<_>, _>>()?;
    // A search in which retries are steps may find shorter ways.
    if let Some(most) = paths.iter().filter_map(|(_, path)| path.max_retries).max() {
        let max_steps = paths.iter().map(|(_, path)| path.steps.len() - 2).max().unwrap_or(0);
        let again = Bfs::run(scope, search, Goal { max_steps, max_retries: Some(most), ..goal })?;
        let shorter = first_paths(&again, kinds);
        for ((kind, path), missed) in paths.iter().zip(&mut missed) {
            match shorter.iter().find(|it| it.0 == *kind) {
                Some((_, shorter)) => *missed = way(&again.space, kind, shorter)?,
                None if path.max_retries.is_some() && again.limit.is_some() => {
                    kinds.notes.push(format!("a way with fewer retries may be shorter: {kind}"));
                }
                None => {}
            }
        }
    }
    tiny_sort::stable::sort_by_key(&mut missed, |missed| missed.way.len());
    kinds.missed = Some(missed);
    Ok(())
}

/// The first path that a search found to each kind that was not exercised.
fn first_paths<N: Explorable>(bfs: &Bfs<N>, kinds: &Kinds) -> Vec<(String, Path)> {
    let mut known = FxHashSet::from_iter(kinds.exercised.keys().cloned());
    let (mut met, mut paths) = (vec![false; bfs.space.transitions.all.len()], vec![]);
    for state in 0..bfs.done {
        bfs.space.tables.edges(bfs.state(state), |transition, _| {
            if !std::mem::replace(&mut met[transition as usize], true)
                && let Some(kind) = kind_of(&bfs.space, transition)
                && known.insert(kind.clone())
            {
                paths.push((kind, Path::to(bfs, state, Some(transition))));
            }
        });
    }
    paths
}

fn kind_of<N: Explorable>(space: &Space<N>, transition: u32) -> Option<String> {
    let transition = space.transitions.get(transition);
    let (action, effects) = transition.step.as_ref()?;
    let phase = |state| {
        let state = space.transitions.state(state);
        state.node.as_ref().filter(|_| state.up).map_or("down".into(), |node| node.describe().phase)
    };
    let words = || {
        let step = RecordedStep::of::<Cluster<N>>(action, Some(effects));
        kinds::name(&phase(transition.from), &step, &phase(transition.to?))
    };
    panics::catch(words).ok()?
}

fn way<N: Explorable>(space: &Space<N>, kind: &str, path: &Path) -> Result<Missed, Error> {
    let (_, outcome) = PathRunner::along(space, &path.steps, None, "")?;
    let way = outcome.run.steps.iter().skip(space.scope.nodes).map(story::action).collect();
    Ok(Missed { kind: kind.to_owned(), way })
}
