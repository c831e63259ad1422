//! The prober's side of `probe`: a node keeps probing, and suspects exactly those that fail.

use smallvec::SmallVec;
use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time};

use super::probe::{Ending, Probe, helpers};
use super::round_robin::RoundRobin;
use super::rules::{ACCUSING_PING, PACE, PERIOD, PROBE, TIMEOUT, UNFOUNDED};
use super::transition::Transition;
use super::views::Views;
use crate::spec::{Member, Observer};
use crate::{Incarnation, Kind, Packet, State, Subject, Target};

#[derive(Default)]
pub(super) struct Prober {
    /// The recent probes that have not ended in suspicion, the oldest first.
    probes: SmallVec<[Probe; 1]>,
    /// The earliest that the next may begin.
    next_at: Time,
    /// Since when a probe has been owed, and how long that may last, while there are targets.
    owed: Option<(Time, Time)>,
    round_robin: RoundRobin,
}

impl Prober {
    /// A node that renews its identity may abandon its probes, or go on with them.
    pub(super) fn renew(&mut self) {
        self.probes.iter_mut().for_each(|probe| probe.moot = true);
        *self = Self { probes: std::mem::take(&mut self.probes), ..Self::default() };
    }

    #[inline(never)]
    pub(super) fn changed<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        findings: &mut Findings,
    ) -> Option<Ending> {
        let (views, observer, mut ending) = (transition.views, transition.observer, None);
        for delta in transition.deltas {
            // Even a stranger's tombstone takes a place in a list, and may move the others.
            if delta.old.is_none() || delta.joins_or_parts() || !views.asked.suspects {
                self.round_robin.restart();
            }
            if !views.asked.period {
                // News that comes after a probe is over does not excuse it.
                for probe in self.probes.iter_mut().filter(|it| it.member() == Some(delta.member)) {
                    probe.check_over(views, (transition.node, transition.now), delta.old, findings);
                }
            }
            if delta.is(State::Suspect) {
                if transition.decided(delta) {
                    ending = self.suspected(transition, delta.member, findings).or(ending);
                }
            } else if !delta.is(State::Alive) {
                let probes = self.probes.iter_mut();
                probes.filter(|it| it.may_be_of(delta.member, views)).for_each(|it| it.moot = true);
            }
        }
        for probe in &mut self.probes {
            probe.helpers = probe.helpers.min(helpers(transition, probe.member()));
        }
        let has_targets = observer.count(State::Alive) > 0
            || views.asked.suspects && observer.count(State::Suspect) > 0;
        let owed = self.owed.unwrap_or((transition.now, views.longest_period()));
        self.owed = has_targets.then_some(owed);
        ending
    }

    /// Ends the probe that led the node to suspect a member.
    fn suspected<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        member: Member,
        findings: &mut Findings,
    ) -> Option<Ending> {
        let views = transition.views;
        let probes =
            || self.probes.iter().enumerate().filter(|(_, it)| it.may_be_of(member, views));
        let failed = probes().filter(|(_, probe)| probe.has_failed_for(member, views));
        if let Some((index, _)) = failed.min_by_key(|(_, it)| (it.asked.is_empty(), it.acked)) {
            // Pings that name none of an address's members cannot be told apart.
            self.probes[index].target?;
            let mut probe = self.probes.remove(index);
            probe.moot |= probe.acked;
            return probe.fail(transition, member, findings);
        }
        let (why, steps) = match probes().next_back() {
            Some((_, probe)) => ("it was handed the ack of its probe", &probe.steps[..]),
            None => ("it is not probing it, and nobody accused it", &[][..]),
        };
        transition.fail_citing(findings, UNFOUNDED, member, steps, |who| {
            format!("suspects {who:?}, although {why}")
        });
        None
    }

    /// Returns how a probe ended, and whom its ping accused if the ack must carry a refutation.
    #[inline(always)]
    pub(super) fn received<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        from: NodeId,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) -> (Option<Ending>, Option<(Member, Incarnation, usize)>) {
        let (views, strict) = (transition.views, transition.views.asked.period);
        if !strict {
            // A node that waits for its helpers may take any packet of the target for an answer.
            let at = (transition.node, transition.now);
            let probes = self.probes.iter_mut().filter(|it| {
                it.address == from && !it.asked.is_empty() && it.lifetimes(views, at) == 0
            });
            probes.for_each(|it| it.moot = true);
        }
        let (Kind::Ack { seq } | Kind::Nack { seq }) = packet.kind else { return (None, None) };
        let Some(probe) = self.probes.iter_mut().rfind(|it| it.seq == seq && !it.acked) else {
            return (None, None);
        };
        probe.steps[1] = transition.step;
        if let Kind::Nack { .. } = packet.kind {
            findings.count("nack");
            if let Some(helper) = probe.asked.iter_mut().find(|it| **it == (from as u16, false)) {
                helper.1 = true;
            }
            return (None, None);
        }
        let direct = probe.address == from;
        let helper = probe.asked.iter().any(|asked| asked.0 == from as u16);
        // An earlier life at its address may have used the same number.
        let maybe_stale = !strict && (transition.observer.has_lived() || views.has_successors());
        if !strict {
            if !direct && !helper {
                // It answers a probe of an earlier life, which the node need not notice.
                probe.moot = true;
                return (None, None);
            }
            // A relayed ack has the header of the helper, or that of the target.
            let sender = packet.sender.as_ref().and_then(|sender| views.find(&sender.member));
            probe.acked_by =
                sender.filter(|&it| direct || maybe_stale || views.spec.address(it) != Some(from));
        }
        probe.acked = true;
        if !direct {
            findings.count("indirect-ack");
        } else if !probe.asked.is_empty() {
            findings.count("late-ack");
        }
        // With no header, an old refutation is gossip like any other, and runs out. A target that
        // was asked to help may answer that, and have missed the ping.
        let must_refute = probe
            .accused_at
            .filter(|_| direct && !helper && !maybe_stale && packet.sender.is_some());
        let accused = probe.member().zip(must_refute).map(|(who, at)| (who, at, probe.steps[0]));
        ((!probe.moot).then_some(Ending::Acked), accused)
    }

    /// Begins a probe, unless the ping is of a dead member or a stranger.
    #[inline(always)]
    pub(super) fn pinged<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        (address, packet): (NodeId, &Packet<'_, S::Identity>),
        (seq, target): (u64, &Target<S::Identity>),
        findings: &mut Findings,
    ) -> Option<Ending> {
        let (views, observer, now) = (transition.views, transition.observer, transition.now);
        let members = transition.live_members(target);
        let &first = members.first()?;
        let target = observer.record(first).filter(|_| members.len() == 1).map(|it| (first, it));
        findings.exercise(PROBE);
        findings.count("probes");
        self.check_pace(views, (transition.node, now), findings);
        let mut ending = None;
        if views.asked.period
            && let Some(last) = self.probes.pop()
        {
            if now + views.slack < self.next_at {
                transition.fail_citing(findings, PERIOD, first, &last.steps[..1], |who| {
                    let (gap, period) = (now - last.began, self.next_at - last.began);
                    format!(
                        "probes {who:?} {gap} after its last probe began; its period is {period}"
                    )
                });
            }
            if let Some(member) = last.member().filter(|_| !last.acked && !last.moot) {
                ending = last.fail(transition, member, findings);
            }
        } else if views.asked.period && now + views.slack < self.next_at {
            transition.fail(findings, PERIOD, first, |who| {
                format!("probes {who:?} {} before its period is over", self.next_at - now)
            });
        }
        let suspect = target.filter(|(_, record)| record.state == State::Suspect);
        self.probes.push(Probe {
            seq,
            address,
            target,
            began: now,
            health: transition.health,
            accused_at: suspect.and_then(|_| accusation(transition, first, packet, findings)),
            acked: false,
            acked_by: None,
            moot: false,
            helpers: helpers(transition, target.map(|_| first)),
            asked: SmallVec::new(),
            steps: [transition.step; 2],
        });
        self.next_at = now + views.bounds.period * transition.health.0.into();
        self.owed = self.owed.and(Some((now, views.bounds.period * transition.health.1.into())));
        self.round_robin.pinged(transition, &members, findings);
        ending
    }

    #[inline(never)]
    pub(super) fn asked<S: Subject>(
        &mut self,
        transition: &Transition<'_, S>,
        helper: NodeId,
        (seq, target): (u64, &Target<S::Identity>),
        findings: &mut Findings,
    ) {
        let is_of_target = |probe: &Probe| match target {
            Target::Member(id) => {
                transition.views.find(id).is_some_and(|it| probe.may_be_of(it, transition.views))
            }
            Target::Address(address) => probe.address == *address,
        };
        match self.probes.iter_mut().rfind(|it| it.seq == seq && is_of_target(it)) {
            // It may have found that the ack was not the target's.
            Some(probe) if !probe.acked || !transition.views.asked.period => {
                probe.ask(transition, helper, findings);
            }
            _ => transition.fail_with(findings, TIMEOUT, helper, &[], || {
                format!("asks node {helper} to ping {target:?}, but awaits no ack from that")
            }),
        }
    }

    /// Is called after a step that asked helpers.
    #[inline(never)]
    pub(super) fn count_helpers<S: Subject>(
        &self,
        transition: &Transition<'_, S>,
        findings: &mut Findings,
    ) {
        let asked_now = |it: &&Probe| it.steps[1] == transition.step && !it.asked.is_empty();
        self.probes.iter().filter(asked_now).for_each(|it| it.count_helpers(transition, findings));
    }

    /// Checks the pace, and ends the probes whose time is up.
    #[inline]
    pub(super) fn poll<S: Subject>(
        &mut self,
        views: &Views<S>,
        (node, now): (NodeId, Time),
        observer: &Observer,
        findings: &mut Findings,
    ) {
        self.check_pace(views, (node, now), findings);
        if views.asked.period {
            return;
        }
        self.probes.retain(|probe| {
            let held = probe.member().and_then(|member| observer.record(member));
            probe.check_over(views, (node, now), held, findings);
            probe.lifetimes(views, (node, now)) < 2
        });
    }

    /// Checks that a node with targets goes on probing.
    #[inline(always)]
    fn check_pace<S: Subject>(
        &self,
        views: &Views<S>,
        (node, now): (NodeId, Time),
        findings: &mut Findings,
    ) {
        let Some((since, period)) = self.owed.filter(|_| !views.is_rejoining(node)) else { return };
        let since = since.max(views.awake_since[node]);
        // The turn of a member that has just been dropped may pass with no probe.
        let periods = if views.asked.period { 1 } else { 2 };
        if now > since + period * periods + views.slack * 2 {
            let steps = self.probes.last().map_or(&[][..], |probe| &probe.steps);
            views.fail_at(findings, PACE, &[node], steps, || {
                let idle = now - since;
                format!(
                    "node {node} has members, but began no probe in {idle}; its period is {period}"
                )
            });
        }
    }
}

/// The incarnation at which a ping accuses the suspect that it is for.
#[inline(never)]
fn accusation<S: Subject>(
    transition: &Transition<'_, S>,
    suspect: Member,
    ping: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) -> Option<Incarnation> {
    let identity = transition.views.spec.identity(suspect);
    let accusation =
        ping.news().find(|news| news.member == *identity && news.state != State::Alive);
    let mistake = match transition.views.style.accusing_pings {
        true => accusation.is_none().then_some("does not carry the accusation"),
        false => ping.accusation.is_some().then_some("accuses it, which is switched off"),
    };
    if let Some(mistake) = mistake {
        transition.fail(findings, ACCUSING_PING, suspect, |who| {
            format!("pings {who:?}, which it suspects, but the ping {mistake}")
        });
    }
    accusation.map(|accusation| accusation.incarnation)
}
