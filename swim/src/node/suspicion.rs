//! Times each suspicion, and ends it in a verdict.

use std::collections::{BTreeMap, BTreeSet};

use smallvec::{SmallVec, smallvec};
use stepwell_core::Time;

use super::merge::Source;
use super::{Address, Identity, Swim};
use crate::{Record, State, Update, scale};

pub(super) struct Suspicions<A> {
    open: BTreeMap<Identity<A>, Suspicion>,
    timers: BTreeSet<(Time, Identity<A>)>,
}

struct Suspicion {
    since: Time,
    deadline: Time,
    /// Its shortest and longest duration, by the size of the cluster when it began.
    range: (Time, Time),
    accusers: SmallVec<[u16; 8]>,
}

impl<A: Address> Suspicions<A> {
    pub(super) fn new() -> Self {
        Self { open: BTreeMap::new(), timers: BTreeSet::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.timers.len()
    }

    #[inline]
    pub(super) fn deadline(&self) -> Time {
        self.timers.first().map_or(Time::MAX, |&(deadline, _)| deadline)
    }
}

impl<A: Address> Swim<A> {
    pub(super) fn begin_suspicion(&mut self, now: Time, update: Update<Identity<A>>) {
        let range = self.settings.suspicion(self.size());
        let deadline = now + range.1;
        let suspicion =
            Suspicion { since: now, deadline, range, accusers: smallvec![update.accuser] };
        self.suspicions.open.insert(update.member, suspicion);
        self.suspicions.timers.insert((deadline, update.member));
    }

    /// Shortens a suspicion that a new accuser shares, and passes that on.
    #[inline(never)]
    pub(super) fn confirm(&mut self, update: Update<Identity<A>>) {
        let Suspicions { open, timers } = &mut self.suspicions;
        let Some(suspicion) = open.get_mut(&update.member) else { return };
        let (confirmations, enough) =
            (suspicion.accusers.len() as u32, self.settings.enough_confirmations());
        if confirmations > enough || suspicion.accusers.contains(&update.accuser) {
            return;
        }
        suspicion.accusers.push(update.accuser);
        timers.remove(&(suspicion.deadline, update.member));
        suspicion.deadline =
            suspicion.since + scale::suspicion(suspicion.range, confirmations, enough);
        timers.insert((suspicion.deadline, update.member));
        self.members.set(update);
        self.gossip.spread(update);
    }

    pub(super) fn end_suspicion(&mut self, member: Identity<A>) {
        if let Some(suspicion) = self.suspicions.open.remove(&member) {
            plant!(self.settings, StaleSuspicionTimer, return);
            self.suspicions.timers.remove(&(suspicion.deadline, member));
        }
    }

    #[inline]
    pub(super) fn expire_suspicions(&mut self, now: Time) {
        while self.suspicions.deadline() <= now
            && let Some((_, member)) = self.suspicions.timers.pop_first()
        {
            plant!(self.settings, AccuserOnlyTimer, {
                if !self.suspicions.open[&member].accusers.contains(&self.accuser) {
                    continue;
                }
            });
            if let Some(Record { incarnation, state: State::Suspect }) = self.members.record(member)
            {
                let verdict = Update::new(member, Record::new(State::Dead, incarnation));
                self.merge(now, verdict, Source::OWN);
            }
        }
    }
}
