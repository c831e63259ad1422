//! When each of a plan's faults begins and ends.

use crate::sim::{FaultKind, Plan};
use crate::{NodeId, Time};

/// Something that the plan makes happen. At one time, they run in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Planned {
    /// The fault with this index ends.
    End(usize),
    /// A fault of the network or of a clock begins, in time to hit the first packets.
    BeginCondition(usize),
    /// A node starts with the run.
    Start(NodeId),
    /// A fault of a node begins.
    BeginNodeFault(usize),
    /// A fault ends at the time when it began.
    EndAtOnce(usize),
    /// The fault phase ends.
    Calm,
}

/// The events of a plan, the last first.
pub(crate) fn schedule<S>(plan: &Plan<S>) -> Vec<(Time, Planned)> {
    use FaultKind::*;
    let mut events = vec![(plan.duration, Planned::Calm)];
    let mut on_time = vec![true; plan.nodes];
    for (index, fault) in plan.faults.iter().enumerate() {
        if matches!(fault.kind(), Join | Absent) {
            fault.nodes.iter().for_each(|&node| on_time[node] = false);
        }
        if fault.packet().is_some() {
            continue;
        }
        let is_condition = fault.kind().is_network() || matches!(fault.kind(), Drift | Absent);
        events.push((
            fault.at,
            if is_condition {
                Planned::BeginCondition(index)
            } else {
                Planned::BeginNodeFault(index)
            },
        ));
        let lasts = match fault.kind() {
            Restart | Replace => fault.lasts.unwrap_or(Time::ZERO),
            kind if kind.has_end() => fault.lasts.unwrap_or(Time::MAX),
            _ => continue,
        };
        if plan.calm || fault.at + lasts < plan.duration {
            let end = (fault.at + lasts).min(plan.duration);
            events.push((
                end,
                if end == fault.at { Planned::EndAtOnce(index) } else { Planned::End(index) },
            ));
        }
    }
    let starts = (0..plan.nodes).filter(|&node| on_time[node]);
    events.extend(starts.map(|node| (Time::ZERO, Planned::Start(node))));
    events.sort_unstable_by(|a, b| b.cmp(a));
    events
}
