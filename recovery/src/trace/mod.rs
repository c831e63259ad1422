//! Validates the records of a run.

mod blame;
mod delivery;
mod order;
mod rules;
mod scenario;
mod script;
mod store;

use stepwell_core::logs::{Format, LineId, RecordError};
use stepwell_core::validate::{Finality, Judgement, Problem, Recording, Trace, replay};

use self::order::Ordered;
use self::script::RecoveryScript;
use self::store::Store;
use crate::{FORMAT, Record};

/// The `RDP_TRACE` records of one run. Hand it to
/// [`Validation::run`](stepwell_core::validate::Validation::run).
#[derive(Default)]
pub struct RecoveryTrace {
    store: Store,
}

impl Trace for RecoveryTrace {
    fn format(&self) -> Format {
        FORMAT
    }

    fn read(&mut self, record: &str, place: LineId) -> Result<(), RecordError> {
        self.store.add(&Record::parse(record)?, place)
    }

    fn judge(&mut self, expected: Option<usize>, recording: &mut Recording) -> Judgement {
        let (locations, config) = rules::config(&mut self.store);
        let run = Ordered::new(&mut self.store, locations);
        let mut script = RecoveryScript::new(&run);
        let mut cluster = script.cluster();
        let replayed = replay(&mut script, &mut cluster, recording);
        let mismatch = || {
            let stop = replayed.stops.first().filter(|stop| !stop.is_waiting())?;
            Some(blame::mismatch(&run, &script, &cluster, stop))
        };

        let rules = [rules::sequence, rules::start, rules::commit_order, rules::retry];
        let broken = config.into_iter().chain(rules.iter().filter_map(|rule| rule(&run)));
        let scenario = scenario::check(&run, expected);
        let mut problem = first(broken.chain(scenario.clone().filter(is_invalid)));
        if problem.is_none() && !replayed.stops.is_empty() {
            problem = delivery::check(&run);
        }
        let problem = match problem.or(scenario) {
            Some(problem) if is_invalid(&problem) => Some(problem),
            Some(problem) => Some(blame::with_mismatch(problem, mismatch())),
            // A write may be logged after the records that follow it.
            None => (mismatch().or_else(|| replayed.problem(&script)))
                .map(|problem| Problem { finality: Finality::Provisional, ..problem }),
        };

        let mut judgement = Judgement {
            actions: replayed.actions - script.started,
            observations: replayed.observations,
            participants: run.participants().count(),
            problem,
            ..Judgement::default()
        };
        if judgement.problem.is_none() {
            scenario::summarize(&run, &cluster, script.openers(), expected, &mut judgement);
        }
        judgement
    }
}

fn is_invalid(problem: &Problem) -> bool {
    problem.finality == Finality::Final
}

/// The first invalid problem, or else the first.
fn first(problems: impl Iterator<Item = Problem>) -> Option<Problem> {
    problems.min_by_key(|problem| problem.finality)
}
