//! Lifts nodes to a model.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::action::{Action, Effects, Input, Networked};
use crate::node::{Context, Host, Node};
use crate::rng::stream;
use crate::run::State;
use crate::{Enabled, Model, NodeId, Rng};

/// A fixed set of addresses, each of which runs one [`Node`] at a time.
///
/// `F` says how it knows that a message was sent. Every address is down until its
/// [`Input::Start`].
pub struct Cluster<N: Node, F = Trusted> {
    settings: N::Settings,
    slots: Vec<Slot<N>>,
    in_flight: F,
}

struct Slot<N> {
    /// Kept while the node is down, since its next life may read its disk.
    node: Option<N>,
    up: bool,
    host: Host,
}

impl<N: Node, F: InFlight<N::Message>> Cluster<N, F> {
    /// A cluster of `nodes` addresses, whose random streams come from `seed`.
    pub fn new(settings: N::Settings, nodes: usize, seed: u64) -> Self {
        let slot = |node| {
            let rng = Rng::new(seed, stream::node(node));
            Slot { node: None, up: false, host: Host { life: 0, generation: 0, timers: 0, rng } }
        };
        Self { settings, slots: (0..nodes).map(slot).collect(), in_flight: F::default() }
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
}

impl<N: Node, F: InFlight<N::Message>> Model for Cluster<N, F> {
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
            (Input::Receive { from, message }, _)
                if !self.in_flight.contains(*from, action.node, message) =>
            {
                Enabled::not_yet("delivery", "no such message is on its way")
            }
            (input, Some(node)) => node.enabled(input),
        }
    }

    #[inline]
    fn step(&mut self, action: &Self::Action, effects: &mut Self::Effects) {
        effects.clear();
        let (id, nodes) = (action.node, self.slots.len());
        let Slot { node, up, host } = &mut self.slots[id];
        let cx = &mut Context { id, nodes, now: action.now, host, effects };
        match (&action.input, &mut *node) {
            (Input::Receive { from, message }, Some(node)) => {
                self.in_flight.remove(*from, id, message);
                node.receive(*from, message, cx);
            }
            (Input::Timer(timer), Some(node)) => node.timer(timer, cx),
            (Input::Leave, Some(node)) => node.leave(cx),
            (Input::Start { new_identity }, _) => {
                start(node, &self.settings, *new_identity, cx);
                *up = true;
            }
            (Input::Crash, _) => *up = false,
            _ => {}
        }
        *up &= !effects.stopped;
        for (to, message) in &effects.sends {
            self.in_flight.insert(id, *to, message);
        }
    }

    #[inline]
    fn observe(&self, node: NodeId) -> Option<&N> {
        self.slots.get(node).filter(|slot| slot.up)?.node.as_ref()
    }
}

#[cold]
fn start<N: Node>(node: &mut Option<N>, settings: &N::Settings, new: bool, cx: &mut Context<N>) {
    *node = Some(match node.take() {
        None => N::start(settings, cx),
        Some(old) => {
            cx.host.life += 1;
            cx.host.generation += u32::from(new);
            if new { N::start(settings, cx) } else { old.restart(settings, cx) }
        }
    });
}

impl<N: Node, F: InFlight<N::Message>> Networked for Cluster<N, F> {
    type Message = N::Message;
    type Timer = N::Timer;
    type Event = N::Event;

    fn describe(&self, node: NodeId) -> State {
        self.observe(node).map_or_else(|| State::new("down"), N::describe)
    }

    fn label(message: &N::Message) -> String {
        N::label(message)
    }
}

/// The messages that were sent and not yet received.
pub trait InFlight<M>: Default {
    /// Notes a send.
    fn insert(&mut self, from: NodeId, to: NodeId, message: &M);
    /// Whether a copy can be received.
    fn contains(&self, from: NodeId, to: NodeId, message: &M) -> bool;
    /// Notes a receive.
    fn remove(&mut self, from: NodeId, to: NodeId, message: &M);
}

/// Keeps nothing: for the simulator, whose network delivers only what was sent.
#[derive(Default)]
pub struct Trusted;

impl<M> InFlight<M> for Trusted {
    fn insert(&mut self, _: NodeId, _: NodeId, _: &M) {}
    fn contains(&self, _: NodeId, _: NodeId, _: &M) -> bool {
        true
    }
    fn remove(&mut self, _: NodeId, _: NodeId, _: &M) {}
}

/// Counts copies: for logs of a network that loses and reorders, but does not duplicate.
pub struct Multiset<M>(FxHashMap<(NodeId, NodeId, M), u64>);

impl<M> Default for Multiset<M> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<M: Clone + Eq + Hash> InFlight<M> for Multiset<M> {
    fn insert(&mut self, from: NodeId, to: NodeId, message: &M) {
        *self.0.entry((from, to, message.clone())).or_default() += 1;
    }

    fn contains(&self, from: NodeId, to: NodeId, message: &M) -> bool {
        self.0.get(&(from, to, message.clone())).is_some_and(|&copies| copies > 0)
    }

    fn remove(&mut self, from: NodeId, to: NodeId, message: &M) {
        if let Some(copies) = self.0.get_mut(&(from, to, message.clone())) {
            *copies = copies.saturating_sub(1);
        }
    }
}

/// Keeps each message for good: for logs of a network that may also duplicate.
pub struct Repeating<M>(Multiset<M>);

impl<M> Default for Repeating<M> {
    fn default() -> Self {
        Self(Multiset::default())
    }
}

impl<M: Clone + Eq + Hash> InFlight<M> for Repeating<M> {
    fn insert(&mut self, from: NodeId, to: NodeId, message: &M) {
        self.0.insert(from, to, message);
    }

    fn contains(&self, from: NodeId, to: NodeId, message: &M) -> bool {
        self.0.contains(from, to, message)
    }

    fn remove(&mut self, _: NodeId, _: NodeId, _: &M) {}
}
