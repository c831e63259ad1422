//! What CCF proves about the protocol.

use std::collections::BTreeSet;

use stepwell_core::NodeId;
use stepwell_core::sim::{Checker, Findings, Judge, Property, Step};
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

/// Looks only at what each step changed.
#[derive(Clone)]
pub(crate) struct Safety {
    /// The nodes that have begun to open, in order, each with the number of that step.
    openers: Vec<(NodeId, OpenKind, usize)>,
    /// Whether each location has stored everyone's gossip.
    informed: Vec<bool>,
    uninformed: usize,
    /// The step in which each node chose, which is when it left Gossiping.
    chose: Vec<Option<usize>>,
}

impl Checker<Model> for Safety {
    fn step(&mut self, step: &Step<'_, Model>, findings: &mut Findings) {
        let id = step.action.node;
        let Some(node) = step.model.last(id) else { return };
        let mut judged = self.openers.len();
        if self.chose[id].is_none() && node.chosen().is_some() {
            self.chose[id] = Some(step.number);
        }
        if node.gossip_count() == self.informed.len() && !self.informed[id] {
            (self.informed[id], self.uninformed, judged) = (true, self.uninformed - 1, 0);
        }
        for notification in &step.effects.events {
            if let Notification::Opening(kind) = *notification {
                self.opened(step.model, (id, kind, step.number), findings);
            }
        }
        if self.uninformed == 0 {
            self.check_openers_from(judged, step.model, findings);
        }
    }

    fn judge(&self) -> Option<Judge<Model>> {
        let mut own = self.clone();
        Some(Judge::States(Box::new(move |model, findings| own.check_state(model, findings))))
    }
}

impl Safety {
    pub(crate) fn new(model: &Model) -> Self {
        let locations = model.settings().locations.len();
        let (informed, chose) = (vec![false; locations], vec![None; locations]);
        Self { openers: vec![], informed, uninformed: locations, chose }
    }

    /// The step in which a node opened, and those in which it and its voters chose.
    fn evidence(&self, model: &Model, (opener, at): (NodeId, usize)) -> Vec<usize> {
        let voters = model.last(opener).into_iter().flat_map(RecoveryNode::voters);
        let choices = voters.chain([opener]).filter_map(|node| self.chose[node]);
        Vec::from_iter(BTreeSet::from_iter(choices.chain([at])))
    }

    /// A search has no steps to follow, so each opener of a state is taken to have just opened.
    fn check_state(&mut self, model: &Model, findings: &mut Findings) {
        let is_informed = |id| model.last(id).is_some_and(|it| it.gossip_count() == model.size());
        self.openers.clear();
        openers(model).for_each(|(id, kind)| self.opened(model, (id, kind, 0), findings));
        if !self.openers.is_empty() && (0..model.size()).all(is_informed) {
            self.check_openers_from(0, model, findings);
        }
    }

    fn check_openers_from(&self, first: usize, model: &Model, findings: &mut Findings) {
        for &(opener, _, at) in &self.openers[first..] {
            self.check_fresh(FULL_GOSSIP_FRESH, model, (opener, at), findings);
        }
    }

    fn opened(
        &mut self,
        model: &Model,
        opener: (NodeId, OpenKind, usize),
        findings: &mut Findings,
    ) {
        self.openers.push(opener);
        let (id, OpenKind::Quorum, step) = opener else { return };
        findings.exercise(ONE_QUORUM_OPENER);
        let rival =
            self.openers.iter().find(|&&(other, kind, _)| kind == OpenKind::Quorum && other != id);
        if let Some(&(rival, _, at)) = rival {
            let [first, second] = [rival, id].map(|node| model.settings().name(node));
            let evidence = [(rival, at), (id, step)].map(|it| self.evidence(model, it));
            findings.fail_citing(ONE_QUORUM_OPENER, &[id, rival], &evidence.concat(), || {
                format!("nodes {first} and {second} both opened by quorum")
            });
        }
        let heard_itself = |id| model.last(id).is_some_and(|voter| voter.gossip(id).is_some());
        if model.last(id).into_iter().flat_map(RecoveryNode::voters).all(heard_itself) {
            self.check_fresh(QUORUM_OPENER_FRESH, model, (id, step), findings);
        }
    }

    /// Checks that the opener's txid is at least that of a quorum. Under either precondition, a quorum
    /// of the locations that count has gossiped, so logs tell their txids.
    fn check_fresh(
        &self,
        property: &'static str,
        model: &Model,
        (opener, at): (NodeId, usize),
        findings: &mut Findings,
    ) {
        let settings = model.settings();
        let own = settings.locations[opener].txid.unwrap_or_default();
        let txids = settings.locations.iter().filter_map(|location| location.txid);
        let (covered, quorum) = (txids.filter(|&txid| txid <= own).count(), settings.quorum());
        findings.exercise(property);
        if covered < quorum {
            findings.fail_citing(property, &[opener], &self.evidence(model, (opener, at)), || {
                let (name, covered) = (settings.name(opener), count(covered, "location"));
                format!(
                    "node {name} opened at {own}, as new as only {covered}; a quorum is {quorum}"
                )
            });
        }
    }
}
