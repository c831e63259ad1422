//! Keeps records in a few dozen bytes each.

use rustc_hash::FxHashMap;
use stepwell_core::NodeId;
use stepwell_core::logs::{LineId, MAX_NODES, RecordError};
use stepwell_core::trace::{Names, Script, Trace};

use super::order::OrderedRecords;
use super::rules;
use super::script::RecoveryScript;
use crate::{Kind, Message, MessageKind, Model, Name, OpenKind, Phase, Record};

/// A [`NodeId`] in two bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id(u16);

impl Id {
    #[inline]
    pub(super) fn get(self) -> NodeId {
        self.0.into()
    }
}

/// A [`Message`] in four bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct MessageId(u32);

/// What every record has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct RecordId {
    pub(super) sequence: u64,
    pub(super) line_id: LineId,
}

pub(super) struct Start {
    pub(super) line: RecordId,
    pub(super) version: u64,
    pub(super) locations: Vec<Id>,
}

#[derive(Clone, Copy)]
pub(super) struct Send {
    pub(super) line: RecordId,
    pub(super) batch: u64,
    pub(super) pre_version: u64,
    pub(super) target: Id,
    pub(super) message: MessageId,
}

#[derive(Clone, Copy)]
pub(super) struct Execution {
    pub(super) line: RecordId,
    pub(super) version: u64,
    pub(super) kind: Kind,
    /// The source and the message, unless it is a timeout.
    pub(super) received: Option<(Id, MessageId)>,
    pub(super) pre: Phase,
    pub(super) pre_timeout: Phase,
    pub(super) post: Phase,
    pub(super) post_timeout: Phase,
    pub(super) chosen: Option<Id>,
    pub(super) open_kind: Option<OpenKind>,
    pub(super) restart: bool,
}

impl Execution {
    #[inline]
    pub(super) fn is_write(&self) -> bool {
        matches!(self.kind, Kind::VoteAccepted | Kind::IAmOpenAccepted)
            || (self.pre, self.pre_timeout) != (self.post, self.post_timeout)
    }
}

/// One name, and the records of the node that has it.
#[derive(Default)]
pub(super) struct Log {
    pub(super) name: String,
    pub(super) starts: Vec<Start>,
    pub(super) sends: Vec<Send>,
    pub(super) executions: Vec<Execution>,
}

impl Log {
    pub(super) fn len(&self) -> usize {
        self.starts.len() + self.sends.len() + self.executions.len()
    }

    /// Whether the node started or wrote at `version`. Its executions must be in order.
    pub(super) fn has_write_at(&self, version: u64) -> bool {
        let at = self.executions.partition_point(|execution| execution.version < version);
        self.starts.first().is_some_and(|start| start.version == version)
            || self.executions.get(at).is_some_and(|it| it.version == version && it.is_write())
    }

    /// The lines of all its records, in no particular order.
    pub(super) fn lines(&self) -> impl Iterator<Item = RecordId> {
        let starts = self.starts.iter().map(|start| start.line);
        let sends = self.sends.iter().map(|send| send.line);
        starts.chain(sends).chain(self.executions.iter().map(|execution| execution.line))
    }
}

/// The `RDP_TRACE` records of a run, by node. Every name that a record mentions is a node.
#[derive(Default)]
pub(crate) struct RecoveryTrace {
    pub(super) logs: Vec<Log>,
    names: Names,
    messages: Vec<Message>,
    message_ids: FxHashMap<Message, MessageId>,
}

impl Trace for RecoveryTrace {
    type Model = Model;

    fn read(&mut self, record: &str, line_id: LineId) -> Result<(), RecordError> {
        self.add(&Record::parse(record)?, line_id)
    }

    fn order(&mut self) -> impl Script<Model = Model> {
        let (locations, misconfigured) = rules::config(self);
        RecoveryScript::new(OrderedRecords::new(self, locations), misconfigured)
    }
}

impl RecoveryTrace {
    /// Keeps a record that has the fields of its kind.
    #[inline]
    fn add(&mut self, record: &Record<'_>, line_id: LineId) -> Result<(), RecordError> {
        const CHECKED: &str = "the record has the fields of its kind";
        let line = RecordId { sequence: record.sequence.expect(CHECKED), line_id };
        // Taken first, so that the locations are usually numbered in order already.
        let locations = match &record.expected_locations {
            Some(names) if names.len() > MAX_NODES => {
                return Err(RecordError::too_many(MAX_NODES, "nodes"));
            }
            Some(names) => {
                names.iter().map(|name| self.id(name, line_id)).collect::<Result<_, _>>()?
            }
            None => vec![],
        };
        let node = self.id(record.node.as_ref().expect(CHECKED), line_id)?.get();
        let peer = record.source.as_ref().or(record.target.as_ref());
        let peer = peer.map(|name| self.id(name, line_id)).transpose()?;
        let kind = record.kind.expect(CHECKED);
        let message = match (record.txid, kind, record.message) {
            (Some(txid), ..) => Message::Gossip(txid),
            (_, Kind::VoteAccepted, _) | (.., Some(MessageKind::Vote)) => Message::Vote,
            _ => Message::IAmOpen,
        };
        let exchange = peer.map(|peer| (peer, self.message_id(message)));
        match kind {
            Kind::Start => {
                let version = record.version.expect(CHECKED);
                self.logs[node].starts.push(Start { line, version, locations });
            }
            Kind::Send => {
                let (target, message) = exchange.expect(CHECKED);
                let (batch, pre_version) = record.batch.zip(record.pre_version).expect(CHECKED);
                self.logs[node].sends.push(Send { line, batch, pre_version, target, message });
            }
            _ => {
                let chosen =
                    record.chosen.as_ref().map(|name| self.id(name, line_id)).transpose()?;
                self.logs[node].executions.push(Execution {
                    line,
                    version: record.version.expect(CHECKED),
                    kind,
                    received: exchange,
                    pre: record.pre.expect(CHECKED),
                    pre_timeout: record.pre_timeout.expect(CHECKED),
                    post: record.post.expect(CHECKED),
                    post_timeout: record.post_timeout.expect(CHECKED),
                    chosen,
                    open_kind: record.open_kind,
                    restart: record.restart == Some(true),
                });
            }
        }
        Ok(())
    }

    #[inline]
    fn id(&mut self, Name(name): &Name<'_>, line: LineId) -> Result<Id, RecordError> {
        let id = Id(self.names.intern(name, line, (MAX_NODES, "nodes"))?);
        if id.get() == self.logs.len() {
            self.logs.push(Log { name: name.to_string(), ..Log::default() });
        }
        Ok(id)
    }

    #[inline]
    fn message_id(&mut self, message: Message) -> MessageId {
        *self.message_ids.entry(message).or_insert_with(|| {
            self.messages.push(message);
            MessageId(self.messages.len() as u32 - 1)
        })
    }

    #[inline]
    pub(super) fn message(&self, id: MessageId) -> Message {
        self.messages[id.0 as usize]
    }

    pub(super) fn name(&self, node: NodeId) -> &str {
        &self.logs[node].name
    }

    /// Numbers the nodes anew: `first`, which must be distinct, and then the others.
    pub(super) fn put_first(&mut self, first: &[Id]) {
        if first.iter().enumerate().all(|(position, id)| id.get() == position) {
            return;
        }
        let mut order: Vec<NodeId> = (0..self.logs.len()).collect();
        order.sort_by_cached_key(|&old| first.iter().position(|id| id.get() == old).ok_or(old));
        let mut renamed = vec![Id(0); order.len()];
        for (new, &old) in order.iter().enumerate() {
            renamed[old] = Id(new as u16);
        }
        self.logs = order.iter().map(|&old| std::mem::take(&mut self.logs[old])).collect();
        let rename = |id: &mut Id| *id = renamed[id.get()];
        self.names.reorder(&Vec::from_iter(order.iter().map(|&old| old as u16)));
        for log in &mut self.logs {
            log.starts.iter_mut().flat_map(|start| &mut start.locations).for_each(rename);
            log.sends.iter_mut().for_each(|send| rename(&mut send.target));
            for Execution { received, chosen, .. } in &mut log.executions {
                received.iter_mut().map(|(source, _)| source).chain(chosen).for_each(rename);
            }
        }
    }
}
