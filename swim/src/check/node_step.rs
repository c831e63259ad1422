//! One step of one node, as the properties on messages see it.

use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time};

use super::views::{Views, size};
use crate::spec::{Member, NodeView};
use crate::{Kind, Packet, Record, State, Subject, Target};

/// One change of a record.
#[derive(Clone, Copy)]
pub(super) struct RecordChange {
    pub(super) member: Member,
    pub(super) old: Option<Record>,
    pub(super) new: Option<Record>,
}

impl RecordChange {
    pub(super) fn was(&self, state: State) -> bool {
        self.old.is_some_and(|old| old.state == state)
    }

    pub(super) fn is(&self, state: State) -> bool {
        self.new.is_some_and(|new| new.state == state)
    }

    /// Whether the set of live members changed.
    pub(super) fn changes_membership(&self) -> bool {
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
    pub(super) fn of(observer: &NodeView) -> Self {
        let incarnation = observer.incarnation().unwrap_or(0);
        Self { member: observer.member(), incarnation, sizes: (size(observer), size(observer)) }
    }
}

/// One step of one node, after the specification has taken it.
pub(super) struct NodeStep<'a, S: Subject> {
    pub(super) views: &'a Views<S>,
    pub(super) number: usize,
    pub(super) node: NodeId,
    /// The node's own clock.
    pub(super) now: Time,
    pub(super) observer: &'a NodeView,
    pub(super) before: Before,
    pub(super) deltas: &'a [RecordChange],
    /// The packet that it was handed, and from where.
    pub(super) received: Option<(NodeId, &'a Packet<'a, S::Identity>)>,
    /// The member that its header names.
    pub(super) sender: Option<Member>,
    /// Whether it may drop that packet.
    pub(super) may_ignore: bool,
    /// Whether it took another identity or exited, which excuses it from answering.
    pub(super) ended: bool,
    /// The least and the most that its health multiplier can be.
    pub(super) health: (u32, u32),
}

impl<S: Subject> NodeStep<'_, S> {
    /// The packet that it had to act on.
    pub(super) fn to_handle(&self) -> Option<(NodeId, &Packet<'_, S::Identity>)> {
        self.received.filter(|_| !self.may_ignore)
    }

    /// Its identity when the step began.
    pub(super) fn identity(&self) -> &S::Identity {
        self.views.spec.identity(self.before.member)
    }

    /// Whether it is the node that a ping is for.
    pub(super) fn is(&self, target: &Target<S::Identity>) -> bool {
        match target {
            Target::Member(member) => member == self.identity(),
            Target::Address(address) => *address == self.node,
        }
    }

    /// The live members that a ping may be for, with their records.
    pub(super) fn live_targets(
        &self,
        target: &Target<S::Identity>,
    ) -> impl Iterator<Item = (Member, Record)> + Clone {
        let (spec, only) = (&self.views.spec, |it: Member| it.index()..it.index() + 1);
        let (candidates, address) = match *target {
            Target::Member(ref member) => (self.views.find(member).map_or(0..0, only), None),
            Target::Address(at) if self.views.has_successors() || self.views.is_vacant(target) => {
                (0..spec.members(), Some(at))
            }
            Target::Address(at) => (self.views.member_at(at).map_or(0..0, only), None),
        };
        let held =
            candidates.map(Member::at).filter_map(|it| Some((it, self.observer.record(it)?)));
        held.filter(move |&(member, record)| {
            record.is_live() && address.is_none_or(|at| self.views.may_be_at(member, at))
        })
    }

    /// The least that it may make of a record in the packet. As in memberlist, Dead in another
    /// node's state may be taken for Suspect.
    pub(super) fn weakest_reading(&self, record: Record) -> Record {
        let in_state =
            matches!(self.received, Some((_, Packet { kind: Kind::State | Kind::Pull, .. })));
        Record {
            state: if in_state { record.state.min(State::Suspect) } else { record.state },
            ..record
        }
    }

    /// Whether a change is its own conclusion, and not what the packet said.
    pub(super) fn decided(&self, delta: &RecordChange) -> bool {
        let member = self.views.spec.identity(delta.member);
        let says_so = |record: Record| {
            [Some(record), Some(self.weakest_reading(record))].contains(&delta.new)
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
        what: &dyn Fn(&S::Identity) -> String,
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
        what: &dyn Fn(&S::Identity) -> String,
    ) {
        self.views.fail(
            findings,
            rule,
            (self.node, member),
            &[steps, &[self.number]].concat(),
            what,
        );
    }

    /// Fails a rule that concerns the node and the one at `peer`.
    #[cold]
    pub(super) fn fail_about_peer(
        &self,
        findings: &mut Findings,
        rule: &str,
        peer: NodeId,
        steps: &[usize],
        what: &dyn Fn() -> String,
    ) {
        let (nodes, steps) = ([self.node, peer], [steps, &[self.number]].concat());
        self.views
            .fail_at(findings, rule, &nodes, &steps, &|| format!("node {} {}", self.node, what()));
    }
}
