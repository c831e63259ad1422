//! The log format that any node with serde gets: a record for each input that it handles.

mod clocks;
mod host;
mod json;
mod links;
mod lives;
mod script;
mod state;
mod timers;
mod trace;
mod writer;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::host::Host;
use self::state::LoggedState;
pub(crate) use self::trace::NodeTrace;
pub(crate) use self::writer::SimulatedLogs;
use crate::{Call, NodeId, Reply, Time};

/// The version in each start record.
const VERSION: u32 = 1;

/// How nodes of type `N` log their steps. A marker, such as `"ELECTION_TRACE"`, converts to one.
///
/// Hand it to [`Simulation::logs`](crate::sim::Simulation::logs), and to each real node's [`Host`].
pub struct NodeLog<N> {
    pub(crate) marker: &'static str,
    disk: Option<Disk<N>>,
}

/// Turns what a node keeps on disk into JSON, and that into a node to restart from.
type Disk<N> = (fn(&N) -> serde_json::Result<Value>, fn(&Value) -> serde_json::Result<N>);

impl<N> Clone for NodeLog<N> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<N> Copy for NodeLog<N> {}

impl<N> From<&'static str> for NodeLog<N> {
    fn from(marker: &'static str) -> Self {
        Self { marker, disk: None }
    }
}

impl<N> NodeLog<N> {
    /// Records after `marker`, in which each restart says what the node found on its disk, as a
    /// `D`. A replay then restarts from that, so a node's log may begin at any life.
    /// Otherwise it restarts from the state that the earlier life reached in the model.
    pub fn with_stored<D>(marker: &'static str) -> Self
    where
        D: Serialize + DeserializeOwned + for<'a> From<&'a N> + Into<N>,
    {
        let save = |node: &N| serde_json::to_value(D::from(node));
        Self { marker, disk: Some((save, |stored| Ok(D::deserialize(stored)?.into()))) }
    }
}

/// One step of one node, whose messages are `M`.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Record<M> {
    node: NodeId,
    /// One higher at each start of the node.
    life: u32,
    sequence: u64,
    time_us: u64,
    /// The node's own clock, where that is not `time_us`.
    #[serde(skip_serializing_if = "Option::is_none")]
    clock_us: Option<u64>,
    input: Logged<M>,
    /// The node's state afterwards, unless it is down.
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<LoggedState>,
    #[serde(default = "Vec::new", skip_serializing_if = "Vec::is_empty")]
    sends: Vec<(NodeId, M)>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    replies: Vec<Reply>,
}

impl<M> Record<M> {
    /// The node whose message it receives, if it receives one.
    fn sender(&self) -> Option<NodeId> {
        if let Logged::Receive { from, .. } = self.input { Some(from) } else { None }
    }

    fn clock(&self) -> Time {
        Time::micros(self.clock_us.unwrap_or(self.time_us))
    }
}

/// An [`Input`](crate::Input). A timer stands as `{:?}` prints it, so that it needs no serde.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Logged<M> {
    Start(Box<Start>),
    Receive {
        from: NodeId,
        message: M,
        /// How many messages from there were not enabled, since the last that was.
        #[serde(skip_serializing_if = "Option::is_none")]
        rejected: Option<u32>,
    },
    Timer(String),
    Crash,
    Leave,
    Pause,
    Resume,
    Request(Box<Call>),
    Disconnect {
        peer: NodeId,
    },
}

/// All that a life depends on, besides its inputs.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Start {
    format: u32,
    nodes: usize,
    settings: Value,
    /// Whether `time_us` of all nodes is read from one clock.
    common_clock: bool,
    /// The seed of the node's random draws, and how many 32-bit words earlier lives drew.
    seed: u64,
    drawn: u64,
    generation: u32,
    new_identity: bool,
    /// Whether it starts from the node that an earlier life left.
    restart: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    stored: Option<Value>,
}
