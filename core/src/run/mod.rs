//! A recorded run as plain data, from any driver and of any protocol.
//!
//! It serializes as the page reads it; `page/src/types.d.ts` declares the same shapes.

mod interval;
mod recorder;
mod runner;
mod watchdog;

use std::fmt::Debug;

use serde::{Serialize, Serializer};

pub(crate) use self::interval::{Interval, Role};
pub(crate) use self::recorder::{MAX_RECORDED_STEPS, Recorder};
pub(crate) use self::runner::{Driver, Runner};
pub(crate) use self::watchdog::{Watch, Watched, on_behalf, still_working};
pub use crate::check::Violation;
pub use crate::state::{State, StateChange};
use crate::{Input, Networked, NodeId, Time};

/// What happened in one run, in an order in which causes precede their effects.
///
/// A long run keeps the 100,000 steps up to its violation, or else its last ones.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    /// The protocol, and the seed or the logs.
    pub title: String,
    /// The verdict, in a sentence.
    pub verdict: String,
    /// How the run was found and shrunk, a sentence each.
    pub notes: Vec<String>,
    /// The command that runs it again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The name of each node.
    pub nodes: Vec<String>,
    /// The state of each node before the first step that was kept.
    pub initial: Vec<StateChange>,
    /// How many steps before `steps` were not kept.
    pub omitted_before: usize,
    /// Those of them that began a fault which is still in force.
    pub earlier_faults: Vec<RecordedStep>,
    /// How many steps after `steps` were not kept.
    pub omitted_after: usize,
    /// What went wrong. The first is the one that the run was recorded for.
    pub violations: Vec<Violation>,
    /// The names of the logs that it was read from.
    pub files: Vec<String>,
    /// The lines at fault: each an index into `files`, a line's number and what to say of it.
    pub citations: Vec<(usize, u64, String)>,
    /// How many of each node's logged actions a replay did not reach.
    pub unreplayed: Vec<usize>,
    /// The sets of comparisons that steps refer to.
    pub comparisons: Vec<Vec<Comparison>>,
    /// The step after which the rest repeat for ever, as an index into `steps`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loop_after: Option<usize>,
    /// The operations of a history, which has no steps.
    pub(crate) operations: Vec<Interval>,
    /// The steps.
    pub steps: Vec<RecordedStep>,
}

/// A field's name, the model's value and the log's.
type Comparison = [String; 3];

impl Run {
    /// Changes every reference to a step. One that gets no new number is dropped.
    pub(crate) fn renumber(&mut self, new: impl Fn(usize) -> Option<usize>) {
        self.steps.iter_mut().for_each(|step| step.cause = step.cause.and_then(&new));
        for violation in &mut self.violations {
            violation.step = violation.step.and_then(&new);
            violation.evidence = violation.evidence.iter().copied().filter_map(&new).collect();
            violation.unordered = violation.unordered.iter().copied().filter_map(&new).collect();
        }
    }
}

/// One action, and what came of it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct RecordedStep {
    /// What sort of action it was.
    #[serde(flatten)]
    pub kind: StepKind,
    /// The message, timer or fault, in words. The first word is its kind.
    pub text: String,
    /// The time, if the run has a common clock.
    #[serde(rename = "micros", serialize_with = "crate::time::as_micros")]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// The node that acted, unless this is a change of the network.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<NodeId>,
    /// The sender of a received message, or the peer that caused a logged change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<NodeId>,
    /// The step that sent it, as an index into [`Run::steps`], if known and kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<usize>,
    /// The message's position among the sends of that step, in a simulated run.
    #[serde(skip)]
    pub send: Option<u32>,
    /// The messages that it sent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sends: Vec<Sent>,
    /// The timers that it set, each with its delay.
    #[serde(skip)]
    pub timers: Vec<(String, Time)>,
    /// The events that the node reported.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub events: Vec<String>,
    /// The id of the client's request that it received.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request: Option<u64>,
    /// The requests that it answered: each an id and, unless it was refused, the response.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replies: Vec<(u64, Option<String>)>,
    /// What it did to its disk or, for a crash, what became of the changes that were not synced.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub disk: Vec<String>,
    /// What the node logged through `tracing`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub logs: Vec<String>,
    /// What it changed in the node's state.
    #[serde(rename = "update", skip_serializing_if = "Option::is_none")]
    pub change: Option<StateChange>,
    /// The lines that recorded it: each an index into [`Run::files`], a line's number and its text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub source: Vec<(usize, u64, String)>,
    /// What the model expected beside what was recorded, as an index into [`Run::comparisons`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compared: Option<usize>,
    /// The model's version of a logged step, if that is not what was recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Box<RecordedStep>>,
    /// Why the replay of its node stopped here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<String>,
}

impl RecordedStep {
    /// An action of a model of messages in words, with its effects if it was taken.
    pub fn of<M: Networked>(action: &M::Action, effects: Option<&M::Effects>) -> Self {
        let mut step = Self { node: Some(action.node), ..Self::default() };
        (step.kind, step.text) = match &action.input {
            Input::Receive { from, message } => {
                step.from = Some(*from);
                (StepKind::Receive, M::label(message))
            }
            Input::Timer(timer) => (StepKind::Timer, timer_name(timer)),
            Input::Start { new_identity: false } => (StepKind::Start, "start".into()),
            Input::Start { .. } => (StepKind::Start, "start under a new identity".into()),
            Input::Crash => (StepKind::Crash, "crash".into()),
            Input::Leave => (StepKind::Leave, "leave".into()),
            Input::Pause => (StepKind::Pause, "pause".into()),
            Input::Resume => (StepKind::Resume, "resume".into()),
            Input::Request(call) => {
                step.request = Some(call.id);
                (StepKind::Local, call.text())
            }
            Input::Disconnect { peer } => (StepKind::Local, format!("disconnected from {peer}")),
        };
        step.with_effects::<M>(effects)
    }

    pub(crate) fn with_effects<M: Networked>(mut self, effects: Option<&M::Effects>) -> Self {
        if let Some(effects) = effects {
            let sent = |(to, message): &_| Sent { to: *to, text: M::label(message), lost: None };
            self.sends = effects.sends.iter().map(sent).collect();
            self.timers =
                effects.timers.iter().map(|it| (timer_name(&it.timer), it.delay)).collect();
            self.events = effects.events.iter().map(|event| format!("{event:?}")).collect();
            self.events.extend(effects.replies.iter().map(crate::Reply::text));
            let reply = |it: &crate::Reply| (it.id, it.response.as_ref().map(ToString::to_string));
            self.replies = effects.replies.iter().map(reply).collect();
            let disk = effects.disk.iter().filter(|event| event.has_effect());
            self.disk = disk.map(ToString::to_string).collect();
        }
        self
    }

    /// Its action in a few words, such as "receive from 2: ping". `name` names a node.
    pub(crate) fn action(&self, name: impl Fn(NodeId) -> String) -> String {
        match (&self.kind, self.from) {
            (StepKind::Receive, Some(from)) => {
                format!("receive from {}: {}", name(from), self.text)
            }
            (StepKind::Timer, _) => format!("timer {}", self.text),
            _ => self.text.clone(),
        }
    }

    /// Its node and its action, as a story has them, with the time when a late message was sent.
    pub(crate) fn headline(&self, sent_at: Option<Time>) -> String {
        let text = &self.text;
        match (self.node, &self.kind, self.from) {
            (None, ..) => text.clone(),
            (Some(node), StepKind::Receive, Some(from)) => {
                let late = sent_at.map(|sent| format!(", sent at {sent}")).unwrap_or_default();
                format!("node {node} gets from {from}{late}: {text}")
            }
            (Some(node), StepKind::Timer, _) => format!("node {node} timer: {text}"),
            (Some(node), ..) => format!("node {node}: {text}"),
        }
    }

    /// What is new in its node's state.
    pub(crate) fn news(&self, with_beliefs: bool) -> Option<String> {
        let change = self.change.as_ref().filter(|_| self.kind != StepKind::Crash)?;
        Some(format!("now {}", change.in_words(with_beliefs)?))
    }

    /// Its action, its events and its sends, on one line.
    pub(crate) fn line(&self, name: impl Fn(NodeId) -> String) -> String {
        let sends =
            self.sends.iter().map(|sent| format!("send to {}: {}", name(sent.to), sent.text));
        let parts =
            [self.action(&name)].into_iter().chain(self.events.iter().cloned()).chain(sends);
        Vec::from_iter(parts).join("; ")
    }
}

fn timer_name(timer: &dyn Debug) -> String {
    Some(format!("{timer:?}")).filter(|name| name != "()").unwrap_or_else(|| "tick".to_owned())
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sent {
    /// Its target.
    pub to: NodeId,
    /// The message in words, as in the [`RecordedStep::text`] of its arrival.
    pub text: String,
    /// Why it never arrived, if that is known.
    pub lost: Option<&'static str>,
}

impl Serialize for Sent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.to, &self.text, self.lost).serialize(serializer)
    }
}
