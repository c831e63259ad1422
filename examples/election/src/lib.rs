pub mod elector;

use elector::{Elector, Role};
use stepwell_core::Time;
use stepwell_core::sim::{FaultKind, Nodes, Simulation, simulate};

pub fn election() -> Simulation<Nodes<Elector>> {
    simulate::<Elector>("election")
        .sizes(3..=5)
        .round(Time::millis(100))
        // A new identity has an empty disk, which no such protocol survives.
        .without([FaultKind::Replace])
        .bound("terms up to 2", |node| node.term <= 2)
        .invariant("one-leader-a-term", |cluster| {
            let leaders = || cluster.nodes().filter(|(_, node)| node.role == Role::Leader);
            for (first, leader) in leaders() {
                let mut later = leaders().filter(|&(id, _)| id > first);
                if let Some((id, node)) = later.find(|(_, node)| node.term == leader.term) {
                    return Err(format!("nodes {first} and {id} both led term {}", node.term));
                }
            }
            Ok(())
        })
        .sometimes("a-second-term", |step| step.model.nodes().any(|(_, node)| node.term > 1))
}
