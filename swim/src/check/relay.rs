//! The other side of `probe`: a node acks the pings that name it, and helps when it is asked.

use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time};

use super::rules::{ACK, LATE_RELAY, NACK, RELAY, STRAY_ACK};
use super::transition::Transition;
use super::views::Views;
use crate::{Kind, Packet, Subject, Target};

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
pub(super) enum Owed {
    Ack(NodeId, u64),
    /// With the rule that asks for it, and the step of the request.
    RelayedAck(NodeId, u64, &'static str, usize),
    Ping(NodeId, u64),
}

impl Relays {
    /// A node that renews its identity may abandon its relays, or go on with them.
    pub(super) fn renew(&mut self) {
        self.0.iter_mut().for_each(|relay| relay.seq = None);
    }

    /// Notes a request that the node is free to ignore.
    #[cold]
    pub(super) fn allow<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        origin: NodeId,
        origin_seq: u64,
    ) {
        let (since, step) = (transition.now, transition.step);
        self.0.push(Relay { seq: None, origin, origin_seq, since, step, nacked: false });
    }

    #[inline(always)]
    pub(super) fn received<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        from: NodeId,
        kind: &Kind<S::Identity>,
    ) -> Option<Owed> {
        match kind {
            Kind::Ping { seq, target } => transition.is(target).then_some(Owed::Ack(from, *seq)),
            Kind::PingReq { seq, target } => {
                // Whoever else was at its own address is gone.
                let views = transition.views;
                let address = match target {
                    Target::Member(member) => {
                        views.find(member).and_then(|it| views.spec.address(it))
                    }
                    Target::Address(address) => Some(*address),
                };
                (address != Some(transition.node)).then_some(Owed::Ping(from, *seq))
            }
            Kind::Ack { seq } => {
                let relay = self.0.remove(self.0.iter().position(|relay| relay.seq == Some(*seq))?);
                let (views, waited) = (transition.views, transition.now - relay.since);
                // Any helper waits as long as it would in a probe of its own.
                let least = views.bounds.timeout.min(views.bounds.indirect_window) - views.slack;
                let rule = if waited <= least { RELAY } else { LATE_RELAY };
                let owed = Owed::RelayedAck(relay.origin, relay.origin_seq, rule, relay.step);
                (waited <= views.bounds.indirect_window).then_some(owed)
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn sent<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        to: NodeId,
        kind: &Kind<S::Identity>,
        owed: &mut Option<Owed>,
        findings: &mut Findings,
    ) {
        let received = transition.received.map(|(_, Packet { kind, .. })| kind);
        match (kind, *owed) {
            (
                &Kind::Ack { seq },
                Some(Owed::Ack(peer, wanted) | Owed::RelayedAck(peer, wanted, ..)),
            ) if (to, seq) == (peer, wanted) => {
                *owed = None;
            }
            (Kind::Ack { .. }, _) => {
                let why = match received {
                    // A helper may relay an ack that came too late to be owed.
                    Some(Kind::Ack { .. }) => return,
                    Some(Kind::Ping { target, .. } | Kind::PingReq { target, .. })
                        if transition.is(target) =>
                    {
                        return;
                    }
                    Some(Kind::Ping { target, .. }) => {
                        format!("as {:?}, for a ping of {target:?}", transition.identity())
                    }
                    _ => "that answers nothing".to_owned(),
                };
                transition.fail_with(findings, STRAY_ACK, to, &[], || {
                    format!("sends node {to} an ack {why}")
                });
            }
            (Kind::Ping { seq, target }, Some(Owed::Ping(origin, origin_seq))) => {
                if matches!(received, Some(Kind::PingReq { target: wanted, .. }) if wanted == target)
                {
                    let (seq, since, step) = (Some(*seq), transition.now, transition.step);
                    self.0.push(Relay { seq, origin, origin_seq, since, step, nacked: false });
                    *owed = None;
                }
            }
            (&Kind::Nack { seq }, _) => self.nacked(transition, to, seq, findings),
            _ => {}
        }
    }

    #[inline(never)]
    fn nacked<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        to: NodeId,
        seq: u64,
        findings: &mut Findings,
    ) {
        let after = nack_after(transition.views);
        let due = |relay: &&mut Relay| {
            (relay.origin, relay.origin_seq, relay.nacked) == (to, seq, false)
                && relay.since + after <= transition.now + transition.views.slack
        };
        // Of two copies of a request, it answers the one that must be answered.
        match self
            .0
            .iter_mut()
            .filter(due)
            .min_by_key(|it| it.is_optional(transition.views, transition.node))
        {
            Some(relay) => {
                relay.check(transition.views, (transition.node, transition.now), findings);
                relay.nacked = true;
            }
            None => transition.fail_with(findings, NACK, to, &[], || {
                format!("nacks a request of node {to}, which has not waited {after} for an answer")
            }),
        }
    }

    #[inline]
    pub(super) fn poll<S: Subject>(
        &mut self,
        views: &Views<S>,
        at: (NodeId, Time),
        findings: &mut Findings,
    ) {
        self.0.retain(|relay| {
            let owes_nack = relay.check(views, at, findings);
            owes_nack || at.1 <= relay.since + views.bounds.indirect_window
        });
    }
}

/// A helper nacks half way through the time that the prober gives it.
fn nack_after<S: Subject>(views: &Views<S>) -> Time {
    views.bounds.indirect_window / 2
}

impl Relay {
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
            views.fail_at(findings, NACK, &[node, self.origin], &[self.step], || {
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

impl Owed {
    /// Reports that the step did not send it.
    #[cold]
    pub(super) fn report<S: Subject>(
        self,
        transition: &Transition<'_, S>,
        findings: &mut Findings,
    ) {
        let (rule, peer, step, packet, omission) = match self {
            _ if transition.ended => return,
            Self::Ack(peer, _) => (ACK, peer, None, "a ping from", "ack it"),
            Self::RelayedAck(peer, _, rule, step) => {
                (rule, peer, Some(step), "the ack for a request of", "relay it")
            }
            Self::Ping(peer, _) => (RELAY, peer, None, "a ping-req from", "ping its target"),
        };
        transition.fail_with(findings, rule, peer, step.as_slice(), || {
            format!("is handed {packet} node {peer}, but does not {omission}")
        });
    }
}
