//! Takes the steps of a path on real nodes, through the runner that every driver shares.
//!
//! It keeps a network and timers of its own, and takes nothing on trust from the search: each packet
//! must have been sent, each timer set, and a loop must close and be fair.

use super::checkers::{self, SearchChecker};
use super::cycle::Cycle;
use super::network::Network;
use super::node_state::{NodeState, Pending, TimerKinds};
use super::path_step::{InputKind, PathStep};
use super::space::Space;
use super::story::PathOutcome;
use super::transition::{ActionOf, Cause, Packet};
use super::{Explorable, Scope};
use crate::check::{PANIC, SearchCheck};
use crate::choices::{Answers, Choices};
use crate::panics;
use crate::run::{RecordedStep, Recorder, Runner, StepKind, Watch, Watched};
use crate::{Action, Call, Cluster, Enabled, Error, Input, Model, Networked, NodeId, Time};

pub(super) struct PathRunner<'a, N: Explorable> {
    scope: &'a Scope<'a, N>,
    runner: Runner<'a, Cluster<N>>,
    attached: Vec<SearchChecker<'a, N>>,
    choices: Choices,
    recorder: Recorder,
    kinds: TimerKinds<N::Timer>,
    timers: Vec<Vec<Pending>>,
    network: Network<N::Message>,
    requests: u64,
    /// The `eventually` that the path is to break, if it is one.
    rule: &'a str,
    /// The loop, while it breaks that.
    cycle: Option<Cycle<N>>,
    draws_in_loop: bool,
    panicked: bool,
}

/// Whether a node has started, and then gone down.
fn is_down<N: Explorable>(cluster: &Cluster<N>, node: NodeId) -> bool {
    cluster.observe(node).is_none() && cluster.last(node).is_some()
}

impl<'a, N: Explorable> PathRunner<'a, N> {
    fn new(scope: &'a Scope<'a, N>, rule: &'a str, length: usize) -> Result<Self, Error> {
        let mut cluster = scope.cluster();
        let choices = cluster.answer_draws();
        let (findings, world) = (checkers::findings(scope), checkers::world(scope.nodes));
        let runner = Runner::new(cluster, &scope.hooks.checkers, findings, world);
        let names = (0..scope.nodes).map(|node| node.to_string()).collect();
        Ok(Self {
            scope,
            runner,
            attached: checkers::attach(scope)?,
            choices,
            recorder: Recorder::new(names, length + 1),
            kinds: TimerKinds(vec![]),
            timers: vec![vec![]; scope.nodes],
            network: Network::new(scope.links),
            requests: 0,
            rule,
            cycle: None,
            draws_in_loop: false,
            panicked: false,
        })
    }

    /// Follows the steps of a file as far as they can be taken. A loop begins before `loop_from`.
    pub(super) fn replay(
        scope: &'a Scope<'a, N>,
        steps: &[PathStep],
        loop_from: Option<usize>,
        rule: &'a str,
    ) -> Result<PathOutcome, Error> {
        let path_runner = Self::new(scope, rule, steps.len())?;
        path_runner.follow(steps.len(), loop_from, |_, at| steps[at].clone())
    }

    /// Follows transitions that a search found, and also returns them as a file holds them.
    pub(super) fn along(
        space: &Space<'a, N>,
        transitions: &[u32],
        loop_from: Option<usize>,
        rule: &'a str,
    ) -> Result<(Vec<PathStep>, PathOutcome), Error> {
        let mut steps = vec![];
        let path_runner = Self::new(space.scope, rule, transitions.len())?;
        let outcome = path_runner.follow(transitions.len(), loop_from, |path_runner, at| {
            let step = PathStep::of(space, transitions[at]);
            steps.push(PathStep { nth: path_runner.nth(space, transitions[at], &step), ..step });
            steps[at].clone()
        })?;
        Ok((steps, outcome))
    }

    fn follow(
        mut self,
        length: usize,
        loop_from: Option<usize>,
        mut next: impl FnMut(&Self, usize) -> PathStep,
    ) -> Result<PathOutcome, Error> {
        let (mut taken, mut watch) = (0, Watch::new(Watched::Search));
        loop {
            if loop_from == Some(taken) {
                self.begin_cycle();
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
            self.end_cycle();
        }
        let Self { runner, mut recorder, network, draws_in_loop, .. } = self;
        for ((step, send), why) in network.lost {
            recorder.get_mut(step).into_iter().for_each(|step| step.sends[send].lost = Some(why));
        }
        let run = recorder.finish(runner.steps, runner.findings.violations);
        Ok(PathOutcome { run, stuck_at: (taken < length).then_some(taken), draws_in_loop })
    }

    /// Which of the timers or the packets that a step can mean is the transition's, unless the first.
    fn nth(&self, space: &Space<N>, transition: u32, step: &PathStep) -> Option<usize> {
        let (transitions, transition) = (&space.transitions, space.transitions.get(transition));
        let mut candidates = self.candidates(step).into_iter().enumerate();
        let found = match transition.cause {
            Cause::Timer(at) => {
                let timers = &transitions.state(transition.from).timers;
                let older = timers[..at].iter().filter(|it| it.kind == timers[at].kind).count();
                let kind = |at: usize| self.kinds.get(self.timers[step.node][at]);
                candidates
                    .filter(|&(_, own)| kind(own) == transitions.timers.get(timers[at]))
                    .nth(older)
            }
            Cause::Receive(packet) | Cause::Lose(packet) => candidates
                .find(|&(_, at)| self.network.packet(at) == Some(&transitions.packets[packet])),
            _ => None,
        };
        found.map(|(nth, _)| nth).filter(|&nth| nth > 0)
    }

    /// The places of the timers or the packets that a step can mean.
    fn candidates(&self, step: &PathStep) -> Vec<usize> {
        let (text, timers) = (step.what.as_deref().unwrap_or_default(), &self.timers[step.node]);
        match step.from {
            Some(from) if step.input != InputKind::Timer => {
                self.network.arrivals((from, step.node), text)
            }
            None if step.input == InputKind::Timer => {
                (0..timers.len()).filter(|&at| self.kinds.get(timers[at]).text == text).collect()
            }
            _ => vec![],
        }
    }

    /// Returns whether the step was possible.
    fn take(&mut self, step: &PathStep) -> Result<bool, Error> {
        let (node, chosen) = (step.node, self.candidates(step).get(step.nth.unwrap_or(0)).copied());
        let (was_up, links) = (self.runner.model.observe(node).is_some(), self.scope.links);
        let (mut fired, mut cause) = (None, None);
        let input = match (step.input, chosen, step.from) {
            (InputKind::Start | InputKind::Replace, ..) if !was_up => {
                Input::Start { new_identity: step.input == InputKind::Replace }
            }
            (InputKind::Crash, ..) => Input::Crash,
            (InputKind::Leave, ..) => Input::Leave,
            (InputKind::Timer, Some(at), _) => {
                fired = Some(at);
                Input::Timer(self.kinds.get(self.timers[node][at]).timer.clone())
            }
            (InputKind::Receive, Some(at), Some(from)) => {
                self.cycle.iter_mut().for_each(|cycle| cycle.delivered.push(at));
                let flight = &mut self.network.flights[at];
                let (packet, (origin, _)) = flight.packet.as_ref().expect("it is no notice");
                (flight.over, cause) = (true, Some(*origin));
                Input::Receive { from, message: packet.message.clone() }
            }
            (InputKind::Request, ..) => match self.next_call(step) {
                Some(call) => Input::Request(call.into()),
                None => return Ok(false),
            },
            (InputKind::Disconnect, _, Some(peer)) if self.network.take_notice(node, peer) => {
                Input::Disconnect { peer }
            }
            (InputKind::Break, _, Some(peer)) if links.ordered && links.lossy => {
                self.network.notify(node, peer, true);
                self.network.notify(peer, node, !is_down(&self.runner.model, peer));
                return Ok(true);
            }
            (InputKind::Lose, Some(at), _) if links.lossy && !links.ordered => {
                self.network.lose(at, "loss");
                return Ok(true);
            }
            _ => return Ok(false),
        };
        self.choices.give(Answers::Listed(step.draws.clone()));
        let taken = self.perform(&Action { node, now: Time::ZERO, input }, cause);
        let asked = self.choices.take();
        self.draws_in_loop |= self.cycle.is_some() && asked.bounds.iter().any(|&bound| bound > 1);
        if let Some(what) = asked.uncovered {
            return Err(self.scope.protocol.cannot_explore(&format!("node {node} {what}")));
        }
        if !taken {
            self.runner.effects.clear();
        }
        if let (false, InputKind::Receive, Some(at)) = (taken || self.panicked, step.input, chosen)
        {
            self.network.lose(at, if was_up { "rejected" } else { "node down" });
        }
        self.carry_out_effects(step, fired, taken);
        if self.cycle.is_some() && !self.must_stay() && self.unmet_reason().is_none() {
            self.cycle = None;
        }
        Ok(true)
    }

    /// The request of a step, if the protocol's clients can still make it.
    fn next_call(&mut self, step: &PathStep) -> Option<Call> {
        let request = serde_json::from_str(step.what.as_ref()?).ok()?;
        (self.scope.protocol.workload.as_ref()?.is_read)(&request).ok()?;
        self.requests += 1;
        Some(Call::new(self.requests, request))
    }

    fn carry_out_effects(&mut self, step: &PathStep, fired: Option<usize>, taken: bool) {
        let Self { runner: Runner { model, effects, steps, .. }, network, .. } = self;
        let (node, is_up) = (step.node, |node| !is_down(model, node));
        for kind in self.kinds.update(&mut self.timers[node], fired, effects, is_up(node)) {
            self.cycle.iter_mut().for_each(|cycle| _ = cycle.timers.remove(&(node, kind)));
        }
        for (at, send) in effects.sends.iter().enumerate() {
            match step.sent {
                Some(sent) if at >= sent => network.lost.push(((*steps - 1, at), "crash")),
                _ => network.send(Packet::new(node, send), (*steps - 1, at)),
            }
        }
        if network.links.ordered && taken {
            if !is_up(node) {
                network.close(node, is_up);
            }
            (0..model.size()).filter(|&it| !is_up(it)).for_each(|it| network.refuse(it, is_up));
        }
    }

    /// Takes and records one action, and returns whether it was enabled and returned.
    fn perform(&mut self, action: &ActionOf<N>, cause: Option<usize>) -> bool {
        let Self { runner, recorder, attached, .. } = self;
        let number = runner.steps;
        let wanted = recorder.wants(number, |node| runner.model.describe(node));
        let stepped = panics::catch(|| {
            let taken = runner.step(action, &mut ()) == Enabled::Yes;
            for attached in attached.iter_mut().filter(|_| taken) {
                match &mut attached.judge {
                    SearchCheck::States(check) => check(&runner.model, &mut runner.findings),
                    // For its panics, which the search met.
                    SearchCheck::Eventually { check, .. }
                        if runner.steps >= runner.model.size() =>
                    {
                        _ = check(&runner.model);
                    }
                    _ => {}
                }
            }
            taken
        });
        if let Err(panic) = &stepped {
            let message = runner.blame(format_args!("node {}", action.node), panic);
            runner.findings.fail(PANIC, &[action.node], || message);
            (runner.steps, self.panicked) = (number + 1, true);
        }
        if wanted && runner.steps > number {
            let effects = stepped.is_ok().then_some(&runner.effects);
            let change = recorder.change(action.node, || runner.model.describe(action.node));
            let step = RecordedStep::of::<Cluster<N>>(action, effects);
            recorder.push(RecordedStep { cause, change, ..step });
        }
        runner.new_violations();
        stepped.unwrap_or(false)
    }

    /// Whether the `eventually` must go on holding, so that one state of the loop can break it.
    fn must_stay(&self) -> bool {
        let mut own = self.attached.iter().filter(|it| it.names.first() == Some(&self.rule));
        own.any(|it| matches!(it.judge, SearchCheck::Eventually { stays: true, .. }))
    }

    /// What keeps the `eventually` from holding now.
    fn unmet_reason(&mut self) -> Option<String> {
        let attached = self.attached.iter_mut().find(|it| it.names.first() == Some(&self.rule))?;
        let SearchCheck::Eventually { check, .. } = &mut attached.judge else { return None };
        panics::catch(|| check(&self.runner.model).err()).ok()?
    }

    fn node_states(&mut self) -> Vec<NodeState<N>> {
        let state = |id: NodeId| {
            let mut state = NodeState::unstarted(id);
            state.timers.clone_from(&self.timers[id]);
            state.take_from(&mut self.runner.model);
            state.clone().move_into(&mut self.runner.model);
            state
        };
        (0..self.scope.nodes).map(state).collect()
    }

    fn begin_cycle(&mut self) {
        self.cycle =
            self.unmet_reason().map(|wrong| Cycle::new(self.node_states(), &self.network, wrong));
        if self.recorder.wants(self.runner.steps, |node| self.runner.model.describe(node)) {
            let text = "the faults are over, and what follows repeats for ever".to_owned();
            self.recorder.push(RecordedStep { kind: StepKind::Calm, text, ..Default::default() });
        }
        self.runner.steps += 1;
    }

    /// Fails the `eventually` if the loop has closed, and can be gone round for ever.
    fn end_cycle(&mut self) {
        let Some(cycle) = self.cycle.take() else { return };
        let Some(lost) = cycle.close(&self.node_states(), &self.network) else { return };
        lost.into_iter().for_each(|at| self.network.lose(at, "loss"));
        let how = if self.must_stay() { "never holds for good" } else { "never comes to hold" };
        self.runner.findings.fail(self.rule, &[], || format!("it {how}: {}", cycle.wrong));
        self.runner.new_violations();
    }
}
