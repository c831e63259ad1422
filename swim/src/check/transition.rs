//! One step of one node, as the properties on messages see it.

use smallvec::SmallVec;
use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time};

use super::views::{Views, size};
use crate::spec::{Member, Observer};
use crate::{Kind, Packet, Record, State, Subject, Target};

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
pub(super) struct Transition<'a, S: Subject> {
    pub(super) views: &'a Views<S>,
    pub(super) step: usize,
    pub(super) node: NodeId,
    /// The node's own clock.
    pub(super) now: Time,
    pub(super) observer: &'a Observer,
    pub(super) before: Before,
    pub(super) deltas: &'a [Delta],
    /// The packet that it was handed, and from where.
    pub(super) received: Option<(NodeId, &'a Packet<'a, S::Identity>)>,
    /// Whether it may drop that packet.
    pub(super) may_ignore: bool,
    /// Whether it took another identity or exited, which excuses it from answering.
    pub(super) ended: bool,
    /// The least and the most that its health multiplier can be.
    pub(super) health: (u32, u32),
}

impl<S: Subject> Transition<'_, S> {
    /// The packet that it had to act on.
    #[inline]
    pub(super) fn to_handle(&self) -> Option<(NodeId, &Packet<'_, S::Identity>)> {
        self.received.filter(|_| !self.may_ignore)
    }

    /// Its identity when the step began.
    #[inline]
    pub(super) fn identity(&self) -> &S::Identity {
        self.views.spec.identity(self.before.member)
    }

    /// Whether it is the node that a ping is for.
    #[inline]
    pub(super) fn is(&self, target: &Target<S::Identity>) -> bool {
        match target {
            Target::Member(member) => member == self.identity(),
            Target::Address(address) => *address == self.node,
        }
    }

    /// The live members that a ping may be for.
    #[inline(always)]
    pub(super) fn live_members(&self, target: &Target<S::Identity>) -> SmallVec<[Member; 2]> {
        let is_live = |member: &Member| self.observer.record(*member).is_some_and(Record::is_live);
        let mut members = SmallVec::new();
        match target {
            Target::Member(member) => {
                if let Some(member) = self.views.find(member).filter(is_live) {
                    members.push(member);
                }
            }
            Target::Address(address) => {
                let held = self.observer.view().map(|(member, _)| member).filter(is_live);
                members.extend(held.filter(|&it| self.views.spec.address(it) == Some(*address)));
            }
        }
        members
    }

    /// The least that it may make of a record in the packet. As in memberlist, Dead in another
    /// node's state may be taken for Suspect.
    pub(super) fn doubted(&self, record: Record) -> Record {
        let in_state =
            matches!(self.received, Some((_, Packet { kind: Kind::State | Kind::Pull, .. })));
        Record {
            state: if in_state { record.state.min(State::Suspect) } else { record.state },
            ..record
        }
    }

    /// Whether a change is its own conclusion, and not what the packet said.
    pub(super) fn decided(&self, delta: &Delta) -> bool {
        let member = self.views.spec.identity(delta.member);
        let says_so = |record: Record| {
            [Some(record), Some(self.doubted(record))].contains(&delta.new)
                || self.views.bounds.dead_is_final && !record.is_live() && delta.is(State::Dead)
        };
        self.received.is_none_or(|(_, packet)| {
            !packet.news().any(|news| news.member == *member && says_so(news.record()))
        })
    }

    /// See [`Views::fail`].
    #[cold]
    pub(super) fn fail(
        &self,
        findings: &mut Findings,
        rule: &str,
        member: Member,
        what: impl FnOnce(&S::Identity) -> String,
    ) {
        self.fail_citing(findings, rule, member, &[], what);
    }

    #[cold]
    pub(super) fn fail_citing(
        &self,
        findings: &mut Findings,
        rule: &str,
        member: Member,
        steps: &[usize],
        what: impl FnOnce(&S::Identity) -> String,
    ) {
        self.views.fail(findings, rule, (self.node, member), &[steps, &[self.step]].concat(), what);
    }

    /// Fails a rule that concerns the node and the one at `peer`.
    #[cold]
    pub(super) fn fail_with(
        &self,
        findings: &mut Findings,
        rule: &str,
        peer: NodeId,
        steps: &[usize],
        what: impl FnOnce() -> String,
    ) {
        let (nodes, steps) = ([self.node, peer], [steps, &[self.step]].concat());
        self.views
            .fail_at(findings, rule, &nodes, &steps, || format!("node {} {}", self.node, what()));
    }
}
