//! Holds a node to the reason that it gives for a change.
//!
//! A replayer has no common clock, so it lets an action wait for whatever would justify it. What
//! another node did much later could then excuse a fault. A stated cause rules that out.

use std::fmt::Debug;

use stepwell_core::Model;

use super::rules::{Allowed, after};
use super::{Action, Change, JUSTIFIED_DEATH, JUSTIFIED_INCARNATION, NodeView, Specification};
use crate::Incarnation;

/// What a node says made it act.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Its own probe or timer, and no other node's word.
    Timer,
    /// A record of itself at this incarnation.
    Heard(Incarnation),
}

impl<I: Clone + Ord + Debug> Specification<I> {
    /// Whether `cause` can account for `action`.
    pub(super) fn allows_cause(&self, action: &Action, cause: Cause) -> Allowed {
        match (action.change, cause, self.observe(action.node)) {
            _ if self.is_repeat(action.node, action.change) => Ok(()),
            (Change::Hold(member, dead), Cause::Timer, Some(observer)) if !dead.is_live() => {
                let (suspect, lasted) = observer.suspicion(member, dead, action.now);
                let (who, least) = (self.identity(member), observer.declared.min_suspicion);
                if lasted >= Some(least) {
                    return Ok(());
                }
                let after = after(suspect, lasted);
                let what = format_args!(
                    "decides that {who:?} is {dead} {after}; that takes a suspicion of {least}"
                );
                self.no(JUSTIFIED_DEATH, observer, what)
            }
            (Change::Raise(to), Cause::Heard(heard), Some(observer)) => {
                self.may_answer(observer, heard, to)
            }
            _ => Ok(()),
        }
    }

    /// Whether a node may raise its incarnation `to` this, in answer to a record at `heard`.
    fn may_answer(&self, observer: &NodeView, heard: Incarnation, to: Incarnation) -> Allowed {
        let from = observer.incarnation.map(|from| format!(" from {from}")).unwrap_or_default();
        let raises = format_args!("raises its incarnation{from} to {to} for a record at {heard}");
        let accused = &self.histories[observer.member.index()].accused;
        if Some(heard) < observer.incarnation && !observer.leaving {
            self.no(
                JUSTIFIED_INCARNATION,
                observer,
                format_args!("{raises}, which it already outranks"),
            )
        } else if to <= heard {
            self.no(
                JUSTIFIED_INCARNATION,
                observer,
                format_args!("{raises}, which that does not outrank"),
            )
        } else if accused.binary_search(&heard).is_err() && Some(heard) > observer.earlier {
            let what = format_args!(
                "{raises}, but no node has accused it at {heard}, and no earlier life got so far"
            );
            self.not_yet(JUSTIFIED_INCARNATION, observer, what)
        } else {
            Ok(())
        }
    }
}
