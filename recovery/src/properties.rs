//! What CCF proves about the protocol, checked after each step by either driver.

use stepwell_core::text::count;
use stepwell_core::{Cluster, Enabled, InFlight, Input, Node, NodeId};

use crate::{Message, Notification, OpenKind, RecoveryNode, Timer};

/// At most one node opens by quorum.
pub const ONE_QUORUM_OPENER: &str = "one-quorum-opener";
/// If each of a quorum opener's voters stored its own gossip, the opener's txid is at least that
/// of a quorum of locations.
pub const QUORUM_OPENER_FRESH: &str = "quorum-opener-fresh";
/// If every location stored everyone's gossip, the same holds of every opener.
pub const FULL_GOSSIP_FRESH: &str = "full-gossip-fresh";
/// Some action is always enabled.
pub const NO_DEADLOCK: &str = "no-deadlock";

/// A property whose precondition held at a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Its name.
    pub property: &'static str,
    /// What is wrong, if it failed.
    pub violation: Option<String>,
    /// The node that it was judged of.
    pub node: NodeId,
    /// Another that has a part in the violation.
    pub rival: Option<NodeId>,
}

/// Watches one run for the four properties. It is told of every step, and looks only at what the
/// step changed.
#[derive(Clone, Debug)]
pub struct Properties {
    openers: Vec<(NodeId, OpenKind)>,
    /// Whether each location has stored everyone's gossip.
    informed: Vec<bool>,
    uninformed: usize,
}

impl Properties {
    /// The start of a run with this many expected locations.
    pub fn new(locations: usize) -> Self {
        Self { openers: vec![], informed: vec![false; locations], uninformed: locations }
    }

    /// The nodes that have begun to open, in order. More than one is a fork.
    pub fn openers(&self) -> &[(NodeId, OpenKind)] {
        &self.openers
    }

    /// Judges the step in which `node` gave `notifications`.
    #[inline]
    pub fn step<F: InFlight<Message>>(
        &mut self,
        cluster: &Cluster<RecoveryNode, F>,
        node: NodeId,
        notifications: &[Notification],
        mut report: impl FnMut(Finding),
    ) {
        let Some(state) = cluster.last(node) else { return };
        let can = |timer| state.enabled(&Input::Timer(timer)) == Enabled::Yes;
        let stuck = !can(Timer::Retry) && !can(Timer::Timeout);
        let violation = stuck.then(|| format!("nothing can happen in {}", state.phase()));
        report(Finding { property: NO_DEADLOCK, violation, node, rival: None });

        let mut judged = self.openers.len();
        if state.gossip_count() == self.informed.len() && !self.informed[node] {
            (self.informed[node], self.uninformed, judged) = (true, self.uninformed - 1, 0);
        }
        for notification in notifications {
            if let Notification::Opening(kind) = *notification {
                if kind == OpenKind::Quorum {
                    self.opened_by_quorum(cluster, node, state, &mut report);
                }
                self.openers.push((node, kind));
            }
        }
        if self.uninformed == 0 {
            for &(opener, _) in &self.openers[judged..] {
                report(fresh(FULL_GOSSIP_FRESH, cluster, opener));
            }
        }
    }

    #[cold]
    fn opened_by_quorum<F: InFlight<Message>>(
        &self,
        cluster: &Cluster<RecoveryNode, F>,
        node: NodeId,
        state: &RecoveryNode,
        report: &mut impl FnMut(Finding),
    ) {
        let name = |node| cluster.settings().name(node);
        let rival = self.openers.iter().find(|&&(id, kind)| kind == OpenKind::Quorum && id != node);
        let rival = rival.map(|&(rival, _)| rival);
        let violation = rival
            .map(|rival| format!("nodes {} and {} both opened by quorum", name(rival), name(node)));
        report(Finding { property: ONE_QUORUM_OPENER, violation, node, rival });

        let heard_itself = |id| cluster.last(id).is_some_and(|voter| voter.gossip(id).is_some());
        if state.voters().all(heard_itself) {
            report(fresh(QUORUM_OPENER_FRESH, cluster, node));
        }
    }
}

/// Whether the opener's txid is at least that of a quorum. Under either precondition, a quorum of
/// the locations that count has gossiped, so logs tell their txids.
fn fresh<F: InFlight<Message>>(
    property: &'static str,
    cluster: &Cluster<RecoveryNode, F>,
    node: NodeId,
) -> Finding {
    let config = cluster.settings();
    let own = config.locations[node].txid.unwrap_or_default();
    let txids = config.locations.iter().filter_map(|location| location.txid);
    let covered = txids.filter(|&txid| txid <= own).count();
    let violation = (covered < config.quorum()).then(|| {
        let (name, covered, quorum) =
            (config.name(node), count(covered, "location"), config.quorum());
        format!("node {name} opened at {own}, as new as only {covered}; a quorum is {quorum}")
    });
    Finding { property, violation, node, rival: None }
}
