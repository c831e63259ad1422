//! The exhaustive search, on small protocols whose answers are known.

mod against_naive;
mod assumptions;
mod clients;
mod liveness;
mod naive;
mod ordered;
mod properties;
mod repros;
mod textbook;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use stepwell_core::Cluster;
use stepwell_core::explore::Explorable;
use stepwell_core::sim::FaultKind::{self, Burst, Cut, Deaf, Loss, Mute, Partition};
use stepwell_core::sim::{Nodes, Simulation};

/// The faults that lose packets.
const LOSSES: [FaultKind; 6] = [Loss, Burst, Partition, Mute, Deaf, Cut];

/// Makes a protocol add a `view` of each state in which every node has started to a set.
fn collecting<N: Explorable, T: Ord + Send + 'static>(
    protocol: Simulation<Nodes<N>>,
    view: fn(Vec<&N>) -> T,
) -> (Simulation<Nodes<N>>, Arc<Mutex<BTreeSet<T>>>) {
    let seen = Arc::new(Mutex::new(BTreeSet::new()));
    let shared = Arc::clone(&seen);
    let collect = move |cluster: &Cluster<N>| {
        let nodes: Option<Vec<_>> = (0..cluster.size()).map(|id| cluster.last(id)).collect();
        shared.lock().unwrap().extend(nodes.map(view));
        Ok(())
    };
    (protocol.invariant("collected", collect).explorable(), seen)
}
