//! Tells each step of a simulated node in the records that CCF would give it.

mod log;

use stepwell_core::sim::{Step, World};
use stepwell_core::trace::{Logger, Logs};
use stepwell_core::{Input, NodeId, Rng};

use self::log::{Entry, Log};
use crate::{Kind, LogFormat, Message, Model, Notification, Phase, Record, RecoveryNode, Timer};

/// Writes a log for each node that starts.
pub(crate) struct CcfLogger {
    nodes: Vec<Option<(Store, Log)>>,
    format: LogFormat,
    rng: Rng,
    /// The records of the step at hand.
    entries: Vec<Entry>,
}

/// What CCF's key-value store held of a node before its latest step.
struct Store {
    version: u64,
    /// The version of the last change of phase, which a retry reads.
    phase_version: u64,
    batches: u64,
    phase: Phase,
    timeout_phase: Phase,
    gossips: usize,
}

impl CcfLogger {
    pub(crate) fn new(nodes: usize, format: LogFormat, rng: Rng) -> Self {
        Self { nodes: (0..nodes).map(|_| None).collect(), format, rng, entries: vec![] }
    }
}

impl Logger<Model> for CcfLogger {
    fn step(&mut self, step: &Step<'_, Model>, _: &mut Logs) {
        let (id, now, config) = (step.action.node, step.world.now(), step.model.settings());
        let Self { nodes, format, rng, entries } = self;
        let Some(node) = step.model.last(id) else { return };
        let (store, log) = nodes[id].get_or_insert_with(|| {
            let store = Store::new(node, rng.between(1, 40));
            let log = Log::start(id, *format, store.version, config, now);
            (store, log)
        });
        let notifications = &step.effects.events[..];
        match step.action.input {
            _ if notifications.contains(&Notification::Rejected) => return,
            Input::Timer(Timer::Retry) => entries.extend(store.retry(&step.effects.sends)),
            Input::Timer(Timer::Timeout) => {
                entries.push(store.execute(None, node, notifications, rng));
            }
            Input::Receive { from, message } => {
                entries.push(store.execute(Some((from, message)), node, notifications, rng));
            }
            _ => return,
        }
        log.append(entries, config, now, rng);
    }

    fn finish(&mut self, model: &Model, _: &World, logs: &mut Logs) {
        for (id, node) in self.nodes.iter_mut().enumerate() {
            logs.extend(
                node.take().map(|(_, log)| (format!("{id}.out"), log.end(model.settings()))),
            );
        }
    }
}

impl Store {
    fn new(node: &RecoveryNode, version: u64) -> Self {
        let (phase, timeout_phase) = (node.phase(), node.timeout_phase());
        Self { version, phase_version: version, batches: 0, phase, timeout_phase, gossips: 0 }
    }

    fn retry(&mut self, sends: &[(NodeId, Message)]) -> impl Iterator<Item = Entry> {
        let (batch, pre_version) = (Some(self.batches), Some(self.phase_version));
        self.batches += 1;
        sends.iter().map(move |&(target, message)| {
            let record = Record {
                kind: Some(Kind::Send),
                batch,
                pre_version,
                message: Some(message.kind()),
                txid: message.txid(),
                ..Record::default()
            };
            Entry { record, source: None, target: Some(target), chosen: None }
        })
    }

    /// Commits the handling of a message, or else of a timeout, which left the node as `node`.
    fn execute(
        &mut self,
        received: Option<(NodeId, Message)>,
        node: &RecoveryNode,
        notifications: &[Notification],
        rng: &mut Rng,
    ) -> Entry {
        let (source, message) = received.unzip();
        let (kind, writes) = match message {
            None => (Kind::Timeout, false),
            Some(Message::Gossip(_)) => (Kind::GossipAccepted, node.gossip_count() > self.gossips),
            Some(Message::Vote) => (Kind::VoteAccepted, true),
            Some(Message::IAmOpen) => (Kind::IAmOpenAccepted, true),
        };
        let moved = node.phase() != self.phase;
        // Signatures and other transactions take versions too.
        let others = if rng.one_in(4) { rng.between(1, 3) } else { 0 };
        self.version += others;
        self.version += u64::from(writes || moved || node.timeout_phase() != self.timeout_phase);
        if moved {
            self.phase_version = self.version;
        }

        let mut record = Record {
            kind: Some(kind),
            version: Some(self.version),
            txid: message.and_then(Message::txid),
            pre: Some(if kind == Kind::IAmOpenAccepted { Phase::Joining } else { self.phase }),
            pre_timeout: Some(self.timeout_phase),
            post: Some(node.phase()),
            post_timeout: Some(node.timeout_phase()),
            ..Record::default()
        };
        let mut chosen = node.chosen().filter(|_| moved && node.phase() == Phase::Voting);
        for notification in notifications {
            match *notification {
                Notification::Opening(kind) => record.open_kind = Some(kind),
                Notification::Restart(to) => (record.restart, chosen) = (Some(true), Some(to)),
                Notification::Completed | Notification::Rejected => {}
            }
        }
        (self.phase, self.timeout_phase) = (node.phase(), node.timeout_phase());
        self.gossips = node.gossip_count();
        Entry { record, source, target: None, chosen }
    }
}
