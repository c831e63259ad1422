//! A key-value store on the `raft` crate, and what it must hold to.

mod bugs;
mod store;

use std::collections::BTreeMap;

use stepwell_core::Time;
use stepwell_core::history::KeyValue;
use stepwell_core::sim::{FaultKind, Nodes, Simulation, simulate};
use store::{Event, Settings, Store};

pub fn raft() -> Simulation<Nodes<Store>> {
    let (mut leaders, mut stored, mut applied) = Default::default();
    let raft = simulate::<Store>("raft")
        .sizes(3..=5)
        // A new identity has an empty disk, and would have to join as a new member.
        .without([FaultKind::Replace])
        .isolate(stepwell_hermetic::each_run)
        .draw(|_, rng| Settings {
            pre_vote: rng.one_in(4),
            check_quorum: rng.one_in(4),
            batches: rng.one_in(4),
            bug: None,
        })
        .clients(KeyValue, KeyValue::workload)
        .answers_within(Time::secs(30))
        .always("election-safety", move |step| {
            let node = step.action.node;
            step.effects.events.iter().try_for_each(|event| match *event {
                Event::Elected { term } => agree(&mut leaders, "the leader of term", term, node),
                _ => Ok(()),
            })
        })
        // By induction, two logs that share an entry then share all before it.
        .always("log-matching", move |step| {
            step.effects.events.iter().try_for_each(|event| match *event {
                Event::Stored { index, term, .. } => {
                    agree(&mut stored, "entry", (index, term), *event)
                }
                _ => Ok(()),
            })
        })
        .always("state-machine-safety", move |step| {
            step.effects.events.iter().try_for_each(|event| match *event {
                Event::Applied { index, .. } => agree(&mut applied, "index", index, *event),
                _ => Ok(()),
            })
        });
    bugs::plant(raft)
}

/// Fails if `key` had another value before.
fn agree<K, V>(seen: &mut BTreeMap<K, V>, what: &str, key: K, value: V) -> Result<(), String>
where
    K: Copy + Ord + std::fmt::Debug,
    V: Copy + PartialEq + std::fmt::Debug,
{
    match *seen.entry(key).or_insert(value) {
        first if first == value => Ok(()),
        first => Err(format!("{what} {key:?} was {first:?}, and now is {value:?}")),
    }
}
