//! The properties of a protocol.

use super::Simulation;
use crate::check::{
    Checker, Eventually, EventuallyAlways, Findings, OnStates, OnSteps, Property, Step,
};
use crate::{Networked, Time};

impl<M: Networked + 'static> Simulation<M> {
    /// Adds a property that must hold after every step. `check` returns what is wrong.
    ///
    /// Each run gets its own clone of `check`, which may therefore remember earlier steps.
    pub fn always<F>(self, name: &'static str, mut check: F) -> Self
    where
        F: FnMut(&Step<'_, M>) -> Result<(), String> + Clone + Sync + 'static,
    {
        let property = Property::always(name).unexercised("no node took a step");
        let judge = move |step: &Step<'_, M>, found: &mut Findings| note(name, check(step), found);
        self.check(property.checked_by::<F>(), OnSteps(judge))
    }

    /// Adds a property that must hold in every state. `check` returns what is wrong. It has no
    /// memory, so a search need ask it only once for each state.
    pub fn invariant<F>(self, name: &'static str, check: F) -> Self
    where
        F: Fn(&M) -> Result<(), String> + Clone + Sync + 'static,
    {
        let property = Property::always(name).unexercised("no node took a step");
        let judge = move |model: &M, found: &mut Findings| note(name, check(model), found);
        self.check(property, OnStates(judge))
    }

    /// Adds a property that must come to hold `within` this long after the faults stop and the
    /// packets that they held back have arrived. It is asked once a round, and once is enough.
    /// Clients go on with their requests meanwhile. For what must settle, use
    /// [`eventually_always`](Self::eventually_always); where that makes clients wait, this time
    /// counts from when they begin.
    pub fn eventually<F>(self, name: &'static str, within: impl Into<Time>, check: F) -> Self
    where
        F: FnMut(&M) -> Result<(), String> + Clone + Sync + 'static,
    {
        self.check(liveness::<F>(name), Eventually::new(name, within.into(), check))
    }

    /// Adds a property that must come to hold as soon as for [`eventually`](Self::eventually), and
    /// then stay so. A run goes on until it has held after every step for as long as `within`.
    /// Each request of a client starts that time anew. In half of the runs, the clients of the calm
    /// phase wait until it has been judged once, or until a checker is
    /// [`Pending`](crate::sim::Liveness::Pending).
    pub fn eventually_always<F>(
        mut self,
        name: &'static str,
        within: impl Into<Time>,
        check: F,
    ) -> Self
    where
        F: FnMut(&M) -> Result<(), String> + Clone + Sync + 'static,
    {
        self.definition().must_settle = true;
        self.check(
            liveness::<F>(name),
            EventuallyAlways::new(name, within.into(), Time::ZERO, check),
        )
    }

    /// As [`eventually_always`](Self::eventually_always), but the property may stop holding, if it
    /// holds again `within` that long. Use it where a protocol never rests, so that some change is
    /// always on its way.
    pub fn always_eventually<F>(
        mut self,
        name: &'static str,
        within: impl Into<Time>,
        check: F,
    ) -> Self
    where
        F: FnMut(&M) -> Result<(), String> + Clone + Sync + 'static,
    {
        let within = within.into();
        self.definition().must_settle = true;
        self.check(liveness::<F>(name), EventuallyAlways::new(name, within, within, check))
    }

    /// Adds something that must happen in some step of some seed, or the sweep fails.
    pub fn sometimes<F>(self, name: &'static str, mut happened: F) -> Self
    where
        F: FnMut(&Step<'_, M>) -> bool + Clone + Sync + 'static,
    {
        let judge = move |step: &Step<'_, M>, found: &mut Findings| {
            if happened(step) {
                found.exercise(name);
            }
        };
        self.check(Property::sometimes(name).checked_by::<F>(), OnSteps(judge))
    }

    /// Adds a property with a checker of its own, of which each run gets a clone.
    pub fn check(
        self,
        property: Property,
        checker: impl Checker<M> + Clone + Sync + 'static,
    ) -> Self {
        self.checker([property], move |_| checker.clone())
    }

    /// Adds properties that share a checker, which `new` builds from each run's initial model.
    ///
    /// # Panics
    /// If there is a property of such a name, as do the methods above.
    pub fn checker<C: Checker<M> + 'static>(
        mut self,
        properties: impl IntoIterator<Item = Property>,
        new: impl Fn(&M) -> C + Sync + 'static,
    ) -> Self {
        let names = self.definition().properties.declare(Vec::from_iter(properties));
        self.hooks().checkers.push((names, Box::new(move |model| Box::new(new(model)))));
        self
    }

    /// Says that a liveness property can be judged only while the longest latency is below `bound`.
    /// A scenario with a calm phase and a longer latency is then refused, unless it excludes the
    /// property. A bound of zero means that no latency would do.
    pub fn needs_latency_below(
        mut self,
        property: &'static str,
        bound: impl Fn(&M::Settings) -> Time + Sync + 'static,
    ) -> Self {
        self.definition().latency_bounds.push((property, Box::new(move |it| bound(it.get()))));
        self
    }

    /// Leaves out a property, or one rule of it. Reports list it as excluded, with the reason.
    ///
    /// # Panics
    /// If there is no such property or rule, or if a run cannot go on after it fails.
    pub fn excluding(mut self, name: &'static str, reason: &'static str) -> Self {
        let name = self
            .definition()
            .properties
            .find_excludable(name)
            .unwrap_or_else(|why| panic!("{why}"));
        self.definition().properties.excluded.push((name, reason));
        self
    }
}

fn liveness<F>(name: &'static str) -> Property {
    Property::always(name).unexercised("no run got through a calm phase").checked_by::<F>()
}

#[inline]
fn note(property: &'static str, result: Result<(), String>, findings: &mut Findings) {
    findings.exercise(property);
    if let Err(message) = result {
        findings.fail(property, &[], || message);
    }
}
