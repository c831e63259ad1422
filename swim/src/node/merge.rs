//! Applies news about members, and refutes news about the node itself.

use stepwell_core::Time;

use super::{Address, Event, Identity, Swim};
use crate::{Record, State, Update};

/// Where an update came from.
#[derive(Clone, Copy)]
pub(super) struct Source<A> {
    /// None for the node's own probe or timer.
    pub(super) peer: Option<Identity<A>>,
    /// Whether it is from a pulled state, whose members are no news to the rest of the cluster.
    pub(super) pulled: bool,
}

impl<A> Source<A> {
    pub(super) const OWN: Self = Self { peer: None, pulled: false };
}

impl<A: Address> Swim<A> {
    /// Keeps the greater of an update and the record held.
    #[inline(always)]
    pub(super) fn merge(&mut self, now: Time, update: Update<Identity<A>>, source: Source<A>) {
        let held = self.members.record(update.member);
        if held != Some(update.record()) {
            self.apply_update(now, held, update, source);
        } else if update.state == State::Suspect {
            self.confirm(update);
        }
    }

    #[inline(never)]
    fn apply_update(
        &mut self,
        now: Time,
        held: Option<Record>,
        update: Update<Identity<A>>,
        source: Source<A>,
    ) {
        let record = update.record();
        if update.member == self.identity {
            return self.refute(record, source.peer.unwrap_or(self.identity));
        }
        // Any other member that had this address is gone, and its pings would come back here.
        if update.member.address == self.identity.address {
            return;
        }
        // A tombstone for an unknown member would pass from node to node, and never expire.
        let mut wins = held.map_or(record.is_live(), |held| held < record);
        plant!(self.settings, StaleDead, {
            wins |= !record.is_live() && held.is_some_and(Record::is_live)
        });
        if wins {
            self.replace(now, held, update, source);
        }
    }

    fn replace(
        &mut self,
        now: Time,
        held: Option<Record>,
        update: Update<Identity<A>>,
        source: Source<A>,
    ) {
        let (member, record) = (update.member, update.record());
        self.members.set(update);
        self.events.push(Event::Changed { member, record: Some(record), peer: source.peer });
        if held.is_some() || !source.pulled {
            self.gossip.spread(update);
        }
        match (held.is_some_and(Record::is_live), record.is_live()) {
            (false, true) => {
                self.members.add_live(member);
                self.repair.count_seed(member.address, 1);
            }
            (true, false) => {
                self.members.remove_live(member);
                self.repair.count_seed(member.address, -1);
                self.probe.take_if(|probe| probe.target == member);
            }
            _ => {}
        }
        if held.is_some_and(|held| held.state == State::Suspect) {
            self.end_suspicion(member);
        }
        match record.state {
            State::Alive => {}
            State::Suspect => self.begin_suspicion(now, update),
            State::Dead => {
                plant!(self.settings, NoTombstone, return self.forget(member));
                self.add_tombstone(now, update);
            }
        }
    }

    /// Outranks what `peer` says of this node, if its own record does not.
    fn refute(&mut self, heard: Record, peer: Identity<A>) {
        let mut outranked = heard > self.own().record();
        plant!(self.settings, RepeatRefutation, outranked |= heard.state != State::Alive);
        if !outranked {
            return;
        }
        let mut beaten = heard.incarnation.max(self.incarnation);
        plant!(self.settings, WeakRefutation, beaten = self.incarnation);
        let mut next = beaten.checked_add(1);
        plant!(self.settings, IncarnationWraps, next = Some(beaten.wrapping_add(1)));
        if let Some(incarnation) = next {
            self.incarnation = incarnation;
            self.events.push(Event::Refuted { heard, incarnation, peer });
        } else {
            // The next generation may be that of an earlier life or of a successor. Each life
            // starts its sequence numbers at random.
            self.seq = self.seq.wrapping_add(1);
            self.identity.generation = self.seq;
            self.incarnation = 0;
            self.events.push(Event::Renewed { identity: self.identity, peer });
        }
        self.gossip.spread(self.own());
        if heard.state != State::Alive {
            self.worsen_health(1);
        }
    }
}
