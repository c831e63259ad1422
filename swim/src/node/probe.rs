//! The failure detector: one probe a period, directly and then through helpers.

use smallvec::SmallVec;
use stepwell_core::{Rng, Time};

use super::merge::Source;
use super::{Address, Body, Identity, Swim};
use crate::{Incarnation, State, Update};

/// A probe that has had no ack.
pub(super) struct Probe<A> {
    pub(super) target: Identity<A>,
    seq: u32,
    /// The target's incarnation when the probe began. A refutation since then outranks its failure.
    incarnation: Incarnation,
    /// When to ask helpers; never, once that is done.
    pub(super) ask_at: Time,
    /// How long they get.
    window: Time,
    asked: bool,
    /// The helpers that have not nacked.
    silent: SmallVec<[Identity<A>; 3]>,
}

impl<A: Address> Swim<A> {
    /// Begins a period, and its probe if there is anyone to probe.
    pub(super) fn begin_probe(&mut self, now: Time, rng: &mut Rng) {
        let health = u64::from(self.health);
        let (period, timeout) = (self.settings.period * health, self.settings.timeout * health);
        self.next_period = now + period;
        let mut target = self.members.next_target(rng);
        plant!(self.settings, StuckCursor, target = self.members.live().iter().min().copied());
        plant!(self.settings, AccuserOnlyTimer, {
            if !target.is_some_and(|target| self.is_alive(target)) {
                target = self.members.sample(rng).find(|&member| self.is_alive(member));
            }
        });
        let Some(held) = target.and_then(|target| self.members.get(target)) else { return };
        let seq = self.ping(held.member);
        self.probe = Some(Probe {
            target: held.member,
            seq,
            incarnation: held.incarnation,
            ask_at: now + timeout,
            window: period - timeout,
            asked: false,
            silent: SmallVec::new(),
        });
    }

    #[inline]
    pub(super) fn ping(&mut self, target: Identity<A>) -> u32 {
        self.seq = self.seq.wrapping_add(1);
        self.send(target, Body::Ping { seq: self.seq, target });
        self.seq
    }

    /// Turns to helpers, if the direct ack is overdue.
    #[inline]
    pub(super) fn ask_helpers(&mut self, now: Time, rng: &mut Rng) {
        let Some(mut probe) = self.probe.take_if(|probe| probe.ask_at <= now) else { return };
        let usable = |&helper: &Identity<A>| helper != probe.target && self.is_alive(helper);
        let helpers = self.members.sample(rng).filter(usable);
        probe.silent = helpers.take(self.settings.helpers as usize).collect();
        probe.ask_at = Time::MAX;
        for &helper in &probe.silent {
            self.send(helper, Body::PingReq { seq: probe.seq, target: probe.target });
            probe.asked = true;
            // Counted from now, so that a node that was held up does not blame its target.
            self.next_period = now + probe.window;
        }
        self.probe = Some(probe);
    }

    /// Suspects the target of a probe that has had no ack.
    #[inline]
    pub(super) fn end_probe(&mut self, now: Time) {
        let Some(probe) = self.probe.take() else { return };
        // A helper that does not even nack suggests that the trouble is here.
        self.worsen_health(if probe.asked { probe.silent.len() as u32 } else { 1 });
        let Probe { target: member, incarnation, .. } = probe;
        let suspicion =
            Update { member, incarnation, state: State::Suspect, accuser: self.accuser };
        self.merge(now, suspicion, Source::OWN);
    }

    #[inline]
    pub(super) fn on_ping(&mut self, from: Identity<A>, seq: u32, mut target: Identity<A>) {
        plant!(self.settings, AnonymousPing, target = self.identity);
        if target == self.identity {
            self.send(from, Body::Ack { seq });
        }
    }

    #[inline]
    pub(super) fn on_ack(&mut self, from: Identity<A>, seq: u32) {
        plant!(self.settings, LateAckIgnored, {
            let late = |probe: &Probe<A>| probe.ask_at == Time::MAX && probe.target == from;
            if self.probe.as_ref().is_some_and(|probe| probe.seq == seq && late(probe)) {
                return;
            }
        });
        if self.probe.take_if(|probe| probe.seq == seq).is_some() {
            self.health = (self.health - 1).max(1);
        } else {
            self.relay_ack(seq);
        }
    }

    pub(super) fn on_nack(&mut self, now: Time, from: Identity<A>, seq: u32) {
        if let Some(probe) = self.probe.as_mut().filter(|probe| probe.seq == seq) {
            // A successor at a helper's address serves as well.
            let helper = probe.silent.iter().position(|helper| helper.address == from.address);
            if let Some(helper) = helper {
                probe.silent.swap_remove(helper);
            }
            plant!(self.settings, FirstNackDecides, self.end_probe(now));
        }
    }

    pub(super) fn worsen_health(&mut self, by: u32) {
        self.health = (self.health + by).min(self.settings.worst_health());
    }

    fn is_alive(&self, member: Identity<A>) -> bool {
        self.members.record(member).is_some_and(|record| record.state == State::Alive)
    }
}
