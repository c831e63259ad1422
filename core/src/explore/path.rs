//! Turns a path through the search's states into steps that nodes can really take.
//!
//! The search puts the packets of idle steps in flight without taking those steps. Here, the ones
//! whose packets the path goes on to deliver are put back.

use std::collections::BTreeSet;

use super::Explorable;
use super::bfs::Bfs;
use super::space::Space;
use super::transitions::Cause;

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
                Some(_) if space.links.duplicating => needed.retain(|it| it != packet),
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
        space.edges(before, |number, next| taken = taken.or((next == after).then_some(number)));
        let taken = taken.expect("a state follows its parent");
        if space.eager {
            for (idle, packets) in idle_steps(space, before, taken, after).into_iter().rev() {
                while packets.iter().any(|packet| needed.contains(packet)) {
                    prepend(idle, &mut needed);
                }
            }
        }
        prepend(taken, &mut needed);
    }
    steps.reverse();
    // The search may have taken one node's idle steps before the next node started.
    steps.sort_by_key(|&number| {
        space.transitions.local(space.transitions.get(number).from).node.is_some()
    });
    steps
}

/// The idle steps that a transition made possible, each with the packets that it is the first to
/// make endless. None needs a packet from a later one.
fn idle_steps<N: Explorable>(
    space: &Space<N>,
    before: &[u32],
    taken: u32,
    after: &[u32],
) -> Vec<(u32, Vec<u32>)> {
    let in_flight = before.iter().flat_map(|&part| &space.inbox(part).0);
    let mut endless = BTreeSet::from_iter(in_flight.filter(|it| it.endless).map(|it| it.packet));
    if space.links.duplicating {
        endless.extend(&space.transitions.get(taken).sends);
    }
    let mut waiting = Vec::from_iter(after.iter().flat_map(|&part| space.idle_steps(part)));
    let mut steps = vec![];
    while let Some(at) = waiting.iter().position(|&it| match space.transitions.get(it).cause {
        Cause::Receive(packet) => endless.contains(&packet),
        _ => true,
    }) {
        let number = waiting.remove(at);
        let sends = space.transitions.get(number).sends.iter().copied();
        steps.push((number, sends.filter(|&packet| endless.insert(packet)).collect()));
    }
    steps
}
