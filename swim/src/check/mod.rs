//! The properties.

use stepwell_core::sim::{Checker, Findings, Property, Step};
use stepwell_core::{Cluster, Enabled, Model};

use crate::Subject;
use crate::spec::{self, Action, Change, Feed, Specification};

pub(crate) fn properties<S: Subject>() -> Vec<Property> {
    [spec::MONOTONIC_VIEW, spec::JUSTIFIED_INCARNATION, spec::JUSTIFIED_DEATH]
        .map(Property::always)
        .to_vec()
}

pub(crate) fn counters<S: Subject>() -> Vec<&'static str> {
    vec![]
}

/// Judges one run of subject `S`.
pub struct Checks<S: Subject> {
    spec: Specification<S::Identity>,
    feed: Feed,
    changes: Vec<Change>,
}

impl<S: Subject> Checks<S> {
    pub(crate) fn new(settings: &S::Settings, nodes: usize) -> Self {
        Self {
            spec: Specification::new(nodes),
            feed: Feed::new::<S>(settings, nodes),
            changes: vec![],
        }
    }
}

impl<S: Subject> Checker<Cluster<S>> for Checks<S> {
    fn step(&mut self, step: &Step<'_, Cluster<S>>, findings: &mut Findings) {
        self.feed.step(step, &mut self.spec, &mut self.changes);
        for change in self.changes.drain(..) {
            let action = Action { node: step.action.node, now: step.action.now, change };
            if let Enabled::No(why) | Enabled::NotYet(why) = self.spec.enabled(&action) {
                findings.fail(why.rule, &[action.node], || why.message.into());
            }
            self.spec.step(&action, &mut None);
        }
    }
}
