//! The property `guest`: the ways in which a program can fail, whatever its workload.

use stepwell_core::Model;
use stepwell_core::sim::{Abort, Checker, Findings, Property, Step};

const NAME: &str = "guest";
pub(crate) const TRAP: &str = "guest/trap";
pub(crate) const EXIT: &str = "guest/exit";
pub(crate) const LOOP: &str = "guest/endless-loop";
pub(crate) const MEMORY: &str = "guest/memory";
pub(crate) const OUTPUT: &str = "guest/output";
pub(crate) const MESSAGE: &str = "guest/message";
pub(crate) const INIT: &str = "guest/init";
pub(crate) const RECORD: &str = "guest/record";

pub(crate) const GUEST: Property = Property::always(NAME)
    .rules(&[TRAP, EXIT, LOOP, MEMORY, OUTPUT, MESSAGE, INIT, RECORD])
    .unexercised("no node took a step");

/// A rule that a guest broke, and what it did, as the rest of a sentence about the node.
#[derive(Debug, thiserror::Error)]
#[error("{what}")]
pub(crate) struct Failure {
    pub(crate) rule: &'static str,
    pub(crate) what: String,
}

impl Failure {
    pub(crate) fn new(rule: &'static str, what: impl Into<String>) -> Self {
        Self { rule, what: what.into() }
    }

    /// Aborts the step, as a crash of the node.
    pub(crate) fn raise(self) -> ! {
        Abort::Failed { rule: self.rule, message: self.what }.raise()
    }
}

/// Counts the steps that a guest got through. One that fails aborts its step, which no checker sees.
#[derive(Clone)]
pub(crate) struct Survived;

impl<M: Model> Checker<M> for Survived {
    fn step(&mut self, _: &Step<'_, M>, findings: &mut Findings) {
        findings.exercise(NAME);
    }
}
