//! Which kinds of transition a run exercised, of all that its protocol has.
//!
//! A kind is a node's phase, the first word of its input, its next phase and the first word of each
//! event that it reported.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::bfs::Bfs;
use super::job::SHORTENING;
use super::space::Space;
use super::walk::Walk;
use super::{Explorable, Reduction, Scope, Search, path, story};
use crate::run::{RecordedStep, Run, StepKind, panics};
use crate::sim::Simulation;
use crate::text::count;
use crate::{Cluster, Error};

/// A larger cluster has few kinds that one of this size lacks, and its search would take too long.
const MAX_NODES: usize = 3;
const MAX_STATES: u64 = 1_000_000;

/// The kinds of transition that a run exercised, and those that it did not.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Kinds {
    /// Each kind in the run, with how often it happened.
    pub exercised: BTreeMap<String, u64>,
    /// The others that a search found, the nearest first.
    pub missed: Vec<Missed>,
    /// What the two lists rest on, a line each.
    pub notes: Vec<String>,
}

/// A kind of transition that a run lacks.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Missed {
    /// The kind.
    pub kind: String,
    /// The shortest way there from the nodes' starts, a step each.
    pub way: Vec<String>,
}

impl Kinds {
    /// As lines of a report.
    pub(crate) fn lines(&self) -> Vec<String> {
        let (had, all) = (self.exercised.len(), self.exercised.len() + self.missed.len());
        let mut lines = vec![format!("exercised {had} of {} of transition:", count(all, "kind"))];
        let often = |(kind, times)| format!("  {kind} ({})", count(times, "time"));
        lines.extend(self.exercised.iter().map(often));
        for Missed { kind, way } in &self.missed {
            lines.push(format!("not exercised: {kind}"));
            lines.extend(way.iter().map(|step| format!("  {step}")));
        }
        [lines, self.notes.clone()].concat()
    }
}

fn kind(before: &str, step: &RecordedStep, after: &str) -> Option<String> {
    let word = |text: &str| {
        let is_part = |c: &char| c.is_alphanumeric() || matches!(c, '_' | '-');
        String::from_iter(text.chars().take_while(is_part)).to_lowercase()
    };
    let what = match step.kind {
        StepKind::Receive => "message",
        StepKind::Timer => "timer",
        _ => return None,
    };
    let mut kind = format!("{before} on {what} {}", word(&step.text)).trim().to_owned();
    if before != after {
        kind += &format!(" to {after}");
    }
    let events = BTreeSet::from_iter(step.events.iter().map(|event| word(event)));
    kind.extend(events.into_iter().map(|event| format!(", {event}")));
    Some(kind)
}

fn exercised(run: &Run) -> BTreeMap<String, u64> {
    let mut phases =
        Vec::from_iter(run.initial.iter().map(|it| it.phase.clone().unwrap_or_default()));
    let mut kinds = BTreeMap::new();
    for step in &run.steps {
        let Some(phase) = step.node.and_then(|node| phases.get_mut(node)) else { continue };
        let before = phase.clone();
        *phase = step.change.as_ref().and_then(|it| it.phase.clone()).unwrap_or(before.clone());
        kind(&before, step, phase).into_iter().for_each(|it| *kinds.entry(it).or_default() += 1);
    }
    kinds
}

fn kind_of<N: Explorable>(space: &Space<N>, transition: u32) -> Option<String> {
    let transition = space.transitions.get(transition);
    let (action, effects) = transition.step.as_ref()?;
    let phase = |state| {
        let local = space.transitions.local(state);
        local.node.as_ref().filter(|_| local.up).map_or("down".into(), |node| node.describe().phase)
    };
    let words = || {
        let step = RecordedStep::of::<Cluster<N>>(action, Some(effects));
        kind(&phase(transition.from), &step, &phase(transition.to?))
    };
    panics::catch(words).ok()?
}

pub(super) fn compare<N: Explorable>(
    protocol: &Simulation<Cluster<N>>,
    run: &Run,
) -> Result<Kinds, Error> {
    let nodes = run.nodes.len().clamp(1, MAX_NODES);
    let search = Search { max_states: Some(MAX_STATES), ..Search::default() };
    let mut scope = Scope::new(protocol, nodes, N::Settings::default(), None)?;
    scope.excluded.extend(protocol.properties.declared.iter().map(|property| property.name));
    let exercised = exercised(run);
    let (bfs, mut missed) = ways(&scope, &search, &exercised)?;
    // A search that counts retries as steps finds shorter ways, as far as it gets.
    let plain = Search { reduction: Reduction::Losses, max_states: Some(SHORTENING), ..search };
    for shorter in ways(&scope, &plain, &exercised).into_iter().flat_map(|(_, missed)| missed) {
        missed.iter_mut().filter(|it| it.kind == shorter.kind).for_each(|it| *it = shorter.clone());
    }
    missed.sort_by_key(|missed| missed.way.len());

    let extent = if bfs.is_complete() { "all" } else { "the first" };
    let (states, bounds) = (count(bfs.states(), "state"), scope.bounds().join("; "));
    let nodes = count(nodes, "node");
    let mut notes = vec![format!(
        "the kinds are from {extent} {states} of {nodes} with default settings: {bounds}"
    )];
    if run.omitted_before > 0 {
        notes.push(format!("only the last {} steps of the run were counted", run.steps.len()));
    }
    Ok(Kinds { exercised, missed, notes })
}

/// Searches, and returns the first way that it finds to each kind that was not exercised.
fn ways<'a, N: Explorable>(
    scope: &'a Scope<'a, N>,
    search: &Search,
    exercised: &BTreeMap<String, u64>,
) -> Result<(Bfs<'a, N>, Vec<Missed>), Error> {
    let bfs =
        Bfs::run(scope, Space::new(scope, search.reduction, false), search, true, &|_| false)?;
    let mut known = BTreeSet::from_iter(exercised.keys().cloned());
    let (mut met, mut firsts) = (vec![false; bfs.space.transitions.all.len()], vec![]);
    for state in 0..bfs.done {
        bfs.space.edges(bfs.state(state), |transition, _| {
            if !std::mem::replace(&mut met[transition as usize], true)
                && let Some(kind) = kind_of(&bfs.space, transition)
                && known.insert(kind.clone())
            {
                firsts.push((kind, state, transition));
            }
        });
    }
    let mut missed = vec![];
    for (kind, state, transition) in firsts {
        let steps = path::to(&bfs, state, vec![transition]);
        let (_, walked) = Walk::along(scope, &bfs.space, &steps, None, "")?;
        let way = walked.run.steps.iter().skip(scope.nodes).map(story::action).collect();
        missed.push(Missed { kind, way });
    }
    Ok((bfs, missed))
}
