//! The event loop: takes the next action from the queue or the plan, and steps the model.

pub(super) mod digest;
pub(super) mod execution;
mod faults;
mod limits;
pub(super) mod network;
pub(super) mod panics;
mod queue;
mod script;
mod stepping;
pub(super) mod world;

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::Ordering;

use crate::sim::engine::execution::{Ending, Execution, Limit, MAX_TIME, Outcome, Until};
use crate::sim::engine::network::SimNetwork;
use crate::sim::engine::queue::{Queue, Slot};
use crate::sim::engine::script::Cue;
use crate::sim::observer::{Observer, Origin};
use crate::sim::{Checker, FaultKind, Findings, HYGIENE, Liveness, Plan, Protocol, Status, World};
use crate::{Input, Model, NodeId, Ratio, Time, TimerId};

type Flow = ControlFlow<Ending>;

const NOBODY: NodeId = NodeId::MAX;

/// An action that waits in the queue.
#[derive(Clone)]
struct Pending<A> {
    action: A,
    source: Source,
}

#[derive(Clone, Copy)]
enum Source {
    Plan,
    Packet(Origin),
    /// A timer that fires once has a period of [`Time::MAX`].
    Timer {
        id: TimerId,
        period: Time,
    },
}

/// What the engine keeps for an address.
#[derive(Default)]
struct Process {
    started: bool,
    /// The number of timers set so far, and how many of them belong to earlier lives.
    timers: u64,
    stale_timers: u64,
    /// One bit for each timer, set if it was cancelled.
    cancelled: Vec<u64>,
    /// How many pauses are in force, and the inputs that wait for the last to end.
    pauses: u32,
    backlog: Vec<Slot>,
}

impl Process {
    #[inline]
    fn cancel(&mut self, TimerId(id): TimerId) {
        if id < self.timers {
            let word = (id / 64) as usize;
            if self.cancelled.len() <= word {
                self.cancelled.resize(word + 8, 0);
            }
            self.cancelled[word] |= 1 << (id % 64);
        }
    }

    #[inline]
    fn dropped(&self, TimerId(id): TimerId) -> bool {
        let word = self.cancelled.get((id / 64) as usize);
        id < self.stale_timers || word.is_some_and(|word| word >> (id % 64) & 1 == 1)
    }
}

pub(super) struct Engine<'a, 'o, P: Protocol> {
    plan: &'a Plan<P::Settings>,
    execution: Execution<'a>,
    observers: &'a mut [&'o mut dyn Observer<P::Model>],
    model: P::Model,
    checker: P::Checker,
    effects: <P::Model as Model>::Effects,
    world: World,
    findings: Findings,
    queue: Queue<Pending<<P::Model as Model>::Action>>,
    processes: Vec<Process>,
    cues: Vec<(Time, Cue)>,
    round: Time,
    next_poll: Time,
    /// The node whose code is running, to blame for a panic.
    acting: NodeId,
    /// How many violations have been stamped with their time.
    stamped: usize,
    /// The step at which to look again for a run that has got out of hand.
    next_inspection: u32,
    /// The time of the last such look, and the step of the first at that time.
    instant: (Time, u32),
    /// Polls and disabled actions, which take time although they are not steps.
    idle: u64,
    /// The most inputs that a pause has held for one node.
    longest_backlog: usize,
    /// The length of the queue at which to count what is in it.
    queue_mark: usize,
    fired: [u64; FaultKind::ALL.len()],
    outcome: Outcome,
}

impl<'a, 'o, P: Protocol> Engine<'a, 'o, P> {
    pub(super) fn new(
        protocol: &P,
        plan: &'a Plan<P::Settings>,
        execution: Execution<'a>,
        observers: &'a mut [&'o mut dyn Observer<P::Model>],
    ) -> Self {
        let mut speeds = vec![Ratio::ONE; plan.nodes];
        for fault in plan.faults.iter().filter(|fault| fault.kind == FaultKind::Drift) {
            fault.nodes.iter().for_each(|&node| speeds[node] = fault.rate.unwrap_or(Ratio::ONE));
        }
        let world = World {
            now: Time::ZERO,
            calm_since: None,
            stragglers_until: Time::MAX,
            disturbed_at: None,
            status: vec![Status::Down; plan.nodes],
            speeds,
            network: SimNetwork::new(plan.seed, plan.nodes, plan.latency, &plan.faults),
        };
        let round = protocol.round(&plan.settings).max(Time::micros(1));
        Self {
            plan,
            execution,
            observers,
            model: protocol.model(plan.setup(), execution.bug),
            checker: protocol.checker(plan.setup()),
            effects: Default::default(),
            world,
            findings: Findings::default(),
            queue: Queue::with_capacity(4 * plan.nodes),
            processes: (0..plan.nodes).map(|_| Process::default()).collect(),
            cues: script::cues(plan),
            round,
            next_poll: round,
            acting: NOBODY,
            stamped: 0,
            next_inspection: 0,
            instant: (Time::ZERO, 0),
            idle: 0,
            longest_backlog: 0,
            queue_mark: 1 << 16,
            fired: Default::default(),
            outcome: Outcome::default(),
        }
    }

    pub(super) fn run(mut self) -> Outcome {
        let mut flow = Continue(());
        let ending = loop {
            if let Break(ending) = flow {
                break ending;
            }
            flow = panics::catch(|| self.advance()).unwrap_or_else(|panic| self.survive(&panic));
        };
        self.observers.iter_mut().for_each(|observer| observer.finished(&self.model, &self.world));
        self.findings.exercise(HYGIENE);
        Outcome {
            ending,
            time: self.world.now,
            digest: self.outcome.digest.seal(self.plan.seed),
            faults: FaultKind::ALL.into_iter().zip(self.fired).filter(|&(_, n)| n > 0).collect(),
            exercised: self.findings.exercised.totals(),
            counters: self.findings.counters.totals(),
            violations: self.findings.violations,
            ..self.outcome
        }
    }

    /// Runs to the end. The plan's cues go before the queue's actions of the same time.
    fn advance(&mut self) -> Flow {
        loop {
            let cue = self.cues.last().map_or(Time::MAX, |&(at, _)| at);
            let limit = cue.min(self.next_poll);
            self.drain(None, limit)?;
            self.world.now = limit;
            match self.cues.pop_if(|&mut (at, _)| at == limit) {
                Some((_, cue)) => self.obey(cue)?,
                None => self.poll()?,
            }
        }
    }

    fn poll(&mut self) -> Flow {
        self.next_poll += self.round;
        let liveness = self.checker.poll(&self.model, &self.world, &mut self.findings);
        self.judge()?;
        if self.world.now > self.world.stragglers_until && liveness == Liveness::Settled {
            return self.finish();
        }
        if self.world.now >= MAX_TIME {
            return Break(Ending::Limit(Limit::Time));
        }
        self.idle += 1;
        if self.idle >= self.max_steps().into() {
            return Break(Ending::Limit(Limit::Steps(self.max_steps())));
        }
        self.heed_interrupt()
    }

    fn heed_interrupt(&self) -> Flow {
        let set = self.execution.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed));
        if set { Break(Ending::Interrupted) } else { Continue(()) }
    }

    fn finish(&mut self) -> Flow {
        self.checker.finish(&self.model, &self.world, &mut self.findings);
        self.judge()?;
        Break(Ending::Finished)
    }

    /// Stamps any new violations, and says whether one ends the run.
    #[inline]
    fn judge(&mut self) -> Flow {
        if self.stamped == self.findings.violations.len() { Continue(()) } else { self.stamp() }
    }

    #[cold]
    fn stamp(&mut self) -> Flow {
        for violation in &mut self.findings.violations[self.stamped..] {
            violation.time = Some(self.world.now);
            violation.step = (self.outcome.steps as usize).checked_sub(1);
            self.observers.iter_mut().for_each(|observer| observer.violated(violation));
        }
        self.stamped = self.findings.violations.len();
        match self.execution.until {
            Until::Violation => Break(Ending::Violated),
            Until::Property(name) if self.findings.has_failed(name) => Break(Ending::Violated),
            Until::Property(_) | Until::End => Continue(()),
        }
    }

    /// Fails `hygiene` in a way that the run cannot go on from.
    fn abort(&mut self, nodes: &[NodeId], message: String) -> Flow {
        self.findings.fail(HYGIENE, nodes, || message);
        self.judge()?;
        Break(Ending::Violated)
    }

    /// A node that panics has crashed, so a run that keeps going can go on without it.
    fn survive(&mut self, panic: &str) -> Flow {
        let node = std::mem::replace(&mut self.acting, NOBODY);
        if node == NOBODY {
            return self.abort(&[], format!("a checker panicked: {panic}"));
        }
        self.findings.fail(HYGIENE, &[node], || format!("node {node} panicked: {panic}"));
        self.judge()?;
        self.world.disturbed_at = Some(self.world.now);
        panics::catch(|| self.inject(node, Input::Crash)).unwrap_or(Break(Ending::Violated))
    }
}
