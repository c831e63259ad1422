//! What a protocol claims, and the checkers behind `always`, `invariant` and `sometimes`.

use super::findings::{DETERMINISM, HYGIENE_RULES};
use super::{Checker, Findings, SearchCheck, Step, covers};
use crate::Model;
use crate::distinct::distinct;
use crate::text::unknown;

/// A named claim about a protocol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    pub(crate) name: &'static str,
    pub(crate) claim: Claim,
    pub(crate) unexercised: &'static str,
    pub(crate) rules: &'static [&'static str],
    /// Whether its check is a closure that captures values, and so may remember earlier steps.
    pub(crate) captures: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Claim {
    Always,
    Sometimes,
    Excluded(&'static str),
    NotJudged(&'static str),
}

impl Property {
    /// A property that no run may violate.
    pub const fn always(name: &'static str) -> Self {
        Self {
            name,
            claim: Claim::Always,
            unexercised: "its checker never called `exercise`",
            rules: &[],
            captures: false,
        }
    }

    /// A property that fails a sweep in which no run exercised it.
    pub const fn sometimes(name: &'static str) -> Self {
        Self { claim: Claim::Sometimes, ..Self::always(name) }.unexercised("it never happened")
    }

    /// A property that does not apply to this implementation.
    pub const fn excluded(name: &'static str, reason: &'static str) -> Self {
        Self { claim: Claim::Excluded(reason), ..Self::always(name) }
    }

    /// Its name.
    pub const fn name(&self) -> &'static str {
        self.name
    }

    /// Names its checks, each as `property/check`, so that one can be expected or excluded alone.
    pub const fn rules(self, rules: &'static [&'static str]) -> Self {
        Self { rules, ..self }
    }

    /// Sets the reason that a report gives if no run exercised it, such as "no node was elected".
    pub const fn unexercised(self, reason: &'static str) -> Self {
        Self { unexercised: reason, ..self }
    }

    pub(crate) const fn checked_by<F>(self) -> Self {
        Self { captures: size_of::<F>() > 0, ..self }
    }
}

pub(crate) type NewChecker<M> = Box<dyn Fn(&M) -> Box<dyn Checker<M>> + Sync>;
/// The names of some properties, and what makes their checker from each run's initial model.
pub(crate) type NamedChecker<M> = (Vec<&'static str>, NewChecker<M>);
pub(crate) type Checkers<M> = Vec<NamedChecker<M>>;

/// The properties of a protocol.
#[derive(Clone, Default)]
pub(crate) struct Properties {
    pub(crate) declared: Vec<Property>,
    /// The properties and rules that the user left out, each with the reason.
    pub(crate) excluded: Vec<(&'static str, &'static str)>,
}

impl Properties {
    pub(crate) fn is_excluded(&self, name: &str) -> bool {
        self.excluded.iter().any(|&(excluded, _)| excluded == name)
            || self
                .declared
                .iter()
                .any(|it| it.name == name && matches!(it.claim, Claim::Excluded(_)))
    }

    /// The property or rule of this name, or else the error for it.
    pub(crate) fn find(&self, name: &str) -> Result<&'static str, String> {
        let all = self.declared.iter().flat_map(|it| [&it.name].into_iter().chain(it.rules));
        let rules = all.chain(&HYGIENE_RULES).chain([&DETERMINISM]).copied();
        let known =
            distinct(rules.flat_map(|rule| [rule, rule.split_once('/').map_or(rule, |it| it.0)]));
        known
            .iter()
            .copied()
            .find(|&known| known == name)
            .ok_or_else(|| unknown("rule", name, &known))
    }

    /// The same, for one that is to be left out.
    pub(crate) fn find_excludable(&self, name: &str) -> Result<&'static str, String> {
        match HYGIENE_RULES.iter().any(|rule| covers(name, rule)) {
            true => Err(format!("a run cannot go on without {name}")),
            false => self.find(name),
        }
    }

    /// Adds properties, and returns their names.
    pub(crate) fn declare(&mut self, properties: Vec<Property>) -> Vec<&'static str> {
        let names = properties.iter().map(Property::name).collect();
        for property in properties {
            let taken = self.declared.iter().any(|known| known.name == property.name);
            assert!(!taken, "two properties are named {:?}", property.name);
            self.declared.push(property);
        }
        names
    }

    /// Those of a driver that judges only `judged`, and reports the others with a `reason`.
    pub(crate) fn judging_only(&self, judged: &[Property], reason: &'static str) -> Self {
        let others = self.declared.iter().map(Property::name);
        let others = others.filter(|&name| judged.iter().all(|judged| judged.name != name));
        let others = others
            .map(|name| Property { claim: Claim::NotJudged(reason), ..Property::always(name) });
        Self { declared: judged.iter().cloned().chain(others).collect(), ..self.clone() }
    }

    /// The findings at the start of a run that leaves out these rules too.
    pub(crate) fn findings(&self, excluded: &[&'static str]) -> Findings {
        let own = self.excluded.iter().map(|(name, _)| name);
        Findings { excluded: own.chain(excluded).copied().collect(), ..Findings::default() }
    }
}

/// Judges each step by a closure.
#[derive(Clone)]
pub(crate) struct OnSteps<F>(pub(crate) F);

impl<M: Model, F: FnMut(&Step<'_, M>, &mut Findings)> Checker<M> for OnSteps<F> {
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings) {
        self.0(step, findings);
    }

    fn search_check(&self) -> Option<SearchCheck<M>> {
        Some(SearchCheck::Steps)
    }
}

/// Judges each state by a closure.
#[derive(Clone)]
pub(crate) struct OnStates<F>(pub(crate) F);

impl<M: Model, F: Fn(&M, &mut Findings) + Clone + 'static> Checker<M> for OnStates<F> {
    fn step(&mut self, step: &Step<'_, M>, findings: &mut Findings) {
        self.0(step.model, findings);
    }

    fn search_check(&self) -> Option<SearchCheck<M>> {
        Some(SearchCheck::States(Box::new(self.0.clone())))
    }
}
