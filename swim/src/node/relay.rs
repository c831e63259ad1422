//! Probes on behalf of other nodes.

use stepwell_core::Time;

use super::{Address, Body, Identity, Swim};

/// A ping that was sent for another node, and has had no ack.
pub(super) struct Relay<A> {
    seq: u32,
    origin: Identity<A>,
    origin_seq: u32,
    /// When to nack; never, once that is done. An ack is still relayed afterwards.
    pub(super) nack_at: Time,
    expires: Time,
}

impl<A: Address> Swim<A> {
    pub(super) fn on_ping_req(
        &mut self,
        now: Time,
        origin: Identity<A>,
        origin_seq: u32,
        target: Identity<A>,
    ) {
        let (nack_at, expires) = (now + self.settings.nack_after(), now + self.settings.period);
        let seq = self.ping(target);
        self.relays.push(Relay { seq, origin, origin_seq, nack_at, expires });
    }

    pub(super) fn relay_ack(&mut self, seq: u32) {
        if let Some(index) = self.relays.iter().position(|relay| relay.seq == seq) {
            let relay = self.relays.remove(index);
            plant!(self.settings, AckNotRelayed, return);
            self.send(relay.origin, Body::Ack { seq: relay.origin_seq });
        }
    }

    #[inline]
    pub(super) fn expire_relays(&mut self, now: Time) {
        for index in 0..self.relays.len() {
            let Relay { origin, origin_seq, nack_at, .. } = self.relays[index];
            if nack_at <= now {
                self.relays[index].nack_at = Time::MAX;
                self.send(origin, Body::Nack { seq: origin_seq });
            }
        }
        plant!(self.settings, RelayLeak, return);
        self.relays.retain(|relay| relay.expires >= now);
    }
}
