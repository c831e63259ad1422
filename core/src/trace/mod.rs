//! What a protocol says of its logs: how to parse their records, and how to order them.
//!
//! A node whose messages have serde needs none of this: see [`NodeLog`](crate::NodeLog). For
//! records of another shape, implement [`Trace`], which keeps them, and [`Script`], which reads
//! them as each node's actions. The validator does the rest.

mod comparison;
mod delivery;
mod interleave;
mod names;
mod problem;
mod sequence;

use std::collections::BTreeMap;
use std::hash::Hash;

pub use self::comparison::{Comparison, Difference};
pub use self::delivery::{InFlight, match_deliveries};
pub(crate) use self::interleave::{Attempt, interleave};
pub use self::names::Names;
pub use self::problem::{Blocked, Citation, Finality, Obstacle, Problem};
pub use self::sequence::check_sequence;
use crate::check::{Step, World};
use crate::logs::{LineId, RecordError};
use crate::run::{RecordedStep, State};
use crate::{Model, NodeId, Time};

/// The records of one run.
pub trait Trace {
    /// The model that they drive.
    type Model: Model;

    /// Parses and keeps one record, or refuses it and so ends the validation. Records come in no
    /// particular order.
    fn read(&mut self, record: &str, line: LineId) -> Result<(), RecordError>;

    /// Orders the records so far, of which there is at least one. It is called again whenever the
    /// validator has caught up with logs that grew.
    fn order(&mut self) -> impl Script<Model = Self::Model>;
}

/// The `index`th action of `node`, from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Turn {
    /// The node.
    pub node: NodeId,
    /// The position among its actions.
    pub index: usize,
}

type Action<S> = <<S as Script>::Model as Model>::Action;
pub(crate) type Effects<S> = <<S as Script>::Model as Model>::Effects;

/// What the logs say that each node did, in order.
///
/// The validator interleaves the nodes. For each turn it calls [`before`](Script::before), takes
/// the step under the protocol's checkers, and calls [`after`](Script::after). A turn that must
/// wait for another node starts again later.
pub trait Script {
    /// The model that the actions drive.
    type Model: Model;

    /// The name of each node. Its position is its [`NodeId`].
    fn names(&self) -> Vec<String>;

    /// The nodes that have a record, each with one to cite. If there are too many, the last are
    /// taken to be the mistake.
    fn participants(&self) -> Vec<(NodeId, Citation)>;

    /// The model before any action.
    fn model(&self) -> Self::Model;

    /// How many of a node's actions can be replayed. None after a gap in its records can.
    fn turns(&self, node: NodeId) -> usize;

    /// The lines that recorded a turn: at least one.
    fn lines(&self, turn: Turn) -> Vec<LineId>;

    /// The time of a turn, as well as that is known. Turns that need nothing of each other go by it.
    fn time(&self, _turn: Turn) -> Option<Time> {
        None
    }

    /// Whether all nodes read those times from one clock, which properties may then read too.
    fn has_common_clock(&self) -> bool {
        false
    }

    /// An action that no record tells of, and that must have come before this turn: the crash of a
    /// node that fell silent. It is asked until it gives none.
    fn implied(&mut self, _turn: Turn) -> Option<Action<Self>> {
        None
    }

    /// Compares the state before a turn with its record, and gives its action. It may give none if
    /// the comparison failed or waits. It may change the model only by what no action carries,
    /// such as a node's disk.
    fn before(
        &mut self,
        turn: Turn,
        model: &mut Self::Model,
        comparison: &mut Comparison,
    ) -> Option<Action<Self>>;

    /// Compares the outcome of a turn with its record. Returns the node whose
    /// [waiters](Script::waits_for) it may have released; only speed depends on that.
    fn after(
        &mut self,
        turn: Turn,
        model: &Self::Model,
        effects: &Effects<Self>,
        comparison: &mut Comparison,
    ) -> Option<NodeId>;

    /// The node that a waiting turn most likely waits for. With it, the turn is not tried again
    /// after every step of every node, and a report blames the right node.
    fn waits_for(&self, _turn: Turn) -> Option<NodeId> {
        None
    }

    /// A turn in words. Without `effects`, its events and sends say what the record claims. For a
    /// model of messages, see [`RecordedStep::of`].
    fn describe(&self, turn: Turn, effects: Option<&Effects<Self>>) -> RecordedStep;

    /// A node's state, for the page. After a turn that was `refused`, or that differs from the
    /// model, it should show what that turn's record claims.
    fn state(&self, _model: &Self::Model, _node: NodeId, _refused: Option<Turn>) -> State {
        State::default()
    }

    /// Something cheap that is equal for two turns only if their kind of transition is: the first
    /// words that [`describe`](Script::describe) gives them and their events, and the phase of the
    /// [`state`](Script::state) after them. Only speed depends on it.
    fn kind_key(
        &self,
        _turn: Turn,
        _model: &Self::Model,
        _effects: &Effects<Self>,
    ) -> Option<impl Hash> {
        None::<()>
    }

    /// The turn that caused this one, for the page. Without it, a step's cause is the earliest
    /// untaken send with its text.
    fn cause(&self, _turn: Turn) -> Option<Turn> {
        None
    }

    /// The problem to report: a rule of the format that the records break, such as
    /// [`check_sequence`], or a better explanation of what the validator found. That is a
    /// `miscount` of the `expected` participants, and the turns at which nodes were `blocked`, the likeliest cause
    /// first. If this gives none, the validator reports the first of those.
    fn diagnose(
        &self,
        model: &Self::Model,
        expected: Option<usize>,
        miscount: Option<Problem>,
        blocked: &[Blocked],
    ) -> Option<Problem>;

    /// What happened in a valid run, a line each.
    fn summary(&self, _model: &Self::Model, _expected: Option<usize>) -> Vec<String> {
        vec![]
    }

    /// What a user must be told whatever the verdict, a line each.
    fn warnings(&self, _model: &Self::Model) -> Vec<String> {
        vec![]
    }
}

/// The logs of one run: the text of each file, by its name.
pub type Logs = BTreeMap<String, String>;

/// Writes the logs that real nodes would have written in a simulated run.
pub trait Logger<M: Model> {
    /// Is called after every step.
    fn step(&mut self, step: &Step<'_, M>, logs: &mut Logs);

    /// Is called for an action that is not enabled, and so is no step.
    fn rejected(&mut self, _action: &M::Action) {}

    /// Is called when the run is over, however it ended.
    fn finish(&mut self, _model: &M, _world: &World, _logs: &mut Logs) {}
}
