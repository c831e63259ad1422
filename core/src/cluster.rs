//! Lifts nodes to a model.

use std::borrow::Cow;

use crate::State;
use crate::action::{Action, Effects, Input, Networked};
use crate::choices::Choices;
use crate::node::{Context, Node, Process};
use crate::rng::stream;
use crate::{Enabled, Model, NodeId, Rng};

/// A fixed set of addresses, each of which runs one [`Node`] at a time.
///
/// Every address is down until its [`Input::Start`]. The network is the driver's.
pub struct Cluster<N: Node> {
    settings: N::Settings,
    slots: Vec<Slot<N>>,
    describe: fn(&N) -> State,
    phase: fn(&N) -> Cow<'static, str>,
}

struct Slot<N> {
    /// Kept while the node is down, since its next life may read its disk.
    node: Option<N>,
    up: bool,
    process: Process,
}

impl<N: Node> Cluster<N> {
    /// A cluster of `nodes` addresses, whose random streams come from `seed`.
    pub fn new(settings: N::Settings, nodes: usize, seed: u64) -> Self {
        let slot = |node| {
            let rng = Rng::new(seed, stream::node(node));
            Slot { node: None, up: false, process: Process::new(rng) }
        };
        let slots = (0..nodes).map(slot).collect();
        Self { settings, slots, describe: N::describe, phase: N::phase }
    }

    /// Shows its nodes through these, in place of [`Node::describe`] and [`Node::phase`].
    pub fn described_by(
        self,
        describe: fn(&N) -> State,
        phase: fn(&N) -> Cow<'static, str>,
    ) -> Self {
        Self { describe, phase, ..self }
    }

    /// The settings of every node.
    pub fn settings(&self) -> &N::Settings {
        &self.settings
    }

    /// The nodes that are up, with their addresses.
    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &N)> {
        (0..self.slots.len()).filter_map(|id| Some((id, self.observe(id)?)))
    }

    /// The last node at an address, as it is now or as it was when it went down.
    pub fn last(&self, node: NodeId) -> Option<&N> {
        self.slots[node].node.as_ref()
    }

    /// The number of addresses.
    pub fn size(&self) -> usize {
        self.slots.len()
    }

    /// The node that is kept at an address, and what else outlasts a crash there.
    pub(crate) fn slot(&mut self, node: NodeId) -> (&mut Option<N>, &mut Process) {
        let slot = &mut self.slots[node];
        (&mut slot.node, &mut slot.process)
    }

    /// Exchanges the node at an address with `other`, and says whether the new one is up.
    #[inline]
    pub(crate) fn swap(&mut self, node: NodeId, other: &mut Option<N>, up: bool) {
        std::mem::swap(&mut self.slots[node].node, other);
        self.slots[node].up = up;
    }

    /// Makes every node's draws get their answers from what this returns.
    pub(crate) fn answer_draws(&mut self) -> Choices {
        let choices = Choices::default();
        self.slots.iter_mut().for_each(|slot| slot.process.rng.answer_from(choices.clone()));
        choices
    }

    pub(crate) fn process(&self, node: NodeId) -> &Process {
        &self.slots[node].process
    }
}

impl<N: Node> Model for Cluster<N> {
    type Action = Action<N::Message, N::Timer>;
    type Effects = Effects<N::Message, N::Timer, N::Event>;
    /// The node, if it is up.
    type Observation<'a>
        = Option<&'a N>
    where
        Self: 'a;

    #[inline]
    fn enabled(&self, action: &Self::Action) -> Enabled {
        match (&action.input, self.observe(action.node)) {
            _ if action.node >= self.slots.len() => Enabled::no("start", "there is no such node"),
            // Even a node that is up can start: a crash leaves no record in a real log.
            (Input::Start { .. }, _) => Enabled::Yes,
            (_, None) => Enabled::no("start", "the node is not up"),
            (Input::Disconnect { .. }, _) => Enabled::Yes,
            (input, Some(node)) => match node.enabled(input) {
                // No step of another node can change this one.
                Enabled::NotYet(why) => Enabled::No(why),
                enabled => enabled,
            },
        }
    }

    #[inline]
    fn step(&mut self, action: &Self::Action, effects: &mut Self::Effects) {
        effects.clear();
        let (id, nodes) = (action.node, self.slots.len());
        let Slot { node, up, process } = &mut self.slots[id];
        let cx = &mut Context { id, nodes, now: action.now, process, effects };
        match (&action.input, &mut *node) {
            (Input::Receive { from, message }, Some(node)) => node.receive(*from, message, cx),
            (Input::Timer(timer), Some(node)) => node.timer(timer, cx),
            (Input::Leave, Some(node)) => node.leave(cx),
            (Input::Request(call), Some(node)) => node.request(call, cx),
            (Input::Disconnect { peer }, Some(node)) => node.disconnected(*peer, cx),
            (Input::Start { new_identity }, _) => {
                start(node, &self.settings, *new_identity, cx);
                *up = true;
            }
            (Input::Crash, _) => {
                *up = false;
                if let Some(disk) = &mut cx.process.disk {
                    cx.effects.disk = disk.crash(action.now, &mut cx.process.rng);
                }
            }
            _ => {}
        }
        *up &= !effects.stopped;
    }

    #[inline]
    fn observe(&self, node: NodeId) -> Option<&N> {
        self.slots.get(node).filter(|slot| slot.up)?.node.as_ref()
    }
}

#[cold]
fn start<N: Node>(node: &mut Option<N>, settings: &N::Settings, new: bool, cx: &mut Context<N>) {
    if std::mem::replace(&mut cx.process.started, true) {
        cx.process.life += 1;
        cx.process.generation += u32::from(new);
    }
    cx.process.disk.take_if(|_| new);
    *node = Some(match node.take() {
        Some(old) if !new => old.restart(settings, cx),
        _ => N::start(settings, cx),
    });
}

impl<N: Node> Networked for Cluster<N> {
    type Settings = N::Settings;
    type Message = N::Message;
    type Timer = N::Timer;
    type Event = N::Event;

    fn describe(&self, node: NodeId) -> State {
        self.observe(node).map_or_else(|| State::new("down"), self.describe)
    }

    fn phase(&self, node: NodeId) -> Cow<'static, str> {
        self.observe(node).map_or(Cow::Borrowed("down"), self.phase)
    }

    fn label(message: &N::Message) -> String {
        N::label(message)
    }
}
