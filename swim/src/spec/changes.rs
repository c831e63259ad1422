//! Turns a subject's steps into the specification's actions.

use std::fmt::Debug;

use stepwell_core::sim::Step;
use stepwell_core::{Cluster, Enabled, Input, Model, NodeId, Reason, Time};

use super::{Action, Cause, Change, Declared, Member, NodeView, Specification};
use crate::{Record, State, Subject, Update};

/// Finds what each step of a subject changed.
pub(crate) struct ChangeFinder<S: Subject> {
    declared: Declared,
    /// Whether the subject has decoded a message so far.
    pub(crate) decodes: bool,
    /// Whether it has reported a change as an event, and so is taken to report them all.
    pub(crate) reports_changes: bool,
    /// If it has not, each node's view as it was last read. Most entries are still in their places
    /// the next time, which spares them a lookup.
    last_read: Vec<Vec<(S::Identity, Record)>>,
    /// The causes that the subject gave for the changes of its last step.
    stated: Vec<(Change, Cause)>,
}

/// A change that the specification has taken.
pub(crate) struct Applied {
    pub(crate) cause: Option<Cause>,
    /// The record that it replaced or dropped.
    pub(crate) replaced: Option<Record>,
    /// Why it was not enabled. A simulated run has one order, so nothing can come later.
    pub(crate) rejected: Option<Reason>,
}

impl<S: Subject> ChangeFinder<S> {
    /// Steps the specification through a change that `input` led to, whether or not it is enabled.
    pub(crate) fn apply(
        &self,
        spec: &mut Specification<S::Identity>,
        (node, now): (NodeId, Time),
        input: Option<&Input<S::Message, S::Timer>>,
        change: Change,
    ) -> Applied {
        if let (Some(Input::Start { .. }), Change::Hold(member, _)) = (input, change) {
            spec.configure(member);
        }
        let stated = self.stated.iter().find(|it| it.0 == change).map(|&(_, cause)| cause);
        let cause = input.and_then(|input| self.cause(node, input, change, spec).or(stated));
        let (action, mut replaced) = (Action { node, now, change, cause }, None);
        let rejected = match spec.enabled(&action) {
            Enabled::Yes => None,
            Enabled::No(why) | Enabled::NotYet(why) => Some(why),
        };
        spec.step(&action, &mut replaced);
        Applied { cause, replaced, rejected }
    }

    /// For a run at `nodes` addresses.
    pub(crate) fn new(settings: &S::Settings, nodes: usize) -> Self {
        // The suspicion is shortest with the fewest members: the node and its suspect.
        let bounds = S::bounds(settings, nodes, 2);
        let declared = Declared {
            min_suspicion: bounds.min_suspicion - bounds.slack,
            tombstone_lifetime: bounds.tombstone_lifetime.map(|lifetime| lifetime - bounds.slack),
            dead_is_final: bounds.dead_is_final,
            takes_over_addresses: bounds.takes_over_addresses,
        };
        Self { declared, decodes: false, reports_changes: false, last_read: vec![], stated: vec![] }
    }

    /// Notes whether the subject decodes what a step has sent. That comes before any other use of
    /// the step.
    pub(crate) fn note_sends(&mut self, step: &Step<'_, Cluster<S>>) {
        let decodes = |(to, message): &(_, _)| S::decode(message, step.action.node, *to).is_some();
        self.decodes = self.decodes || step.effects.sends.iter().any(decodes);
    }

    /// Whether a step is sure to have changed nothing, without a look at the view.
    pub(crate) fn changes_nothing(
        &self,
        step: &Step<'_, Cluster<S>>,
        subject: &S,
        observer: &NodeView,
        spec: &Specification<S::Identity>,
    ) -> bool {
        let (input, own) = (&step.action.input, spec.identity(observer.member));
        let is_known = |news: &Update<S::Identity>| {
            let member = spec.find(&news.member, S::address(&news.member));
            member.and_then(|member| observer.record(member)) == Some(news.record())
                || news.member == *own
        };
        let same_view = match input {
            Input::Receive { .. } | Input::Timer(_) if self.reports_changes => true,
            Input::Receive { from, message } if S::only_merges(input) => {
                let packet = S::decode(message, *from, step.action.node);
                packet.is_some_and(|packet| {
                    packet.sender.as_ref().is_none_or(is_known)
                        && (!packet.has_gossip() || packet.gossip().all(is_known))
                })
            }
            Input::Timer(_) => S::only_merges(input),
            _ => false,
        };
        same_view
            && step.effects.events.is_empty()
            && !step.effects.stopped
            && observer.incarnation == subject.incarnation()
            && *own == subject.identity()
    }

    /// Appends the changes of one step, in order. `spec` must have taken all the earlier ones.
    pub(crate) fn step(
        &mut self,
        step: &Step<'_, Cluster<S>>,
        spec: &mut Specification<S::Identity>,
        changes: &mut Vec<Change>,
    ) {
        let node = step.action.node;
        let Some(subject) = step.model.last(node) else { return };
        if !self.reports_changes && step.effects.events.iter().any(|it| S::change(it).is_some()) {
            (self.reports_changes, self.last_read) = (true, vec![]);
        }
        self.stated.clear();
        let events = &step.effects.events;
        for (index, event) in events.iter().enumerate() {
            let Some((change, cause)) = S::cause(event) else { continue };
            // The cause of a repeated record is not that of the first.
            let record = change.clone().record();
            if !events[..index].iter().filter_map(S::change).any(|it| Some(it) == record) {
                self.stated.push((change.map(|it| spec.intern(&it, S::address(&it))), cause));
            }
        }
        let identity = subject.identity();
        let incarnation = subject.incarnation();
        match (&step.action.input, spec.observe(node)) {
            (Input::Crash, _) => return,
            (Input::Start { .. }, _) | (_, None) => {
                let member = spec.intern(&identity, S::address(&identity));
                changes.push(Change::Start { member, incarnation, declared: self.declared });
                self.last_read.get_mut(node).map(Vec::clear);
                return self.compare(subject, node, None, spec, changes);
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
                    // Each of several raises is held to its own cause, which a packet cannot show.
                    let last = incarnation.map(Change::Raise);
                    let stated = self.stated.iter().filter(|_| !self.decodes).map(|it| it.0);
                    let is_earlier =
                        |it: &Change| matches!(it, Change::Raise(_)) && Some(*it) != last;
                    changes.extend(stated.filter(is_earlier).chain(last));
                }
                if yields {
                    changes.push(Change::Yield);
                }
            }
        }
        if !self.reports_changes {
            return self.compare(subject, node, Some(step.action.now), spec, changes);
        }
        for (identity, record) in events.iter().filter_map(S::change) {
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
    fn cause(
        &self,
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
            (Change::Hold(..), Input::Timer(_)) if self.decodes => Some(Cause::Timer),
            _ => None,
        }
    }

    /// Appends the differences between the subject's view and the one that `spec` has of `node`.
    /// With no time `now`, the node has just started, and the second is taken to be empty.
    pub(crate) fn compare(
        &mut self,
        subject: &S,
        node: NodeId,
        now: Option<Time>,
        spec: &mut Specification<S::Identity>,
        changes: &mut Vec<Change>,
    ) {
        if !self.reports_changes && self.last_read.len() <= node {
            self.last_read.resize_with(node + 1, Vec::new);
        }
        let mut unkept = vec![];
        let last_read = self.last_read.get_mut(node).unwrap_or(&mut unkept);
        let (own, mut added, declared) = (subject.identity(), 0, &self.declared);
        let mut view = subject.view().filter(|(identity, _)| *identity != own).fuse();
        // The entries before the first that differs need no more than this look.
        let mut last = last_read.iter();
        let mut is_same =
            |entry: &_| last.as_slice().first() == Some(entry) && last.next().is_some();
        let first_new = view.find(|entry| !is_same(entry));
        if !self.reports_changes && first_new.is_none() && last.len() == 0 {
            return;
        }
        let mut read = last_read.len() - last.len();
        for entry in first_new.into_iter().chain(view) {
            if last_read.get(read) != Some(&entry) {
                let member = spec.intern(&entry.0, S::address(&entry.0));
                let held = now.and_then(|_| spec.observe(node)?.record(member));
                added += usize::from(held.is_none());
                // With no tombstones, one step may hear that a member is Dead, and then of it anew.
                if let Some(held) = held.filter(|&held| held > entry.1)
                    && let Some(dead) = heard_verdict(declared, (member, held), spec)
                {
                    changes.extend([Change::Hold(member, dead), Change::Forget(member)]);
                }
                if held != Some(entry.1) {
                    changes.push(Change::Hold(member, entry.1));
                }
                match last_read.get_mut(read) {
                    Some(slot) => *slot = entry,
                    None if self.reports_changes => {}
                    None => last_read.push(entry),
                }
            }
            read += 1;
        }
        last_read.truncate(read);
        if let Some((observer, now)) = spec.observe(node).zip(now)
            && observer.len() as usize + added != read
        {
            self.find_forgotten(subject, (observer, now), spec, changes);
        }
    }

    fn find_forgotten(
        &self,
        subject: &S,
        (observer, now): (&NodeView, Time),
        spec: &Specification<S::Identity>,
        changes: &mut Vec<Change>,
    ) {
        let mut seen = vec![false; spec.members()];
        let members = subject.view().filter_map(|(id, _)| spec.find(&id, S::address(&id)));
        members.for_each(|member| seen[member.index()] = true);
        for (member, _) in observer.view().filter(|(member, _)| !seen[member.index()]) {
            self.forget(member, (observer, now), spec, changes);
        }
    }

    /// Appends a removal. Where there are no tombstones, that is all that a death shows, so it is
    /// read as whichever verdict is justified: the node's own, or another's.
    fn forget(
        &self,
        member: Member,
        (observer, now): (&NodeView, Time),
        spec: &Specification<S::Identity>,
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
                let heard = heard_verdict(&self.declared, (member, held), spec).filter(|_| !own);
                let dead = heard.unwrap_or(Record { state: State::Dead, ..held });
                changes.push(Change::Hold(member, dead));
            }
        }
        changes.push(Change::Forget(member));
    }
}

/// Another's verdict that outranks a record, if the node would keep no tombstone of it.
#[cold]
fn heard_verdict<I: Clone + Ord + Debug>(
    declared: &Declared,
    (member, held): (Member, Record),
    spec: &Specification<I>,
) -> Option<Record> {
    let least = if declared.dead_is_final { 0 } else { held.incarnation };
    let dead = Record::new(State::Dead, spec.verdict_from(member, least)?.max(held.incarnation));
    (declared.tombstone_lifetime == Some(Time::ZERO)).then_some(dead)
}
