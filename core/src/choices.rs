//! Draws whose answers are given, so that a search can try each in turn.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::rng::{mix, scale};

/// What one step of a node asked of its host.
#[derive(Debug, Default)]
pub(crate) struct Draws {
    /// The answer to each draw, in order.
    pub(crate) answers: Vec<u64>,
    /// How many answers each draw could have had.
    pub(crate) bounds: Vec<u64>,
    /// The first thing that the node did which no search can cover, such as "reads the clock".
    pub(crate) uncovered: Option<&'static str>,
    given: Answers,
}

/// How the draws of one step are answered.
#[derive(Clone, Debug)]
pub(crate) enum Answers {
    /// With these in order, and then with 0.
    Listed(Vec<u64>),
    /// At random, from this seed.
    Random(u64),
}

impl Default for Answers {
    fn default() -> Self {
        Self::Listed(vec![])
    }
}

/// Stands in for a node's random stream. Its clones share one [`Draws`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Choices(Arc<Mutex<Draws>>);

impl Choices {
    fn asked(&self) -> MutexGuard<'_, Draws> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Is called before a step.
    pub(crate) fn give(&self, given: Answers) {
        *self.asked() = Draws { given, ..Draws::default() };
    }

    /// Is called after it.
    pub(crate) fn take(&self) -> Draws {
        std::mem::take(&mut self.asked())
    }

    #[cold]
    pub(crate) fn below(&self, bound: u64) -> u64 {
        if bound <= 1 {
            return 0;
        }
        let mut asked = self.asked();
        let at = asked.bounds.len();
        let answer = match &asked.given {
            Answers::Listed(answers) => answers.get(at).map_or(0, |&it| it.min(bound - 1)),
            Answers::Random(seed) => scale(mix(seed.wrapping_add(at as u64)), bound),
        };
        asked.answers.push(answer);
        asked.bounds.push(bound);
        answer
    }

    #[cold]
    pub(crate) fn unsupported(&self, what: &'static str) {
        self.asked().uncovered.get_or_insert(what);
    }
}
