//! A guest that serves Maelstrom's clients.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use stepwell_core::run::State;
use stepwell_core::sim::{BadSetting, FaultKind, Nodes, Simulation, World, simulate};
use stepwell_core::text::clip;
use stepwell_core::{Call, Context, Node, NodeId, Time};

use super::answers::{ANSWERS, Answers};
use crate::failure::{Failure, INIT, MESSAGE};
use crate::guest::{self, Guest, INIT_ID, Wake};
use crate::limits::{ABOVE_ZERO, require};
use crate::message::{self, Message};
use crate::{Limits, Program};

/// The codes of the errors which say that a request had no effect.
const DEFINITE_ERRORS: [u64; 9] = [1, 10, 11, 12, 14, 20, 21, 22, 30];
/// The least time that nodes get by default, once the faults stop.
const WITHIN: Time = Time::secs(60);
/// The `msg_id` of a workload's own request of setting up.
const SETUP_ID: u64 = INIT_ID + 1;

/// `[settings]` in a scenario for `echo`, `broadcast` or `lin-kv`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerSettings {
    /// The scale of faults and delays, unless that is measured.
    pub round: Option<Time>,
    /// How long after the faults stop the nodes must answer, and agree. By default that is a minute,
    /// or as long as the fault phase, since a node's retries may back off all that time.
    pub within: Option<Time>,
    /// What each node may use.
    pub limits: Limits,
    #[serde(skip)]
    run: Option<Arc<Run>>,
}

impl ServerSettings {
    /// The time that nodes get in the calm phase of this run.
    pub(super) fn within(&self, world: &World) -> Time {
        self.within.unwrap_or(WITHIN.max(world.calm_since().unwrap_or_default()))
    }

    /// Faults must outlast an election timeout, which is seconds in Maelstrom's own Raft. Latency
    /// stays low, since programs for Maelstrom expect that.
    fn rounds(&self) -> RangeInclusive<Time> {
        let measured = Time::millis(500)..=Time::secs(3).min(self.within.unwrap_or(WITHIN) / 20);
        self.round.map_or(measured, |round| round..=round)
    }

    fn validate(&self, nodes: usize) -> Result<(), BadSetting> {
        let round = *self.rounds().start();
        require(round > Time::ZERO, "round", ABOVE_ZERO)?;
        require(self.within.unwrap_or(WITHIN) >= round, "within", "this must be at least `round`")?;
        self.limits.validate(nodes)
    }
}

/// How a workload's requests and responses are spelt in Maelstrom's protocol.
#[derive(Debug)]
pub(super) struct Workload {
    pub(super) name: &'static str,
    /// What follows `init` in a cluster of so many nodes.
    pub(super) setup: fn(usize) -> Option<Value>,
    /// The body of a request, unless the protocol has none for it.
    pub(super) request: fn(&Call) -> Option<Value>,
    /// The response in the body of an answer that is no error, or what is wrong with that.
    pub(super) response: fn(&Value) -> Result<Value, &'static str>,
    /// The response that an error stands for, given the request's type and the code.
    pub(super) error: fn(&str, u64) -> Option<Value>,
    /// Whether a node may need all the others to answer, and may then answer with an error.
    pub(super) needs_peers: bool,
}

/// What the nodes of one run share.
#[derive(Debug)]
struct Run {
    program: Program,
    workload: &'static Workload,
    /// The type of each request so far. Any node may answer one.
    asked: Mutex<BTreeMap<u64, String>>,
}

impl Run {
    fn asked(&self) -> MutexGuard<'_, BTreeMap<u64, String>> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A node that runs a [`Program`] under `echo`, `broadcast` or `lin-kv`.
pub struct Server {
    guest: Guest,
    run: Arc<Run>,
    /// The `msg_id` and the type of the request of setting up that it has yet to answer.
    setting_up: Option<(u64, String)>,
    /// The clients' requests that wait for that.
    held: Vec<String>,
}

/// An error with which a node has answered a client.
pub struct ErrorReply {
    pub(super) request: u64,
    code: u64,
    text: String,
}

impl fmt::Debug for ErrorReply {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "error {} for request {}: {}", self.code, self.request, self.text)
    }
}

impl Program {
    pub(super) fn serving(&self, workload: &'static Workload) -> Simulation<Nodes<Server>> {
        use FaultKind::*;
        let simulation = simulate::<Server>(workload.name)
            // As under Maelstrom, each node runs from the start to the end, and needs no disk.
            .only_on_request([Duplicate, Crash, Restart, Replace, Join, Leave, Absent])
            .round_between(ServerSettings::rounds)
            .validate_settings(ServerSettings::validate)
            .scenario("quiet", "faults = []")
            .checker([ANSWERS], move |cluster| Answers::new(cluster, workload.needs_peers));
        self.install(simulation, move |settings, program| {
            settings.run = Some(Arc::new(Run { program, workload, asked: Mutex::default() }));
        })
    }
}

/// Maelstrom's libraries log each message, which a story shows anyway.
fn repeats_a_message(line: &str) -> bool {
    line.contains("Received {") || line.contains("Sent {")
}

fn kind(body: &Value) -> &str {
    body["type"].as_str().unwrap_or_default()
}

impl Server {
    /// Why it is not ready for clients, unless it is.
    pub(super) fn unready(&self) -> Option<String> {
        let (_, kind) = self.setting_up.as_ref()?;
        Some(format!("has not answered `{kind}`; {}", self.guest.hint()))
    }

    fn write(&mut self, line: &str, cx: &mut Context<'_, Self>) {
        if self.guest.write(line) {
            self.run(cx);
        }
    }

    fn run(&mut self, cx: &mut Context<'_, Self>) {
        let ran = self.guest.run(cx, repeats_a_message);
        if let Some(status) = ran.exit {
            ran.fail_for_exit(status);
        }
        let mut next = vec![];
        for (client, body) in &ran.answers {
            let (rule, result) = match client {
                0 => (INIT, self.set_up(body, &mut next, cx)),
                _ => (MESSAGE, self.answer(*client, body, cx)),
            };
            if let Err(what) = result {
                let what = format!("{what}\n  {}", clip(&body.to_string(), 200));
                ran.fail(Failure::new(rule, what));
            }
        }
        if !next.is_empty() {
            self.write(&next.join("\n"), cx);
        }
    }

    /// Takes an answer to `init` or to what follows it, and adds the lines that may come `next`.
    fn set_up(
        &mut self,
        body: &Value,
        next: &mut Vec<String>,
        cx: &Context<'_, Self>,
    ) -> Result<(), String> {
        let Some((id, asked)) = self.setting_up.take_if(|(id, _)| body["in_reply_to"] == *id)
        else {
            return require_reply(body);
        };
        require_ok(&asked, body)?;
        match (self.run.workload.setup)(cx.nodes()).filter(|_| id == INIT_ID) {
            Some(setup) => {
                self.setting_up = Some((SETUP_ID, kind(&setup).to_owned()));
                next.push(message::request(0, cx.id(), SETUP_ID, setup));
            }
            None => next.append(&mut self.held),
        }
        Ok(())
    }

    fn answer(&mut self, id: u64, body: &Value, cx: &mut Context<'_, Self>) -> Result<(), String> {
        let (asked, workload) = (self.run.asked(), self.run.workload);
        let asked = asked.get(&id).ok_or_else(|| format!("wrote to c{id}, which asked nothing"))?;
        if body["in_reply_to"] != message_id(id) {
            return require_reply(body);
        }
        if kind(body) != "error" {
            require_ok(asked, body)?;
            let wrong = |why| format!("answered `{asked}`, but {why}");
            cx.reply(id, (workload.response)(body).map_err(wrong)?);
            return Ok(());
        }
        // Maelstrom's Go library leaves out a code of 0.
        let code = body["code"].as_u64().unwrap_or(0);
        let text = clip(body["text"].as_str().unwrap_or_default(), 200).into_owned();
        cx.emit(ErrorReply { request: id, code, text });
        match (workload.error)(asked, code) {
            Some(response) => cx.reply(id, response),
            None if DEFINITE_ERRORS.contains(&code) => cx.refuse(id),
            None => {}
        }
        Ok(())
    }
}

/// The `msg_id` of a request. It is unique only for its client, so different clients share some.
fn message_id(request: u64) -> u64 {
    request % 3 + 1
}

/// A client ignores the answer to another request than its own, but takes nothing else.
fn require_reply(body: &Value) -> Result<(), String> {
    match body["in_reply_to"].is_u64() {
        true => Ok(()),
        false => Err("wrote to a client, but with no integer `in_reply_to`".to_owned()),
    }
}

pub(super) fn require_ok(asked: &str, body: &Value) -> Result<(), String> {
    match kind(body).strip_suffix("_ok") == Some(asked) {
        true => Ok(()),
        false => Err(format!("answered `{asked}`, but not with `{asked}_ok`")),
    }
}

impl Node for Server {
    type Settings = ServerSettings;
    type Message = Message;
    type Timer = Wake;
    type Event = ErrorReply;

    fn start(settings: &ServerSettings, cx: &mut Context<'_, Self>) -> Self {
        let run = settings.run.clone().expect("only a `Program` makes a simulation of servers");
        let guest = Guest::new(&run.program, settings.limits, guest::init(cx.id(), cx.nodes()), cx);
        let setting_up = Some((INIT_ID, "init".to_owned()));
        let mut server = Self { guest, run, setting_up, held: vec![] };
        server.run(cx);
        server
    }

    fn receive(&mut self, _: NodeId, message: &Message, cx: &mut Context<'_, Self>) {
        self.write(&message.0, cx);
    }

    fn timer(&mut self, _: &Wake, cx: &mut Context<'_, Self>) {
        self.guest.timer_fired(cx.now());
        self.run(cx);
    }

    fn request(&mut self, call: &Call, cx: &mut Context<'_, Self>) {
        let Some(body) = (self.run.workload.request)(call) else { return cx.refuse(call.id) };
        self.run.asked().insert(call.id, kind(&body).to_owned());
        let line = message::request(call.id, cx.id(), message_id(call.id), body);
        match self.setting_up {
            Some(_) => self.held.push(line),
            None => self.write(&line, cx),
        }
    }

    fn describe(&self) -> State {
        State::new(if self.setting_up.is_some() { "starting" } else { "up" })
    }

    fn label(message: &Message) -> String {
        message.label()
    }
}
