//! foca's view, and its changes. foca notifies nobody of a suspicion, so a copy is compared.

use std::fmt;

use foca::Member;
use stepwell_core::Context;

use super::{Foca, Id};
use crate::{Record, State, Update};

/// What a step of foca came to.
pub enum Event {
    /// Its record of a member changed, or was displaced by that of a later identity.
    Changed(Id, Option<Record>),
    /// It returned an error, which a host only logs.
    Error(foca::Error),
}

impl Event {
    #[inline]
    pub(super) fn log(result: Result<(), foca::Error>, cx: &mut Context<'_, Foca>) {
        result.unwrap_or_else(|error| cx.emit(Self::Error(error)));
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Changed(id, Some(record)) => write!(f, "holds {id:?} {record}"),
            Self::Changed(id, None) => write!(f, "forgets {id:?}"),
            Self::Error(error) => write!(f, "returns an error: {error}"),
        }
    }
}

#[inline]
pub(super) fn record(member: &Member<Id>) -> Record {
    let state = match member.state() {
        foca::State::Alive => State::Alive,
        foca::State::Suspect => State::Suspect,
        foca::State::Down => State::Dead,
    };
    Record::new(state, member.incarnation().into())
}

/// The member last reported at each address. None is ever removed, since foca's tombstones outlast
/// the longest run.
///
/// It is brought up to date only after the steps that can change a record. The checkers read whole
/// views now and then, so a change in any other step fails `hygiene`.
pub(super) struct Mirror(Vec<Option<Member<Id>>>);

impl Mirror {
    pub(super) fn new(nodes: usize) -> Self {
        Self(vec![None; nodes])
    }

    /// Whether an update says just what was last reported.
    #[inline]
    pub(super) fn has(&self, update: &Update<Id>) -> bool {
        let copy = self.0[usize::from(update.member.node)].as_ref();
        copy.is_some_and(|copy| *copy.id() == update.member && record(copy) == update.record())
    }

    pub(super) fn follow<'a>(
        &mut self,
        members: impl Iterator<Item = &'a Member<Id>>,
        cx: &mut Context<'_, Foca>,
    ) {
        let copies = &mut self.0[..];
        for member in members {
            let copy = &mut copies[usize::from(member.id().node)];
            if copy.as_ref() != Some(member) {
                cx.emit(Event::Changed(*member.id(), Some(record(member))));
                let displaced = copy.replace(member.clone()).filter(|old| old.id() != member.id());
                if let Some(old) = displaced {
                    cx.emit(Event::Changed(*old.id(), None));
                }
            }
        }
    }
}
