//! Shows one node's packets to the properties that read them.

use stepwell_core::sim::{Findings, Step};
use stepwell_core::{Cluster, Input, Model, NodeId, Time};

use super::gossip::Gossip;
use super::lifeguard::Lifeguard;
use super::probe::Ending;
use super::prober::Prober;
use super::relay::Relays;
use super::transition::{Before, Delta, Transition};
use super::views::Views;
use super::{hygiene, merge, refutation};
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
        views: &Views<S>,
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
                packet = S::decode(message, *from, node);
                packet.as_ref().map(|packet| (*from, packet))
            }
            Input::Crash => return,
            _ => None,
        };

        let transition = &Transition {
            views,
            step: step.number,
            node,
            now,
            observer,
            before,
            deltas,
            received,
            may_ignore: received
                .is_some_and(|received| may_ignore(views, observer, before, deltas, received)),
            ended: step.effects.stopped || observer.member() != before.member,
            health: match views.asked.lifeguard {
                true => (subject.health(), subject.health()),
                false => (1, views.bounds.max_health),
            },
        };

        if observer.is_leaving() {
            return self.leaving(transition, step, findings);
        }
        if !deltas.is_empty()
            || transition.ended
            || observer.incarnation().unwrap_or(0) != before.incarnation
        {
            if views.asked.gossip {
                self.gossip.changed(transition);
            }
            if views.asked.lifeguard {
                self.lifeguard.changed(transition, findings);
            }
            let ending = self.prober.changed(transition, findings);
            self.ended(transition, ending, findings);
        }
        let mut owed = None;
        if let Some((from, packet)) = transition.to_handle() {
            merge::received(transition, from, packet, findings);
            // The header of a packet from an earlier life can be an accusation too.
            if packet.accusation.is_some() || !packet.updates.is_empty() || from == node {
                refutation::received(transition, from, packet, findings);
                if views.asked.lifeguard {
                    self.lifeguard.received(transition, packet, findings);
                    self.spread_confirmations();
                }
            }
            let (ending, accused) = self.prober.received(transition, from, packet, findings);
            if let Some(accused) = accused {
                refutation::acked(transition, accused, findings);
            }
            self.ended(transition, ending, findings);
            owed = self.relays.received(transition, from, &packet.kind);
        }

        let helping = matches!(received, Some((_, Packet { kind: Kind::PingReq { .. }, .. })));
        if let (Some((from, Packet { kind: Kind::PingReq { seq, .. }, .. })), None) =
            (received, owed)
        {
            self.relays.allow(transition, from, *seq);
        }
        let (mut state, mut asked) = (0, false);
        for (to, message) in &step.effects.sends {
            let Some(packet) = &S::decode(message, transition.node, *to) else { continue };
            match &packet.kind {
                Kind::Ping { seq, target } if !helping => {
                    let ending =
                        self.prober.pinged(transition, (*to, packet), (*seq, target), findings);
                    self.ended(transition, ending, findings);
                }
                Kind::PingReq { seq, target } => {
                    self.prober.asked(transition, *to, (*seq, target), findings);
                    asked = true;
                }
                Kind::State => state += packet.updates.len(),
                Kind::Pull | Kind::Other => self.contacts += u64::from(received.is_none()),
                kind => {
                    if matches!(kind, Kind::Ack { .. }) {
                        refutation::replied(transition, *to, packet, findings);
                    }
                    self.relays.sent(transition, *to, kind, &mut owed, findings);
                }
            }
            refutation::sent(transition, *to, packet, findings);
            hygiene::packet_size(transition, *to, packet, findings);
            if views.asked.gossip {
                self.gossip.sent(transition, packet, findings);
            }
        }

        if asked {
            self.prober.count_helpers(transition, findings);
        }
        if let Some(owed) = owed {
            owed.report(transition, findings);
        }
        if let Some((from, Packet { kind: Kind::Pull, .. })) = transition.to_handle() {
            merge::pulled(transition, from, state, findings);
        }
        if let Some((from, Packet { kind: Kind::Other, accusation: Some(accusation), .. })) =
            transition.to_handle()
        {
            let answered = step.effects.sends.iter().any(|&(to, _)| to == from);
            refutation::accused(transition, from, accusation, answered, findings);
        }
        if views.asked.lifeguard {
            self.lifeguard.check_health(transition, findings);
        }
    }

    /// A node that is leaving may go on working or not, so only what it says is judged.
    #[cold]
    fn leaving<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        step: &Step<'_, Cluster<S>>,
        findings: &mut Findings,
    ) {
        if matches!(step.action.input, Input::Leave) {
            self.gossip.leave(transition);
        }
        for (to, message) in &step.effects.sends {
            let Some(packet) = &S::decode(message, transition.node, *to) else { continue };
            refutation::sent(transition, *to, packet, findings);
            refutation::sent_while_leaving(transition, *to, packet, findings);
            hygiene::packet_size(transition, *to, packet, findings);
            self.gossip.sent_while_leaving(transition, packet);
        }
        if step.effects.stopped {
            self.gossip.stopped(transition, findings);
        }
    }

    #[inline]
    fn ended<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        ending: Option<Ending>,
        findings: &mut Findings,
    ) {
        if let Some(ending) = ending.filter(|_| transition.views.asked.lifeguard) {
            self.lifeguard.probe_ended(transition, ending, findings);
            self.spread_confirmations();
        }
    }

    /// A confirmation is news, although it changes no record.
    #[inline]
    fn spread_confirmations(&mut self) {
        while let Some(member) = self.lifeguard.take_confirmed() {
            self.gossip.restart(member, true);
        }
    }

    /// Looks for what a running node has left undone for too long.
    #[inline]
    pub(super) fn poll<S: Subject>(
        &mut self,
        views: &Views<S>,
        at: (NodeId, Time),
        observer: &Observer,
        findings: &mut Findings,
    ) {
        if !observer.is_leaving() {
            self.prober.poll(views, at, observer, findings);
            self.relays.poll(views, at, findings);
            self.lifeguard.poll(views, at, findings);
        }
    }
}

/// Whether a step handed a node a packet that it had to act on, and left it its identity.
pub(super) fn must_handle<S: Subject>(
    views: &Views<S>,
    step: &Step<'_, Cluster<S>>,
    before: Before,
    deltas: &[Delta],
) -> bool {
    let (Input::Receive { message, from }, Some(observer)) =
        (&step.action.input, views.spec.observe(step.action.node))
    else {
        return false;
    };
    let binds = |packet| !may_ignore(views, observer, before, deltas, (*from, &packet));
    observer.member() == before.member
        && S::decode(message, *from, step.action.node).map_or(!S::EXPOSES.messages, binds)
}

#[inline]
fn may_ignore<S: Subject>(
    views: &Views<S>,
    observer: &Observer,
    before: Before,
    deltas: &[Delta],
    (from, packet): (NodeId, &Packet<'_, S::Identity>),
) -> bool {
    let from_the_dead = || {
        let sender = packet.sender.as_ref().map(|sender| views.find(&sender.member));
        // A sender whose record changed was heard, even if what it said was that it leaves.
        let is_live = |sender| {
            sender == before.member
                || observer.record(sender).is_some_and(Record::is_live)
                || deltas.iter().any(|delta| delta.member == sender)
        };
        // With no header, any member that has been at the sender's address may have sent it.
        let is_dead_there = |(member, record): (_, Record)| {
            !record.is_live() && views.spec.address(member) == Some(from)
        };
        sender.map_or_else(
            || observer.view().any(is_dead_there),
            |sender| !sender.is_some_and(is_live),
        )
    };
    packet.recipient.as_ref().is_some_and(|to| to != views.spec.identity(before.member))
        || !views.asked.dead_sender && from_the_dead()
        || observer.is_leaving()
}
