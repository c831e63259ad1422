//! One step of a path, as a repro file holds it.

use serde::{Deserialize, Serialize};

use super::Explorable;
use super::space::Space;
use super::transition::Cause;
use crate::NodeId;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PathStep {
    pub(super) node: NodeId,
    pub(super) input: InputKind,
    pub(super) from: Option<NodeId>,
    /// The message or the timer, as `Debug` writes it, or the request as JSON.
    pub(super) what: Option<String>,
    /// Which of those that are written alike it is, from 0.
    pub(super) nth: Option<usize>,
    /// The answers to the node's draws.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) draws: Vec<u64>,
    /// How many of its messages it sends, if it crashes inside this step.
    pub(super) sent: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum InputKind {
    Start,
    Replace,
    Crash,
    Leave,
    Timer,
    Receive,
    Lose,
    Request,
    /// Its connection to `from` breaks.
    Break,
    /// It is told of that.
    Disconnect,
}

impl PathStep {
    /// The step of a transition, but for its `nth`, which depends on the steps before.
    pub(super) fn of<N: Explorable>(space: &Space<N>, transition: u32) -> Self {
        let (transitions, transition) = (&space.transitions, space.transitions.get(transition));
        let state = transitions.state(transition.from);
        let of_packet = |input, packet: u32| {
            let packet = &transitions.packets[packet];
            (input, Some(packet.from), Some(packet.text.clone()))
        };
        let (input, from, what) = match transition.cause {
            Cause::Start { new_identity: false } => (InputKind::Start, None, None),
            Cause::Start { new_identity: true } => (InputKind::Replace, None, None),
            Cause::Crash => (InputKind::Crash, None, None),
            Cause::Leave => (InputKind::Leave, None, None),
            Cause::Break(peer) => (InputKind::Break, Some(peer), None),
            Cause::Disconnect(peer) => (InputKind::Disconnect, Some(peer), None),
            Cause::Receive(packet) => of_packet(InputKind::Receive, packet),
            Cause::Lose(packet) => of_packet(InputKind::Lose, packet),
            Cause::Timer(at) => (
                InputKind::Timer,
                None,
                Some(transitions.timers.get(state.timers[at]).text.clone()),
            ),
            Cause::Request(call) => {
                let request: serde_json::Value = space.scope.calls[call].request();
                (InputKind::Request, None, Some(request.to_string()))
            }
        };
        let sent = transition.crashes_midway.then_some(transition.sends.len());
        Self {
            node: state.id,
            input,
            from,
            what,
            nth: None,
            draws: transition.answers.clone(),
            sent,
        }
    }
}
