//! Turns a node's events into its `SWIM_TRACE` records.

use std::net::SocketAddr;

use stepwell_core::Time;

use super::Config;
use crate::spec::{Cause, Change, Declared};
use crate::trace::Writer;
use crate::{Event, Identity};

pub(super) struct Journal {
    writer: Writer,
    /// The lines that the host has not yet been given.
    pub(super) lines: String,
}

impl Journal {
    pub(super) fn start(config: &Config) -> Self {
        let declared = Declared {
            // The suspicion is shortest with the fewest members: the node and its suspect.
            min_suspicion: config.settings.suspicion(2).0,
            tombstone_lifetime: Some(config.settings.tombstone_lifetime),
            ..Declared::default()
        };
        let writer = Writer::new(config.identity.address.to_string(), config.life);
        let mut journal = Self { writer, lines: String::new() };
        let incarnation = Some(config.settings.first_incarnation);
        let start = Change::Start { member: config.identity, incarnation, declared };
        journal.write(Time::ZERO, start, None, None);
        journal
    }

    pub(super) fn note(&mut self, now: Time, event: Event<SocketAddr>) {
        let (change, peer, cause) = match event {
            Event::Changed { member, record: Some(record), peer } => {
                (Change::Hold(member, record), peer, peer.is_none().then_some(Cause::Timer))
            }
            Event::Changed { member, record: None, peer } => (Change::Forget(member), peer, None),
            Event::Refuted { heard, incarnation, peer } => {
                (Change::Raise(incarnation), Some(peer), Some(Cause::Heard(heard.incarnation)))
            }
            Event::Renewed { identity, peer } => (Change::Renew(identity, 0), Some(peer), None),
            Event::Left => (Change::Leave, None, None),
        };
        self.write(now, change, peer, cause);
    }

    pub(super) fn end(&mut self, now: Time) {
        self.lines += self.writer.end(now);
    }

    fn write(
        &mut self,
        now: Time,
        change: Change<Identity<SocketAddr>>,
        peer: Option<Identity<SocketAddr>>,
        cause: Option<Cause>,
    ) {
        let peer = peer.map(|peer| peer.address.to_string());
        self.lines += self.writer.change_with_debug_name(now, change, peer.as_deref(), cause);
    }
}
