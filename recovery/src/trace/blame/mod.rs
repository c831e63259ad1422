//! Finds the records that most likely caused a broken rule.
//!
//! The record where a rule breaks is often sound. A CCF log says most things more than once, so
//! the suspect is the record that disagrees with the others about how CCF writes its logs:
//!
//! - a node's records stand in one file, nearly in order of sequence;
//! - its versions rise with its sequences, but for threads racing to log;
//! - the sends of a retry are logged together, and all its gossip has one txid;
//! - a retry's `pre_version` is that of the last change of phase;
//! - new gossip takes a new version, and repeated gossip reports the one that it read.
//!
//! None of these is a rule, and none changes a verdict. They only order the citations.

mod delivery;
mod mismatch;
mod numbering;
mod retries;

pub(super) use delivery::undelivered;
pub(super) use mismatch::{mismatch, with_mismatch};
pub(super) use numbering::{duplicate_write, sequence};
pub(super) use retries::{mixed_pre_versions, short, unknown_version};
use stepwell_core::trace::{Citation, Problem};

/// Puts `suspects` before the records that `problem` cites.
fn suspect(mut problem: Problem, suspects: impl IntoIterator<Item = Citation>) -> Problem {
    problem.citations.splice(..0, suspects);
    problem
}
