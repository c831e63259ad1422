//! Each node's logged actions, in order.

use super::Check;
use crate::logs::LineId;
use crate::run::{State, Step};
use crate::{Model, NodeId};

/// The `index`th action of `node`, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    /// The node.
    pub node: NodeId,
    /// The position among its actions.
    pub index: usize,
}

type Action<S> = <<S as Script>::Model as Model>::Action;
type Effects<S> = <<S as Script>::Model as Model>::Effects;

/// What the logs say that each node did, and how to tell whether a model agrees.
///
/// For each turn, [`replay`](super::replay) calls [`action`](Script::action) and
/// [`before`](Script::before), asks the model whether the action is enabled, steps it, and calls
/// [`after`](Script::after). A turn that must wait for another node starts again later.
pub trait Script {
    /// The model that the actions drive.
    type Model: Model;

    /// The name of each node. Its position is its [`NodeId`].
    fn names(&self) -> Vec<String>;

    /// The action of a turn, or `None` after the node's last.
    fn action(&self, turn: Turn) -> Option<Action<Self>>;

    /// The lines that recorded a turn: at least one.
    fn places(&self, turn: Turn) -> Vec<LineId>;

    /// Compares the node's state before a turn with its record.
    fn before(&self, _turn: Turn, _model: &Self::Model, _check: &mut Check) {}

    /// Compares the outcome of a turn with its record, and checks properties.
    fn after(
        &mut self,
        turn: Turn,
        model: &Self::Model,
        effects: &Effects<Self>,
        check: &mut Check,
    );

    /// A turn in words, for reports and the page. Without `effects`, its events and the beliefs of
    /// its state may say what the record claims. The replayer adds the node, the model's state, the
    /// source and the comparisons. For a model of messages, see [`Step::of`].
    fn describe(&self, turn: Turn, action: &Action<Self>, effects: Option<&Effects<Self>>) -> Step;

    /// A node's state, for the page.
    fn state(&self, _model: &Self::Model, _node: NodeId) -> State {
        State::default()
    }

    /// The turn that caused this one, for the page. Without it, a step's cause is the
    /// earliest untaken send with its text.
    fn cause(&self, _turn: Turn) -> Option<Turn> {
        None
    }

    /// The node that a waiting action most likely waits for. With it, the action is not tried
    /// again after every step of every node, and a report blames the right node.
    fn waits_for(&self, _action: &Action<Self>) -> Option<NodeId> {
        None
    }

    /// Whether a step with these effects may be what others wait for. Only speed depends on it.
    fn releases(&self, _effects: &Effects<Self>) -> bool {
        true
    }
}
