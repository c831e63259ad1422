//! Learns a protocol's pace, and what happens to its nodes, from a few short trial runs.
//!
//! The runs have fixed seeds, no checkers and no planted bug, so every job learns the same.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::discriminant;

use rustc_hash::FxHashMap;

use crate::aim::{Trigger, phase};
use crate::disk::DiskEvent;
use crate::fault::{Fault, FaultEffect};
use crate::run::Watched;
use crate::sim::observer::Observer;
use crate::sim::run_config::quietly;
use crate::sim::simulator::AnyObserver;
use crate::sim::{Plan, RunConfig, Step};
use crate::{Input, Networked, Time};

const RUNS: u64 = 8;
/// A fault point may come seldom, so a protocol that has one gets this many runs.
const RUNS_WITH_POINTS: u64 = 40;
/// The steps of a run that measures the round, and of one that looks for triggers.
const STEPS_FOR_ROUND: usize = 1_000;
const STEPS_FOR_TRIGGERS: usize = 5_000;
const LONGEST_ROUND: Time = Time::secs(600);
/// In a round, at most about this many of a node's timers fire.
const TIMERS_A_ROUND: u64 = 32;
/// More triggers than this are likelier to be data than kinds.
const MAX_TRIGGERS: usize = 256;

/// Returns the time at which the run ended.
fn trial(config: RunConfig<'_>, plan: &Plan, steps: usize, observer: AnyObserver<'_>) -> Time {
    let config = RunConfig { max_steps: steps, purpose: Some(Watched::Trial), ..config };
    quietly(true, || config.run_with(plan, Some(observer))).time
}

/// How long a node that hears nothing waits between attempts to send, to one digit. That is an
/// election timeout or a retry, and not the tick that counts towards it.
pub(super) fn round(config: RunConfig<'_>, plan: impl Fn(u64) -> Plan) -> Option<Time> {
    let measure = |seed, asks| {
        let (faults, duration) = (vec![Fault::of(FaultEffect::Burst)], LONGEST_ROUND * 20);
        let measured_round = Some(LONGEST_ROUND);
        let mut plan = Plan { faults, duration, measured_round, calm: false, ..plan(seed) };
        // A node may send nothing until a client asks for something.
        plan.requests.truncate(if asks { plan.nodes * 2 } else { 0 });
        plan.requests.iter_mut().for_each(|request| request.at = Time::micros(1));
        let mut pace = SendIntervals {
            last: vec![Time::ZERO; plan.nodes],
            gaps: vec![],
            timers: 0,
            end: Time::ZERO,
        };
        trial(config, &plan, STEPS_FOR_ROUND, AnyObserver::SendIntervals(&mut pace));
        pace.gaps.sort_unstable();
        let gap = *pace.gaps.get(pace.gaps.len() / 2)?;
        let tick = pace.end * plan.nodes as u64 / pace.timers;
        Some(gap.min(tick * TIMERS_A_ROUND).max(Time::micros(1)))
    };
    let least = |asks| (0..RUNS / 2).filter_map(|seed| measure(seed, asks)).min();
    let round =
        least(false).or_else(|| config.protocol.workload.as_ref().and_then(|_| least(true)))?;
    let round = round.min(LONGEST_ROUND);
    let unit = 10u64.pow(round.as_micros().ilog10());
    Some((round + Time::micros(unit / 2)) / unit * unit)
}

pub(in crate::sim) struct SendIntervals {
    /// When a timer last made each node send, and the gaps between those times.
    last: Vec<Time>,
    gaps: Vec<Time>,
    /// How many timers fired, and when the last did.
    timers: u64,
    end: Time,
}

impl<M: Networked> Observer<M> for SendIntervals {
    fn stepped(&mut self, Step { action, effects, world, .. }: &Step<'_, M>) {
        if !matches!(action.input, Input::Timer(_)) || world.now == Time::ZERO {
            return;
        }
        (self.timers, self.end) = (self.timers + 1, world.now);
        let last = &mut self.last[action.node];
        if !effects.sends.is_empty() && world.now > *last {
            self.gaps.push(world.now - std::mem::replace(last, world.now));
        }
    }
}

/// Triggers of one kind, such as the phases that nodes enter.
pub(super) struct TriggerGroup {
    pub(super) triggers: Vec<Trigger>,
    /// Whether they are messages that nodes mostly send in answer to others.
    pub(super) answers: bool,
}

/// What is worth aiming at. That leaves out steady traffic, such as heartbeats: the commoner kinds of
/// message, if they are sent more than once a round.
pub(super) fn triggers(config: RunConfig<'_>, plan: impl Fn(u64) -> Plan) -> Vec<TriggerGroup> {
    let (mut seen, mut rounds) = (TriggerCounts::default(), 0);
    for seed in 0..RUNS_WITH_POINTS {
        if seed >= RUNS && !seen.counts.keys().any(|it| matches!(it, Trigger::Point(_))) {
            break;
        }
        seen.phases.clear();
        let plan = plan(seed);
        let end = trial(config, &plan, STEPS_FOR_TRIGGERS, AnyObserver::Triggers(&mut seen));
        let round = plan.round(config.protocol);
        rounds += end.as_micros() / round.as_micros();
    }
    let is_send = |trigger: &Trigger| matches!(trigger, Trigger::Sends(_));
    let sends = Vec::from_iter(seen.counts.iter().filter(|it| is_send(it.0)).map(|it| *it.1));
    let (kinds, all) = (sends.len() as u64, sends.iter().sum::<u64>());
    seen.counts.retain(|trigger, count| !is_send(trigger) || *count <= rounds.max(all / kinds));
    let mut groups: Vec<TriggerGroup> = vec![];
    for (trigger, count) in seen.counts {
        let answers = is_send(&trigger) && seen.on_receipt.get(&trigger) > Some(&(count / 2));
        let is_alike = |group: &&mut TriggerGroup| {
            group.answers == answers && discriminant(&group.triggers[0]) == discriminant(&trigger)
        };
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.triggers.push(trigger),
            None => groups.push(TriggerGroup { triggers: vec![trigger], answers }),
        }
    }
    groups
}

#[derive(Default)]
pub(in crate::sim) struct TriggerCounts {
    phases: FxHashMap<usize, Cow<'static, str>>,
    /// The nodes that a message has made write to their disks.
    syncing: BTreeSet<usize>,
    /// How often each trigger happened, and how often in answer to a message.
    counts: BTreeMap<Trigger, u64>,
    on_receipt: BTreeMap<Trigger, u64>,
}

impl<M: Networked> Observer<M> for TriggerCounts {
    fn stepped(&mut self, Step { action, effects, model, .. }: &Step<'_, M>) {
        if matches!(action.input, Input::Crash) || effects.stopped {
            return;
        }
        let new = phase(*model, action.node);
        let changed = self.phases.insert(action.node, new.clone()).is_some_and(|old| old != new);
        let entered = (changed && !matches!(action.input, Input::Start { .. })).then_some(&*new);
        // An answer may wait for a sync, and so leave when a timer fires.
        let received = match action.input {
            Input::Receive { .. } if effects.disk.iter().any(DiskEvent::is_change) => {
                self.syncing.insert(action.node);
                true
            }
            Input::Receive { .. } => true,
            _ => !effects.sends.is_empty() && self.syncing.remove(&action.node),
        };
        for trigger in Trigger::all::<M>(effects, entered) {
            if self.counts.len() < MAX_TRIGGERS || self.counts.contains_key(&trigger) {
                *self.on_receipt.entry(trigger.clone()).or_default() += u64::from(received);
                *self.counts.entry(trigger).or_default() += 1;
            }
        }
    }
}
