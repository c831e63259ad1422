//! The options of a search.

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::document::Document;

/// What to search, and how far.
#[derive(Clone)]
pub struct Search<'a> {
    /// The size of the cluster; by default the scenario's, or else the protocol's nearest to 3.
    pub nodes: Option<usize>,
    /// Gives the size, the settings and the properties to exclude. Its faults play no part.
    pub scenario: Document,
    /// A bug to plant.
    pub bug: Option<&'a str>,
    /// How many times in all a node may crash or leave. It is at least `restarts`.
    pub crashes: u32,
    /// How many times in all a node may start again.
    pub restarts: u32,
    /// How many times in all a connection may break, if links are ordered and the protocol admits a
    /// fault that loses packets; by default once.
    pub breaks: u32,
    /// How many requests clients make, if the protocol has any; by default 2. Each can be any that
    /// the workload draws, and can reach any node at any point.
    pub operations: u32,
    /// How many packets may be in flight from one node to another, apart from those that can
    /// arrive any number of times.
    pub in_flight: Option<usize>,
    /// The rules and properties whose failures neither end the search nor fail it.
    pub expect: Vec<String>,
    /// A search that finds more states is unfinished.
    pub max_states: Option<u64>,
    /// So is one that would take more bytes, by its own estimate; by default 8 GiB, or three
    /// quarters of the machine's.
    pub max_memory: u64,
    /// The number of threads, of which it uses up to 8; by default one a core.
    pub jobs: Option<NonZeroUsize>,
    /// Whether the loss of a packet is left out as a step, since the packet can as well wait for
    /// ever. Only the cost and the count of states depend on this.
    pub reduce_losses: bool,
    /// Whether a retry, which is a step that changes nothing but to send, is taken at once and puts
    /// unlimited copies in flight. That loses no combination of node states.
    ///
    /// Without it, and wherever each packet must arrive, copies are counted. Unless `in_flight` is
    /// set, a retry then waits while two copies of its packet are in flight, and the report says so.
    pub reduce_retries: bool,
    /// How many steps of random runs test the [assumptions](super::Explored::assumed) of a search
    /// that found no failure; by default 4,000.
    pub sampled_steps: usize,
    /// The folder for repro files, if any are wanted.
    pub out: Option<PathBuf>,
    /// Ends the search once it is set.
    pub interrupt: Option<&'a AtomicBool>,
    /// Is told now and then of the number of states, and of the depth.
    pub progress: &'a (dyn Fn(u64, usize) + Sync),
}

impl Default for Search<'_> {
    fn default() -> Self {
        Self {
            nodes: None,
            scenario: Document::swarm(),
            bug: None,
            crashes: 0,
            restarts: 0,
            breaks: 1,
            operations: 2,
            in_flight: None,
            expect: vec![],
            max_states: None,
            max_memory: machine_memory().map_or(u64::MAX, |bytes| bytes / 4 * 3).min(8 << 30),
            jobs: None,
            reduce_losses: true,
            reduce_retries: true,
            sampled_steps: 4_000,
            out: None,
            interrupt: None,
            progress: &|_, _| {},
        }
    }
}

impl Search<'_> {
    /// So many nodes, none of which crashes.
    pub fn nodes(nodes: usize) -> Self {
        Self { nodes: Some(nodes), ..Self::default() }
    }

    /// Lets nodes crash and start again, so many times in all.
    pub fn restarts(self, restarts: u32) -> Self {
        Self { restarts, ..self }
    }

    /// Lets clients make so many requests.
    pub fn operations(self, operations: u32) -> Self {
        Self { operations, ..self }
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    pub(super) fn threads(&self) -> usize {
        self.jobs.map_or_else(crate::threads::cores, NonZeroUsize::get)
    }
}

/// The memory of the machine or, if less, of the container, where Linux tells it.
fn machine_memory() -> Option<u64> {
    let first_number =
        |path| fs::read_to_string(path).ok()?.split_whitespace().find_map(|it| it.parse().ok());
    let total = first_number("/proc/meminfo").map(|kib: u64| kib << 10);
    total.into_iter().chain(first_number("/sys/fs/cgroup/memory.max")).min()
}
