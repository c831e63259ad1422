//! Runs a node's code once for each pair of its state and an input, and keeps the results.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::draws::{MAX_COMBINATIONS, WideDraws, next_answers};
use super::interner::Interner;
use super::node_state::{NodeState, TimerKinds};
use super::transition::{Cause, EffectsOf, Packet, Transition};
use super::{Explorable, Scope};
use crate::choices::{Answers, Choices, Draws};
use crate::fault::FaultKind;
use crate::panics;
use crate::run::{Watch, Watched};
use crate::timer_id::{equal_but_for_ids, holds_an_id};
use crate::{Action, Cluster, Effects, Enabled, Error, Input, Model, Time};

/// The most timers that one node may have set. Each is a step from every state.
const MAX_TIMERS: usize = 100;

/// A state of a node that the search has met.
pub(super) struct StoredState<N> {
    pub(super) state: NodeState<N>,
    /// Whether it is inside the protocol's bounds.
    pub(super) inside: bool,
    hash: u64,
}

/// The states, packets and transitions of single nodes. State `i` is node `i` before it starts.
pub(super) struct Transitions<'a, N: Explorable> {
    pub(super) states: Vec<StoredState<N>>,
    pub(super) packets: Interner<Packet<N::Message>>,
    pub(super) timers: TimerKinds<N::Timer>,
    pub(super) all: Vec<Transition<N>>,
    pub(super) wide_draws: WideDraws,
    /// A guess at the memory that all of this takes.
    pub(super) bytes: usize,
    by_hash: FxHashMap<u64, Vec<u32>>,
    by_cause: FxHashMap<(u32, Cause), Range<u32>>,
    scope: &'a Scope<'a, N>,
    cluster: Cluster<N>,
    choices: Choices,
}

impl<'a, N: Explorable> Transitions<'a, N> {
    pub(super) fn new(scope: &'a Scope<'a, N>) -> Self {
        let mut cluster = scope.cluster();
        let unstarted = |id| {
            let state = NodeState::unstarted(id);
            StoredState { hash: state.measure().0, state, inside: true }
        };
        Self {
            states: (0..scope.nodes).map(unstarted).collect(),
            packets: Interner::default(),
            timers: TimerKinds(vec![]),
            all: vec![],
            wide_draws: WideDraws::default(),
            bytes: 0,
            by_hash: FxHashMap::default(),
            by_cause: FxHashMap::default(),
            scope,
            choices: cluster.answer_draws(),
            cluster,
        }
    }

    pub(super) fn state(&self, state: u32) -> &NodeState<N> {
        &self.states[state as usize].state
    }

    pub(super) fn get(&self, transition: u32) -> &Transition<N> {
        &self.all[transition as usize]
    }

    /// The same as [`of`](Self::of), if that has been asked.
    pub(super) fn computed(&self, state: u32, cause: Cause) -> Range<u32> {
        self.by_cause.get(&(state, cause)).cloned().unwrap_or_default()
    }

    /// The numbers of the transitions that `cause` can bring about: one for each outcome.
    pub(super) fn of(&mut self, state: u32, cause: Cause) -> Result<Range<u32>, Error> {
        if let Some(known) = self.by_cause.get(&(state, cause)) {
            return Ok(known.clone());
        }
        let first = self.all.len();
        self.add_outcomes(state, cause)?;
        // Elsewhere the last packets of a step can be lost, or need never arrive, in any case.
        if self.scope.links.must_arrive && self.scope.has_crashes() {
            (first..self.all.len()).try_for_each(|whole| self.add_crashes_inside(whole))?;
        }
        for new in &self.all[first..] {
            let each = 2 * size_of_val(new) + 64 * new.sends.len();
            self.bytes += each * (1 + new.other_delays.len());
        }
        let numbers = first as u32..self.all.len() as u32;
        self.by_cause.insert((state, cause), numbers.clone());
        Ok(numbers)
    }

    fn add_outcomes(&mut self, state: u32, cause: Cause) -> Result<(), Error> {
        let (mut answers, mut wide, mut watch) =
            (Answers::default(), vec![], Watch::new(Watched::Search));
        let mut outcomes = FxHashMap::<_, Vec<usize>>::default();
        for _ in 0..MAX_COMBINATIONS {
            watch.beat(Some(self.state(state).id));
            let (mut new, asked) = self.run_known(state, cause, answers)?;
            self.sample_wide_draws(&mut new, &asked, &mut wide)?;
            if asked.bounds.is_empty() && outcomes.is_empty() {
                self.all.push(new);
                return Ok(());
            }
            let alike = outcomes.entry((new.to, new.sends.clone())).or_default();
            match alike.iter().find(|&&known| self.all[known].has_outcome_of(&new)) {
                None => {
                    alike.push(self.all.len());
                    self.all.push(new);
                }
                Some(&known) if self.all[known].delays().ne(new.delays()) => {
                    new.other_delays.extend(new.step.map(|(_, effects)| effects));
                    self.all[known].other_delays = new.other_delays;
                }
                Some(_) => {}
            }
            match next_answers(&asked, &wide) {
                Some(next) => answers = next,
                None => return Ok(()),
            }
        }
        let what = format!("makes draws with over {MAX_COMBINATIONS} combinations in one step");
        Err(self.cannot_explore_step(state, cause, &what))
    }

    /// Adds a copy of a transition for each send before which the node can crash.
    fn add_crashes_inside(&mut self, whole: usize) -> Result<(), Error> {
        let Transition { from, cause, to, ref answers, ref sends, .. } = self.all[whole];
        let (answers, sends) = (Answers::Listed(answers.clone()), sends.len());
        let Some(to) = to.filter(|&to| sends > 0 && self.state(to).up) else { return Ok(()) };
        let crashing = NodeState { mid_fault: true, ..self.state(to).clone() };
        let to = Some(self.intern(&crashing, self.states[to as usize].inside));
        for sent in 0..sends {
            let (mut transition, _) = self.run_known(from, cause, answers.clone())?;
            transition.sends.truncate(sent);
            self.all.push(Transition { to, crashes_midway: true, ..transition });
        }
        Ok(())
    }

    /// The input that the node is handed, if it is handed any.
    fn input(&self, state: u32, cause: Cause) -> Option<Input<N::Message, N::Timer>> {
        Some(match cause {
            Cause::Start { new_identity } => Input::Start { new_identity },
            Cause::Crash => Input::Crash,
            Cause::Leave => Input::Leave,
            Cause::Timer(at) => {
                Input::Timer(self.timers.get(self.state(state).timers[at]).timer.clone())
            }
            Cause::Receive(packet) => {
                let Packet { from, message, .. } = &self.packets[packet];
                Input::Receive { from: *from, message: message.clone() }
            }
            Cause::Request(call) => Input::Request(self.scope.calls[call].clone().into()),
            Cause::Disconnect(peer) => Input::Disconnect { peer },
            Cause::Lose(_) | Cause::Break(_) => return None,
        })
    }

    /// Takes one step on a clone of a known state.
    pub(super) fn run_known(
        &mut self,
        from: u32,
        cause: Cause,
        answers: Answers,
    ) -> Result<(Transition<N>, Draws), Error> {
        let known = self.states.len();
        let result = self.run(from, &mut self.state(from).clone(), cause, answers)?;
        // At once, since such a node can make new states for ever.
        if self.states.len() > known {
            self.check_unchanged(from)?;
        }
        Ok(result)
    }

    /// Refuses a node whose known state has changed since it was stored.
    pub(super) fn check_unchanged(&self, state: u32) -> Result<(), Error> {
        let StoredState { state, hash, .. } = &self.states[state as usize];
        if state.measure().0 == *hash {
            return Ok(());
        }
        let why = format!("node {} changes memory that its clones share", state.id);
        Err(self.scope.protocol.cannot_explore(&why))
    }

    /// Takes one step on `state`, which is equal to the known state `from`.
    pub(super) fn run(
        &mut self,
        from: u32,
        state: &mut NodeState<N>,
        cause: Cause,
        answers: Answers,
    ) -> Result<(Transition<N>, Draws), Error> {
        let id = state.id;
        let action =
            self.input(from, cause).map(|input| Action { node: id, now: Time::ZERO, input });
        let (cluster, mut effects) = (&mut self.cluster, Effects::default());
        state.move_into(cluster);
        self.choices.give(answers);
        let stepped = panics::catch(|| {
            let action = action.filter(|action| cluster.enabled(action) == Enabled::Yes);
            action.inspect(|action| cluster.step(action, &mut effects))
        });
        let asked = self.choices.take();
        if let Some(what) = asked.uncovered.or_else(|| passes_on_an_id::<N>(&effects)) {
            return Err(self.cannot_explore_step(from, cause, what));
        }
        let mut transition = Transition {
            from,
            cause,
            answers: asked.answers.clone(),
            to: None,
            sends: vec![],
            crashes_midway: false,
            served: vec![],
            step: None,
            other_delays: vec![],
        };
        let Ok(action) = stepped else { return Ok((transition, asked)) };

        let bounds = &self.scope.hooks.search_bounds;
        let inside = panics::catch(|| bounds.iter().all(|(_, holds)| holds(&self.cluster, id)))
            .map_err(|panic| Error::Input(format!("a bound panicked: {panic}")))?;
        state.take_from(&mut self.cluster);
        if action.is_some() {
            state.mid_fault = cause == Cause::Crash && !self.scope.admits(FaultKind::Crash);
        }
        let fired = if let Cause::Timer(at) = cause { Some(at) } else { None };
        transition.served = self.timers.update(&mut state.timers, fired, &effects, state.up);
        if inside && state.timers.len() > MAX_TIMERS {
            let what = format!(
                "has over {MAX_TIMERS} timers set, so the search may have no end; cancel those that it no longer needs, or bound its states"
            );
            return Err(self.cannot_explore_step(from, cause, &what));
        }
        transition.sends =
            effects.sends.iter().map(|send| self.packets.intern(Packet::new(id, send))).collect();
        transition.to = Some(self.intern(state, inside));
        transition.step = action.map(|action| (action, effects));
        Ok((transition, asked))
    }

    fn intern(&mut self, state: &NodeState<N>, inside: bool) -> u32 {
        let (hash, bytes) = state.measure();
        let alike = self.by_hash.entry(hash).or_default();
        let same = |&known: &u32| {
            let known = &self.states[known as usize];
            known.inside == inside && equal_but_for_ids(&known.state, state)
        };
        alike.iter().copied().find(same).unwrap_or_else(|| {
            // Each thread that judges properties keeps a copy too.
            self.bytes += 3 * bytes + 64;
            alike.push(self.states.len() as u32);
            self.states.push(StoredState { state: state.clone(), inside, hash });
            self.states.len() as u32 - 1
        })
    }

    /// The error for a node that does `what` in a step.
    pub(super) fn cannot_explore_step(&self, state: u32, cause: Cause, what: &str) -> Error {
        let when = match self.input(state, cause) {
            Some(Input::Receive { message, .. }) => format!("on receiving {}", N::label(&message)),
            Some(Input::Timer(timer)) => format!("on timer {timer:?}"),
            Some(Input::Request(call)) => format!("on {}", call.text()),
            Some(Input::Start { .. }) => "as it starts".to_owned(),
            Some(Input::Disconnect { .. }) => "on being disconnected".to_owned(),
            _ => "as it goes down".to_owned(),
        };
        let node = self.state(state).id;
        self.scope.protocol.cannot_explore(&format!("{when}, node {node} {what}"))
    }
}

/// States that differ only in their timers' ids are merged, which is wrong once an id is elsewhere.
fn passes_on_an_id<N: Explorable>(effects: &EffectsOf<N>) -> Option<&'static str> {
    let is_passed = effects.sends.iter().any(|(_, message)| holds_an_id(message))
        || effects.timers.iter().any(|request| holds_an_id(&request.timer));
    is_passed.then_some("puts a timer's id in a message or a timer; use a counter of its own")
}
