//! Our node in the simulator, as a subject like any other.

use stepwell_core::sim::{Nodes, Simulation};
use stepwell_core::{Context, Node, NodeId, Rng, Time, TimerId, run};

use crate::{
    Body, Bounds, Event, Identity, Incarnation, Kind, Message, Packet, Record, Settings, Style,
    Subject, Swim, Target, membership,
};

/// The most bytes of a packet over IPv4, without its updates and for each of them. The checkers go
/// by these, which a test measures, and not by the node's own budget.
const HEADER: usize = 79;
const UPDATE: usize = 22;

/// SWIM, with our node as the subject.
pub fn swim() -> Simulation<Nodes<SimulatedSwim>> {
    let protocol = membership("stepwell")
        // Enough members for a count of them to overflow a byte.
        .rare_sizes(3_000, 258..=270)
        .draw(Settings::draw)
        .validate_settings(|it, _| it.validate::<u16>());
    #[cfg(feature = "bugs")]
    let protocol = <crate::Bug as strum::VariantArray>::VARIANTS
        .iter()
        .fold(protocol, |all, &bug| all.bug(bug.into(), move |it| it.bug = Some(bug)));
    protocol
}

/// A [`Swim`] node with one simulated timer, which follows its next deadline.
pub struct SimulatedSwim {
    swim: Swim<u16>,
    timer: Option<(Time, TimerId)>,
}

/// The node's timer.
#[derive(Clone, Copy, Debug)]
pub struct Tick;

impl SimulatedSwim {
    #[inline]
    fn flush(&mut self, cx: &mut Context<'_, Self>) {
        // Even an empty drain shows in a profile.
        if self.swim.has_events() {
            self.swim.drain_events().for_each(|event| cx.emit(event));
        }
        if self.swim.has_messages() {
            for (to, message) in self.swim.drain_outbox() {
                cx.send(to.into(), message);
            }
        }
        let deadline = self.swim.next_deadline();
        if let Some((_, stale)) = self.timer.take_if(|(set, _)| *set != deadline) {
            cx.cancel(stale);
        }
        if deadline == Time::MAX {
            cx.stop();
        } else if self.timer.is_none() {
            self.timer = Some((deadline, cx.after(deadline - cx.now(), Tick)));
        }
    }
}

impl Node for SimulatedSwim {
    type Settings = Settings;
    type Message = Message<u16>;
    type Timer = Tick;
    type Event = Event<u16>;

    fn start(settings: &Settings, cx: &mut Context<'_, Self>) -> Self {
        let identity = Identity { address: cx.id() as u16, generation: cx.generation() };
        let seeds = 0..settings.seeds.min(cx.nodes()) as u16;
        let swim = Swim::new(identity, seeds, *settings, cx.now(), cx.rng());
        let mut node = Self { swim, timer: None };
        node.flush(cx);
        node
    }

    #[inline]
    fn receive(&mut self, _: NodeId, message: &Message<u16>, cx: &mut Context<'_, Self>) {
        self.swim.step(cx.now(), message);
        self.flush(cx);
    }

    #[inline]
    fn timer(&mut self, _: &Tick, cx: &mut Context<'_, Self>) {
        self.timer = None;
        self.swim.tick(cx.now(), cx.rng());
        self.flush(cx);
    }

    fn leave(&mut self, cx: &mut Context<'_, Self>) {
        self.swim.leave(cx.rng());
        self.flush(cx);
    }

    fn phase(&self) -> std::borrow::Cow<'static, str> {
        match self.swim.health() {
            _ if !self.swim.view().any(|(_, record)| record.is_live()) => "alone".into(),
            1 => "member".into(),
            _ => "unhealthy".into(),
        }
    }

    fn describe(&self) -> run::State {
        let swim = &self.swim;
        let mut state = run::State::new(self.phase())
            .field("identity", format!("{:?}", swim.identity()))
            .field("incarnation", swim.incarnation())
            .field("health", swim.health());
        // An address has one cell, which shows its latest identity and any older one still live.
        let mut view: Vec<_> = swim.view().collect();
        if view.iter().any(|(member, _)| usize::from(member.address) >= run::State::MAX_BELIEFS) {
            return state;
        }
        tiny_sort::stable::sort_by_key(&mut view, |(member, _)| {
            (member.address, !member.generation)
        });
        for (member, record) in view {
            match state.beliefs.last_mut().filter(|(node, _)| *node == usize::from(member.address))
            {
                Some((_, cell)) if record.is_live() => {
                    *cell += &format!("; {record} as {member:?}")
                }
                Some(_) => {}
                None if member.generation == 0 => {
                    state.beliefs.push((member.address.into(), record.to_string()))
                }
                None => {
                    state.beliefs.push((member.address.into(), format!("{record} as {member:?}")))
                }
            }
        }
        state
    }

    fn label(message: &Message<u16>) -> String {
        message.to_string()
    }
}

impl Subject for SimulatedSwim {
    type Identity = Identity<u16>;

    fn bounds(settings: &Settings, _: usize, members: u32) -> Bounds {
        let (min_suspicion, max_suspicion) = settings.suspicion(members);
        let repair_interval = settings.exchange_every(members).max(settings.reconnect_interval);
        Bounds {
            helpers: settings.helpers,
            max_suspicion,
            max_health: settings.worst_health(),
            tombstone_lifetime: Some(settings.tombstone_lifetime),
            seeds: settings.seeds,
            repair_interval: settings.state_exchange.then_some(repair_interval),
            heals_partitions: true,
            packet_size: settings.packet_size,
            ..Bounds::new(settings.period, settings.timeout, min_suspicion)
        }
    }

    fn style(settings: &Settings, members: u32) -> Style {
        // It tries a seed and a dead member in one interval, and exchanges state in another.
        let contacts_often =
            settings.reconnect_interval.min(settings.exchange_interval) < settings.period * 9;
        let mut rules = Style::ALL.to_vec();
        rules.retain(|&rule| match rule {
            "hygiene/contacts" => !contacts_often,
            "convergence/seeds" => settings.retry_seeds,
            "lifeguard/accusing-ping" => settings.accusing_pings,
            _ => true,
        });
        let confirmations = settings.enough_confirmations();
        Style { rules, sends: settings.sends(members), confirmations }
    }

    fn identity(&self) -> Identity<u16> {
        self.swim.identity()
    }

    fn view(&self) -> impl Iterator<Item = (Identity<u16>, Record)> {
        self.swim.view()
    }

    fn incarnation(&self) -> Option<Incarnation> {
        Some(self.swim.incarnation())
    }

    fn change(event: &Event<u16>) -> Option<(Identity<u16>, Option<Record>)> {
        match *event {
            Event::Changed { member, record, .. } => Some((member, record)),
            _ => None,
        }
    }

    #[inline]
    fn decode(message: &Message<u16>, _: NodeId, _: NodeId) -> Option<Packet<'_, Identity<u16>>> {
        let kind = match message.body {
            Body::Ping { seq, target } => {
                Kind::Ping { seq: seq.into(), target: Target::Member(target) }
            }
            Body::Ack { seq } => Kind::Ack { seq: seq.into() },
            Body::PingReq { seq, target } => {
                Kind::PingReq { seq: seq.into(), target: Target::Member(target) }
            }
            Body::Nack { seq } => Kind::Nack { seq: seq.into() },
            Body::Pull => Kind::Pull,
            Body::State { .. } => Kind::State,
            Body::Reconnect | Body::Leave => Kind::Other,
        };
        Some(Packet {
            kind,
            sender: Some(message.sender()),
            recipient: None,
            accusation: message.accusation,
            updates: (&message.updates).into(),
            size: HEADER + UPDATE * message.updates.len(),
        })
    }

    fn health(&self) -> u32 {
        self.swim.health()
    }

    fn backlog(&self) -> usize {
        self.swim.backlog()
    }

    fn address(identity: &Identity<u16>) -> Option<NodeId> {
        Some(identity.address.into())
    }
}

impl Settings {
    /// Those of one run of a swarm. SWIM's repairs hide each other's bugs, so each is sometimes off
    /// or starved.
    pub fn draw(nodes: usize, rng: &mut Rng) -> Settings {
        let usual = Settings::default();
        let mut vary =
            |usual: u64, others: &[u64]| if rng.one_in(3) { rng.pick(others) } else { usual };
        let small_packets =
            [UPDATE, 2 * UPDATE - 1, 2 * UPDATE, 3 * UPDATE].map(|room| (HEADER + room) as u64);
        let mut settings = Settings {
            timeout: Time::millis(vary(500, &[200, 300, 700])),
            helpers: vary(3, &[0, 1, 1, 2, 2]) as u32,
            packet_size: vary(1_400, &small_packets) as usize,
            retransmit_factor: vary(4, &[1, 2, 6]) as u32,
            suspicion_factor: vary(4, &[1, 2, 8]) as u32,
            dynamic_suspicion: vary(1, &[0]) == 1,
            max_suspicion_factor: vary(6, &[2, 3]) as u32,
            confirmations: vary(2, &[1, 3]) as u32,
            local_health: vary(1, &[0]) == 1,
            max_health: vary(8, &[2, 4]) as u32,
            accusing_pings: vary(1, &[0]) == 1,
            state_exchange: vary(1, &[0, 0, 1]) == 1,
            exchange_interval: Time::secs(vary(30, &[5, 10])),
            reconnect_interval: Time::secs(vary(10, &[2, 5])),
            tombstone_lifetime: Time::secs(vary(3_600, &[20, 40])),
            seeds: (vary(1, &[2, 2, 3]) as usize).min(nodes),
            // A live seed heals most splits by itself.
            retry_seeds: rng.one_in(2),
            ..usual
        };
        if rng.one_in(12) {
            // Just below where a counter of each usual width runs out.
            let limit = rng.pick(&[u8::MAX.into(), u16::MAX.into(), u32::MAX, u32::MAX, u32::MAX]);
            settings.first_incarnation = limit - rng.between(0, 2) as u32;
        }
        // A large cluster with tiny packets would take most of a sweep's time.
        if nodes > 100 || rng.one_in(20) {
            settings.packet_size = rng.pick(&[1_400, 9_000, 65_507, 65_507]);
        }
        settings
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use super::*;
    use crate::{FRAMING, State, Update};

    #[test]
    fn the_sizes_are_those_of_the_largest_packet_over_ipv4() {
        let address: SocketAddr = "127.0.0.1:65535".parse().unwrap();
        let (member, most) = (Identity { address, generation: u32::MAX }, u32::MAX);
        let update = Update { member, incarnation: most, state: State::Suspect, accuser: u16::MAX };
        let message = Message {
            from: member,
            incarnation: most,
            body: Body::Ping { seq: most, target: member },
            accusation: Some(update),
            // Enough for their count to take three bytes.
            updates: vec![update; 20_000],
        };
        let encoded = postcard::to_allocvec(&message).unwrap().len();
        assert_eq!(FRAMING + encoded, HEADER + 20_000 * UPDATE);
    }
}
