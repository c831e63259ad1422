//! The prober's side of `probe`: a node suspects exactly the members whose probes fail.

use stepwell_core::sim::Findings;
use stepwell_core::{NodeId, Time};

use super::hygiene;
use super::node_step::{NodeStep, RecordChange};
use super::pace::Pace;
use super::probe::{Ending, Probe, Request, helpers};
use super::round_robin::RoundRobin;
use super::rules::{ACCUSING_PING, PROBE, SCHEDULE, UNFOUNDED};
use super::views::Views;
use crate::spec::{Member, NodeView};
use crate::{Incarnation, Kind, Packet, Record, State, Subject, Target};

#[derive(Default)]
pub(super) struct Prober {
    /// The recent probes that have not ended in suspicion, the oldest first.
    probes: Vec<Probe>,
    pace: Pace,
    round_robin: RoundRobin,
}

impl Prober {
    pub(super) fn new(now: Time) -> Self {
        Self { pace: Pace::new(now), ..Self::default() }
    }

    /// A node that renews its identity may abandon its probes, or go on with them.
    pub(super) fn renew(&mut self) {
        self.probes.iter_mut().for_each(|probe| probe.need_not_fail = true);
        (self.pace, self.round_robin) = (self.pace.renewed(), RoundRobin::default());
    }

    pub(super) fn changed<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        findings: &mut Findings,
    ) -> Option<Ending> {
        let (views, mut ending) = (step.views, None);
        for delta in step.deltas {
            // Even a new tombstone takes a place in a list, and may move the others.
            if delta.old.is_none() || delta.changes_membership() || !views.style.probes_suspects {
                self.round_robin.restart();
            }
            if !views.style.fixed_schedule {
                // News that comes after a probe is over does not excuse it.
                for probe in self.probes.iter_mut().filter(|it| it.member() == Some(delta.member)) {
                    probe.check_over(views, (step.node, step.now), delta.old, findings);
                }
            }
            if delta.is(State::Suspect) {
                if step.decided(delta) {
                    ending = self.suspected(step, delta.member, findings).or(ending);
                }
            } else if !delta.is(State::Alive) {
                let probes = self.probes.iter_mut();
                probes
                    .filter(|it| it.may_be_of(delta.member, views))
                    .for_each(|it| it.need_not_fail = true);
            }
        }
        // A node may have chosen its helpers before one of them died.
        let died =
            |it: &&RecordChange| it.old.is_some_and(Record::is_live) && it.changes_membership();
        let deaths = step.deltas.iter().filter(died).count() as u32;
        for probe in &mut self.probes {
            probe.helpers = probe.helpers.saturating_sub(deaths).min(helpers(step, probe.member()));
        }
        self.pace.changed(step);
        ending
    }

    /// Ends the probe that led the node to suspect a member.
    fn suspected<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        member: Member,
        findings: &mut Findings,
    ) -> Option<Ending> {
        let views = step.views;
        let probes =
            || self.probes.iter().enumerate().filter(|(_, it)| it.may_be_of(member, views));
        let failed = probes().filter(|(_, probe)| probe.has_failed_for(member, views));
        if let Some((index, _)) = failed.min_by_key(|(_, it)| (it.asked.is_empty(), it.acked)) {
            // Pings that name none of an address's members cannot be told apart.
            self.probes[index].target?;
            let mut probe = self.probes.remove(index);
            probe.need_not_fail |= probe.acked;
            return probe.fail(step, member, findings);
        }
        let (why, steps) = match probes().next_back() {
            Some((_, probe)) => ("it was handed the ack of its probe", &probe.steps[..]),
            None => ("it is not probing it, and nobody accused it", &[][..]),
        };
        step.fail_citing(findings, UNFOUNDED, member, steps, &|who| {
            format!("suspects {who:?}, although {why}")
        });
        None
    }

    /// Is called for a packet that the node is free to ignore, and so may have taken for an answer.
    pub(super) fn maybe_received<I>(&mut self, from: NodeId, kind: &Kind<I>) {
        for probe in &mut self.probes {
            probe.need_not_fail |= matches!(*kind, Kind::Ack { seq } if probe.has_number(seq))
                || probe.address == from && !probe.asked.is_empty();
        }
    }

    /// Returns how a probe ended, and whom its ping accused if the ack must carry a refutation.
    pub(super) fn received<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        from: NodeId,
        packet: &Packet<'_, S::Identity>,
        findings: &mut Findings,
    ) -> (Option<Ending>, Option<(Member, Incarnation, usize)>) {
        let (views, strict) = (step.views, step.views.style.fixed_schedule);
        if !strict {
            // A node that waits for its helpers may take any packet of the target for an answer.
            let at = (step.node, step.now);
            let probes = self.probes.iter_mut().filter(|it| {
                it.address == from
                    && !it.asked.is_empty()
                    && views.awake_for(at, it.began) < views.longest_probe
            });
            probes.for_each(|it| it.need_not_fail = true);
        }
        let (Kind::Ack { seq } | Kind::Nack { seq }) = packet.kind else { return (None, None) };
        let answered = self.probes.iter_mut().filter(|it| it.has_number(seq) && !it.acked);
        let Some(probe) = answered.max_by_key(|it| it.has_asked(from)) else {
            return (None, None);
        };
        probe.steps[1] = step.number;
        if let Kind::Nack { .. } = packet.kind {
            findings.count("nack");
            if let Some(request) = probe.asked.iter_mut().find(|it| it.helper == from && !it.nacked)
            {
                request.nacked = true;
            }
            return (None, None);
        }
        let direct = probe.address == from;
        let helper = probe.has_asked(from);
        // An earlier life at its address may have used the same number.
        let maybe_stale = !strict && (step.observer.has_restarted() || views.has_successors());
        if !strict {
            let window = views.bounds.probe_length();
            if !direct && !helper || step.now > probe.began + window {
                // It answers a probe of an earlier life, or is too late. The node may take it or not.
                probe.need_not_fail = true;
                return (None, None);
            }
            // A relayed ack has the header of the helper, or that of the target.
            probe.acked_by = step
                .sender
                .filter(|&it| direct || maybe_stale || views.spec.address(it) != Some(from));
        }
        probe.acked = true;
        if !direct {
            findings.count("indirect-ack");
        } else if !probe.asked.is_empty() {
            findings.count("late-ack");
        }
        // With no header, an old refutation is gossip like any other, and runs out. A target that
        // was asked to help, or pinged again, may answer that, and have missed the ping.
        let answers_ping = direct && !helper && seq == probe.seq;
        let must_refute =
            probe.accused_at.filter(|_| answers_ping && !maybe_stale && packet.sender.is_some());
        let accused = probe.member().zip(must_refute).map(|(who, at)| (who, at, probe.steps[0]));
        let ending = (!probe.need_not_fail).then_some(Ending::Acked);
        if !strict && self.probes.iter().all(|probe| probe.acked) {
            self.pace.probe_ended(step);
        }
        (ending, accused)
    }

    /// Begins a probe, unless the ping is of a dead or unknown member.
    pub(super) fn pinged<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        (address, packet): (NodeId, &Packet<'_, S::Identity>),
        (seq, target): (u64, &Target<S::Identity>),
        findings: &mut Findings,
    ) -> Option<Ending> {
        let (views, now) = (step.views, step.now);
        let mut others = step.live_targets(target);
        let (first, record) = others.next()?;
        let (anonymous, vacant) = (matches!(target, Target::Address(_)), views.is_vacant(target));
        let target = (others.clone().next().is_none() && !vacant).then_some((first, record));
        findings.exercise(PROBE);
        findings.count("probes");
        // A ping may also serve to join, to check on a suspect or on the dead at that address, to
        // repeat a ping, or to make up for a pause.
        let is_probe = views.style.fixed_schedule
            || address >= views.bounds.seeds.max(1)
                && record.state == State::Alive
                && !(anonymous && views.has_successors() || vacant)
                && !self.probes.iter().any(|it| it.address == address && !it.acked)
                && now > views.awake_since[step.node] + views.slack;
        self.pace.pinged(step, first, is_probe, findings);
        let mut ending = None;
        if views.style.fixed_schedule
            && let Some(last) = self.probes.pop().filter(|last| !last.acked && !last.need_not_fail)
            && let Some(member) = last.member()
        {
            ending = last.fail(step, member, findings);
        }
        let suspect = target.filter(|(_, record)| record.state == State::Suspect);
        // A flood of pings fails `hygiene`, and must not slow each search of them meanwhile.
        if self.probes.len() > hygiene::per_node_limit(views) {
            self.probes.remove(0);
        }
        self.probes.push(Probe {
            seq,
            address,
            target,
            began: now,
            health: step.health,
            accused_at: suspect.and_then(|_| accusation(step, first, packet, findings)),
            acked: false,
            acked_by: None,
            need_not_fail: false,
            helpers: helpers(step, target.map(|_| first)),
            asked: vec![],
            steps: [step.number; 2],
        });
        let others = others.map(|(member, _)| member);
        self.round_robin.pinged(step, (first, is_probe), others, findings);
        ending
    }

    pub(super) fn asked<S: Subject>(
        &mut self,
        step: &NodeStep<'_, S>,
        helper: NodeId,
        (seq, target): (u64, &Target<S::Identity>),
        findings: &mut Findings,
    ) {
        let is_of_target = |probe: &Probe| match target {
            Target::Member(id) => {
                step.views.find(id).is_some_and(|it| probe.may_be_of(it, step.views))
            }
            Target::Address(address) => probe.address == *address,
        };
        // A request may have a number of its own, and the ping may have been repeated. After an
        // ack, the node may have found that it was not the target's.
        let fits =
            |probe: &Probe| !step.views.style.fixed_schedule || probe.seq == seq && !probe.acked;
        let probes = self.probes.iter_mut().filter(|probe| is_of_target(probe) && fits(probe));
        let mut probes = Vec::from_iter(probes);
        tiny_sort::stable::sort_by_key(&mut probes, |probe| {
            let has_not_asked = probe.asked.is_empty() || probe.steps[1] == step.number;
            (probe.times_out(step), probe.seq == seq, has_not_asked, !probe.acked)
        });
        match probes.split_last_mut() {
            Some((probe, others)) => {
                probe.ask(step, Request { helper, seq, nacked: false }, findings);
                // It may have been for one of these.
                others
                    .iter_mut()
                    .filter(|it| it.asked.is_empty())
                    .for_each(|it| it.need_not_fail = true);
            }
            None => step.fail_about_peer(findings, SCHEDULE, helper, &[], &|| {
                format!("asks node {helper} to ping {target:?}, but awaits no ack from that")
            }),
        }
    }

    /// Is called after a step that asked helpers.
    pub(super) fn count_helpers<S: Subject>(
        &self,
        step: &NodeStep<'_, S>,
        findings: &mut Findings,
    ) {
        let asked_now = |it: &&Probe| it.steps[1] == step.number && !it.asked.is_empty();
        self.probes.iter().filter(asked_now).for_each(|it| it.count_helpers(step, findings));
    }

    /// Checks the pace, and ends the probes whose time is up.
    pub(super) fn poll<S: Subject>(
        &mut self,
        views: &Views<S>,
        (node, now): (NodeId, Time),
        observer: &NodeView,
        findings: &mut Findings,
    ) {
        self.pace.check_overdue(views, (node, now), findings);
        if views.style.fixed_schedule {
            return;
        }
        self.probes.retain_mut(|probe| {
            let held = probe.member().and_then(|member| observer.record(member));
            probe.check_over(views, (node, now), held, findings);
            views.awake_for((node, now), probe.began) < views.longest_probe * 2
        });
    }
}

/// The incarnation at which a ping accuses the suspect that it is for.
fn accusation<S: Subject>(
    step: &NodeStep<'_, S>,
    suspect: Member,
    ping: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) -> Option<Incarnation> {
    let identity = step.views.spec.identity(suspect);
    let accusation =
        ping.news().find(|news| news.member == *identity && news.state != State::Alive);
    if accusation.is_none() {
        step.fail(findings, ACCUSING_PING, suspect, &|who| {
            format!("pings {who:?}, which it suspects, but the ping does not carry the accusation")
        });
    }
    accusation.map(|accusation| accusation.incarnation)
}
