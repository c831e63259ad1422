//! The sans-IO node, and what it can ask of its host.

use std::borrow::Cow;
use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::State;
use crate::action::{Effects, Input, TimerId, TimerRequest};
use crate::disk::{DiskEvent, Files};
use crate::{Call, Disk, Enabled, NodeId, Reply, Rng, Time, clients};

/// One process of a protocol, as a state machine with no clock, socket or entropy of its own.
///
/// Its host calls [`start`](Node::start) once, then [`receive`](Node::receive) and
/// [`timer`](Node::timer) in any order. After a crash it calls nothing until
/// [`restart`](Node::restart). [`Cluster`](crate::Cluster) lifts nodes to a
/// [`Model`](crate::Model).
pub trait Node: Sized {
    /// What every node of a run is configured with; `()` if nothing. A seed draws it, a scenario
    /// can fix it and shrinking resets its keys, so give it `#[serde(default, deny_unknown_fields)]`.
    type Settings: Clone + Debug + Default + Serialize + DeserializeOwned + Send + Sync;
    /// What nodes send each other: a type of your own, or bytes.
    type Message: Clone + Debug;
    /// What tells this node's timers apart; `()` if it has one.
    type Timer: Clone + Debug;
    /// What it reports to checkers and to the story of a run; `()` if nothing.
    type Event: Debug;

    /// Starts for the first time.
    fn start(settings: &Self::Settings, cx: &mut Context<'_, Self>) -> Self;

    /// Starts again after a crash, with its timers gone. Keep of `self` only what was on disk; by
    /// default nothing is.
    fn restart(self, settings: &Self::Settings, cx: &mut Context<'_, Self>) -> Self {
        Self::start(settings, cx)
    }

    /// Handles a message.
    fn receive(&mut self, from: NodeId, message: &Self::Message, cx: &mut Context<'_, Self>);

    /// Handles a timer that it set.
    fn timer(&mut self, timer: &Self::Timer, cx: &mut Context<'_, Self>);

    /// Handles a [client's](crate::sim::Simulation::clients) request, which this node or another may
    /// [answer](Context::reply) now, later or never.
    fn request(&mut self, _call: &Call, _cx: &mut Context<'_, Self>) {
        panic!("a protocol with clients must implement `Node::request`");
    }

    /// Learns that its connection to `peer` broke, on
    /// [ordered links](crate::sim::Simulation::ordered_links). The last messages in each direction
    /// may be lost. The next one opens a new connection.
    fn disconnected(&mut self, _peer: NodeId, _cx: &mut Context<'_, Self>) {}

    /// Begins a graceful exit, which ends when it calls [`Context::stop`]; by default at once.
    fn leave(&mut self, cx: &mut Context<'_, Self>) {
        cx.stop();
    }

    /// Says whether `input` can happen in this state. The simulator skips an input that cannot,
    /// and the replayer rejects a log that has one.
    fn enabled(&self, _input: &Input<Self::Message, Self::Timer>) -> Enabled {
        Enabled::Yes
    }

    /// Its state, for the story and the page of a run.
    fn describe(&self) -> State {
        State::default()
    }

    /// The phase of that state. Aimed faults ask for it after each step, so a sweep is faster if this
    /// does less than [`describe`](Node::describe).
    fn phase(&self) -> Cow<'static, str> {
        self.describe().phase.into()
    }

    /// A message as a user should read it. Its first word is the message's kind.
    fn label(message: &Self::Message) -> String {
        format!("{message:?}")
    }
}

/// What a cluster keeps for a node across its crashes.
pub(crate) struct Process {
    pub(crate) started: bool,
    pub(crate) life: u32,
    pub(crate) generation: u32,
    pub(crate) timers: u64,
    pub(crate) rng: Rng,
    /// None until the node uses it.
    pub(crate) disk: Option<Box<Files>>,
}

impl Process {
    pub(crate) fn new(rng: Rng) -> Self {
        Self { started: false, life: 0, generation: 0, timers: 0, rng, disk: None }
    }
}

/// A node's view of its host during one step.
pub struct Context<'a, N: Node> {
    pub(crate) id: NodeId,
    pub(crate) nodes: usize,
    pub(crate) now: Time,
    pub(crate) process: &'a mut Process,
    pub(crate) effects: &'a mut Effects<N::Message, N::Timer, N::Event>,
}

/// Why a search refuses a node that uses the disk.
const NO_DISK: &str = "uses the disk, of which a crash can leave too many contents to try; for a \
                       search, keep its state through `restart`";

/// Past this, a node is taken to be looping, and is stopped before it exhausts memory.
const MAX_EFFECTS: usize = 1 << 20;

#[inline]
fn push<T>(effects: &mut Vec<T>, effect: T) {
    assert!(effects.len() < MAX_EFFECTS, "one step had over {MAX_EFFECTS} effects");
    effects.push(effect);
}

impl<N: Node> Context<'_, N> {
    /// This node's address.
    pub fn id(&self) -> NodeId {
        self.id
    }

    /// The number of addresses in the cluster, whether or not a node runs at each.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// This node's clock, which may drift from the others'.
    pub fn now(&self) -> Time {
        self.process.rng.unsupported("reads the clock, and a search has no time");
        self.now
    }

    /// How many times a node started at this address before.
    pub fn life(&self) -> u32 {
        self.process.life
    }

    /// How many of those starts were to take a new identity.
    pub fn generation(&self) -> u32 {
        self.process.generation
    }

    /// This node's own random stream.
    pub fn rng(&mut self) -> &mut Rng {
        &mut self.process.rng
    }

    /// Sends a message, which may be lost, late or repeated.
    #[inline]
    pub fn send(&mut self, to: NodeId, message: N::Message) {
        assert!(to < self.nodes, "sent to node {to} in a cluster of {}", self.nodes);
        push(&mut self.effects.sends, (to, message));
    }

    /// Sends a message to every other address.
    pub fn broadcast(&mut self, message: N::Message) {
        let id = self.id;
        for to in (0..self.nodes).filter(|&to| to != id) {
            self.send(to, message.clone());
        }
    }

    /// Sets a timer that fires once, `delay` from now.
    #[inline]
    pub fn after(&mut self, delay: impl Into<Time>, timer: N::Timer) -> TimerId {
        self.request(delay.into(), false, timer)
    }

    /// Sets a timer that fires once a `period`, until it is cancelled.
    pub fn every(&mut self, period: impl Into<Time>, timer: N::Timer) -> TimerId {
        self.request(period.into(), true, timer)
    }

    #[inline]
    fn request(&mut self, delay: Time, repeats: bool, timer: N::Timer) -> TimerId {
        let id = TimerId(self.process.timers);
        self.process.timers += 1;
        push(&mut self.effects.timers, TimerRequest { id, delay, repeats, timer });
        id
    }

    /// Cancels one of this node's timers, unless it has fired.
    #[inline]
    pub fn cancel(&mut self, timer: TimerId) {
        push(&mut self.effects.cancelled, timer);
    }

    /// Reports an event.
    #[inline]
    pub fn emit(&mut self, event: N::Event) {
        push(&mut self.effects.events, event);
    }

    /// Answers the request with this [id](Call::id): it took effect. Only the first answer counts.
    pub fn reply(&mut self, id: u64, response: impl Serialize) {
        push(&mut self.effects.replies, Reply { id, response: Some(clients::json(response)) });
    }

    /// Answers that a request did not take effect, and never will. If in doubt, give no answer.
    pub fn refuse(&mut self, id: u64) {
        push(&mut self.effects.replies, Reply { id, response: None });
    }

    /// This node's disk.
    pub fn disk(&mut self) -> Disk<'_> {
        self.process.rng.unsupported(NO_DISK);
        Disk { files: self.process.disk.get_or_insert_default(), events: &mut self.effects.disk }
    }

    /// Begins to make all that was written to the disk durable, which takes up to `longest`. Then
    /// `done` fires, as a timer. Syncs finish in the order in which they began.
    pub fn sync(&mut self, longest: impl Into<Time>, done: N::Timer) {
        self.process.rng.unsupported(NO_DISK);
        let takes = self.process.rng.time(Time::micros(1), longest.into().max(Time::micros(1)));
        let finished = self.process.disk.get_or_insert_default().sync(self.now, takes);
        self.effects.disk.push(DiskEvent::Sync(finished - self.now));
        self.after(finished - self.now, done);
    }

    /// Names a moment at which a fault would be telling, such as `"elected"`. Seeds then aim faults
    /// at this step, and so can a scenario.
    #[inline]
    pub fn fault_point(&mut self, name: &'static str) {
        push(&mut self.effects.points, name);
    }

    /// Exits after this step. What it has sent is still delivered.
    pub fn stop(&mut self) {
        self.effects.stopped = true;
    }
}
