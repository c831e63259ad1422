//! Our node in a host that ticks it periodically, and gives it other behaviours.

use serde::{Deserialize, Serialize};
use stepwell_core::sim::FaultKind;
use stepwell_core::{Context, Node, NodeId, Rng, Time};
use stepwell_swim::{
    Body, Bounds, Event, Identity, Message, Packet, Record, Settings, SimulatedSwim, State, Style,
    Subject, Swim, Update, membership,
};

use self::Change::*;
use super::Tested;

const TICK: Time = Time::millis(100);

type Id = Identity<u16>;

/// How a variant differs from our node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Change {
    /// Only in its host.
    #[default]
    Ticked,
    /// It has the default settings and asks for no style rule, as a user's subject would.
    Plain,
    /// It also shows nothing but its view.
    ViewOnly,
    /// That view has no tombstones.
    LiveOnly,
    /// That view has only the newest identity at each address.
    Takeover,
    UndeclaredTakeover,
    /// Dead is final, the dead are not heard, and a node that is told of its death exits.
    FinalDead,
    UndeclaredFinalDead,
    IgnoresGossipOnPings,
    /// It takes each repeat of a suspicion for a confirmation.
    CountsRepeats,
    HidesTombstones,
    /// It shows only its view, and says that no timer changes that.
    MisjudgesTimers,
    /// It says that no timer changes anything, and raises its incarnation on each.
    RaisesOnTimers,
    StatesSmallPackets,
    /// It states that suspicions grow with the cluster faster than they do.
    StatesLongSuspicions,
    AsksToProbeSuspects,
    MisspellsRule,
}

impl Change {
    fn shows_only_view(self) -> bool {
        matches!(self, ViewOnly | LiveOnly | Takeover | UndeclaredTakeover | MisjudgesTimers)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    change: Change,
    node: Settings,
}

impl Config {
    pub(super) fn draw(change: Change, nodes: usize, rng: &mut Rng) -> Self {
        let usual = Settings::default();
        if change == Plain || change.shows_only_view() {
            return Self { change, node: usual };
        }
        let (tombstone_lifetime, drawn) = (usual.tombstone_lifetime, Settings::draw(nodes, rng));
        Self { change, node: Settings { tombstone_lifetime, first_incarnation: 0, ..drawn } }
    }
}

macro_rules! variant {
    ($change:ident) => {{
        use $crate::subjects::variant::{Change, Config, tested};
        tested(|nodes, rng| Config::draw(Change::$change, nodes, rng))
    }};
}
pub(super) use variant;

pub(super) fn tested(draw: fn(usize, &mut Rng) -> Config) -> Tested<Variant> {
    let change = draw(2, &mut Rng::new(0, 0)).change;
    let protocol = membership::<Variant>("variant")
        .sizes(2..=12)
        .without((change == FinalDead).then_some(FaultKind::Restart))
        .draw(draw);
    #[cfg(feature = "bugs")]
    let protocol = <stepwell_swim::Bug as strum::VariantArray>::VARIANTS
        .iter()
        .fold(protocol, |all, &bug| all.bug(bug.into(), move |it| it.node.bug = Some(bug)));
    Tested { protocol, design: format!("change = '{change:?}'") }
}

pub(super) struct Variant {
    swim: Swim<u16>,
    change: Change,
    raises: u32,
}

impl Variant {
    fn flush(&mut self, cx: &mut Context<'_, Self>) {
        let shown = !self.change.shows_only_view();
        self.swim.drain_events().filter(|_| shown).for_each(|event| cx.emit(event));
        self.swim.drain_outbox().for_each(|(to, message)| cx.send(to.into(), (message, shown)));
    }

    fn shows(&self, member: Id, record: Record) -> bool {
        match self.change {
            LiveOnly | HidesTombstones => record.is_live(),
            Takeover | UndeclaredTakeover => !self
                .swim
                .view()
                .any(|(other, _)| other.address == member.address && other > member),
            _ => true,
        }
    }

    fn receive_with_final_dead(&mut self, mut message: Message<u16>, cx: &mut Context<'_, Self>) {
        let held = |id: Id| self.swim.view().find(|(member, _)| *member == id).map(|it| it.1);
        let is_dead = |id| held(id).is_some_and(|record| !record.is_live());
        let mut news = message.accusation.iter().chain(&message.updates);
        if is_dead(message.from) {
            return;
        }
        if news.any(|news| news.member == self.swim.identity() && news.state == State::Dead) {
            return cx.stop();
        }
        message.updates.retain(|update| !is_dead(update.member));
        for dead in message.updates.iter_mut().filter(|update| update.state == State::Dead) {
            dead.incarnation =
                dead.incarnation.max(held(dead.member).map_or(0, |held| held.incarnation));
        }
        self.swim.step(cx.now(), &message);
        self.flush(cx);
    }
}

impl Node for Variant {
    type Settings = Config;
    /// With whether the subject decodes it.
    type Message = (Message<u16>, bool);
    /// Whether the subject says that it changes no view.
    type Timer = bool;
    type Event = Event<u16>;

    fn start(&Config { change, node: settings }: &Config, cx: &mut Context<'_, Self>) -> Self {
        let identity = Identity { address: cx.id() as u16, generation: cx.generation() };
        let seeds = 0..settings.seeds.min(cx.nodes()) as u16;
        let swim = Swim::new(identity, seeds, settings, cx.now(), cx.rng());
        let mut node = Self { swim, change, raises: 0 };
        cx.every(TICK, matches!(change, MisjudgesTimers | RaisesOnTimers));
        node.flush(cx);
        node
    }

    fn receive(&mut self, _: NodeId, (message, _): &Self::Message, cx: &mut Context<'_, Self>) {
        let mut message = message.clone();
        match self.change {
            FinalDead | UndeclaredFinalDead => return self.receive_with_final_dead(message, cx),
            IgnoresGossipOnPings if matches!(message.body, Body::Ping { .. }) => {
                message.updates.clear();
            }
            CountsRepeats => {
                message.updates.iter_mut().for_each(|it| it.accuser = message.from.address);
            }
            Takeover | UndeclaredTakeover => {
                let displaced =
                    self.swim.view().filter(|&(id, held)| held.is_live() && !self.shows(id, held));
                let dead = |(id, held)| Update::new(id, Record { state: State::Dead, ..held });
                message.updates.extend(displaced.map(dead));
            }
            _ => {}
        }
        self.swim.step(cx.now(), &message);
        self.flush(cx);
    }

    fn timer(&mut self, _: &bool, cx: &mut Context<'_, Self>) {
        self.raises += u32::from(self.change == RaisesOnTimers);
        self.swim.tick(cx.now(), cx.rng());
        self.flush(cx);
    }

    fn leave(&mut self, cx: &mut Context<'_, Self>) {
        self.swim.leave(cx.rng());
        self.flush(cx);
        cx.stop();
    }
}

impl Subject for Variant {
    type Identity = Id;

    fn bounds(config: &Config, nodes: usize, members: u32) -> Bounds {
        let bounds = Bounds { slack: TICK, ..SimulatedSwim::bounds(&config.node, nodes, members) };
        match config.change {
            LiveOnly => Bounds { tombstone_lifetime: Some(Time::ZERO), ..bounds },
            Takeover => Bounds { takes_over_addresses: true, repair_interval: None, ..bounds },
            FinalDead => Bounds { dead_is_final: true, heals_partitions: false, ..bounds },
            StatesSmallPackets => Bounds { packet_size: 120, ..bounds },
            StatesLongSuspicions => {
                Bounds { min_suspicion: bounds.min_suspicion * u64::from(members - 1), ..bounds }
            }
            _ => bounds,
        }
    }

    fn style(config: &Config, members: u32) -> Style {
        let mut style = SimulatedSwim::style(&config.node, members);
        match config.change {
            Ticked | UndeclaredFinalDead | IgnoresGossipOnPings | HidesTombstones => {}
            FinalDead => {
                style.rules.retain(|it| it.starts_with("gossip") || it.starts_with("life"))
            }
            // It gossips its false confirmations too.
            CountsRepeats => style.rules = vec!["lifeguard"],
            AsksToProbeSuspects => style.rules = vec!["probe/suspects"],
            MisspellsRule => style.rules = vec!["gosip"],
            _ => style.rules.clear(),
        }
        style
    }

    fn identity(&self) -> Id {
        self.swim.identity()
    }

    fn view(&self) -> impl Iterator<Item = (Id, Record)> {
        self.swim.view().filter(|&(member, record)| self.shows(member, record))
    }

    fn incarnation(&self) -> Option<u32> {
        (!self.change.shows_only_view()).then(|| self.swim.incarnation() + self.raises)
    }

    fn change(event: &Event<u16>) -> Option<(Id, Option<Record>)> {
        SimulatedSwim::change(event)
    }

    fn only_merges(input: &stepwell_core::Input<Self::Message, bool>) -> bool {
        matches!(input, stepwell_core::Input::Timer(true))
    }

    fn decode(
        (message, shown): &Self::Message,
        from: NodeId,
        to: NodeId,
    ) -> Option<Packet<'_, Id>> {
        SimulatedSwim::decode(message, from, to).filter(|_| *shown)
    }

    fn backlog(&self) -> usize {
        self.swim.backlog()
    }

    fn health(&self) -> u32 {
        self.swim.health()
    }
}
