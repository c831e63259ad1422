//! The other side of `probe`: a node acks the pings that name it, and helps when it is asked.

use std::mem::discriminant;

use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time};

use super::node_step::NodeStep;
use super::rules::{ACK, EVERY_RELAY, NACK, RELAY, STRAY_ACK};
use super::views::Views;
use crate::{Kind, Packet, Subject};

/// The pings that a node has sent as a helper, and had no ack for.
#[derive(Default)]
pub(super) struct Relays(Vec<Relay>);

struct Relay {
    /// The number of its ping, unless it need not act on the request, although it may.
    seq: Option<u64>,
    origin: NodeId,
    origin_seq: u64,
    since: Time,
    step: usize,
    nacked: bool,
}

/// What a node must send in this step: for whom, and under which of that node's numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reply {
    Ack(NodeId, u64),
    /// With the rule that asks for it, and the step of the request.
    RelayedAck(NodeId, u64, &'static str, usize),
    /// With the rule that asks for it.
    Ping(NodeId, u64, &'static str),
}

impl Relays {
    /// A node that renews its identity may abandon its relays, or go on with them.
    pub(super) fn renew(&mut self) {
        self.0.iter_mut().for_each(|relay| relay.seq = None);
    }

    /// Is called for a packet that the node is free to ignore, and so may have relayed.
    pub(super) fn maybe_received<I>(&mut self, kind: &Kind<I>) {
        if let &Kind::Ack { seq } = kind {
            self.0.iter_mut().filter(|it| it.seq == Some(seq)).for_each(|it| it.seq = None);
        }
    }

    /// Notes a request that the node is free to ignore.
    #[cold]
    pub(super) fn allow<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        origin: NodeId,
        origin_seq: u64,
    ) {
        self.0.push(Relay::new(step, None, origin, origin_seq));
    }

    pub(super) fn received<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        from: NodeId,
        kind: &Kind<S::Identity>,
    ) -> Option<Reply> {
        match kind {
            Kind::Ping { seq, target } => step.is(target).then_some(Reply::Ack(from, *seq)),
            Kind::PingReq { seq, target } => {
                // Whoever else was at its own address is gone.
                let address = step.views.address_of(target);
                // A helper may not know the address of an unknown member, and need not ping the dead.
                let known =
                    step.live_targets(target).next().is_some() && !step.views.is_vacant(target);
                let rule = if known { RELAY } else { EVERY_RELAY };
                (address != Some(step.node)).then_some(Reply::Ping(from, *seq, rule))
            }
            Kind::Ack { seq } => {
                let relay = self.0.remove(self.0.iter().position(|relay| relay.seq == Some(*seq))?);
                let (views, waited) = (step.views, step.now - relay.since);
                // Any helper waits as long as it would in a probe of its own.
                let least = views.bounds.timeout.min(views.bounds.indirect_window) - views.slack;
                let rule = if waited <= least { RELAY } else { EVERY_RELAY };
                let reply = Reply::RelayedAck(relay.origin, relay.origin_seq, rule, relay.step);
                (waited <= views.bounds.indirect_window).then_some(reply)
            }
            _ => None,
        }
    }

    pub(super) fn sent<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        to: NodeId,
        kind: &Kind<S::Identity>,
        reply: &mut Option<Reply>,
        findings: &mut Findings,
    ) {
        let received = step.received.map(|(_, Packet { kind, .. })| kind);
        match (kind, *reply) {
            (
                &Kind::Ack { seq },
                Some(Reply::Ack(peer, wanted) | Reply::RelayedAck(peer, wanted, ..)),
            ) if (to, seq) == (peer, wanted) => {
                *reply = None;
            }
            (Kind::Ack { .. }, _) => {
                let why = match received {
                    // A helper may relay an ack that came too late for it to have to.
                    Some(Kind::Ack { .. }) => return,
                    Some(Kind::Ping { target, .. } | Kind::PingReq { target, .. })
                        if step.is(target) =>
                    {
                        return;
                    }
                    Some(Kind::Ping { target, .. }) => {
                        format!("as {:?}, for a ping of {target:?}", step.identity())
                    }
                    _ => "that answers nothing".to_owned(),
                };
                step.fail_about_peer(findings, STRAY_ACK, to, &[], &|| {
                    format!("sends node {to} an ack {why}")
                });
            }
            (Kind::Ping { seq, target }, Some(Reply::Ping(origin, origin_seq, _))) => {
                // The request may name a member where the ping has only an address, or the reverse.
                let is_there = |it| step.views.address_of(it).is_none_or(|address| address == to);
                let is_for = |wanted| {
                    is_there(wanted)
                        && (wanted == target
                            || discriminant(wanted) != discriminant(target) && is_there(target))
                };
                if matches!(received, Some(Kind::PingReq { target: wanted, .. }) if is_for(wanted))
                {
                    self.0.push(Relay::new(step, Some(*seq), origin, origin_seq));
                    *reply = None;
                }
            }
            (&Kind::Nack { seq }, _) => self.nacked(step, to, seq, findings),
            _ => {}
        }
    }

    fn nacked<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        to: NodeId,
        seq: u64,
        findings: &mut Findings,
    ) {
        let after = nack_after(step.views);
        let due = |relay: &&mut Relay| {
            (relay.origin, relay.origin_seq, relay.nacked) == (to, seq, false)
                && relay.since + after <= step.now + step.views.slack
        };
        // Of two copies of a request, it answers the one that must be answered.
        match self.0.iter_mut().filter(due).min_by_key(|it| it.is_optional(step.views, step.node)) {
            Some(relay) => {
                relay.check(step.views, (step.node, step.now), findings);
                relay.nacked = true;
            }
            None => step.fail_about_peer(findings, NACK, to, &[], &|| {
                format!("nacks a request of node {to}, which has not waited {after} for an answer")
            }),
        }
    }

    pub(super) fn poll<S: Subject>(
        &mut self,
        views: &Views<S>,
        at: (NodeId, Time),
        findings: &mut Findings,
    ) {
        self.0.retain(|relay| {
            let nack_pending = relay.check(views, at, findings);
            nack_pending || at.1 <= relay.since + views.bounds.indirect_window
        });
    }
}

/// A helper nacks half way through the time that the prober gives it.
fn nack_after<S: Subject>(views: &Views<S>) -> Time {
    views.bounds.indirect_window / 2
}

impl Relay {
    fn new<S: Subject>(
        step: &NodeStep<'_, S>,
        seq: Option<u64>,
        origin: NodeId,
        origin_seq: u64,
    ) -> Self {
        Self { seq, origin, origin_seq, since: step.now, step: step.number, nacked: false }
    }

    /// A node that was paused for the whole window may find a request not worth an answer.
    fn is_optional<S: Subject>(&self, views: &Views<S>, node: NodeId) -> bool {
        self.seq.is_none() || views.awake_since[node] >= self.since + views.bounds.indirect_window
    }

    /// Says whether a nack may yet come in time.
    fn check<S: Subject>(
        &self,
        views: &Views<S>,
        (node, now): (NodeId, Time),
        findings: &mut Findings,
    ) -> bool {
        if self.nacked {
            return false;
        }
        let after = nack_after(views);
        let in_time = now <= (self.since + after).max(views.awake_since[node]) + views.slack;
        if !in_time && !self.is_optional(views, node) {
            views.fail_at(findings, NACK, &[node, self.origin], &[self.step], &|| {
                format!(
                    "node {node} has had no ack to relay to node {} for {}, and should have nacked \
                     after {after}",
                    self.origin,
                    now - self.since
                )
            });
        }
        in_time
    }
}

impl Reply {
    /// Reports that the step did not send it.
    #[cold]
    pub(super) fn report<S: Subject>(self, step: &NodeStep<'_, S>, findings: &mut Findings) {
        let (rule, peer, request, packet, omission) = match self {
            _ if step.ended => return,
            Self::Ack(peer, _) => (ACK, peer, None, "a ping from", "ack it"),
            Self::RelayedAck(peer, _, rule, request) => {
                (rule, peer, Some(request), "the ack for a request of", "relay it")
            }
            Self::Ping(peer, _, rule) => (rule, peer, None, "a ping-req from", "ping its target"),
        };
        step.fail_about_peer(findings, rule, peer, request.as_slice(), &|| {
            format!("is handed {packet} node {peer}, but does not {omission}")
        });
    }
}
