//! SWIM's safety rules, as a [`Model`] whose actions are changes of view.
//!
//! The simulator and the replayer both drive it, so each rule is written once and judges any
//! implementation. It compares no two nodes' clocks. What one node's action needs of another's
//! stays true once it holds, so a replayer may take enabled actions in any order.

mod cause;
mod changes;
mod identities;
mod properties;
mod rules;

use std::collections::BTreeMap;
use std::fmt::Debug;

use smallvec::SmallVec;
use stepwell_core::{Enabled, Model, NodeId, Time};

pub use self::cause::Cause;
pub(crate) use self::changes::{Applied, ChangeFinder};
use self::identities::Identities;
pub use self::identities::Member;
pub(crate) use self::properties::{CoverageCounter, PROPERTIES};
use crate::{Incarnation, Record, State};

/// A record never falls, and is removed only as declared.
pub const MONOTONIC_VIEW: &str = "monotonic-view";
/// Only a member raises its incarnation, and only with cause.
pub const JUSTIFIED_INCARNATION: &str = "justified-incarnation";
/// Dead follows a full suspicion, another node's verdict or a leave.
pub const JUSTIFIED_DEATH: &str = "justified-death";

/// What a node declares when it starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Declared {
    /// Its shortest suspicion, in a cluster of any size.
    pub min_suspicion: Time,
    /// How long it remembers a dead member; for ever, if none.
    pub tombstone_lifetime: Option<Time>,
    /// Whether Dead outranks every record of that identity.
    pub dead_is_final: bool,
    /// Whether a newer identity at an address displaces the record of an older one, or makes it
    /// Dead.
    pub takes_over_addresses: bool,
}

/// A change at one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Action {
    /// The node. All the lives at one address are one node.
    pub node: NodeId,
    /// Its own clock, which need only be steady within one life.
    pub now: Time,
    /// What changes.
    pub change: Change,
    /// What made it act, where that is known.
    pub cause: Option<Cause>,
}

/// What can change at a node. `M` stands for an identity.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change<M = Member> {
    /// It starts with an empty view. Any earlier life at its address is over.
    Start {
        /// Its identity, which an earlier life may have had.
        member: M,
        /// Its incarnation, unless it keeps that and its raises to itself.
        incarnation: Option<Incarnation>,
        /// Its bounds.
        declared: Declared,
    },
    /// It holds a new record of a member.
    Hold(M, Record),
    /// It drops its record of a member.
    Forget(M),
    /// It raises its own incarnation to this.
    Raise(Incarnation),
    /// It takes another identity, at this incarnation, and keeps its view.
    Renew(M, Incarnation),
    /// It takes itself for dead.
    Yield,
    /// It begins to leave.
    Leave,
}

impl<M> Change<M> {
    /// For a change of view: the member, and its new record unless it is forgotten.
    #[inline]
    pub fn record(self) -> Option<(M, Option<Record>)> {
        match self {
            Self::Hold(member, record) => Some((member, Some(record))),
            Self::Forget(member) => Some((member, None)),
            _ => None,
        }
    }

    /// The same change, with its identity in another form.
    #[inline]
    pub fn map<N>(self, convert: impl FnOnce(M) -> N) -> Change<N> {
        match self {
            Self::Start { member, incarnation, declared } => {
                Change::Start { member: convert(member), incarnation, declared }
            }
            Self::Hold(member, record) => Change::Hold(convert(member), record),
            Self::Forget(member) => Change::Forget(convert(member)),
            Self::Raise(incarnation) => Change::Raise(incarnation),
            Self::Renew(member, incarnation) => Change::Renew(convert(member), incarnation),
            Self::Yield => Change::Yield,
            Self::Leave => Change::Leave,
        }
    }
}

/// One life of a node, as far as the rules need it.
#[derive(Clone, Debug)]
pub struct NodeView {
    member: Member,
    incarnation: Option<Incarnation>,
    /// The highest incarnation that its identity had in an earlier life.
    earlier: Option<Incarnation>,
    leaving: bool,
    declared: Declared,
    view: Vec<Option<Record>>,
    /// When it took each record that is Suspect or Dead.
    since: BTreeMap<Member, Time>,
    /// How many records it holds in each state.
    counts: [u32; 3],
}

impl NodeView {
    /// Its identity.
    #[inline]
    pub fn member(&self) -> Member {
        self.member
    }

    /// Its incarnation, unless it keeps that to itself.
    #[inline]
    pub fn incarnation(&self) -> Option<Incarnation> {
        self.incarnation
    }

    /// Whether its identity had an earlier life.
    #[inline]
    pub(crate) fn has_restarted(&self) -> bool {
        self.earlier.is_some()
    }

    /// Whether it has begun to leave.
    #[inline]
    pub fn is_leaving(&self) -> bool {
        self.leaving
    }

    /// Its record of a member.
    #[inline]
    pub fn record(&self, member: Member) -> Option<Record> {
        *self.view.get(member.index())?
    }

    /// All its records.
    pub fn view(&self) -> impl Iterator<Item = (Member, Record)> {
        (0..).zip(&self.view).filter_map(|(index, record)| Some((Member::at(index), (*record)?)))
    }

    /// How many of them are in a state.
    #[inline]
    pub fn count(&self, state: State) -> u32 {
        self.counts[state as usize]
    }

    /// How many records it holds.
    #[inline]
    pub(crate) fn len(&self) -> u32 {
        self.counts.iter().sum()
    }

    /// The members that it holds Suspect or Dead, each with the time when it took that record.
    pub fn accused(&self) -> impl Iterator<Item = (Member, Time)> {
        self.since.iter().map(|(&member, &since)| (member, since))
    }
}

/// What any node has done to an identity, or that identity itself.
#[derive(Clone, Debug, Default)]
struct History {
    /// Where it last started.
    node: Option<NodeId>,
    /// Its highest incarnation in any life; the greatest possible, if it keeps that to itself.
    highest: Option<Incarnation>,
    /// Those at which a node has held it Suspect or Dead, in order.
    accused: SmallVec<[Incarnation; 4]>,
    /// Those at which a node has held it Dead, or it has left.
    verdicts: SmallVec<[Incarnation; 4]>,
    /// Whether it has begun to leave, in any life.
    left: bool,
    /// Whether it has left at an incarnation that it kept to itself.
    left_at_unknown_incarnation: bool,
    /// Whether a node has started with it in its view.
    configured: bool,
    /// Whether another identity has started at its address since.
    superseded: bool,
}

/// The views of a cluster whose identities have type `I`, and the rules for changing them.
pub struct Specification<I> {
    identities: Identities<I>,
    histories: Vec<History>,
    observers: Vec<Option<NodeView>>,
    successors: usize,
}

impl<I: Clone + Ord + Debug> Specification<I> {
    /// A cluster of so many addresses, at none of which a node has started.
    pub fn new(nodes: usize) -> Self {
        Self {
            identities: Identities::new(nodes),
            histories: vec![History::default(); nodes],
            observers: vec![None; nodes],
            successors: 0,
        }
    }

    /// Numbers an identity. `address` saves a search; give the same one for an identity each time.
    #[inline]
    pub fn intern(&mut self, identity: &I, address: Option<NodeId>) -> Member {
        self.find(identity, address).unwrap_or_else(|| self.add(identity, address))
    }

    #[cold]
    fn add(&mut self, identity: &I, address: Option<NodeId>) -> Member {
        let member = self.identities.add(identity, address);
        self.histories.resize_with(self.identities.len(), History::default);
        member
    }

    /// The number of an identity, if it has one.
    #[inline]
    pub fn find(&self, identity: &I, address: Option<NodeId>) -> Option<Member> {
        self.identities.find(identity, address)
    }

    /// The identity with a number that this specification gave out.
    #[inline]
    pub fn identity(&self, member: Member) -> &I {
        self.identities.get(member).expect("only interning makes a member")
    }

    /// The address at which a member last started, if it has.
    #[inline]
    pub fn address(&self, member: Member) -> Option<NodeId> {
        self.histories[member.index()].node
    }

    /// Whether another identity has started at a member's address since it did.
    pub fn is_superseded(&self, member: Member) -> bool {
        self.histories[member.index()].superseded
    }

    /// Whether a change gives a node a record that it holds already.
    #[inline]
    pub(crate) fn is_repeat(&self, node: NodeId, change: Change) -> bool {
        let held = |member| self.observe(node)?.record(member);
        matches!(change, Change::Hold(member, record) if held(member) == Some(record))
    }

    /// Notes that a node started with a member in its view, which need not have started itself.
    pub(crate) fn configure(&mut self, member: Member) {
        self.histories[member.index()].configured = true;
    }

    /// Whether a member has begun to leave, in any life.
    pub(crate) fn has_left(&self, member: Member) -> bool {
        self.histories[member.index()].left
    }

    /// Whether a node can take a member for Dead without a suspicion of its own: another has
    /// done so, or the member has left or has a successor.
    pub(crate) fn may_be_heard_dead(&self, member: Member) -> bool {
        let history = &self.histories[member.index()];
        !history.verdicts.is_empty() || history.left || history.superseded
    }

    /// Whether a node can have heard from another that a member is not Alive at `incarnation`.
    pub(crate) fn may_be_heard_accused(&self, member: Member, incarnation: Incarnation) -> bool {
        self.histories[member.index()].accused.contains(&incarnation)
            || self.may_be_heard_dead(member)
    }

    /// One more than the highest number of a member.
    pub(crate) fn members(&self) -> usize {
        self.identities.len()
    }

    /// The number of addresses, and of identities that have taken another's place at one.
    pub(crate) fn population(&self) -> usize {
        self.observers.len() + self.successors
    }

    /// The first incarnation from `least` on at which a node has held `member` Dead, or it has left.
    pub(super) fn verdict_from(&self, member: Member, least: Incarnation) -> Option<Incarnation> {
        let history = &self.histories[member.index()];
        let verdict = history.verdicts.iter().copied().find(|&at| at >= least);
        verdict.or(history.left_at_unknown_incarnation.then_some(least))
    }

    /// Gives `node` an identity, and returns the highest incarnation that this had before.
    fn set_identity(
        &mut self,
        node: NodeId,
        member: Member,
        incarnation: Option<Incarnation>,
    ) -> Option<Incarnation> {
        if let Some(previous) = self.observers[node].as_ref().filter(|last| last.member != member) {
            self.histories[previous.member.index()].superseded = true;
            self.successors += 1;
        }
        let history = &mut self.histories[member.index()];
        let earlier = history.highest;
        history.node = Some(node);
        history.highest = earlier.max(incarnation.or(Some(Incarnation::MAX)));
        earlier
    }

    #[inline]
    fn set(&mut self, action: &Action, member: Member, record: Option<Record>) -> Option<Record> {
        let observer = self.observers[action.node].as_mut()?;
        if observer.view.len() <= member.index() {
            observer.view.resize(self.identities.len(), None);
        }
        let old = std::mem::replace(&mut observer.view[member.index()], record);
        // A log may repeat a record, as for a confirmation. It has been held since the first time.
        if old == record {
            return old;
        }
        if let Some(old) = old {
            observer.counts[old.state as usize] -= 1;
            if old.state != State::Alive {
                observer.since.remove(&member);
            }
        }
        let Some(Record { incarnation, state }) = record else { return old };
        observer.counts[state as usize] += 1;
        if state != State::Alive {
            observer.since.insert(member, action.now);
            let history = &mut self.histories[member.index()];
            insert(&mut history.accused, incarnation);
            if state == State::Dead {
                history.add_verdict(Some(incarnation));
            }
        }
        old
    }

    /// Applies a change that concerns the node itself, and not its view.
    fn change_self(&mut self, node: NodeId, change: Change) {
        let earlier = match change {
            Change::Renew(member, incarnation) => {
                let shown =
                    self.observe(node).and_then(NodeView::incarnation).and(Some(incarnation));
                self.set_identity(node, member, shown)
            }
            _ => None,
        };
        let Some(observer) = &mut self.observers[node] else { return };
        match change {
            Change::Raise(incarnation) => observer.incarnation = Some(incarnation),
            Change::Renew(member, incarnation) => {
                observer.incarnation = observer.incarnation.and(Some(incarnation));
                (observer.member, observer.earlier) = (member, earlier);
            }
            Change::Leave => observer.leaving = true,
            _ => {}
        }
        let history = &mut self.histories[observer.member.index()];
        history.highest = history.highest.max(observer.incarnation);
        if observer.leaving {
            history.left = true;
            history.add_verdict(observer.incarnation);
        }
    }
}

impl History {
    fn add_verdict(&mut self, incarnation: Option<Incarnation>) {
        match incarnation {
            Some(at) => insert(&mut self.verdicts, at),
            None => self.left_at_unknown_incarnation = true,
        }
    }
}

fn insert(sorted: &mut SmallVec<[Incarnation; 4]>, incarnation: Incarnation) {
    if let Err(index) = sorted.binary_search(&incarnation) {
        sorted.insert(index, incarnation);
    }
}

impl<I: Clone + Ord + Debug> Model for Specification<I> {
    type Action = Action;
    /// The record that the action replaced or dropped.
    type Effects = Option<Record>;
    /// The latest life at an address.
    type Observation<'a>
        = Option<&'a NodeView>
    where
        I: 'a;

    #[inline]
    fn enabled(&self, action: &Action) -> Enabled {
        let allowed = self.allows(action).err();
        let caused = || self.allows_cause(action, action.cause?).err();
        // What can never happen says more than what has yet to be justified.
        let rejection = match allowed {
            Some(never) if matches!(*never, Enabled::No(_)) => Some(never),
            waits => [caused(), waits]
                .into_iter()
                .flatten()
                .min_by_key(|it| matches!(**it, Enabled::NotYet(_))),
        };
        rejection.map_or(Enabled::Yes, |rejection| *rejection)
    }

    /// Also takes an action that is not enabled, so that a run can go on past a violation.
    #[inline]
    fn step(&mut self, action: &Action, replaced: &mut Option<Record>) {
        *replaced = None;
        match action.change {
            Change::Hold(member, record) => *replaced = self.set(action, member, Some(record)),
            Change::Forget(member) => *replaced = self.set(action, member, None),
            Change::Start { member, incarnation, declared } => {
                let earlier = self.set_identity(action.node, member, incarnation);
                self.observers[action.node] = Some(NodeView {
                    member,
                    incarnation,
                    earlier,
                    leaving: false,
                    declared,
                    view: vec![],
                    since: BTreeMap::new(),
                    counts: [0; 3],
                });
            }
            change => self.change_self(action.node, change),
        }
    }

    #[inline]
    fn observe(&self, node: NodeId) -> Option<&NodeView> {
        self.observers[node].as_ref()
    }
}
