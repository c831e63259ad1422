//! Drives the recovery nodes with their records, and compares the two.

use std::hash::Hash;
use std::mem::discriminant;

use stepwell_core::logs::LineId;
use stepwell_core::run::{RecordedStep, Sent};
use stepwell_core::text::count;
use stepwell_core::trace::{
    Blocked, Citation, Comparison, Finality, InFlight, Problem, Script, Turn,
};
use stepwell_core::{Action, Cluster, Effects, Input, Model as _, Networked, NodeId, State, Time};

use super::order::{Item, OrderedRecords};
use super::store::{Execution, Id, Send};
use super::{blame, delivery, rules, scenario};
use crate::words::display_name;
use crate::{
    Kind, Location, Message, Model, Notification, OpenKind, RecoveryNode, Settings, Timer,
};

type Outputs = Effects<Message, Timer, Notification>;

pub(super) struct RecoveryScript<'a> {
    records: OrderedRecords<'a>,
    /// How the records break the `config` rule.
    misconfigured: Option<Problem>,
    /// What the model has sent.
    in_flight: InFlight<Message>,
}

impl<'a> RecoveryScript<'a> {
    pub(super) fn new(records: OrderedRecords<'a>, misconfigured: Option<Problem>) -> Self {
        Self { records, misconfigured, in_flight: InFlight::default() }
    }

    #[inline]
    fn action(&self, turn: Turn) -> Action<Message, Timer> {
        let input = match self.records.item(turn) {
            Some(Item::Start) | None => Input::Start { new_identity: false },
            Some(Item::Retry(_)) => Input::Timer(Timer::Retry),
            Some(Item::Execution(Execution { received: None, .. })) => Input::Timer(Timer::Timeout),
            Some(Item::Execution(Execution { received: Some((from, message)), .. })) => {
                Input::Receive { from: from.get(), message: self.records.trace.message(*message) }
            }
        };
        Action { node: turn.node, now: Time::ZERO, input }
    }

    fn quoted(&self, node: NodeId) -> String {
        format!("{:?}", self.records.trace.name(node))
    }

    /// A batch that is short is incomplete, and is compared as far as it goes.
    #[inline]
    fn compare_retry(&self, batch: &[Send], outputs: &Outputs, comparison: &mut Comparison) {
        comparison.observed(1);
        let short = batch.len() < self.records.full_length(batch);
        let mut expected = outputs.sends.iter();
        for (index, send) in batch.iter().enumerate() {
            let (target, message) = (send.target.get(), self.records.trace.message(send.message));
            // Any of a short batch's sends may be the missing ones.
            let later = || expected.clone().position(|sent| *sent == (target, message));
            let next = expected.nth(short.then(later).flatten().unwrap_or(0));
            let Some(&(to, sent)) = next else { break };
            comparison.record(index);
            comparison.field_with("message", sent.kind(), message.kind(), |kind| kind.to_string());
            if sent.kind() == message.kind() {
                comparison.field_with("target", to, target, |node| self.quoted(node));
            }
            if let (Some(own), Some(txid)) = (sent.txid(), message.txid()) {
                comparison.field_with("txid", own, txid, |txid| txid.to_string());
            }
            if (to, sent) != (target, message) {
                return;
            }
        }
        if (!short && batch.len() != outputs.sends.len()) || !outputs.events.is_empty() {
            comparison.record(outputs.sends.len());
            comparison.field_with("batch", outputs.sends.len(), batch.len(), |sends| {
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
        comparison: &mut Comparison,
    ) {
        comparison.observed(2);
        let (opening, restart) = match (&*outputs.events, &*outputs.sends) {
            ([] | [Notification::Completed], []) => (None, false),
            ([Notification::Opening(kind)], []) => (Some(*kind), false),
            ([Notification::Restart(_)], []) => (None, true),
            ([Notification::Rejected], []) => {
                return comparison.fail("replay", rejection(record, node));
            }
            _ => {
                return comparison
                    .fail("replay", format!("no record implies the model's {outputs:?}"));
            }
        };
        comparison.field("post", node.phase(), record.post);
        comparison.field("post_timeout", node.timeout_phase(), record.post_timeout);
        if restart || record.chosen.is_some() {
            let show = |node: Option<NodeId>| node.map_or(ABSENT.into(), |node| self.quoted(node));
            comparison.field_with("chosen", node.chosen(), record.chosen.map(Id::get), show);
        }
        if opening.or(record.open_kind).is_some() {
            let show = |kind: Option<OpenKind>| kind.map_or(ABSENT, Into::into).to_owned();
            comparison.field_with("open_kind", opening, record.open_kind, show);
        }
        if restart || record.restart {
            let show = |restart| if restart { "true" } else { ABSENT }.to_owned();
            comparison.field_with("restart", restart, record.restart, show);
        }
    }
}

const ABSENT: &str = "none";

fn rejection(record: &Execution, node: &RecoveryNode) -> String {
    let what = if record.kind == Kind::GossipAccepted { "gossip" } else { "IAmOpen" };
    format!("it accepted {what} in {}, where the protocol rejects it", node.phase())
}

impl Script for RecoveryScript<'_> {
    type Model = Model;

    fn names(&self) -> Vec<String> {
        self.records.trace.logs.iter().map(|log| log.name.clone()).collect()
    }

    fn participants(&self) -> Vec<(NodeId, Citation)> {
        scenario::participants(&self.records)
    }

    /// It has an address for each name, expected or not.
    fn model(&self) -> Model {
        let location = |node| Location {
            name: self.records.trace.name(node).to_owned(),
            txid: self.records.first_gossip(node).map(|(_, txid)| txid),
        };
        let locations = (0..self.records.locations).map(location).collect();
        Cluster::new(
            Settings { locations, ..Settings::default() },
            self.records.trace.logs.len(),
            0,
        )
    }

    fn turns(&self, node: NodeId) -> usize {
        self.records.turns(node)
    }

    fn lines(&self, turn: Turn) -> Vec<LineId> {
        self.records.line_ids(turn)
    }

    #[inline]
    fn before(
        &mut self,
        turn: Turn,
        model: &mut Model,
        comparison: &mut Comparison,
    ) -> Option<Action<Message, Timer>> {
        let action = self.action(turn);
        if turn.node >= self.records.locations {
            comparison.fail("replay", "only an expected location can take part");
        } else if let (Some(Item::Execution(record)), Some(node)) =
            (self.records.item(turn), model.observe(turn.node))
        {
            comparison.observed(1);
            if record.kind != Kind::IAmOpenAccepted {
                comparison.field("pre", node.phase(), record.pre);
            }
            comparison.field("pre_timeout", node.timeout_phase(), record.pre_timeout);
            if let Input::Receive { from, message } = action.input
                && self.in_flight.receive(from, turn.node, message, false).is_none()
            {
                comparison.wait("delivery", "no such message is on its way");
            }
        }
        Some(action)
    }

    #[inline]
    fn after(
        &mut self,
        turn: Turn,
        model: &Model,
        outputs: &Outputs,
        comparison: &mut Comparison,
    ) -> Option<NodeId> {
        match (self.records.item(turn), model.observe(turn.node)) {
            (Some(Item::Retry(batch)), _) => self.compare_retry(batch, outputs, comparison),
            (Some(Item::Execution(record)), Some(node)) => {
                self.compare_execution(record, node, outputs, comparison);
            }
            // A start is a step of the cluster, but CCF counts no action.
            _ => comparison.uncounted(),
        }
        outputs
            .sends
            .iter()
            .for_each(|&(to, message)| self.in_flight.send(turn.node, to, message, ()));
        (!outputs.sends.is_empty()).then_some(turn.node)
    }

    #[inline]
    fn waits_for(&self, turn: Turn) -> Option<NodeId> {
        if let Input::Receive { from, .. } = self.action(turn).input { Some(from) } else { None }
    }

    fn describe(&self, turn: Turn, outputs: Option<&Outputs>) -> RecordedStep {
        let action = self.action(turn);
        let mut step = RecordedStep::of::<Model>(&action, outputs);
        if let Input::Timer(_) = action.input {
            step.text.make_ascii_lowercase();
        }
        let tell = |notification: &Notification| match *notification {
            Notification::Restart(node) => {
                format!("restart to join {}", display_name(self.records.trace.name(node)))
            }
            other => format!("{other:?}"),
        };
        step.events = outputs.iter().flat_map(|outputs| &outputs.events).map(tell).collect();
        if let (None, Some(Item::Execution(record))) = (outputs, self.records.item(turn))
            && record.pre != record.post
        {
            step.events.push(format!("recorded as {} to {}", record.pre, record.post));
        }
        if let (None, Some(Item::Retry(batch))) = (outputs, self.records.item(turn)) {
            let text = |send: &Send| Model::label(&self.records.trace.message(send.message));
            let sent = |send: &Send| Sent { to: send.target.get(), text: text(send), lost: None };
            step.sends = batch.iter().map(sent).collect();
        }
        step
    }

    #[inline]
    fn kind_key(&self, turn: Turn, model: &Model, outputs: &Outputs) -> Option<impl Hash> {
        let item = self.records.item(turn)?;
        let kind = if let Item::Execution(record) = item { Some(record.kind as u8) } else { None };
        let phase = model.observe(turn.node)?.phase() as u8;
        // A step notifies at most once.
        Some((discriminant(&item), kind, phase, outputs.events.first().map(discriminant)))
    }

    fn state(&self, model: &Model, node: NodeId, refused: Option<Turn>) -> State {
        let mut state = model.describe(node);
        let past = (0..refused.map_or(0, |turn| turn.index + 1)).rev();
        let records = past.filter_map(|index| match self.records.item(Turn { node, index }) {
            Some(Item::Execution(record)) => Some(record),
            _ => None,
        });
        let Some(last) = records.clone().next() else { return state };
        let chosen = records.clone().find_map(|record| record.chosen);
        let open_kind = records.clone().find_map(|record| record.open_kind);
        state.phase = last.post.to_string();
        for (name, value) in &mut state.fields {
            *value = match name.as_str() {
                "timeout phase" => last.post_timeout.to_string(),
                "chosen" => chosen
                    .map_or(ABSENT.into(), |it| display_name(self.records.trace.name(it.get()))),
                "open kind" => open_kind.map_or(ABSENT, Into::into).to_owned(),
                _ => continue,
            };
        }
        state
    }

    /// CCF judges the replay only once nothing is incomplete. Before that, a mismatch is shown as
    /// the likely cause.
    fn diagnose(
        &self,
        model: &Model,
        _: Option<usize>,
        miscount: Option<Problem>,
        blocked: &[Blocked],
    ) -> Option<Problem> {
        let records = &self.records;
        let is_final = |problem: &Problem| problem.finality == Finality::Final;
        let failed = blocked.first().filter(|first| !first.obstacle.is_waiting());
        let mismatch = || Some(blame::mismatch(records, model, failed?));
        let absent =
            |problem| scenario::absentees(records).into_iter().fold(problem, Problem::note);
        let miscount =
            miscount.map(|problem| if is_final(&problem) { problem } else { absent(problem) });

        let rules = [rules::sequence, rules::start, rules::commit_order, rules::retry];
        let broken =
            self.misconfigured.iter().cloned().chain(rules.iter().filter_map(|rule| rule(records)));
        let problem = Problem::most_severe(broken.chain(miscount.clone().filter(is_final)));
        let undelivered = || blocked.first().and_then(|_| delivery::check(records));
        match problem.or_else(undelivered).or(miscount).or_else(|| scenario::check(records)) {
            Some(problem) if is_final(&problem) => Some(problem),
            Some(problem) => Some(blame::with_mismatch(problem, mismatch())),
            // A write may be logged after the records that follow it.
            None => (mismatch().or_else(|| Some(blocked.first()?.problem.clone())))
                .map(|problem| Problem { finality: Finality::Provisional, ..problem }),
        }
    }

    fn summary(&self, model: &Model, expected: Option<usize>) -> Vec<String> {
        scenario::summary(&self.records, model, expected)
    }

    fn warnings(&self, model: &Model) -> Vec<String> {
        Vec::from_iter(crate::progress::fork(model, |node| self.records.trace.name(node)))
    }
}
