//! What foca asks of its host.

use std::time::Duration;

use foca::{Notification, Runtime, Timer};
use stepwell_core::{Context, Time};

use super::{Datagram, Foca, Id};
use crate::Incarnation;

pub(super) const RETRY: Time = Time::secs(1);

/// One of foca's timers, or the host's own.
#[derive(Clone, Debug)]
pub enum Alarm {
    /// foca's.
    Foca(Timer<Id>),
    /// foca announces an identity once, and leaves it to the host to try again.
    Join,
}

/// What foca shows only in passing.
#[derive(Default)]
pub(super) struct OwnState {
    /// That of its latest packet.
    pub(super) incarnation: Incarnation,
    /// Whether a member has answered to its identity.
    pub(super) active: bool,
}

/// foca's way out to the simulator.
pub(super) struct Host<'a, 'b>(pub(super) &'a mut Context<'b, Foca>, pub(super) &'a mut OwnState);

impl Runtime<Id> for Host<'_, '_> {
    fn notify(&mut self, notification: Notification<'_, Id>) {
        let Self(cx, own) = self;
        match notification {
            Notification::Active => return own.active = true,
            Notification::Rejoin(_) => own.incarnation = 0,
            Notification::Idle => {}
            _ => return,
        }
        if std::mem::take(&mut own.active) {
            cx.after(RETRY, Alarm::Join);
        }
    }

    #[inline]
    fn send_to(&mut self, to: Id, bytes: &[u8]) {
        let datagram = Datagram::new(bytes);
        self.1.incarnation = datagram.header.src_incarnation.into();
        self.0.send(to.node.into(), datagram);
    }

    #[inline]
    fn submit_after(&mut self, timer: Timer<Id>, after: Duration) {
        self.0.after(after, Alarm::Foca(timer));
    }
}

/// A runtime that sends nothing, and only reads the incarnation in a header.
impl Runtime<Id> for OwnState {
    fn notify(&mut self, _: Notification<'_, Id>) {}

    fn send_to(&mut self, _: Id, bytes: &[u8]) {
        self.incarnation = Datagram::new(bytes).header.src_incarnation.into();
    }

    fn submit_after(&mut self, _: Timer<Id>, _: Duration) {}
}
