//! Shows one node's packets to the properties that read them.

use stepwell_core::sim::{Findings, Step};
use stepwell_core::{Cluster, Input, Model, NodeId, Time};

use super::gossip::Gossip;
use super::lifeguard::Lifeguard;
use super::node_step::{Before, NodeStep, RecordChange};
use super::probe::Ending;
use super::prober::Prober;
use super::relay::Relays;
use super::views::Views;
use super::{hygiene, merge, refutation};
use crate::spec::{Member, NodeView};
use crate::{Kind, Packet, Record, State, Subject};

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
    pub(super) fn new(now: Time) -> Self {
        Self { prober: Prober::new(now), ..Self::default() }
    }

    pub(super) fn renew(&mut self) {
        self.prober.renew();
        self.relays.renew();
    }

    /// A step is read as the changes of view, then the packet received, then the packets sent.
    pub(super) fn step<S: Subject>(
        &mut self,
        views: &Views<S>,
        sim_step: &Step<'_, Cluster<S>>,
        before: Before,
        (subject, observer): (&S, &NodeView),
        deltas: &[RecordChange],
        findings: &mut Findings,
    ) {
        let (node, now) = (sim_step.action.node, sim_step.action.now);

        let packet;
        let received = match &sim_step.action.input {
            Input::Receive { from, message } => {
                packet = S::decode(message, *from, node);
                packet.as_ref().map(|packet| (*from, packet))
            }
            Input::Crash => return,
            _ => None,
        };

        let sender = received.and_then(|(_, packet)| views.find(&packet.sender.as_ref()?.member));
        let step = &NodeStep {
            views,
            number: sim_step.number,
            node,
            now,
            observer,
            before,
            deltas,
            received,
            sender,
            may_ignore: received.is_some_and(|received| {
                may_ignore(views, observer, before, deltas, received, sender)
            }),
            ended: sim_step.effects.stopped || observer.member() != before.member,
            health: match views.style.lifeguard {
                true => (subject.health(), subject.health()),
                false => (1, views.bounds.max_health),
            },
        };

        if observer.is_leaving() {
            return self.leaving(step, sim_step, findings);
        }
        // After a pause, one step may both ask helpers and end the probe. The requests come first.
        let suspects = deltas.iter().any(|it| it.is(State::Suspect) && step.decided(it));
        if suspects {
            self.read_requests(step, sim_step, findings);
        }
        if !deltas.is_empty()
            || step.ended
            || observer.incarnation().unwrap_or(0) != before.incarnation
        {
            if views.style.gossip {
                self.gossip.changed(step);
            }
            if views.style.lifeguard {
                self.lifeguard.changed(step, findings);
            }
            let ending = self.prober.changed(step, findings);
            self.ended(step, ending, findings);
        }
        let mut reply = None;
        if let Some((from, packet)) = step.to_handle() {
            merge::received(step, from, packet, findings);
            // The header of a packet from an earlier life can be an accusation too.
            if packet.has_gossip() || from == node {
                refutation::received(step, from, packet, findings);
                if views.style.lifeguard {
                    self.lifeguard.received(step, packet, findings);
                    self.spread_confirmations();
                }
            }
            let (ending, accused) = self.prober.received(step, from, packet, findings);
            if let Some(accused) = accused {
                refutation::acked(step, accused, findings);
            }
            self.ended(step, ending, findings);
            reply = self.relays.received(step, from, &packet.kind);
        } else if let Some((from, packet)) = received {
            self.prober.maybe_received(from, &packet.kind);
            self.relays.maybe_received(&packet.kind);
        }

        let helping = matches!(received, Some((_, Packet { kind: Kind::PingReq { .. }, .. })));
        if let (Some((from, Packet { kind: Kind::PingReq { seq, .. }, .. })), None) =
            (received, reply)
        {
            self.relays.allow(step, from, *seq);
        }
        let (mut state, mut asked) = (0, false);
        for (to, message) in &sim_step.effects.sends {
            let Some(packet) = &S::decode(message, step.node, *to) else { continue };
            match &packet.kind {
                Kind::Ping { seq, target } if !helping => {
                    let ending = self.prober.pinged(step, (*to, packet), (*seq, target), findings);
                    self.ended(step, ending, findings);
                }
                Kind::PingReq { .. } if suspects => asked = true,
                Kind::PingReq { seq, target } => {
                    self.prober.asked(step, *to, (*seq, target), findings);
                    asked = true;
                }
                Kind::State if received.is_none_or(|(from, _)| from != *to) => {}
                Kind::State => state += packet.updates.len(),
                Kind::Pull | Kind::Other => self.contacts += u64::from(received.is_none()),
                kind => {
                    if matches!(kind, Kind::Ack { .. }) {
                        refutation::replied(step, *to, packet, findings);
                    }
                    self.relays.sent(step, *to, kind, &mut reply, findings);
                }
            }
            refutation::sent(step, *to, packet, findings);
            hygiene::packet_size(step, *to, packet, findings);
            if views.style.gossip {
                self.gossip.sent(step, packet, findings);
            }
        }

        if asked {
            self.prober.count_helpers(step, findings);
        }
        if let Some(reply) = reply {
            reply.report(step, findings);
        }
        if let Some((from, Packet { kind: Kind::Pull, .. })) = step.to_handle() {
            merge::pulled(step, from, state, findings);
        }
        if let Some((from, Packet { kind: Kind::Other, accusation: Some(accusation), .. })) =
            step.to_handle()
        {
            let answered = sim_step.effects.sends.iter().any(|&(to, _)| to == from);
            refutation::accused(step, from, accusation, answered, findings);
        }
        if views.style.lifeguard {
            self.lifeguard.check_health(step, findings);
        }
    }

    /// Reads the requests for help that a step sends.
    #[cold]
    fn read_requests<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        sim_step: &Step<'_, Cluster<S>>,
        findings: &mut Findings,
    ) {
        for (to, message) in &sim_step.effects.sends {
            if let Some(Packet { kind: Kind::PingReq { seq, target }, .. }) =
                S::decode(message, step.node, *to)
            {
                self.prober.asked(step, *to, (seq, &target), findings);
            }
        }
    }

    /// A node that is leaving may go on working or not, so only what it says is judged.
    #[cold]
    fn leaving<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        sim_step: &Step<'_, Cluster<S>>,
        findings: &mut Findings,
    ) {
        if matches!(sim_step.action.input, Input::Leave) {
            self.gossip.leave(step);
        }
        for (to, message) in &sim_step.effects.sends {
            let Some(packet) = &S::decode(message, step.node, *to) else { continue };
            refutation::sent(step, *to, packet, findings);
            refutation::sent_while_leaving(step, *to, packet, findings);
            hygiene::packet_size(step, *to, packet, findings);
            self.gossip.sent_while_leaving(step, packet);
        }
        if sim_step.effects.stopped {
            self.gossip.stopped(step, findings);
        }
    }

    fn ended<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        ending: Option<Ending>,
        findings: &mut Findings,
    ) {
        if let Some(ending) = ending.filter(|_| step.views.style.lifeguard) {
            self.lifeguard.probe_ended(step, ending, findings);
            self.spread_confirmations();
        }
    }

    /// A confirmation is news, although it changes no record.
    fn spread_confirmations(&mut self) {
        while let Some(member) = self.lifeguard.take_confirmed() {
            self.gossip.restart(member, true);
        }
    }

    /// Looks for what a running node has left undone for too long.
    pub(super) fn poll<S: Subject>(
        &mut self,
        views: &Views<S>,
        at: (NodeId, Time),
        observer: &NodeView,
        findings: &mut Findings,
    ) {
        self.prober.poll(views, at, observer, findings);
        self.relays.poll(views, at, findings);
        self.lifeguard.poll(views, at, findings);
    }
}

/// Whether a step handed a node a packet that it had to act on, and left it its identity.
pub(super) fn must_handle<S: Subject>(
    views: &Views<S>,
    sim_step: &Step<'_, Cluster<S>>,
    before: Before,
    deltas: &[RecordChange],
) -> bool {
    let (Input::Receive { message, from }, Some(observer)) =
        (&sim_step.action.input, views.spec.observe(sim_step.action.node))
    else {
        return false;
    };
    let must_act_on = |packet: Packet<'_, S::Identity>| {
        let sender = packet.sender.as_ref().and_then(|header| views.find(&header.member));
        !may_ignore(views, observer, before, deltas, (*from, &packet), sender)
    };
    observer.member() == before.member
        && S::decode(message, *from, sim_step.action.node).map_or(!views.decodes, must_act_on)
}

#[inline(always)]
fn may_ignore<S: Subject>(
    views: &Views<S>,
    observer: &NodeView,
    before: Before,
    deltas: &[RecordChange],
    (from, packet): (NodeId, &Packet<'_, S::Identity>),
    sender: Option<Member>,
) -> bool {
    let from_the_dead = || {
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
        match packet.sender {
            Some(_) => !sender.is_some_and(is_live),
            None => observer.view().any(is_dead_there),
        }
    };
    packet.recipient.as_ref().is_some_and(|to| to != views.spec.identity(before.member))
        || !views.style.hears_dead_senders && from_the_dead()
        || observer.is_leaving()
}
