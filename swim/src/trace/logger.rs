//! Writes the logs of a simulated run, for any subject.

use stepwell_core::sim::{Step, World};
use stepwell_core::trace::{Logger, Logs};
use stepwell_core::{Cluster, Input, Time};

use super::Writer;
use crate::Subject;
use crate::spec::{Change, ChangeFinder, Specification};

/// Gives each address one file, with all its lives.
pub(crate) struct SimulatedLogs<S: Subject> {
    finder: ChangeFinder<S>,
    /// The views so far, with which each step is compared.
    spec: Specification<S::Identity>,
    changes: Vec<Change>,
    addresses: Vec<Address>,
}

struct Address {
    file: String,
    lives: u64,
    /// None unless a node is up there.
    writer: Option<Writer>,
}

impl<S: Subject> SimulatedLogs<S> {
    pub(crate) fn new(settings: &S::Settings, nodes: usize) -> Self {
        let address = |node| Address { file: format!("{node}.log"), lives: 0, writer: None };
        Self {
            finder: ChangeFinder::new(settings, nodes),
            spec: Specification::new(nodes),
            changes: vec![],
            addresses: (0..nodes).map(address).collect(),
        }
    }

    fn write(&mut self, step: &Step<'_, Cluster<S>>, log: &mut String) {
        let (node, now, input) = (step.action.node, step.action.now, &step.action.input);
        let peer = match input {
            Input::Receive { from, .. } => Some(from.to_string()),
            _ => None,
        };
        for &change in &self.changes {
            if self.spec.is_repeat(node, change) {
                continue;
            }
            let cause = self.finder.apply(&mut self.spec, (node, now), Some(input), change).cause;
            let address = &mut self.addresses[node];
            if let Change::Start { .. } = change {
                address.writer = Some(Writer::new(node.to_string(), address.lives));
                address.lives += 1;
            }
            if let Some(writer) = &mut address.writer {
                let change = change.map(|member| self.spec.identity(member));
                *log += writer.change_with_debug_name(now, change, peer.as_deref(), cause);
            }
        }
        self.changes.clear();
    }
}

impl Address {
    fn end(&mut self, now: Time, logs: &mut Logs) {
        if let (Some(mut writer), Some(log)) = (self.writer.take(), logs.get_mut(&self.file)) {
            *log += writer.end(now);
        }
    }
}

impl<S: Subject> Logger<Cluster<S>> for SimulatedLogs<S> {
    fn step(&mut self, step: &Step<'_, Cluster<S>>, logs: &mut Logs) {
        let node = step.action.node;
        self.finder.note_sends(step);
        self.finder.step(step, &mut self.spec, &mut self.changes);
        if !self.changes.is_empty() {
            self.write(step, logs.entry(self.addresses[node].file.clone()).or_default());
        }
        if let Input::Crash = step.action.input {
            self.addresses[node].writer = None;
        } else if step.effects.stopped {
            self.addresses[node].end(step.action.now, logs);
        }
    }

    fn finish(&mut self, _: &Cluster<S>, world: &World, logs: &mut Logs) {
        for (node, address) in self.addresses.iter_mut().enumerate() {
            address.end(world.clock(node), logs);
        }
    }
}
