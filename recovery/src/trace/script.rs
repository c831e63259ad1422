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

use super::order::{Item, Ordered};
use super::store::{Execution, Id, Send};
use super::{blame, delivery, rules, scenario};
use crate::words::display_name;
use crate::{
    Kind, Location, Message, Model, Notification, OpenKind, RecoveryNode, Settings, Timer,
};

type Outputs = Effects<Message, Timer, Notification>;

pub(super) struct RecoveryScript<'a> {
    run: Ordered<'a>,
    /// How the records break the `config` rule.
    misconfigured: Option<Problem>,
    /// What the model has sent.
    in_flight: InFlight<Message>,
}

impl<'a> RecoveryScript<'a> {
    pub(super) fn new(run: Ordered<'a>, misconfigured: Option<Problem>) -> Self {
        Self { run, misconfigured, in_flight: InFlight::default() }
    }

    #[inline]
    fn action(&self, turn: Turn) -> Action<Message, Timer> {
        let input = match self.run.item(turn) {
            Some(Item::Start) | None => Input::Start { new_identity: false },
            Some(Item::Retry(_)) => Input::Timer(Timer::Retry),
            Some(Item::Execution(Execution { received: None, .. })) => Input::Timer(Timer::Timeout),
            Some(Item::Execution(Execution { received: Some((from, message)), .. })) => {
                Input::Receive { from: from.get(), message: self.run.store.message(*message) }
            }
        };
        Action { node: turn.node, now: Time::ZERO, input }
    }

    fn quoted(&self, node: NodeId) -> String {
        format!("{:?}", self.run.store.name(node))
    }

    /// A batch that is short is incomplete, and is compared as far as it goes.
    #[inline]
    fn compare_retry(&self, batch: &[Send], outputs: &Outputs, check: &mut Comparison) {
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
        check: &mut Comparison,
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
            let show = |kind: Option<OpenKind>| kind.map_or(ABSENT, Into::into).to_owned();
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
    type Model = Model;

    fn names(&self) -> Vec<String> {
        self.run.store.logs.iter().map(|log| log.name.clone()).collect()
    }

    fn participants(&self) -> Vec<(NodeId, Citation)> {
        scenario::participants(&self.run)
    }

    /// It has an address for each name, expected or not.
    fn model(&self) -> Model {
        let location = |node| Location {
            name: self.run.store.name(node).to_owned(),
            txid: self.run.first_gossip(node).map(|(_, txid)| txid),
        };
        let locations = (0..self.run.locations).map(location).collect();
        Cluster::new(Settings { locations, ..Settings::default() }, self.run.store.logs.len(), 0)
    }

    fn turns(&self, node: NodeId) -> usize {
        self.run.turns(node)
    }

    fn lines(&self, turn: Turn) -> Vec<LineId> {
        self.run.places(turn)
    }

    #[inline]
    fn before(
        &mut self,
        turn: Turn,
        model: &mut Model,
        check: &mut Comparison,
    ) -> Option<Action<Message, Timer>> {
        let action = self.action(turn);
        if turn.node >= self.run.locations {
            check.fail("replay", "only an expected location can take part");
        } else if let (Some(Item::Execution(record)), Some(node)) =
            (self.run.item(turn), model.observe(turn.node))
        {
            check.observed(1);
            if record.kind != Kind::IAmOpenAccepted {
                check.field("pre", node.phase(), record.pre);
            }
            check.field("pre_timeout", node.timeout_phase(), record.pre_timeout);
            if let Input::Receive { from, message } = action.input
                && self.in_flight.receive(from, turn.node, message, false).is_none()
            {
                check.wait("delivery", "no such message is on its way");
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
        check: &mut Comparison,
    ) -> Option<NodeId> {
        match (self.run.item(turn), model.observe(turn.node)) {
            (Some(Item::Retry(batch)), _) => self.compare_retry(batch, outputs, check),
            (Some(Item::Execution(record)), Some(node)) => {
                self.compare_execution(record, node, outputs, check);
            }
            // A start is a step of the cluster, but CCF counts no action.
            _ => check.uncounted(),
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
                format!("restart to join {}", display_name(self.run.store.name(node)))
            }
            other => format!("{other:?}"),
        };
        step.events = outputs.iter().flat_map(|outputs| &outputs.events).map(tell).collect();
        if let (None, Some(Item::Execution(record))) = (outputs, self.run.item(turn))
            && record.pre != record.post
        {
            step.events.push(format!("recorded as {} to {}", record.pre, record.post));
        }
        if let (None, Some(Item::Retry(batch))) = (outputs, self.run.item(turn)) {
            let text = |send: &Send| Model::label(&self.run.store.message(send.message));
            let sent = |send: &Send| Sent { to: send.target.get(), text: text(send), lost: None };
            step.sends = batch.iter().map(sent).collect();
        }
        step
    }

    #[inline]
    fn kind_key(&self, turn: Turn, model: &Model, outputs: &Outputs) -> Option<impl Hash> {
        let item = self.run.item(turn)?;
        let kind = if let Item::Execution(record) = item { Some(record.kind as u8) } else { None };
        let phase = model.observe(turn.node)?.phase() as u8;
        // A step notifies at most once.
        Some((discriminant(&item), kind, phase, outputs.events.first().map(discriminant)))
    }

    fn state(&self, model: &Model, node: NodeId, refused: Option<Turn>) -> State {
        let mut state = model.describe(node);
        let past = (0..refused.map_or(0, |turn| turn.index + 1)).rev();
        let records = past.filter_map(|index| match self.run.item(Turn { node, index }) {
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
                "chosen" => {
                    chosen.map_or(ABSENT.into(), |it| display_name(self.run.store.name(it.get())))
                }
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
        let run = &self.run;
        let is_final = |problem: &Problem| problem.finality == Finality::Final;
        let failed = blocked.first().filter(|first| !first.obstacle.is_waiting());
        let mismatch = || Some(blame::mismatch(run, model, failed?));
        let absent = |problem| scenario::absentees(run).into_iter().fold(problem, Problem::note);
        let miscount =
            miscount.map(|problem| if is_final(&problem) { problem } else { absent(problem) });

        let rules = [rules::sequence, rules::start, rules::commit_order, rules::retry];
        let broken =
            self.misconfigured.iter().cloned().chain(rules.iter().filter_map(|rule| rule(run)));
        let problem = Problem::most_severe(broken.chain(miscount.clone().filter(is_final)));
        let undelivered = || blocked.first().and_then(|_| delivery::check(run));
        match problem.or_else(undelivered).or(miscount).or_else(|| scenario::check(run)) {
            Some(problem) if is_final(&problem) => Some(problem),
            Some(problem) => Some(blame::with_mismatch(problem, mismatch())),
            // A write may be logged after the records that follow it.
            None => (mismatch().or_else(|| Some(blocked.first()?.problem.clone())))
                .map(|problem| Problem { finality: Finality::Provisional, ..problem }),
        }
    }

    fn summary(&self, model: &Model, expected: Option<usize>) -> Vec<String> {
        scenario::summary(&self.run, model, expected)
    }

    fn warnings(&self, model: &Model) -> Vec<String> {
        Vec::from_iter(crate::progress::fork(model, |node| self.run.store.name(node)))
    }
}
