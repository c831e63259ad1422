//! Which changes of view are allowed.

use std::fmt::{Arguments, Debug};

use stepwell_core::{Enabled, Model, Time};

use super::{
    Action, Change, JUSTIFIED_DEATH, JUSTIFIED_INCARNATION, MONOTONIC_VIEW, Member, NodeView,
    Specification,
};
use crate::{Incarnation, Record, State};

/// Boxed, so that the usual answer is cheap.
pub(super) type Allowed = Result<(), Box<Enabled>>;

impl<I: Clone + Ord + Debug> Specification<I> {
    #[inline]
    pub(super) fn allows(&self, action: &Action) -> Allowed {
        match (action.change, self.observe(action.node)) {
            (Change::Start { .. }, _) | (Change::Leave, Some(_)) => Ok(()),
            (_, None) => Err(Box::new(Enabled::no("start", "the node has not started"))),
            (Change::Hold(member, record), Some(observer)) => {
                self.may_replace(observer, member, record)?;
                self.may_believe(observer, member, record)?;
                if record.is_live() {
                    Ok(())
                } else {
                    self.may_declare_dead(observer, member, record, action.now)
                }
            }
            (Change::Forget(member), Some(observer)) => {
                self.may_forget(observer, member, action.now)
            }
            (Change::Raise(incarnation), Some(observer)) => self.may_raise(observer, incarnation),
            (Change::Renew(..), Some(observer)) => self.may_yield(observer, "renews its identity"),
            (Change::Yield, Some(observer)) => self.may_yield(observer, "takes itself for dead"),
        }
    }

    #[inline]
    fn may_replace(&self, observer: &NodeView, member: Member, new: Record) -> Allowed {
        let Some(old) = observer.record(member) else { return Ok(()) };
        let (is_final, who) = (observer.declared.dead_is_final, self.identity(member));
        if is_final && !old.is_live() && new.is_live() {
            let what = format_args!("takes {who:?} from {old} to {new}, but Dead is final");
            return self.no(MONOTONIC_VIEW, observer, what);
        }
        if new < old && (new.is_live() || !is_final) {
            let what = format_args!("takes {who:?} from {old} back to {new}; a record never falls");
            return self.no(MONOTONIC_VIEW, observer, what);
        }
        Ok(())
    }

    #[inline]
    fn may_believe(&self, observer: &NodeView, member: Member, record: Record) -> Allowed {
        let history = &self.histories[member.index()];
        match history.highest {
            None if history.configured && record.incarnation == 0 => Ok(()),
            Some(highest) if record.incarnation <= highest => Ok(()),
            highest => {
                let but = highest.map_or("never started".to_owned(), |highest| {
                    format!("never had an incarnation above {highest}")
                });
                let who = self.identity(member);
                let what = format_args!("holds {who:?} {record}, but {who:?} {but}");
                self.not_yet(JUSTIFIED_INCARNATION, observer, what)
            }
        }
    }

    fn may_declare_dead(
        &self,
        observer: &NodeView,
        member: Member,
        dead: Record,
        now: Time,
    ) -> Allowed {
        let (history, declared) = (&self.histories[member.index()], &observer.declared);
        let (suspect, suspected) = observer.suspicion(member, dead, now);
        let second_hand = match declared.dead_is_final {
            true => !history.verdicts.is_empty(),
            false => history.verdicts.binary_search(&dead.incarnation).is_ok(),
        };
        if suspected >= Some(declared.min_suspicion)
            || second_hand
            || history.left_at_unknown_incarnation
            || declared.takes_over_addresses && history.superseded
        {
            return Ok(());
        }
        let after = after(suspect, suspected);
        let (who, least) = (self.identity(member), declared.min_suspicion);
        let what = format_args!(
            "holds {who:?} {dead} {after}; that takes a suspicion of {least}, another node's \
             verdict or a leave"
        );
        self.not_yet(JUSTIFIED_DEATH, observer, what)
    }

    fn may_forget(&self, observer: &NodeView, member: Member, now: Time) -> Allowed {
        let (who, declared) = (self.identity(member), &observer.declared);
        let Some(record) = observer.record(member) else {
            let what = format_args!("forgets {who:?}, of which it holds no record");
            return self.no(MONOTONIC_VIEW, observer, what);
        };
        let dead_for = (!record.is_live()).then(|| now - observer.since[&member]);
        let why = match (dead_for, declared.tombstone_lifetime) {
            (Some(kept), Some(lifetime)) if kept >= lifetime => return Ok(()),
            _ if declared.takes_over_addresses && self.is_superseded(member) => return Ok(()),
            (Some(kept), Some(lifetime)) => format!("after {kept}; a tombstone lasts {lifetime}"),
            (Some(_), None) => "although its tombstones never expire".to_owned(),
            (None, _) => "although only a tombstone expires".to_owned(),
        };
        let what = format_args!("forgets {who:?}, which it held {record}, {why}");
        match declared.takes_over_addresses {
            true => self.not_yet(MONOTONIC_VIEW, observer, what),
            false => self.no(MONOTONIC_VIEW, observer, what),
        }
    }

    fn may_raise(&self, observer: &NodeView, to: Incarnation) -> Allowed {
        let Some(from) = observer.incarnation else { return Ok(()) };
        if to <= from {
            let what = format_args!("takes its incarnation from {from} to {to}; it can only rise");
            return self.no(JUSTIFIED_INCARNATION, observer, what);
        }
        let accused = self.histories[observer.member.index()].accused.last().copied();
        if accused.max(observer.earlier) >= Some(from) || observer.leaving {
            return Ok(());
        }
        let what = format_args!(
            "raises its incarnation from {from} to {to}, but no node has accused it at {from} or \
             above, and no earlier life got so far"
        );
        self.not_yet(JUSTIFIED_INCARNATION, observer, what)
    }

    fn may_yield(&self, observer: &NodeView, does: &str) -> Allowed {
        let history = &self.histories[observer.member.index()];
        // The width of its counter is not declared, so the end of any usual one will do.
        let ends = [u8::MAX.into(), u16::MAX.into(), i32::MAX as Incarnation, Incarnation::MAX];
        let heard = [history.accused.last().copied(), observer.earlier];
        let ran_out = heard.iter().flatten().any(|heard| ends.contains(heard));
        if !history.verdicts.is_empty() || observer.leaving || ran_out {
            return Ok(());
        }
        self.not_yet(
            JUSTIFIED_DEATH,
            observer,
            format_args!("{does}, but no node has held it Dead"),
        )
    }

    #[cold]
    pub(super) fn no(
        &self,
        rule: &'static str,
        observer: &NodeView,
        what: Arguments<'_>,
    ) -> Allowed {
        Err(Box::new(Enabled::no(rule, self.sentence(observer, what))))
    }

    #[cold]
    pub(super) fn not_yet(
        &self,
        rule: &'static str,
        observer: &NodeView,
        what: Arguments<'_>,
    ) -> Allowed {
        Err(Box::new(Enabled::not_yet(rule, self.sentence(observer, what))))
    }

    fn sentence(&self, observer: &NodeView, what: Arguments<'_>) -> String {
        format!("node {:?} {what}", self.identity(observer.member))
    }
}

impl NodeView {
    /// The record that precedes `dead`, and for how long it has held that, if it does.
    pub(crate) fn suspicion(
        &self,
        member: Member,
        dead: Record,
        now: Time,
    ) -> (Record, Option<Time>) {
        let suspect = Record::new(State::Suspect, dead.incarnation);
        (suspect, (self.record(member) == Some(suspect)).then(|| now - self.since[&member]))
    }
}

/// Says how much of a suspicion came before a verdict.
pub(super) fn after(suspect: Record, lasted: Option<Time>) -> String {
    lasted.map_or(format!("without holding it {suspect}"), |lasted| {
        format!("after suspecting it for {lasted}")
    })
}
