//! Turns a subject's steps into the specification's actions.

use std::fmt::Debug;

use stepwell_core::sim::Step;
use stepwell_core::{Cluster, Enabled, Input, Model, NodeId, Reason, Time};

use super::{Action, Cause, Change, Declared, Member, Observer, Specification};
use crate::{Record, State, Subject, Update};

/// Finds what each step of a subject changed.
pub(crate) struct Feed {
    declared: Declared,
    /// Marks the members met in one reading of a view.
    seen: Vec<bool>,
}

/// A change that the specification has taken.
pub(crate) struct Taken {
    pub(crate) cause: Option<Cause>,
    /// The record that it replaced or dropped.
    pub(crate) replaced: Option<Record>,
    /// Why it was not enabled. A simulated run has one order, so nothing can come later.
    pub(crate) refused: Option<Reason>,
}

impl Feed {
    /// Steps the specification through a change that `input` led to, whether or not it is enabled.
    #[inline]
    pub(crate) fn take<S: Subject>(
        spec: &mut Specification<S::Identity>,
        (node, now): (NodeId, Time),
        input: Option<&Input<S::Message, S::Timer>>,
        change: Change,
    ) -> Taken {
        let cause = input.and_then(|input| Self::cause::<S>(node, input, change, spec));
        let (action, mut replaced) = (Action { node, now, change, cause }, None);
        let refused = match spec.enabled(&action) {
            Enabled::Yes => None,
            Enabled::No(why) | Enabled::NotYet(why) => Some(why),
        };
        spec.step(&action, &mut replaced);
        Taken { cause, replaced, refused }
    }

    /// A feed for a run of subject `S` at `nodes` addresses.
    pub(crate) fn new<S: Subject>(settings: &S::Settings, nodes: usize) -> Self {
        // The suspicion is shortest with the fewest members: the node and its suspect.
        let bounds = S::bounds(settings, nodes, 2);
        let declared = Declared {
            min_suspicion: bounds.min_suspicion - bounds.slack,
            tombstone_lifetime: bounds.tombstone_lifetime.map(|lifetime| lifetime - bounds.slack),
            dead_is_final: bounds.dead_is_final,
            takes_over_addresses: bounds.takes_over_addresses,
        };
        Self { declared, seen: vec![] }
    }

    /// Whether a step is sure to have changed nothing, without a look at the view.
    #[inline(always)]
    pub(crate) fn is_routine<S: Subject>(
        step: &Step<'_, Cluster<S>>,
        subject: &S,
        observer: &Observer,
        spec: &Specification<S::Identity>,
    ) -> bool {
        S::EXPOSES.changes
            && matches!(step.action.input, Input::Receive { .. } | Input::Timer(_))
            && step.effects.events.is_empty()
            && !step.effects.stopped
            && observer.incarnation == S::EXPOSES.incarnation.then(|| subject.incarnation())
            && *spec.identity(observer.member) == subject.identity()
    }

    /// Appends the changes of one step, in order. `spec` must have taken all the earlier ones.
    #[inline]
    pub(crate) fn step<S: Subject>(
        &mut self,
        step: &Step<'_, Cluster<S>>,
        spec: &mut Specification<S::Identity>,
        changes: &mut Vec<Change>,
    ) {
        let node = step.action.node;
        let Some(subject) = step.model.last(node) else { return };
        let identity = subject.identity();
        let incarnation = S::EXPOSES.incarnation.then(|| subject.incarnation());
        match (&step.action.input, spec.observe(node)) {
            (Input::Crash, _) => return,
            (Input::Start { .. }, _) | (_, None) => {
                let member = spec.intern(&identity, S::address(&identity));
                changes.push(Change::Start { member, incarnation, declared: self.declared });
                return self.compare(subject, None, spec, changes);
            }
            (input, Some(observer)) => {
                let leaving = matches!(input, Input::Leave);
                if leaving {
                    changes.push(Change::Leave);
                }
                let yields = step.effects.stopped && !leaving && !observer.leaving;
                if *spec.identity(observer.member) != identity {
                    let member = spec.intern(&identity, S::address(&identity));
                    changes.push(Change::Renew(member, incarnation.unwrap_or(0)));
                } else if incarnation != observer.incarnation {
                    changes.extend(incarnation.map(Change::Raise));
                }
                if yields {
                    changes.push(Change::Yield);
                }
            }
        }
        if !S::EXPOSES.changes {
            return self.compare(subject, Some((node, step.action.now)), spec, changes);
        }
        for (identity, record) in step.effects.events.iter().filter_map(S::change) {
            let member = spec.intern(&identity, S::address(&identity));
            match (record, spec.observe(node)) {
                (Some(record), _) => changes.push(Change::Hold(member, record)),
                (None, Some(observer)) => {
                    self.forget(member, (observer, step.action.now), spec, changes);
                }
                (None, None) => {}
            }
        }
    }

    /// What made a node make a change that `spec` has yet to take, where its input shows that.
    #[inline]
    fn cause<S: Subject>(
        node: NodeId,
        input: &Input<S::Message, S::Timer>,
        change: Change,
        spec: &Specification<S::Identity>,
    ) -> Option<Cause> {
        match (change, input) {
            (Change::Raise(to), Input::Receive { message, from }) => {
                let observer = spec.observe(node)?;
                let (own, packet) =
                    (spec.identity(observer.member), S::decode(message, *from, node)?);
                let about = packet.news().filter(|update| update.member == *own);
                // An accusation, or a record of an earlier life that it does not merely catch up with.
                let provoking = about.filter(|&&Update { state, incarnation, .. }| {
                    state != State::Alive
                        || Some(incarnation) > observer.incarnation && incarnation < to
                });
                provoking.map(|update| update.incarnation).max().map(Cause::Heard)
            }
            // Other subjects may keep a packet until their next tick.
            (Change::Hold(..), Input::Timer(_)) if S::EXPOSES.messages => Some(Cause::Timer),
            _ => None,
        }
    }

    /// Appends what takes the view that `spec` has of a node at a time, or an empty one, to the subject's.
    pub(crate) fn compare<S: Subject>(
        &mut self,
        subject: &S,
        at: Option<(NodeId, Time)>,
        spec: &mut Specification<S::Identity>,
        changes: &mut Vec<Change>,
    ) {
        let (own, mut kept) = (subject.identity(), 0);
        for (identity, record) in subject.view().filter(|(identity, _)| *identity != own) {
            let member = spec.intern(&identity, S::address(&identity));
            let held = at.and_then(|(node, _)| spec.observe(node)?.record(member));
            kept += u32::from(held.is_some());
            if held != Some(record) {
                changes.push(Change::Hold(member, record));
            }
        }
        let observer = at.and_then(|(node, now)| Some((spec.observe(node)?, now)));
        if let Some(observer) = observer.filter(|(observer, _)| observer.len() != kept) {
            self.find_forgotten(subject, observer, spec, changes);
        }
    }

    #[cold]
    fn find_forgotten<S: Subject>(
        &mut self,
        subject: &S,
        (observer, now): (&Observer, Time),
        spec: &Specification<S::Identity>,
        changes: &mut Vec<Change>,
    ) {
        self.seen.clear();
        self.seen.resize(spec.members(), false);
        let members = subject.view().filter_map(|(id, _)| spec.find(&id, S::address(&id)));
        members.for_each(|member| self.seen[member.index()] = true);
        for (member, _) in observer.view().filter(|(member, _)| !self.seen[member.index()]) {
            self.forget(member, (observer, now), spec, changes);
        }
    }

    /// Appends a removal. Where there are no tombstones, that is all that a death shows, so it is
    /// read as whichever verdict is justified: the node's own, or another's at a later incarnation.
    fn forget<I: Clone + Ord + Debug>(
        &self,
        member: Member,
        (observer, now): (&Observer, Time),
        spec: &Specification<I>,
        changes: &mut Vec<Change>,
    ) {
        if self.declared.tombstone_lifetime == Some(Time::ZERO) {
            let pending = changes.iter().rev().find_map(|change| match *change {
                Change::Hold(other, record) if other == member => Some(record),
                _ => None,
            });
            if let Some(held) = pending.or(observer.record(member)).filter(|held| held.is_live()) {
                let own =
                    observer.suspicion(member, held, now).1 >= Some(self.declared.min_suspicion);
                let heard = spec.verdict_from(member, held.incarnation).filter(|_| !own);
                let dead = Record::new(State::Dead, heard.unwrap_or(held.incarnation));
                changes.push(Change::Hold(member, dead));
            }
        }
        changes.push(Change::Forget(member));
    }
}
