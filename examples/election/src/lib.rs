pub mod elector;

use std::collections::BTreeMap;

use elector::{Elector, Role};
use stepwell_core::Time;
use stepwell_core::sim::{FaultKind, Nodes, Simulation, simulate};

pub fn election() -> Simulation<Nodes<Elector>> {
    let mut leaders = BTreeMap::new();
    simulate::<Elector>("election")
        .sizes(3..=5)
        .round(Time::millis(100))
        // A new identity has an empty disk, which no such protocol survives.
        .without([FaultKind::Replace])
        .always("one-leader-a-term", move |step| {
            for (id, node) in step.model.nodes().filter(|(_, node)| node.role == Role::Leader) {
                let first = *leaders.entry(node.term).or_insert(id);
                if first != id {
                    return Err(format!("nodes {first} and {id} both led term {}", node.term));
                }
            }
            Ok(())
        })
        .sometimes("a-second-term", |step| step.model.nodes().any(|(_, node)| node.term > 1))
}
