//! The properties, one a file. The three safety rules are in [`spec`](crate::spec).

mod accuracy;
mod completeness;
mod convergence;
mod gossip;
mod hygiene;
mod lifeguard;
mod merge;
mod messages;
mod names;
mod probe;
mod refutation;
mod relay;
mod rotation;
mod scene;

use stepwell_core::sim::{Checker, Findings, HYGIENE, Liveness, Step, World};
use stepwell_core::{Cluster, Input, Model, NodeId, Time};

use self::accuracy::Accuracy;
use self::completeness::Completeness;
use self::convergence::Convergence;
pub(crate) use self::convergence::latency_bound;
use self::hygiene::Hygiene;
use self::messages::Messages;
pub(crate) use self::names::{CONVERGENCE, counters, properties};
use self::scene::{Before, Delta, Scene, size};
use crate::spec::{Change, Exercise, Feed, Observer, Taken};
use crate::{State, Subject};

/// One node's whole view is read once in so many polls, and each node's at the end.
const AUDIT_EVERY: usize = 4;

/// Judges one run of subject `S`.
pub(crate) struct Checks<S: Subject> {
    scene: Scene<S>,
    feed: Feed,
    changes: Vec<Change>,
    deltas: Vec<Delta>,
    accuracy: Accuracy,
    completeness: Completeness,
    convergence: Convergence,
    hygiene: Hygiene,
    messages: Vec<Messages>,
    polls: usize,
}

impl<S: Subject> Checks<S> {
    pub(crate) fn new(settings: &S::Settings, nodes: usize) -> Self {
        let decoded = if S::EXPOSES.messages { nodes } else { 0 };
        Self {
            scene: Scene::new(settings, nodes),
            feed: Feed::new::<S>(settings, nodes),
            changes: vec![],
            deltas: vec![],
            accuracy: Accuracy::default(),
            completeness: Completeness::new(nodes),
            convergence: Convergence::default(),
            hygiene: Hygiene::default(),
            messages: (0..decoded).map(|_| Messages::default()).collect(),
            polls: 0,
        }
    }

    /// Checks a step that may have changed something.
    #[inline(never)]
    fn follow(&mut self, step: &Step<'_, Cluster<S>>, findings: &mut Findings) {
        let (node, input) = (step.action.node, &step.action.input);
        let earlier =
            self.scene.spec.observe(node).filter(|_| !matches!(input, Input::Start { .. }));
        let before = earlier.map(Before::of);
        self.deltas.clear();
        self.feed.step(step, &mut self.scene.spec, &mut self.changes);
        let sizes = self.apply((node, step.action.now), Some(input), step.world, findings);
        if !matches!(input, Input::Receive { .. } | Input::Timer(_)) || step.effects.stopped {
            self.disturb(step);
        }
        if let (Some(messages), Some(subject), Some(observer)) =
            (self.messages.get_mut(node), step.model.last(node), self.scene.spec.observe(node))
        {
            let before = Before { sizes, ..before.unwrap_or_else(|| Before::of(observer)) };
            messages.step(&self.scene, step, before, (subject, observer), &self.deltas, findings);
        }
        if let Some(before) = before.filter(|_| self.scene.rests(node))
            && messages::heeds(&self.scene, step, before, &self.deltas)
        {
            (self.scene.unheard[node], self.scene.awake_since[node]) = (false, step.action.now);
            self.completeness.woke(node, step.world);
        }
    }

    /// Takes the changes found through the specification and the properties on views. Returns the
    /// fewest and the most members that the node held meanwhile.
    fn apply(
        &mut self,
        (node, now): (NodeId, Time),
        input: Option<&Input<S::Message, S::Timer>>,
        world: &World,
        findings: &mut Findings,
    ) -> (u32, u32) {
        let members = |scene: &Scene<S>| scene.spec.observe(node).map_or(1, size);
        let (mut fewest, mut most) = (members(&self.scene), members(&self.scene));
        for index in 0..self.changes.len() {
            let change = self.changes[index];
            if !matches!(change, Change::Hold(..) | Change::Forget(_)) {
                self.before_own_change(node, change, world, findings);
            }
            let Taken { replaced: old, refused, .. } =
                Feed::take::<S>(&mut self.scene.spec, (node, now), input, change);
            Exercise::count(change, old, findings);
            if let Some(why) = refused {
                let mut nodes = vec![node];
                if let Change::Hold(member, _) | Change::Forget(member) = change {
                    nodes.extend(self.scene.spec.address(member));
                }
                findings.fail(why.rule, &nodes, || why.message.into());
            }
            match change {
                Change::Hold(member, new) => {
                    self.note(node, Delta { member, old, new: Some(new) }, world, findings);
                }
                Change::Forget(member) => {
                    self.note(node, Delta { member, old, new: None }, world, findings);
                }
                Change::Start { .. } => (fewest, most, self.scene.largest[node]) = (1, 1, 1),
                _ => {}
            }
            (fewest, most) = (fewest.min(members(&self.scene)), most.max(members(&self.scene)));
        }
        self.changes.clear();
        self.scene.largest[node] = self.scene.largest[node].max(most);
        (fewest, most)
    }

    /// Is called before a change that concerns the node itself, and not its view.
    #[cold]
    fn before_own_change(
        &mut self,
        node: NodeId,
        change: Change,
        world: &World,
        findings: &mut Findings,
    ) {
        let messages = self.messages.get_mut(node);
        match change {
            Change::Start { member, .. } => {
                self.convergence.started(&self.scene, member);
                self.completeness.started(member);
                self.scene.unheard[node] = false;
                if let Some(messages) = messages {
                    *messages = Messages::default();
                }
            }
            Change::Renew(member, _) => {
                if let Some(old) = self.scene.spec.observe(node).map(Observer::member) {
                    self.completeness.ended(old, world, false);
                }
                self.completeness.started(member);
                self.accuracy.disturb();
                self.scene.unheard[node] = true;
                if let Some(messages) = messages {
                    messages.renew();
                }
                findings.count("renewal");
            }
            Change::Raise(_) => findings.count("refuted"),
            _ => {}
        }
    }

    #[inline(always)]
    fn note(&mut self, node: NodeId, delta: Delta, world: &World, findings: &mut Findings) {
        self.deltas.push(delta);
        self.completeness.changed(node, &delta, world, findings);
        // A member's first record is by far the commonest change, and says little.
        if delta.old.is_none() && delta.is(State::Alive) && self.accuracy.is_idle() {
            return;
        }
        self.note_unusual(node, delta, world, findings);
    }

    #[inline(never)]
    fn note_unusual(&mut self, node: NodeId, delta: Delta, world: &World, findings: &mut Findings) {
        let host = self.scene.host(delta.member, world);
        self.accuracy.changed(&self.scene, node, &delta, host.is_some(), findings);
        match delta.new.map(|new| new.state) {
            Some(State::Suspect) if host.is_some() => findings.count("false-suspicion"),
            Some(State::Dead) => {
                if let Some(host) = host {
                    findings.count("false-death");
                    self.convergence.buried_alive(node, host, world);
                }
            }
            Some(State::Alive) if delta.was(State::Dead) => findings.count("revival"),
            None if delta.was(State::Dead)
                && !(S::HABITS.takes_over_addresses
                    && self.scene.spec.is_superseded(delta.member)) =>
            {
                findings.count("tombstone-expired")
            }
            _ => {}
        }
    }

    /// Compares a node's whole view with the changes that it has reported.
    fn audit(&mut self, node: NodeId, model: &Cluster<S>, world: &World, findings: &mut Findings) {
        let Some(subject) = model.observe(node) else { return };
        hygiene::tombstones(&self.scene, node, world, findings);
        if !S::EXPOSES.changes {
            return;
        }
        self.feed.compare(
            subject,
            Some((node, world.clock(node))),
            &mut self.scene.spec,
            &mut self.changes,
        );
        if let Some(&(Change::Hold(member, _) | Change::Forget(member))) = self.changes.first() {
            let held = match self.changes[0] {
                Change::Hold(_, record) => record.to_string(),
                _ => "no record".to_owned(),
            };
            let reported = self.scene.spec.observe(node).and_then(|view| view.record(member));
            let reported = reported.map_or("no record".to_owned(), |record| record.to_string());
            self.scene.fail(findings, HYGIENE, (node, member), |who| {
                format!("has {held} of {who:?} in its view, but its events add up to {reported}")
            });
            self.apply((node, world.clock(node)), None, world, findings);
        }
    }

    /// Is called when a node starts, stops, is paused or resumes.
    #[cold]
    fn disturb(&mut self, step: &Step<'_, Cluster<S>>) {
        let (node, input) = (step.action.node, &step.action.input);
        self.accuracy.disturb();
        if matches!(input, Input::Start { .. } | Input::Resume) {
            self.scene.awake_since[node] = step.action.now;
            self.completeness.woke(node, step.world);
        }
        let crashed = matches!(input, Input::Crash);
        if let Some(observer) = self.scene.spec.observe(node)
            && (crashed || step.effects.stopped)
        {
            self.completeness.ended(observer.member(), step.world, crashed);
        }
    }
}

impl<S: Subject> Checker<Cluster<S>> for Checks<S> {
    #[inline]
    fn step(&mut self, step: &Step<'_, Cluster<S>>, findings: &mut Findings) {
        let node = step.action.node;
        self.hygiene.sent += step.effects.sends.len() as u64;
        // Most steps change no view, and leave only their packets to read.
        if let (Some(observer), Some(subject)) =
            (self.scene.spec.observe(node), step.model.last(node))
            && !self.scene.rests(node)
            && Feed::is_routine(step, subject, observer, &self.scene.spec)
        {
            // A timer that sends nothing leaves only the health to check.
            let silent =
                step.effects.sends.is_empty() && matches!(step.action.input, Input::Timer(_));
            if let Some(messages) =
                self.messages.get_mut(node).filter(|_| S::EXPOSES.lifeguard || !silent)
            {
                let after = (subject, observer);
                messages.step(&self.scene, step, Before::of(observer), after, &[], findings);
            }
        } else {
            self.follow(step, findings);
        }
    }

    fn network_changed(&mut self, _: &Cluster<S>, _: &World, _: &mut Findings) {
        self.accuracy.disturb();
    }

    fn poll(&mut self, model: &Cluster<S>, world: &World, findings: &mut Findings) -> Liveness {
        self.polls += 1;
        if self.polls.is_multiple_of(AUDIT_EVERY) {
            self.audit(self.polls / AUDIT_EVERY % world.nodes(), model, world, findings);
        }
        let scene = &self.scene;
        let mut contacts = 0;
        for (node, observer) in scene.running(world).filter(|_| S::EXPOSES.messages) {
            contacts += std::mem::take(&mut self.messages[node].contacts);
            self.messages[node].poll(scene, (node, world.clock(node)), observer, findings);
        }
        self.hygiene.poll(scene, model, world, self.accuracy.quiet_since(), contacts, findings);
        let complete = self.completeness.poll(scene, world, findings);
        // Whether each node holds every other Alive, and no more than those live.
        let agreed = || {
            let running = scene.running(world).count() as u32;
            let agrees =
                |observer| size(observer) == running && observer.count(State::Suspect) == 0;
            complete == Liveness::Settled && scene.running(world).all(|(_, view)| agrees(view))
        };
        let accurate = self.accuracy.poll(scene, model, world, agreed, findings);
        let converged = self.convergence.poll(scene, world, agreed, findings);
        complete.max(accurate).max(converged).max(hygiene::leaves(scene, world, findings))
    }

    fn finish(&mut self, model: &Cluster<S>, world: &World, findings: &mut Findings) {
        (0..world.nodes()).for_each(|node| self.audit(node, model, world, findings));
        self.completeness.finish(&self.scene, world, findings);
        self.convergence.finish(findings);
        hygiene::joins(&self.scene, world, findings);
    }
}
