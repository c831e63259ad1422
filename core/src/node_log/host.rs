//! Runs one real node, and logs its steps.

use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};

use serde::Serialize;

use super::NodeLog;
use super::writer::Writer;
use crate::definition::Setup;
use crate::{Action, Cluster, Effects, Enabled, Input, Model, Node, NodeId, Time};

/// One life of a real node. Your event loop hands it each input, and carries out the effects.
///
/// It writes each step to `W` and flushes that before it returns, so that no packet tells of a
/// step that the log lacks. The log holds the seed of the node's random draws.
pub struct Host<N: Node, W> {
    id: NodeId,
    cluster: Cluster<N>,
    effects: Effects<N::Message, N::Timer, N::Event>,
    writer: Writer<N>,
    out: W,
}

impl<N: Node<Message: Serialize>, W: Write> Host<N, W> {
    /// A host for the node at address `id`. Its first input must be [`Input::Start`].
    pub fn new(
        log: impl Into<NodeLog<N>>,
        setup: Setup<'_, N::Settings>,
        id: NodeId,
        out: W,
    ) -> Self {
        let cluster = Cluster::new(setup.settings.clone(), setup.nodes, setup.seed);
        let writer = Writer::new(log.into(), &setup, false);
        Self { id, cluster, effects: Effects::default(), writer, out }
    }

    /// Makes this a later life: `life` is one above that of the last, and `old` is the node as its
    /// disk had it, for [`Node::restart`].
    pub fn restarting(mut self, life: u32, old: N) -> io::Result<Self> {
        self.writer.keep(&old)?;
        let (node, process) = self.cluster.slot(self.id);
        (*node, process.life) = (Some(old), life);
        Ok(self)
    }

    /// Declares that every node's `now` is read from one clock, as on one machine. A replay then
    /// follows that clock, and judges the properties that need it.
    pub fn common_clock(mut self) -> Self {
        self.writer.start.common_clock = true;
        self
    }

    /// Hands the node an input at `now` on its clock. One that is not enabled has no effects.
    pub fn step(
        &mut self,
        now: Time,
        input: Input<N::Message, N::Timer>,
    ) -> io::Result<&Effects<N::Message, N::Timer, N::Event>> {
        let action = Action { node: self.id, now, input };
        self.effects.clear();
        if self.cluster.enabled(&action) == Enabled::Yes {
            let step = AssertUnwindSafe(|| self.cluster.step(&action, &mut self.effects));
            let stepped = panic::catch_unwind(step);
            if stepped.is_err() {
                // Logged as an input that took the node down, the panic is found by the replay.
                let crash = Action { node: self.id, now, input: Input::Crash };
                self.cluster.step(&crash, &mut self.effects);
            }
            if self.cluster.process(self.id).disk.is_some() {
                let why = "`cx.disk()` is only simulated: a real node keeps its state by `restart`";
                return Err(io::Error::new(io::ErrorKind::Unsupported, why));
            }
            let line = self.writer.line(&action, &self.effects, &self.cluster, now)?;
            self.out.write_all(line.as_bytes())?;
            self.out.flush()?;
            stepped.unwrap_or_else(|panic| panic::resume_unwind(panic));
        } else {
            self.writer.reject(&action.input);
        }
        Ok(&self.effects)
    }

    /// The node, while it is up.
    pub fn node(&self) -> Option<&N> {
        self.cluster.observe(self.id)
    }
}
