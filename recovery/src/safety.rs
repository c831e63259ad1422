//! What CCF proves about the protocol.

use stepwell_core::NodeId;
use stepwell_core::sim::{Checker, Findings, Property, SearchCheck, Step};
use stepwell_core::text::count;

use crate::progress::openers;
use crate::{Model, Notification, OpenKind, RecoveryNode};

/// At most one node opens by quorum.
const ONE_QUORUM_OPENER: &str = "one-quorum-opener";
/// If each of a quorum opener's voters stored its own gossip, the opener's txid is at least that
/// of a quorum of locations.
const QUORUM_OPENER_FRESH: &str = "quorum-opener-fresh";
/// If every location stored everyone's gossip, the same holds of every opener.
const FULL_GOSSIP_FRESH: &str = "full-gossip-fresh";

pub(crate) const PROPERTIES: [Property; 3] = [
    Property::always(ONE_QUORUM_OPENER).unexercised("no node opened by quorum"),
    Property::always(QUORUM_OPENER_FRESH)
        .unexercised("no node opened by a quorum of voters that had stored their own gossip"),
    Property::always(FULL_GOSSIP_FRESH)
        .unexercised("no node opened in a run where every location stored all gossip"),
];

/// Judges a state whenever a node begins to open, and once every location has stored all gossip.
#[derive(Clone)]
pub(crate) struct Safety {
    /// Whether each location has stored everyone's gossip.
    informed: Vec<bool>,
    /// The steps in which each node chose and began to open, for a failure to cite.
    chose: Vec<Option<usize>>,
    opened: Vec<Option<usize>>,
}

impl Checker<Model> for Safety {
    fn step(&mut self, step: &Step<'_, Model>, findings: &mut Findings) {
        let id = step.action.node;
        let Some(node) = step.model.last(id) else { return };
        if self.chose[id].is_none() && node.chosen().is_some() {
            self.chose[id] = Some(step.number);
        }
        let opens = step.effects.events.iter().any(|it| matches!(it, Notification::Opening(_)));
        if opens {
            self.opened[id] = Some(step.number);
        }
        let informed = node.gossip_count() == self.informed.len() && !self.informed[id];
        self.informed[id] |= informed;
        if opens || informed && !self.informed.contains(&false) {
            self.check(step.model, findings);
        }
    }

    fn search_check(&self) -> Option<SearchCheck<Model>> {
        let own = self.clone();
        Some(SearchCheck::States(Box::new(move |model, findings| own.check(model, findings))))
    }
}

impl Safety {
    pub(crate) fn new(model: &Model) -> Self {
        let locations = model.settings().locations.len();
        let steps = vec![None; locations];
        Self { informed: vec![false; locations], chose: steps.clone(), opened: steps }
    }

    fn check(&self, model: &Model, findings: &mut Findings) {
        let is_informed =
            |id| model.last(id).is_some_and(|it| it.gossip_count() == self.informed.len());
        let heard_itself = |id| model.last(id).is_some_and(|voter| voter.gossip(id).is_some());
        let (mut by_quorum, mut all_informed) = (None, None);
        for (opener, kind) in openers(model) {
            if kind == OpenKind::Quorum {
                findings.exercise(ONE_QUORUM_OPENER);
                if let Some(rival) = by_quorum.replace(opener) {
                    self.report_rivals(model, [rival, opener], findings);
                }
                if voters(model, opener).all(heard_itself) {
                    self.check_fresh(QUORUM_OPENER_FRESH, model, opener, findings);
                }
            }
            if *all_informed.get_or_insert_with(|| (0..self.informed.len()).all(is_informed)) {
                self.check_fresh(FULL_GOSSIP_FRESH, model, opener, findings);
            }
        }
    }

    #[cold]
    fn report_rivals(&self, model: &Model, mut rivals: [NodeId; 2], findings: &mut Findings) {
        if self.opened[rivals[1]] < self.opened[rivals[0]] {
            rivals.reverse();
        }
        let ([earlier, later], evidence) = (rivals, rivals.map(|it| self.evidence(model, it)));
        findings.fail_citing(ONE_QUORUM_OPENER, &[later, earlier], &evidence.concat(), || {
            let [first, second] = rivals.map(|node| model.settings().name(node));
            format!("nodes {first} and {second} both opened by quorum")
        });
    }

    /// The step in which a node opened, and those in which it and its voters chose.
    fn evidence(&self, model: &Model, opener: NodeId) -> Vec<usize> {
        let choices = voters(model, opener).chain([opener]).filter_map(|node| self.chose[node]);
        let mut steps = Vec::from_iter(choices.chain(self.opened[opener]));
        tiny_sort::stable::sort(&mut steps);
        steps.dedup();
        steps
    }

    /// Checks that the opener's txid is at least that of a quorum. Under either precondition, a quorum
    /// of the locations that count has gossiped, so logs tell their txids.
    fn check_fresh(
        &self,
        property: &'static str,
        model: &Model,
        opener: NodeId,
        findings: &mut Findings,
    ) {
        let settings = model.settings();
        let own = settings.locations[opener].txid.unwrap_or_default();
        let txids = settings.locations.iter().filter_map(|location| location.txid);
        let (covered, quorum) = (txids.filter(|&txid| txid <= own).count(), settings.quorum());
        findings.exercise(property);
        if covered < quorum {
            findings.fail_citing(property, &[opener], &self.evidence(model, opener), || {
                let (name, covered) = (settings.name(opener), count(covered, "location"));
                format!(
                    "node {name} opened at {own}, as new as only {covered}; a quorum is {quorum}"
                )
            });
        }
    }
}

fn voters(model: &Model, opener: NodeId) -> impl Iterator<Item = NodeId> {
    model.last(opener).into_iter().flat_map(RecoveryNode::voters)
}
