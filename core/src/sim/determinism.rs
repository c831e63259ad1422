//! Runs a plan twice, and shows where the two runs part.

use std::fmt::Write;
use std::hash::Hasher;

use rustc_hash::FxHasher;

use crate::check::DETERMINISM;
use crate::run::{MAX_RECORDED_STEPS, RecordedStep, Run, Violation};
use crate::sim::observer::Observer;
use crate::sim::run_config::quietly;
use crate::sim::simulator::AnyObserver;
use crate::sim::{Ending, Outcome, Plan, RunConfig, Step};
use crate::text::printable;
use crate::{Networked, NodeId};

/// How many of a sweep's first seeds are compared with all that their nodes say.
const IN_FULL: u64 = 5;
/// After the first of them, only this much is compared, since a large cluster says far more.
const MAX_TEXT: usize = 4 << 20;
/// One later seed in so many is compared by its digest, which costs no more than the second run.
const EVERY: u64 = 200;
/// How many more pairs of runs may be spent on quoting a difference.
const QUOTE_ATTEMPTS: usize = 8;

const CAUSES: &str = "The usual causes are a HashMap's order, rand's thread generator, Instant::now \
    and a static.\nThe crate stepwell-hermetic removes the first three: add \
    `.isolate(stepwell_hermetic::each_run)`.";

/// What the nodes said in each step of a run. [`Outcome::digest`] covers only how much they said.
pub(crate) struct Transcript {
    /// The most steps and bytes that it hashes.
    limits: (usize, usize),
    bytes: usize,
    /// The number and the hash of each.
    hashes: Vec<(usize, u64)>,
    /// The first steps in the nodes' own labels and as `Debug` has them, if they are to be quoted.
    lines: Option<Vec<[String; 2]>>,
    text: String,
}

impl Transcript {
    fn new(limits: (usize, usize)) -> Self {
        Self { limits, bytes: 0, hashes: vec![], lines: None, text: String::new() }
    }

    /// One whose cost is bounded.
    pub(crate) fn bounded() -> Self {
        Self::new((MAX_RECORDED_STEPS, usize::MAX))
    }

    /// One of every step, which can quote a difference that never comes again.
    pub(crate) fn whole() -> Self {
        Self { lines: Some(vec![]), ..Self::new((usize::MAX, usize::MAX)) }
    }

    /// The one for a sweep's seed at this place in its range, if that seed runs twice.
    pub(crate) fn sample(place: u64) -> Option<Self> {
        match place {
            0 => Some(Self::bounded()),
            1..IN_FULL => Some(Self::new((MAX_RECORDED_STEPS, MAX_TEXT))),
            _ => place.is_multiple_of(EVERY).then(|| Self::new((0, 0))),
        }
    }

    fn push(
        &mut self,
        number: usize,
        place: (u64, NodeId),
        line: impl FnOnce(&str) -> [String; 2],
    ) {
        let mut hasher = FxHasher::default();
        hasher.write_u64(place.0);
        hasher.write_usize(place.1);
        hasher.write(self.text.as_bytes());
        self.hashes.push((number, hasher.finish()));
        if let Some(lines) = self.lines.as_mut().filter(|lines| lines.len() < MAX_RECORDED_STEPS) {
            lines.push(line(&self.text));
        }
        self.bytes += self.text.len();
        self.text.clear();
    }

    /// The index of the first entry that differs, and the number of its step from 1.
    fn first_difference(&self, other: &Self) -> Option<(usize, usize)> {
        let entries = self.hashes.len().max(other.hashes.len());
        let at = (0..entries).find(|&at| self.hashes.get(at) != other.hashes.get(at))?;
        Some((at, self.hashes.get(at).or(other.hashes.get(at))?.0 + 1))
    }

    /// The first step that differs, in both runs.
    fn quote(&self, other: &Self) -> Option<String> {
        let (at, step) = self.first_difference(other)?;
        let end = ["the end of the run"; 2].map(str::to_owned);
        let [first, second] = [self, other].map(|run| match at < run.hashes.len() {
            true => run.lines.as_ref()?.get(at),
            false => Some(&end),
        });
        // A label may leave out what differs.
        let (first, second) = first?.iter().zip(second?).find(|(one, other)| one != other)?;
        Some(format!("two runs of this seed differ at step {step}\n{}", marked(first, second)))
    }
}

impl<M: Networked> Observer<M> for Transcript {
    fn stepped(&mut self, &Step { number, action, effects, world, .. }: &Step<'_, M>) {
        if self.hashes.len() >= self.limits.0 || self.bytes >= self.limits.1 {
            return;
        }
        // The input needs no place here: an earlier step sent or set it.
        for (to, message) in &effects.sends {
            let _ = write!(self.text, "; send to {to}: {message:?}");
        }
        for request in &effects.timers {
            let _ = write!(self.text, "; set {:?} in {}", request.timer, request.delay);
        }
        for timer in &effects.cancelled {
            let _ = write!(self.text, "; cancel timer {}", timer.0);
        }
        for event in &effects.events {
            let _ = write!(self.text, "; {event:?}");
        }
        for reply in &effects.replies {
            let _ = write!(self.text, "; {}", reply.text());
        }
        self.push(number, (world.now().as_micros(), action.node), |text| {
            let step = RecordedStep::of::<M>(action, Some(effects));
            let name = |node: NodeId| node.to_string();
            [step.line(name), step.action(name) + text]
                .map(|line| format!("at {}, node {}: {line}", world.now(), action.node))
        });
    }

    fn violated(&mut self, Violation { rule, step, .. }: &Violation) {
        // Not its message, which may list things in any order.
        let _ = write!(self.text, "{rule} fails");
        self.push(step.unwrap_or_default(), (0, 0), |text| [text; 2].map(str::to_owned));
    }
}

impl RunConfig<'_> {
    /// Whether the user leaves the check of determinism out.
    pub(crate) fn excludes_determinism(&self) -> bool {
        self.excluded.contains(&DETERMINISM) || self.protocol.properties.is_excluded(DETERMINISM)
    }

    /// Runs a plan twice. Returns the first outcome, and how the second run differs, if it does.
    pub(crate) fn twice(&self, plan: &Plan) -> (Outcome, Option<String>) {
        let mut first = Transcript::bounded();
        let outcome = self.run_with(plan, Some(AnyObserver::Transcript(&mut first)));
        let difference = self.rerun_and_compare(plan, (&outcome, &first));
        (outcome, difference)
    }

    /// Runs a plan that has run once, and says how the second run differs, if it does.
    pub(crate) fn rerun_and_compare(
        &self,
        plan: &Plan,
        (outcome, first): (&Outcome, &Transcript),
    ) -> Option<String> {
        if outcome.ending == Ending::Interrupted {
            return None;
        }
        let run = |mut transcript: Transcript| {
            let outcome = quietly(true, || {
                self.run_with(plan, Some(AnyObserver::Transcript(&mut transcript)))
            });
            (outcome.ending != Ending::Interrupted).then_some((outcome, transcript))
        };
        let lines = first.lines.as_ref().map(|_| vec![]);
        let (again, second) = run(Transcript { lines, ..Transcript::new(first.limits) })?;
        let first_difference = first.first_difference(&second);
        let ends = |run: &Outcome| (run.ending, run.steps, run.digest);
        if first_difference.is_none() && ends(outcome) == ends(&again) {
            return None;
        }
        let quote_anew = |_| run(Transcript::whole())?.1.quote(&run(Transcript::whole())?.1);
        let quoted = first.quote(&second).or_else(|| (0..QUOTE_ATTEMPTS).find_map(quote_anew));
        Some(explained(&quoted.unwrap_or_else(|| match first_difference {
            Some((_, step)) => format!("two runs of this seed differ at step {step}"),
            None => {
                format!(
                    "two runs of this seed differ, in {} and {} steps",
                    outcome.steps, again.steps
                )
            }
        })))
    }

    /// Adds the difference between two runs to the outcome of the first.
    pub(crate) fn fail_determinism(&self, outcome: &mut Outcome, difference: String) {
        let violation = Violation::new(DETERMINISM, difference);
        match self.expects(&violation) {
            true => outcome.expected.push(violation),
            false => outcome.violations.push(violation),
        }
    }
}

/// Whether a run that was recorded for a failure of `rule` has it, as one that does not repeat may not.
pub(crate) fn recurred(run: &Run, rule: &str) -> bool {
    run.violations.iter().any(|violation| violation.rule == rule)
}

/// The message for a failure that did not come again.
pub(crate) fn unrepeated(rule: &str) -> String {
    explained(&format!("{rule} failed in one run of this seed, and not at that time in the next"))
}

/// The message of a failure of determinism.
fn explained(difference: &str) -> String {
    format!("{difference}\n{CAUSES}")
}

/// Two lines, cut down to their start and their difference, which is underlined.
fn marked(first: &str, second: &str) -> String {
    const CONTEXT: usize = 50;
    let [first, second] = [first, second].map(|line| Vec::from_iter(printable(line).chars()));
    let same = |(one, other): &(&char, &char)| one == other;
    let start = first.iter().zip(&second).take_while(same).count();
    let tails = first[start..].iter().rev().zip(second[start..].iter().rev());
    let length = first.len().max(second.len()) - start - tails.take_while(same).count();
    let head = match start > 2 * CONTEXT {
        true => [&first[..CONTEXT], &['…'], &first[start - CONTEXT..start]].concat(),
        false => first[..start].to_vec(),
    };
    let [first, second] = [first, second].map(|line| {
        let more = (line.len() > start + CONTEXT).then_some(&'…');
        String::from_iter(head.iter().chain(line[start..].iter().take(CONTEXT)).chain(more))
    });
    let mark = " ".repeat(head.len()) + &"^".repeat(length.clamp(1, CONTEXT));
    format!("  first:  {first}\n  second: {second}\n          {mark}")
}

#[cfg(test)]
mod tests {
    use super::marked;

    #[test]
    fn the_difference_is_underlined_however_far_into_the_line() {
        assert_eq!(
            marked("é 12 z", "é 345 z"),
            "  first:  é 12 z\n  second: é 345 z\n            ^^^"
        );
        let [first, second] = ["a", "b"].map(|odd| format!("{0}{odd}{0}", "-".repeat(999)));
        let text = marked(&first, &second);
        let column = |line: &str| line.chars().position(|c| "ab^".contains(c));
        assert_eq!(Vec::from_iter(text.lines().map(column)), [Some(111); 3]);
    }
}
