//! Lets a node end its step with a cause of its own.

use std::cell::Cell;

/// Why a node cannot go on. The simulator tells it from any other panic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Abort {
    /// The node has crashed, and that fails a rule which the protocol declares.
    Failed {
        /// The rule.
        rule: &'static str,
        /// What it did, as the rest of a sentence that begins with "node 2".
        message: String,
    },
    /// The node asked for something that is not simulated, so the run proves nothing. This
    /// completes "seed 1 hit".
    Unsupported(&'static str),
}

thread_local!(static RAISED: Cell<Option<Abort>> = const { Cell::new(None) });

impl Abort {
    /// Ends the step, by a panic. None of its effects take place.
    pub fn raise(self) -> ! {
        let text = format!("{self:?}");
        RAISED.set(Some(self));
        panic!("{text}")
    }

    /// The cause of the panic that was just caught, if it had one.
    pub(super) fn take() -> Option<Self> {
        RAISED.take()
    }
}
