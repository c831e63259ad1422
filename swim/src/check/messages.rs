//! Shows one node's packets to the properties that read them.

use stepwell_core::sim::{Findings, Step};
use stepwell_core::{Cluster, Input, Model, NodeId, Time};

use super::gossip::Gossip;
use super::lifeguard::Lifeguard;
use super::probe::{Ending, Prober};
use super::relay::Relays;
use super::scene::{Before, Delta, Scene, Turn};
use super::{merge, refutation};
use crate::spec::Observer;
use crate::{Kind, Packet, Record, Subject};

/// What those properties remember of one life of a node.
#[derive(Default)]
pub(super) struct Messages {
    prober: Prober,
    relays: Relays,
    gossip: Gossip,
    lifeguard: Lifeguard,
    /// The pulls and reconnections that it has begun unasked, since they were last taken.
    pub(super) contacts: u64,
}

impl Messages {
    pub(super) fn renew(&mut self) {
        self.prober.renew();
        self.relays.renew();
    }

    /// A step is read as the packet received, then the changes of view, then the packets sent.
    #[inline(always)]
    pub(super) fn step<S: Subject>(
        &mut self,
        scene: &Scene<S>,
        step: &Step<'_, Cluster<S>>,
        before: Before,
        (subject, observer): (&S, &Observer),
        deltas: &[Delta],
        findings: &mut Findings,
    ) {
        let (node, now) = (step.action.node, step.action.now);

        let packet;
        let received = match &step.action.input {
            Input::Receive { from, message } => {
                packet = S::decode(message);
                packet.as_ref().map(|packet| (*from, packet))
            }
            Input::Crash => return,
            _ => None,
        };

        let turn = &Turn {
            scene,
            node,
            now,
            observer,
            before,
            deltas,
            received,
            may_ignore: received
                .is_some_and(|(_, packet)| may_ignore(scene, observer, before, deltas, packet)),
            ended: step.effects.stopped || observer.member() != before.member,
            health: match S::EXPOSES.lifeguard {
                true => (subject.health(), subject.health()),
                false => (1, scene.bounds.max_health),
            },
        };

        if observer.is_leaving() {
            return self.leaving(turn, step, findings);
        }
        if !deltas.is_empty()
            || turn.ended
            || observer.incarnation().unwrap_or(0) != before.incarnation
        {
            self.gossip.changed(turn);
            if S::EXPOSES.lifeguard {
                self.lifeguard.changed(turn, findings);
            }
            let ending = self.prober.changed(turn, findings);
            self.ended(turn, ending, findings);
        }
        let mut owed = None;
        if let Some((from, packet)) = turn.heeded() {
            merge::received(turn, from, packet, findings);
            // The header of a packet from an earlier life can be an accusation too.
            if packet.accusation.is_some() || !packet.updates.is_empty() || from == node {
                refutation::received(turn, from, packet, findings);
                if S::EXPOSES.lifeguard {
                    self.lifeguard.received(turn, packet, &mut self.gossip, findings);
                }
            }
            let ending = self.prober.received(turn, from, packet, findings);
            self.ended(turn, ending, findings);
            owed = self.relays.received(turn, from, &packet.kind);
        }

        let helping = matches!(received, Some((_, Packet { kind: Kind::PingReq { .. }, .. })));
        if let (Some((from, Packet { kind: Kind::PingReq { seq, .. }, .. })), None) =
            (received, owed)
        {
            self.relays.allow(from, *seq, now);
        }
        let (mut state, mut asked) = (0, false);
        for (to, message) in &step.effects.sends {
            let Some(packet) = &S::decode(message) else { continue };
            match &packet.kind {
                Kind::Ping { seq, target } if !helping => {
                    let ending = self.prober.pinged(turn, *seq, target, packet, findings);
                    self.ended(turn, ending, findings);
                }
                Kind::PingReq { seq, target } => {
                    self.prober.asked(turn, *to, *seq, target, findings);
                    asked = true;
                }
                Kind::State => state += packet.updates.len(),
                Kind::Pull | Kind::Other => self.contacts += u64::from(received.is_none()),
                kind => self.relays.sent(turn, *to, kind, &mut owed, findings),
            }
            refutation::sent(turn, *to, packet, findings);
            self.gossip.sent(turn, *to, packet, findings);
        }

        if asked {
            self.prober.count_helpers(turn, findings);
        }
        if let Some(owed) = owed {
            owed.report(turn, findings);
        }
        if let Some((from, Packet { kind: Kind::Pull, .. })) = turn.heeded() {
            merge::pulled(turn, from, state, findings);
        }
        if let Some((from, Packet { kind: Kind::Other, accusation: Some(accusation), .. })) =
            turn.heeded()
        {
            let answered = step.effects.sends.iter().any(|&(to, _)| to == from);
            refutation::sought(turn, from, accusation, answered, findings);
        }
        if S::EXPOSES.lifeguard {
            self.lifeguard.check_health(turn, findings);
        }
    }

    /// A node that is leaving may go on working or not, so only what it says is judged.
    #[cold]
    fn leaving<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        step: &Step<'_, Cluster<S>>,
        findings: &mut Findings,
    ) {
        if matches!(step.action.input, Input::Leave) {
            self.gossip.leave(turn);
        }
        for (to, message) in &step.effects.sends {
            let Some(packet) = &S::decode(message) else { continue };
            refutation::sent(turn, *to, packet, findings);
            self.gossip.farewell(turn, *to, packet, findings);
        }
        if step.effects.stopped {
            self.gossip.stopped(turn, findings);
        }
    }

    #[inline]
    fn ended<S: Subject>(
        &mut self,
        turn: &Turn<'_, S>,
        ending: Option<Ending>,
        findings: &mut Findings,
    ) {
        if let Some(ending) = ending.filter(|_| S::EXPOSES.lifeguard) {
            self.lifeguard.probe_ended(turn, ending, &mut self.gossip, findings);
        }
    }

    /// Looks for what a running node has left undone for too long.
    #[inline]
    pub(super) fn poll<S: Subject>(
        &mut self,
        scene: &Scene<S>,
        at: (NodeId, Time),
        observer: &Observer,
        findings: &mut Findings,
    ) {
        if !observer.is_leaving() {
            self.prober.check_pace(scene, at, findings);
            self.relays.poll(scene, at, findings);
            self.lifeguard.poll(scene, at, findings);
        }
    }
}

/// Whether a step handed a node a packet that it had to act on, and left it its identity.
pub(super) fn heeds<S: Subject>(
    scene: &Scene<S>,
    step: &Step<'_, Cluster<S>>,
    before: Before,
    deltas: &[Delta],
) -> bool {
    let (Input::Receive { message, .. }, Some(observer)) =
        (&step.action.input, scene.spec.observe(step.action.node))
    else {
        return false;
    };
    let heeded = |packet| !may_ignore(scene, observer, before, deltas, &packet);
    observer.member() == before.member && S::decode(message).map_or(!S::EXPOSES.messages, heeded)
}

#[inline]
fn may_ignore<S: Subject>(
    scene: &Scene<S>,
    observer: &Observer,
    before: Before,
    deltas: &[Delta],
    packet: &Packet<'_, S::Identity>,
) -> bool {
    let from_the_dead = || {
        let sender = packet.sender.as_ref().map(|sender| scene.find(&sender.member));
        // A sender whose record changed was heard, even if what it said was that it leaves.
        let is_live = |sender| {
            sender == before.member
                || observer.record(sender).is_some_and(Record::is_live)
                || deltas.iter().any(|delta| delta.member == sender)
        };
        sender.is_some_and(|sender| !sender.is_some_and(is_live))
    };
    packet.recipient.as_ref().is_some_and(|to| to != scene.spec.identity(before.member))
        || S::HABITS.ignores_the_dead && from_the_dead()
        || observer.is_leaving()
}
