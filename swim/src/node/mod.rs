//! SWIM (Das, Gupta and Motivala, 2002) with Lifeguard (Dadgar, Phillips and Currey, 2018).

mod event;
mod gossip;
mod identity;
mod members;
mod merge;
mod message;
mod probe;
mod relay;
mod repair;
mod suspicion;

use stepwell_core::{Rng, Time};

pub use self::event::Event;
pub use self::identity::{Address, Identity};
use self::merge::Source;
pub use self::message::{Body, FRAMING, Message};
use crate::{Incarnation, Record, Settings, State, Update};

/// A member of a cluster, as a state machine with no clock, socket or entropy of its own.
///
/// Its host calls [`step`](Self::step) with each message that arrives, and [`tick`](Self::tick)
/// at or after [`next_deadline`](Self::next_deadline). After [`new`](Self::new) and each such
/// call, it takes [`drain_events`](Self::drain_events) and sends
/// [`drain_outbox`](Self::drain_outbox). Time must not run backwards.
///
/// | Part | Rule |
/// | --- | --- |
/// | Identity | An address and a generation. Two generations at one address are unrelated members. A node ignores news of others at its own address |
/// | Records | The greater wins. Every packet says that its sender is Alive. Dead is ignored for an unknown member, or tombstones would circulate for ever |
/// | Probe | One a period, in shuffled round robin, suspects included. A ping names its target. After the timeout, helpers are asked, and get their whole window even if the prober was held up |
/// | Helper | Pings the target, nacks after half the window, and relays an ack for a period |
/// | Refutation | A node that hears a record of itself above its own takes that incarnation + 1. If incarnations run out, it takes a random generation |
/// | Gossip | Each change rides on pings, acks, requests and nacks, the least sent first. New members from a pulled state are not gossiped, since the cluster knows them |
/// | Join | A node pulls the state of a seed, and tries again each period. It pulls twice, since the first answer lacks those that join at the same moment |
/// | State exchange | Now and then, a push and a pull with a random member. A state travels as packets that are each of use alone |
/// | Healing | At each reconnection, a node tries one missing seed and one dead member, in turn, even if it has no live peer. Whoever is held Dead is told so, and refutes |
/// | Leave | It tells as many members as an update has sends, and stops |
/// | Lifeguard | Health multiplies the period and the timeout. It falls by 1 with an acked probe, and rises by 1 with a refutation and by the number of silent helpers with a failed probe. A suspicion shortens with the logarithm of its confirmations. A ping to a suspect carries the accusation |
///
/// ```
/// use stepwell_core::{Rng, Time};
/// use stepwell_swim::{Identity, Settings, Swim};
///
/// let (now, rng) = (Time::ZERO, &mut Rng::new(1, 0));
/// let [mut seed, mut joiner] = [0_u16, 1].map(|address| {
///     Swim::new(Identity { address, generation: 0 }, [0], Settings::default(), now, rng)
/// });
/// joiner.drain_outbox().for_each(|(_, message)| seed.step(now, &message));
/// seed.drain_outbox().for_each(|(_, message)| joiner.step(now, &message));
/// assert_eq!(joiner.view().next().unwrap().0, seed.identity());
/// ```
pub struct Swim<A> {
    settings: Settings,
    /// How many updates fit a packet.
    capacity: usize,
    identity: Identity<A>,
    incarnation: Incarnation,
    /// What marks this node's suspicions as its own.
    accuser: u16,
    left: bool,
    /// Lifeguard's local health multiplier, from 1.
    health: u32,
    seq: u32,
    next_period: Time,
    #[cfg(feature = "bugs")]
    extra_periods: u32,
    probe: Option<probe::Probe<A>>,
    relays: Vec<relay::Relay<A>>,
    members: members::Members<A>,
    suspicions: suspicion::Suspicions<A>,
    gossip: gossip::Queue<A>,
    repair: repair::Repair<A>,
    outbox: Vec<(A, Message<A>)>,
    events: Vec<Event<A>>,
}

impl<A: Address> Swim<A> {
    /// Starts a node, which joins through `seeds`. Its own address may be among them.
    ///
    /// `settings` must pass [`Settings::validate`].
    pub fn new(
        identity: Identity<A>,
        seeds: impl IntoIterator<Item = A>,
        settings: Settings,
        now: Time,
        rng: &mut Rng,
    ) -> Self {
        let mut seeds: Vec<A> =
            seeds.into_iter().filter(|&seed| seed != identity.address).collect();
        tiny_sort::stable::sort(&mut seeds);
        seeds.dedup();
        rng.shuffle(&mut seeds);
        let seeds = seeds.into_iter().map(|seed| (seed, 0)).collect();
        let room = settings.packet_size.saturating_sub(Message::<A>::size(0));
        let mut node = Self {
            settings,
            capacity: (room / Message::<A>::UPDATE).max(1),
            identity,
            incarnation: settings.first_incarnation,
            accuser: identity.address.position().unwrap_or_else(|| rng.next_u64() as u16),
            left: false,
            health: 1,
            // An ack meant for an earlier life at this address then does not match.
            seq: rng.next_u64() as u32,
            next_period: now + rng.time(Time::ZERO, settings.period),
            #[cfg(feature = "bugs")]
            extra_periods: 0,
            probe: None,
            relays: vec![],
            members: members::Members::new(),
            suspicions: suspicion::Suspicions::new(),
            gossip: gossip::Queue::new(),
            repair: repair::Repair::new(seeds, &settings, now, rng),
            outbox: vec![],
            events: vec![],
        };
        node.join(rng);
        node
    }

    /// Handles a message.
    #[inline]
    pub fn step(&mut self, now: Time, message: &Message<A>) {
        if self.left {
            return;
        }
        let from = message.from;
        plant!(self.settings, DeadPingPong, {
            let held_dead = self.members.record(from).is_some_and(|held| !held.is_live());
            if held_dead && message.body == Body::Reconnect && self.is_accused_by(message) {
                return self.on_reconnect(from);
            }
        });
        let pulled = message.body == Body::State { pulled: true };
        let source = Source { peer: Some(from), pulled };
        self.merge(now, message.sender(), source);
        if let Some(accusation) = message.accusation {
            self.merge(now, accusation, source);
        }
        for &update in &message.updates {
            self.merge(now, update, source);
        }
        match message.body {
            Body::Ping { seq, target } => self.on_ping(from, seq, target),
            Body::Ack { seq } => self.on_ack(from, seq),
            // Such a request was meant for an earlier member at this address.
            Body::PingReq { target, .. } if target.address == self.identity.address => {}
            Body::PingReq { seq, target } => self.on_ping_req(now, from, seq, target),
            Body::Nack { seq } => self.on_nack(now, from, seq),
            Body::Pull => self.push_state(from.address, true),
            Body::State { pulled: true } => self.repair.on_pulled(),
            Body::Reconnect if self.is_accused_by(message) => self.on_reconnect(from),
            Body::State { .. } | Body::Reconnect | Body::Leave => {}
        }
    }

    /// Does whatever is due. It may be called at any time.
    #[inline]
    pub fn tick(&mut self, now: Time, rng: &mut Rng) {
        if self.left {
            return;
        }
        self.expire_suspicions(now);
        self.ask_helpers(now, rng);
        if self.next_period <= now {
            self.end_probe(now);
            self.expire_tombstones(now);
            self.begin_probe(now, rng);
            #[cfg(feature = "bugs")]
            plant!(self.settings, DoubleTick, {
                // With nobody to probe, the extra periods would only burn time.
                if self.probe.is_some() {
                    (0..self.extra_periods).for_each(|_| self.begin_probe(now, rng));
                    self.extra_periods = self.extra_periods.saturating_mul(2).min(1 << 20) + 1;
                }
            });
            self.repair(now, rng);
        }
        self.expire_relays(now);
    }

    /// Tells some members that this node leaves. It then does nothing more, so its host can exit
    /// once the outbox is sent.
    pub fn leave(&mut self, rng: &mut Rng) {
        if std::mem::replace(&mut self.left, true) {
            return;
        }
        self.events.push(Event::Left);
        let quota = self.settings.sends(self.size()) as usize;
        for peer in self.members.sample(rng).take(quota).collect::<Vec<_>>() {
            self.post(peer.address, Body::Leave, None, vec![]);
        }
    }

    /// When [`tick`](Self::tick) next has work, which may be in the past; [`Time::MAX`] once the
    /// node has left.
    #[inline]
    pub fn next_deadline(&self) -> Time {
        if self.left {
            return Time::MAX;
        }
        let probe = self.probe.as_ref().map_or(Time::MAX, |probe| probe.ask_at);
        let own = self.next_period.min(probe).min(self.suspicions.deadline());
        self.relays.iter().fold(own, |deadline, relay| deadline.min(relay.nack_at))
    }

    /// Takes the messages to send, each with its address.
    #[inline]
    pub fn drain_outbox(&mut self) -> impl Iterator<Item = (A, Message<A>)> {
        self.outbox.drain(..)
    }

    /// Takes what has changed, in order.
    #[inline]
    pub fn drain_events(&mut self) -> impl Iterator<Item = Event<A>> {
        self.events.drain(..)
    }

    /// Whether there are events to take.
    #[inline]
    pub(crate) fn has_events(&self) -> bool {
        !self.events.is_empty()
    }

    /// Whether there are messages to send.
    #[inline]
    pub(crate) fn has_messages(&self) -> bool {
        !self.outbox.is_empty()
    }

    /// Who this node is.
    pub fn identity(&self) -> Identity<A> {
        self.identity
    }

    /// Its incarnation.
    pub fn incarnation(&self) -> Incarnation {
        self.incarnation
    }

    /// By how much it stretches its period and its timeout: 1 while it is healthy.
    pub fn health(&self) -> u32 {
        self.health
    }

    /// Its record of each other member, tombstones included.
    pub fn view(&self) -> impl Iterator<Item = (Identity<A>, Record)> {
        self.members.iter().map(|held| (held.member, held.record()))
    }

    /// The number of entries in its queues and timers.
    pub fn backlog(&self) -> usize {
        self.gossip.len() + self.relays.len() + self.suspicions.len()
    }

    /// The number of live members, this node included.
    #[inline]
    fn size(&self) -> u32 {
        self.members.live().len() as u32 + 1
    }

    #[inline]
    fn own(&self) -> Update<Identity<A>> {
        Update::new(self.identity, Record::new(State::Alive, self.incarnation))
    }

    fn is_accused_by(&self, message: &Message<A>) -> bool {
        message.accusation.is_some_and(|accusation| accusation.member == self.identity)
    }

    #[inline(always)]
    fn post(
        &mut self,
        to: A,
        body: Body<A>,
        accusation: Option<Update<Identity<A>>>,
        mut updates: Vec<Update<Identity<A>>>,
    ) {
        let (from, mut incarnation) = (self.identity, self.incarnation);
        plant!(self.settings, CountWraps, updates.truncate(updates.len() % 256));
        plant!(self.settings, LeaveLags, {
            if body == Body::Leave {
                incarnation = incarnation.saturating_sub(1);
            }
        });
        self.outbox.push((to, Message { from, incarnation, body, accusation, updates }));
    }
}
