//! Holds a node to the reason that it gives for a change.
//!
//! A replayer has no common clock, so it lets an action wait for whatever would justify it. What
//! another node did much later could then excuse a fault. A stated cause rules that out.

use std::fmt::Debug;

use stepwell_core::{Model, Reason};

use super::rules::after;
use super::{Action, Change, JUSTIFIED_DEATH, JUSTIFIED_INCARNATION, Specification};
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
    /// Why `cause` cannot account for `action`, whatever other nodes do.
    pub fn contradiction(&self, action: &Action, cause: Cause) -> Option<Reason> {
        let observer = self.observe(action.node)?;
        let reason = |rule, what: String| Reason {
            rule,
            message: self.sentence(observer, format_args!("{what}")).into(),
        };
        match (action.change, cause) {
            (Change::Hold(member, dead), Cause::Timer) if !dead.is_live() => {
                let (suspect, lasted) = observer.suspicion(member, dead, action.now);
                let (who, least) = (self.identity(member), observer.declared.min_suspicion);
                (lasted < Some(least)).then(|| {
                    let after = after(suspect, lasted);
                    let what = format!(
                        "decides that {who:?} is {dead} {after}; that takes a suspicion of {least}"
                    );
                    reason(JUSTIFIED_DEATH, what)
                })
            }
            (Change::Raise(to), Cause::Heard(heard)) if !observer.leaving => {
                let from = observer.incarnation.filter(|&from| heard < from)?;
                let what = format!(
                    "raises its incarnation from {from} to {to} for a record at {heard}, which it \
                     already outranks"
                );
                Some(reason(JUSTIFIED_INCARNATION, what))
            }
            _ => None,
        }
    }
}
