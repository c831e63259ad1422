//! The other side of `probe`: a node acks the pings that name it, and helps when it is asked.

use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time};

use super::names::PROBE;
use super::scene::{Scene, Turn};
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
    nacked: bool,
}

/// What a node must send in this step: for whom, and under which of that node's numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owed {
    Ack(NodeId, u64),
    RelayedAck(NodeId, u64),
    Ping(NodeId, u64),
}

impl Relays {
    /// A node that renews its identity may abandon its relays, or go on with them.
    pub(super) fn renew(&mut self) {
        self.0.iter_mut().for_each(|relay| relay.seq = None);
    }

    /// Notes a request that the node is free to ignore.
    #[cold]
    pub(super) fn allow(&mut self, origin: NodeId, origin_seq: u64, since: Time) {
        self.0.push(Relay { seq: None, origin, origin_seq, since, nacked: false });
    }

    #[inline(always)]
    pub(super) fn received<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        from: NodeId,
        kind: &Kind<S::Identity>,
    ) -> Option<Owed> {
        match kind {
            Kind::Ping { seq, target } => {
                (target == turn.identity()).then_some(Owed::Ack(from, *seq))
            }
            Kind::PingReq { seq, target } => {
                (target != turn.identity()).then_some(Owed::Ping(from, *seq))
            }
            Kind::Ack { seq } => {
                let relay = self.0.remove(self.0.iter().position(|relay| relay.seq == Some(*seq))?);
                let in_time = turn.now - relay.since <= turn.scene.bounds.indirect_window;
                in_time.then_some(Owed::RelayedAck(relay.origin, relay.origin_seq))
            }
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn sent<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        to: NodeId,
        kind: &Kind<S::Identity>,
        owed: &mut Option<Owed>,
        findings: &mut Findings,
    ) {
        let received = turn.received.map(|(_, Packet { kind, .. })| kind);
        match (kind, *owed) {
            (
                &Kind::Ack { seq },
                Some(Owed::Ack(peer, wanted) | Owed::RelayedAck(peer, wanted)),
            ) if (to, seq) == (peer, wanted) => {
                *owed = None;
            }
            (Kind::Ack { .. }, _) => {
                let why = match received {
                    // A helper may relay an ack that came too late to be owed.
                    Some(Kind::Ack { .. }) => return,
                    Some(Kind::Ping { target, .. } | Kind::PingReq { target, .. })
                        if target == turn.identity() =>
                    {
                        return;
                    }
                    Some(Kind::Ping { target, .. }) => {
                        format!("as {:?}, for a ping of {target:?}", turn.identity())
                    }
                    _ => "that answers nothing".to_owned(),
                };
                turn.fail_with(findings, PROBE, to, || format!("sends node {to} an ack {why}"));
            }
            (Kind::Ping { seq, target }, Some(Owed::Ping(origin, origin_seq))) => {
                if matches!(received, Some(Kind::PingReq { target: wanted, .. }) if wanted == target)
                {
                    let (seq, since) = (Some(*seq), turn.now);
                    self.0.push(Relay { seq, origin, origin_seq, since, nacked: false });
                    *owed = None;
                }
            }
            (&Kind::Nack { seq }, _) => self.nacked(turn, to, seq, findings),
            _ => {}
        }
    }

    #[inline(never)]
    fn nacked<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        to: NodeId,
        seq: u64,
        findings: &mut Findings,
    ) {
        let Some(after) = turn.scene.bounds.nack_after else { return };
        let due = |relay: &&mut Relay| {
            (relay.origin, relay.origin_seq, relay.nacked) == (to, seq, false)
                && relay.since + after <= turn.now + turn.scene.slack
        };
        // Of two copies of a request, it answers the one that must be answered.
        match self.0.iter_mut().filter(due).min_by_key(|it| it.is_optional(turn.scene, turn.node)) {
            Some(relay) => {
                relay.check(turn.scene, (turn.node, turn.now), findings);
                relay.nacked = true;
            }
            None => turn.fail_with(findings, PROBE, to, || {
                format!("nacks a request of node {to}, which has not waited {after} for an answer")
            }),
        }
    }

    #[inline]
    pub(super) fn poll<S: Subject>(
        &mut self,
        scene: &Scene<S>,
        at: (NodeId, Time),
        findings: &mut Findings,
    ) {
        self.0.retain(|relay| {
            let owes_nack = relay.check(scene, at, findings);
            owes_nack || at.1 <= relay.since + scene.bounds.indirect_window
        });
    }
}

impl Relay {
    /// A node that was paused for the whole window may find a request not worth an answer.
    fn is_optional<S: Subject>(&self, scene: &Scene<S>, node: NodeId) -> bool {
        self.seq.is_none() || scene.awake_since[node] >= self.since + scene.bounds.indirect_window
    }

    /// Says whether a nack may yet come in time.
    fn check<S: Subject>(
        &self,
        scene: &Scene<S>,
        (node, now): (NodeId, Time),
        findings: &mut Findings,
    ) -> bool {
        let Some(after) = scene.bounds.nack_after.filter(|_| !self.nacked) else { return false };
        let in_time = now <= (self.since + after).max(scene.awake_since[node]) + scene.slack;
        if !in_time && !self.is_optional(scene, node) {
            findings.fail(PROBE, &[node, self.origin], || {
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
    pub(super) fn report<S: Subject>(self, turn: &Turn<'_, S>, findings: &mut Findings) {
        let (peer, what) = match self {
            _ if turn.ended => return,
            Self::Ack(peer, _) => (peer, format!("a ping from node {peer}, but does not ack it")),
            Self::RelayedAck(peer, _) => {
                (peer, format!("the ack for a request of node {peer}, but does not relay it"))
            }
            Self::Ping(peer, _) => {
                (peer, format!("a ping-req from node {peer}, but does not ping its target"))
            }
        };
        turn.fail_with(findings, PROBE, peer, || format!("is handed {what}"));
    }
}
