//! A second SWIM that shares no code with ours: a periodic tick, strings for identities, and a
//! choice of styles.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use stepwell_core::sim::{Nodes, Simulation};
use stepwell_core::{Context, Node, NodeId, Time};
use stepwell_swim::{
    Bounds, Exposes, Gossip, Habits, Kind, Packet, Record, State, Subject, Update,
};

const TICK: Time = Time::millis(100);
const PERIOD: Time = Time::secs(1);
const TIMEOUT: Time = Time::millis(400);
const NACK: Time = Time::millis(300);
const SUSPICION: Time = Time::secs(4);
const SYNC: Time = Time::secs(5);
const SENDS: u32 = 4;
const PER_PACKET: usize = 4;

/// How one implementation differs from the next. The node has each habit that it declares.
pub(crate) trait Style: 'static {
    const HABITS: Habits = Habits::DEFAULT;
    const EXPOSES: Exposes = Exposes { lifeguard: false, ..Exposes::ALL };
    /// Whether a packet gives its sender's incarnation.
    const HEADER: bool = true;
    const TOMBSTONES: bool = true;
    /// How long it goes on working once it has said that it leaves.
    const LINGERS: Time = Time::ZERO;
    const BUG: &str = "";
}

#[derive(Clone, Debug)]
pub(crate) struct Message {
    kind: Kind<String>,
    sender: Option<Update<String>>,
    updates: Vec<Update<String>>,
}

struct Probe {
    seq: u64,
    target: String,
    /// When to ask helpers, and then when to give up.
    due: Time,
    asked: bool,
}

pub(crate) struct Textbook<S> {
    name: String,
    incarnation: u32,
    /// Each member's record, and since when it is held.
    members: BTreeMap<String, (Record, Time)>,
    round: Vec<String>,
    probe: Option<Probe>,
    /// By the number of its ping: who asked, under which number, and when to nack.
    relays: BTreeMap<u64, (NodeId, u64, Time)>,
    gossip: Vec<(u32, Update<String>)>,
    seq: u64,
    next_probe: Time,
    next_sync: Time,
    stop_at: Time,
    style: PhantomData<S>,
}

fn address(name: &str) -> NodeId {
    name.split('.').next().unwrap().parse().unwrap()
}

impl<S: Style> Textbook<S> {
    fn own(&self, state: State) -> Update<String> {
        Update::new(self.name.clone(), Record::new(state, self.incarnation))
    }

    fn send(&mut self, to: NodeId, kind: Kind<String>, cx: &mut Context<Self>) {
        let updates = if matches!(kind, Kind::Pull | Kind::State) {
            let view = self.view().map(|(name, record)| Update::new(name, record));
            view.chain([self.own(State::Alive)]).collect()
        } else {
            self.gossip.sort_by_key(|(sends, _)| *sends);
            let fresh = self.gossip.iter_mut().take(PER_PACKET);
            let count = |(sends, update): &mut (u32, Update<String>)| {
                *sends += 1;
                update.clone()
            };
            fresh.map(count).collect()
        };
        self.gossip.retain(|(sends, _)| *sends < SENDS);
        cx.send(to, Message { kind, sender: S::HEADER.then(|| self.own(State::Alive)), updates });
    }

    fn spread(&mut self, update: Update<String>) {
        self.gossip.retain(|(_, old)| old.member != update.member);
        self.gossip.insert(0, (0, update));
    }

    fn ping(&mut self, target: &str, cx: &mut Context<Self>) -> u64 {
        self.seq += 1;
        self.send(address(target), Kind::Ping { seq: self.seq, target: target.into() }, cx);
        self.seq
    }

    fn learn(&mut self, name: &str, news: Record, cx: &mut Context<Self>) {
        if name == self.name {
            return self.refute(news);
        }
        let held = self.members.get(name).map(|&(held, _)| held);
        let wins = match (held, news.state) {
            (held, State::Suspect) if S::HABITS.suspects_only_the_alive => {
                held.is_some_and(|held| held.state == State::Alive && held < news)
            }
            (Some(held), _) if S::HABITS.dead_is_final => {
                held.is_live() && (held < news || !news.is_live())
            }
            (held, _) => held.map_or(news.is_live(), |held| held < news),
        };
        if !wins {
            return;
        }
        let kept = Some(news).filter(|news| S::TOMBSTONES || news.is_live());
        match kept {
            Some(record) => self.members.insert(name.into(), (record, cx.now())),
            None => self.members.remove(name),
        };
        cx.emit((name.into(), kept));
        self.spread(Update::new(name.into(), news));
    }

    fn refute(&mut self, news: Record) {
        if self.stop_at != Time::MAX {
            return;
        }
        if S::HABITS.dead_is_final && !news.is_live() {
            self.gossip.retain(|(_, old)| old.member != self.name);
            (self.name, self.incarnation) = (format!("{}+", self.name), 0);
        } else if news > self.own(State::Alive).record() {
            self.incarnation = news.incarnation + 1;
        } else {
            return;
        }
        if S::BUG != "silent-refutation" {
            self.spread(self.own(State::Alive));
        }
    }

    /// Those whose records pass, in a random order.
    fn pick(&self, passes: impl Fn(Record) -> bool, cx: &mut Context<Self>) -> Vec<String> {
        let mut names = Vec::from_iter(self.view().filter(|it| passes(it.1)).map(|it| it.0));
        cx.rng().shuffle(&mut names);
        names
    }

    fn next_target(&mut self, cx: &mut Context<Self>) -> Option<String> {
        self.round.retain(|name| self.members.get(name).is_some_and(|held| held.0.is_live()));
        if self.round.is_empty() || !S::HABITS.probes_in_turn {
            self.round = self.pick(Record::is_live, cx);
        }
        self.round.pop()
    }

    fn advance_probe(&mut self, cx: &mut Context<Self>) {
        let now = cx.now();
        match self.probe.take_if(|probe| probe.due <= now) {
            Some(Probe { seq, target, asked: false, .. }) => {
                let mut helpers = self.pick(|record| record.state == State::Alive, cx);
                helpers.retain(|helper| *helper != target || S::BUG == "target-helps");
                for helper in helpers.iter().take(3) {
                    self.send(address(helper), Kind::PingReq { seq, target: target.clone() }, cx);
                }
                self.probe =
                    Some(Probe { seq, target, due: now + (PERIOD - TIMEOUT), asked: true });
            }
            Some(Probe { target, .. }) => {
                if let Some(&(held, _)) = self.members.get(&target) {
                    self.learn(&target, Record { state: State::Suspect, ..held }, cx);
                }
            }
            None => {}
        }
        if self.probe.is_none() && self.next_probe <= now {
            self.next_probe = now + PERIOD;
            self.probe = self.next_target(cx).map(|target| Probe {
                seq: self.ping(&target, cx),
                target,
                due: now + TIMEOUT,
                asked: false,
            });
        }
    }
}

impl<S: Style> Node for Textbook<S> {
    type Settings = ();
    type Message = Message;
    type Timer = ();
    type Event = (String, Option<Record>);

    fn start((): &(), cx: &mut Context<Self>) -> Self {
        cx.every(TICK, ());
        let mut node = Self {
            name: format!("{}.{}", cx.id(), cx.generation()),
            incarnation: 0,
            members: BTreeMap::new(),
            round: vec![],
            probe: None,
            relays: BTreeMap::new(),
            gossip: vec![],
            seq: cx.rng().next_u64() >> 8,
            next_probe: Time::ZERO,
            next_sync: Time::ZERO,
            stop_at: Time::MAX,
            style: PhantomData,
        };
        node.spread(node.own(State::Alive));
        node
    }

    fn receive(&mut self, from: NodeId, message: &Message, cx: &mut Context<Self>) {
        if S::BUG == "deaf" {
            return;
        }
        let in_state = matches!(message.kind, Kind::Pull | Kind::State);
        for update in message.sender.iter().chain(&message.updates) {
            let doubted = S::HABITS.doubts_deaths_in_states && in_state;
            let state = if doubted { update.state.min(State::Suspect) } else { update.state };
            self.learn(&update.member, Record::new(state, update.incarnation), cx);
        }
        match &message.kind {
            Kind::Ping { seq, target } | Kind::PingReq { seq, target } if *target == self.name => {
                self.send(from, Kind::Ack { seq: *seq }, cx);
            }
            Kind::PingReq { seq, target } => {
                let own = self.ping(target, cx);
                self.relays.insert(own, (from, *seq, cx.now() + NACK));
            }
            Kind::Ack { seq } => {
                self.probe.take_if(|probe| probe.seq == *seq);
                if let Some((origin, seq, _)) = self.relays.remove(seq) {
                    self.send(origin, Kind::Ack { seq }, cx);
                }
            }
            Kind::Pull => self.send(from, Kind::State, cx),
            _ => {}
        }
    }

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        let now = cx.now();
        if self.stop_at <= now {
            return cx.stop();
        }
        self.relays.retain(|_, (.., nack_at)| now < *nack_at + PERIOD);
        let mut nacks = vec![];
        for (origin, seq, at) in self.relays.values_mut().filter(|relay| relay.2 <= now) {
            nacks.push((*origin, Kind::Nack { seq: *seq }));
            *at = Time::MAX;
        }
        nacks.into_iter().for_each(|(origin, nack)| self.send(origin, nack, cx));
        for (name, (held, since)) in self.members.clone() {
            if held.state == State::Suspect && since + SUSPICION <= now {
                self.learn(&name, Record { state: State::Dead, ..held }, cx);
            }
        }
        self.advance_probe(cx);
        if self.next_sync <= now {
            self.next_sync = now + SYNC;
            let peer = self.pick(|_| true, cx).pop().map(|name| address(&name));
            for to in peer
                .into_iter()
                .chain([0])
                .filter(|&to| to != address(&self.name))
                .collect::<Vec<_>>()
            {
                self.send(to, Kind::Pull, cx);
            }
        }
    }

    fn leave(&mut self, cx: &mut Context<Self>) {
        self.spread(self.own(State::Dead));
        for name in self.pick(Record::is_live, cx) {
            self.send(address(&name), Kind::Gossip, cx);
        }
        self.stop_at = cx.now() + S::LINGERS;
        if S::LINGERS == Time::ZERO {
            cx.stop();
        }
    }
}

impl<S: Style> Subject for Textbook<S> {
    type Identity = String;

    const HABITS: Habits = S::HABITS;
    const EXPOSES: Exposes = S::EXPOSES;

    fn bounds((): &(), _: usize, _: u32) -> Bounds {
        let (sends, packet_size) = (SENDS, PER_PACKET);
        Bounds {
            slack: TICK,
            nack_after: Some(NACK),
            tombstone_lifetime: (!S::TOMBSTONES).then_some(Time::ZERO),
            repair_interval: S::HABITS.repairs.then_some(SYNC),
            heals_partitions: true,
            gossip: Some(Gossip { sends, packet_size, update_size: 1, least_update_size: 1 }),
            ..Bounds::new(PERIOD, TIMEOUT, SUSPICION)
        }
    }

    fn identity(&self) -> String {
        self.name.clone()
    }

    fn view(&self) -> impl Iterator<Item = (String, Record)> {
        self.members.iter().map(|(name, &(record, _))| (name.clone(), record))
    }

    fn incarnation(&self) -> u32 {
        self.incarnation
    }

    fn change(event: &Self::Event) -> Option<Self::Event> {
        Some(event.clone())
    }

    fn decode(Message { kind, sender, updates }: &Message) -> Option<Packet<'_, String>> {
        Some(Packet {
            kind: kind.clone(),
            sender: sender.clone(),
            recipient: None,
            accusation: None,
            size: updates.len().min(PER_PACKET),
            updates: updates.into(),
        })
    }
}

impl<S: Style> crate::Tested for Textbook<S> {
    fn protocol() -> Simulation<Nodes<Self>> {
        stepwell_swim::membership("textbook")
    }
}
