//! The [foca](https://crates.io/crates/foca) crate as a subject, and the model for other adapters.

mod settings;
mod wire;

use std::time::Duration;

use foca::{NoCustomBroadcast, Notification, PostcardCodec, Timer};
use rand::{SeedableRng, rngs::Xoshiro256PlusPlus};
use stepwell_core::sim::BadSetting;
use stepwell_core::{Context, Node, NodeId, Rng, Time};

pub use self::settings::Settings;
pub use self::wire::{Datagram, Id};
use crate::{Bounds, Exposes, Habits, Incarnation, Packet, Record, Subject};

/// A foca instance that joins through node 0.
pub struct Foca {
    // foca draws a number for each member whenever it picks some, so its generator must be cheap.
    foca: foca::Foca<Id, PostcardCodec, Xoshiro256PlusPlus, NoCustomBroadcast>,
    /// The header of its latest packet, which alone shows its incarnation.
    said: (Id, Incarnation),
}

/// One of foca's timers, or the host's own.
#[derive(Clone, Debug)]
pub enum Alarm {
    /// foca's.
    Foca(Timer<Id>),
    /// foca announces itself once, so the host tries again for as long as it is alone.
    Join,
}

/// foca's way out to the simulator.
struct Host<'a, 'b>(&'a mut Context<'b, Foca>, &'a mut (Id, Incarnation));

impl foca::Runtime<Id> for Host<'_, '_> {
    fn notify(&mut self, notification: Notification<'_, Id>) {
        if matches!(notification, Notification::Idle | Notification::Rejoin(_)) {
            self.0.after(Time::secs(1), Alarm::Join);
        }
    }

    fn send_to(&mut self, to: Id, bytes: &[u8]) {
        let datagram = Datagram::new(bytes);
        *self.1 = (datagram.header.src, datagram.header.src_incarnation.into());
        self.0.send(to.node.into(), datagram);
    }

    fn submit_after(&mut self, timer: Timer<Id>, after: Duration) {
        self.0.after(after, Alarm::Foca(timer));
    }
}

impl Foca {
    fn new(id: Id, settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        let (config, rng) = (settings.config(cx.nodes()), SeedableRng::from_rng(cx.rng()));
        let mut node =
            Self { foca: foca::Foca::new(id, config, rng, PostcardCodec), said: (id, 0) };
        node.timer(&Alarm::Join, cx);
        node
    }
}

impl Node for Foca {
    type Settings = Settings;
    type Message = Datagram;
    type Timer = Alarm;
    type Event = foca::Error;

    fn start(settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        Self::new(Id::new(cx.id(), cx.generation()), settings, cx)
    }

    fn restart(self, settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        Self::new(self.identity(), settings, cx)
    }

    fn receive(&mut self, _: NodeId, datagram: &Datagram, cx: &mut Context<'_, Self>) {
        let result = self.foca.handle_data(&datagram.bytes, Host(cx, &mut self.said));
        result.unwrap_or_else(|error| cx.emit(error));
    }

    fn timer(&mut self, alarm: &Alarm, cx: &mut Context<'_, Self>) {
        let result = match alarm {
            Alarm::Foca(timer) => self.foca.handle_timer(timer.clone(), Host(cx, &mut self.said)),
            Alarm::Join if self.foca.num_members() > 0 || cx.id() == 0 => Ok(()),
            Alarm::Join => {
                cx.after(Time::secs(1), Alarm::Join);
                self.foca.announce(Id::new(0, 0), Host(cx, &mut self.said))
            }
        };
        result.unwrap_or_else(|error| cx.emit(error));
    }

    fn leave(&mut self, cx: &mut Context<'_, Self>) {
        let result = self.foca.leave_cluster(Host(cx, &mut self.said));
        result.unwrap_or_else(|error| cx.emit(error));
        cx.stop();
    }
}

impl Subject for Foca {
    type Identity = Id;

    const NAME: &'static str = "foca";
    const EXPOSES: Exposes = Exposes { incarnation: true, messages: true, ..Exposes::VIEW };
    const HABITS: Habits = Habits {
        dead_is_final: true,
        takes_over_addresses: true,
        ignores_the_dead: true,
        ignores_unknown_deaths: false,
        ..Habits::DEFAULT
    };

    fn bounds(settings: &Settings, nodes: usize, _: u32) -> Bounds {
        settings.bounds(nodes)
    }

    fn identity(&self) -> Id {
        *self.foca.identity()
    }

    fn view(&self) -> impl Iterator<Item = (Id, Record)> {
        self.foca.iter_membership_state().map(|member| (*member.id(), wire::record(member)))
    }

    fn incarnation(&self) -> Incarnation {
        if self.said.0 == self.identity() { self.said.1 } else { 0 }
    }

    fn decode(datagram: &Datagram) -> Option<Packet<'_, Id>> {
        Some(datagram.packet())
    }

    fn backlog(&self) -> usize {
        self.foca.updates_backlog()
    }

    fn address(id: &Id) -> Option<NodeId> {
        Some(id.node.into())
    }

    fn draw(_: usize, rng: &mut Rng) -> Settings {
        Settings::draw(rng)
    }

    fn validate(settings: &Settings, _: usize) -> Result<(), BadSetting> {
        settings.validate()
    }
}
