//! Finds an order of the nodes' actions in which each comes after what it needs.

use std::collections::VecDeque;
use std::mem::take;

use super::Turn;
use crate::distinct::distinct;
use crate::{NodeId, Time};

/// What came of trying a turn.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Attempt {
    /// It was taken, and may have released those that wait for this node.
    Taken(Option<NodeId>),
    /// It waits for this node, or for any.
    Waits(Option<NodeId>),
    /// It failed, so its node goes no further.
    Failed,
}

/// Tries the turns of nodes that have so many each, until each node has ended, failed or waits in
/// vain. Nodes take turns in a ring or, given the `times` of all turns, in order of time.
///
/// Returns the turns that wait: first those whose peer has ended, then those that wait in a circle,
/// then those that wait for one of these.
#[inline]
pub(crate) fn interleave(
    turns: &[usize],
    times: Option<&[Vec<Time>]>,
    mut attempt: impl FnMut(Turn) -> Attempt,
) -> Vec<Turn> {
    let anyone = turns.len();
    let mut next = vec![0; turns.len()];
    let mut ready = VecDeque::new();
    let schedule = |ready: &mut VecDeque<NodeId>, next: &[usize], node: NodeId| match times {
        _ if next[node] == turns[node] => {}
        None => ready.push_back(node),
        Some(times) => {
            let time = |node: NodeId| times[node][next[node]];
            ready.insert(ready.partition_point(|&other| time(other) <= time(node)), node);
        }
    };
    (0..turns.len()).for_each(|node| schedule(&mut ready, &next, node));
    let mut waiters: Vec<Vec<NodeId>> = vec![vec![]; anyone + 1];
    let mut progressed = false;
    loop {
        let Some(node) = ready.pop_front() else {
            // Who waits for whom is only a hint, so everyone gets another try.
            if !take(&mut progressed) {
                return rank(&waiters, &next, turns);
            }
            waiters.iter_mut().flat_map(take).for_each(|node| schedule(&mut ready, &next, node));
            continue;
        };
        match attempt(Turn { node, index: next[node] }) {
            Attempt::Waits(peer) => waiters[peer.map_or(anyone, |it| it.min(anyone))].push(node),
            Attempt::Failed => progressed = true,
            Attempt::Taken(released) => {
                (next[node], progressed) = (next[node] + 1, true);
                schedule(&mut ready, &next, node);
                for awaited in released.into_iter().flat_map(|peer| [peer.min(anyone), anyone]) {
                    waiters[awaited].drain(..).for_each(|node| schedule(&mut ready, &next, node));
                }
            }
        }
    }
}

fn rank(waiters: &[Vec<NodeId>], next: &[usize], turns: &[usize]) -> Vec<Turn> {
    let mut awaited = vec![None; next.len()];
    for (peer, waiters) in waiters.iter().enumerate().take(next.len()) {
        waiters.iter().for_each(|&node| awaited[node] = Some(peer));
    }
    let rank = |node: NodeId| match awaited[node] {
        Some(peer) if next[peer] < turns[peer] => {
            let chain = std::iter::successors(Some(peer), |&peer| awaited[peer]);
            if chain.take(next.len()).any(|peer| peer == node) { 1 } else { 2 }
        }
        _ => 0,
    };
    let ranked = |&node: &NodeId| (rank(node), Turn { node, index: next[node] });
    distinct(waiters.iter().flatten().map(ranked)).into_iter().map(|(_, turn)| turn).collect()
}
