//! The event loop: takes the next action from the queue or the plan, and steps the model.

mod aiming;
mod clients;
mod connections;
mod faults;
mod limits;
mod network;
mod queue;
mod schedule;
mod stepping;

use std::borrow::Cow;
use std::ops::ControlFlow::{self, Break, Continue};
use std::rc::Rc;
use std::sync::atomic::Ordering;

use crate::Networked;
use crate::check::PANIC;
use crate::clients::Workload;
use crate::definition::ModelHooks;
use crate::fault::{Fault, FaultEffect};
use crate::panics::{self, Panic};
use crate::run::{Runner, Watch, Watched};
use crate::sim::engine::aiming::Armed;
use crate::sim::engine::clients::CalmClients;
use crate::sim::engine::connections::Connections;
use crate::sim::engine::network::Links;
use crate::sim::engine::queue::{Queue, Slot};
use crate::sim::engine::schedule::Planned;
use crate::sim::observer::{Observer, Origin};
use crate::sim::outcome::MAX_TIME;
use crate::sim::{Abort, Ending, FaultKind, HYGIENE, Limit, Outcome, Plan, RunConfig, World};
use crate::{Input, NodeId, Ratio, Time, TimerId};

type Flow = ControlFlow<Ending>;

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
    /// A packet that a fault took on its way.
    Lost,
    /// A timer that fires once has a period of [`Time::MAX`].
    Timer {
        id: TimerId,
        period: Time,
    },
}

/// What the engine keeps for an address.
#[derive(Default)]
struct NodeRuntime {
    started: bool,
    /// The number of timers set so far, and how many of them belong to earlier lives.
    timers: u64,
    stale_timers: u64,
    /// One bit for each timer, set if it was cancelled.
    cancelled: Vec<u64>,
    /// How many pauses are in force, and the inputs that wait for the last to end.
    pauses: u32,
    backlog: Vec<Slot>,
    /// Its phase, while an aimed fault watches that.
    phase: Cow<'static, str>,
}

impl NodeRuntime {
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

pub(super) struct Engine<'a, 'o, M: Networked> {
    plan: &'a Plan,
    config: RunConfig<'a>,
    observers: &'a mut [&'o mut dyn Observer<M>],
    runner: Runner<'a, M>,
    links: Links,
    queue: Queue<Pending<M::Action>>,
    processes: Vec<NodeRuntime>,
    schedule: Vec<(Time, Planned)>,
    /// The aimed faults that wait, and their injections, whose indexes follow the plan's.
    armed: Vec<Armed<'a>>,
    injected: Vec<Rc<Fault>>,
    /// The state of ordered links.
    connections: Option<Connections>,
    workload: Option<&'a Workload>,
    calm_clients: CalmClients,
    /// Whether any clock drifts.
    drifts: bool,
    round: Time,
    next_poll: Time,
    /// The time of the next poll or event of the schedule.
    horizon: Time,
    watch: Watch,
    /// The step at which to look again for a run that has got out of hand.
    next_inspection: usize,
    /// The time of the last such look, and the step of the first at that time.
    same_time_since: (Time, usize),
    /// Polls and disabled actions, which take time although they are not steps.
    idle: usize,
    /// The most inputs that a pause has held for one node.
    longest_backlog: usize,
    /// The length of the queue at which to count what is in it.
    queue_mark: usize,
    fired: [u64; FaultKind::ALL.len()],
    outcome: Outcome,
}

impl<'a, 'o, M: Networked> Engine<'a, 'o, M> {
    pub(super) fn new(
        hooks: &'a ModelHooks<M>,
        plan: &'a Plan,
        config: RunConfig<'a>,
        observers: &'a mut [&'o mut dyn Observer<M>],
    ) -> Self
    where
        M: 'static,
    {
        let protocol = config.protocol;
        let purpose = config.purpose.unwrap_or(Watched::Seed(plan.seed));
        let watch = Watch::new(purpose);
        let mut world = World { is_attempt: config.is_attempt, ..World::new(plan.nodes) };
        world.network.max_latency = plan.latency.max;
        for fault in &plan.faults {
            if let FaultEffect::Drift(speed) = fault.effect {
                fault.nodes.iter().for_each(|&node| world.speeds[node] = speed);
            }
        }
        let drifts = world.speeds.iter().any(|&speed| speed != Ratio::ONE);
        let checkers = if matches!(purpose, Watched::Trial) { &[] } else { &hooks.checkers[..] };
        let findings = protocol.properties.findings(config.excluded);
        // The checkers are built from a model that has no bug.
        let mut runner = Runner::new(hooks.model(plan.setup(), None), checkers, findings, world);
        if config.bug.is_some() {
            runner.model = hooks.model(plan.setup(), config.bug);
        }
        let round = plan.round(protocol);
        Self {
            plan,
            config,
            observers,
            runner,
            links: Links::new(plan.seed, plan.nodes, plan.latency, &plan.faults),
            queue: Queue::with_capacity(4 * plan.nodes),
            processes: (0..plan.nodes).map(|_| NodeRuntime::default()).collect(),
            schedule: schedule::schedule(plan),
            armed: vec![],
            injected: vec![],
            connections: protocol.ordered_links.then(|| Connections::new(plan.nodes)),
            workload: protocol.workload.as_ref(),
            calm_clients: CalmClients::default(),
            drifts,
            round,
            next_poll: round,
            horizon: Time::ZERO,
            watch,
            next_inspection: 0,
            same_time_since: (Time::ZERO, 0),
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
            flow =
                panics::catch(|| self.advance()).unwrap_or_else(|panic| self.handle_panic(panic));
        };
        self.observers
            .iter_mut()
            .for_each(|observer| observer.finished(&self.runner.model, &self.runner.world));
        self.runner.findings.exercise(HYGIENE);
        if ending == Ending::Interrupted {
            self.outcome.packets_in_flight = self.packets_in_flight();
        }
        let violations = self.runner.findings.violations.into_iter();
        let (expected, violations) =
            violations.partition(|violation| self.config.expects(violation));
        Outcome {
            ending,
            expected,
            steps: self.runner.steps,
            time: self.runner.world.now,
            digest: self.outcome.digest.seal(self.plan.seed),
            faults: FaultKind::ALL
                .iter()
                .copied()
                .map(|kind| (kind, self.fired[kind as usize] + self.links.hits[kind as usize]))
                .filter(|&(_, n)| n > 0)
                .collect(),
            exercised: self.runner.findings.exercised.totals(),
            counters: self.runner.findings.counters.totals(),
            warnings: self.runner.findings.warnings,
            violations,
            ..self.outcome
        }
    }

    /// Runs to the end. The plan's events go before the queue's actions of the same time.
    fn advance(&mut self) -> Flow {
        loop {
            let planned = self.schedule.last().map_or(Time::MAX, |&(at, _)| at);
            self.horizon = planned.min(self.next_poll);
            self.drain(None)?;
            self.runner.world.now = self.horizon;
            match self.schedule.pop_if(|&mut (at, _)| at == self.horizon) {
                Some((_, planned)) => self.carry_out(planned)?,
                None => self.poll()?,
            }
        }
    }

    fn poll(&mut self) -> Flow {
        self.watch.beat(None);
        self.next_poll += self.round;
        let liveness = self.runner.poll();
        self.stop_if_violated()?;
        if self.runner.world.now > self.runner.world.late_packets_until {
            self.calm_round(liveness)?;
        }
        if self.runner.world.now >= MAX_TIME {
            return Break(Ending::Limit(Limit::Time));
        }
        self.idle += 1;
        if self.idle >= self.config.max_steps {
            return Break(Ending::Limit(Limit::Steps(self.config.max_steps)));
        }
        self.check_interrupt()
    }

    fn check_interrupt(&self) -> Flow {
        let set = self.config.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed));
        if set && self.runner.steps >= self.config.grace_steps {
            Break(Ending::Interrupted)
        } else {
            Continue(())
        }
    }

    fn finish(&mut self) -> Flow {
        self.runner.finish();
        self.stop_if_violated()?;
        let undecided = self.runner.findings.undecided.map(Limit::Undecided);
        Break(undecided.map_or(Ending::Finished, Ending::Limit))
    }

    /// Says whether a new violation ends the run.
    #[inline]
    fn stop_if_violated(&mut self) -> Flow {
        if self.runner.has_new_violations() { self.report_violations() } else { Continue(()) }
    }

    #[cold]
    fn report_violations(&mut self) -> Flow {
        let mut flow = Continue(());
        for violation in self.runner.new_violations() {
            self.observers.iter_mut().for_each(|observer| observer.violated(violation));
            if self.config.until.is_reached_by(violation) && !self.config.expects(violation) {
                flow = Break(Ending::Violated);
            }
        }
        flow
    }

    /// Fails `hygiene` in a way that the run cannot go on from.
    fn abort(&mut self, rule: &str, nodes: &[NodeId], message: String) -> Flow {
        self.runner.findings.fail(rule, nodes, || message);
        self.stop_if_violated()?;
        Break(Ending::Violated)
    }

    /// A node that panics has crashed, so a run that keeps going can go on without it.
    fn handle_panic(&mut self, panic: Panic) -> Flow {
        let node = self.watch.node();
        let blame = self.runner.blame(format_args!("node {node}"), &panic);
        if !std::mem::take(&mut self.runner.in_model) {
            return self.abort(PANIC, &[], blame);
        }
        let (rule, message) = match panic.abort.map(|abort| *abort) {
            Some(Abort::Unsupported(what)) => {
                return Break(Ending::Limit(Limit::Unsupported(what)));
            }
            Some(Abort::Failed { rule, message }) => (rule, format!("node {node} {message}")),
            None => (PANIC, blame),
        };
        self.runner.findings.fail(rule, &[node], || message);
        self.stop_if_violated()?;
        self.runner.world.disturbed_at = Some(self.runner.world.now);
        let crash = self.store(node, Input::Crash);
        panics::catch(|| self.drain(Some(crash))).unwrap_or(Break(Ending::Violated))
    }
}
