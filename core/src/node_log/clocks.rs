//! Puts the records of nodes that have clocks of their own on one timeline.
//!
//! Each life's clock is moved forward, by as little as lets no message arrive before it is sent. The
//! result is a run that no node could tell from the real one, and in which timers keep their lengths.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Logged;
use super::json::Json;
use super::lives::NodeTurn;
use crate::Time;
use crate::trace::{Turn, match_deliveries};

/// By how many parts in a million clocks may run slow. The first that explains the logs is taken.
const DRIFTS: [u64; 5] = [0, 100, 1_000, 10_000, 100_000];
/// A shift passes along one more chain of messages in each round.
const ROUNDS: usize = 16;

/// The time of each turn of each node.
pub(super) type Timeline = Vec<Vec<Time>>;

/// The times as they were recorded.
pub(super) fn recorded<M>(turns: &[Vec<NodeTurn<M>>]) -> Timeline {
    let time = |turn: &NodeTurn<M>| Time::micros(turn.entry.0.time_us);
    turns.iter().map(|turns| turns.iter().map(time).collect()).collect()
}

/// The times on one clock. A network that `repeats` messages may deliver the first copy each time.
pub(super) fn aligned<M: Serialize + DeserializeOwned>(
    turns: &[Vec<NodeTurn<M>>],
    repeats: bool,
) -> Timeline {
    let gap = |turns: &[NodeTurn<M>], index: usize| {
        let (before, record) = (&turns[index.checked_sub(1)?].entry.0, &turns[index].entry.0);
        (before.life == record.life).then(|| record.clock() - before.clock())
    };
    let gaps = turns.iter().map(|turns| (0..turns.len()).map(|it| gap(turns, it)).collect());
    Constraints { gaps: gaps.collect(), order: causal_order(turns, repeats) }.solve(recorded(turns))
}

/// The turns that can be replayed, each after the earliest send that can explain it, if it needs one.
fn causal_order<M: Serialize + DeserializeOwned>(
    turns: &[Vec<NodeTurn<M>>],
    repeats: bool,
) -> Vec<(Turn, Option<Turn>)> {
    let record = |turn: Turn| turns[turn.node][turn.index].record();
    let received = |turn| match &record(turn)?.input {
        Logged::Receive { from, message } => Some((*from, Json::of(message))),
        _ => None,
    };
    let sent = |turn| {
        let sends = record(turn).map_or(&[][..], |record| &record.sends);
        sends.iter().map(|(to, message)| (*to, Json::of(message)))
    };
    let (counts, mut order) = (Vec::from_iter(turns.iter().map(Vec::len)), vec![]);
    match_deliveries(&counts, repeats, received, sent, |turn, send| order.push((turn, send)));
    order
}

struct Constraints {
    /// How long each turn came after the one before, by its node's clock, unless it begins a life.
    gaps: Vec<Vec<Option<Time>>>,
    order: Vec<(Turn, Option<Turn>)>,
}

impl Constraints {
    /// The earliest times from the `recorded` ones on that meet them. If none do, gaps are too long.
    fn solve(&self, recorded: Timeline) -> Timeline {
        let mut times = vec![];
        for drift in DRIFTS {
            times.clone_from(&recorded);
            for _ in 0..ROUNDS {
                self.delay_effects(&mut times);
                if !self.close_gaps(&mut times, drift) {
                    return times;
                }
            }
        }
        self.delay_effects(&mut times);
        times
    }

    /// Moves each turn after the one before it, and after its send.
    fn delay_effects(&self, times: &mut Timeline) {
        for &(Turn { node, index }, send) in &self.order {
            let gap = self.gaps[node][index].unwrap_or_default();
            let due = index.checked_sub(1).map(|before| times[node][before] + gap);
            let arrival = send.map(|send| times[send.node][send.index] + Time::micros(1));
            times[node][index] = times[node][index].max(due.max(arrival).unwrap_or_default());
        }
    }

    /// Moves turns up to the later ones of their life, and says whether any had to be moved.
    fn close_gaps(&self, times: &mut Timeline, drift: u64) -> bool {
        let mut moved = false;
        for &(Turn { node, index }, _) in self.order.iter().rev() {
            let Some(gap) = self.gaps[node][index] else { continue };
            let earliest = times[node][index] - (gap + gap * drift / 1_000_000);
            moved |= times[node][index - 1] < earliest;
            times[node][index - 1] = times[node][index - 1].max(earliest);
        }
        moved
    }
}
