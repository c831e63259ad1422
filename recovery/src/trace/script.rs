//! Drives the recovery nodes with their records, and compares the two.

use std::sync::Arc;

use stepwell_core::logs::LineId;
use stepwell_core::run::Step;
use stepwell_core::text::count;
use stepwell_core::validate::{Check, Script, Turn};
use stepwell_core::{
    Action, Cluster, Effects, Input, Model, Multiset, Networked, NodeId, State, Time,
};

use super::order::{Item, Ordered};
use super::store::{Execution, Id, Send};
use crate::properties::Properties;
use crate::{Config, Kind, Location, Message, Notification, OpenKind, RecoveryNode, Timer};

pub(super) type RecoveryCluster = Cluster<RecoveryNode, Multiset<Message>>;
type Outputs = Effects<Message, Timer, Notification>;

pub(super) struct RecoveryScript<'a> {
    run: &'a Ordered<'a>,
    properties: Properties,
    /// How many nodes have started. A start is a step of the cluster, but CCF counts no action.
    pub(super) started: u64,
}

impl<'a> RecoveryScript<'a> {
    pub(super) fn new(run: &'a Ordered<'a>) -> Self {
        Self { run, properties: Properties::new(run.locations), started: 0 }
    }

    /// The model before any action. It has an address for each name, expected or not.
    pub(super) fn cluster(&self) -> RecoveryCluster {
        let location = |node| Location {
            name: self.run.store.name(node).to_owned(),
            txid: self.run.first_gossip(node).map(|(_, txid)| txid),
        };
        let config = Config::new((0..self.run.locations).map(location).collect());
        Cluster::new(Arc::new(config), self.run.store.logs.len(), 0)
    }

    pub(super) fn openers(&self) -> &[(NodeId, OpenKind)] {
        self.properties.openers()
    }

    fn quoted(&self, node: NodeId) -> String {
        format!("{:?}", self.run.store.name(node))
    }

    /// A batch that is short is incomplete, and is compared as far as it goes.
    #[inline]
    fn compare_retry(&self, batch: &[Send], outputs: &Outputs, check: &mut Check) {
        check.observed(1);
        let short = batch.len() < self.run.full_length(batch);
        let mut expected = outputs.sends.iter();
        for (index, send) in batch.iter().enumerate() {
            let (target, message) = (send.target.get(), self.run.store.message(send.message));
            // Any of a short batch's sends may be the missing ones.
            let later = || expected.clone().position(|sent| *sent == (target, message));
            let next = expected.nth(short.then(later).flatten().unwrap_or(0));
            let Some(&(to, sent)) = next else { break };
            check.record(index);
            check.field_with("message", sent.kind(), message.kind(), |kind| kind.to_string());
            if sent.kind() == message.kind() {
                check.field_with("target", to, target, |node| self.quoted(node));
            }
            if let (Some(own), Some(txid)) = (sent.txid(), message.txid()) {
                check.field_with("txid", own, txid, |txid| txid.to_string());
            }
            if (to, sent) != (target, message) {
                return;
            }
        }
        if (!short && batch.len() != outputs.sends.len()) || !outputs.events.is_empty() {
            check.record(outputs.sends.len());
            check.field_with("batch", outputs.sends.len(), batch.len(), |sends| {
                count(sends, "send")
            });
        }
    }

    /// The fields that imply a notification are compared with what the model notified.
    #[inline]
    fn compare_execution(
        &self,
        record: &Execution,
        node: &RecoveryNode,
        outputs: &Outputs,
        check: &mut Check,
    ) {
        check.observed(2);
        let (opening, restart) = match (&*outputs.events, &*outputs.sends) {
            ([] | [Notification::Completed], []) => (None, false),
            ([Notification::Opening(kind)], []) => (Some(*kind), false),
            ([Notification::Restart(_)], []) => (None, true),
            ([Notification::Rejected], []) => return check.fail("replay", rejection(record, node)),
            _ => return check.fail("replay", format!("no record implies the model's {outputs:?}")),
        };
        check.field("post", node.phase(), record.post);
        check.field("post_timeout", node.timeout_phase(), record.post_timeout);
        if restart || record.chosen.is_some() {
            let show = |node: Option<NodeId>| node.map_or(ABSENT.into(), |node| self.quoted(node));
            check.field_with("chosen", node.chosen(), record.chosen.map(Id::get), show);
        }
        if opening.or(record.open_kind).is_some() {
            let show = |kind: Option<OpenKind>| kind.map_or(ABSENT, OpenKind::word).to_owned();
            check.field_with("open_kind", opening, record.open_kind, show);
        }
        if restart || record.restart {
            let show = |restart| if restart { "true" } else { ABSENT }.to_owned();
            check.field_with("restart", restart, record.restart, show);
        }
    }
}

const ABSENT: &str = "none";

fn rejection(record: &Execution, node: &RecoveryNode) -> String {
    let what = if record.kind == Kind::GossipAccepted { "gossip" } else { "IAmOpen" };
    format!("it accepted {what} in {}, where the protocol rejects it", node.phase())
}

impl Script for RecoveryScript<'_> {
    type Model = RecoveryCluster;

    fn names(&self) -> Vec<String> {
        self.run.store.logs.iter().map(|log| log.name.clone()).collect()
    }

    #[inline]
    fn action(&self, turn: Turn) -> Option<Action<Message, Timer>> {
        let input = match self.run.item(turn)? {
            Item::Start => Input::Start { new_identity: false },
            Item::Retry(_) => Input::Timer(Timer::Retry),
            Item::Execution(Execution { received: None, .. }) => Input::Timer(Timer::Timeout),
            Item::Execution(Execution { received: Some((from, message)), .. }) => {
                Input::Receive { from: from.get(), message: self.run.store.message(*message) }
            }
        };
        Some(Action { node: turn.node, now: Time::ZERO, input })
    }

    fn places(&self, turn: Turn) -> Vec<LineId> {
        self.run.places(turn)
    }

    #[inline]
    fn before(&self, turn: Turn, model: &RecoveryCluster, check: &mut Check) {
        if turn.node >= self.run.locations {
            return check.fail("replay", "only an expected location can take part");
        }
        if let (Some(Item::Execution(record)), Some(node)) =
            (self.run.item(turn), model.observe(turn.node))
        {
            check.observed(1);
            if record.kind != Kind::IAmOpenAccepted {
                check.field("pre", node.phase(), record.pre);
            }
            check.field("pre_timeout", node.timeout_phase(), record.pre_timeout);
        }
    }

    #[inline]
    fn after(&mut self, turn: Turn, model: &RecoveryCluster, outputs: &Outputs, check: &mut Check) {
        match (self.run.item(turn), model.observe(turn.node)) {
            (Some(Item::Retry(batch)), _) => self.compare_retry(batch, outputs, check),
            (Some(Item::Execution(record)), Some(node)) => {
                self.compare_execution(record, node, outputs, check);
            }
            _ => self.started += 1,
        }
        self.properties.step(model, turn.node, &outputs.events, |finding| {
            if let Some(violation) = finding.violation {
                check.fail(finding.property, violation);
            }
        });
    }

    fn describe(
        &self,
        turn: Turn,
        action: &Action<Message, Timer>,
        outputs: Option<&Outputs>,
    ) -> Step {
        let mut step = Step::of::<RecoveryCluster>(action, outputs);
        if let Input::Timer(_) = action.input {
            step.text.make_ascii_lowercase();
        }
        let tell = |notification: &Notification| match *notification {
            Notification::Restart(node) => format!("restart to join {}", self.run.store.name(node)),
            other => format!("{other:?}"),
        };
        step.events = outputs.iter().flat_map(|outputs| &outputs.events).map(tell).collect();
        if let (None, Some(Item::Execution(record))) = (outputs, self.run.item(turn))
            && record.pre != record.post
        {
            step.events.push(format!("recorded as {} to {}", record.pre, record.post));
        }
        step
    }

    fn state(&self, model: &RecoveryCluster, node: NodeId) -> State {
        model.describe(node)
    }

    #[inline]
    fn waits_for(&self, action: &Action<Message, Timer>) -> Option<NodeId> {
        if let Input::Receive { from, .. } = action.input { Some(from) } else { None }
    }

    #[inline]
    fn releases(&self, outputs: &Outputs) -> bool {
        !outputs.sends.is_empty()
    }
}
