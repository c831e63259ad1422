//! The one path that every action of a run takes: from a seed, from logs, or along a counterexample.

use std::fmt::Display;

use crate::check::{Checker, Findings, Liveness, NamedChecker, Step, Violation, World};
use crate::panics::Panic;
use crate::{Enabled, Model};

/// What a driver does around a step: it keeps the world up to date, and tells its observers.
pub(crate) trait Driver<M: Model> {
    /// Whether it knows all that a checker can ask of the [`World`].
    const KNOWS_WORLD: bool = false;

    /// The action is enabled, and is about to be taken. No `after_step` follows if it panics.
    fn before_step(&mut self, _action: &M::Action, _model: &M) {}

    /// The action has been taken, and the checkers have yet to see it.
    fn after_step(&mut self, _: &M::Action, _: &M::Effects, _model: &M, _: &mut World) {}
}

impl<M: Model> Driver<M> for () {}

/// A checker, with the names of its properties.
type ActiveChecker<'a, M> = (Box<dyn Checker<M>>, &'a [&'static str]);

/// A model and its checkers, during one run.
pub(crate) struct Runner<'a, M: Model> {
    pub(crate) model: M,
    /// Those of the last step.
    pub(crate) effects: M::Effects,
    pub(crate) world: World,
    pub(crate) findings: Findings,
    /// How many steps there have been.
    pub(crate) steps: usize,
    /// Whether the model's code is running, and so is to blame for a panic.
    pub(crate) in_model: bool,
    /// The first violation of a checker that had just asked for what the driver does not know, and
    /// why it does not.
    pub(crate) unconfirmed: Option<(Violation, &'static str)>,
    checkers: Vec<ActiveChecker<'a, M>>,
    /// How many of the violations the driver has been given.
    reported: usize,
}

impl<'a, M: Model> Runner<'a, M> {
    pub(crate) fn new(
        model: M,
        checkers: &'a [NamedChecker<M>],
        findings: Findings,
        world: World,
    ) -> Self {
        let checkers = checkers.iter().map(|(names, new)| (new(&model), &names[..]));
        Self {
            checkers: checkers.collect(),
            model,
            effects: M::Effects::default(),
            world,
            findings,
            steps: 0,
            in_model: false,
            unconfirmed: None,
            reported: 0,
        }
    }

    /// Takes `action` if it is enabled, and shows it to the checkers. Returns whether it was.
    #[inline(always)]
    pub(crate) fn step<D: Driver<M>>(&mut self, action: &M::Action, driver: &mut D) -> Enabled {
        self.in_model = true;
        let enabled = self.model.enabled(action);
        if !matches!(enabled, Enabled::Yes) {
            self.in_model = false;
            return enabled;
        }
        let number = self.steps;
        driver.before_step(action, &self.model);
        self.steps += 1;
        self.model.step(action, &mut self.effects);
        self.in_model = false;
        driver.after_step(action, &self.effects, &self.model, &mut self.world);
        if D::KNOWS_WORLD {
            let Self { model, effects, world, findings, checkers, .. } = self;
            let step = &Step { number, action, effects, model, world };
            checkers.iter_mut().for_each(|(checker, _)| checker.step(step, findings));
        } else {
            self.check(|checker, model, effects, world, findings| {
                checker.step(&Step { number, action, effects, model, world }, findings);
            });
        }
        Enabled::Yes
    }

    /// Says who is to blame for a panic that has just been caught: a checker, or else the `model`.
    pub(crate) fn blame(&self, model: impl Display, panic: &Panic) -> String {
        let who: &dyn Display = if self.in_model { &model } else { &"a checker" };
        format!("{who} panicked: {panic}")
    }

    pub(crate) fn network_changed(&mut self) {
        self.check(|checker, model, _, world, found| checker.network_changed(model, world, found));
    }

    pub(crate) fn poll(&mut self) -> Liveness {
        let mut liveness = Liveness::Settled;
        self.check(|checker, model, _, world, findings| {
            liveness = liveness.max(checker.poll(model, world, findings));
        });
        liveness
    }

    pub(crate) fn finish(&mut self) {
        self.check(|checker, model, _, world, findings| checker.finish(model, world, findings));
    }

    #[inline(always)]
    fn check(
        &mut self,
        mut call: impl FnMut(&mut dyn Checker<M>, &M, &M::Effects, &World, &mut Findings),
    ) {
        let mut index = 0;
        while let Some((checker, _)) = self.checkers.get_mut(index) {
            let known = self.findings.violations.len();
            call(&mut **checker, &self.model, &self.effects, &self.world, &mut self.findings);
            match self.world.asked_for_unknown.get() {
                None => index += 1,
                Some(reason) => self.drop_checker(index, known, reason),
            }
        }
    }

    /// Drops a checker that asked for what the driver does not know, with what it made of that.
    #[cold]
    fn drop_checker(&mut self, index: usize, violations: usize, reason: &'static str) {
        self.world.asked_for_unknown.set(None);
        let first = self.findings.violations.drain(violations..).next();
        self.unconfirmed = self.unconfirmed.take().or(first.map(|first| (first, reason)));
        let (_, properties) = self.checkers.remove(index);
        self.findings.not_judged.extend(properties.iter().map(|&name| (name, reason)));
    }

    #[inline]
    pub(crate) fn has_new_violations(&self) -> bool {
        self.reported < self.findings.violations.len()
    }

    /// The violations since the last call, now with their step and time.
    #[cold]
    pub(crate) fn new_violations(&mut self) -> &[Violation] {
        let first = std::mem::replace(&mut self.reported, self.findings.violations.len());
        let names = || self.checkers.iter().flat_map(|(_, names)| *names);
        for violation in &mut self.findings.violations[first..] {
            violation.step = self.steps.checked_sub(1);
            violation.time = self.world.no_time.is_none().then_some(self.world.now);
            // A property's own name may have a slash in it.
            if let Some(&name) = names().filter(|name| violation.is(name)).max() {
                name.clone_into(&mut violation.property);
            }
        }
        &self.findings.violations[first..]
    }
}
