//! The host of one `RawNode`. Raft's ids are the addresses plus one, since 0 means nobody there.
#![expect(clippy::disallowed_types, reason = "each run is isolated, so hash maps follow the seed")]

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use protobuf::Message as _;
use raft::prelude::{Config, Entry, HardState, Message, MessageType, RawNode, Ready};
use raft::storage::MemStorage;
use raft::{ReadState, StateRole};
use serde::{Deserialize, Serialize};
use stepwell_core::history::{KeyValue, Request, Sequential, Value};
use stepwell_core::{Call, Context, Node, NodeId, State, Time};

use crate::bugs::Bug;

const TICK: Time = Time::millis(20);
const SYNC: Time = Time::millis(5);
const RETRY: Time = Time::millis(200);
const LOG: &str = "log";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub pre_vote: bool,
    pub check_quorum: bool,
    /// Whether a message may carry more than one entry.
    pub batches: bool,
    #[serde(skip)]
    pub bug: Option<Bug>,
}

#[derive(Clone, Debug)]
pub enum Timer {
    Tick,
    /// The disk has all of the `Ready` with this number.
    Synced(u64),
    /// The write with this id may have been lost on its way to the leader.
    Retry(u64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Elected { term: u64 },
    Stored { index: u64, term: u64, after_term: u64, request: u64 },
    Applied { index: u64, term: u64 },
}

pub struct Store {
    node: RawNode<MemStorage>,
    bug: Option<Bug>,
    data: HashMap<Value, Value>,
    applied: u64,
    /// The ids of the writes that were applied.
    done: BTreeSet<u64>,
    /// The requests that this node has yet to answer, and the reads whose index it knows.
    waiting: BTreeMap<u64, Request>,
    reads: Vec<ReadState>,
    /// The ids of the reads that other nodes have passed on to this one.
    forwarded: BTreeSet<u64>,
    /// The messages that wait for each sync.
    held: VecDeque<Vec<Message>>,
}

impl Node for Store {
    type Settings = Settings;
    type Message = Message;
    type Timer = Timer;
    type Event = Event;

    fn start(settings: &Settings, cx: &mut Context<Self>) -> Self {
        let storage = MemStorage::new_with_conf_state((1..=cx.nodes() as u64, []));
        let mut disk = cx.disk();
        let mut records = serde_json::Deserializer::from_slice(disk.read(LOG)).into_iter();
        while let Some(Ok::<Vec<u8>, _>(record)) = records.next() {
            load(&storage, &Message::parse_from_bytes(&record).unwrap());
        }
        // A torn record is no JSON. What was read may not be durable yet, after a clean exit.
        disk.truncate(LOG, records.byte_offset());
        cx.sync(SYNC, Timer::Synced(0));
        cx.every(TICK, Timer::Tick);
        let config = Config {
            election_tick: 6,
            pre_vote: settings.pre_vote,
            check_quorum: settings.check_quorum,
            max_size_per_msg: if settings.batches { 1 << 20 } else { 0 },
            ..Config::new(cx.id() as u64 + 1)
        };
        let logger = slog::Logger::root(slog::Discard, slog::o!());
        Self {
            node: RawNode::new(&config, storage, &logger).unwrap(),
            bug: settings.bug,
            data: HashMap::new(),
            applied: 0,
            done: BTreeSet::new(),
            waiting: BTreeMap::new(),
            reads: vec![],
            forwarded: BTreeSet::new(),
            held: [vec![]].into(),
        }
    }

    fn request(&mut self, call: &Call, cx: &mut Context<Self>) {
        self.waiting.insert(call.id, call.request());
        match self.waiting[&call.id] {
            Request::Read { .. } if self.has(Bug::DeposedLeaderReads) && self.leads() => {
                self.answer(call.id, cx);
            }
            Request::Read { .. } => self.node.read_index(call.id.to_le_bytes().into()),
            _ => {
                self.propose(call.id);
                cx.after(RETRY, Timer::Retry(call.id));
            }
        }
        self.advance(cx);
    }

    fn receive(&mut self, _: NodeId, message: &Message, cx: &mut Context<Self>) {
        // The crate would let late acks of a read's first copy confirm the reads before its second.
        if message.msg_type == MessageType::MsgReadIndex
            && !self.forwarded.insert(id(&message.entries[0].data))
            && !self.has(Bug::ReadForwardedTwice)
        {
            return;
        }
        // An error means only that the message was dropped.
        _ = self.node.step(message.clone());
        self.advance(cx);
    }

    fn timer(&mut self, timer: &Timer, cx: &mut Context<Self>) {
        match *timer {
            Timer::Tick => _ = self.node.tick(),
            Timer::Synced(number) => {
                self.node.on_persist_ready(number);
                send(self.held.pop_front().unwrap(), cx);
            }
            Timer::Retry(id) => self.propose(id),
        }
        self.advance(cx);
    }

    fn describe(&self) -> State {
        State::new(format!("{:?}", self.node.raft.state)).field("term", self.node.raft.term)
    }

    fn label(message: &Message) -> String {
        let Message { msg_type, term, index, commit, reject, entries, .. } = message;
        let (entries, reject) = (entries.len(), if *reject { ", rejected" } else { "" });
        format!("{msg_type:?} term {term}, index {index} + {entries}, commit {commit}{reject}")
    }
}

impl Store {
    fn has(&self, bug: Bug) -> bool {
        self.bug == Some(bug)
    }

    fn leads(&self) -> bool {
        self.node.raft.state == StateRole::Leader
    }

    fn propose(&mut self, id: u64) {
        if let Some(request) = self.waiting.get(&id) {
            _ = self.node.propose(id.to_le_bytes().into(), serde_json::to_vec(request).unwrap());
        }
    }

    fn advance(&mut self, cx: &mut Context<Self>) {
        if self.has(Bug::CommitByCounting) && self.leads() {
            let (index, _) = self.node.raft.mut_prs().maximal_committed_index();
            self.node.raft.raft_log.commit_to(index);
        }
        while self.node.has_ready() {
            let mut ready = self.node.ready();
            if self.leads() && ready.ss().is_some() {
                cx.emit(Event::Elected { term: self.node.raft.term });
                cx.fault_point("elected");
            }
            if self.leads() && !ready.committed_entries().is_empty() {
                cx.fault_point("committed");
            }
            send(ready.take_messages(), cx);
            self.write(&ready, cx);
            self.apply(ready.committed_entries(), cx);
            if self.has(Bug::ApplyBeforeCommit) && self.leads() {
                self.apply(ready.entries(), cx);
            }
            self.reads.extend(ready.take_read_states());
            self.persist(ready, cx);
            self.node.advance_apply();
        }
        let applied = if self.has(Bug::ReadBeforeApplied) { u64::MAX } else { self.applied };
        for read in Vec::from_iter(self.reads.extract_if(.., |read| read.index <= applied)) {
            self.answer(id(&read.request_ctx), cx);
        }
    }

    /// Writes the new entries and the hard state as one record, so that a crash keeps both or neither.
    fn write(&mut self, ready: &Ready, cx: &mut Context<Self>) {
        if ready.entries().is_empty() && ready.hs().is_none() {
            return;
        }
        let HardState { term, vote, commit, .. } = self.node.raft.hard_state();
        let vote = if self.has(Bug::VoteNotStored) { 0 } else { vote };
        let entries = ready.entries().clone().into();
        let record = Message { term, from: vote, commit, entries, ..Message::default() };
        cx.disk().append(LOG, &serde_json::to_vec(&record.write_to_bytes().unwrap()).unwrap());
        load(self.node.store(), &record);
        for entry @ &Entry { index, term, .. } in ready.entries() {
            let after_term = self.node.raft.raft_log.term(index - 1).unwrap();
            cx.emit(Event::Stored { index, term, after_term, request: id(&entry.context) });
        }
    }

    /// Holds the messages that vouch for this node's state until the disk has it.
    fn persist(&mut self, mut ready: Ready, cx: &mut Context<Self>) {
        let (number, mut messages) = (ready.number(), ready.take_persisted_messages());
        let skips = self.has(Bug::HardStateNotSynced) && ready.entries().is_empty();
        let waits = ready.must_sync() && !skips || !self.held.is_empty();
        self.node.advance_append_async(ready);
        if self.has(Bug::SendBeforeStored) {
            send(std::mem::take(&mut messages), cx);
        }
        if waits {
            self.held.push_back(messages);
            cx.sync(SYNC, Timer::Synced(number));
        } else {
            self.node.on_persist_ready(number);
            send(messages, cx);
        }
    }

    fn apply(&mut self, entries: &[Entry], cx: &mut Context<Self>) {
        for entry @ &Entry { index, term, .. } in entries {
            self.applied = index;
            cx.emit(Event::Applied { index, term });
            let id = id(&entry.context);
            // A leader's first entry is empty, and a retry can put a write in the log twice.
            if !entry.data.is_empty() && (self.done.insert(id) || self.has(Bug::AppliedTwice)) {
                let request: Request = serde_json::from_slice(&entry.data).unwrap();
                let value = self.data.entry(request.key().clone()).or_default();
                let new = KeyValue.step(value, &request, None);
                if matches!(request, Request::Cas { .. }) && self.waiting.remove(&id).is_some() {
                    cx.reply(id, new.is_some());
                }
                if let Some(new) = new {
                    *value = new;
                }
                self.answer(id, cx);
            }
        }
    }

    fn answer(&mut self, id: u64, cx: &mut Context<Self>) {
        if let Some(request) = self.waiting.remove(&id) {
            cx.reply(id, self.data.get(request.key()));
        }
    }
}

/// Takes in a record of the log. A `Message` has the fields for one.
fn load(storage: &MemStorage, record: &Message) {
    let Message { term, from: vote, commit, .. } = *record;
    storage.wl().append(&record.entries).unwrap();
    storage.wl().set_hardstate(HardState { term, vote, commit, ..HardState::default() });
}

fn send(messages: Vec<Message>, cx: &mut Context<Store>) {
    for message in messages {
        cx.send(message.to as NodeId - 1, message);
    }
}

/// The id of the request behind an entry or a read, or 0.
fn id(context: &[u8]) -> u64 {
    context.try_into().map_or(0, u64::from_le_bytes)
}
