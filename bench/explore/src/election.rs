//! The tutorial's election, and the same as stateright's actors: three nodes, and no crash.

use std::borrow::Cow;

use stateright::Expectation;
use stateright::actor::{Actor, ActorModel, Id, Network, Out, model_peers, model_timeout};

use stepwell_core::sim::{Nodes, Simulation, simulate};

use crate::elector;

const NODES: usize = 3;
const TERMS: u8 = 4;

/// The tutorial's own bound gives too few states to time.
pub fn ours() -> Simulation<Nodes<elector::Elector>> {
    simulate::<elector::Elector>("election")
        .bound("few terms", |node| node.term <= TERMS.into())
        .invariant("one-leader-a-term", |cluster| {
            let nodes = || cluster.nodes().map(|(_, node)| node);
            let leaders = || nodes().filter(|node| node.role == elector::Role::Leader);
            let is_alone = |term| leaders().filter(|it| it.term == term).count() == 1;
            if leaders().all(|it| is_alone(it.term)) { Ok(()) } else { Err("two lead".into()) }
        })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Message {
    RequestVote(u8),
    Vote(u8),
    Heartbeat(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Timer {
    Election,
    Heartbeat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Role {
    #[default]
    Follower,
    Candidate,
    Leader,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Node {
    term: u8,
    role: Role,
    voted_for: Option<Id>,
    votes: u8,
}

#[derive(Clone)]
pub struct Elector;

impl Actor for Elector {
    type Msg = Message;
    type Timer = Timer;
    type State = Node;
    type Storage = ();
    type Random = ();

    fn on_start(&self, _: Id, _: &Option<()>, out: &mut Out<Self>) -> Node {
        out.set_timer(Timer::Election, model_timeout());
        out.set_timer(Timer::Heartbeat, model_timeout());
        Node::default()
    }

    fn on_msg(&self, _: Id, old: &mut Cow<Node>, from: Id, message: Message, out: &mut Out<Self>) {
        let (Message::RequestVote(term) | Message::Vote(term) | Message::Heartbeat(term)) = message;
        let mut node = **old;
        if term > node.term {
            (node.term, node.role, node.voted_for) = (term, Role::Follower, None);
        }
        match message {
            _ if term < node.term => {}
            Message::RequestVote(_) if node.voted_for.is_none() => {
                node.voted_for = Some(from);
                out.send(from, Message::Vote(term));
            }
            Message::Vote(_) if node.role == Role::Candidate => {
                node.votes |= 1 << usize::from(from);
                if node.votes.count_ones() as usize > NODES / 2 {
                    node.role = Role::Leader;
                }
            }
            Message::Heartbeat(_) => node.role = Role::Follower,
            _ => {}
        }
        if node != **old {
            *old = Cow::Owned(node);
        }
    }

    fn on_timeout(&self, id: Id, node: &mut Cow<Node>, timer: &Timer, out: &mut Out<Self>) {
        out.set_timer(*timer, model_timeout());
        let peers = || model_peers(id.into(), NODES);
        match (timer, node.role == Role::Leader) {
            (Timer::Heartbeat, true) => out.broadcast(&peers(), &Message::Heartbeat(node.term)),
            (Timer::Election, false) => {
                let (term, votes) = (node.term + 1, 1 << usize::from(id));
                *node =
                    Cow::Owned(Node { term, role: Role::Candidate, voted_for: Some(id), votes });
                out.broadcast(&peers(), &Message::RequestVote(term));
            }
            _ => {}
        }
    }
}

pub fn actors() -> ActorModel<Elector> {
    ActorModel::new((), ())
        .actors([const { Elector }; NODES])
        .init_network(Network::new_unordered_duplicating([]))
        .within_boundary(|_, state| state.actor_states.iter().all(|node| node.term <= TERMS))
        .property(Expectation::Always, "one leader a term", |_, state| {
            let leaders = || state.actor_states.iter().filter(|node| node.role == Role::Leader);
            leaders().all(|leader| leaders().filter(|it| it.term == leader.term).count() == 1)
        })
}
