//! Takes the steps of a path on real nodes, through the runner that every driver shares.
//!
//! It keeps a network and timers of its own, and takes nothing on trust from the search: each packet
//! must have been sent, each timer set, and a loop must close and be fair.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::judge::{self, Attached};
use super::local::{Local, Pending, TimerKinds};
use super::space::Space;
use super::story::Walked;
use super::transitions::{ActionOf, Cause, EffectsOf, Packet};
use super::{Explorable, Scope};
use crate::check::{Judge, PANIC, World};
use crate::choices::Choices;
use crate::run::{Driver, RecordedStep, Recorder, Runner, StepKind, Watch, panics};
use crate::timer_id::equal_but_for_ids;
use crate::{Action, Cluster, Effects, Enabled, Error, Input, Model, Networked, NodeId, Time};

/// One step of a path, as a repro file holds it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PathStep {
    pub(super) node: NodeId,
    input: Kind,
    from: Option<NodeId>,
    /// The message or the timer, as `Debug` writes it.
    what: Option<String>,
    /// Which of those that are written alike it is, from 0.
    nth: Option<usize>,
    /// The answers to the node's draws.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    draws: Vec<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Start,
    Replace,
    Crash,
    Leave,
    Timer,
    Receive,
    Lose,
    /// Its connection to `from` breaks.
    Break,
    /// It hears of that.
    Disconnect,
}

/// A packet that was sent.
struct Flight<M> {
    packet: Packet<M>,
    /// The step that sent it, and its place among that step's sends.
    origin: (usize, usize),
    /// Whether it has arrived or been lost.
    over: bool,
}

/// What a loop has done so far.
struct Lap<N> {
    start: Vec<Local<N>>,
    /// The timers that were set at its start, and have not been served.
    timers: BTreeSet<(NodeId, u32)>,
    /// Places in the network, of the packets that it must deliver, has sent and has delivered.
    owed: Vec<usize>,
    sent: Vec<usize>,
    delivered: Vec<usize>,
    /// What was wrong at its start, unless the property has held since.
    wrong: Option<String>,
}

pub(super) struct Walk<'a, N: Explorable> {
    scope: &'a Scope<'a, N>,
    runner: Runner<'a, Cluster<N>>,
    attached: Vec<Attached<'a, N>>,
    choices: Choices,
    recorder: Recorder,
    kinds: TimerKinds<N::Timer>,
    timers: Vec<Vec<Pending>>,
    network: Vec<Flight<N::Message>>,
    /// The breaks that nodes have yet to hear of: a node, its peer, and how many packets came before.
    unheard: Vec<(NodeId, NodeId, usize)>,
    /// The `eventually` that the path is to break, if it is one.
    rule: &'a str,
    lap: Option<Lap<N>>,
    panicked: bool,
}

struct Unobserved;

impl<M: Model> Driver<M> for Unobserved {
    fn after_step(&mut self, _: &M::Action, _: &M::Effects, _: &M, _: &mut World) {}
}

impl<'a, N: Explorable> Walk<'a, N> {
    fn new(scope: &'a Scope<'a, N>, rule: &'a str, length: usize) -> Result<Self, Error> {
        let mut cluster = scope.cluster();
        let choices = cluster.answer_draws();
        let mut runner =
            Runner::new(cluster, &scope.protocol.properties, judge::world(scope.nodes));
        runner.findings.excluded.clone_from(&scope.excluded);
        let names = (0..scope.nodes).map(|node| node.to_string()).collect();
        Ok(Self {
            scope,
            runner,
            attached: judge::attach(scope)?,
            choices,
            recorder: Recorder::new(names, length + 1),
            kinds: TimerKinds(vec![]),
            timers: vec![vec![]; scope.nodes],
            network: vec![],
            unheard: vec![],
            rule,
            lap: None,
            panicked: false,
        })
    }

    /// Follows the steps of a file as far as they can be taken. A loop begins before `loop_from`.
    pub(super) fn replay(
        scope: &'a Scope<'a, N>,
        steps: &[PathStep],
        loop_from: Option<usize>,
        rule: &'a str,
    ) -> Result<Walked, Error> {
        Self::new(scope, rule, steps.len())?
            .follow(steps.len(), loop_from, |_, at| steps[at].clone())
    }

    /// Follows transitions that a search found, and also returns them as a file holds them.
    pub(super) fn along(
        scope: &'a Scope<'a, N>,
        space: &Space<N>,
        transitions: &[u32],
        loop_from: Option<usize>,
        rule: &'a str,
    ) -> Result<(Vec<PathStep>, Walked), Error> {
        let mut steps = vec![];
        let walk = Self::new(scope, rule, transitions.len())?;
        let walked = walk.follow(transitions.len(), loop_from, |walk, at| {
            steps.push(walk.name(space, transitions[at]));
            steps[at].clone()
        })?;
        Ok((steps, walked))
    }

    fn follow(
        mut self,
        length: usize,
        loop_from: Option<usize>,
        mut next: impl FnMut(&Self, usize) -> PathStep,
    ) -> Result<Walked, Error> {
        let (mut taken, mut watch) = (0, Watch::of_search());
        loop {
            if loop_from == Some(taken) {
                self.begin_lap();
            }
            if taken == length || self.panicked {
                break;
            }
            let step = next(&self, taken);
            watch.beat(Some(step.node));
            if !self.take(&step)? {
                break;
            }
            taken += 1;
        }
        if taken == length {
            self.end_lap();
        }
        let Self { runner, recorder, .. } = self;
        let run = recorder.finish(runner.steps, runner.findings.violations);
        Ok(Walked { run, stuck_at: (taken < length).then_some(taken) })
    }

    fn name(&self, space: &Space<N>, transition: u32) -> PathStep {
        let (known, transition) = (&space.transitions, space.transitions.get(transition));
        let local = known.local(transition.from);
        let (input, from, what) = match transition.cause {
            Cause::Start { new_identity: false } => (Kind::Start, None, None),
            Cause::Start { new_identity: true } => (Kind::Replace, None, None),
            Cause::Crash => (Kind::Crash, None, None),
            Cause::Leave => (Kind::Leave, None, None),
            Cause::Break(peer) => (Kind::Break, Some(peer), None),
            Cause::Disconnect(peer) => (Kind::Disconnect, Some(peer), None),
            Cause::Timer(at) => {
                (Kind::Timer, None, Some(format!("{:?}", known.timers.get(local.timers[at]).0)))
            }
            Cause::Receive(packet) | Cause::Lose(packet) => {
                let Packet { from, message, .. } = &known.packets[packet];
                let lost = matches!(transition.cause, Cause::Lose(_));
                (
                    if lost { Kind::Lose } else { Kind::Receive },
                    Some(*from),
                    Some(format!("{message:?}")),
                )
            }
        };
        let draws = transition.answers.clone();
        let step = PathStep { node: local.id, input, from, what, nth: None, draws };
        let mut candidates = self.candidates(&step).into_iter().enumerate();
        let nth = match transition.cause {
            Cause::Timer(at) => {
                let wanted = local.timers[at];
                let older = local.timers[..at].iter().filter(|it| it.kind == wanted.kind).count();
                let kind = |at: usize| self.kinds.get(self.timers[local.id][at]);
                candidates.filter(|&(_, at)| kind(at) == known.timers.get(wanted)).nth(older)
            }
            Cause::Receive(packet) | Cause::Lose(packet) => {
                candidates.find(|&(_, at)| self.network[at].packet == known.packets[packet])
            }
            _ => None,
        };
        PathStep { nth: nth.map(|(nth, _)| nth).filter(|&nth| nth > 0), ..step }
    }

    /// The places of the timers or the packets that a step can mean.
    fn candidates(&self, step: &PathStep) -> Vec<usize> {
        let is_written = |it: &dyn std::fmt::Debug| Some(format!("{it:?}")) == step.what;
        if step.input == Kind::Timer {
            let timers = &self.timers[step.node];
            return Vec::from_iter(
                (0..timers.len()).filter(|&at| is_written(&self.kinds.get(timers[at]).0)),
            );
        }
        let links = self.scope.links;
        let end =
            self.news(step.node, step.from).map_or(self.network.len(), |at| self.unheard[at].2);
        let is_open = |flight: &Flight<_>| {
            (Some(flight.packet.from), flight.packet.to) == (step.from, step.node)
                && (links.duplicating || !flight.over)
        };
        let open = (0..end).filter(|&at| is_open(&self.network[at]));
        let next = open.take(if links.ordered { 1 } else { usize::MAX });
        let mut found =
            Vec::from_iter(next.filter(|&at| is_written(&self.network[at].packet.message)));
        found.sort_by_key(|&at| self.network[at].over);
        found
    }

    /// The place of the first break with `peer` that a node has yet to hear of.
    fn news(&self, node: NodeId, peer: Option<NodeId>) -> Option<usize> {
        self.unheard.iter().position(|it| (it.0, Some(it.1)) == (node, peer))
    }

    /// Returns whether the step was possible.
    fn take(&mut self, step: &PathStep) -> Result<bool, Error> {
        let (node, chosen) = (step.node, self.candidates(step).get(step.nth.unwrap_or(0)).copied());
        let is_up = self.runner.model.observe(node).is_some();
        let (mut fired, mut origin) = (None, None);
        let input = match (step.input, chosen) {
            (Kind::Start | Kind::Replace, _) if !is_up => {
                Input::Start { new_identity: step.input == Kind::Replace }
            }
            (Kind::Crash, _) => Input::Crash,
            (Kind::Leave, _) => Input::Leave,
            (Kind::Timer, Some(at)) => {
                fired = Some(at);
                Input::Timer(self.kinds.get(self.timers[node][at]).0.clone())
            }
            (Kind::Break, _) if self.scope.links.ordered => {
                let ends = step.from.into_iter().flat_map(|peer| [(node, peer), (peer, node)]);
                self.unheard.extend(ends.map(|(node, peer)| (node, peer, self.network.len())));
                return Ok(true);
            }
            (Kind::Disconnect, _) => {
                let Some(at) = self.news(node, step.from) else { return Ok(false) };
                let (_, peer, end) = self.unheard.remove(at);
                for at in 0..end {
                    let Flight { packet, over, .. } = &self.network[at];
                    if (packet.from, packet.to, over) == (peer, node, &false) {
                        self.lose(at, "connection broken");
                    }
                }
                Input::Disconnect { peer }
            }
            (Kind::Lose, Some(at)) if self.scope.links.lossy => {
                self.lose(at, "loss");
                return Ok(true);
            }
            (Kind::Receive, Some(at)) => {
                self.lap.iter_mut().for_each(|lap| lap.delivered.push(at));
                self.network[at].over = true;
                origin = Some(self.network[at].origin.0);
                let Packet { from, message, .. } = &self.network[at].packet;
                Input::Receive { from: *from, message: message.clone() }
            }
            _ => return Ok(false),
        };
        self.choices.give(&step.draws);
        let taken = self.perform(&Action { node, now: Time::ZERO, input }, origin);
        if let Some(what) = self.choices.take().uncovered {
            return Err(self.scope.protocol.cannot_explore(&format!("node {node} {what}")));
        }
        if let (false, Kind::Receive, Some(at)) = (taken || self.panicked, step.input, chosen) {
            self.lose(at, if is_up { "rejected" } else { "node down" });
        }
        let nothing = Effects::default();
        let effects: &EffectsOf<N> = if taken { &self.runner.effects } else { &nothing };
        let is_up = self.runner.model.observe(node).is_some();
        for kind in self.kinds.update(&mut self.timers[node], fired, effects, is_up) {
            self.lap.iter_mut().for_each(|lap| _ = lap.timers.remove(&(node, kind)));
        }
        let first = self.network.len();
        for (send, (to, message)) in effects.sends.iter().enumerate() {
            self.lap.iter_mut().for_each(|lap| lap.sent.push(self.network.len()));
            let packet = Packet { from: node, to: *to, message: message.clone() };
            self.network.push(Flight {
                packet,
                origin: (self.runner.steps - 1, send),
                over: false,
            });
        }
        for at in first..self.network.len() {
            if self.news(node, Some(self.network[at].packet.to)).is_some() {
                self.lose(at, "connection broken");
            }
        }
        if self.lap.is_some() && self.wrong().is_none() {
            self.lap = None;
        }
        Ok(true)
    }

    /// Takes and records one action, and returns whether it was enabled and returned.
    fn perform(&mut self, action: &ActionOf<N>, cause: Option<usize>) -> bool {
        let Self { runner, recorder, attached, .. } = self;
        let number = runner.steps;
        let wanted = recorder.wants(number, |node| runner.model.describe(node));
        let stepped = panics::catch(|| {
            let taken = runner.step(action, &mut Unobserved) == Enabled::Yes;
            for attached in attached.iter_mut().filter(|_| taken) {
                match &mut attached.judge {
                    Judge::States(check) => check(&runner.model, &mut runner.findings),
                    // For its panics, which the search met.
                    Judge::Eventually(check) if runner.steps >= runner.model.size() => {
                        _ = check(&runner.model);
                    }
                    _ => {}
                }
            }
            taken
        });
        if let Err(panic) = &stepped {
            let who =
                if runner.in_model { format!("node {}", action.node) } else { "a checker".into() };
            runner.findings.fail(PANIC, &[action.node], || format!("{who} panicked: {panic}"));
            (runner.steps, self.panicked) = (number + 1, true);
        }
        if wanted && runner.steps > number {
            let effects = stepped.is_ok().then_some(&runner.effects);
            let change = recorder.change(action.node, || runner.model.describe(action.node));
            recorder.push(RecordedStep {
                cause,
                change,
                ..RecordedStep::of::<Cluster<N>>(action, effects)
            });
        }
        runner.new_violations();
        stepped == Ok(true)
    }

    fn lose(&mut self, at: usize, why: &'static str) {
        self.network[at].over = true;
        let (step, send) = self.network[at].origin;
        if let Some(step) = self.recorder.get_mut(step) {
            step.sends[send].lost = Some(why);
        }
    }

    /// What keeps the `eventually` from holding now.
    fn wrong(&mut self) -> Option<String> {
        let attached = self.attached.iter_mut().find(|it| it.names.first() == Some(&self.rule))?;
        let Judge::Eventually(check) = &mut attached.judge else { return None };
        panics::catch(|| check(&self.runner.model).err()).ok()?
    }

    fn locals(&mut self) -> Vec<Local<N>> {
        let local = |id: NodeId| {
            let mut local = Local { timers: self.timers[id].clone(), ..Local::unstarted(id) };
            local.leave(&mut self.runner.model);
            local.clone().enter(&mut self.runner.model);
            local
        };
        (0..self.scope.nodes).map(local).collect()
    }

    fn begin_lap(&mut self) {
        let start = self.locals();
        let timers = start.iter().flat_map(|it| it.timers.iter().map(|timer| (it.id, timer.kind)));
        let owed = Vec::from_iter((0..self.network.len()).filter(|&at| !self.network[at].over));
        let (sent, delivered) = (vec![], vec![]);
        self.lap = Some(Lap {
            timers: timers.collect(),
            start,
            owed,
            sent,
            delivered,
            wrong: self.wrong(),
        });
        if self.recorder.wants(self.runner.steps, |node| self.runner.model.describe(node)) {
            let text = "the faults are over, and what follows repeats for ever".to_owned();
            self.recorder.push(RecordedStep { kind: StepKind::Calm, text, ..Default::default() });
        }
        self.runner.steps += 1;
    }

    /// Fails the `eventually` if the loop has closed, and can be gone round for ever.
    fn end_lap(&mut self) {
        let Some(Lap { start, timers, owed, sent, delivered, wrong: Some(wrong) }) =
            self.lap.take()
        else {
            return;
        };
        let is_among = |at: usize, others: &[usize]| {
            others.iter().any(|&other| self.network[other].packet == self.network[at].packet)
        };
        let lost = Vec::from_iter(owed.into_iter().filter(|&at| !is_among(at, &delivered)));
        let is_fair = timers.is_empty()
            && self.unheard.is_empty()
            && (lost.is_empty() || self.scope.links.lossy && !self.scope.links.ordered)
            && sent.iter().all(|&at| is_among(at, &delivered))
            && delivered.iter().all(|&at| is_among(at, &sent));
        let is_closed =
            start.iter().zip(&self.locals()).all(|(old, new)| equal_but_for_ids(old, new));
        if is_fair && is_closed {
            lost.into_iter().for_each(|at| self.lose(at, "loss"));
            self.runner
                .findings
                .fail(self.rule, &[], || format!("it never comes to hold: {wrong}"));
            self.runner.new_violations();
        }
    }
}
