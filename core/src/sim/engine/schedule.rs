//! When each of a plan's faults begins and ends.

use crate::sim::{Fault, FaultKind, Plan};
use crate::{NodeId, Time};

/// Something that the plan makes happen. At one time, they run in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Planned {
    /// The fault with this index ends.
    End(usize),
    /// A fault of the network or of a clock begins, in time to hit the first packets.
    BeginCondition(usize),
    /// An aimed fault begins to wait.
    Arm(usize),
    /// A node starts with the run.
    Start(NodeId),
    /// A fault of a node begins.
    BeginNodeFault(usize),
    /// A fault ends at the time when it began.
    EndAtOnce(usize),
    /// A client makes the request with this index.
    Request(usize),
    /// The fault phase ends.
    Calm,
}

type Event = (Time, Planned);

/// The events of a plan, the last first.
pub(crate) fn schedule(plan: &Plan) -> Vec<Event> {
    use FaultKind::*;
    let mut all = vec![(plan.duration, Planned::Calm)];
    let mut on_time = vec![true; plan.nodes];
    for (index, fault) in plan.faults.iter().enumerate() {
        if matches!(fault.kind(), Join | Absent) {
            fault.nodes.iter().for_each(|&node| on_time[node] = false);
        }
        if fault.packet().is_some() {
            continue;
        }
        if fault.aim.is_some() {
            all.push((fault.at, Planned::Arm(index)));
            continue;
        }
        let (begin, end) = events(plan, index, fault);
        all.extend([begin].into_iter().chain(end));
    }
    all.extend((0..).zip(&plan.requests).map(|(index, it)| (it.at, Planned::Request(index))));
    let starts = (0..plan.nodes).filter(|&node| on_time[node]);
    all.extend(starts.map(|node| (Time::ZERO, Planned::Start(node))));
    all.sort_unstable_by(|a, b| b.cmp(a));
    all
}

/// The beginning of a fault, and its end if the run sees one.
pub(super) fn events(plan: &Plan, index: usize, fault: &Fault) -> (Event, Option<Event>) {
    use FaultKind::*;
    let begin = match fault.kind().is_condition() {
        true => (fault.at, Planned::BeginCondition(index)),
        false => (fault.at, Planned::BeginNodeFault(index)),
    };
    let lasts = match fault.kind() {
        Restart | Replace => fault.lasts.unwrap_or(Time::ZERO),
        kind if kind.has_end() => fault.lasts.unwrap_or(Time::MAX),
        _ => return (begin, None),
    };
    let at = (fault.at + lasts).min(plan.duration);
    let end = if at == fault.at { Planned::EndAtOnce(index) } else { Planned::End(index) };
    (begin, (plan.calm || fault.at + lasts < plan.duration).then_some((at, end)))
}
