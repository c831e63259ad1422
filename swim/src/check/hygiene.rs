//! SWIM's share of `hygiene`: traffic, queues and tombstones stay bounded, and nodes neither
//! fall silent nor take for ever to leave.

use stepwell_core::sim::{Findings, Liveness, Status, World};
use stepwell_core::{Cluster, Model, NodeId, Time};

use super::node_step::NodeStep;
use super::rules::{BACKLOG, CONTACTS, DRAIN, PACKET_RATE, PACKET_SIZE, SILENCE, STOP, TOMBSTONES};
use super::views::{Views, on_clock, size, speeds};
use crate::{Packet, Subject};

#[derive(Default)]
pub(super) struct Hygiene {
    /// The packets sent since the last poll, and the latest steps that sent any.
    sent: u64,
    senders: [usize; 4],
    /// In how many polls in a row that was too many.
    busy_rounds: u32,
    /// The pulls and reconnections begun since the cluster has been quiet.
    contacts: u64,
    /// How many of the first nodes have been seen with drained queues since faults stopped.
    drained: usize,
}

/// The most packets that a node sends in a period, and the most entries in its queues: room to
/// exchange its state both ways, twice, at one record a packet.
pub(super) fn per_node_limit<S: Subject>(views: &Views<S>) -> usize {
    32 + 4 * views.spec.population()
}

impl Hygiene {
    pub(super) fn stepped(&mut self, step: usize, sends: usize) {
        if sends > 0 {
            self.sent += sends as u64;
            self.senders[step % self.senders.len()] = step;
        }
    }

    /// `contacts` is the number of pulls and reconnections begun since the last poll.
    pub(super) fn poll<S: Subject>(
        &mut self,
        views: &Views<S>,
        model: &Cluster<S>,
        world: &World,
        quiet_since: Option<Time>,
        contacts: u64,
        findings: &mut Findings,
    ) -> Liveness {
        let rate = self.check_rate(views, world, quiet_since.is_some(), findings);
        let Some(since) = quiet_since else {
            self.contacts = 0;
            return rate;
        };
        self.contacts += contacts;
        self.check_contacts(views, world, since, findings);
        let most = per_node_limit(views);
        for (node, subject) in model.nodes().filter(|(_, subject)| subject.backlog() > most) {
            views.fail_at(findings, BACKLOG, &[node], &self.senders, &|| {
                let backlog = subject.backlog();
                format!(
                    "node {node} has {backlog} entries queued in a quiet cluster; at most {most} \
                     are expected"
                )
            });
        }
        rate.max(self.check_drained(views, model, world, since, findings))
    }

    fn check_rate<S: Subject>(
        &mut self,
        views: &Views<S>,
        world: &World,
        quiet: bool,
        findings: &mut Findings,
    ) -> Liveness {
        /// The end of a pause or a delay lets a burst through, which is over in fewer rounds.
        const BURST: u32 = 4;
        let sent = std::mem::take(&mut self.sent);
        let most = (per_node_limit(views) * world.nodes()) as u64;
        let busy = sent > most && (quiet || world.calm_since().is_some());
        self.busy_rounds = if busy { self.busy_rounds + 1 } else { 0 };
        if !busy {
            return Liveness::Settled;
        }
        // Copies that a fault made are still answered while they arrive.
        let late = world.network().drained_at() > world.now() + world.network().max_delay();
        if !quiet && (self.busy_rounds < BURST || late) {
            return Liveness::Pending;
        }
        views.fail_at(findings, PACKET_RATE, &[], &self.senders, &|| {
            let cluster = if quiet { "a quiet cluster" } else { "with no fault left, the cluster" };
            format!(
                "{cluster} sent {sent} packets in {}; at most {most} are expected",
                views.bounds.period
            )
        });
        Liveness::Settled
    }

    /// Is pending until each node of a quiet cluster has had nothing queued.
    fn check_drained<S: Subject>(
        &mut self,
        views: &Views<S>,
        model: &Cluster<S>,
        world: &World,
        since: Time,
        findings: &mut Findings,
    ) -> Liveness {
        let Some(calm) = world.calm_since() else { return Liveness::Settled };
        let queued = |node| Some(model.observe(node)?.backlog()).filter(|&queued| queued > 0);
        let waiting = (self.drained..world.nodes()).find_map(|node| Some((node, queued(node)?)));
        self.drained = waiting.map_or(world.nodes(), |(node, _)| node);
        let Some((node, queued)) = waiting else { return Liveness::Settled };
        // Time to send news of every member some dozens of times, at one update a packet.
        let waited = world.now() - since.max(calm);
        if waited <= views.bounds.period * 16 * per_node_limit(views) as u64 {
            return Liveness::Pending;
        }
        views.fail_at(findings, DRAIN, &[node], &[views.own_steps[node]], &|| {
            format!("node {node} still has {queued} of its queued entries after {waited} in a quiet cluster")
        });
        Liveness::Settled
    }

    fn check_contacts<S: Subject>(
        &self,
        views: &Views<S>,
        world: &World,
        since: Time,
        findings: &mut Findings,
    ) {
        /// What a node may begin at once, such as the last pulls of its join.
        const BURST: u64 = 5;
        /// The fewest periods, on average, from one to the next.
        const PERIODS: u64 = 3;
        let (interval, nodes) =
            (views.bounds.period * PERIODS, views.running(world).count() as u64);
        // A pull over a cut link is not answered, and so is repeated.
        if self.contacts <= nodes * BURST || world.network().has_blocked_links() {
            return;
        }
        let lasted = on_clock(world.now() - since, speeds(world).1);
        let most = nodes * (BURST + lasted.as_micros() / interval.as_micros());
        if self.contacts > most {
            views.fail_at(findings, CONTACTS, &[], &self.senders, &|| {
                format!(
                    "a quiet cluster began {} pulls and reconnections in {lasted}; at most {most} \
                     are expected",
                    self.contacts
                )
            });
        }
    }
}

/// Checks that a node's tombstones expire, if it says that they do.
pub(super) fn tombstones<S: Subject>(
    views: &Views<S>,
    node: NodeId,
    world: &World,
    findings: &mut Findings,
) {
    let (Some(lifetime), Some(observer), Status::Running) =
        (views.bounds.tombstone_lifetime, views.spec.observe(node), world.status(node))
    else {
        return;
    };
    // It may look for expired ones only at the end of a round of probes, as memberlist does.
    let round = views.longest_turn * views.largest[node].max(2).into();
    let limit = (lifetime + views.slack) * 2 + round;
    for (member, since) in observer.accused() {
        let kept = views.awake_for((node, world.clock(node)), since);
        if kept > limit && observer.record(member).is_some_and(|record| !record.is_live()) {
            views.fail(findings, TOMBSTONES, (node, member), &[], &|who| {
                format!(
                    "has kept the tombstone of {who:?} for {kept}; it should expire after {lifetime}"
                )
            });
        }
    }
}

/// Is pending while a node is leaving. The properties on messages no longer judge such a node, so
/// it must not stay for ever.
pub(super) fn leaves<S: Subject>(
    views: &Views<S>,
    world: &World,
    findings: &mut Findings,
) -> Liveness {
    /// More periods than a leave takes where nothing is lost.
    const PERIODS: u64 = 60;
    let Some(calm) = world.calm_since() else { return Liveness::Settled };
    let Some((node, _)) = views.running(world).find(|(_, observer)| observer.is_leaving()) else {
        return Liveness::Settled;
    };
    let waited = world.now() - calm;
    if on_clock(waited, world.clock_speed(node)) <= views.longest_period * PERIODS {
        return Liveness::Pending;
    }
    views.fail_at(findings, STOP, &[node], &[views.own_steps[node]], &|| {
        format!("node {node} was asked to leave, but has not stopped {waited} after the last fault")
    });
    Liveness::Settled
}

/// A node need not probe until it is answered under a new identity, but it must keep trying.
pub(super) fn rejoins<S: Subject>(
    views: &Views<S>,
    world: &World,
    findings: &mut Findings,
) -> Liveness {
    /// More periods than lie between two attempts.
    const PERIODS: u64 = 30;
    let mut liveness = Liveness::Settled;
    for node in (0..world.nodes()).filter(|&node| views.is_rejoining(node)) {
        let (Some(sent_at), Some(2..), Status::Running) =
            (views.rejoining[node], views.spec.observe(node).map(size), world.status(node))
        else {
            continue;
        };
        let silent = views.awake_for((node, world.clock(node)), sent_at);
        if silent > views.longest_period * PERIODS {
            views.fail_at(findings, SILENCE, &[node], &[views.own_steps[node]], &|| {
                format!("node {node} has renewed its identity and has members, but sent nothing in {silent}")
            });
        } else if silent > views.longest_period {
            liveness = Liveness::Pending;
        }
    }
    liveness
}

pub(super) fn packet_size<S: Subject>(
    step: &NodeStep<'_, S>,
    to: NodeId,
    packet: &Packet<'_, S::Identity>,
    findings: &mut Findings,
) {
    let most = step.views.bounds.packet_size;
    if packet.size > most {
        step.fail_about_peer(findings, PACKET_SIZE, to, &[], &|| {
            format!("sends node {to} {} bytes; a packet holds {most}", packet.size)
        });
    }
}
