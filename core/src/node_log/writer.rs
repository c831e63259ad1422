//! Writes the records of a node, real or simulated.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{Logged, LoggedState, NodeLog, Record, Start, VERSION};
use crate::check::Step;
use crate::definition::Setup;
use crate::trace::{Logger, Logs};
use crate::{Action, Cluster, Effects, Input, Model, Node, NodeId, Time};

/// Numbers the records of one address.
pub(super) struct Writer<N> {
    log: NodeLog<N>,
    /// What the next start record will say.
    pub(super) start: Start,
    sequence: u64,
    /// For each sender, the messages that the node has rejected since the last that it took.
    rejected: BTreeMap<NodeId, u32>,
}

impl<N: Node<Message: Serialize>> Writer<N> {
    pub(super) fn new(log: NodeLog<N>, setup: &Setup<'_, N::Settings>, common_clock: bool) -> Self {
        let start = Start {
            format: VERSION,
            nodes: setup.nodes,
            settings: serde_json::to_value(setup.settings).unwrap_or(Value::Null),
            common_clock,
            seed: setup.seed,
            drawn: 0,
            generation: 0,
            new_identity: false,
            restart: false,
            stored: None,
        };
        Self { log, start, sequence: 0, rejected: BTreeMap::new() }
    }

    /// Notes an input that was not enabled, which would otherwise be a gap on an ordered link.
    pub(super) fn reject(&mut self, input: &Input<N::Message, N::Timer>) {
        if let Input::Receive { from, .. } = input {
            *self.rejected.entry(*from).or_default() += 1;
        }
    }

    /// Notes the node that the next life restarts from.
    pub(super) fn keep(&mut self, old: &N) -> serde_json::Result<()> {
        self.start.restart = true;
        self.start.stored = self.log.disk.map(|(save, _)| save(old)).transpose()?;
        Ok(())
    }

    /// The line of a step that `cluster` has just taken at `time`.
    pub(super) fn line(
        &mut self,
        action: &Action<N::Message, N::Timer>,
        effects: &Effects<N::Message, N::Timer, N::Event>,
        cluster: &Cluster<N>,
        time: Time,
    ) -> serde_json::Result<String> {
        let (node, process) = (action.node, cluster.process(action.node));
        let input = match &action.input {
            &Input::Start { new_identity } => {
                let (generation, restart) =
                    (process.generation, self.start.restart && !new_identity);
                let stored = self.start.stored.take().filter(|_| restart);
                self.sequence = 0;
                self.rejected.clear();
                Logged::Start(Box::new(Start {
                    generation,
                    new_identity,
                    restart,
                    stored,
                    ..self.start.clone()
                }))
            }
            Input::Receive { from, message } => {
                Logged::Receive { from: *from, message, rejected: self.rejected.remove(from) }
            }
            Input::Timer(timer) => Logged::Timer(format!("{timer:?}")),
            Input::Crash => Logged::Crash,
            Input::Leave => Logged::Leave,
            Input::Pause => Logged::Pause,
            Input::Resume => Logged::Resume,
            Input::Request(call) => Logged::Request(call.clone()),
            &Input::Disconnect { peer } => {
                self.rejected.remove(&peer);
                Logged::Disconnect { peer }
            }
        };
        let record = Record {
            node,
            life: process.life,
            sequence: self.sequence,
            time_us: time.as_micros(),
            clock_us: (action.now != time).then_some(action.now.as_micros()),
            input,
            state: cluster.observe(node).map(|node| LoggedState::of(node.describe())),
            sends: effects.sends.iter().map(|(to, message)| (*to, message)).collect(),
            replies: effects.replies.clone(),
        };
        self.sequence += 1;
        self.start.drawn = process.rng.position();
        if let (None, Some(old)) = (cluster.observe(node), cluster.last(node)) {
            self.keep(old)?;
        }
        Ok(format!("{} {}\n", self.log.marker.trim_end(), serde_json::to_string(&record)?))
    }
}

/// Gives each address of a simulated run one file, with all its lives.
pub(crate) struct SimulatedLogs<N>(Vec<Writer<N>>);

impl<N: Node<Message: Serialize>> SimulatedLogs<N> {
    pub(crate) fn new(log: NodeLog<N>, setup: Setup<'_, N::Settings>) -> Self {
        Self((0..setup.nodes).map(|_| Writer::new(log, &setup, true)).collect())
    }
}

impl<N: Node<Message: Serialize>> Logger<Cluster<N>> for SimulatedLogs<N> {
    fn step(&mut self, step: &Step<'_, Cluster<N>>, logs: &mut Logs) {
        let node = step.action.node;
        let line = self.0[node].line(step.action, step.effects, step.model, step.world.now());
        let line = line.unwrap_or_else(|error| panic!("it does not fit in JSON: {error}"));
        *logs.entry(format!("{node}.log")).or_default() += &line;
    }

    fn rejected(&mut self, action: &Action<N::Message, N::Timer>) {
        self.0[action.node].reject(&action.input);
    }
}
