//! The actions and effects of a model whose nodes exchange messages.

use std::borrow::Cow;
use std::fmt::Debug;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::State;
use crate::disk::DiskEvent;
pub use crate::timer_id::TimerId;
use crate::{Call, Model, NodeId, Reply, Time};

/// Something that happens to one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action<M, T> {
    /// The node that acts.
    pub node: NodeId,
    /// That node's clock.
    pub now: Time,
    /// What happens to it.
    pub input: Input<M, T>,
}

/// What can happen to a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input<M, T> {
    /// A message arrives.
    Receive {
        /// Its sender.
        from: NodeId,
        /// The message.
        message: M,
    },
    /// A timer fires.
    Timer(T),
    /// It starts, for the first time or after it went down.
    Start {
        /// Whether it is to take another identity than the last node at this address.
        new_identity: bool,
    },
    /// It goes down at once.
    Crash,
    /// It is asked to exit gracefully.
    Leave,
    /// It stops running, while its clock goes on and its inputs queue up.
    Pause,
    /// It runs again.
    Resume,
    /// A client's request arrives.
    Request(Box<Call>),
    /// It learns that its connection to a peer broke. Only ordered links have connections.
    Disconnect {
        /// The node at the other end.
        peer: NodeId,
    },
}

/// A timer that a node has set.
#[derive(Clone, Debug)]
pub struct TimerRequest<T> {
    /// Its name. A node numbers its timers from 0, across restarts.
    pub id: TimerId,
    /// How long until it fires, on that node's clock.
    pub delay: Time,
    /// Whether it then starts again.
    pub repeats: bool,
    /// What the node is handed when it fires.
    pub timer: T,
}

/// What a node did in one step.
#[derive(Clone, Debug)]
pub struct Effects<M, T, E> {
    /// The messages that it sent, in order, each with its target.
    pub sends: Vec<(NodeId, M)>,
    /// The timers that it set.
    pub timers: Vec<TimerRequest<T>>,
    /// The timers that it cancelled.
    pub cancelled: Vec<TimerId>,
    /// The events that it reported, in order.
    pub events: Vec<E>,
    /// Its answers to clients, in order.
    pub replies: Vec<Reply>,
    /// The fault points that it passed.
    pub points: Vec<&'static str>,
    /// What it did to its disk, or what its crash did there.
    pub(crate) disk: Vec<DiskEvent>,
    /// Whether it exited.
    pub stopped: bool,
}

impl<M, T, E> Default for Effects<M, T, E> {
    fn default() -> Self {
        Self {
            sends: vec![],
            timers: vec![],
            cancelled: vec![],
            events: vec![],
            replies: vec![],
            points: vec![],
            disk: vec![],
            stopped: false,
        }
    }
}

impl<M, T, E> Effects<M, T, E> {
    /// Whether it holds nothing but changes to timers.
    #[inline]
    pub(crate) fn is_quiet(&self) -> bool {
        let lists = [self.sends.len(), self.events.len(), self.replies.len(), self.points.len()];
        lists == [0; 4] && self.disk.is_empty()
    }

    /// Empties it, and keeps its memory.
    #[inline]
    pub fn clear(&mut self) {
        // Most lists are empty already, and to clear one whose items own memory takes a call.
        if self.sends.len() | self.replies.len() | self.disk.len() != 0 {
            std::hint::cold_path();
            self.sends.clear();
            self.replies.clear();
            self.disk.clear();
        }
        self.timers.clear();
        self.cancelled.clear();
        self.events.clear();
        self.points.clear();
        self.stopped = false;
    }
}

/// A model that speaks in [`Action`]s and [`Effects`], which is what the simulator can drive.
/// [`Cluster`](crate::Cluster) is one.
pub trait Networked:
    Model<
        Action = Action<<Self as Networked>::Message, <Self as Networked>::Timer>,
        Effects = Effects<
            <Self as Networked>::Message,
            <Self as Networked>::Timer,
            <Self as Networked>::Event,
        >,
    >
{
    /// What a seed draws and a scenario can fix; `()` if nothing.
    type Settings: Clone + Debug + Default + Serialize + DeserializeOwned + Send + Sync;
    /// What nodes send each other.
    type Message: Clone + Debug;
    /// What tells a node's timers apart.
    type Timer: Clone + Debug;
    /// What nodes report.
    type Event: Debug;

    /// A node's state, for the story and the page of a run.
    fn describe(&self, node: NodeId) -> State;

    /// The phase of that state, which aimed faults ask for after each step.
    fn phase(&self, node: NodeId) -> Cow<'static, str> {
        self.describe(node).phase.into()
    }

    /// A message as a user should read it. Its first word is the message's kind.
    fn label(message: &Self::Message) -> String;
}
