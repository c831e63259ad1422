//! Runs a node's code once for each pair of its state and an input, and keeps the results.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Explorable;
use super::interner::Interner;
use super::local::{Local, TimerKinds};
use crate::choices::Choices;
use crate::rng::mix;
use crate::run::{Watch, panics};
use crate::sim::Simulation;
use crate::timer_id::equal_but_for_ids;
use crate::{Action, Cluster, Effects, Enabled, Error, Input, Model, Node, NodeId, Time};

/// A draw with more answers than this is not enumerated, so it may only set a delay.
const MAX_ANSWERS: u64 = 1_024;
/// The most combinations of answers that one step may have.
const MAX_COMBINATIONS: usize = 1 << 16;

pub(super) type ActionOf<N> = <Cluster<N> as Model>::Action;
pub(super) type EffectsOf<N> = <Cluster<N> as Model>::Effects;

/// A message with its two ends. The search knows one by its number.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Packet<M> {
    pub(super) from: NodeId,
    pub(super) to: NodeId,
    pub(super) message: M,
}

/// What happens to a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Cause {
    Start {
        new_identity: bool,
    },
    Crash,
    Leave,
    /// The timer at this place among those that it has set fires.
    Timer(usize),
    /// The packet of this number arrives.
    Receive(u32),
    /// The packet of this number is lost.
    Lose(u32),
    /// Its connection to this peer breaks. Neither knows yet.
    Break(NodeId),
    /// It hears of that.
    Disconnect(NodeId),
}

/// What one cause does to one state of a node, given the answers to its draws.
pub(super) struct Transition<N: Node> {
    pub(super) from: u32,
    pub(super) cause: Cause,
    pub(super) answers: Vec<u64>,
    /// The next state, unless the node panics.
    pub(super) to: Option<u32>,
    pub(super) sends: Vec<u32>,
    /// The kinds of timer that it is fair to; see [`TimerKinds::update`].
    pub(super) served: Vec<u32>,
    /// None if the input is not enabled, and so is dropped, as the simulator drops it.
    pub(super) step: Option<(ActionOf<N>, EffectsOf<N>)>,
    /// Its effects at the other end of each draw that only sets a delay, which properties can see.
    pub(super) other_delays: Vec<EffectsOf<N>>,
}

impl<N: Node> Transition<N> {
    fn has_outcome_of(&self, other: &Self) -> bool {
        let events = |it: &Self| {
            let events = it.step.as_ref().map(|(_, effects)| &effects.events);
            events.map(|events| Vec::from_iter(events.iter().map(|event| format!("{event:?}"))))
        };
        (self.to, &self.sends, &self.served) == (other.to, &other.sends, &other.served)
            && events(self) == events(other)
    }

    fn delays(&self) -> impl Iterator<Item = Time> {
        self.step.iter().flat_map(|(_, effects)| &effects.timers).map(|timer| timer.delay)
    }
}

/// A state of a node that the search has met.
pub(super) struct Known<N> {
    pub(super) local: Local<N>,
    /// Whether it is inside the protocol's bounds.
    pub(super) inside: bool,
    next_timer: u64,
}

/// The states, packets and transitions of single nodes. State `i` is node `i` before it starts.
pub(super) struct Transitions<'a, N: Explorable> {
    pub(super) states: Vec<Known<N>>,
    pub(super) packets: Interner<Packet<N::Message>>,
    pub(super) timers: TimerKinds<N::Timer>,
    pub(super) all: Vec<Transition<N>>,
    /// A guess at the memory that all of this takes.
    pub(super) bytes: usize,
    by_hash: FxHashMap<u64, Vec<u32>>,
    by_cause: FxHashMap<(u32, Cause), Range<u32>>,
    protocol: &'a Simulation<Cluster<N>>,
    cluster: Cluster<N>,
    choices: Choices,
}

impl<'a, N: Explorable> Transitions<'a, N> {
    pub(super) fn new(protocol: &'a Simulation<Cluster<N>>, mut cluster: Cluster<N>) -> Self {
        let unstarted = |id| Known { local: Local::unstarted(id), inside: true, next_timer: 0 };
        Self {
            states: (0..cluster.size()).map(unstarted).collect(),
            packets: Interner::new(),
            timers: TimerKinds(vec![]),
            all: vec![],
            bytes: 0,
            by_hash: FxHashMap::default(),
            by_cause: FxHashMap::default(),
            protocol,
            choices: cluster.answer_draws(),
            cluster,
        }
    }

    pub(super) fn local(&self, state: u32) -> &Local<N> {
        &self.states[state as usize].local
    }

    pub(super) fn get(&self, transition: u32) -> &Transition<N> {
        &self.all[transition as usize]
    }

    /// The same as [`of`](Self::of), if that has been asked.
    pub(super) fn known(&self, state: u32, cause: Cause) -> Range<u32> {
        self.by_cause.get(&(state, cause)).cloned().unwrap_or_default()
    }

    /// The numbers of the transitions that `cause` can bring about: one for each outcome.
    pub(super) fn of(&mut self, state: u32, cause: Cause) -> Result<Range<u32>, Error> {
        if let Some(known) = self.by_cause.get(&(state, cause)) {
            return Ok(known.clone());
        }
        let (first, mut answers) = (self.all.len(), vec![]);
        let mut watch = Watch::of_search();
        for _ in 0..MAX_COMBINATIONS {
            watch.beat(Some(self.local(state).id));
            let (mut transition, bounds) = self.run(state, cause, &answers, 0)?;
            transition.other_delays = self.check_wide_draws(&transition, &bounds)?;
            answers.clone_from(&transition.answers);
            match self.all[first..].iter_mut().find(|known| known.has_outcome_of(&transition)) {
                None => {
                    let each = 2 * size_of_val(&transition) + 64 * transition.sends.len();
                    self.bytes += each * (1 + transition.other_delays.len());
                    self.all.push(transition);
                }
                Some(known) if known.delays().ne(transition.delays()) => {
                    known.other_delays = transition.other_delays;
                    known.other_delays.extend(transition.step.map(|(_, effects)| effects));
                }
                Some(_) => {}
            }
            let has_more = |&at: &usize| bounds[at] <= MAX_ANSWERS && answers[at] + 1 < bounds[at];
            let Some(at) = (0..bounds.len()).rfind(has_more) else {
                let numbers = first as u32..self.all.len() as u32;
                self.by_cause.insert((state, cause), numbers.clone());
                return Ok(numbers);
            };
            answers.truncate(at + 1);
            answers[at] += 1;
        }
        let what = format!("makes draws with over {MAX_COMBINATIONS} combinations in one step");
        Err(self.refusal(state, cause, &what))
    }

    /// Tries each draw that is too wide to enumerate at both its ends and in between. It must
    /// change the delay of a timer, and nothing else. Returns the effects at the upper ends.
    fn check_wide_draws(
        &mut self,
        base: &Transition<N>,
        bounds: &[u64],
    ) -> Result<Vec<EffectsOf<N>>, Error> {
        let mut upper = vec![];
        for (at, &bound) in bounds.iter().enumerate().filter(|&(_, &bound)| bound > MAX_ANSWERS) {
            let between = (1..=4).map(|salt| mix(salt << 32 | self.all.len() as u64) % bound);
            let (mut answers, mut sets_delay, mut does_more) = (base.answers.clone(), false, false);
            for answer in Vec::from_iter([1, bound / 2, bound - 1].into_iter().chain(between)) {
                answers[at] = answer;
                let (other, asked) = self.run(base.from, base.cause, &answers, 0)?;
                sets_delay |= other.delays().ne(base.delays());
                does_more |= asked.len() != bounds.len() || !other.has_outcome_of(base);
                upper
                    .extend(other.step.filter(|_| answer == bound - 1).map(|(_, effects)| effects));
            }
            if does_more || !sets_delay {
                let what = format!(
                    "draws one of {bound} values for something other than a timer's delay, and a \
                     search tries at most {MAX_ANSWERS}"
                );
                return Err(self.refusal(base.from, base.cause, &what));
            }
        }
        Ok(upper)
    }

    /// Takes every transition again, with other timer ids. Each must do what it did before.
    pub(super) fn audit(&mut self) -> Result<(), Error> {
        let mut watch = Watch::of_search();
        // In another order, or a static that the start resets would repeat itself.
        for number in (0..self.all.len()).rev() {
            let Transition { from, cause, ref answers, .. } = self.all[number];
            watch.beat(Some(self.local(from).id));
            let (again, _) = self.run(from, cause, &answers.clone(), 1_001)?;
            if !again.has_outcome_of(&self.all[number]) {
                let what = "does different things from one state, so it depends on something \
                            outside that, such as a static, the system or the number in a timer's id";
                return Err(self.refusal(from, cause, what));
            }
        }
        Ok(())
    }

    /// The input that the node is handed, if it is handed any.
    pub(super) fn input(&self, state: u32, cause: Cause) -> Option<Input<N::Message, N::Timer>> {
        Some(match cause {
            Cause::Start { new_identity } => Input::Start { new_identity },
            Cause::Crash => Input::Crash,
            Cause::Leave => Input::Leave,
            Cause::Timer(at) => {
                Input::Timer(self.timers.get(self.local(state).timers[at]).0.clone())
            }
            Cause::Receive(packet) => {
                let Packet { from, message, .. } = &self.packets[packet];
                Input::Receive { from: *from, message: message.clone() }
            }
            Cause::Disconnect(peer) => Input::Disconnect { peer },
            Cause::Lose(_) | Cause::Break(_) => return None,
        })
    }

    /// Takes one step. Also returns how many answers each of its draws could have had.
    fn run(
        &mut self,
        from: u32,
        cause: Cause,
        answers: &[u64],
        skipped_ids: u64,
    ) -> Result<(Transition<N>, Vec<u64>), Error> {
        let Known { local, next_timer, .. } = &self.states[from as usize];
        let (mut local, next_timer) = (local.clone(), next_timer + skipped_ids);
        let id = local.id;
        let action =
            self.input(from, cause).map(|input| Action { node: id, now: Time::ZERO, input });
        let cluster = &mut self.cluster;
        local.enter(cluster);
        cluster.slot(id).1.timers = next_timer;
        self.choices.give(answers);

        let mut effects = Effects::default();
        let stepped = panics::catch(|| {
            let action = action.filter(|action| cluster.enabled(action) == Enabled::Yes);
            action.inspect(|action| cluster.step(action, &mut effects))
        });
        let asked = self.choices.take();
        if let Some(what) = asked.uncovered {
            return Err(self.refusal(from, cause, what));
        }
        if effects.stopped && self.protocol.ordered_links {
            return Err(self.refusal(
                from,
                cause,
                "stops, and on ordered links a search keeps every node up",
            ));
        }
        let mut answers = answers.to_vec();
        answers.resize(asked.bounds.len(), 0);
        let mut transition = Transition {
            from,
            cause,
            answers,
            to: None,
            sends: vec![],
            served: vec![],
            step: None,
            other_delays: vec![],
        };
        let Ok(action) = stepped else { return Ok((transition, asked.bounds)) };

        let bounds = &self.protocol.exploring.bounds;
        let inside = panics::catch(|| bounds.iter().all(|(_, holds)| holds(&self.cluster, id)))
            .map_err(|panic| Error::Input(format!("a bound panicked: {panic}")))?;
        local.leave(&mut self.cluster);
        local.downs += u32::from(action.is_some() && matches!(cause, Cause::Crash | Cause::Leave));
        local.breaks += u32::from(matches!(cause, Cause::Break(_)));
        let fired = if let Cause::Timer(at) = cause { Some(at) } else { None };
        transition.served = self.timers.update(&mut local.timers, fired, &effects, local.up);
        for (to, message) in &effects.sends {
            let packet = Packet { from: id, to: *to, message: message.clone() };
            transition.sends.push(self.packets.intern(packet));
        }
        let next_timer = self.cluster.process(id).timers;
        transition.to = Some(self.intern(Known { local, inside, next_timer }));
        transition.step = action.map(|action| (action, effects));
        Ok((transition, asked.bounds))
    }

    fn intern(&mut self, new: Known<N>) -> u32 {
        let (hash, bytes) = new.local.measure();
        let alike = self.by_hash.entry(hash).or_default();
        let same = |&state: &u32| equal_but_for_ids(&self.states[state as usize].local, &new.local);
        alike.iter().copied().find(same).unwrap_or_else(|| {
            // Each thread that judges properties keeps a copy too.
            self.bytes += 3 * bytes + 64;
            alike.push(self.states.len() as u32);
            self.states.push(new);
            self.states.len() as u32 - 1
        })
    }

    fn refusal(&self, state: u32, cause: Cause, what: &str) -> Error {
        let when = match self.input(state, cause) {
            Some(Input::Receive { message, .. }) => format!("on receiving {}", N::label(&message)),
            Some(Input::Timer(timer)) => format!("on timer {timer:?}"),
            Some(Input::Start { .. }) => "as it starts".to_owned(),
            Some(Input::Disconnect { .. }) => "on being disconnected".to_owned(),
            _ => "as it goes down".to_owned(),
        };
        self.protocol.cannot_explore(&format!("{when}, node {} {what}", self.local(state).id))
    }
}
