//! The properties, one a file. The three safety rules are in [`spec`](crate::spec).

mod accuracy;
mod completeness;
mod convergence;
mod gossip;
mod hygiene;
mod joining;
mod lifeguard;
mod merge;
mod messages;
mod node_step;
mod pace;
mod probe;
mod prober;
mod refutation;
mod relay;
mod round_robin;
mod rules;
mod suspicion;
mod views;

use stepwell_core::sim::{Checker, Findings, Liveness, Step, World};
use stepwell_core::{Cluster, Input, Model, NodeId, Reason, Time};

use self::accuracy::Accuracy;
use self::completeness::Completeness;
use self::convergence::Convergence;
pub(crate) use self::convergence::latency_bound;
use self::hygiene::Hygiene;
use self::messages::Messages;
use self::node_step::{Before, RecordChange};
pub(crate) use self::rules::{CONVERGENCE, counters, needing_suspicion, properties};
use self::rules::{EVENTS, GOSSIP, REFUTATION};
use self::suspicion::Suspicions;
use self::views::{Views, size};
use crate::spec::{Applied, Change, ChangeFinder, CoverageCounter, Member, NodeView};
use crate::{Record, State, Subject};

/// One node's whole view is read once in so many polls, and each node's at the end.
const AUDIT_EVERY: usize = 4;

/// Judges one run of subject `S`.
pub(crate) struct Checks<S: Subject> {
    views: Views<S>,
    finder: ChangeFinder<S>,
    changes: Vec<Change>,
    deltas: Vec<RecordChange>,
    accuracy: Accuracy,
    completeness: Completeness,
    convergence: Convergence,
    hygiene: Hygiene,
    suspicions: Vec<Suspicions>,
    messages: Vec<Messages>,
    polls: usize,
    /// The number of the last step that may have changed a view.
    step: usize,
}

impl<S: Subject> Checks<S> {
    pub(crate) fn new(settings: &S::Settings, nodes: usize) -> Self {
        Self {
            views: Views::new(settings, nodes),
            finder: ChangeFinder::new(settings, nodes),
            changes: vec![],
            deltas: vec![],
            accuracy: Accuracy::default(),
            completeness: Completeness::new(nodes),
            convergence: Convergence::default(),
            hygiene: Hygiene::default(),
            messages: (0..nodes).map(|_| Messages::default()).collect(),
            suspicions: vec![Suspicions::default(); nodes],
            polls: 0,
            step: 0,
        }
    }

    /// Checks the changes of a step that may have made some. Returns what was so before it.
    #[inline(never)]
    fn check_changes(
        &mut self,
        step: &Step<'_, Cluster<S>>,
        findings: &mut Findings,
    ) -> Option<Before> {
        let (node, input) = (step.action.node, &step.action.input);
        let earlier =
            self.views.spec.observe(node).filter(|_| !matches!(input, Input::Start { .. }));
        let before = earlier.map(Before::of);
        self.step = step.number;
        self.finder.step(step, &mut self.views.spec, &mut self.changes);
        let sizes = self.apply((node, step.action.now), Some(input), step.world, findings);
        if !matches!(input, Input::Receive { .. } | Input::Timer(_)) || step.effects.stopped {
            self.status_changed(step);
        }
        Some(Before { sizes, ..before.or_else(|| self.views.spec.observe(node).map(Before::of))? })
    }

    /// Notes what a step did to the node itself. It runs last, so that failures in this step cite the
    /// node's previous change.
    #[inline(never)]
    fn note_own_changes(&mut self, step: &Step<'_, Cluster<S>>, before: Before) {
        let (node, input) = (step.action.node, &step.action.input);
        if self.views.is_rejoining(node)
            && messages::must_handle(&self.views, step, before, &self.deltas)
        {
            (self.views.rejoining[node], self.views.awake_since[node]) = (None, step.action.now);
            self.completeness.woke(node, step.world);
        }
        if let Some(sent_at) = &mut self.views.rejoining[node]
            && !step.effects.sends.is_empty()
        {
            *sent_at = step.action.now;
        }
        let is_new =
            |now: Before| (now.member, now.incarnation) != (before.member, before.incarnation);
        if self.views.spec.observe(node).map(Before::of).is_some_and(is_new)
            || matches!(input, Input::Start { .. } | Input::Crash | Input::Leave)
            || step.effects.stopped
        {
            self.views.own_steps[node] = step.number;
        }
        self.deltas.clear();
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
        let members = |views: &Views<S>| views.spec.observe(node).map_or(1, size);
        let (mut fewest, mut most) = (members(&self.views), members(&self.views));
        for index in 0..self.changes.len() {
            let change = self.changes[index];
            if self.views.spec.is_repeat(node, change) {
                continue;
            }
            match change.record() {
                Some(record) => self.before_record_change((node, now), input, record, findings),
                None => self.before_own_change(node, change, world, findings),
            }
            let Applied { replaced: old, rejected, .. } =
                self.finder.apply(&mut self.views.spec, (node, now), input, change);
            CoverageCounter::count(change, old, findings);
            if let Some(why) = rejected {
                self.report_rejected(node, change, why, findings);
            }
            if let Some((member, new)) = change.record() {
                if self.views.spec.address(member).is_none() {
                    self.completeness.absent(member, world);
                }
                self.record_changed(node, RecordChange { member, old, new }, world, findings);
            } else if let Change::Start { .. } = change {
                (fewest, most, self.views.largest[node]) = (1, 1, 1);
            }
            (fewest, most) = (fewest.min(members(&self.views)), most.max(members(&self.views)));
        }
        self.changes.clear();
        self.views.has_held(node, most);
        (fewest, most)
    }

    /// Reports a change that the specification does not allow.
    #[cold]
    fn report_rejected(&self, node: NodeId, change: Change, why: Reason, findings: &mut Findings) {
        let (mut nodes, mut steps) = (vec![node], vec![self.step]);
        if let Some((member, _)) = change.record() {
            nodes.extend(self.views.spec.address(member));
            steps.extend(self.views.evidence(node, member));
        } else {
            steps.push(self.views.own_steps[node]);
        }
        let rule = rules::of_rejection(why.rule, change);
        self.views.fail_at(findings, rule, &nodes, &steps, &|| why.message.to_string());
    }

    /// Is called before a node changes its record of a member.
    fn before_record_change(
        &mut self,
        (node, now): (NodeId, Time),
        input: Option<&Input<S::Message, S::Timer>>,
        (member, new): (Member, Option<Record>),
        findings: &mut Findings,
    ) {
        let spec = &self.views.spec;
        let Some(observer) = spec.observe(node) else { return };
        let accusation = new.filter(|new| new.state != State::Alive);
        if accusation.is_none() && observer.record(member).is_none() {
            return;
        }
        // A member that leaves says so itself, and its successor shows that it is gone.
        if let Some(new) =
            accusation.filter(|_| !spec.has_left(member) && !spec.is_superseded(member))
        {
            let told = matches!(input, Some(&Input::Receive { from, .. }) if Some(from) != spec.address(member));
            let suspected = observer.suspicion(member, new, now).1.unwrap_or_default();
            if told
                || !new.is_live() && suspected + self.views.slack < self.views.bounds.min_suspicion
            {
                findings.exercise(GOSSIP);
            }
        }
        let on_timer = matches!(input, Some(Input::Timer(_)));
        self.suspicions[node].changing(&self.views, (node, now), (member, new), on_timer, findings);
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
        match change {
            Change::Start { member, .. } => {
                self.convergence.started(&self.views, member);
                self.completeness.started(member);
                self.views.rejoining[node] = None;
                self.suspicions[node] = Suspicions::default();
                self.messages[node] = Messages::new(world.clock(node));
            }
            Change::Renew(member, _) => {
                if let Some(old) = self.views.spec.observe(node).map(NodeView::member) {
                    self.completeness.ended(old, world, false);
                }
                self.completeness.started(member);
                self.accuracy.disturb();
                self.views.rejoining[node] = Some(world.clock(node));
                // Our node goes on with its probe and its relays.
                if !self.views.style.fixed_schedule {
                    self.messages[node].renew();
                }
                findings.count("renewal");
            }
            Change::Raise(_) => findings.count("refuted"),
            _ => {}
        }
    }

    fn record_changed(
        &mut self,
        node: NodeId,
        delta: RecordChange,
        world: &World,
        findings: &mut Findings,
    ) {
        self.deltas.push(delta);
        self.completeness.changed(node, &delta, world, findings);
        // A member's first record is by far the commonest change, and says little.
        if delta.old.is_none() && delta.is(State::Alive) && self.accuracy.is_idle() {
            return;
        }
        self.views.record_changed(node, delta.member, self.step);
        let host = self.views.address_if_up(delta.member, world);
        self.accuracy.changed(&self.views, (node, &delta), host, world, findings);
        match delta.new.map(|new| new.state) {
            Some(State::Suspect) if host.is_some() => findings.count("false-suspicion"),
            Some(State::Dead) => {
                if let Some(host) = host {
                    findings.count("false-death");
                    self.convergence.false_death(node, host, world);
                }
            }
            Some(State::Alive) if delta.was(State::Dead) => findings.count("revival"),
            Some(State::Alive) if delta.was(State::Suspect) => findings.exercise(REFUTATION),
            None if delta.was(State::Dead)
                && !(self.views.bounds.takes_over_addresses
                    && self.views.spec.is_superseded(delta.member)) =>
            {
                findings.count("tombstone-expired")
            }
            _ => {}
        }
    }

    /// Compares a node's whole view with the changes that it has reported.
    fn audit(&mut self, node: NodeId, model: &Cluster<S>, world: &World, findings: &mut Findings) {
        let Some(subject) = model.observe(node) else { return };
        hygiene::tombstones(&self.views, node, world, findings);
        self.finder.compare(
            subject,
            node,
            Some(world.clock(node)),
            &mut self.views.spec,
            &mut self.changes,
        );
        if let Some((member, held)) = self.changes.first().and_then(|change| change.record()) {
            let reported = self.views.spec.observe(node).and_then(|view| view.record(member));
            let [held, reported] =
                [held, reported].map(|it| it.map_or("no record".to_owned(), |it| it.to_string()));
            self.views.fail(findings, EVENTS, (node, member), &[], &|who| {
                let source = match self.finder.reports_changes {
                    true => "its events add up to",
                    false => "by `only_merges` it should still have",
                };
                format!("has {held} of {who:?} in its view, but {source} {reported}")
            });
            self.apply((node, world.clock(node)), None, world, findings);
            self.deltas.clear();
        }
    }

    /// Is called when a node starts, stops, is paused or resumes.
    #[cold]
    fn status_changed(&mut self, step: &Step<'_, Cluster<S>>) {
        let (node, input) = (step.action.node, &step.action.input);
        self.accuracy.disturb();
        if matches!(input, Input::Start { .. } | Input::Resume) {
            self.views.awake_since[node] = step.action.now;
            self.completeness.woke(node, step.world);
        }
        let crashed = matches!(input, Input::Crash);
        if let Some(observer) = self.views.spec.observe(node)
            && (crashed || step.effects.stopped)
        {
            self.completeness.ended(observer.member(), step.world, crashed);
        }
    }
}

impl<S: Subject> Checker<Cluster<S>> for Checks<S> {
    fn step(&mut self, step: &Step<'_, Cluster<S>>, findings: &mut Findings) {
        let node = step.action.node;
        self.hygiene.stepped(step.number, step.effects.sends.len());
        if !self.views.decodes {
            self.finder.note_sends(step);
            self.views.decodes = self.finder.decodes;
            if matches!(step.action.input, Input::Receive { .. }) {
                self.suspicions[node].last_message = step.action.now;
                self.views.received += 1;
                self.views.answered += usize::from(!step.effects.sends.is_empty());
            }
        }
        let Some(subject) = step.model.last(node) else { return };
        // Most steps change no view, and leave only their packets to read.
        let unchanged = self.views.spec.observe(node).filter(|observer| {
            !self.views.is_rejoining(node)
                && self.finder.changes_nothing(step, subject, observer, &self.views.spec)
        });
        let (changed, before) = (unchanged.is_none(), unchanged.map(Before::of));
        // A timer that changes and sends nothing leaves only the health to check.
        let silent = step.effects.sends.is_empty() && matches!(step.action.input, Input::Timer(_));
        if !changed && silent && !self.views.style.lifeguard {
            return;
        }
        let Some(before) = before.or_else(|| self.check_changes(step, findings)) else { return };
        // A node may start with members, before any message shows whether the subject decodes.
        if (self.views.decodes || matches!(step.action.input, Input::Start { .. }))
            && let Some(observer) = self.views.spec.observe(node)
        {
            let after = (subject, observer);
            self.messages[node].step(&self.views, step, before, after, &self.deltas, findings);
        }
        if changed {
            self.note_own_changes(step, before);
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
        if self.views.update_answers_on_receipt() {
            self.accuracy.disturb();
        }
        let views = &self.views;
        let mut contacts = 0;
        for (node, observer) in views.running(world).filter(|(_, it)| !it.is_leaving()) {
            if !views.is_rejoining(node) {
                self.suspicions[node].poll(views, node, world, findings);
            }
            if views.decodes {
                contacts += std::mem::take(&mut self.messages[node].contacts);
                self.messages[node].poll(views, (node, world.clock(node)), observer, findings);
            }
        }
        let quiet_since = self.accuracy.quiet_since();
        let bounded = self.hygiene.poll(views, model, world, quiet_since, contacts, findings);
        let (complete, holds_gone) = self.completeness.poll(views, world, findings);
        // Whether each node holds every other Alive, and no more than those live.
        let agreed = || {
            let running = views.running(world).count() as u32;
            let agrees =
                |observer| size(observer) == running && observer.count(State::Suspect) == 0;
            !holds_gone && views.running(world).all(|(_, view)| agrees(view))
        };
        let accurate = self.accuracy.poll(views, model, world, agreed, findings);
        let converged = self.convergence.poll(views, world, agreed, findings);
        let settled = hygiene::leaves(views, world, findings)
            .max(hygiene::rejoins(views, world, findings))
            .max(joining::discovery(views, world, findings));
        complete.max(accurate).max(converged).max(bounded).max(settled)
    }

    fn finish(&mut self, model: &Cluster<S>, world: &World, findings: &mut Findings) {
        (0..world.nodes()).for_each(|node| self.audit(node, model, world, findings));
        self.completeness.finish(&self.views, world, findings);
        self.convergence.finish(findings);
        joining::joins(&self.views, world, findings);
    }
}
