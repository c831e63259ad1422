//! Finds a smaller plan that fails the same rule.

use super::candidates;
use crate::aim::Aim;
use crate::fault::Packets;
use crate::rng::mix;
use crate::run::Watched;
use crate::sim::observer::Hit;
use crate::sim::outcome::Injection;
use crate::sim::plan::validity;
use crate::sim::simulator::AnyObserver;
use crate::sim::{Ending, Fault, Limit, Outcome, Plan, RunConfig, Until};
use crate::{Ratio, Time};

/// The steps that shrinking one failure may take, unless that allows fewer than [`MIN_RUNS`].
const BUDGET: u64 = 6_000_000;
const MIN_RUNS: u64 = 40;
/// With more steps than this, a run leaves the budget too few attempts.
const COSTLY_RUN: usize = 10_000;
/// What setting up a run costs, in steps.
const SETUP: u64 = 100;
/// How many other seeds a smaller plan gets, since removing a node or a fault shifts timing.
const RESEEDS: u64 = 24;
/// A failure that took luck needs more seeds than that, so one with aimed faults gets these steps.
const RESEED_STEPS: u64 = 1_000_000;
/// More single packets than this are harder to read than the rate that they replace.
const MAX_SINGLES: usize = 3;
/// The same for the single injections that replace a run's aimed faults.
const MAX_INJECTIONS: usize = 8;

/// A plan, and its failed run.
#[derive(Clone)]
pub(crate) struct FailingRun {
    pub(crate) plan: Plan,
    pub(crate) outcome: Outcome,
}

/// Shrinks a case that violates `rule`. The budget is in steps, so the result is repeatable.
pub(crate) fn shrink(config: RunConfig<'_>, rule: &str, case: FailingRun) -> FailingRun {
    let (protocol, steps) = (config.protocol, case.outcome.steps);
    let mut shrinker = Shrinker {
        config: RunConfig { purpose: Some(Watched::Shrinking(case.plan.seed)), ..config },
        max_steps: steps.saturating_mul(4).max(100_000),
        rule,
        budget: BUDGET.max(MIN_RUNS * protocol.cost(steps) as u64),
        found: (case.plan.nodes, case.plan.faults.len(), steps),
        needs_bug: !config.fails_without_bug(&case.plan, rule),
        best: case,
    };
    shrinker.make_clients_wait();
    shrinker.cut_long_run();
    shrinker.simplify();
    while shrinker.reseed() {
        shrinker.simplify();
    }
    // Last, since an injection's time and a packet's ordinal hold only while the rest of the plan
    // stays as it is.
    if shrinker.single_out_injections() {
        shrinker.simplify();
    }
    if shrinker.single_out_packets() {
        shrinker.simplify();
    }
    shrinker.best
}

impl RunConfig<'_> {
    /// Whether a bug is planted, and `plan` violates `rule` even without it.
    pub(crate) fn fails_without_bug(&self, plan: &Plan, rule: &str) -> bool {
        let unplanted = RunConfig { bug: None, until: Until::Rule(rule), ..*self };
        self.bug.is_some() && unplanted.run(plan).violation(rule).is_some()
    }
}

struct Shrinker<'a> {
    config: RunConfig<'a>,
    /// Of one run.
    max_steps: usize,
    rule: &'a str,
    budget: u64,
    /// The nodes, faults and steps of the case as it was found.
    found: (usize, usize, usize),
    /// Whether that case passes without a planted bug, as a smaller one then must.
    needs_bug: bool,
    best: FailingRun,
}

impl Shrinker<'_> {
    /// Keeps `plan` if it still fails for the same reason, and is no longer unless it is simpler.
    fn attempt(&mut self, plan: Plan) -> bool {
        self.attempt_within(plan, self.max_steps)
    }

    fn attempt_within(&mut self, plan: Plan, max_steps: usize) -> bool {
        if self.config.protocol.program.is_some() && plan.settings != self.best.plan.settings {
            return false;
        }
        let setup = SETUP + (plan.faults.len() + plan.nodes) as u64;
        self.budget = self.budget.saturating_sub(setup);
        if self.budget == 0 || validity::check(self.config.protocol, &plan).is_err() {
            return false;
        }
        let config = RunConfig { max_steps, is_attempt: true, ..self.config };
        let outcome = config.run(&plan);
        self.budget = self.budget.saturating_sub(self.config.protocol.cost(outcome.steps) as u64);
        match outcome.ending {
            Ending::Interrupted => self.budget = 0,
            // Its check took far longer than its steps.
            Ending::Limit(Limit::Undecided(_)) => {
                self.budget = self.budget.saturating_sub(BUDGET / MIN_RUNS);
            }
            _ => {}
        }
        let (nodes, faults, steps) = self.found;
        let fails = outcome.violation(self.rule).is_some()
            && (outcome.steps <= steps || plan.nodes < nodes || plan.faults.len() < faults)
            && !(self.needs_bug && config.fails_without_bug(&plan, self.rule));
        if fails {
            self.best = FailingRun { plan, outcome };
        }
        fails
    }

    /// No other change takes the calm phase's requests out of a run.
    fn make_clients_wait(&mut self) {
        let FailingRun { plan, outcome } = &self.best;
        if self.config.protocol.clients_can_wait()
            && !plan.clients_wait
            && outcome.time > plan.duration
        {
            self.attempt_within(Plan { clients_wait: true, ..plan.clone() }, outcome.steps);
        }
    }

    /// Looks for the failure of a long run in its first or its last part, under other seeds, on a
    /// budget of its own. Most changes to such a run lose the failure, and each try is costly. A large
    /// cluster gains more from losing nodes.
    fn cut_long_run(&mut self) {
        let (protocol, budget) = (self.config.protocol, self.budget);
        let round = self.best.plan.round(protocol);
        for attempt in 1.. {
            let FailingRun { plan, outcome } = &self.best;
            let rounds = outcome.time.min(plan.duration).as_micros() / round.as_micros();
            // Only the fault phase can be cut, so it must be most of the run.
            let is_long = rounds >= 20
                && outcome.time <= plan.duration * 2
                && protocol.cost(outcome.steps) > protocol.cost(0) + COSTLY_RUN;
            if !is_long || plan.nodes > *protocol.sizes.end() || self.budget == 0 {
                break;
            }
            let kept = rounds >> (1 + attempt / 2 % 4);
            let from = if attempt % 2 == 0 { 0 } else { rounds - kept };
            let part = candidates::part(plan, round * from, round * (kept + 1));
            self.attempt_within(
                Plan { seed: self.other_seed(attempt), ..part },
                outcome.steps * 3 / 4,
            );
        }
        self.budget = budget;
    }

    fn other_seed(&self, attempt: u64) -> u64 {
        mix(self.best.plan.seed ^ mix(attempt)) >> 44
    }

    /// Takes candidates until none of them fails, and says whether any did.
    fn descend<I>(&mut self, candidates: impl Fn(&Plan, Time) -> I) -> bool
    where
        I: IntoIterator<Item = Plan>,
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
        let round = self.best.plan.round(self.config.protocol);
        let least = *self.config.protocol.sizes.start();
        while self.descend(|plan, failed_at| candidates::shorter(plan, failed_at, round))
            | self.remove(|plan| &mut plan.faults, 0)
            | self.remove(|plan| &mut plan.requests, 0)
            | self.descend(|plan, _| candidates::fewer_nodes(plan, least))
            | self.descend(|plan, _| candidates::simpler_settings(plan, round))
            | self.descend(|plan, _| candidates::earlier(plan, round))
            | self.descend(|plan, _| candidates::simpler_faults(plan, round))
        {}
    }

    /// Delta debugging on a list, from `first` on: drops halves, then quarters, down to one.
    fn remove<T>(&mut self, list: fn(&mut Plan) -> &mut Vec<T>, first: usize) -> bool {
        let before = list(&mut self.best.plan).len();
        let mut chunk = before - first;
        while chunk > 0 && self.budget > 0 {
            let mut end = list(&mut self.best.plan).len();
            while end > first && self.budget > 0 {
                let start = end.saturating_sub(chunk).max(first);
                let mut plan = self.best.plan.clone();
                list(&mut plan).drain(start..end);
                self.attempt(plan);
                end = start;
            }
            chunk /= 2;
        }
        list(&mut self.best.plan).len() < before
    }

    /// Tries the plans that are one step simpler, or end sooner, under other seeds, on half of the budget left.
    fn reseed(&mut self) -> bool {
        let least = *self.config.protocol.sizes.start();
        let round = self.best.plan.round(self.config.protocol);
        let mut base = self.best.plan.clone();
        // With other timing, the violation may need longer to come.
        base.duration += round * 10;
        // One fault may do the work of two if it lasts longer.
        let mut lasting = base.clone();
        let timed =
            lasting.faults.iter_mut().filter(|it| it.kind().is_network() && it.aim.is_none());
        timed.for_each(|fault| fault.lasts = None);
        let reserve = self.budget / 2;
        let is_aimed = base.faults.iter().any(|fault| fault.aim.is_some());
        let enough = self.budget.saturating_sub(if is_aimed { RESEED_STEPS } else { 0 });
        for attempt in 1.. {
            if attempt > RESEEDS && self.budget <= enough {
                break;
            }
            let seed = self.other_seed(attempt);
            let smaller = candidates::fewer_nodes(&base, least)
                .chain(candidates::one_aimed_fault(&base))
                .chain(candidates::fewer_faults(if attempt % 4 == 0 { &lasting } else { &base }))
                .chain(candidates::simpler_settings(&base, round));
            for plan in smaller {
                if self.budget <= reserve {
                    return false;
                }
                if self.attempt(Plan { seed, ..plan }) {
                    return true;
                }
            }
            let sooner = self.best.outcome.steps * 3 / 4;
            if is_aimed && self.attempt_within(Plan { seed, ..base.clone() }, sooner) {
                return true;
            }
        }
        false
    }

    /// Replaces the aimed faults with the few injections that matter, where there are only a few.
    fn single_out_injections(&mut self) -> bool {
        let before = &self.best;
        if before.plan.faults.iter().flat_map(|fault| &fault.aim).all(|aim| aim.times == 1) {
            return false;
        }
        let single = |&Injection { fault, node, at }: &Injection| {
            let fault = &before.plan.faults[fault];
            let once = |aim| Aim { skip: 0, times: 1, chance: Ratio::ONE, ..aim };
            Fault { at, nodes: vec![node], aim: fault.aim.clone().map(once), ..fault.clone() }
        };
        let mut plan = before.plan.clone();
        plan.faults.retain(|fault| fault.aim.is_none());
        let first = plan.faults.len();
        plan.faults.extend(before.outcome.injections.iter().map(single));
        self.replace(plan, first, MAX_INJECTIONS)
    }

    /// Takes `plan` if at most `most` of its faults from `first` on matter, and with only those.
    fn replace(&mut self, plan: Plan, first: usize, most: usize) -> bool {
        let before = self.best.clone();
        let reserve = self.budget / 2;
        self.budget -= reserve;
        let fails = self.attempt(plan);
        while fails && self.remove(|plan| &mut plan.faults, first) {}
        self.budget += reserve;
        let replaced = fails && self.best.plan.faults.len() - first <= most;
        if !replaced {
            self.best = before;
        }
        replaced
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
            self.config.run_with(&self.best.plan, Some(AnyObserver::Hits(&mut hits)));
            let single =
                |hit: &Hit| Fault::of(effect.map(|_| Packets::One(hit.packet), |_| hit.by));
            let mut plan = self.best.plan.clone();
            plan.faults.remove(index);
            let first = plan.faults.len();
            plan.faults.extend(hits.iter().filter(|hit| hit.fault == index).map(single));
            progress |= self.replace(plan, first, MAX_SINGLES);
        }
        progress
    }
}
