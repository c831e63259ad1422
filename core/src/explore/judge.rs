//! Shows the states and the steps of a search to the protocol's properties.

use std::collections::{BTreeMap, BTreeSet};

use super::Explorable;
use super::checkers::{self, SearchChecker};
use super::cluster_view::ClusterView;
use super::space::Space;
use crate::check::{Findings, PANIC, SearchCheck, Step, World};
use crate::clients::LINEARIZABILITY;
use crate::panics;
use crate::run::{Watch, Watched};
use crate::text::list;
use crate::{Action, Cluster, Error, Time};

/// Where a rule first fails.
#[derive(Clone)]
pub(super) struct FirstFailure {
    pub(super) rule: String,
    /// The number of a state.
    pub(super) state: usize,
    /// The step from there, unless the state itself is wrong.
    pub(super) transition: Option<u32>,
}

/// What some states showed.
#[derive(Default)]
pub(super) struct CheckResults {
    pub(super) found: Vec<FirstFailure>,
    pub(super) exercised: BTreeMap<&'static str, u64>,
    /// Each `sometimes` that would have happened if a step had come late.
    pub(super) happens_late: BTreeSet<&'static str>,
    /// For each `eventually`, the numbers of the states in which it does not hold.
    pub(super) unmet: BTreeMap<&'static str, Vec<u32>>,
    /// The first panic of a checker, after which some states were not judged.
    pub(super) panic: Option<String>,
}

impl CheckResults {
    /// Adds what later states showed.
    pub(super) fn absorb(&mut self, later: Self) {
        self.panic = self.panic.take().or(later.panic);
        self.happens_late.extend(later.happens_late);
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

/// Judges states, each given with its number, and every step that leaves them.
pub(super) fn states<'s, N: Explorable>(
    space: &Space<N>,
    view: &mut ClusterView<N>,
    states: impl Iterator<Item = (usize, &'s [u32])>,
    so_far: &CheckResults,
) -> Result<CheckResults, Error> {
    let mut attached = checkers::attach(space.scope)?;
    // What has happened once need not be looked for again.
    attached.retain(|it| {
        !(it.is_sometimes && it.names.iter().all(|name| so_far.exercised.contains_key(name)))
    });
    states_with(attached, space, view, states)
}

/// The same, with these checkers.
pub(super) fn states_with<'a, 's, N: Explorable>(
    attached: Vec<SearchChecker<'a, N>>,
    space: &'a Space<'a, N>,
    view: &mut ClusterView<N>,
    states: impl Iterator<Item = (usize, &'s [u32])>,
) -> Result<CheckResults, Error> {
    let (of_steps, of_states) =
        attached.into_iter().partition(|it| matches!(it.judge, SearchCheck::Steps));
    let mut judging = StateChecker {
        space,
        of_steps,
        of_states,
        world: checkers::world(space.scope.nodes),
        findings: checkers::findings(space.scope),
        when_late: Findings::default(),
        judged: CheckResults::default(),
        at: (0, None),
        asked: None,
    };
    let all = || {
        let mut watch = Watch::new(Watched::Search);
        for (number, state) in states {
            watch.beat(None);
            judging.at = (number, None);
            judging.state(view, state);
        }
    };
    if let Err(panic) = panics::catch(all) {
        judging.judged.panic = Some(panic.message);
        judging.findings.fail(PANIC, &[], String::new);
        judging.note_violations();
    }
    if let Some((names, what)) = judging.asked {
        return Err(space
            .scope
            .protocol
            .cannot_explore(&format!("{} asks for {what}", list(names))));
    }
    Ok(CheckResults {
        exercised: judging.findings.exercised.totals(),
        happens_late: judging.when_late.exercised.totals().into_keys().collect(),
        ..judging.judged
    })
}

struct StateChecker<'a, N: Explorable> {
    space: &'a Space<'a, N>,
    of_steps: Vec<SearchChecker<'a, N>>,
    of_states: Vec<SearchChecker<'a, N>>,
    world: World,
    findings: Findings,
    /// What would have happened if each step had come late.
    when_late: Findings,
    judged: CheckResults,
    /// The state, and the step from it, that is being judged.
    at: (usize, Option<u32>),
    /// Properties that asked for something that a search does not know.
    asked: Option<(&'a [&'static str], &'static str)>,
}

impl<N: Explorable> StateChecker<'_, N> {
    #[inline]
    fn state(&mut self, view: &mut ClusterView<N>, state: &[u32]) {
        let space = self.space;
        let unstarted = space.tables.unstarted(state);
        // No other driver shows a checker the cluster before its first step.
        if !self.of_states.is_empty() && unstarted != Some(0) {
            let cluster = view.show(space, state);
            for attached in &mut self.of_states {
                attached.reset(cluster);
                let names = attached.names;
                match &mut attached.judge {
                    SearchCheck::States(check) => check(cluster, &mut self.findings),
                    SearchCheck::Eventually { check, .. } if space.faults_can_stop(state) => {
                        self.findings.exercise(names[0]);
                        if check(cluster).is_err() {
                            self.judged.unmet.entry(names[0]).or_default().push(self.at.0 as u32);
                        }
                    }
                    _ => {}
                }
            }
        }
        if let Some(&history) = state.get(space.scope.nodes) {
            let judgement = &space.histories.verdicts[history as usize];
            judgement.failed.iter().for_each(|rule| self.findings.fail(rule, &[], String::new));
            if judgement.exercised {
                self.findings.exercise(LINEARIZABILITY);
            }
        }
        self.note_violations();
        let may_panic = !space.panics.is_empty()
            && space.locals(state).iter().any(|local| space.panics.contains(local));
        if may_panic || !self.of_steps.is_empty() {
            space.tables.edges(state, |transition, next| {
                self.at.1 = Some(transition);
                self.step(view.show(space, next), transition);
                self.note_violations();
            });
        }
    }

    fn step(&mut self, model: &Cluster<N>, transition: u32) {
        let transition = self.space.transitions.get(transition);
        if transition.to.is_none() {
            return self.findings.fail(PANIC, &[], String::new);
        }
        let Some((action, effects)) = &transition.step else { return };
        let step = Step { number: 0, action, effects, model, world: &self.world };
        // A step has no one number or time. A check that uses either is likely to fail at one of
        // these extremes, and then not on the path itself, which is refused.
        let late = Action { now: Time::secs(1 << 32), ..action.clone() };
        for attached in &mut self.of_steps {
            for effects in [effects].into_iter().chain(&transition.other_delays) {
                attached.reset(model);
                attached.checker.step(&Step { effects, ..step }, &mut self.findings);
            }
            let findings =
                if attached.is_sometimes { &mut self.when_late } else { &mut self.findings };
            attached.reset(model);
            attached.checker.step(&Step { number: 1 << 30, action: &late, ..step }, findings);
            let asked = self.world.asked_for_unknown.take();
            self.asked = self.asked.or(asked.map(|what| (attached.names, what)));
        }
    }

    #[inline]
    fn note_violations(&mut self) {
        let (state, transition) = self.at;
        for violation in &self.findings.violations[self.judged.found.len()..] {
            self.judged.found.push(FirstFailure {
                rule: violation.rule.clone(),
                state,
                transition,
            });
        }
    }
}
