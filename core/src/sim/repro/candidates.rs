//! Plans that are one step simpler than a given one, the boldest first.

use crate::aim::{Aim, SUSTAINED};
use crate::fault::{Fault, FaultEffect, FaultKind, PacketId, Packets};
use crate::sim::{Latency, Plan};
use crate::{NodeId, Ratio, Time};

/// Plans whose fault phase ends sooner.
pub(super) fn shorter(plan: &Plan, failed_at: Time, round: Time) -> Vec<Plan> {
    let after = |time: Time| round * (time.as_micros() / round.as_micros() + 1);
    let last_fault = plan.faults.iter().map(|fault| fault.at).max().unwrap_or_default();
    let (full, span) = (plan.duration, plan.duration - last_fault);
    let ends =
        [Time::ZERO, last_fault, failed_at, full - span / 2, full - span / 4, full - span / 8];
    let mut ends = ends.map(after).to_vec();
    ends.sort_unstable();
    ends.dedup();
    ends.into_iter().filter(|&end| end < full).map(|end| part(plan, Time::ZERO, end)).collect()
}

/// A plan whose fault phase is a part of this one's, and begins with the faults then in force.
pub(super) fn part(plan: &Plan, from: Time, duration: Time) -> Plan {
    let mut plan = Plan { duration, ..plan.clone() };
    plan.faults.retain_mut(|fault| {
        let past = if fault.aim.is_some() { Time::ZERO } else { from - fault.at };
        let is_over = past > Time::ZERO && fault.lasts.is_some_and(|lasts| lasts <= past);
        (fault.at, fault.lasts) = (fault.at - from, fault.lasts.map(|lasts| lasts - past));
        !is_over && fault.earliest() < duration
    });
    plan.requests.retain(|request| (from..from + duration).contains(&request.at));
    plan.requests.iter_mut().for_each(|request| request.at = request.at - from);
    plan
}

/// Plans without one fault.
pub(super) fn fewer_faults(plan: &Plan) -> impl Iterator<Item = Plan> {
    (0..plan.faults.len()).map(|index| {
        let mut plan = plan.clone();
        plan.faults.remove(index);
        plan
    })
}

/// Plans with only one of several aimed faults, which is injected whenever it can be.
pub(super) fn one_aimed_fault(plan: &Plan) -> impl Iterator<Item = Plan> {
    plan.faults.iter().filter(|_| plan.faults.len() > 1).filter_map(|fault| {
        let aim = Some(Aim { chance: Ratio::ONE, times: SUSTAINED, ..fault.aim.clone()? });
        Some(Plan { faults: vec![Fault { at: Time::ZERO, aim, ..fault.clone() }], ..plan.clone() })
    })
}

/// Plans with at least `least` nodes: without many that no fault names, and then without each one.
pub(super) fn fewer_nodes(plan: &Plan, least: usize) -> impl Iterator<Item = Plan> + use<> {
    let mut named = vec![false; plan.nodes];
    plan.faults.iter().flat_map(Fault::mentions).for_each(|node| named[node] = true);
    let bystanders: Vec<NodeId> = (0..plan.nodes).rev().filter(|&node| !named[node]).collect();
    let spare = plan.nodes.saturating_sub(least);
    let most = spare.min(bystanders.len());
    let mut counts = [most, most.saturating_sub(2), most - most / 8, most / 2, most / 4].to_vec();
    counts.retain(|&count| count > 1);
    counts.dedup();
    let many = counts.into_iter().map(move |count| bystanders[..count].to_vec());
    let one = (0..plan.nodes).rev().filter(move |_| spare > 0).map(|node| vec![node]);
    let plan = plan.clone();
    many.chain(one).map(move |gone| without(&plan, gone))
}

fn without(plan: &Plan, mut gone: Vec<NodeId>) -> Plan {
    gone.sort_unstable();
    let nodes = plan.nodes - gone.len();
    let renumber = |node: NodeId| gone.binary_search(&node).err().map(|below| node - below);
    let keep = |old: &Fault| {
        let mut fault = old.clone();
        fault.nodes = old.nodes.iter().copied().filter_map(renumber).collect();
        if let Some(id) = fault.packet() {
            let id = PacketId { from: renumber(id.from)?, to: renumber(id.to)?, ..id };
            fault.effect = fault.effect.map(|_| Packets::One(id), |by| by);
        }
        if let Some(aim) = &mut fault.aim {
            aim.others =
                aim.others.min(nodes.saturating_sub(1 + usize::from(old.kind().divides())));
        }
        let moot = match fault.kind() {
            _ if fault.aim.is_some() => fault.nodes.is_empty() && !old.nodes.is_empty(),
            FaultKind::Cut => renumber(old.nodes[0]).is_none() || fault.nodes.len() < 2,
            kind if kind.divides() && fault.nodes.len() == nodes => true,
            _ => fault.nodes.is_empty() && !old.nodes.is_empty(),
        };
        (!moot).then_some(fault)
    };
    let mut requests = plan.requests.clone();
    requests.retain_mut(|it| renumber(it.node).map(|node| it.node = node).is_some());
    Plan { nodes, faults: plan.faults.iter().filter_map(keep).collect(), requests, ..plan.clone() }
}

/// Plans with settings nearer the defaults, or with a constant latency.
pub(super) fn simpler_settings(plan: &Plan, round: Time) -> Vec<Plan> {
    let simpler = plan.settings.simpler().into_iter();
    let mut plans: Vec<_> = simpler.map(|settings| Plan { settings, ..plan.clone() }).collect();
    if plan.latency.min != plan.latency.max {
        plans.push(Plan { latency: Latency::plain(round), ..plan.clone() });
    }
    plans
}

/// Plans in which a quiet stretch before some fault is shorter, by whole rounds.
pub(super) fn earlier(plan: &Plan, round: Time) -> impl Iterator<Item = Plan> + use<> {
    let mut starts: Vec<Time> = plan.faults.iter().map(|fault| fault.at).collect();
    starts.extend(plan.requests.iter().map(|request| request.at));
    starts.push(Time::ZERO);
    starts.sort_unstable();
    let mut shifts = vec![];
    for pair in starts.windows(2) {
        let rounds = (pair[1] - pair[0]).as_micros() / round.as_micros();
        let cuts = [rounds, rounds * 3 / 4, rounds / 2, rounds / 4];
        shifts.extend(cuts.into_iter().filter(|&cut| cut > 0).map(|cut| (pair[1], round * cut)));
    }
    shifts.dedup();
    let plan = plan.clone();
    shifts.into_iter().map(move |(from, by)| {
        let mut plan = Plan { duration: plan.duration - by, ..plan.clone() };
        let later = plan.faults.iter_mut().filter(|fault| fault.at >= from);
        later.for_each(|fault| fault.at = fault.at - by);
        let later = plan.requests.iter_mut().filter(|request| request.at >= from);
        later.for_each(|request| request.at = request.at - by);
        plan
    })
}

/// Plans in which one fault is simpler.
pub(super) fn simpler_faults(plan: &Plan, round: Time) -> impl Iterator<Item = Plan> + use<> {
    let each = |(index, fault)| simpler(fault, round).into_iter().map(move |fault| (index, fault));
    let changes: Vec<_> = plan.faults.iter().enumerate().flat_map(each).collect();
    let plan = plan.clone();
    changes.into_iter().map(move |(index, fault)| {
        let mut plan = plan.clone();
        plan.faults[index] = fault;
        plan
    })
}

/// A fault that is milder, shorter, narrower or at a rounder time.
fn simpler(fault: &Fault, round: Time) -> Vec<Fault> {
    let mut faults = vec![];
    let mut vary = |change: &dyn Fn(&mut Fault)| {
        let mut varied = fault.clone();
        change(&mut varied);
        if varied != *fault && !faults.contains(&varied) {
            faults.push(varied);
        }
    };
    if matches!(fault.kind(), FaultKind::Restart | FaultKind::Replace) {
        vary(&|fault| (fault.effect, fault.lasts) = (FaultEffect::Plain(FaultKind::Crash), None));
    }
    if fault.nodes.len() > 1 {
        vary(&|fault| fault.nodes.truncate(fault.nodes.len().div_ceil(2)));
        for at in 0..fault.nodes.len().min(8) {
            vary(&|fault| _ = fault.nodes.remove(at));
        }
    }
    vary(&|fault| fault.in_flight = false);
    let aims: [fn(&mut Aim); 6] = [
        |aim| aim.times = 1,
        |aim| aim.chance = Ratio::ONE,
        |aim| aim.skip = 0,
        |aim| aim.others = aim.others.saturating_sub(1),
        |aim| aim.after = Time::ZERO,
        |aim| aim.sent = None,
    ];
    for change in aims {
        vary(&|fault| fault.aim.iter_mut().for_each(change));
    }
    let halve = |time: Time| if time >= round * 2 { floor(time / 2, round) } else { time };
    vary(&|fault| fault.lasts = fault.lasts.map(halve));
    vary(&|fault| fault.effect = fault.effect.map(|which| which, halve));
    for unit in [round, round / 10] {
        vary(&|fault| fault.at = floor(fault.at, unit));
        vary(&|fault| fault.lasts = fault.lasts.map(|lasts| floor(lasts, unit)));
        vary(&|fault| fault.effect = fault.effect.map(|which| which, |by| floor(by, unit)));
    }
    faults
}

fn floor(time: Time, unit: Time) -> Time {
    let unit = unit.as_micros().max(1);
    time / unit * unit
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Settings;

    #[test]
    fn the_last_part_of_a_run_begins_with_the_faults_then_in_force() {
        let burst = |(at, lasts)| Fault {
            at: Time::secs(at),
            lasts: Some(Time::secs(lasts)),
            ..Fault::of(FaultEffect::Burst)
        };
        let plan = Plan {
            seed: 0,
            nodes: 2,
            latency: Latency::plain(Time::secs(1)),
            duration: Time::secs(100),
            calm: true,
            settings: Settings::new(()),
            faults: [(10, 5), (40, 30), (90, 5)].map(burst).into(),
            requests: vec![],
            clients_wait: false,
            measured_round: None,
        };
        let last = part(&plan, Time::secs(50), Time::secs(50));
        assert_eq!(last.faults, [(0, 20), (40, 5)].map(burst));
    }
}
