//! One location's part in the protocol.

use std::borrow::Cow;
use std::fmt;

use stepwell_core::text::list;
use stepwell_core::{Context, Enabled, Input, Node, NodeId, State, Time, TimerId};

#[cfg(feature = "bugs")]
use crate::bug::Bug;
use crate::{MessageKind, OpenKind, Phase, Settings, TxId};

/// What nodes send each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Message {
    /// The sender's ledger ends at this transaction.
    Gossip(TxId),
    /// The sender has chosen the target.
    Vote,
    /// The sender is opening the service.
    IAmOpen,
}

impl Message {
    /// Its kind.
    pub fn kind(self) -> MessageKind {
        match self {
            Self::Gossip(_) => MessageKind::Gossip,
            Self::Vote => MessageKind::Vote,
            Self::IAmOpen => MessageKind::IAmOpen,
        }
    }

    /// The transaction id, if it is gossip.
    pub fn txid(self) -> Option<TxId> {
        if let Self::Gossip(txid) = self { Some(txid) } else { None }
    }
}

/// A node's two timers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timer {
    /// Send again what the phase calls for.
    Retry,
    /// Stop waiting for the others.
    Timeout,
}

/// What a node tells its host.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notification {
    /// It ignored a message. CCF logs no record of that.
    Rejected,
    /// It has begun to open the service.
    Opening(OpenKind),
    /// It has opened the service.
    Completed,
    /// It must restart, to join this location.
    Restart(NodeId),
}

/// In the words of a story.
impl fmt::Debug for Notification {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rejected => write!(f, "rejected"),
            Self::Opening(kind) => write!(f, "opening by {}", kind.to_string().to_lowercase()),
            Self::Completed => write!(f, "completed"),
            Self::Restart(node) => write!(f, "restart to join {node}"),
        }
    }
}

/// A node of CCF's recovery decision protocol.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RecoveryNode {
    config: Settings,
    id: NodeId,
    phase: Phase,
    timeout_phase: Phase,
    /// The first txid that each location gossiped.
    gossips: Vec<Option<TxId>>,
    gossip_count: usize,
    voters: Vec<bool>,
    vote_count: usize,
    chosen: Option<NodeId>,
    open_kind: Option<OpenKind>,
    restart_requested: bool,
    timers: Vec<TimerId>,
}

impl RecoveryNode {
    /// Its phase.
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// The phase that its next timeout can end.
    pub fn timeout_phase(&self) -> Phase {
        self.timeout_phase
    }

    /// The txid that it has stored for `source`.
    pub fn gossip(&self, source: NodeId) -> Option<TxId> {
        self.gossips[source]
    }

    /// How many locations' gossip it has stored.
    pub fn gossip_count(&self) -> usize {
        self.gossip_count
    }

    /// The locations that have voted for it.
    pub fn voters(&self) -> impl Iterator<Item = NodeId> {
        (0..self.voters.len()).filter(|&voter| self.voters[voter])
    }

    /// How many locations have voted for it.
    pub fn vote_count(&self) -> usize {
        self.vote_count
    }

    /// The location that it votes for, or joins.
    pub fn chosen(&self) -> Option<NodeId> {
        self.chosen
    }

    /// How it came to open, if it has begun to.
    pub fn open_kind(&self) -> Option<OpenKind> {
        self.open_kind
    }

    /// Whether it has asked to restart.
    pub fn restart_requested(&self) -> bool {
        self.restart_requested
    }

    fn retry(&self, cx: &mut Context<'_, Self>) {
        let locations = 0..self.config.locations.len();
        if self.phase == Phase::Opening {
            #[cfg(feature = "bugs")]
            if self.has(Bug::ShortAnnouncement) {
                return (0..self.id).for_each(|to| cx.send(to, Message::IAmOpen));
            }
            locations.filter(|&to| to != self.id).for_each(|to| cx.send(to, Message::IAmOpen));
            return;
        }
        if let Some(chosen) = self.chosen {
            cx.send(chosen, Message::Vote);
        }
        let txid = self.config.locations[self.id].txid.unwrap_or_default();
        locations.for_each(|to| cx.send(to, Message::Gossip(txid)));
    }

    /// The location with the newest ledger that it has heard of. Names break a tie.
    fn newest(&self) -> Option<NodeId> {
        let stored = (0..self.gossips.len()).filter(|&source| self.gossips[source].is_some());
        #[cfg(feature = "bugs")]
        if self.has(Bug::TxidsAsText) {
            return stored.max_by_key(|&source| self.gossips[source].map(|txid| txid.to_string()));
        } else if self.has(Bug::ViewIgnored) {
            return stored.max_by_key(|&source| self.gossips[source].map(|txid| txid.seqno));
        }
        stored.max_by_key(|&source| (self.gossips[source], self.config.name(source)))
    }

    /// Moves at most one phase.
    fn advance(&mut self, timeout: bool, cx: &mut Context<'_, Self>) {
        let due = timeout && self.phase == self.timeout_phase;
        match self.phase {
            Phase::Gossiping if due || self.gossip_count == self.gossips.len() => {
                (self.phase, self.chosen) = (Phase::Voting, self.newest());
            }
            Phase::Voting if self.vote_count >= self.config.quorum() => {
                self.open(OpenKind::Quorum, cx);
            }
            #[cfg(feature = "bugs")]
            Phase::Voting
                if self.has(Bug::SmallQuorum) && self.vote_count >= self.gossips.len() / 2 =>
            {
                self.open(OpenKind::Quorum, cx);
            }
            #[cfg(feature = "bugs")]
            Phase::Voting if self.has(Bug::FailoverWithoutVotes) && due => {
                self.open(OpenKind::Failover, cx)
            }
            // The next timeout must be due too, so the timeout phase stays.
            Phase::Voting if due && self.vote_count == 0 => return,
            Phase::Voting if due => self.open(OpenKind::Failover, cx),
            Phase::Opening if due => {
                self.phase = Phase::Open;
                cx.emit(Notification::Completed);
            }
            Phase::Joining => {
                self.restart_requested = true;
                self.chosen.into_iter().for_each(|chosen| cx.emit(Notification::Restart(chosen)));
            }
            _ => {}
        }
        if timeout {
            self.timeout_phase = match self.timeout_phase {
                Phase::Gossiping => Phase::Voting,
                _ => Phase::Opening,
            };
        }
        if matches!(self.phase, Phase::Joining | Phase::Open) && !self.config.late_timeouts {
            self.timers.drain(..).for_each(|timer| cx.cancel(timer));
        }
    }

    #[cfg(feature = "bugs")]
    fn has(&self, bug: Bug) -> bool {
        self.config.bug == Some(bug)
    }

    fn open(&mut self, kind: OpenKind, cx: &mut Context<'_, Self>) {
        (self.phase, self.open_kind) = (Phase::Opening, Some(kind));
        cx.emit(Notification::Opening(kind));
    }
}

impl Node for RecoveryNode {
    type Settings = Settings;
    type Message = Message;
    type Timer = Timer;
    type Event = Notification;

    fn start(config: &Settings, cx: &mut Context<'_, Self>) -> Self {
        let mut timers = vec![cx.every(config.retry, Timer::Retry)];
        if !config.delay_first_retry {
            timers.push(cx.after(Time::ZERO, Timer::Retry));
        }
        if config.timeout > Time::ZERO {
            timers.push(cx.every(config.timeout, Timer::Timeout));
        }
        Self {
            config: config.clone(),
            id: cx.id(),
            phase: Phase::Gossiping,
            timeout_phase: Phase::Gossiping,
            gossips: vec![None; config.locations.len()],
            gossip_count: 0,
            voters: vec![false; config.locations.len()],
            vote_count: 0,
            chosen: None,
            open_kind: None,
            restart_requested: false,
            timers,
        }
    }

    #[inline]
    fn receive(&mut self, from: NodeId, message: &Message, cx: &mut Context<'_, Self>) {
        match *message {
            #[cfg(feature = "bugs")]
            Message::Gossip(txid) if self.has(Bug::GossipAfterVoting) => {
                self.gossip_count += usize::from(self.gossips[from].replace(txid).is_none());
            }
            #[cfg(feature = "bugs")]
            Message::Vote if self.has(Bug::VotesCountedTwice) => {
                (self.voters[from], self.vote_count) = (true, self.vote_count + 1);
            }
            Message::Gossip(_) if self.chosen.is_some() => return cx.emit(Notification::Rejected),
            Message::Gossip(txid) => {
                self.gossip_count += usize::from(self.gossips[from].is_none());
                self.gossips[from].get_or_insert(txid);
            }
            Message::Vote => {
                self.vote_count += usize::from(!self.voters[from]);
                self.voters[from] = true;
            }
            Message::IAmOpen if matches!(self.phase, Phase::Opening | Phase::Open) => {
                return cx.emit(Notification::Rejected);
            }
            Message::IAmOpen => (self.phase, self.chosen) = (Phase::Joining, Some(from)),
        }
        self.advance(false, cx);
    }

    #[inline]
    fn timer(&mut self, timer: &Timer, cx: &mut Context<'_, Self>) {
        match timer {
            Timer::Retry => self.retry(cx),
            Timer::Timeout => self.advance(true, cx),
        }
    }

    #[inline]
    fn enabled(&self, input: &Input<Message, Timer>) -> Enabled {
        let why = match (input, self.phase) {
            (Input::Timer(Timer::Retry), Phase::Joining) => "a node in Joining does not retry",
            (Input::Timer(Timer::Retry), Phase::Open) => "a node that is Open does not retry",
            (Input::Timer(Timer::Retry), Phase::Opening) if self.gossips.len() == 1 => {
                "the only location has nobody to send IAmOpen to"
            }
            (Input::Timer(Timer::Timeout), Phase::Gossiping) if self.gossip_count == 0 => {
                "a timeout cannot end Gossiping before any gossip is stored"
            }
            _ => return Enabled::Yes,
        };
        Enabled::no("replay", why)
    }

    fn describe(&self) -> State {
        let name = |location| crate::words::display_name(self.config.name(location));
        let gossip = |source| Some(format!("{} at {}", name(source), self.gossips[source]?));
        let or_none = |text: String| if text.is_empty() { "none".to_owned() } else { text };
        State::new(self.phase)
            .field("timeout phase", self.timeout_phase)
            .field("gossip", or_none(list((0..self.gossips.len()).filter_map(gossip))))
            .field("voters", or_none(list(self.voters().map(name))))
            .field("chosen", or_none(list(self.chosen.map(name))))
            .field("open kind", self.open_kind.map_or("none", Into::into))
    }

    fn phase(&self) -> Cow<'static, str> {
        Cow::Borrowed(self.phase.into())
    }

    fn label(message: &Message) -> String {
        match message {
            Message::Gossip(txid) => format!("gossip {txid}"),
            other => other.kind().to_string(),
        }
    }
}
