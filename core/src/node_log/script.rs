//! Parses and orders the records of the standard format.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Logged, NodeLog, Record, Start, VERSION, fields};
use crate::fault::FaultKind;
use crate::logs::{LineId, MAX_NODES, RecordError, parse};
use crate::node::Process;
use crate::protocol::{Setup, Simulation};
use crate::rng::stream;
use crate::run::{RecordedStep, StepKind};
use crate::text::list;
use crate::trace::{
    Blocked, Citation, Comparison, InFlight, Problem, Script, Trace, Turn, check_sequence,
};
use crate::{
    Action, Cluster, Effects, Input, Model, Networked, Node, NodeId, Rng, State, Time, TimerRequest,
};

type Entry<N> = (Record<<N as Node>::Message>, LineId);
type Outputs<N> = Effects<<N as Node>::Message, <N as Node>::Timer, <N as Node>::Event>;

/// The records of a run, by node.
pub(super) struct NodeTrace<'a, N: Node> {
    log: NodeLog<N>,
    simulation: &'a Simulation<Cluster<N>>,
    nodes: Vec<Vec<Entry<N>>>,
    /// The first start record that was read, with which all others must agree.
    first: Option<(Start, N::Settings)>,
}

impl<'a, N: Node> NodeTrace<'a, N> {
    pub(super) fn new(log: NodeLog<N>, simulation: &'a Simulation<Cluster<N>>) -> Self {
        Self { log, simulation, nodes: vec![], first: None }
    }

    fn read_start(&mut self, node: NodeId, start: &Start) -> Result<(), RecordError> {
        let wrong = |why: String| RecordError::field("input", why);
        if start.format != VERSION {
            let why =
                format!("this log has format {}, and this Stepwell reads {VERSION}", start.format);
            return Err(RecordError::Limit(why));
        }
        if start.nodes > MAX_NODES {
            return Err(RecordError::too_many(MAX_NODES, "nodes"));
        }
        if node >= start.nodes {
            return Err(wrong(format!("there is no node {node} among {}", start.nodes)));
        }
        let settings = N::Settings::deserialize(&start.settings);
        let settings = settings.map_err(|error| wrong(format!("`settings`: {error}")))?;
        (self.simulation.validate)(&settings, start.nodes).map_err(|bad| wrong(bad.message))?;
        let (first, ..) = self.first.get_or_insert_with(|| (start.clone(), settings));
        match (first.nodes, &first.settings) == (start.nodes, &start.settings) {
            true => Ok(()),
            false => Err(wrong("`nodes` or `settings` differ from those of another start".into())),
        }
    }
}

impl<N: Node<Message: Serialize + DeserializeOwned>> Trace for NodeTrace<'_, N> {
    type Model = Cluster<N>;

    fn read(&mut self, text: &str, line: LineId) -> Result<(), RecordError> {
        let record: Record<N::Message> = parse(text)?;
        if record.node >= MAX_NODES {
            return Err(RecordError::too_many(MAX_NODES, "nodes"));
        }
        match (&record.input, record.sequence) {
            (Logged::Start(start), 0) => self.read_start(record.node, start)?,
            (Logged::Start(_), _) | (_, 0) => {
                let why = "a life's record 0, and no other, is its start";
                return Err(RecordError::field("sequence", why));
            }
            _ => {}
        }
        self.nodes.resize_with(self.nodes.len().max(record.node + 1), Vec::new);
        self.nodes[record.node].push((record, line));
        Ok(())
    }

    fn order(&mut self) -> impl Script<Model = Cluster<N>> {
        let size = self.first.as_ref().map_or(0, |(start, ..)| start.nodes);
        self.nodes.resize_with(self.nodes.len().max(size), Vec::new);
        for entries in &mut self.nodes {
            entries.sort_by_key(|(record, line)| (record.life, record.sequence, *line));
        }
        NodeScript::new(self)
    }
}

struct NodeScript<'a, N: Node> {
    trace: &'a NodeTrace<'a, N>,
    /// Each node's records up to the first gap. One that is marked stands for the crash after it.
    turns: Vec<Vec<(&'a Entry<N>, bool)>>,
    problems: Vec<Problem>,
    common_clock: bool,
    /// Messages are told apart by their JSON.
    in_flight: InFlight<String>,
    /// The timers that each node has set, each with the time when it is first due.
    timers: Vec<Vec<(Time, TimerRequest<N::Timer>)>>,
}

fn json(message: &impl Serialize) -> String {
    // By way of a value, whose keys are sorted.
    serde_json::to_value(message).unwrap_or_default().to_string()
}

impl<'a, N: Node<Message: Serialize>> NodeScript<'a, N> {
    fn new(trace: &'a NodeTrace<'a, N>) -> Self {
        let (mut all, mut problems) = (vec![], vec![]);
        let mut common_clock = true;
        for (node, entries) in trace.nodes.iter().enumerate() {
            let (mut turns, mut whole): (Vec<(&Entry<N>, bool)>, _) = (vec![], true);
            for life in entries.chunk_by(|one, next| one.0.life == next.0.life) {
                let sequences = life.iter().map(|(record, line)| (record.sequence, *line));
                problems.extend(check_sequence(&node.to_string(), sequences));
                common_clock &= !matches!(&life[0].0.input, Logged::Start(it) if !it.common_clock);
                // A killed node logs nothing, and may have died right after its last record.
                let killed = turns.last().filter(|(last, _)| whole && last.0.state.is_some());
                turns.extend(killed.map(|&(last, _)| (last, true)));
                for (index, entry) in life.iter().enumerate() {
                    whole &= entry.0.sequence == index as u64;
                    turns.extend(whole.then_some((entry, false)));
                }
            }
            all.push(turns);
        }
        let timers = all.iter().map(|_| vec![]).collect();
        Self { trace, turns: all, problems, common_clock, in_flight: InFlight::default(), timers }
    }

    /// A turn's record, unless it is a crash that no record tells of.
    fn record(&self, turn: Turn) -> Option<&'a Record<N::Message>> {
        let ((record, _), crash) = self.turns[turn.node][turn.index];
        (!crash).then_some(record)
    }

    /// The action of a turn, unless it is a timer, which only the model's own timers can give.
    fn action(&self, turn: Turn) -> Result<Action<N::Message, N::Timer>, &'a str> {
        let input = match self.record(turn).map(|record| &record.input) {
            Some(Logged::Timer(timer)) => return Err(timer),
            Some(Logged::Start(start)) => Input::Start { new_identity: start.new_identity },
            Some(Logged::Receive { from, message }) => {
                Input::Receive { from: *from, message: message.clone() }
            }
            Some(Logged::Crash) | None => Input::Crash,
            Some(Logged::Leave) => Input::Leave,
            Some(Logged::Pause) => Input::Pause,
            Some(Logged::Resume) => Input::Resume,
        };
        Ok(Action { node: turn.node, now: self.clock(turn), input })
    }

    fn clock(&self, turn: Turn) -> Time {
        let ((record, _), _) = self.turns[turn.node][turn.index];
        Time::micros(record.clock_us.unwrap_or(record.time_us))
    }

    /// Takes the first of the node's timers that has this name.
    fn fire(&mut self, turn: Turn, name: &str) -> Result<N::Timer, String> {
        let (now, timers) = (self.clock(turn), &mut self.timers[turn.node]);
        let named = (0..timers.len()).filter(|&at| format!("{:?}", timers[at].1.timer) == name);
        let first = named.min_by_key(|&at| timers[at].0);
        let at = first.ok_or(format!("timer {name} fires, but it is not set"))?;
        let (due, request) = &mut timers[at];
        if now < *due {
            return Err(format!("timer {name} fires {} early", *due - now));
        }
        if !request.repeats {
            return Ok(timers.remove(at).1.timer);
        }
        *due += request.delay;
        Ok(request.timer.clone())
    }

    /// Gives the model what the node had when it started: its disk, its counts and its draws.
    fn boot(
        &mut self,
        record: &Record<N::Message>,
        start: &Start,
        model: &mut Cluster<N>,
        comparison: &mut Comparison,
    ) {
        let (old, process) = model.slot(record.node);
        match (&start.stored, self.trace.log.disk) {
            _ if !start.restart => *old = None,
            (Some(stored), Some((_, load))) => match load(stored) {
                Ok(node) => *old = Some(node),
                Err(error) => comparison.fail("record", format!("`stored`: {error}")),
            },
            (Some(_), None) => comparison.fail("record", "this protocol cannot read `stored`"),
            (None, _) if old.is_none() => {
                comparison.wait("start", "it restarts from an earlier life")
            }
            (None, _) => {}
        }
        let rng = Rng::new(start.seed, stream::node(record.node)).seek(start.drawn);
        let (life, generation, timers) = (record.life, start.generation, process.timers);
        *process = Process { life, generation, timers, ..Process::new(rng) };
        self.timers[record.node].clear();
    }
}

impl<N: Node<Message: Serialize>> Script for NodeScript<'_, N> {
    type Model = Cluster<N>;

    fn names(&self) -> Vec<String> {
        (0..self.turns.len()).map(|node| node.to_string()).collect()
    }

    fn participants(&self) -> Vec<(NodeId, Citation)> {
        let firsts = self.trace.nodes.iter().filter_map(|entries| entries.first());
        firsts
            .map(|(record, line)| (record.node, Citation::new(*line, "node", "one node too many")))
            .collect()
    }

    fn model(&self) -> Cluster<N> {
        match &self.trace.first {
            Some((start, settings)) => (self.trace.simulation.model)(Setup {
                settings,
                nodes: start.nodes,
                seed: start.seed,
            }),
            None => Cluster::new(N::Settings::default(), 0, 0),
        }
    }

    fn turns(&self, node: NodeId) -> usize {
        self.turns[node].len()
    }

    fn lines(&self, turn: Turn) -> Vec<LineId> {
        vec![self.turns[turn.node][turn.index].0.1]
    }

    fn time(&self, turn: Turn) -> Option<Time> {
        let ((record, _), _) = self.turns[turn.node][turn.index];
        self.common_clock.then_some(Time::micros(record.time_us))
    }

    fn before(
        &mut self,
        turn: Turn,
        model: &mut Cluster<N>,
        comparison: &mut Comparison,
    ) -> Option<Action<N::Message, N::Timer>> {
        match self.record(turn).map(|record| (record, &record.input)) {
            None => comparison.uncounted(),
            Some((record, Logged::Start(start))) => self.boot(record, start, model, comparison),
            Some((_, Logged::Receive { from, message })) => {
                let repeats = self.trace.simulation.faults.contains(&FaultKind::Duplicate);
                if !self.in_flight.receive(*from, turn.node, json(message), repeats) {
                    comparison.wait("delivery", "no such message is on its way");
                }
            }
            Some(_) => {}
        }
        let action = self.action(turn).or_else(|name| {
            let input = Input::Timer(self.fire(turn, name)?);
            Ok(Action { node: turn.node, now: self.clock(turn), input })
        });
        action.map_err(|why: String| comparison.fail("timer", why)).ok()
    }

    fn after(
        &mut self,
        turn: Turn,
        model: &Cluster<N>,
        effects: &Outputs<N>,
        comparison: &mut Comparison,
    ) -> Option<NodeId> {
        let record = self.record(turn)?;
        comparison.observed(1);
        let expected = model.observe(turn.node).map(|node| fields(node.describe()));
        let (expected, recorded) = (expected.as_ref(), record.state.as_ref());
        let show = |state: Option<&BTreeMap<String, String>>| {
            let agreed =
                |name| expected.and_then(|it| it.get(name)) == recorded.and_then(|it| it.get(name));
            let differing = state
                .into_iter()
                .flatten()
                .filter(|(name, _)| expected == recorded || !agreed(*name));
            let words = list(differing.map(|(name, value)| format!("{name} {value}")));
            if state.is_none() {
                "down".to_owned()
            } else if words.is_empty() {
                "nothing".to_owned()
            } else {
                words
            }
        };
        comparison.field_with("state", expected, recorded, show);
        let [sends, logged] = [&effects.sends, &record.sends].map(json);
        comparison.field_with("sends", sends, logged, |json| json);

        let (now, timers) = (self.clock(turn), &mut self.timers[turn.node]);
        timers.extend(effects.timers.iter().map(|request| (now + request.delay, request.clone())));
        timers.retain(|(_, request)| !effects.cancelled.contains(&request.id));
        for (to, message) in &effects.sends {
            self.in_flight.send(turn.node, *to, json(message));
        }
        (!effects.sends.is_empty()).then_some(turn.node)
    }

    fn waits_for(&self, turn: Turn) -> Option<NodeId> {
        if let Logged::Receive { from, .. } = self.record(turn)?.input { Some(from) } else { None }
    }

    fn describe(&self, turn: Turn, effects: Option<&Outputs<N>>) -> RecordedStep {
        match self.action(turn) {
            Ok(action) => RecordedStep::of::<Cluster<N>>(&action, effects),
            Err(name) => {
                let step = RecordedStep {
                    kind: StepKind::Timer,
                    text: name.to_owned(),
                    ..Default::default()
                };
                step.with_effects::<Cluster<N>>(effects)
            }
        }
    }

    fn state(&self, model: &Cluster<N>, node: NodeId, _: Option<Turn>) -> State {
        model.describe(node)
    }

    fn diagnose(
        &self,
        _: &Cluster<N>,
        _: Option<usize>,
        miscount: Option<Problem>,
        blocked: &[Blocked],
    ) -> Option<Problem> {
        let blocked = blocked.first().map(|first| first.problem.clone());
        Problem::gravest(self.problems.iter().cloned().chain(miscount).chain(blocked))
    }

    fn warnings(&self, _: &Cluster<N>) -> Vec<String> {
        let absent = (0..self.turns.len()).filter(|&node| self.trace.nodes[node].is_empty());
        absent.map(|node| format!("no log has a record of node {node}")).collect()
    }
}
