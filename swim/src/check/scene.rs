//! What every checker is shown.

use std::cell::Cell;

use stepwell_core::sim::{Findings, Status, World};
use stepwell_core::{Model, NodeId, Ratio, Time};

use crate::spec::{Member, Observer, Specification};
use crate::{Bounds, Kind, Packet, Record, State, Subject};

/// Rounding between a drifting clock and true time can make a timer this late.
pub(super) const ROUNDING: Time = Time::micros(10);

/// The cluster as the subject has shown it, and what the subject has promised.
pub(super) struct Scene<S: Subject> {
    pub(super) spec: Specification<S::Identity>,
    /// The bounds that do not depend on the number of members.
    pub(super) bounds: Bounds,
    /// How late a timer may be.
    pub(super) slack: Time,
    /// When each node last started or resumed, on its own clock.
    pub(super) awake_since: Vec<Time>,
    /// Whether each node has heard nothing since it renewed its identity.
    pub(super) unheard: Vec<bool>,
    /// The most members that each node has held in this life, itself included.
    pub(super) largest: Vec<u32>,
    settings: S::Settings,
    /// The bounds last asked for by size. Sizes seldom change, and a logarithm is slow.
    sized: Cell<(u32, Bounds)>,
}

impl<S: Subject> Scene<S> {
    pub(super) fn new(settings: &S::Settings, nodes: usize) -> Self {
        let bounds = S::bounds(settings, nodes, 2);
        Self {
            spec: Specification::new(nodes),
            bounds,
            slack: bounds.slack + ROUNDING,
            awake_since: vec![Time::ZERO; nodes],
            unheard: vec![false; nodes],
            largest: vec![1; nodes],
            settings: settings.clone(),
            sized: Cell::new((2, bounds)),
        }
    }

    /// The bounds among so many members.
    pub(super) fn among(&self, members: u32) -> Bounds {
        if self.sized.get().0 != members {
            self.sized.set((members, S::bounds(&self.settings, self.largest.len(), members)));
        }
        self.sized.get().1
    }

    /// The longest period.
    pub(super) fn longest_period(&self) -> Time {
        self.bounds.period * self.bounds.max_health.into()
    }

    /// Whether a node's habits excuse it from probing for now.
    #[inline]
    pub(super) fn rests(&self, node: NodeId) -> bool {
        S::HABITS.rests_after_renewal && self.unheard[node]
    }

    /// The nodes that are neither down nor paused.
    pub(super) fn running<'a>(
        &'a self,
        world: &'a World,
    ) -> impl Iterator<Item = (NodeId, &'a Observer)> {
        let running = (0..world.nodes()).filter(|&node| world.status(node) == Status::Running);
        running.filter_map(|node| Some((node, self.spec.observe(node)?)))
    }

    /// The address of a member that is up, even if paused.
    pub(super) fn host(&self, member: Member, world: &World) -> Option<NodeId> {
        let node = self.spec.address(member).filter(|&node| world.status(node) != Status::Down)?;
        (self.spec.observe(node)?.member() == member).then_some(node)
    }

    #[inline]
    pub(super) fn find(&self, identity: &S::Identity) -> Option<Member> {
        self.spec.find(identity, S::address(identity))
    }

    /// Fails a property. `what` continues a sentence about `node`, and is given `member`'s identity.
    #[cold]
    pub(super) fn fail(
        &self,
        findings: &mut Findings,
        property: &str,
        (node, member): (NodeId, Member),
        what: impl FnOnce(&S::Identity) -> String,
    ) {
        let mut nodes = vec![node];
        nodes.extend(self.spec.address(member).filter(|&other| other != node));
        findings
            .fail(property, &nodes, || format!("node {node} {}", what(self.spec.identity(member))));
    }
}

/// The number of live members that an observer holds, itself included.
#[inline]
pub(super) fn size(observer: &Observer) -> u32 {
    observer.count(State::Alive) + observer.count(State::Suspect) + 1
}

/// What a clock of this speed shows for a span of true time.
pub(super) fn on_clock(span: Time, speed: Ratio) -> Time {
    span * speed.as_ppm().into() / Ratio::ONE.as_ppm().into()
}

/// The true time in which a span passes on a clock of this speed.
pub(super) fn in_true_time(span: Time, speed: Ratio) -> Time {
    span * Ratio::ONE.as_ppm().into() / speed.as_ppm().max(1).into()
}

/// The speeds of the slowest clock and of the fastest.
pub(super) fn speeds(world: &World) -> (Ratio, Ratio) {
    let speeds = (0..world.nodes()).map(|node| world.clock_speed(node));
    speeds.fold((Ratio::ONE, Ratio::ONE), |(low, high), speed| (low.min(speed), high.max(speed)))
}

/// One change of a record.
#[derive(Clone, Copy)]
pub(super) struct Delta {
    pub(super) member: Member,
    pub(super) old: Option<Record>,
    pub(super) new: Option<Record>,
}

impl Delta {
    #[inline]
    pub(super) fn was(&self, state: State) -> bool {
        self.old.is_some_and(|old| old.state == state)
    }

    #[inline]
    pub(super) fn is(&self, state: State) -> bool {
        self.new.is_some_and(|new| new.state == state)
    }

    /// Whether the set of live members changed.
    #[inline]
    pub(super) fn joins_or_parts(&self) -> bool {
        self.old.is_some_and(Record::is_live) != self.new.is_some_and(Record::is_live)
    }
}

/// What was so of a node before a step.
#[derive(Clone, Copy)]
pub(super) struct Before {
    pub(super) member: Member,
    pub(super) incarnation: u32,
    /// The fewest and the most live members at any point of the step.
    pub(super) sizes: (u32, u32),
}

impl Before {
    #[inline]
    pub(super) fn of(observer: &Observer) -> Self {
        let incarnation = observer.incarnation().unwrap_or(0);
        Self { member: observer.member(), incarnation, sizes: (size(observer), size(observer)) }
    }
}

/// One step of one node, after the specification has taken it.
pub(super) struct Turn<'a, S: Subject> {
    pub(super) scene: &'a Scene<S>,
    pub(super) node: NodeId,
    /// The node's own clock.
    pub(super) now: Time,
    pub(super) observer: &'a Observer,
    pub(super) before: Before,
    pub(super) deltas: &'a [Delta],
    /// The packet that it was handed, and from where.
    pub(super) received: Option<(NodeId, &'a Packet<'a, S::Identity>)>,
    /// Whether its habits let it drop that packet.
    pub(super) may_ignore: bool,
    /// Whether it took another identity or exited, which excuses it from answering.
    pub(super) ended: bool,
    /// The least and the most that its health multiplier can be.
    pub(super) health: (u32, u32),
}

impl<S: Subject> Turn<'_, S> {
    /// The packet that it had to act on.
    #[inline]
    pub(super) fn heeded(&self) -> Option<(NodeId, &Packet<'_, S::Identity>)> {
        self.received.filter(|_| !self.may_ignore)
    }

    /// Its identity when the step began.
    #[inline]
    pub(super) fn identity(&self) -> &S::Identity {
        self.scene.spec.identity(self.before.member)
    }

    /// What its habits make of a record in the packet.
    pub(super) fn taken(&self, record: Record) -> Record {
        let in_state =
            matches!(self.received, Some((_, Packet { kind: Kind::State | Kind::Pull, .. })));
        match S::HABITS.doubts_deaths_in_states && in_state && !record.is_live() {
            true => Record { state: State::Suspect, ..record },
            false => record,
        }
    }

    /// Whether a change is its own conclusion, and not what the packet said.
    pub(super) fn decided(&self, delta: &Delta) -> bool {
        let member = self.scene.spec.identity(delta.member);
        self.received.is_none_or(|(_, packet)| {
            let fatal = |state| S::HABITS.dead_is_final && state == State::Dead && delta.is(state);
            let says_so = |record: Record| Some(record) == delta.new || fatal(record.state);
            !packet.news().any(|news| news.member == *member && says_so(self.taken(news.record())))
        })
    }

    /// See [`Scene::fail`].
    #[cold]
    pub(super) fn fail(
        &self,
        findings: &mut Findings,
        property: &str,
        member: Member,
        what: impl FnOnce(&S::Identity) -> String,
    ) {
        self.scene.fail(findings, property, (self.node, member), what);
    }

    /// Fails a property that concerns the node and the one at `peer`.
    #[cold]
    pub(super) fn fail_with(
        &self,
        findings: &mut Findings,
        property: &str,
        peer: NodeId,
        what: impl FnOnce() -> String,
    ) {
        findings.fail(property, &[self.node, peer], || format!("node {} {}", self.node, what()));
    }
}
