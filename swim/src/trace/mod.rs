//! `SWIM_TRACE` records: what writes them, and what validates them.
//!
//! A node logs each change of its view. [`SwimTrace`] replays those changes through the
//! [`Specification`](crate::spec::Specification) that also judges simulated runs.

mod blame;
mod causes;
mod lanes;
mod logger;
mod record;
mod script;
mod store;
mod summary;
mod torn;
mod writer;

use stepwell_core::logs::{Format, Highlight, LineId, RecordError};
use stepwell_core::text::count;
use stepwell_core::validate::{Judgement, Problem, Recording, Trace, replay};

use self::blame::{EVERY_LOG, Refused};
use self::lanes::Lanes;
pub(crate) use self::logger::Logger;
pub use self::record::FORMAT;
use self::script::SwimScript;
pub use self::store::MAX_IDENTITIES;
use self::store::Store;
pub use self::writer::Writer;

/// The `SWIM_TRACE` records of one run. Hand it to
/// [`Validation::run`](stepwell_core::validate::Validation::run).
#[derive(Default)]
pub struct SwimTrace {
    store: Store,
}

impl Trace for SwimTrace {
    fn format(&self) -> Format {
        FORMAT
    }

    fn read(&mut self, record: &str, place: LineId) -> Result<(), RecordError> {
        self.store.read(record, place)
    }

    fn judge(&mut self, expected: Option<usize>, recording: &mut Recording) -> Judgement {
        self.store.sort();
        let run = Lanes::new(&self.store);
        let (mut script, mut spec) = SwimScript::new(&run);
        let replayed = replay(&mut script, &mut spec, recording);
        let refused: Vec<_> =
            replayed.stops.iter().filter_map(|stop| Refused::new(&run, stop)).collect();

        // What one node's own records rule out stands, whatever is missing.
        let broken = replayed.stops.first().filter(|stop| !stop.is_waiting());
        let broken = broken.and_then(|_| Some(refused.first()?.problem(&script)));
        // With every node accounted for, an identity that never started was made up.
        let counted = expected == Some(run.lanes.len());
        let stranger = refused.iter().filter(|_| !counted).find_map(Refused::stranger);
        let problems = run.problems.iter().cloned().chain(broken).chain(miscount(&run, expected));
        let problems = problems.chain(stranger).chain(unlogged_peer(&run));
        let problem = problems.min_by_key(|problem| problem.finality);
        Judgement {
            actions: replayed.actions,
            observations: replayed.observations,
            participants: run.lanes.len(),
            summary: summary::summary(&run, &script.tally),
            warnings: summary::warnings(&run, &script.tally),
            problem: problem.or_else(|| blame::waiting(&refused, &script)),
        }
    }
}

/// Refuses the logs of no node, or of another number than the user expects.
fn miscount(run: &Lanes<'_>, expected: Option<usize>) -> Option<Problem> {
    if let (Some(&torn), []) = (run.store.torn.keys().next(), &*run.lanes) {
        let problem = Problem::incomplete("record", "the logs hold no whole record");
        return Some(problem.cite(torn, Highlight::Record, "a record must be all on one line"));
    }
    let expected = expected.filter(|&expected| expected != run.lanes.len())?;
    let found = count(run.lanes.len(), "node");
    let message = format!("the logs have {found}, and --participants is {expected}");
    Some(match run.lanes.get(expected) {
        Some(lane) => {
            Problem::invalid("scenario", message).cite(lane.first, "node", "one node too many")
        }
        None => Problem::incomplete("scenario", message),
    })
}

fn unlogged_peer(run: &Lanes<'_>) -> Option<Problem> {
    let mut names = (0..).zip(&run.store.nodes.known);
    let (_, (name, place)) = names.find(|&(id, _)| run.node(id).is_none())?;
    let problem = Problem::incomplete("scenario", format!("no log has the records of node {name}"));
    Some(problem.cite(*place, "peer", "it sent a packet").note(EVERY_LOG))
}
