//! The histories of clients' requests and answers, which are part of a state.
//!
//! Each is judged once, by the checker of linearizability that every driver runs.

use super::interner::Interner;
use super::{Explorable, Scope, checkers};
use crate::check::Step;
use crate::clients::LINEARIZABILITY;
use crate::panics;
use crate::{Action, Call, Effects, Error, Input, Reply, Time};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Event {
    Request(Call),
    Reply(Reply),
}

impl Event {
    fn id(&self) -> u64 {
        match self {
            Self::Request(Call { id, .. }) | Self::Reply(Reply { id, .. }) => *id,
        }
    }

    fn is_reply(&self) -> bool {
        matches!(self, Self::Reply(_))
    }
}

/// What the checker makes of a history.
#[derive(Default)]
pub(super) struct HistoryVerdict {
    pub(super) failed: Vec<String>,
    pub(super) exercised: bool,
}

/// History 0 is the empty one.
pub(super) struct Histories {
    events: Interner<Event>,
    histories: Interner<Vec<u32>>,
    pub(super) verdicts: Vec<HistoryVerdict>,
    /// A guess at the memory that they take.
    pub(super) bytes: usize,
}

impl Histories {
    pub(super) fn new() -> Self {
        let mut histories = Interner::default();
        histories.intern(vec![]);
        Self {
            events: Interner::default(),
            histories,
            verdicts: vec![HistoryVerdict::default()],
            bytes: 0,
        }
    }

    /// The history that some events make of another, and how many requests it has.
    pub(super) fn extend<N: Explorable>(
        &mut self,
        scope: &Scope<N>,
        history: u32,
        events: Vec<Event>,
    ) -> Result<(u32, u8), Error> {
        let mut history = self.histories[history].clone();
        for event in events {
            let last = history.iter().map(|&it| &self.events[it]).rfind(|it| it.id() == event.id());
            // Only the first answer counts.
            if !(event.is_reply() && last.is_some_and(Event::is_reply)) {
                history.push(self.events.intern(event));
            }
        }
        // The order of answers with no request between them says nothing.
        let answers = history.iter().rposition(|&it| !self.events[it].is_reply());
        history[answers.map_or(0, |request| request + 1)..].sort_unstable();

        let made = history.iter().filter(|&&it| !self.events[it].is_reply()).count() as u8;
        if self.histories.find(&history).is_none() {
            self.bytes += 128 + size_of_val(&history[..]);
            self.verdicts.push(self.judge(scope, &history)?);
        }
        Ok((self.histories.intern(history), made))
    }

    fn judge<N: Explorable>(
        &self,
        scope: &Scope<N>,
        history: &[u32],
    ) -> Result<HistoryVerdict, Error> {
        let (model, world) = (&scope.cluster(), &checkers::world(scope.nodes));
        let mut findings = checkers::findings(scope);
        let all = scope.hooks.checkers.iter();
        let mut own = all.filter(|(names, _)| *names == [LINEARIZABILITY]);
        // Unchecked clients have none.
        let Some((_, new)) = own.next() else { return Ok(HistoryVerdict::default()) };
        let mut checker = new(model);
        let check = || {
            for (number, &event) in history.iter().enumerate() {
                // The checker looks only at requests and replies, so any other input will do.
                let (mut input, mut effects) = (Input::Resume, Effects::default());
                match self.events[event].clone() {
                    Event::Request(call) => input = Input::Request(call.into()),
                    Event::Reply(reply) => effects.replies.push(reply),
                }
                let (action, effects) = (&Action { node: 0, now: Time::ZERO, input }, &effects);
                checker.step(&Step { number, action, effects, model, world }, &mut findings);
            }
            checker.finish(model, world, &mut findings);
        };
        let refuse = |why: &str| scope.protocol.cannot_explore(why);
        panics::catch(check).map_err(|panic| refuse(&format!("a checker panicked: {panic}")))?;
        if findings.undecided.is_some() {
            return Err(refuse("a history is too hard to decide, so ask for fewer operations"));
        }
        Ok(HistoryVerdict {
            exercised: !findings.exercised.totals().is_empty(),
            failed: findings.violations.into_iter().map(|it| it.rule).collect(),
        })
    }
}
