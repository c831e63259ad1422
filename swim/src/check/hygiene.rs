//! SWIM's share of `hygiene`: traffic, queues and tombstones stay bounded, and nodes join and
//! leave at all.

use stepwell_core::sim::{Findings, HYGIENE, Liveness, Status, World};
use stepwell_core::{Cluster, Model, NodeId, Time};

use super::scene::{Scene, on_clock, speeds};
use crate::Subject;

#[derive(Default)]
pub(super) struct Hygiene {
    /// The packets sent since the last poll.
    pub(super) sent: u64,
    /// The pulls and reconnections begun since the cluster has been quiet.
    contacts: u64,
}

impl Hygiene {
    /// `contacts` is the number of pulls and reconnections begun since the last poll.
    pub(super) fn poll<S: Subject>(
        &mut self,
        scene: &Scene<S>,
        model: &Cluster<S>,
        world: &World,
        quiet_since: Option<Time>,
        contacts: u64,
        findings: &mut Findings,
    ) {
        let sent = std::mem::take(&mut self.sent);
        let Some(since) = quiet_since else {
            self.contacts = 0;
            return;
        };
        self.contacts += contacts;
        self.check_contacts(scene, world, since, findings);
        // Room for each node to exchange its state both ways, twice, at one record a packet.
        let each = 32 + 4 * scene.spec.population();
        let most = (each * model.nodes().count()) as u64;
        if sent > most {
            findings.fail(HYGIENE, &[], || {
                format!(
                    "a quiet cluster sent {sent} packets in {}; at most {most} are expected",
                    scene.bounds.period
                )
            });
        }
        for (node, subject) in model.nodes().filter(|(_, subject)| subject.backlog() > each) {
            findings.fail(HYGIENE, &[node], || {
                let backlog = subject.backlog();
                format!(
                    "node {node} has {backlog} entries queued in a quiet cluster; at most {each} \
                     are expected"
                )
            });
        }
    }

    fn check_contacts<S: Subject>(
        &self,
        scene: &Scene<S>,
        world: &World,
        since: Time,
        findings: &mut Findings,
    ) {
        /// What a node may begin at once, such as the last pulls of its join.
        const BURST: u64 = 5;
        let (interval, nodes) =
            (scene.bounds.contact_interval, scene.running(world).count() as u64);
        // A pull over a cut link is not answered, and so is repeated.
        if interval == Time::ZERO
            || self.contacts <= nodes * BURST
            || world.network().has_blocked_links()
        {
            return;
        }
        let lasted = on_clock(world.now() - since, speeds(world).1);
        let most = nodes * (BURST + lasted.as_micros() / interval.as_micros());
        if self.contacts > most {
            findings.fail(HYGIENE, &[], || {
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
    scene: &Scene<S>,
    node: NodeId,
    world: &World,
    findings: &mut Findings,
) {
    let (Some(lifetime), Some(observer), Status::Running) =
        (scene.bounds.tombstone_lifetime, scene.spec.observe(node), world.status(node))
    else {
        return;
    };
    let limit = (lifetime + scene.longest_period() + scene.slack) * 2;
    for (member, since) in observer.accused() {
        let kept = world.clock(node) - since.max(scene.awake_since[node]);
        if kept > limit && observer.record(member).is_some_and(|record| !record.is_live()) {
            scene.fail(findings, HYGIENE, (node, member), |who| {
                format!(
                    "has kept the tombstone of {who:?} for {kept}; it should expire after {lifetime}"
                )
            });
        }
    }
}

/// Checks, at the end of a run with no faults, that each node has joined. Empty views would satisfy
/// every other property.
pub(super) fn joins<S: Subject>(scene: &Scene<S>, world: &World, findings: &mut Findings) {
    /// More periods than a join takes where nothing is lost.
    const PERIODS: u64 = 10;
    let period = scene.bounds.period.max(world.network().max_delay());
    if world.disturbed_at().is_some() || world.now() < period * PERIODS {
        return;
    }
    let mut joiners = scene.bounds.seeds.max(1)..world.nodes();
    if let Some(node) = joiners.find(|&node| scene.largest[node] == 1) {
        findings.fail(HYGIENE, &[node], || {
            format!("node {node} has learnt of no member in {} with no faults", world.now())
        });
    }
}

/// Is pending while a node is leaving. The properties on messages no longer judge such a node, so
/// it must not stay for ever.
pub(super) fn leaves<S: Subject>(
    scene: &Scene<S>,
    world: &World,
    findings: &mut Findings,
) -> Liveness {
    /// More periods than a farewell takes where nothing is lost.
    const PERIODS: u64 = 60;
    let Some(calm) = world.calm_since() else { return Liveness::Settled };
    let Some((node, _)) = scene.running(world).find(|(_, observer)| observer.is_leaving()) else {
        return Liveness::Settled;
    };
    let waited = world.now() - calm;
    if on_clock(waited, world.clock_speed(node)) <= scene.longest_period() * PERIODS {
        return Liveness::Pending;
    }
    findings.fail(HYGIENE, &[node], || {
        format!("node {node} was asked to leave, but has not stopped {waited} after the last fault")
    });
    Liveness::Settled
}
