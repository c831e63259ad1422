//! Turns a path through the search's states into steps that nodes can really take.
//!
//! The search puts the packets of retries in flight without taking those steps. Here, the ones whose
//! packets the path goes on to deliver are put back.

use rustc_hash::FxHashSet;

use super::Explorable;
use super::bfs::Bfs;
use super::space::{Retries, Space};
use super::transition::Cause;

/// The transitions that lead to a state, and then `tail`.
pub(super) fn to<N: Explorable>(bfs: &Bfs<N>, state: usize, tail: Vec<u32>) -> Vec<u32> {
    let space = &bfs.space;
    let states = bfs.path_to(state);
    // From the end back, with the packets that later steps deliver and that none has sent so far.
    let (mut steps, mut needed) = (vec![], vec![]);
    let mut prepend = |number: u32, needed: &mut Vec<u32>| {
        let transition = space.transitions.get(number);
        for packet in &transition.sends {
            match needed.iter().position(|it| it == packet) {
                Some(_) if space.scope.links.duplicating => needed.retain(|it| it != packet),
                Some(at) => _ = needed.swap_remove(at),
                None => {}
            }
        }
        if let Cause::Receive(packet) = transition.cause {
            needed.push(packet);
        }
        steps.push(number);
    };
    tail.into_iter().rev().for_each(|number| prepend(number, &mut needed));
    for pair in states.windows(2).rev() {
        let (before, after) = (bfs.state(pair[0]), bfs.state(pair[1]));
        let mut taken = None;
        space
            .tables
            .edges(before, |number, next| taken = taken.or((next == after).then_some(number)));
        let taken = taken.expect("a state follows its parent");
        if space.retries == Retries::AtOnce {
            for (retry, packets) in new_retries(space, before, taken, after).into_iter().rev() {
                while packets.iter().any(|packet| needed.contains(packet)) {
                    prepend(retry, &mut needed);
                }
            }
        }
        prepend(taken, &mut needed);
    }
    steps.reverse();
    // The search may have taken one node's retries before the next node started.
    tiny_sort::stable::sort_by_key(&mut steps, |&number| {
        space.transitions.state(space.transitions.get(number).from).node.is_some()
    });
    steps
}

/// The retries that a transition made possible, each with the packets that it is the first to
/// make unlimited. None needs a packet from a later one.
fn new_retries<N: Explorable>(
    space: &Space<N>,
    before: &[u32],
    taken: u32,
    after: &[u32],
) -> Vec<(u32, Vec<u32>)> {
    let in_flight = space.locals(before).iter().flat_map(|&local| space.inbox(local).unlimited());
    let mut unlimited = FxHashSet::from_iter(in_flight);
    if space.scope.links.duplicating {
        unlimited.extend(&space.transitions.get(taken).sends);
    }
    let mut waiting =
        Vec::from_iter(space.locals(after).iter().flat_map(|&local| space.retries_of(local)));
    let mut steps = vec![];
    while let Some(at) = waiting.iter().position(|&it| match space.transitions.get(it).cause {
        Cause::Receive(packet) => unlimited.contains(&packet),
        _ => true,
    }) {
        let number = waiting.remove(at);
        let sends = space.transitions.get(number).sends.iter().copied();
        steps.push((number, sends.filter(|&packet| unlimited.insert(packet)).collect()));
    }
    steps
}
