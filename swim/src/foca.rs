//! The [foca](https://crates.io/crates/foca) crate as a subject, and the model for other adapters.

mod host;
mod settings;
mod view;
mod wire;

use foca::{NoCustomBroadcast, PostcardCodec, Timer};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use stepwell_core::sim::{Nodes, Simulation};
use stepwell_core::{Context, Node, NodeId};

use self::host::{Host, OwnState, RETRY};
use self::view::Mirror;
pub use self::{host::Alarm, settings::Settings, view::Event, wire::Datagram, wire::Id};
use crate::{Bounds, Exposes, Incarnation, Packet, Record, Subject};

/// A foca instance that joins through node 0.
pub struct Foca {
    // foca draws a number for each member whenever it picks some, so its generator must be cheap.
    foca: foca::Foca<Id, PostcardCodec, Xoshiro256PlusPlus, NoCustomBroadcast>,
    own: OwnState,
    mirror: Mirror,
}

impl Foca {
    fn new(id: Id, settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        let (config, rng) = (settings.config(cx.nodes()), SeedableRng::from_rng(cx.rng()));
        let foca = foca::Foca::new(id, config, rng, PostcardCodec);
        let mut node = Self { foca, own: OwnState::default(), mirror: Mirror::new(cx.nodes()) };
        node.join(cx);
        node
    }

    /// The seed may be gone, so one of the members that it remembers is tried too.
    fn join(&mut self, cx: &mut Context<'_, Self>) {
        let (own, pick) =
            (self.identity(), cx.rng().index(self.foca.iter_membership_state().len()));
        let known = self.view().nth(pick).map(|(id, _)| id).filter(|id| id.node != 0);
        for to in known.into_iter().chain([Id::new(0, 0)]).filter(|to| to.node != own.node) {
            Event::log(self.foca.announce(to, Host(cx, &mut self.own)), cx);
        }
        cx.after(RETRY, Alarm::Join);
    }
}

impl Node for Foca {
    type Settings = Settings;
    type Message = Datagram;
    type Timer = Alarm;
    type Event = Event;

    fn start(settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        Self::new(Id::new(cx.id(), cx.generation()), settings, cx)
    }

    fn restart(self, settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        Self::new(self.identity(), settings, cx)
    }

    fn receive(&mut self, _: NodeId, datagram: &Datagram, cx: &mut Context<'_, Self>) {
        Event::log(self.foca.handle_data(&datagram.bytes, Host(cx, &mut self.own)), cx);
        if !datagram.news().all(|news| self.mirror.has(&news)) {
            self.mirror.follow(self.foca.iter_membership_state(), cx);
            // A node that refutes while it has no members sends no header to show for it.
            Event::log(self.foca.announce(self.identity(), &mut self.own), cx);
        }
    }

    fn timer(&mut self, alarm: &Alarm, cx: &mut Context<'_, Self>) {
        match alarm {
            Alarm::Join if self.own.active => {}
            Alarm::Join => self.join(cx),
            Alarm::Foca(timer) => {
                Event::log(self.foca.handle_timer(timer.clone(), Host(cx, &mut self.own)), cx);
                if !matches!(timer, Timer::PeriodicGossip(_) | Timer::SendIndirectProbe { .. }) {
                    self.mirror.follow(self.foca.iter_membership_state(), cx);
                }
            }
        }
    }

    fn leave(&mut self, cx: &mut Context<'_, Self>) {
        Event::log(self.foca.leave_cluster(Host(cx, &mut self.own)), cx);
        cx.stop();
    }
}

impl Subject for Foca {
    type Identity = Id;

    const EXPOSES: Exposes = Exposes::ALL;

    fn bounds(settings: &Settings, nodes: usize, _: u32) -> Bounds {
        settings.bounds(nodes)
    }

    fn identity(&self) -> Id {
        *self.foca.identity()
    }

    fn view(&self) -> impl Iterator<Item = (Id, Record)> {
        self.foca.iter_membership_state().map(|member| (*member.id(), view::record(member)))
    }

    fn incarnation(&self) -> Incarnation {
        self.own.incarnation
    }

    fn change(event: &Event) -> Option<(Id, Option<Record>)> {
        if let Event::Changed(id, record) = *event { Some((id, record)) } else { None }
    }

    #[inline(always)]
    fn decode(datagram: &Datagram, _: NodeId, _: NodeId) -> Option<Packet<'_, Id>> {
        Some(datagram.packet())
    }

    fn backlog(&self) -> usize {
        self.foca.updates_backlog()
    }

    fn address(id: &Id) -> Option<NodeId> {
        Some(id.node.into())
    }
}

/// SWIM, with foca as the subject.
pub fn simulation() -> Simulation<Nodes<Foca>> {
    crate::membership("foca")
        .draw(|_, rng| Settings::draw(rng))
        .validate_settings(|it, _| it.validate())
}
