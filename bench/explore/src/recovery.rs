//! Recovery at three nodes for stateright: as a plain model of `Copy` states, and as actors.
//!
//! In both, a node retries at once after each step, and txids rise with position.

use std::borrow::Cow;

use stateright::actor::{Actor, ActorModel, Id, Network, Out, model_timeout};
use stateright::{Expectation, Model, Property};

const NODES: usize = 3;
const ALL: u8 = (1 << NODES) - 1;
const QUORUM: u32 = NODES as u32 / 2 + 1;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Phase {
    #[default]
    Gossiping,
    Voting,
    Opening,
    Joining,
    Open,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Message {
    Gossip,
    Vote,
    IAmOpen,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Node {
    phase: Phase,
    timeout_phase: Phase,
    gossips: u8,
    voters: u8,
    chosen: Option<u8>,
    /// Whether it opened by quorum, if it opened.
    by_quorum: Option<bool>,
}

impl Node {
    /// The node after a message from a sender, or else a timeout, if that changes it.
    fn after(self, input: Option<(usize, Message)>) -> Option<Self> {
        let mut next = self;
        match input {
            None if self.phase == Phase::Gossiping && self.gossips == 0 => return None,
            None => {}
            Some((_, Message::Gossip)) if self.chosen.is_some() => return None,
            Some((from, Message::Gossip)) => next.gossips |= 1 << from,
            Some((from, Message::Vote)) => next.voters |= 1 << from,
            Some((_, Message::IAmOpen)) if matches!(self.phase, Phase::Opening | Phase::Open) => {
                return None;
            }
            Some((from, Message::IAmOpen)) => {
                (next.phase, next.chosen) = (Phase::Joining, Some(from as u8));
            }
        }
        next.advance(input.is_none());
        (next != self).then_some(next)
    }

    fn advance(&mut self, timeout: bool) {
        let due = timeout && self.phase == self.timeout_phase;
        let has_quorum = self.voters.count_ones() >= QUORUM;
        match self.phase {
            Phase::Gossiping if due || self.gossips == ALL => {
                (self.phase, self.chosen) = (Phase::Voting, Some(self.gossips.ilog2() as u8));
            }
            Phase::Voting if due && self.voters == 0 => return,
            Phase::Voting if due || has_quorum => {
                (self.phase, self.by_quorum) = (Phase::Opening, Some(has_quorum));
            }
            Phase::Opening if due => self.phase = Phase::Open,
            _ => {}
        }
        if timeout {
            let is_first = self.timeout_phase == Phase::Gossiping;
            self.timeout_phase = if is_first { Phase::Voting } else { Phase::Opening };
        }
    }

    /// What its retry sends that no earlier one has.
    fn retry(self, id: usize, mut send: impl FnMut(usize, Message)) {
        match (self.phase, self.chosen) {
            (Phase::Gossiping, _) => (0..NODES).for_each(|to| send(to, Message::Gossip)),
            (Phase::Voting, Some(chosen)) => send(chosen.into(), Message::Vote),
            (Phase::Opening, _) => {
                (0..NODES).filter(|&to| to != id).for_each(|to| send(to, Message::IAmOpen));
            }
            _ => {}
        }
    }
}

/// The three properties that CCF proves.
fn is_safe(nodes: [Node; NODES]) -> bool {
    let heard_itself = |id: usize| nodes[id].gossips >> id & 1 == 1;
    let is_informed = nodes.iter().all(|node| node.gossips == ALL);
    let must_be_fresh = |node: &Node| {
        let mut voters = (0..NODES).filter(|voter| node.voters >> voter & 1 == 1);
        node.by_quorum.is_some_and(|by_quorum| is_informed || by_quorum && voters.all(heard_itself))
    };
    nodes.iter().filter(|node| node.by_quorum == Some(true)).count() <= 1
        && !nodes[..QUORUM as usize - 1].iter().any(must_be_fresh)
}

pub struct Plain;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct State {
    nodes: [Node; NODES],
    /// A bit for each message that has been sent.
    sent: u32,
}

fn bit(from: usize, to: usize, message: Message) -> u32 {
    1 << ((from * NODES + to) * 3 + message as usize)
}

impl State {
    fn with(mut self, id: usize, node: Node) -> Self {
        self.nodes[id] = node;
        node.retry(id, |to, message| self.sent |= bit(id, to, message));
        self
    }
}

impl Model for Plain {
    type State = State;
    /// A node, and what it becomes.
    type Action = (usize, Node);

    fn init_states(&self) -> Vec<State> {
        vec![(0..NODES).fold(State::default(), |state, id| state.with(id, Node::default()))]
    }

    fn actions(&self, state: &State, actions: &mut Vec<Self::Action>) {
        for (id, node) in state.nodes.into_iter().enumerate() {
            actions.extend(node.after(None).map(|next| (id, next)));
            for from in 0..NODES {
                for message in [Message::Gossip, Message::Vote, Message::IAmOpen] {
                    if state.sent & bit(from, id, message) != 0 {
                        actions.extend(node.after(Some((from, message))).map(|next| (id, next)));
                    }
                }
            }
        }
    }

    fn next_state(&self, state: &State, (id, node): Self::Action) -> Option<State> {
        Some(state.with(id, node))
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![Property::always("safe", |_, state: &State| is_safe(state.nodes))]
    }
}

#[derive(Clone)]
pub struct Location;

impl Location {
    fn handle(id: Id, node: &mut Cow<Node>, input: Option<(usize, Message)>, out: &mut Out<Self>) {
        if let Some(next) = node.after(input) {
            next.retry(id.into(), |to, message| out.send(to.into(), message));
            *node = Cow::Owned(next);
        }
    }
}

impl Actor for Location {
    type Msg = Message;
    type Timer = ();
    type State = Node;
    type Storage = ();
    type Random = ();

    fn on_start(&self, id: Id, _: &Option<()>, out: &mut Out<Self>) -> Node {
        out.set_timer((), model_timeout());
        Node::default().retry(id.into(), |to, message| out.send(to.into(), message));
        Node::default()
    }

    fn on_msg(
        &self,
        id: Id,
        node: &mut Cow<Node>,
        from: Id,
        message: Message,
        out: &mut Out<Self>,
    ) {
        Self::handle(id, node, Some((from.into(), message)), out);
    }

    fn on_timeout(&self, id: Id, node: &mut Cow<Node>, _: &(), out: &mut Out<Self>) {
        out.set_timer((), model_timeout());
        Self::handle(id, node, None, out);
    }
}

pub fn actors() -> ActorModel<Location> {
    ActorModel::new((), ())
        .actors([const { Location }; NODES])
        .init_network(Network::new_unordered_duplicating([]))
        .property(Expectation::Always, "safe", |_, state| {
            is_safe(std::array::from_fn(|id| *state.actor_states[id]))
        })
}
