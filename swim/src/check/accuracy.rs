//! `accuracy`: where every probe can succeed, none ends in suspicion.

use stepwell_core::sim::{Findings, Liveness, Status, World};
use stepwell_core::{Cluster, NodeId, Time, text};

use super::node_step::RecordChange;
use super::rules::ACCURACY;
use super::views::{Views, in_true_time, on_clock, speeds};
use crate::{State, Subject};

/// How many rounds a calm phase watches a quiet cluster.
const WATCH: u32 = 2;

#[derive(Default)]
pub(super) enum Accuracy {
    /// The faults in force have not been looked at.
    #[default]
    Disturbed,
    /// They can fail a probe of a correct node.
    Faulty,
    /// They cannot, but the views do not agree.
    Disagreeing,
    /// The views agree, but older packets and probes can be out until this time.
    Draining(Time),
    /// Every probe must succeed, and has had to for so many rounds.
    Quiet { since: Time, rounds: u32 },
}

impl Accuracy {
    pub(super) fn disturb(&mut self) {
        *self = Self::Disturbed;
    }

    pub(super) fn is_idle(&self) -> bool {
        !matches!(self, Self::Draining(_) | Self::Quiet { .. })
    }

    /// Since when nothing has been wrong.
    pub(super) fn quiet_since(&self) -> Option<Time> {
        if let Self::Quiet { since, .. } = *self { Some(since) } else { None }
    }

    pub(super) fn changed<S: Subject>(
        &mut self,
        views: &Views<S>,
        (node, delta): (NodeId, &RecordChange),
        host: Option<NodeId>,
        world: &World,
        findings: &mut Findings,
    ) {
        let Some(record) = delta.new.filter(|_| !self.is_idle()) else { return };
        let right = if host.is_some() { State::Alive } else { State::Dead };
        if record.state == right {
            return;
        }
        if let Self::Quiet { since, .. } = *self
            && let Some(host) = host
        {
            views.fail(findings, ACCURACY, (node, delta.member), &[], &|who| {
                let mut text = format!(
                    "holds {who:?} {record}, although that is running, and since {since} the \
                     views agreed and every probe had a path that loses nothing and is in time"
                );
                if is_cut(world, node, host) {
                    let helpers = text::count(views.bounds.helpers, "distinct helper");
                    text += &format!("; their link is cut, but one of {helpers} can relay a probe");
                }
                text
            });
        }
        *self = Self::Disagreeing;
    }

    pub(super) fn poll<S: Subject>(
        &mut self,
        views: &Views<S>,
        model: &Cluster<S>,
        world: &World,
        agreed: impl Fn() -> bool,
        findings: &mut Findings,
    ) -> Liveness {
        if matches!(self, Self::Disturbed) {
            *self =
                if probes_must_succeed(views, world) { Self::Disagreeing } else { Self::Faulty };
        }
        match self {
            Self::Disagreeing if agreed() => {
                // A probe that is still out has the multiplier that it began with, or a lower one.
                let health = match views.style.lifeguard {
                    true => model.nodes().map(|(_, node)| node.health()).max().unwrap_or(1),
                    false => views.bounds.max_health,
                };
                let probe = views.bounds.turn() * health.into() + views.slack * 2;
                let probed = world.now() + in_true_time(probe, speeds(world).0);
                // The last packet may wait for a tick.
                let read =
                    world.network().drained_at() + in_true_time(views.slack, speeds(world).0);
                *self = Self::Draining(probed.max(read));
            }
            Self::Draining(until) if *until < world.now() => {
                *self = Self::Quiet { since: world.now(), rounds: 0 };
            }
            Self::Quiet { rounds, .. } => {
                *rounds += 1;
                findings.exercise(ACCURACY);
            }
            _ => {}
        }
        match *self {
            Self::Draining(_) | Self::Quiet { rounds: ..WATCH, .. } => Liveness::Pending,
            _ => Liveness::Settled,
        }
    }
}

/// Whether every probe between running nodes must get its ack in time. A prober asks distinct
/// helpers, so across a cut link one of them works if fewer than it asks are unusable.
fn probes_must_succeed<S: Subject>(views: &Views<S>, world: &World) -> bool {
    let (network, bounds) = (world.network(), &views.bounds);
    // Each hop may wait for a tick. If none does, the slack is lost only at the timeout, and at both
    // ends of the window: once for every two hops.
    let wait = if views.answers_on_receipt { views.slack / 2 } else { views.slack };
    let delay = on_clock(network.max_delay(), speeds(world).1) + wait;
    let running: Vec<NodeId> = views.running(world).map(|(node, _)| node).collect();
    let paused = (0..world.nodes()).any(|node| world.status(node) == Status::Paused);
    let leaving = views.running(world).any(|(_, observer)| observer.is_leaving());
    if network.is_lossy() || paused || leaving || running.len() < 2 || delay * 2 >= bounds.timeout {
        return false;
    }
    if !network.has_blocked_links() {
        return true;
    }
    let cut = |a, b| is_cut(world, a, b);
    let asked = (bounds.helpers as usize).min(running.len() - 2);
    let bridged = |a, b| {
        let unusable =
            |&&helper: &&NodeId| helper != a && helper != b && (cut(a, helper) || cut(helper, b));
        delay * 4 < bounds.indirect_window && running.iter().filter(unusable).count() < asked
    };
    running.iter().all(|&a| running.iter().all(|&b| a >= b || !cut(a, b) || bridged(a, b)))
}

fn is_cut(world: &World, a: NodeId, b: NodeId) -> bool {
    world.network().is_blocked(a, b) || world.network().is_blocked(b, a)
}
