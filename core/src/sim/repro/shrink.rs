//! Finds a smaller plan that fails the same rule.

use super::{candidates, simpler_aims};
use crate::Networked;
use crate::Time;
use crate::fault::Packets;
use crate::rng::mix;
use crate::sim::engine::network::Hit;
use crate::sim::plan::validity;
use crate::sim::{Execution, Fault, Outcome, Plan, Simulation, Until};

/// The steps that shrinking one failure may take, unless that allows fewer than [`MIN_RUNS`].
const BUDGET: u64 = 6_000_000;
const MIN_RUNS: u64 = 40;
/// What setting up a run costs, in steps.
const SETUP: u64 = 100;
/// How many other seeds a smaller plan gets, since removing a node or a fault shifts timing.
const RESEEDS: u64 = 24;
/// More single packets than this are harder to read than the rate that they replace.
const MAX_SINGLES: usize = 3;

/// A plan, and its failed run.
#[derive(Clone)]
pub(crate) struct Case<S> {
    pub(crate) plan: Plan<S>,
    pub(crate) outcome: Outcome,
}

/// Shrinks a case that violates `rule`. The budget is in steps, so the result is repeatable.
pub(crate) fn shrink<M: Networked>(
    protocol: &Simulation<M>,
    execution: Execution<'_>,
    rule: &str,
    case: Case<M::Settings>,
) -> Case<M::Settings> {
    let steps = case.outcome.steps;
    let mut shrinker = Shrinker {
        protocol,
        execution: Execution { max_steps: Some(steps.saturating_mul(4).max(100_000)), ..execution },
        rule,
        budget: BUDGET.max(MIN_RUNS * steps as u64),
        found: (case.plan.nodes, case.plan.faults.len(), steps),
        needs_bug: !execution.fails_without_bug(protocol, &case.plan, rule),
        best: case,
    };
    shrinker.simplify();
    while shrinker.reseed() {
        shrinker.simplify();
    }
    // Last, since a packet's ordinal holds only while the rest of the plan stays as it is.
    if shrinker.single_out_packets() {
        shrinker.simplify();
    }
    shrinker.best
}

impl Execution<'_> {
    /// Whether a bug is planted, and `plan` violates `rule` even without it.
    pub(crate) fn fails_without_bug<M: Networked>(
        &self,
        protocol: &Simulation<M>,
        plan: &Plan<M::Settings>,
        rule: &str,
    ) -> bool {
        let unplanted = Execution { bug: None, until: Until::Rule(rule), ..*self };
        self.bug.is_some() && unplanted.run(protocol, plan).violation(rule).is_some()
    }
}

struct Shrinker<'a, M: Networked> {
    protocol: &'a Simulation<M>,
    execution: Execution<'a>,
    rule: &'a str,
    budget: u64,
    /// The nodes, faults and steps of the case as it was found.
    found: (usize, usize, usize),
    /// Whether that case passes without a planted bug, as a smaller one then must.
    needs_bug: bool,
    best: Case<M::Settings>,
}

impl<M: Networked> Shrinker<'_, M> {
    /// Keeps `plan` if it still fails for the same reason, and is no longer unless it is simpler.
    fn attempt(&mut self, plan: Plan<M::Settings>) -> bool {
        let setup = SETUP + (plan.faults.len() + plan.nodes) as u64;
        self.budget = self.budget.saturating_sub(setup);
        if self.budget == 0 || validity::check(self.protocol, &plan).is_err() {
            return false;
        }
        let outcome = self.execution.run(self.protocol, &plan);
        self.budget = self.budget.saturating_sub(outcome.steps as u64);
        if outcome.ending == crate::sim::Ending::Interrupted {
            self.budget = 0;
        }
        let (nodes, faults, steps) = self.found;
        let fails = outcome.violation(self.rule).is_some()
            && (outcome.steps <= steps || plan.nodes < nodes || plan.faults.len() < faults)
            && !(self.needs_bug
                && self.execution.fails_without_bug(self.protocol, &plan, self.rule));
        if fails {
            self.best = Case { plan, outcome };
        }
        fails
    }

    /// Takes candidates until none of them fails, and says whether any did.
    fn descend<I>(&mut self, candidates: impl Fn(&Plan<M::Settings>, Time) -> I) -> bool
    where
        I: IntoIterator<Item = Plan<M::Settings>>,
    {
        // Those that passed before will mostly pass again, so go on from the last success.
        let (mut skip, mut progress) = (0, false);
        while self.budget > 0 {
            let mut rest =
                candidates(&self.best.plan, self.best.outcome.time).into_iter().skip(skip);
            match rest.position(|plan| self.attempt(plan) || self.budget == 0) {
                Some(passed) => (skip, progress) = (skip + passed, true),
                None => break,
            }
        }
        progress
    }

    fn simplify(&mut self) {
        let round = self.protocol.round_of(&self.best.plan.settings, self.best.plan.round);
        let least = *self.protocol.sizes.start();
        while self.descend(|plan, failed_at| candidates::shorter(plan, failed_at, round))
            | self.remove_faults(0)
            | self.descend(|plan, _| simpler_aims::fewer_requests(plan))
            | self.descend(|plan, _| candidates::fewer_nodes(plan, least))
            | self.descend(|plan, _| candidates::simpler_settings(plan, round))
            | self.descend(|plan, _| candidates::earlier(plan, round))
            | self.descend(|plan, _| candidates::simpler_faults(plan, round))
        {}
    }

    /// Delta debugging on the faults from `first` on: drops halves, then quarters, down to one.
    fn remove_faults(&mut self, first: usize) -> bool {
        let before = self.best.plan.faults.len();
        let mut chunk = before - first;
        while chunk > 0 && self.budget > 0 {
            let mut end = self.best.plan.faults.len();
            while end > first && self.budget > 0 {
                let start = end.saturating_sub(chunk).max(first);
                let mut plan = self.best.plan.clone();
                plan.faults.drain(start..end);
                self.attempt(plan);
                end = start;
            }
            chunk /= 2;
        }
        self.best.plan.faults.len() < before
    }

    /// Tries the plans that are one step simpler under other seeds, on half of the budget left.
    fn reseed(&mut self) -> bool {
        let least = *self.protocol.sizes.start();
        let round = self.protocol.round_of(&self.best.plan.settings, self.best.plan.round);
        let mut base = self.best.plan.clone();
        // With other timing, the violation may need longer to come.
        base.duration += round * 10;
        let reserve = self.budget / 2;
        for attempt in 1..=RESEEDS {
            let seed = mix(self.best.plan.seed ^ mix(attempt)) >> 44;
            let smaller = candidates::fewer_nodes(&base, least)
                .chain(candidates::fewer_faults(&base))
                .chain(candidates::simpler_settings(&base, round));
            for plan in smaller {
                if self.budget <= reserve {
                    return false;
                }
                if self.attempt(Plan { seed, ..plan }) {
                    return true;
                }
            }
        }
        false
    }

    /// Replaces each rate with the few packets that matter, where there are only a few.
    fn single_out_packets(&mut self) -> bool {
        let mut progress = false;
        for index in (0..self.best.plan.faults.len()).rev() {
            let effect = self.best.plan.faults[index].effect;
            if !matches!(effect.packets(), Some(Packets::Share(_))) || self.budget == 0 {
                continue;
            }
            let mut hits: Vec<Hit> = vec![];
            self.execution.observe(self.protocol, &self.best.plan, &mut hits);
            let single =
                |hit: &Hit| Fault::of(effect.map(|_| Packets::One(hit.packet), |_| hit.by));
            let before = self.best.clone();
            let mut plan = before.plan.clone();
            plan.faults.remove(index);
            let first = plan.faults.len();
            plan.faults.extend(hits.iter().filter(|hit| hit.fault == index).map(single));

            let reserve = self.budget / 2;
            self.budget -= reserve;
            let replaced = self.attempt(plan);
            while replaced && self.remove_faults(first) {}
            self.budget += reserve;
            if replaced && self.best.plan.faults.len() - first <= MAX_SINGLES {
                progress = true;
            } else {
                self.best = before;
            }
        }
        progress
    }
}
