//! Draws whose answers are given, so that a search can try each in turn.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// What one step of a node asked of its host.
#[derive(Debug, Default)]
pub(crate) struct Asked {
    /// The answer to each draw, in order. Any further draw gets 0.
    answers: Vec<u64>,
    /// How many answers each draw could have had.
    pub(crate) bounds: Vec<u64>,
    /// The first thing that the node did which no search can cover, such as "reads the clock".
    pub(crate) uncovered: Option<&'static str>,
}

/// Stands in for a node's random stream. Its clones share one [`Asked`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Choices(Arc<Mutex<Asked>>);

impl Choices {
    fn asked(&self) -> MutexGuard<'_, Asked> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Is called before a step.
    pub(crate) fn give(&self, answers: &[u64]) {
        *self.asked() = Asked { answers: answers.to_vec(), ..Asked::default() };
    }

    /// Is called after it.
    pub(crate) fn take(&self) -> Asked {
        std::mem::take(&mut self.asked())
    }

    #[cold]
    pub(crate) fn below(&self, bound: u64) -> u64 {
        if bound <= 1 {
            return 0;
        }
        let mut asked = self.asked();
        let answer = asked.answers.get(asked.bounds.len()).copied();
        asked.bounds.push(bound);
        answer.unwrap_or(0).min(bound - 1)
    }

    #[cold]
    pub(crate) fn uncovered(&self, what: &'static str) {
        self.asked().uncovered.get_or_insert(what);
    }
}
