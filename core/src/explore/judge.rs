//! Shows the states and the steps of a search to the protocol's properties.

use std::collections::BTreeMap;

use super::local::Local;
use super::space::Space;
use super::{Explorable, Scope};
use crate::check::{Checker, Claim, Findings, Judge, NewChecker, PANIC, Step, World};
use crate::run::{Watch, panics};
use crate::{Action, Cluster, Error, Time};

/// A checker, with the names of its properties and the way in which a search judges them.
pub(super) struct Attached<'a, N: Explorable> {
    pub(super) names: &'a [&'static str],
    pub(super) judge: Judge<Cluster<N>>,
    checker: Box<dyn Checker<Cluster<N>>>,
}

/// The checkers of the properties that are not excluded. A search must be able to judge them all.
pub(super) fn attach<'a, N: Explorable>(
    scope: &Scope<'a, N>,
) -> Result<Vec<Attached<'a, N>>, Error> {
    let (protocol, cluster) = (scope.protocol, scope.cluster());
    let wanted = |name: &&str| !scope.excluded.contains(name);
    let checkers = protocol.properties.checkers.iter();
    let attach = |(names, new): &'a (Vec<&'static str>, NewChecker<Cluster<N>>)| {
        let checker = new(&cluster);
        let judge = checker.judge().ok_or_else(|| {
            protocol.cannot_explore(&format!(
                "the check of {} may remember earlier steps, and that memory is no part of a state; \
                 use `invariant`, a closure that captures nothing or `Checker::judge`, or exclude it",
                crate::text::list(names.iter().copied().filter(wanted))
            ))
        })?;
        Ok(Attached { names, judge, checker })
    };
    checkers.filter(|(names, _)| names.iter().any(wanted)).map(attach).collect()
}

/// What no search knows.
pub(super) fn world(nodes: usize) -> World {
    let (no_time, no_faults) = (Some("the time"), Some("the faults in force"));
    World { no_time, no_faults, ..World::new(nodes) }
}

/// Where a rule first fails.
#[derive(Clone)]
pub(super) struct Found {
    pub(super) rule: String,
    /// The number of a state.
    pub(super) state: usize,
    /// The step from there, unless the state itself is wrong.
    pub(super) transition: Option<u32>,
}

/// What some states showed.
#[derive(Default)]
pub(super) struct Judged {
    pub(super) found: Vec<Found>,
    pub(super) exercised: BTreeMap<&'static str, u64>,
    /// For each `eventually`, the numbers of the states in which it does not hold.
    pub(super) unmet: BTreeMap<&'static str, Vec<u32>>,
    /// The first panic of a checker, after which some states were not judged.
    pub(super) panic: Option<String>,
}

impl Judged {
    /// Adds what later states showed.
    pub(super) fn absorb(&mut self, later: Self) {
        self.panic = self.panic.take().or(later.panic);
        for found in later.found {
            if self.found.iter().all(|known| known.rule != found.rule) {
                self.found.push(found);
            }
        }
        for (name, times) in later.exercised {
            *self.exercised.entry(name).or_default() += times;
        }
        for (name, states) in later.unmet {
            self.unmet.entry(name).or_default().extend(states);
        }
    }
}

/// One thread's cluster, into which it moves its own copies of the nodes of each state.
pub(super) struct Viewer<N: Explorable> {
    cluster: Cluster<N>,
    /// The node state that is at each address.
    shown: Vec<u32>,
    /// By their numbers, the copies that are not in the cluster.
    copies: Vec<Option<N>>,
}

impl<N: Explorable> Viewer<N> {
    pub(super) fn new(cluster: Cluster<N>) -> Self {
        Self { shown: (0..cluster.size() as u32).collect(), cluster, copies: vec![] }
    }

    #[inline]
    pub(super) fn show(&mut self, space: &Space<N>, state: &[u32]) -> &Cluster<N> {
        self.copies.resize_with(space.transitions.states.len(), || None);
        for (id, &part) in state.iter().enumerate() {
            let new = space.local(part);
            let old = std::mem::replace(&mut self.shown[id], new);
            if old != new {
                let Local { node, up, .. } = space.transitions.local(new);
                self.cluster.swap(id, &mut self.copies[old as usize], false);
                let copy = &mut self.copies[new as usize];
                if copy.is_none() {
                    copy.clone_from(node);
                }
                self.cluster.swap(id, copy, *up);
            }
        }
        &self.cluster
    }

    /// Judges `states`, which are numbered from `first`, and every step that leaves them.
    pub(super) fn judge(
        &mut self,
        (scope, space): (&Scope<N>, &Space<N>),
        (first, states): (usize, &[u32]),
        so_far: &Judged,
    ) -> Result<Judged, Error> {
        let mut attached = attach(scope)?;
        let is_sometimes = |name: &&str| {
            let mut declared = scope.protocol.properties.declared.iter();
            declared.any(|it| it.name == *name && it.claim == Claim::Sometimes)
        };
        // What has happened once need not be looked for again.
        let happened = |name| is_sometimes(name) && so_far.exercised.contains_key(name);
        attached.retain(|it| !it.names.iter().all(happened));
        let (of_steps, of_states): (Vec<_>, Vec<_>) =
            attached.into_iter().partition(|it| matches!(it.judge, Judge::Steps));
        let of_steps = of_steps.into_iter().map(|it| (it.names.iter().all(is_sometimes), it));
        let mut judging = Judging {
            of_steps: of_steps.collect(),
            of_states,
            world: world(scope.nodes),
            findings: Findings { excluded: scope.excluded.clone(), ..Findings::default() },
            when_late: Findings::default(),
            judged: Judged::default(),
            at: (first, None),
            asked: None,
        };
        let all = || {
            let mut watch = Watch::of_search();
            for (number, state) in (first..).zip(states.chunks(scope.nodes)) {
                watch.beat(None);
                judging.at = (number, None);
                judging.state(self, space, state);
            }
        };
        if let Err(panic) = panics::catch(all) {
            judging.judged.panic = Some(panic);
            judging.findings.fail(PANIC, &[], String::new);
            judging.note_violations();
        }
        if let Some((names, what)) = judging.asked {
            let why = format!("{} asks for {what}", crate::text::list(names));
            return Err(scope.protocol.cannot_explore(&why));
        }
        let exercised = judging.findings.exercised.totals();
        let mut when_late = judging.when_late.exercised.totals().into_keys();
        if let Some(name) = when_late.find(|name| !exercised.contains_key(name)) {
            let why = format!("{name} depends on a step's number or time");
            return Err(scope.protocol.cannot_explore(&why));
        }
        Ok(Judged { exercised, ..judging.judged })
    }
}

struct Judging<'a, N: Explorable> {
    /// Each with whether it only looks for something to happen.
    of_steps: Vec<(bool, Attached<'a, N>)>,
    of_states: Vec<Attached<'a, N>>,
    world: World,
    findings: Findings,
    /// What would have happened if each step had come late.
    when_late: Findings,
    judged: Judged,
    /// The state, and the step from it, that is being judged.
    at: (usize, Option<u32>),
    /// Properties that asked for something that a search does not know.
    asked: Option<(&'a [&'static str], &'static str)>,
}

impl<N: Explorable> Judging<'_, N> {
    #[inline]
    fn state(&mut self, viewer: &mut Viewer<N>, space: &Space<N>, state: &[u32]) {
        let unstarted = space.unstarted(state);
        // No other driver shows a checker the cluster before its first step.
        if !self.of_states.is_empty() && unstarted != Some(0) {
            let cluster = viewer.show(space, state);
            for Attached { names, judge, .. } in &mut self.of_states {
                match judge {
                    Judge::States(check) => check(cluster, &mut self.findings),
                    Judge::Eventually(check) if unstarted.is_none() => {
                        self.findings.exercise(names[0]);
                        if check(cluster).is_err() {
                            self.judged.unmet.entry(names[0]).or_default().push(self.at.0 as u32);
                        }
                    }
                    _ => {}
                }
            }
            self.note_violations();
        }
        let may_panic =
            !space.panics.is_empty() && state.iter().any(|part| space.panics.contains(part));
        if may_panic || !self.of_steps.is_empty() {
            space.edges(state, |transition, next| {
                self.at.1 = Some(transition);
                self.step(viewer.show(space, next), space, transition);
                self.note_violations();
            });
        }
    }

    fn step(&mut self, model: &Cluster<N>, space: &Space<N>, transition: u32) {
        let transition = space.transitions.get(transition);
        if transition.to.is_none() {
            return self.findings.fail(PANIC, &[], String::new);
        }
        let Some((action, effects)) = &transition.step else { return };
        let step = Step { number: 0, action, effects, model, world: &self.world };
        // A step has no one number or time. A check that uses either is likely to fail at one of
        // these extremes, and then not on the path itself, which is refused.
        let late = Action { now: Time::secs(1 << 32), ..action.clone() };
        for (is_sometimes, Attached { names, checker, .. }) in &mut self.of_steps {
            checker.step(&step, &mut self.findings);
            for effects in &transition.other_delays {
                checker.step(&Step { effects, ..step }, &mut self.findings);
            }
            let findings = if *is_sometimes { &mut self.when_late } else { &mut self.findings };
            checker.step(&Step { number: 1 << 30, action: &late, ..step }, findings);
            self.asked =
                self.asked.or(self.world.asked_for_unknown.take().map(|what| (*names, what)));
        }
    }

    #[inline]
    fn note_violations(&mut self) {
        let (state, transition) = self.at;
        for violation in &self.findings.violations[self.judged.found.len()..] {
            self.judged.found.push(Found { rule: violation.rule.clone(), state, transition });
        }
    }
}
