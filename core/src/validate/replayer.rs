//! Steps a model through the actions that its nodes logged.

use std::borrow::Borrow;
use std::mem::take;

use super::Validated;
use super::explain::{explain, miscount};
use super::recording::Recording;
use crate::check::{Checkers, Findings, PANIC, Properties, Violation, World};
use crate::logs::{LineId, RecordError};
use crate::panics;
use crate::report::Frequency;
use crate::report::coverage;
use crate::report::kinds::KindCounter;
use crate::run::{Driver, Runner, Watch, Watched};
use crate::trace::{Attempt, Comparison, Obstacle, Problem, Script, Trace, Turn, interleave};
use crate::{Enabled, Model, NodeId, Reason, Time};

const NO_TIME: &str = "the logs declare no common clock";
const NO_FAULTS: &str = "logs do not say which faults were in force";

/// A [`Replayer`] with its types erased.
pub(crate) trait Validator {
    fn read(&mut self, record: &str, line: LineId) -> Result<(), RecordError>;

    /// Replays the records so far. `participants` is how many nodes the user expects.
    fn replay(&mut self, participants: Option<usize>, recording: &mut Recording) -> Validated;
}

/// The records of a run, and the properties that judge them.
pub(crate) struct Replayer<T, C> {
    trace: T,
    properties: Properties,
    checkers: C,
}

impl<T, C> Replayer<T, C> {
    pub(crate) fn new(trace: T, properties: Properties, checkers: C) -> Self {
        Self { trace, properties, checkers }
    }
}

impl<T: Trace, C: Borrow<Checkers<T::Model>>> Validator for Replayer<T, C> {
    fn read(&mut self, record: &str, line: LineId) -> Result<(), RecordError> {
        self.trace.read(record, line)
    }

    fn replay(&mut self, expected: Option<usize>, recording: &mut Recording) -> Validated {
        let (script, properties) = (self.trace.order(), &self.properties);
        let findings = properties.findings(&[]);
        let mut replay = Replay::new(script, self.checkers.borrow(), findings, recording);
        let obstacles = replay.run();
        let Replay { script, runner, order, actions, observations, kinds, .. } = replay;

        let participants = script.participants();
        let miscount = expected.and_then(|expected| miscount(&script, &participants, expected));
        let blocked = explain(&script, obstacles, &order);
        let found = miscount.iter().chain(blocked.first().map(|first| &first.problem));
        let found = Problem::most_severe(found.cloned());
        let problem = script.diagnose(&runner.model, expected, miscount, &blocked).or(found);
        let problem = problem.or_else(|| runner.unconfirmed.map(unconfirmed));
        let too_hard = |name| Problem::incomplete(name, format!("{name} is too hard to decide"));
        let problem = problem.or_else(|| runner.findings.undecided.map(too_hard));

        let mut coverages = coverage::declared(properties);
        for (name, times) in runner.findings.exercised.totals() {
            coverage::entry(&mut coverages, name).exercised = Frequency { seeds: 1, times };
        }
        for (name, reason) in runner.findings.not_judged {
            coverage::entry(&mut coverages, name).not_judged = Some(reason.to_owned());
        }
        // Only a valid run is reported property by property.
        coverage::conclude(&mut coverages, |_| false, |_| false);
        let valid = problem.is_none();
        Validated {
            actions,
            observations,
            participants: participants.len(),
            properties: coverages,
            coverage: Some(kinds.finish()),
            summary: if valid { script.summary(&runner.model, expected) } else { vec![] },
            warnings: script.warnings(&runner.model),
            problem,
            ..Validated::default()
        }
    }
}

/// A checker failed in the very call in which it asked for what logs lack. Its answer may not depend
/// on that, as when only its message has the time, so the logs cannot pass.
fn unconfirmed((violation, reason): (Violation, &str)) -> Problem {
    let Violation { rule, message, .. } = violation;
    Problem::incomplete(
        &rule,
        format!("{rule} seems to fail, but cannot be judged, since {reason}"),
    )
    .note(format!("its checker said: {message}"))
    .note("a checker that reads the time or the faults in every step is simply not judged")
}

struct Replay<'a, S: Script> {
    script: S,
    runner: Runner<'a, S::Model>,
    recording: &'a mut Recording,
    comparison: Comparison,
    /// The node of each step, by which a step's number leads to its turn.
    order: Vec<u16>,
    actions: u64,
    observations: u64,
    kinds: KindCounter,
    /// The turn being tried, to blame for a panic.
    current: Turn,
    failed: Vec<(Turn, Obstacle)>,
    /// Why each node last had to wait.
    waits: Vec<Option<Reason>>,
}

/// Compares a step with its record, and moves the common clock.
struct Compare<'a, S> {
    script: &'a mut S,
    turn: Turn,
    comparison: &'a mut Comparison,
    time: Option<Time>,
    released: Option<NodeId>,
}

impl<S: Script> Driver<S::Model> for Compare<'_, S> {
    #[inline]
    fn after_step(
        &mut self,
        _: &<S::Model as Model>::Action,
        effects: &<S::Model as Model>::Effects,
        model: &S::Model,
        world: &mut World,
    ) {
        world.now = self.time.unwrap_or_default();
        self.released = self.script.after(self.turn, model, effects, self.comparison);
    }
}

impl<'a, S: Script> Replay<'a, S> {
    fn new(
        script: S,
        checkers: &'a Checkers<S::Model>,
        findings: Findings,
        recording: &'a mut Recording,
    ) -> Self {
        let nodes = recording.begin(script.names());
        let world = World { no_faults: Some(NO_FAULTS), ..World::new(nodes) };
        let model = script.model();
        let phase = |node| panics::catch(|| script.state(&model, node, None).phase);
        Self {
            kinds: KindCounter::new((0..nodes).map(|node| phase(node).unwrap_or_default())),
            runner: Runner::new(model, checkers, findings, world),
            script,
            recording,
            comparison: Comparison::default(),
            order: vec![],
            actions: 0,
            observations: 0,
            current: Turn { node: 0, index: 0 },
            failed: vec![],
            waits: vec![None; nodes],
        }
    }

    /// Returns the turns that nodes did not get past, the likeliest cause first. A node that fails
    /// stops, and the others go on without it, so each failure is one that no other caused.
    fn run(&mut self) -> Vec<(Turn, Obstacle)> {
        let turns = Vec::from_iter((0..self.waits.len()).map(|node| self.script.turns(node)));
        let times = |(node, &turns): (NodeId, &usize)| {
            (0..turns).map(|index| self.script.time(Turn { node, index })).collect()
        };
        let times: Option<Vec<Vec<Time>>> = turns.iter().enumerate().map(times).collect();
        let common_clock = times.is_some() && self.script.has_common_clock();
        self.runner.world.no_time = (!common_clock).then_some(NO_TIME);

        let replay = || {
            let mut watch = Watch::new(Watched::Logs);
            let waiting = interleave(&turns, times.as_deref(), |turn| {
                watch.beat(Some(turn.node));
                self.attempt(turn)
            });
            watch.beat(None);
            if waiting.is_empty() && self.failed.is_empty() {
                self.finish();
            }
            waiting
        };
        let waiting = panics::catch(replay).unwrap_or_else(|panic| {
            let reason =
                Reason { rule: PANIC, message: self.runner.blame("the model", &panic).into() };
            self.failed.push((self.current, Obstacle::Disabled(reason)));
            vec![]
        });
        self.recording.end(&self.script, &self.runner.model, self.runner.steps, &waiting);
        let wait = |turn: Turn| Some((turn, Obstacle::Waiting(self.waits[turn.node].take()?)));
        let mut obstacles = take(&mut self.failed);
        obstacles.extend(waiting.into_iter().filter_map(wait));
        // On a common clock, what follows a turn that waits was judged without that node.
        tiny_sort::stable::sort_by_key(&mut obstacles, |&(turn, _)| {
            self.script.time(turn).filter(|_| common_clock)
        });
        obstacles
    }

    #[inline]
    fn attempt(&mut self, turn: Turn) -> Attempt {
        let Self { script, runner, recording, comparison, .. } = self;
        let (number, time) =
            (runner.steps, runner.world.no_time.map_or_else(|| script.time(turn), |_| None));
        self.current = turn;
        while let Some(action) = script.implied(turn) {
            runner.step(&action, &mut ());
            // It has no line to cite, so it shares the number of the turn.
            runner.steps = number;
        }
        comparison.begin(recording.wants(number, script, &runner.model));
        let action = script.before(turn, &mut runner.model, comparison);
        if time.is_some_and(|time| time < runner.world.now) && comparison.passed() {
            let now = runner.world.now;
            let why = format!("this is timestamped before a step that it depends on, at {now}");
            comparison.enabled = Enabled::no("clock", why);
        }
        let mut driver = Compare { script, turn, comparison, time, released: None };
        if let Some(action) = action.filter(|_| driver.comparison.passed()) {
            let enabled = runner.step(&action, &mut driver);
            if !matches!(enabled, Enabled::Yes) {
                driver.comparison.enabled = enabled;
            }
        } else if driver.comparison.passed() {
            driver.comparison.fail("replay", "the record gives no action");
        }
        let (released, taken) = (driver.released, runner.steps > number);
        let mut obstacle = comparison.obstacle();
        if let Some(Obstacle::Waiting(reason)) = obstacle.take_if(|it| it.is_waiting() && !taken) {
            self.waits[turn.node] = Some(reason);
            return Attempt::Waits(script.waits_for(turn));
        }
        if runner.has_new_violations() {
            let violation = Obstacle::Violated(Box::new(runner.new_violations()[0].clone()));
            obstacle = obstacle.or(Some(violation));
        }
        // A turn that was refused has a place in the run too.
        runner.steps = number + 1;
        self.order.push(turn.node as u16);
        let effects = taken.then_some(&runner.effects);
        recording.step(script, &runner.model, turn, effects, obstacle.as_ref(), comparison);
        let Some(obstacle) = obstacle else {
            self.actions += u64::from(comparison.is_action);
            self.observations += comparison.observations;
            let (model, effects) = (&runner.model, &runner.effects);
            let words = || {
                (script.describe(turn, Some(effects)), script.state(model, turn.node, None).phase)
            };
            let key = script.kind_key(turn, model, effects);
            self.kinds.add(turn.node, key, || panics::catch(words).ok());
            return Attempt::Taken(released);
        };
        recording.fail_at(number);
        self.failed.push((turn, obstacle));
        Attempt::Failed
    }

    /// Lets the checkers see the end of a run that every node got through.
    fn finish(&mut self) {
        self.runner.poll();
        self.runner.finish();
        if let (Some(violation), false) =
            (self.runner.new_violations().first(), self.order.is_empty())
        {
            self.failed.push((self.current, Obstacle::Violated(Box::new(violation.clone()))));
        }
    }
}
