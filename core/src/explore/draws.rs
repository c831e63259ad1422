//! Tries every answer to the random draws of a node's step, or of a workload.

use super::Explorable;
use super::interner::Interner;
use super::transition::Transition;
use super::transitions::Transitions;
use crate::choices::{Answers, Choices, Draws};
use crate::clients::Workload;
use crate::panics;
use crate::rng::mix;
use crate::{Call, Error, Rng};

/// A draw with more answers than this is *wide*. If it only sets a delay, it may be sampled.
const NARROW: u64 = 1_024;
/// The most combinations of answers that one step may have.
pub(super) const MAX_COMBINATIONS: u64 = 1 << 16;

/// The next combination of answers, in which only the narrow draws and those of a `wide` bound vary.
pub(super) fn next_answers(asked: &Draws, wide: &[u64]) -> Option<Answers> {
    let has_more = |(answer, bound): (&u64, &u64)| {
        answer + 1 < *bound && (*bound <= NARROW || wide.contains(bound))
    };
    let at = asked.answers.iter().zip(&asked.bounds).rposition(has_more)?;
    let mut answers = asked.answers[..=at].to_vec();
    answers[at] += 1;
    Some(Answers::Listed(answers))
}

/// Every request that the workload can draw for each of the first few operations.
pub(super) fn every_call(workload: &Workload, operations: u8) -> Result<Vec<Call>, String> {
    let (choices, mut rng, mut calls) = (Choices::default(), Rng::new(0, 0), Interner::default());
    rng.answer_from(choices.clone());
    for id in 1..=u64::from(operations) {
        let (mut next, mut tried) = (Some(Answers::default()), 0);
        while let Some(answers) = next {
            choices.give(answers);
            let request = panics::catch(|| (workload.draw)(&mut rng, id))
                .map_err(|panic| format!("its workload panicked: {panic}"))?;
            calls.intern(Call::new(id, request));
            let asked = choices.take();
            tried += 1;
            if asked.uncovered.is_some() || tried > NARROW {
                return Err(format!(
                    "its workload can draw a request in over {NARROW} ways; choose among a few, \
                     and take a value to write from the request's number"
                ));
            }
            next = next_answers(&asked, &asked.bounds);
        }
    }
    Ok(calls.iter().cloned().collect())
}

/// What a search has done about wide draws so far.
#[derive(Default)]
pub(super) struct WideDraws {
    /// How many answers it has tried of draws that seemed only to set a delay.
    tried: u64,
    /// Whether it has only sampled such a draw.
    pub(super) sampled: bool,
}

impl<N: Explorable> Transitions<'_, N> {
    /// Samples each wide draw of a step. One that does more than set a delay is added to `wide`, so
    /// that all its answers are tried, or is refused. So are the others, while that is cheap.
    pub(super) fn sample_wide_draws(
        &mut self,
        base: &mut Transition<N>,
        asked: &Draws,
        wide: &mut Vec<u64>,
    ) -> Result<(), Error> {
        for (at, &bound) in asked.bounds.iter().enumerate() {
            if bound <= NARROW || wide.contains(&bound) {
                continue;
            }
            let between = [1, 2, 3, 4].map(|salt| mix(salt << 32 | self.all.len() as u64) % bound);
            let (mut sets_delay, mut does_more) = (false, false);
            for answer in [1, bound / 2, bound - 1].into_iter().chain(between) {
                let mut answers = asked.answers.clone();
                answers[at] = answer;
                let (other, again) =
                    self.run_known(base.from, base.cause, Answers::Listed(answers))?;
                sets_delay |= other.delays().ne(base.delays());
                does_more |=
                    again.bounds.len() != asked.bounds.len() || !other.has_outcome_of(base);
                let last = other.step.filter(|_| answer == bound - 1);
                base.other_delays.extend(last.map(|(_, effects)| effects));
            }
            if does_more || !sets_delay {
                if bound > MAX_COMBINATIONS {
                    let what = format!(
                        "draws one of {bound} values for something other than a timer's delay, and \
                         a search tries at most {MAX_COMBINATIONS}"
                    );
                    return Err(self.cannot_explore_step(base.from, base.cause, &what));
                }
                wide.push(bound);
            } else if asked.bounds.len() == 1 && bound <= MAX_COMBINATIONS - self.wide_draws.tried {
                self.wide_draws.tried += bound;
                wide.push(bound);
            } else {
                self.wide_draws.sampled = true;
            }
        }
        Ok(())
    }
}
