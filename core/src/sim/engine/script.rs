//! A plan's faults as moments in time.

use crate::sim::{FaultKind, Plan};
use crate::{NodeId, Time};

/// Something that the plan makes happen. At one time, cues run in the order of these variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cue {
    /// The fault with this index ends.
    End(usize),
    /// A fault of the network or of a clock begins, in time to strike the first packets.
    Impose(usize),
    /// A node starts with the run.
    Start(NodeId),
    /// A fault of a node begins.
    Strike(usize),
    /// A fault ends at the time when it began.
    EndAtOnce(usize),
    /// The fault phase ends.
    Calm,
}

/// The cues of a plan, the last first.
pub(crate) fn cues<S>(plan: &Plan<S>) -> Vec<(Time, Cue)> {
    use FaultKind::*;
    let mut cues = vec![(plan.duration, Cue::Calm)];
    let mut on_time = vec![true; plan.nodes];
    for (index, fault) in plan.faults.iter().enumerate() {
        if matches!(fault.kind, Join | Absent) {
            fault.nodes.iter().for_each(|&node| on_time[node] = false);
        }
        if fault.packet.is_some() {
            continue;
        }
        let imposed = fault.kind.is_network() || matches!(fault.kind, Drift | Absent);
        cues.push((fault.at, if imposed { Cue::Impose(index) } else { Cue::Strike(index) }));
        let lasts = match fault.kind {
            Restart | Replace => fault.lasts.unwrap_or(Time::ZERO),
            kind if kind.has_end() => fault.lasts.unwrap_or(Time::MAX),
            _ => continue,
        };
        if plan.calm || fault.at + lasts < plan.duration {
            let end = (fault.at + lasts).min(plan.duration);
            cues.push((end, if end == fault.at { Cue::EndAtOnce(index) } else { Cue::End(index) }));
        }
    }
    let starts = (0..plan.nodes).filter(|&node| on_time[node]);
    cues.extend(starts.map(|node| (Time::ZERO, Cue::Start(node))));
    cues.sort_unstable_by(|a, b| b.cmp(a));
    cues
}
