//! Simpler forms of aimed faults, and of a plan's requests.

use crate::aim::Aim;
use crate::fault::Fault;
use crate::sim::Plan;
use crate::sim::plan::settings::Settings;
use crate::{Ratio, Time};

/// Gives `vary` each change that makes a fault strike less often, or more plainly.
pub(super) fn of_fault(mut vary: impl FnMut(&dyn Fn(&mut Fault))) {
    vary(&|fault| fault.in_flight = false);
    let changes: [fn(&mut Aim); 10] = [
        |aim| aim.times = 1,
        |aim| aim.times = aim.times.div_ceil(2),
        |aim| (aim.skip, aim.times) = (aim.skip + aim.times / 2, aim.times.div_ceil(2)),
        |aim| aim.times = aim.times.max(2) - 1,
        |aim| (aim.skip, aim.times) = (aim.skip + u32::from(aim.times > 1), aim.times.max(2) - 1),
        |aim| aim.chance = Ratio::ONE,
        |aim| aim.skip = 0,
        |aim| aim.others = aim.others.saturating_sub(1),
        |aim| aim.after = Time::ZERO,
        |aim| aim.sent = None,
    ];
    for change in changes {
        vary(&|fault| fault.aim.iter_mut().for_each(change));
    }
}

/// Plans without all of the requests, then without each half, each quarter, and so on.
pub(super) fn fewer_requests<S: Settings>(
    plan: &Plan<S>,
) -> impl Iterator<Item = Plan<S>> + use<S> {
    let (plan, count) = (plan.clone(), plan.requests.len());
    let sizes = std::iter::successors(Some(count), |size| Some(size / 2)).take_while(|&it| it > 0);
    let ranges = sizes.flat_map(move |size| {
        (1..=count).rev().step_by(size).map(move |end| end.saturating_sub(size)..end)
    });
    ranges.map(move |range| {
        let mut plan = plan.clone();
        plan.requests.drain(range);
        plan
    })
}
