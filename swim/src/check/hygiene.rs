//! SWIM's share of `hygiene`: traffic, queues and tombstones stay bounded.

use stepwell_core::sim::{Findings, HYGIENE, Status, World};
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
        let each = 32 + 4 * scene.spec.members();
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
