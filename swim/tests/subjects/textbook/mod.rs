//! A second SWIM that shares no code with ours: a periodic tick, strings for identities, and a
//! choice of designs.

mod design;

use std::collections::BTreeMap;

use stepwell_core::sim::FaultKind;
use stepwell_core::{Context, Node, NodeId, Rng, Time};
use stepwell_swim::{Bounds, Kind, Packet, Record, State, Style, Subject, Target, Update};

use self::Choice::*;
use self::design::BUGS;
pub(crate) use self::design::{Choice, Design};
use super::Tested;

const TICK: Time = Time::millis(100);
const PERIOD: Time = Time::secs(1);
const NACK: Time = Time::millis(300);
const SUSPICION: Time = Time::secs(4);
const SYNC: Time = Time::secs(5);
const SENDS: u32 = 4;
const PER_PACKET: usize = 4;

pub(super) fn tested(draw: fn(usize, &mut Rng) -> Design) -> Tested<Textbook> {
    let design = draw(2, &mut Rng::new(0, 0));
    let mut protocol = stepwell_swim::membership::<Textbook>("textbook")
        .sizes(2..=12)
        .without(design.has(DeadIsFinal).then_some(FaultKind::Restart))
        .draw(draw);
    for &bug in BUGS {
        protocol = protocol.bug(bug, move |design| design.bug = bug.into());
    }
    if design.has(ProbesAtRandom) {
        let why = "it probes at random";
        protocol = protocol.excluding("completeness", why).excluding("probe/round-robin", why);
    }
    Tested { protocol, design: format!("choices = {}", serde_json::json!(design.choices)) }
}

#[derive(Clone, Debug)]
pub(crate) struct Message {
    kind: Kind<String>,
    sender: Option<Update<String>>,
    updates: Vec<Update<String>>,
    decoded: bool,
}

struct Probe {
    /// Those of its pings and its requests.
    seqs: Vec<u64>,
    target: String,
    /// When to ask helpers, and then when to give up.
    due: Time,
    asked: bool,
}

/// A ping on behalf of another node.
struct Relay {
    origin: NodeId,
    seq: u64,
    since: Time,
    nacked: bool,
}

pub(crate) struct Textbook {
    name: String,
    incarnation: u32,
    /// Each member's record, and since when it is held.
    members: BTreeMap<String, (Record, Time)>,
    round: Vec<String>,
    probe: Option<Probe>,
    /// By the number of its ping.
    relays: BTreeMap<u64, Relay>,
    gossip: Vec<(u32, Update<String>)>,
    seq: u64,
    next_probe: Time,
    next_sync: Time,
    joins_left: u32,
    stop_at: Time,
    ticked: Time,
    inbox: Vec<(NodeId, Message)>,
    design: Design,
}

fn address(name: &str) -> NodeId {
    name.split('.').next().unwrap().parse().unwrap()
}

impl Textbook {
    fn now(&self, cx: &Context<Self>) -> Time {
        if self.design.has(CountsTicks) { self.ticked } else { cx.now() }
    }

    fn target(&self, name: &str) -> Target<String> {
        if self.design.has(AnonymousPings) {
            Target::Address(address(name))
        } else {
            Target::Member(name.into())
        }
    }

    fn is(&self, target: &Target<String>) -> bool {
        [Target::Member(self.name.clone()), Target::Address(address(&self.name))].contains(target)
    }

    fn own(&self, state: State) -> Update<String> {
        Update::new(self.name.clone(), Record::new(state, self.incarnation))
    }

    fn send(&mut self, to: NodeId, kind: Kind<String>, cx: &mut Context<Self>) {
        let message = self.message(kind);
        cx.send(to, message);
    }

    fn message(&mut self, kind: Kind<String>) -> Message {
        let mut updates: Vec<_> = if matches!(kind, Kind::Pull | Kind::State) {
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
        match self.design.bug.as_str() {
            "never-gossips" => updates.clear(),
            "spreads-only-good-news" => updates.retain(|update| update.state == State::Alive),
            _ => {}
        }
        let sender = (!self.design.has(NoHeader)).then(|| self.own(State::Alive));
        Message { kind, sender, updates, decoded: !self.design.has(ViewOnly) }
    }

    fn spread(&mut self, update: Update<String>) {
        self.gossip.retain(|(_, old)| old.member != update.member);
        self.gossip.insert(0, (0, update));
    }

    fn ping(&mut self, target: Target<String>, cx: &mut Context<Self>) -> u64 {
        self.seq += 1;
        let to = match &target {
            Target::Member(name) => address(name),
            Target::Address(to) => *to,
        };
        self.send(to, Kind::Ping { seq: self.seq, target }, cx);
        self.seq
    }

    fn learn(&mut self, name: &str, news: Record, cx: &mut Context<Self>) {
        if name == self.name {
            return self.refute(news);
        }
        let is_other_at_address = |known: &String| known != name && address(known) == address(name);
        if self.design.bug == "keeps-predecessor"
            && self.members.keys().chain([&self.name]).any(is_other_at_address)
        {
            return;
        }
        let held = self.members.get(name).map(|&(held, _)| held);
        let wins = match (held, news.state) {
            (held, State::Suspect) if self.design.has(DoubtsSecondHand) => {
                held.is_some_and(|held| held.state == State::Alive && held < news)
            }
            (Some(held), _) if self.design.has(DeadIsFinal) => {
                held.is_live() && (held < news || !news.is_live())
            }
            (held, _) => held.map_or(news.is_live(), |held| held < news),
        };
        if !wins {
            return;
        }
        let kept = Some(news).filter(|news| !self.design.has(NoTombstones) || news.is_live());
        let untimed = self.design.has(ReadsOnTicks) && news.state == State::Suspect;
        let since = if untimed { Time::MAX } else { self.now(cx) };
        match kept {
            Some(record) => self.members.insert(name.into(), (record, since)),
            None => self.members.remove(name),
        };
        if !self.design.has(ViewOnly) {
            cx.emit((name.into(), kept));
        }
        self.spread(Update::new(name.into(), news));
    }

    fn refute(&mut self, news: Record) {
        if self.stop_at != Time::MAX || self.design.bug == "never-refutes" {
            return;
        }
        if self.design.has(DeadIsFinal) && !news.is_live() {
            self.gossip.retain(|(_, old)| old.member != self.name);
            (self.name, self.incarnation) = (format!("{}+", self.name), 0);
        } else if news > self.own(State::Alive).record() {
            self.incarnation = news.incarnation + 1;
        } else {
            return;
        }
        if self.design.bug != "silent-refutation" {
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
        let worst = match () {
            _ if self.design.has(SkipsSuspects) => State::Alive,
            _ if self.design.has(IdleTurns) => State::Dead,
            _ => State::Suspect,
        };
        let is_target = |held: Record| held.state <= worst;
        self.round.retain(|name| self.members.get(name).is_some_and(|held| is_target(held.0)));
        if self.round.is_empty() || self.design.has(ProbesAtRandom) {
            self.round = self.pick(is_target, cx);
        }
        self.round.pop().filter(|name| self.members[name].0.is_live())
    }

    fn suspect(&mut self, target: &str, cx: &mut Context<Self>) {
        if let Some(&(held, _)) = self.members.get(target)
            && self.design.bug != "never-suspects"
        {
            self.learn(target, Record { state: State::Suspect, ..held }, cx);
            let now = self.now(cx);
            self.members.entry(target.into()).and_modify(|(_, since)| *since = now.min(*since));
        }
    }

    fn reconnect(&mut self, cx: &mut Context<Self>) {
        let is_seed = address(&self.name) == 0;
        if !self.design.has(JoinsByPing) {
            let peer = self.pick(|_| true, cx).pop().map(|name| address(&name));
            let own = address(&self.name);
            return peer
                .into_iter()
                .chain([0])
                .filter(|&to| to != own)
                .for_each(|to| self.send(to, Kind::Pull, cx));
        }
        if self.joins_left > 0 && !is_seed {
            self.joins_left -= 1;
            self.ping(Target::Address(0), cx);
        }
        if let Some(dead) = self.pick(|held| !held.is_live(), cx).pop() {
            self.spread(Update::new(dead.clone(), self.members[&dead].0));
            self.ping(self.target(&dead), cx);
        }
    }

    fn handle(&mut self, from: NodeId, message: &Message, cx: &mut Context<Self>) {
        if self.design.bug == "deaf" {
            return;
        }
        let answers_first = self.design.has(AnswersPullsFirst);
        if answers_first && message.kind == Kind::Pull {
            self.send(from, Kind::State, cx);
        }
        let in_state = matches!(message.kind, Kind::Pull | Kind::State);
        for update in message.sender.iter().chain(&message.updates) {
            let doubted = self.design.has(DoubtsSecondHand) && in_state;
            let state = if doubted { update.state.min(State::Suspect) } else { update.state };
            self.learn(&update.member, Record::new(state, update.incarnation), cx);
        }
        match &message.kind {
            Kind::Ping { seq, target } if self.is(target) => {
                self.send(from, Kind::Ack { seq: *seq }, cx);
            }
            Kind::PingReq { seq, target } if self.is(target) && !self.design.has(PingsItself) => {
                self.send(from, Kind::Ack { seq: *seq }, cx);
            }
            Kind::PingReq { target: Target::Member(name), .. }
                if self.design.has(HelpsOnlyMembers)
                    && !self.members.get(name).is_some_and(|held| held.0.is_live()) => {}
            Kind::PingReq { seq, target } => {
                let own = match target {
                    _ if self.design.bug == "relays-astray" => self.ping(Target::Address(from), cx),
                    Target::Member(name) => self.ping(self.target(name), cx),
                    address => self.ping(address.clone(), cx),
                };
                self.relays.insert(
                    own,
                    Relay { origin: from, seq: *seq, since: self.now(cx), nacked: false },
                );
            }
            Kind::Ack { seq } => {
                let checks = self.design.has(AnonymousPings)
                    && !matches!(&*self.design.bug, "ack-by-number" | "keeps-predecessor");
                let is_from = |target: &String| {
                    !checks || message.sender.as_ref().is_some_and(|it| it.member == *target)
                };
                let any = self.design.bug == "any-ack";
                self.probe.take_if(|it| any || it.seqs.contains(seq) && is_from(&it.target));
                if let Some(Relay { origin, seq, .. }) = self.relays.remove(seq)
                    && self.design.bug != "never-relays"
                {
                    let mut ack = self.message(Kind::Ack { seq });
                    if self.design.has(RelaysHeader) {
                        ack.sender.clone_from(&message.sender);
                    }
                    cx.send(origin, ack);
                }
            }
            Kind::Pull if !answers_first => self.send(from, Kind::State, cx),
            _ => {}
        }
    }

    fn advance_probe(&mut self, cx: &mut Context<Self>) {
        let (now, timeout) = (self.now(cx), self.design.timeout());
        if self.design.has(RepeatsPing)
            && let Some(mut probe) =
                self.probe.take_if(|it| it.seqs.len() == 1 && it.due <= now + timeout / 2)
        {
            probe.seqs.push(self.ping(self.target(&probe.target), cx));
            self.probe = Some(probe);
        }
        match self.probe.take_if(|probe| probe.due <= now) {
            Some(Probe { mut seqs, target, due, asked: false }) => {
                if self.design.has(NumbersRequests) {
                    self.seq += 1;
                    seqs.push(self.seq);
                }
                let seq = seqs[seqs.len() - 1];
                let any = self.design.bug == "dead-help";
                let mut helpers = self.pick(|record| any || record.state == State::Alive, cx);
                helpers.retain(|helper| *helper != target || self.design.bug == "target-helps");
                if self.design.bug == "one-helper-thrice" && !helpers.is_empty() {
                    helpers = vec![helpers[0].clone(); helpers.len()];
                }
                for helper in
                    helpers.iter().take(if self.design.bug == "never-asks" { 0 } else { 3 })
                {
                    let target = match self.design.has(NamesTargetToHelpers) {
                        true => Target::Member(target.clone()),
                        false => self.target(&target),
                    };
                    self.send(address(helper), Kind::PingReq { seq, target }, cx);
                }
                let due =
                    if self.design.has(FixedDeadlines) { due } else { now } + self.design.window();
                if due <= now || helpers.is_empty() && self.design.has(SuspectsWithoutHelpers) {
                    return self.suspect(&target, cx);
                }
                self.probe = Some(Probe { seqs, target, due, asked: true });
            }
            Some(Probe { target, .. }) => self.suspect(&target, cx),
            None => {}
        }
        if self.probe.is_some() && self.design.has(SleepsBetweenProbes) {
            self.next_probe = now + TICK + PERIOD;
        }
        if self.probe.is_none() && self.next_probe <= now {
            let catches_up = self.design.has(CatchesUp) && self.next_probe > Time::ZERO;
            let from = if catches_up { self.next_probe } else { now };
            self.next_probe = from + self.design.time("period", PERIOD);
            self.probe = self.next_target(cx).map(|target| Probe {
                seqs: vec![self.ping(self.target(&target), cx)],
                target,
                due: now + self.design.time("timeout", timeout),
                asked: false,
            });
        }
    }
}

impl Node for Textbook {
    type Settings = Design;
    type Message = Message;
    type Timer = ();
    type Event = (String, Option<Record>);

    fn start(design: &Design, cx: &mut Context<Self>) -> Self {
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
            joins_left: 5,
            stop_at: Time::MAX,
            ticked: cx.now(),
            inbox: vec![],
            design: design.clone(),
        };
        for peer in (0..cx.nodes()).filter(|&peer| peer != cx.id() && design.has(StaticMembers)) {
            node.members.insert(format!("{peer}.0"), (Record::new(State::Alive, 0), cx.now()));
        }
        node.spread(node.own(State::Alive));
        node
    }

    fn receive(&mut self, from: NodeId, message: &Message, cx: &mut Context<Self>) {
        let is_urgent = self.design.has(AnswersPullsAtOnce) && matches!(message.kind, Kind::Pull);
        match self.design.has(ReadsOnTicks) && !is_urgent {
            true => self.inbox.push((from, message.clone())),
            false => self.handle(from, message, cx),
        }
    }

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        self.ticked += TICK;
        for (name, record) in self.view().filter(|_| self.design.has(RepeatsRecords)) {
            cx.emit((name, Some(record)));
        }
        let read = self.inbox.len().min(if self.design.has(ReadsFew) { 3 } else { usize::MAX });
        for (from, message) in Vec::from_iter(self.inbox.drain(..read)) {
            self.handle(from, &message, cx);
        }
        let now = self.now(cx);
        if self.stop_at <= now {
            return cx.stop();
        }
        let kept = if self.design.has(BriefRelays) {
            self.design.timeout()
        } else {
            NACK + PERIOD.max(self.design.window())
        };
        self.relays.retain(|_, relay| now < relay.since + kept);
        let mut nacks = vec![];
        for relay in self.relays.values_mut().filter(|it| !it.nacked && it.since + NACK <= now) {
            relay.nacked = true;
            nacks.extend(
                (!self.design.has(BriefRelays))
                    .then_some((relay.origin, Kind::Nack { seq: relay.seq })),
            );
        }
        nacks.into_iter().for_each(|(origin, nack)| self.send(origin, nack, cx));
        for (name, (held, since)) in self.members.clone() {
            if held.state == State::Suspect
                && since + self.design.time("suspicion", SUSPICION) <= now
            {
                if self.design.bug == "pardons" {
                    self.members.insert(name, (Record { state: State::Alive, ..held }, now));
                    continue;
                }
                self.learn(&name, Record { state: State::Dead, ..held }, cx);
            }
        }
        self.advance_probe(cx);
        if self.next_sync <= now {
            self.next_sync = now + SYNC;
            self.reconnect(cx);
        }
    }

    fn leave(&mut self, cx: &mut Context<Self>) {
        self.spread(self.own(State::Dead));
        for name in self.pick(Record::is_live, cx) {
            self.send(address(&name), Kind::Gossip, cx);
        }
        match self.design.bug.as_str() {
            "never-stops" => self.stop_at = Time::secs(9_999),
            _ if self.design.has(LeavesSlowly) => self.stop_at = self.now(cx) + PERIOD * 3,
            _ => cx.stop(),
        }
    }
}

impl Subject for Textbook {
    type Identity = String;

    fn bounds(design: &Design, _: usize, _: u32) -> Bounds {
        Bounds {
            slack: TICK,
            indirect_window: design.window(),
            tombstone_lifetime: design.has(NoTombstones).then_some(Time::ZERO),
            repair_interval: (!design.has(NoRepair)).then_some(SYNC),
            heals_partitions: true,
            packet_size: PER_PACKET,
            dead_is_final: design.has(DeadIsFinal),
            ..Bounds::new(PERIOD, design.timeout(), SUSPICION)
        }
    }

    fn style(design: &Design, _: u32) -> Style {
        let mut rules = Vec::from_iter((!design.has(JoinsByPing)).then_some("convergence/seeds"));
        if design.has(AsksForStyle) {
            rules.extend(["gossip", "probe", "merge"]);
        }
        Style { rules, sends: SENDS, confirmations: 0 }
    }

    fn identity(&self) -> String {
        self.name.clone()
    }

    fn view(&self) -> impl Iterator<Item = (String, Record)> {
        self.members.iter().map(|(name, &(record, _))| (name.clone(), record))
    }

    fn incarnation(&self) -> Option<u32> {
        (!self.design.has(ViewOnly)).then_some(self.incarnation)
    }

    fn change(event: &Self::Event) -> Option<Self::Event> {
        Some(event.clone())
    }

    fn decode(message: &Message, _: NodeId, _: NodeId) -> Option<Packet<'_, String>> {
        let packet = Packet::new(message.kind.clone(), message.updates.len().min(PER_PACKET));
        message.decoded.then(|| Packet {
            sender: message.sender.clone(),
            updates: (&message.updates).into(),
            ..packet
        })
    }
}
