//! Leader election with terms, as in Raft.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stepwell_core::{Context, Node, NodeId, State, Time, TimerId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Message {
    RequestVote(u64),
    Vote(u64),
    Heartbeat(u64),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Follower,
    Candidate,
    Leader,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Timer {
    Election,
    Heartbeat,
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Elector {
    pub term: u64,
    pub role: Role,
    pub voted_for: Option<NodeId>,
    votes: BTreeSet<NodeId>,
    timeout: Option<TimerId>,
}

impl Node for Elector {
    type Settings = ();
    type Message = Message;
    type Timer = Timer;
    type Event = ();

    fn start(_: &(), cx: &mut Context<Self>) -> Self {
        Self::default().restart(&(), cx)
    }

    // What is copied from `self` is what the node keeps on disk.
    fn restart(self, _: &(), cx: &mut Context<Self>) -> Self {
        let mut node = Self { term: self.term, voted_for: self.voted_for, ..Self::default() };
        node.reset_timeout(cx);
        cx.every(Time::millis(100), Timer::Heartbeat);
        node
    }

    fn receive(&mut self, from: NodeId, message: &Message, cx: &mut Context<Self>) {
        let (Message::RequestVote(term) | Message::Vote(term) | Message::Heartbeat(term)) =
            *message;
        if term > self.term {
            (self.term, self.role, self.voted_for) = (term, Role::Follower, None);
        }
        match message {
            _ if term < self.term => {}
            Message::RequestVote(_) if self.voted_for.is_none() => {
                self.voted_for = Some(from);
                self.reset_timeout(cx);
                cx.send(from, Message::Vote(term));
            }
            Message::Vote(_) if self.role == Role::Candidate => self.count_vote(from, cx),
            Message::Heartbeat(_) => {
                self.role = Role::Follower;
                self.reset_timeout(cx);
            }
            _ => {}
        }
    }

    fn timer(&mut self, timer: &Timer, cx: &mut Context<Self>) {
        match (timer, self.role) {
            (Timer::Heartbeat, Role::Leader) => cx.broadcast(Message::Heartbeat(self.term)),
            (Timer::Heartbeat, _) => {}
            (Timer::Election, Role::Leader) => self.reset_timeout(cx),
            (Timer::Election, _) => {
                (self.term, self.role, self.voted_for) =
                    (self.term + 1, Role::Candidate, Some(cx.id()));
                self.votes.clear();
                self.count_vote(cx.id(), cx);
                self.reset_timeout(cx);
                cx.broadcast(Message::RequestVote(self.term));
            }
        }
    }

    fn describe(&self) -> State {
        let vote = self.voted_for.map_or("nobody".to_owned(), |node| node.to_string());
        State::new(format!("{:?}", self.role)).field("term", self.term).field("voted for", vote)
    }
}

impl Elector {
    fn count_vote(&mut self, voter: NodeId, cx: &mut Context<Self>) {
        self.votes.insert(voter);
        if self.votes.len() > cx.nodes() / 2 {
            self.role = Role::Leader;
        }
    }

    fn reset_timeout(&mut self, cx: &mut Context<Self>) {
        let delay = cx.rng().time(Time::millis(150), Time::millis(300));
        if let Some(old) = self.timeout.replace(cx.after(delay, Timer::Election)) {
            cx.cancel(old);
        }
    }
}
