//! Tests what a search takes on trust, and says what that is.
//!
//! A search takes each step of a node once, on a clone, and shows properties no history. That is
//! exact if nothing outside the state matters, which no test can prove. These try to refute it.

use super::bfs::Bfs;
use super::checkers::{self, SearchChecker};
use super::cluster_view::ClusterView;
use super::judge::{self, CheckResults};
use super::node_state::NodeState;
use super::space::Space;
use super::transition::Transition;
use super::transitions::Transitions;
use super::{Explorable, Scope};
use crate::check::{Findings, SearchCheck, Step};
use crate::choices::Answers;
use crate::panics;
use crate::run::{Watch, Watched};
use crate::text::list;
use crate::{Action, Cluster, Error, Rng, Time};

/// The length of the short random runs. Half of the steps go to one long one.
const SHORT_RUN: usize = 40;

const NODE_DIFFERS: &str = "does different things from one state, so it depends on something outside \
    that, such as a static, a field that `Eq` leaves out, the value of a delay or a timer's number";

/// What a search has assumed, a line each.
pub(super) fn describe<N: Explorable>(space: &Space<N>) -> Result<Vec<String>, Error> {
    let attached = checkers::attach(space.scope)?;
    let names = |is_such: fn(&SearchChecker<N>) -> bool| {
        let names = attached.iter().filter(|it| is_such(it)).flat_map(|it| it.names);
        Some(list(names)).filter(|names| !names.is_empty())
    };
    let mut lines = vec!["no static, and no field that `Eq` leaves out, matters".to_owned()];
    if space.transitions.wide_draws.sampled {
        lines.push("a draw among too many values to try only sets a timer's delay".to_owned());
    }
    let of_steps = names(|it| matches!(it.judge, SearchCheck::Steps));
    lines.extend(of_steps.map(|it| format!("no step's number, time or delay matters to {it}")));
    let capturing = names(|it| it.constructor.is_some());
    lines.extend(capturing.map(|it| format!("nothing is remembered between steps by {it}")));
    Ok(lines)
}

/// Takes every transition again, with other timer ids. Each must do what it did before.
pub(super) fn repeat_steps<N: Explorable>(transitions: &mut Transitions<N>) -> Result<(), Error> {
    let mut watch = Watch::new(Watched::Search);
    (0..transitions.states.len() as u32)
        .try_for_each(|state| transitions.check_unchanged(state))?;
    // In another order, or a static that the start resets would repeat itself.
    for number in (0..transitions.all.len()).rev() {
        let Transition { from, cause, ref answers, crashes_midway: false, .. } =
            transitions.all[number]
        else {
            continue;
        };
        let (mut state, answers) =
            (transitions.state(from).clone(), Answers::Listed(answers.clone()));
        state.next_timer.0 += 1_001;
        watch.beat(Some(state.id));
        if !transitions
            .run(from, &mut state, cause, answers)?
            .0
            .has_outcome_of(&transitions.all[number])
        {
            return Err(transitions.cannot_explore_step(from, cause, NODE_DIFFERS));
        }
    }
    Ok(())
}

/// The search made each closure that captures values forget before each call. Here one instance sees
/// every state and step, in both orders, and must answer alike.
pub(super) fn check_closures_are_stateless<N: Explorable>(bfs: &Bfs<N>) -> Result<(), Error> {
    let scope = bfs.space.scope;
    let mut attached = checkers::attach(scope)?;
    attached.retain_mut(|it| it.constructor.take().is_some());
    for attached in attached {
        let name = attached.names[0];
        let states = (0..bfs.done).chain((0..bfs.done).rev()).map(|it| (it, bfs.state(it)));
        let view = &mut ClusterView::new(scope.cluster());
        let again = judge::states_with(vec![attached], &bfs.space, view, states)?;
        let unmet = |judged: &CheckResults| judged.unmet.get(name).cloned().unwrap_or_default();
        let once = unmet(&bfs.judged);
        if again.found.iter().any(|it| bfs.failure(&it.rule).is_none())
            || again.exercised.contains_key(name) != bfs.judged.exercised.contains_key(name)
            || !unmet(&again).iter().eq(once.iter().chain(once.iter().rev()))
        {
            return Err(scope.protocol.cannot_explore(&format!(
                "the check of {name} remembers earlier steps, and that memory is no part of a \
                 state; keep it in the node, or exclude the property"
            )));
        }
    }
    Ok(())
}

/// Follows random paths of a complete search with nodes that are never cloned, random answers to
/// their draws, and checkers that last the whole run. All must do as they did in the search.
pub(super) fn sample_runs<N: Explorable>(bfs: &mut Bfs<N>, steps: usize) -> Result<(), Error> {
    let (mut rng, long) = (Rng::new(0, 0), steps / 2);
    let short = std::iter::repeat_n(SHORT_RUN, (steps - long).div_ceil(SHORT_RUN));
    for length in short.chain([long]) {
        let scope = bfs.space.scope;
        let mut run = RandomRun::new(&bfs.space)?;
        let mut watch = Watch::new(Watched::Search);
        for number in 0..length {
            watch.beat(None);
            if !run.step(&mut bfs.space, number, &mut rng)? {
                break;
            }
        }
        let failed = run.findings.violations.iter().map(|it| &*it.rule);
        let happened = run.findings.exercised.totals().into_keys();
        let failed = failed.filter(|rule| bfs.failure(rule).is_none());
        let happened = happened.filter(|name| !bfs.judged.exercised.contains_key(name));
        if let Some(name) = failed.chain(happened.map(|it| it as &str)).next() {
            return Err(property_differs(scope, name));
        }
    }
    Ok(())
}

pub(super) fn property_differs<N: Explorable>(scope: &Scope<N>, name: &str) -> Error {
    scope.protocol.cannot_explore(&format!(
        "{name} gives one answer in the search and another in a run, so it depends on more than the \
         state, such as its own memory, a step's number or time, or a timer's delay"
    ))
}

struct RandomRun<'a, N: Explorable> {
    /// Where it is among the search's states.
    state: Vec<u32>,
    /// Their nodes are in `cluster`, except during a step.
    nodes: Vec<NodeState<N>>,
    cluster: Cluster<N>,
    attached: Vec<SearchChecker<'a, N>>,
    findings: Findings,
    /// The search's own nodes, and checkers for them.
    view: ClusterView<N>,
    for_viewer: Vec<SearchChecker<'a, N>>,
}

impl<'a, N: Explorable> RandomRun<'a, N> {
    fn new(space: &Space<'a, N>) -> Result<Self, Error> {
        let scope = space.scope;
        Ok(Self {
            state: space.initial(),
            nodes: (0..scope.nodes).map(NodeState::unstarted).collect(),
            cluster: scope.cluster(),
            attached: checkers::attach(scope)?,
            findings: checkers::findings(scope),
            view: ClusterView::new(scope.cluster()),
            for_viewer: checkers::attach(scope)?,
        })
    }

    /// Returns whether the run can go on.
    fn step(&mut self, space: &mut Space<N>, number: usize, rng: &mut Rng) -> Result<bool, Error> {
        let (mut edges, mut states) = (vec![], vec![]);
        space.tables.edges(&self.state, |transition, next| {
            if !space.transitions.get(transition).crashes_midway {
                edges.push(transition);
                states.extend_from_slice(next);
            }
        });
        let next = |at: usize| &states[at * self.state.len()..][..self.state.len()];
        // Most steps change nothing, and a run of those would get nowhere.
        let mut choices = Vec::from_iter((0..edges.len()).filter(|&at| next(at) != self.state));
        if choices.is_empty() || rng.one_in(2) {
            choices = Vec::from_iter(0..edges.len());
        }
        if choices.is_empty() {
            return Ok(false);
        }
        let transitions = &mut space.transitions;
        let Transition { from, cause, .. } = *transitions.get(edges[rng.pick(&choices)]);

        let node = &mut self.nodes[transitions.state(from).id];
        self.cluster.swap(node.id, &mut node.node, false);
        let (taken, _) = transitions.run(from, node, cause, Answers::Random(rng.next_u64()))?;
        self.cluster.swap(node.id, &mut node.node, node.up);
        let Some(same) = transitions
            .computed(from, cause)
            .find(|&it| transitions.get(it).has_outcome_of(&taken))
        else {
            return Err(transitions.cannot_explore_step(from, cause, NODE_DIFFERS));
        };
        // Its draws may lead out of the bounds, or to a panic that was expected.
        let Some(at) = edges.iter().position(|&it| it == same && taken.to.is_some()) else {
            return Ok(false);
        };
        self.state = next(at).to_vec();
        match panics::catch(|| self.judge(space, number, taken)) {
            Ok(None) => Ok(true),
            Ok(Some(name)) => Err(property_differs(space.scope, name)),
            Err(_) => Err(property_differs(space.scope, "a checker")),
        }
    }

    /// Returns an `eventually` that sees the run's nodes and the search's differently.
    fn judge(&mut self, space: &Space<N>, number: usize, taken: Transition<N>) -> Option<&'a str> {
        let (action, effects) = taken.step?;
        let (model, world) = (&self.cluster, &checkers::world(self.nodes.len()));
        let action = &Action { now: Time::secs(number as u64), ..action };
        for (own, other) in self.attached.iter_mut().zip(&mut self.for_viewer) {
            match &mut own.judge {
                SearchCheck::Steps => {
                    let step = Step { number, action, effects: &effects, model, world };
                    own.checker.step(&step, &mut self.findings);
                }
                SearchCheck::States(check) => check(model, &mut self.findings),
                SearchCheck::Eventually { check, .. }
                    if space.tables.unstarted(&self.state).is_none() =>
                {
                    let shown = self.view.show(space, &self.state);
                    other.reset(shown);
                    if let SearchCheck::Eventually { check: other, .. } = &mut other.judge
                        && check(model).is_ok() != other(shown).is_ok()
                    {
                        return Some(own.names[0]);
                    }
                }
                _ => {}
            }
        }
        None
    }
}
