//! A recorded run as plain data, from either driver and of any protocol.

use serde::Serialize;

pub use crate::recorder::Recorder;
use crate::{Input, Networked, NodeId, Time};

/// The most steps that a [`Run`] keeps. A longer run keeps those around its first violation, or
/// else its last ones.
pub const MAX_STEPS: usize = 100_000;

/// How many steps to keep of a run of `nodes`. Describing a node takes time in proportion to the
/// cluster, so large ones keep fewer.
pub(crate) fn steps_to_keep(nodes: usize) -> usize {
    MAX_STEPS.min(4_000_000 / nodes.max(1))
}

/// What happened in one run, in an order in which causes precede their effects.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Run {
    /// The protocol, and the seed or the logs.
    pub title: String,
    /// Whether it passed.
    pub passed: bool,
    /// The verdict, in a sentence.
    pub verdict: String,
    /// The name of each node.
    pub nodes: Vec<String>,
    /// The state of each node before the first step that was kept.
    pub initial: Vec<State>,
    /// How many steps before `steps` were not kept.
    pub omitted_before: u64,
    /// How many steps after `steps` were not kept.
    pub omitted_after: u64,
    /// The steps.
    pub steps: Vec<Step>,
    /// What went wrong, in order.
    pub violations: Vec<Violation>,
}

/// One action, and what came of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Step {
    /// The simulated time. Logs have no common clock.
    pub time: Option<Time>,
    /// The node that acted, unless this is a change of the network.
    pub node: Option<NodeId>,
    /// What sort of action it was.
    pub kind: StepKind,
    /// The message, timer or fault, in words. The first word is its kind.
    pub text: String,
    /// The sender of a received message, or the peer that caused a logged change.
    pub from: Option<NodeId>,
    /// The step that sent it, as an index into [`Run::steps`], if known and kept.
    pub cause: Option<usize>,
    /// The messages that it sent.
    pub sends: Vec<Sent>,
    /// The events that the node reported.
    pub events: Vec<String>,
    /// What the node logged through `tracing`.
    pub logs: Vec<String>,
    /// The node's state afterwards, if it changed.
    pub state: Option<State>,
    /// The log lines that recorded it.
    pub source: Vec<SourceLine>,
    /// What the model expected, beside what was recorded.
    pub comparisons: Vec<Comparison>,
}

impl Step {
    /// An action of a model of messages in words, with its effects if it was taken.
    pub fn of<M: Networked>(action: &M::Action, effects: Option<&M::Effects>) -> Self {
        let mut step = Self::default();
        (step.kind, step.text) = match &action.input {
            Input::Receive { from, message } => {
                step.from = Some(*from);
                (StepKind::Receive, M::label(message))
            }
            Input::Timer(timer) => match format!("{timer:?}") {
                unit if unit == "()" => (StepKind::Timer, "tick".to_owned()),
                text => (StepKind::Timer, text),
            },
            Input::Start { new_identity: false } => (StepKind::Start, "start".into()),
            Input::Start { .. } => (StepKind::Start, "start under a new identity".into()),
            Input::Crash => (StepKind::Crash, "crash".into()),
            Input::Leave => (StepKind::Leave, "leave".into()),
            Input::Pause => (StepKind::Pause, "pause".into()),
            Input::Resume => (StepKind::Resume, "resume".into()),
        };
        if let Some(effects) = effects {
            let sent = |(to, message): &_| Sent { to: *to, text: M::label(message), lost: None };
            step.sends = effects.sends.iter().map(sent).collect();
            step.events = effects.events.iter().map(|event| format!("{event:?}")).collect();
        }
        step
    }
}

/// What sort of action a step was.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case", tag = "is")]
pub enum StepKind {
    /// A message arrived.
    Receive,
    /// A timer fired.
    Timer,
    /// The node did something else, such as a logged change of view.
    #[default]
    Local,
    /// The node started or restarted.
    Start,
    /// The node crashed.
    Crash,
    /// The node was asked to leave.
    Leave,
    /// The node was paused.
    Pause,
    /// The node resumed.
    Resume,
    /// A fault of the network or of a clock began.
    Fault {
        /// Pairs it with its repair.
        id: usize,
        /// The nodes that it singles out, such as one side of a partition.
        nodes: Vec<NodeId>,
    },
    /// Such a fault ended.
    Repair {
        /// The fault that ended.
        id: usize,
    },
    /// The fault phase ended.
    Calm,
}

/// A message that a step sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Sent {
    /// Its target.
    pub to: NodeId,
    /// The message in words, as in the [`Step::text`] of its arrival.
    pub text: String,
    /// Why it never arrived, if that is known.
    pub lost: Option<&'static str>,
}

/// A node's state, in words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct State {
    /// One word, which colours the node's lane.
    pub phase: String,
    /// Named values.
    pub fields: Vec<(String, String)>,
    /// What it believes of other nodes, shown as a matrix. The first word colours the cell.
    pub beliefs: Vec<(NodeId, String)>,
}

impl State {
    /// A state with only a phase.
    pub fn new(phase: impl ToString) -> Self {
        Self { phase: phase.to_string(), ..Self::default() }
    }

    /// Adds a named value.
    pub fn field(mut self, name: &str, value: impl ToString) -> Self {
        self.fields.push((name.to_owned(), value.to_string()));
        self
    }
}

/// A line of a log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct SourceLine {
    /// The file, as the user named it.
    pub file: String,
    /// The line's number, from 1.
    pub line: u64,
    /// The record on it.
    pub text: String,
}

/// One field of a record, beside the model's value.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Comparison {
    /// The field's name.
    pub field: String,
    /// The model's value.
    pub expected: String,
    /// The log's value.
    pub recorded: String,
}

/// A property or rule that did not hold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Violation {
    /// Its name.
    pub property: String,
    /// What was expected, and what happened.
    pub message: String,
    /// The nodes concerned.
    pub nodes: Vec<NodeId>,
    /// The simulated time.
    pub time: Option<Time>,
    /// The last step before it was found, as an index into [`Run::steps`].
    pub step: Option<usize>,
}
