//! A guest as a SWIM subject.

use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};
use stepwell_core::sim::Abort;
use stepwell_core::text::clip;
use stepwell_core::{Context, Node, NodeId};
use stepwell_swim::spec::{Cause, Change, Declared};
use stepwell_swim::trace::LiveView;
use stepwell_swim::{Bounds, Incarnation, Record, Subject};

use super::MemberSettings;
use crate::failure::{Failure, INIT, RECORD};
use crate::guest::{self, Guest, INIT_ID, Wake};
use crate::message::{self, Address, Message};
use crate::workloads::server::require_ok;

/// The `msg_id` of `leave`.
const LEAVE_ID: u64 = INIT_ID + 1;

/// An identity, which prints as the records spell it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Identity {
    name: Arc<str>,
    /// The node whose name it begins with, as `n2` and `n2#1` do.
    address: Option<NodeId>,
}

impl Identity {
    fn new(name: &str, nodes: usize) -> Self {
        let node = name.split(|letter: char| !letter.is_alphanumeric()).next().unwrap_or(name);
        let address = match Address::parse(node, nodes) {
            Some(Address::Node(node)) => Some(node),
            _ => None,
        };
        Self { name: name.into(), address }
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

/// A change of a node's view or of its incarnation, with the cause that its record gives.
pub struct Changed(Change<Identity>, Option<Cause>);

impl fmt::Debug for Changed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Change::Hold(member, record) => write!(f, "holds {member:?} {record}"),
            Change::Forget(member) => write!(f, "forgets {member:?}"),
            Change::Raise(incarnation) => write!(f, "raises its incarnation to {incarnation}"),
            other => other.fmt(f),
        }
    }
}

/// A node that runs a [`Program`](crate::Program) under `membership`.
pub struct SwimGuest {
    guest: Guest,
    log: LiveView,
    nodes: usize,
    /// The bounds by which the run is judged.
    declared: Declared,
    identity: Identity,
    incarnation: Option<Incarnation>,
    asked_to_leave: bool,
}

/// The body of `init`. With no disk, a node cannot count its own starts and identities.
pub(super) fn init(node: NodeId, nodes: usize, (life, generation): (u32, u32)) -> Value {
    let mut body = guest::init(node, nodes);
    (body["life"], body["generation"]) = (life.into(), generation.into());
    body
}

impl SwimGuest {
    fn write(&mut self, line: &str, cx: &mut Context<'_, Self>) {
        if self.guest.write(line) {
            self.run(cx);
        }
    }

    fn run(&mut self, cx: &mut Context<'_, Self>) {
        let ran = self.guest.run(cx, LiveView::is_marked);
        let mut ends = false;
        for line in ran.stderr.lines().filter(|line| LiveView::is_marked(line)) {
            ends |= self.read(line, cx).unwrap_or_else(|why| {
                let (why, line) = (clip(&why, 200), clip(line, 300));
                Failure::new(RECORD, format!("wrote a record that is wrong: {why}\n  {line}"))
                    .raise()
            });
        }
        for (_, body) in ran.answers.iter().filter(|(_, body)| body["in_reply_to"] == INIT_ID) {
            require_ok("init", body).unwrap_or_else(|why| ran.fail(Failure::new(INIT, why)));
        }
        match ran.exit {
            Some(0) if self.asked_to_leave => cx.stop(),
            _ if ends => cx.stop(),
            Some(status) => ran.fail_for_exit(status),
            None if self.log.identity().is_none() => {
                let what = "wrote no SWIM_TRACE start record in the step that handed it `init`";
                ran.fail(Failure::new(RECORD, what));
            }
            None => {}
        }
    }

    /// A node whose start record had no incarnation keeps it to itself throughout.
    fn raise(&mut self, incarnation: Incarnation) {
        self.incarnation = self.incarnation.and(Some(incarnation));
    }

    /// Takes a line of standard error, and says whether its record ends the node's life.
    fn read(&mut self, line: &str, cx: &mut Context<'_, Self>) -> Result<bool, String> {
        let (nodes, mut record) = (self.nodes, None);
        self.log.read(line, |change, cause| {
            record =
                Some((change.map(|change| change.map(|name| Identity::new(name, nodes))), cause));
        })?;
        let Some((record, cause)) = record else { return Ok(false) };
        match record {
            Some(Change::Start { member, incarnation, declared }) => {
                // A longer suspicion, as in a larger cluster, keeps the promise of a shorter one.
                let min_suspicion = declared.min_suspicion.min(self.declared.min_suspicion);
                if (Declared { min_suspicion, ..declared }) != self.declared {
                    Abort::Unsupported("start records that declare different bounds").raise();
                }
                (self.identity, self.incarnation) = (member, incarnation);
            }
            Some(change @ (Change::Hold(..) | Change::Forget(_))) => {
                cx.emit(Changed(change, cause))
            }
            Some(change @ Change::Raise(incarnation)) => {
                self.raise(incarnation);
                cx.emit(Changed(change, cause));
            }
            Some(Change::Renew(member, incarnation)) => {
                self.identity = member;
                self.raise(incarnation);
            }
            Some(Change::Leave) | None if !self.asked_to_leave => {
                return Err("the node was not asked to leave".to_owned());
            }
            Some(Change::Leave) => {}
            Some(Change::Yield) | None => return Ok(true),
        }
        Ok(false)
    }
}

impl Node for SwimGuest {
    type Settings = MemberSettings;
    type Message = Message;
    type Timer = Wake;
    type Event = Changed;

    fn start(settings: &MemberSettings, cx: &mut Context<'_, Self>) -> Self {
        let (program, declared) =
            settings.loaded.as_ref().expect("only a `Program` makes a simulation of members");
        let init = init(cx.id(), cx.nodes(), (cx.life(), cx.generation()));
        let mut member = Self {
            guest: Guest::new(program, settings.limits, init, cx),
            log: LiveView::default(),
            nodes: cx.nodes(),
            declared: *declared,
            identity: Identity::new("", cx.nodes()),
            incarnation: None,
            asked_to_leave: false,
        };
        member.run(cx);
        member
    }

    fn receive(&mut self, _: NodeId, message: &Message, cx: &mut Context<'_, Self>) {
        self.write(&message.0, cx);
    }

    fn timer(&mut self, _: &Wake, cx: &mut Context<'_, Self>) {
        self.guest.timer_fired(cx.now());
        self.run(cx);
    }

    fn leave(&mut self, cx: &mut Context<'_, Self>) {
        if !std::mem::replace(&mut self.asked_to_leave, true) {
            self.write(&message::request(0, cx.id(), LEAVE_ID, json!({"type": "leave"})), cx);
        }
    }

    fn label(message: &Message) -> String {
        message.label()
    }
}

impl Subject for SwimGuest {
    type Identity = Identity;

    fn bounds(settings: &MemberSettings, _: usize, members: u32) -> Bounds {
        settings.bounds(members)
    }

    fn identity(&self) -> Identity {
        self.identity.clone()
    }

    fn view(&self) -> impl Iterator<Item = (Identity, Record)> {
        self.log.view().map(|(name, record)| (Identity::new(name, self.nodes), record))
    }

    fn incarnation(&self) -> Option<Incarnation> {
        self.incarnation
    }

    fn change(Changed(change, _): &Changed) -> Option<(Identity, Option<Record>)> {
        change.clone().record()
    }

    fn cause(Changed(change, cause): &Changed) -> Option<(Change<Identity>, Cause)> {
        cause.map(|cause| (change.clone(), cause))
    }

    fn address(identity: &Identity) -> Option<NodeId> {
        identity.address
    }
}
