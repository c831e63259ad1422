//! Every node's view, and what the subject has promised.

use std::cell::Cell;

use rustc_hash::FxHashMap;
use stepwell_core::sim::{Findings, Status, World};
use stepwell_core::{Model, NodeId, Ratio, Time};

use super::rules::StyleRules;
use crate::spec::{Member, NodeView, Specification};
use crate::{Bounds, State, Subject, Target};

/// Rounding between a drifting clock and true time can make a timer this late.
pub(super) const ROUNDING: Time = Time::micros(10);

/// The cluster as the subject has shown it, and what the subject has promised.
pub(super) struct Views<S: Subject> {
    pub(super) spec: Specification<S::Identity>,
    /// The bounds that do not depend on the number of members.
    pub(super) bounds: Bounds,
    pub(super) style: StyleRules,
    /// Whether the subject has decoded a message so far.
    pub(super) decodes: bool,
    /// How many messages arrived that it does not decode, and how many of those made a node send.
    pub(super) received: usize,
    pub(super) answered: usize,
    /// Whether it seems to answer a ping at once, and not at its next timer.
    pub(super) answers_on_receipt: bool,
    /// How early or late a timer may be.
    pub(super) slack: Time,
    /// The longest that a period can last.
    pub(super) longest_period: Time,
    /// The longest from one probe to the next, since a probe may outlast its period.
    pub(super) longest_turn: Time,
    /// The same with the slack of a probe's timers.
    pub(super) longest_probe: Time,
    /// When each node last started or resumed, on its own clock.
    pub(super) awake_since: Vec<Time>,
    /// For a node that has heard nothing since it renewed its identity, when it last sent a packet.
    pub(super) rejoining: Vec<Option<Time>>,
    /// The last step that started or stopped each node, or changed its identity or incarnation.
    pub(super) own_steps: Vec<usize>,
    /// The last two steps that changed each record of each node, but for a first record of Alive.
    record_steps: Vec<FxHashMap<usize, [usize; 2]>>,
    /// The most members that each node has held in this life, itself included.
    pub(super) largest: Vec<u32>,
    /// For the style rules of `gossip`, the sends of an update among each number of members.
    sends: Vec<u32>,
    settings: S::Settings,
    /// The bounds last asked for by size. Sizes seldom change, and a logarithm is slow.
    sized: Cell<(u32, Bounds)>,
}

impl<S: Subject> Views<S> {
    pub(super) fn new(settings: &S::Settings, nodes: usize) -> Self {
        let bounds = S::bounds(settings, nodes, 2);
        let (slack, health) = (bounds.slack + ROUNDING, bounds.max_health.into());
        Self {
            spec: Specification::new(nodes),
            bounds,
            slack,
            longest_period: bounds.period * health,
            longest_turn: bounds.turn() * health,
            longest_probe: bounds.turn() * health + slack * 3,
            awake_since: vec![Time::ZERO; nodes],
            style: StyleRules::of::<S>(settings),
            decodes: false,
            received: 0,
            answered: 0,
            answers_on_receipt: false,
            sends: vec![],
            rejoining: vec![None; nodes],
            own_steps: vec![0; nodes],
            record_steps: vec![FxHashMap::default(); nodes],
            largest: vec![1; nodes],
            settings: settings.clone(),
            sized: Cell::new((2, bounds)),
        }
    }

    /// Says whether [`Self::answers_on_receipt`] has changed. Pings are about half of all messages,
    /// while other requests, such as to join, are few once the run is under way.
    pub(super) fn update_answers_on_receipt(&mut self) -> bool {
        let is_under_way = self.received >= 10 * self.largest.len();
        let answers = self.decodes || is_under_way && self.answered * 3 >= self.received;
        std::mem::replace(&mut self.answers_on_receipt, answers) != answers
    }

    /// The bounds among so many members.
    pub(super) fn bounds_for(&self, members: u32) -> Bounds {
        if self.sized.get().0 != members {
            self.sized.set((members, S::bounds(&self.settings, self.largest.len(), members)));
        }
        self.sized.get().1
    }

    /// For how long a node has run without a break, from `since` on, by its own clock.
    pub(super) fn awake_for(&self, (node, now): (NodeId, Time), since: Time) -> Time {
        now - since.max(self.awake_since[node])
    }

    /// The quota of sends among so many members.
    pub(super) fn sends(&self, members: u32) -> usize {
        self.sends[members as usize] as usize
    }

    /// Notes that a node has held so many members, itself included.
    pub(super) fn has_held(&mut self, node: NodeId, members: u32) {
        self.largest[node] = self.largest[node].max(members);
        if self.style.gossip && self.sends.len() <= members as usize {
            let new = self.sends.len() as u32..=members;
            self.sends.extend(new.map(|members| S::style(&self.settings, members.max(1)).sends));
        }
    }

    /// Whether a node has yet to be answered under a new identity, and so need not probe.
    pub(super) fn is_rejoining(&self, node: NodeId) -> bool {
        !self.style.fixed_schedule && self.rejoining[node].is_some()
    }

    /// Whether any address has had more than one identity.
    pub(super) fn has_successors(&self) -> bool {
        self.spec.population() > self.largest.len()
    }

    pub(super) fn record_changed(&mut self, node: NodeId, member: Member, step: usize) {
        let steps = self.record_steps[node].entry(member.index()).or_insert([step; 2]);
        *steps = [steps[1], step];
    }

    /// The steps that gave a node its record of a member, and that made the member what it is.
    pub(super) fn evidence(&self, node: NodeId, member: Member) -> impl Iterator<Item = usize> {
        let record = self.record_steps[node].get(&member.index()).into_iter().flatten().copied();
        record.chain(self.spec.address(member).map(|address| self.own_steps[address]))
    }

    /// The views of the nodes that are neither down nor paused.
    pub(super) fn running<'a>(
        &'a self,
        world: &'a World,
    ) -> impl Iterator<Item = (NodeId, &'a NodeView)> {
        world.running().filter_map(|node| Some((node, self.spec.observe(node)?)))
    }

    /// The latest identity at an address.
    pub(super) fn member_at(&self, address: NodeId) -> Option<Member> {
        (address < self.largest.len()).then(|| self.spec.observe(address))?.map(NodeView::member)
    }

    /// Whether a member may be at an address. One that has not started, but that a node started with,
    /// may be wherever no other has.
    pub(super) fn may_be_at(&self, member: Member, address: NodeId) -> bool {
        let known = self.spec.address(member).or_else(|| S::address(self.spec.identity(member)));
        known.map_or_else(|| self.member_at(address).is_none(), |known| known == address)
    }

    /// Whether a target is an address at which no node has started, and so names nobody for sure.
    pub(super) fn is_vacant(&self, target: &Target<S::Identity>) -> bool {
        matches!(*target, Target::Address(address) if self.member_at(address).is_none())
    }

    /// Where a ping of `target` must go, unless that names a member which has never started.
    pub(super) fn address_of(&self, target: &Target<S::Identity>) -> Option<NodeId> {
        match target {
            Target::Member(member) => self.spec.address(self.find(member)?),
            Target::Address(address) => Some(*address),
        }
    }

    /// The address of a member that is up, even if paused.
    pub(super) fn address_if_up(&self, member: Member, world: &World) -> Option<NodeId> {
        let node = self.spec.address(member).filter(|&node| world.status(node) != Status::Down)?;
        (self.member_at(node)? == member).then_some(node)
    }

    #[inline]
    pub(super) fn find(&self, identity: &S::Identity) -> Option<Member> {
        self.spec.find(identity, S::address(identity))
    }

    /// Fails a rule about a node's record of a member, citing that record's steps and `steps`.
    /// `what` continues a sentence about the node, and is given the member's identity.
    #[cold]
    pub(super) fn fail(
        &self,
        findings: &mut Findings,
        rule: &str,
        (node, member): (NodeId, Member),
        steps: &[usize],
        what: &dyn Fn(&S::Identity) -> String,
    ) {
        let mut nodes = vec![node];
        nodes.extend(self.spec.address(member).filter(|&other| other != node));
        let steps = Vec::from_iter(self.evidence(node, member).chain(steps.iter().copied()));
        self.fail_at(findings, rule, &nodes, &steps, &|| {
            format!("node {node} {}", what(self.spec.identity(member)))
        });
    }

    /// Fails a rule, unless it is a style rule that the subject has not asked for.
    #[cold]
    pub(super) fn fail_at(
        &self,
        findings: &mut Findings,
        rule: &str,
        nodes: &[NodeId],
        steps: &[usize],
        message: &dyn Fn() -> String,
    ) {
        if self.style.applies(rule) {
            let mut steps = steps.to_vec();
            tiny_sort::stable::sort(&mut steps);
            steps.dedup();
            findings.fail_citing(rule, nodes, &steps, message);
        }
    }
}

/// The number of live members that an observer holds, itself included.
pub(super) fn size(observer: &NodeView) -> u32 {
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
