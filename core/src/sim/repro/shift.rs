//! Looks for a repro's failure in the runs near it, since any change to a node shifts its timing.

use super::shrink::FailingRun;
use crate::fault::{Fault, FaultKind, PacketId, Packets};
use crate::rng::stream;
use crate::sim::plan::validity;
use crate::sim::{Latency, Plan, RunConfig};
use crate::{Ratio, Rng, Time};

/// The most runs, and the most steps unless that allows fewer than [`MIN_RUNS`].
const MAX_RUNS: u64 = 1_000;
const BUDGET: usize = 1_000_000;
const MIN_RUNS: u64 = 20;

/// How many plans near `plan` were run, and the last of them with its outcome if it violates `rule`.
pub(crate) fn search(config: RunConfig<'_>, rule: &str, plan: &Plan) -> (u64, Option<FailingRun>) {
    let protocol = config.protocol;
    let (round, rng) = (plan.round(protocol), &mut Rng::new(plan.seed, stream::SHAPE));
    let (mut tried, mut steps) = (0, 0);
    for attempt in 0..MAX_RUNS {
        if steps >= BUDGET && tried >= MIN_RUNS {
            break;
        }
        let mut near = Plan { seed: rng.next_u64() >> 44, ..plan.clone() };
        // The faults as they are remain the likeliest to do it.
        if attempt % 2 == 1 {
            shift(&mut near, round, rng);
        }
        if validity::check(protocol, &near).is_err() {
            continue;
        }
        let outcome = config.run(&near);
        // In a large cluster, even a few steps may touch every pair of nodes.
        (tried, steps) = (tried + 1, steps + protocol.cost(outcome.steps).max(near.nodes.pow(2)));
        if outcome.violation(rule).is_some() {
            near.trim();
            return (tried, Some(FailingRun { plan: near, outcome }));
        }
    }
    (tried, None)
}

/// Moves the faults, together and then each by a little, and gives the failure longer to come.
fn shift(plan: &mut Plan, round: Time, rng: &mut Rng) {
    let reach = round * rng.pick(&[1, 4, 16]) / 4;
    let up_to = |most, rng: &mut Rng| rng.time(Time::ZERO, most);
    let later = up_to(reach, rng) * rng.pick(&[0, 1]);
    for fault in &mut plan.faults {
        match fault.packet() {
            Some(packet) => retarget(fault, packet, rng),
            None if fault.kind() == FaultKind::Drift => {}
            None => {
                fault.at = fault.at + later + up_to(reach / 2, rng) - reach / 4;
                fault.lasts =
                    fault.lasts.map(|lasts| lasts + up_to(reach, rng) - lasts.min(reach) / 4);
            }
        }
    }
    plan.duration += later + reach / 4 + up_to(reach * 2, rng);
    // A constant latency has packets arrive in the same order under every seed.
    if plan.latency.min == plan.latency.max && rng.pick(&[false, true]) {
        plan.latency = Latency { min: plan.latency.max / 2, ..plan.latency };
    }
}

/// One more packet on a link changes which is the `nth`, so hit another, or a share of them all.
fn retarget(fault: &mut Fault, packet: PacketId, rng: &mut Rng) {
    let nth = u64::from(packet.nth);
    let nth = rng.between(nth.saturating_sub(2 + nth / 8).max(1), nth + 2 + nth / 8);
    let other = Packets::One(PacketId { nth: nth.try_into().unwrap_or(packet.nth), ..packet });
    let which = rng.pick(&[Packets::One(packet), other, other, Packets::Share(Ratio::percent(25))]);
    fault.effect = fault.effect.map(|_| which, |by| by);
}
