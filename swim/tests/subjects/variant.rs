//! Our node in a host that ticks it periodically, and gives it other behaviours.

use std::marker::PhantomData;

use stepwell_core::sim::{FaultKind, Nodes, Simulation};
use stepwell_core::{Context, Node, NodeId, Time};
use stepwell_swim::{
    Bounds, Event, Exposes, Identity, Message, Packet, Record, Settings, SimulatedSwim, Style,
    Subject, Swim, membership,
};

const TICK: Time = Time::millis(100);

pub(crate) type Id = Identity<u16>;

/// How a variant differs from our node.
pub(crate) trait Quirk: 'static {
    const STYLE: &'static [&'static str] = Style::ALL;
    const WITHOUT: &'static [FaultKind] = &[];
    const EXPOSES: Exposes = Exposes::ALL;

    /// Edits a message before the node sees it, and says what to do with it.
    fn screen(_node: &Swim<u16>, _message: &mut Message<u16>) -> Screened {
        Screened::Deliver
    }

    /// Whether its view shows a record.
    fn shows(_node: &Swim<u16>, _member: Id, _record: Record) -> bool {
        true
    }

    fn adjust(_bounds: &mut Bounds) {}
}

pub(crate) enum Screened {
    Deliver,
    Drop,
    Exit,
}

pub(crate) struct Variant<Q>(Swim<u16>, PhantomData<Q>);

impl<Q: Quirk> Variant<Q> {
    fn flush(&mut self, cx: &mut Context<'_, Self>) {
        self.0.drain_events().for_each(|event| cx.emit(event));
        self.0.drain_outbox().for_each(|(to, message)| cx.send(to.into(), message));
    }
}

impl<Q: Quirk> Node for Variant<Q> {
    type Settings = Settings;
    type Message = Message<u16>;
    type Timer = ();
    type Event = Event<u16>;

    fn start(settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        let identity = Identity { address: cx.id() as u16, generation: cx.generation() };
        let seeds = 0..settings.seeds.min(cx.nodes()) as u16;
        let mut node = Self(Swim::new(identity, seeds, *settings, cx.now(), cx.rng()), PhantomData);
        cx.every(TICK, ());
        node.flush(cx);
        node
    }

    fn receive(&mut self, _: NodeId, message: &Message<u16>, cx: &mut Context<'_, Self>) {
        let mut message = message.clone();
        match Q::screen(&self.0, &mut message) {
            Screened::Deliver => self.0.step(cx.now(), &message),
            Screened::Drop => {}
            Screened::Exit => cx.stop(),
        }
        self.flush(cx);
    }

    fn timer(&mut self, (): &(), cx: &mut Context<'_, Self>) {
        self.0.tick(cx.now(), cx.rng());
        self.flush(cx);
    }

    fn leave(&mut self, cx: &mut Context<'_, Self>) {
        self.0.leave(cx.rng());
        self.flush(cx);
        cx.stop();
    }
}

impl<Q: Quirk> Subject for Variant<Q> {
    type Identity = Id;

    const STYLE: &'static [&'static str] = Q::STYLE;
    const EXPOSES: Exposes = Q::EXPOSES;

    fn bounds(settings: &Settings, nodes: usize, members: u32) -> Bounds {
        let mut bounds = Bounds { slack: TICK, ..SimulatedSwim::bounds(settings, nodes, members) };
        Q::adjust(&mut bounds);
        bounds
    }

    fn style(settings: &Settings, members: u32) -> Style {
        SimulatedSwim::style(settings, members)
    }

    fn identity(&self) -> Id {
        self.0.identity()
    }

    fn view(&self) -> impl Iterator<Item = (Id, Record)> {
        self.0.view().filter(|&(member, record)| Q::shows(&self.0, member, record))
    }

    fn incarnation(&self) -> u32 {
        self.0.incarnation()
    }

    fn change(event: &Event<u16>) -> Option<(Id, Option<Record>)> {
        SimulatedSwim::change(event)
    }

    fn decode(message: &Message<u16>, from: NodeId, to: NodeId) -> Option<Packet<'_, Id>> {
        SimulatedSwim::decode(message, from, to)
    }

    fn health(&self) -> u32 {
        self.0.health()
    }
}

impl<Q: Quirk> crate::Tested for Variant<Q> {
    fn protocol() -> Simulation<Nodes<Self>> {
        SimulatedSwim::configure(membership("variant"))
            .sizes(2..=12)
            .without(Q::WITHOUT.iter().copied())
            .draw(|nodes, rng| {
                let tombstone_lifetime = Settings::default().tombstone_lifetime;
                Settings { tombstone_lifetime, first_incarnation: 0, ..Settings::draw(nodes, rng) }
            })
    }
}

/// A variant that has only what a subject must, and strings for identities.
pub(crate) struct ViewOnly(Swim<u16>);

impl Node for ViewOnly {
    type Settings = Settings;
    type Message = Message<u16>;
    type Timer = ();
    type Event = ();

    fn start(settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        let identity = Identity { address: cx.id() as u16, generation: cx.generation() };
        cx.every(TICK, ());
        Self(Swim::new(identity, [0], *settings, cx.now(), cx.rng()))
    }

    fn receive(&mut self, _: NodeId, message: &Message<u16>, cx: &mut Context<'_, Self>) {
        self.0.step(cx.now(), message);
        self.0.drain_outbox().for_each(|(to, message)| cx.send(to.into(), message));
    }

    fn timer(&mut self, (): &(), cx: &mut Context<'_, Self>) {
        self.0.tick(cx.now(), cx.rng());
        self.0.drain_outbox().for_each(|(to, message)| cx.send(to.into(), message));
    }
}

impl Subject for ViewOnly {
    type Identity = String;

    fn bounds(settings: &Settings, nodes: usize, members: u32) -> Bounds {
        Bounds { slack: TICK, ..SimulatedSwim::bounds(settings, nodes, members) }
    }

    fn identity(&self) -> String {
        format!("{:?}", self.0.identity())
    }

    fn view(&self) -> impl Iterator<Item = (String, Record)> {
        self.0.view().map(|(member, record)| (format!("{member:?}"), record))
    }
}

impl crate::Tested for ViewOnly {
    fn protocol() -> Simulation<Nodes<Self>> {
        SimulatedSwim::configure(membership("view-only"))
            .sizes(2..=12)
            .without([FaultKind::Leave])
            .draw(|_, _| Settings::default())
    }
}
