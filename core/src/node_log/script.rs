//! Turns the records of the standard format into actions, and compares them with the model.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::mem::discriminant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::clocks::{self, Timeline};
use super::json::Json;
use super::links::Links;
use super::lives::{self, NodeTurn};
use super::state::{self, LoggedState};
use super::timers::Timers;
use super::trace::NodeTrace;
use super::{Logged, Record, Start};
use crate::definition::Setup;
use crate::fault::FaultKind;
use crate::logs::LineId;
use crate::node::Process;
use crate::report::kinds::kind_word;
use crate::rng::stream;
use crate::run::{RecordedStep, Sent, StepKind};
use crate::trace::{Blocked, Citation, Comparison, Finality, Obstacle, Problem, Script, Turn};
use crate::{
    Action, Cluster, Effects, Input, Model, Networked, Node, NodeId, Ratio, Rng, State, Time,
};

type Outputs<N> = Effects<<N as Node>::Message, <N as Node>::Timer, <N as Node>::Event>;

pub(super) struct NodeScript<'a, N: Node> {
    trace: &'a NodeTrace<'a, N>,
    turns: Vec<Vec<NodeTurn<'a, N::Message>>>,
    timeline: Timeline,
    problems: Vec<Problem>,
    links: Links,
    timers: Vec<Timers<N::Timer>>,
    /// The nodes whose logs have ended, each with the time by which it must have crashed.
    silent: BTreeSet<(Time, NodeId)>,
}

impl<'a, N: Node<Message: Serialize + DeserializeOwned> + 'static> NodeScript<'a, N> {
    pub(super) fn new(trace: &'a NodeTrace<'a, N>) -> Self {
        let mut problems = vec![];
        let nodes = trace.nodes.iter().enumerate();
        let turns = Vec::from_iter(nodes.map(|(node, it)| lives::turns(node, it, &mut problems)));
        let timeline = match trace.has_common_clock() {
            true => clocks::recorded(&turns),
            false => clocks::aligned(&turns, Links::new(trace.protocol)),
        };
        Self {
            trace,
            turns,
            timeline,
            problems,
            links: Links::new(trace.protocol),
            timers: trace.nodes.iter().map(|_| Timers::new()).collect(),
            silent: BTreeSet::new(),
        }
    }

    fn entry(&self, turn: Turn) -> &'a lives::Entry<N::Message> {
        self.turns[turn.node][turn.index].entry
    }

    fn record(&self, turn: Turn) -> Option<&'a Record<N::Message>> {
        self.turns[turn.node][turn.index].record()
    }

    /// The action of a turn, unless it is a timer, which only the model's own timers can give.
    fn action(&self, turn: Turn) -> Result<Action<N::Message, N::Timer>, &'a str> {
        let input = match self.record(turn).map(|record| &record.input) {
            Some(Logged::Timer(timer)) => return Err(timer),
            Some(Logged::Start(start)) => Input::Start { new_identity: start.new_identity },
            Some(Logged::Receive { from, message, .. }) => {
                Input::Receive { from: *from, message: message.clone() }
            }
            Some(Logged::Crash) | None => Input::Crash,
            Some(Logged::Leave) => Input::Leave,
            Some(Logged::Pause) => Input::Pause,
            Some(Logged::Resume) => Input::Resume,
            Some(Logged::Request(call)) => Input::Request(call.clone()),
            Some(&Logged::Disconnect { peer }) => Input::Disconnect { peer },
        };
        Ok(Action { node: turn.node, now: self.clock(turn), input })
    }

    fn clock(&self, turn: Turn) -> Time {
        self.entry(turn).0.clock()
    }

    /// The time of the first turn after which records are missing, or else [`Time::MAX`].
    fn first_gap(&self) -> Time {
        let has_gap = |&node: &NodeId| {
            let replayed = self.turns[node].iter().filter_map(NodeTurn::record).count();
            replayed < self.trace.nodes[node].len()
        };
        let end = |node: NodeId| self.timeline.times[node].last().copied().unwrap_or_default();
        (0..self.turns.len()).filter(has_gap).map(end).min().unwrap_or(Time::MAX)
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
        let disk = process.disk.take().filter(|_| start.restart);
        *process = Process { life, generation, timers, disk, ..Process::new(rng) };
        self.timers[record.node] = Timers::new();
    }
}

impl<N: Node<Message: Serialize + DeserializeOwned> + 'static> Script for NodeScript<'_, N> {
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
            Some((start, settings)) => {
                let setup =
                    Setup { settings: settings.get(), nodes: start.nodes, seed: start.seed };
                self.trace.protocol.hooks().model(setup, None)
            }
            None => Cluster::new(N::Settings::default(), 0, 0),
        }
    }

    fn turns(&self, node: NodeId) -> usize {
        self.turns[node].len()
    }

    fn lines(&self, turn: Turn) -> Vec<LineId> {
        vec![self.entry(turn).1]
    }

    fn time(&self, turn: Turn) -> Option<Time> {
        Some(self.timeline.times[turn.node][turn.index])
    }

    fn has_common_clock(&self) -> bool {
        self.trace.has_common_clock()
    }

    /// Crashes each node whose log ended, once its next timer is overdue or only that explains a
    /// disconnection.
    fn implied(&mut self, turn: Turn) -> Option<Action<N::Message, N::Timer>> {
        let now = self.timeline.times[turn.node][turn.index];
        let gone = match self.record(turn).map(|record| &record.input) {
            Some(Logged::Disconnect { peer }) if !self.trace.loses_packets() => {
                self.silent.iter().find(|(_, node)| node == peer)
            }
            _ => None,
        };
        let &(due, node) = gone.or(self.silent.first().filter(|&&(due, _)| due < now))?;
        self.silent.remove(&(due, node));
        Some(Action { node, now, input: Input::Crash })
    }

    fn before(
        &mut self,
        turn: Turn,
        model: &mut Cluster<N>,
        comparison: &mut Comparison,
    ) -> Option<Action<N::Message, N::Timer>> {
        if let Some(record) = self.record(turn) {
            if let Logged::Start(start) = &record.input {
                self.boot(record, start, model, comparison);
            }
            let time = |turn: Turn| self.timeline.times[turn.node][turn.index];
            let is_exact = self.trace.has_common_clock();
            let can_cause = |send, arrival| !is_exact || time(send) <= time(arrival);
            if let Err(why) = self.links.take(turn, &record.input, can_cause) {
                comparison.wait("delivery", why);
            }
        } else {
            comparison.uncounted();
        }
        let action = self.action(turn).or_else(|name| {
            let (node, now) = (turn.node, self.clock(turn));
            Ok(Action { node, now, input: Input::Timer(self.timers[node].fire(now, name)?) })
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
        let state = model.observe(turn.node).map(|node| LoggedState::of(node.describe()));
        state::compare([state.as_ref(), record.state.as_ref()], comparison);
        if !(effects.sends.is_empty() && record.sends.is_empty()) {
            let [sends, logged] = [&effects.sends, &record.sends].map(Json::of);
            comparison.field_with("sends", sends, logged, |json| json.text);
        }
        if !(effects.replies.is_empty() && record.replies.is_empty()) {
            let [replies, logged] = [&effects.replies, &record.replies].map(Json::of);
            comparison.field_with("replies", replies, logged, |json| json.text);
        }

        self.timers[turn.node].apply(record.clock(), effects);
        if turn.index + 1 == self.turns(turn.node) && !matches!(record.input, Logged::Pause) {
            // On clocks of their own, the others may only seem to go on for longer. Where nodes can
            // be paused, one that stays as it is must do no harm.
            let is_timed = self.has_common_clock() || !self.trace.admits(FaultKind::Pause);
            let due = self.timers[turn.node].next_due().filter(|_| is_timed);
            let wait = due.map_or(Time::MAX, |due| due - record.clock());
            self.silent.insert((self.timeline.times[turn.node][turn.index] + wait, turn.node));
        }
        for (to, message) in &effects.sends {
            self.links.send(turn, *to, Json::of(message));
        }
        (!effects.sends.is_empty()).then_some(turn.node)
    }

    fn waits_for(&self, turn: Turn) -> Option<NodeId> {
        self.record(turn)?.sender()
    }

    fn describe(&self, turn: Turn, effects: Option<&Outputs<N>>) -> RecordedStep {
        let mut step = match self.action(turn) {
            Ok(action) => RecordedStep::of::<Cluster<N>>(&action, effects),
            Err(name) => {
                let step = RecordedStep {
                    kind: StepKind::Timer,
                    text: name.to_owned(),
                    ..Default::default()
                };
                step.with_effects::<Cluster<N>>(effects)
            }
        };
        if let (None, Some(record)) = (effects, self.record(turn)) {
            let sent = |(to, message): &_| Sent { to: *to, text: N::label(message), lost: None };
            step.sends = record.sends.iter().map(sent).collect();
        }
        step
    }

    fn kind_key(&self, turn: Turn, model: &Cluster<N>, effects: &Outputs<N>) -> Option<impl Hash> {
        let record = self.record(turn)?;
        let word = |mut text: String| {
            text.truncate(kind_word(&text).len());
            text
        };
        let input = match &record.input {
            Logged::Receive { message, .. } => word(N::label(message)),
            Logged::Timer(timer) => word(timer.clone()),
            _ => String::new(),
        };
        let events = Vec::from_iter(effects.events.iter().map(|event| word(format!("{event:?}"))));
        let replies = Vec::from_iter(effects.replies.iter().map(|it| it.response.is_some()));
        Some((discriminant(&record.input), input, events, replies, model.phase(turn.node)))
    }

    fn state(&self, model: &Cluster<N>, node: NodeId, refused: Option<Turn>) -> State {
        let claimed = refused.and_then(|turn| self.record(turn)?.state.as_ref()?.fields().ok());
        let Some(mut fields) = claimed else {
            return model.describe(node);
        };
        let phase = fields.remove("phase").unwrap_or_default();
        State { phase, fields: fields.into_iter().collect(), ..model.describe(node) }
    }

    fn diagnose(
        &self,
        _: &Cluster<N>,
        _: Option<usize>,
        miscount: Option<Problem>,
        blocked: &[Blocked],
    ) -> Option<Problem> {
        // A violation that may rest on the replay's delays must not hide a failure of another node.
        let blocked = blocked.iter().take(if self.trace.hides_delays() { usize::MAX } else { 1 });
        let drift = match self.timeline.drift {
            Ratio::ZERO => String::new(),
            drift => format!(", which needed a drift of up to {drift}"),
        };
        // After a gap in a node's records, the others were judged without its steps.
        let gap = self.first_gap();
        let blocked = blocked.map(|Blocked { turn, obstacle, problem }| match obstacle {
            Obstacle::Violated(_) if self.trace.hides_delays() || self.time(*turn) >= Some(gap) => {
                Problem { finality: Finality::Incomplete, ..problem.clone() }
            }
            Obstacle::Violated(_) if !self.has_common_clock() => problem.clone().note(format!(
                "the logs declare no common clock, so this is a run that no node could tell from \
                 the real one, with the clocks aligned by the messages{drift}"
            )),
            _ => problem.clone(),
        });
        Problem::most_severe(self.problems.iter().cloned().chain(miscount).chain(blocked))
    }

    fn warnings(&self, _: &Cluster<N>) -> Vec<String> {
        let absent = |(node, entries): (NodeId, &Vec<lives::Entry<_>>)| match entries.first() {
            None => Some(format!("no log has a record of node {node}")),
            Some((Record { life: 0, .. }, _)) => None,
            Some((first, _)) => Some(format!("no log has node {node} before life {}", first.life)),
        };
        let absent = self.trace.nodes.iter().enumerate().filter_map(absent);
        let unsure = "the protocol leaves out delays, but logs with no common clock do not show how \
                      long messages took; what rests on that may hold or fail only in the replay";
        absent.chain(self.trace.hides_delays().then(|| unsure.to_owned())).collect()
    }
}
