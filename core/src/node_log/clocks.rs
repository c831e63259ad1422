//! Puts the records of nodes that have clocks of their own on one timeline.
//!
//! All nodes start together, and each life is then put off by as little as lets no message arrive
//! before it is sent. The result is a run that no node could tell from the real one. Timers keep their
//! lengths in it, unless only clocks that drift explain the logs.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Record;
use super::json::Json;
use super::links::Links;
use super::lives::NodeTurn;
use crate::trace::{Attempt, Turn, interleave};
use crate::{Ratio, Time};

/// The least and the most drift that are tried, in parts per million.
const DRIFTS: [u64; 2] = [10, 1_000_000];
/// A shift passes along one more chain of messages in each round.
const ROUNDS: usize = 16;

/// The time of each turn of each node.
type Times = Vec<Vec<Time>>;

pub(super) struct Timeline {
    pub(super) times: Times,
    /// By how much a node's clock may run slow in it.
    pub(super) drift: Ratio,
}

/// The times as they were recorded.
pub(super) fn recorded<M>(turns: &[Vec<NodeTurn<M>>]) -> Timeline {
    let time = |turn: &NodeTurn<M>| Time::micros(turn.entry.0.time_us);
    let times = turns.iter().map(|turns| turns.iter().map(time).collect()).collect();
    Timeline { times, drift: Ratio::ZERO }
}

/// The times on one clock.
pub(super) fn aligned<M: Serialize + DeserializeOwned>(
    turns: &[Vec<NodeTurn<M>>],
    links: Links,
) -> Timeline {
    let gap = |turns: &[NodeTurn<M>], index: usize| {
        let (before, record) = (&turns[index.checked_sub(1)?].entry.0, &turns[index].entry.0);
        (before.life == record.life).then(|| record.clock() - before.clock())
    };
    let gaps = turns.iter().map(|turns| (0..turns.len()).map(|it| gap(turns, it)).collect());
    let mut earliest = recorded(turns).times;
    for times in &mut earliest {
        let start = times.first().copied().unwrap_or_default();
        times.iter_mut().for_each(|time| *time = *time - start);
    }
    Constraints { earliest, gaps: gaps.collect(), order: causal_order(turns, links) }.solve()
}

/// The turns that can be replayed, each after the earliest send that can explain it, if it needs one.
fn causal_order<M: Serialize + DeserializeOwned>(
    turns: &[Vec<NodeTurn<M>>],
    mut links: Links,
) -> Vec<(Turn, Option<Turn>)> {
    let mut order = vec![];
    interleave(&Vec::from_iter(turns.iter().map(Vec::len)), None, |turn| {
        let record = turns[turn.node][turn.index].record();
        let Ok(send) = record.map_or(Ok(None), |it| links.take(turn, &it.input, |_, _| true))
        else {
            return Attempt::Waits(record.and_then(Record::sender));
        };
        order.push((turn, send));
        let sends = record.map_or(&[][..], |record| &record.sends);
        sends.iter().for_each(|(to, message)| links.send(turn, *to, Json::of(message)));
        Attempt::Taken((!sends.is_empty()).then_some(turn.node))
    });
    order
}

struct Constraints {
    earliest: Times,
    /// How long each turn came after the one before, by its node's clock, unless it begins a life.
    gaps: Vec<Vec<Option<Time>>>,
    order: Vec<(Turn, Option<Turn>)>,
}

impl Constraints {
    /// The earliest times that meet them, with about the least drift.
    fn solve(&self) -> Timeline {
        let (timeline, fits) = self.fit(0, Time::ZERO);
        if fits {
            return timeline;
        }
        // Clocks that count whole milliseconds can make a round trip seem to take no time.
        let is_coarse = self.gaps.iter().flatten().flatten().all(|it| it.as_micros() % 1_000 == 0);
        let rounding = Time::micros(if is_coarse { 999 } else { 0 });
        let drifts = std::iter::successors(Some(DRIFTS[0]), |drift| Some(drift + drift / 8));
        let drifts = Vec::from_iter([0].into_iter().chain(drifts.take_while(|&it| it < DRIFTS[1])));
        let least = drifts.partition_point(|&drift| !self.fit(drift, rounding).1);
        self.fit(drifts.get(least).copied().unwrap_or(DRIFTS[1]), rounding).0
    }

    /// A timeline, and whether no gap in it is longer than the drift allows.
    fn fit(&self, drift: u64, rounding: Time) -> (Timeline, bool) {
        let mut readings = self.earliest.clone();
        let mut times = self.delay_effects(&mut readings, rounding);
        let fits = (0..ROUNDS).any(|_| {
            let moved = self.close_gaps(&mut readings, drift);
            if moved {
                times = self.delay_effects(&mut readings, rounding);
            }
            !moved
        });
        (Timeline { times, drift: Ratio::ppm(drift as u32) }, fits)
    }

    /// Moves each turn after the one before it, and after its send, and returns their times. `readings`
    /// say when the node's clock came to show what it recorded, which is up to `rounding` earlier.
    fn delay_effects(&self, readings: &mut Times, rounding: Time) -> Times {
        let mut times = readings.clone();
        for &(Turn { node, index }, send) in &self.order {
            let (before, gap) = (index.checked_sub(1), self.gaps[node][index].unwrap_or_default());
            let arrival = send.map(|send| times[send.node][send.index] + Time::micros(1));
            let earliest =
                arrival.max(before.map(|before| times[node][before])).unwrap_or_default();
            let due = before.map(|before| readings[node][before] + gap).unwrap_or_default();
            readings[node][index] = readings[node][index].max(due).max(earliest - rounding);
            times[node][index] = readings[node][index].max(earliest);
        }
        times
    }

    /// Moves turns up to the later ones of their life, and says whether any had to be moved.
    fn close_gaps(&self, times: &mut Times, drift: u64) -> bool {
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
