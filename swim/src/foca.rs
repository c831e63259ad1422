//! The [foca](https://crates.io/crates/foca) crate as a subject, and a model for other adapters.

mod settings;

use foca::{AccumulatingRuntime, Codec, Header, Member, Message, NoCustomBroadcast};
use foca::{Notification, PostcardCodec, Runtime, Timer};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use stepwell_core::{Context, Input, Node, NodeId, Time};

use self::settings::{Id, RENEWALS};
pub use self::settings::{Settings, simulation};
use crate::{Bounds, Datagram, Kind, Packet, Record, State, Subject, Target, Update};

const JOIN_RETRY: Time = Time::secs(1);

/// A foca instance that joins through node 0. Its timer `None` retries the join.
pub struct Foca {
    foca: foca::Foca<Id, PostcardCodec, Xoshiro256PlusPlus, NoCustomBroadcast>,
    incarnation: u32,
    joined: bool,
}

impl Foca {
    fn new(id: Id, settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        let (config, rng) = (settings.config(cx.nodes()), SeedableRng::from_rng(cx.rng()));
        let foca = foca::Foca::new(id, config, rng, PostcardCodec);
        let mut node = Self { foca, incarnation: 0, joined: false };
        node.join(cx);
        node
    }

    /// The seed may be gone, so it also tries a member that it remembers.
    fn join(&mut self, cx: &mut Context<'_, Self>) {
        let (own, pick) = (cx.id(), cx.rng().index(self.foca.iter_membership_state().len()));
        let known = self.view().nth(pick).map(|(id, _)| id).filter(|id| id.address != 0);
        let peers = known.into_iter().chain([Id { address: 0, generation: 0 }]);
        for peer in peers.filter(|peer| usize::from(peer.address) != own) {
            _ = self.foca.announce(peer, Host(cx, &mut self.joined));
        }
        cx.after(JOIN_RETRY, None);
    }
}

struct Host<'a, 'b>(&'a mut Context<'b, Foca>, &'a mut bool);

impl Runtime<Id> for Host<'_, '_> {
    fn notify(&mut self, notification: Notification<'_, Id>) {
        let Self(cx, joined) = self;
        let alone = matches!(notification, Notification::Idle | Notification::Rejoin(_));
        if alone && std::mem::take(*joined) {
            cx.after(JOIN_RETRY, None);
        }
        **joined |= notification == Notification::Active;
    }

    fn send_to(&mut self, to: Id, bytes: &[u8]) {
        self.0.send(to.address.into(), Datagram::new(bytes, decode(bytes)));
    }

    fn submit_after(&mut self, timer: Timer<Id>, after: std::time::Duration) {
        self.0.after(after, Some(timer));
    }
}

impl Node for Foca {
    type Settings = Settings;
    type Message = Datagram<Id>;
    type Timer = Option<Timer<Id>>;
    type Event = ();

    fn start(settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        let id = Id { address: cx.id() as u16, generation: cx.generation() * RENEWALS };
        Self::new(id, settings, cx)
    }

    fn restart(self, settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        Self::new(self.identity(), settings, cx)
    }

    fn receive(&mut self, _: NodeId, datagram: &Datagram<Id>, cx: &mut Context<'_, Self>) {
        let own = self.identity();
        _ = self.foca.handle_data(datagram.bytes(), Host(cx, &mut self.joined));
        if datagram.packet().accuses(&own) {
            // foca shows its incarnation only in headers, so have it write one that is not sent.
            let mut outbox = AccumulatingRuntime::new();
            _ = self.foca.announce(own, &mut outbox);
            let (_, bytes) = outbox.to_send().expect("foca announced nothing");
            self.incarnation = header(&mut &bytes[..]).src_incarnation.into();
        }
    }

    fn timer(&mut self, timer: &Self::Timer, cx: &mut Context<'_, Self>) {
        match timer {
            Some(timer) => _ = self.foca.handle_timer(timer.clone(), Host(cx, &mut self.joined)),
            None if self.joined => {}
            None => self.join(cx),
        }
    }

    fn leave(&mut self, cx: &mut Context<'_, Self>) {
        _ = self.foca.leave_cluster(Host(cx, &mut self.joined));
        cx.stop();
    }

    fn label(datagram: &Datagram<Id>) -> String {
        format!("{:?} {:?}", header(&mut datagram.bytes()).message, datagram.packet().updates)
    }
}

impl Subject for Foca {
    type Identity = Id;

    fn bounds(settings: &Settings, nodes: usize, _: u32) -> Bounds {
        settings.bounds(nodes)
    }

    fn identity(&self) -> Id {
        *self.foca.identity()
    }

    fn view(&self) -> impl Iterator<Item = (Id, Record)> {
        self.foca.iter_membership_state().map(|member| (*member.id(), update(member).record()))
    }

    fn incarnation(&self) -> Option<u32> {
        Some(self.incarnation)
    }

    fn decode(datagram: &Datagram<Id>, _: NodeId, _: NodeId) -> Option<Packet<'_, Id>> {
        Some(datagram.packet())
    }

    fn backlog(&self) -> usize {
        self.foca.updates_backlog()
    }

    fn address(id: &Id) -> Option<NodeId> {
        Some(id.address.into())
    }

    fn only_merges(input: &Input<Self::Message, Self::Timer>) -> bool {
        let Input::Timer(Some(timer)) = input else { return true };
        matches!(timer, Timer::PeriodicGossip(_) | Timer::SendIndirectProbe { .. })
    }
}

fn update(member: &Member<Id>) -> Update<Id> {
    let state = match member.state() {
        foca::State::Alive => State::Alive,
        foca::State::Suspect => State::Suspect,
        foca::State::Down => State::Dead,
    };
    Update::new(*member.id(), Record::new(state, member.incarnation().into()))
}

fn header(bytes: &mut &[u8]) -> Header<Id> {
    PostcardCodec.decode_header(bytes).expect("foca sent a bad header")
}

/// A packet is a header, and then perhaps a count of two bytes and so many members.
fn decode(bytes: &[u8]) -> Packet<'static, Id> {
    let mut rest = bytes;
    let Header { src, src_incarnation, dst, message } = header(&mut rest);
    let (count, mut rest) = rest.split_first_chunk().unwrap_or((&[0; 2], rest));
    let next = |_| update(&PostcardCodec.decode_member(&mut rest).expect("foca sent a bad member"));
    // A probe's number is one byte, and its helpers use it too. Its two ends make it unique.
    let seq = |prober: Id, target: Id, number: u8| {
        u64::from(prober.address) << 24 | u64::from(target.address) << 8 | u64::from(number)
    };
    let ping = |prober, n| Kind::Ping { seq: seq(prober, dst, n), target: Target::Member(dst) };
    let ack = |prober, target, n| Kind::Ack { seq: seq(prober, target, n) };
    let kind = match message {
        Message::Ping(number) => ping(src, number),
        Message::Ack(number) => ack(dst, src, number),
        Message::PingReq { target, probe_number } => {
            Kind::PingReq { seq: seq(src, target, probe_number), target: Target::Member(target) }
        }
        Message::IndirectPing { origin, probe_number } => ping(origin, probe_number),
        Message::IndirectAck { target, probe_number } => ack(target, src, probe_number),
        Message::ForwardedAck { origin, probe_number } => ack(dst, origin, probe_number),
        Message::Gossip => Kind::Gossip,
        Message::Feed => Kind::State,
        // An announcement is no pull: its answer is only a sample of the members.
        Message::Announce | Message::Broadcast | Message::TurnUndead => Kind::Other,
    };
    Packet {
        sender: Some(Update::new(src, Record::new(State::Alive, src_incarnation.into()))),
        recipient: (message != Message::Announce).then_some(dst),
        accusation: (message == Message::TurnUndead).then(|| update(&Member::down(dst))),
        updates: (0..u16::from_be_bytes(*count)).map(next).collect(),
        ..Packet::new(kind, bytes.len())
    }
}
