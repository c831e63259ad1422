//! Checks every order of events in a small cluster.
//!
//! A node needs `Clone`, `Eq` and `Hash`. Then [`explore`](Simulation::explore) its protocol in a
//! test, or make that [`explorable`](Simulation::explorable) for the command line.
//!
//! ```
//! use stepwell_core::explore::Search;
//! use stepwell_core::sim::simulate;
//! use stepwell_core::{Context, Node, NodeId, Time};
//!
//! /// Each node tells the others the highest address that it has heard of.
//! #[derive(Clone, PartialEq, Eq, Hash)]
//! struct Highest(NodeId);
//!
//! impl Node for Highest {
//!     type Settings = ();
//!     type Message = NodeId;
//!     type Timer = ();
//!     type Event = ();
//!
//!     fn start(_: &(), cx: &mut Context<Self>) -> Self {
//!         cx.every(Time::secs(1), ());
//!         Self(cx.id())
//!     }
//!
//!     fn receive(&mut self, _: NodeId, heard: &NodeId, _: &mut Context<Self>) {
//!         self.0 = self.0.max(*heard);
//!     }
//!
//!     fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
//!         cx.broadcast(self.0);
//!     }
//! }
//!
//! simulate::<Highest>("highest")
//!     .eventually("agreement", Time::secs(5), |cluster| {
//!         match cluster.nodes().find(|(_, node)| node.0 + 1 < cluster.size()) {
//!             Some((id, _)) => Err(format!("node {id} lags behind")),
//!             None => Ok(()),
//!         }
//!     })
//!     .explore(Search::nodes(3));
//! ```

mod bfs;
mod components;
mod inbox;
mod interner;
mod job;
mod judge;
mod kinds;
mod liveness;
mod local;
mod path;
mod report;
mod repro;
mod scope;
mod seen;
mod space;
mod story;
mod transitions;
mod walk;

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

pub use self::kinds::{Kinds, Missed};
pub use self::report::{Counterexample, Explored, Limit};
use self::scope::Scope;
use crate::report::Verdict;
use crate::run::Run;
use crate::sim::{Document, Reproduce, Simulation};
use crate::{Cluster, Error, Networked, Node, NodeId};

/// A node whose states a search can tell apart. Every type that has these traits is one.
pub trait Explorable:
    Node<Message: Eq + Hash + Send + Sync, Timer: Eq + Send + Sync, Event: Send + Sync>
    + Clone
    + Eq
    + Hash
    + Send
    + Sync
    + 'static
{
}

impl<N> Explorable for N
where
    N: Node<Message: Eq + Hash + Send + Sync, Timer: Eq + Send + Sync, Event: Send + Sync>,
    N: Clone + Eq + Hash + Send + Sync + 'static,
{
}

/// What to search, and how far.
#[derive(Clone)]
pub struct Search<'a> {
    /// The size of the cluster; by default the scenario's, or else the protocol's nearest to 3.
    pub nodes: Option<usize>,
    /// Gives the size, the settings and the properties to exclude.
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
    /// How many packets may be in flight from one node to another, apart from those that can
    /// arrive any number of times.
    pub in_flight: Option<usize>,
    /// The rules and properties whose failures neither end the search nor fail it.
    pub expect: Vec<String>,
    /// A search that finds more states is unfinished.
    pub max_states: Option<u64>,
    /// So is one that would take more bytes; by default 8 GiB, or three quarters of the machine's.
    pub max_memory: u64,
    /// The number of threads; by default one a core.
    pub jobs: Option<NonZeroUsize>,
    /// Which steps it saves itself. Only its cost and its count of states depend on that.
    pub reduction: Reduction,
    /// The folder for repro files, if any are wanted.
    pub out: Option<PathBuf>,
    /// Ends the search once it is set.
    pub interrupt: Option<&'a AtomicBool>,
    /// Is told now and then of the number of states, and of the depth.
    pub progress: &'a (dyn Fn(u64, usize) + Sync),
}

/// The steps that a search saves itself, where that loses nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reduction {
    /// None. Even the loss of a packet is a step.
    Off,
    /// Losses, since a packet that is lost can as well wait for ever.
    Losses,
    /// Those, and the steps that only send, such as retries, which it takes at once.
    #[default]
    LossesAndRetries,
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
            in_flight: None,
            expect: vec![],
            max_states: None,
            max_memory: machine_memory().map_or(u64::MAX, |bytes| bytes / 4 * 3).min(8 << 30),
            jobs: None,
            reduction: Reduction::default(),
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

    fn is_interrupted(&self) -> bool {
        self.interrupt.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    fn threads(&self) -> usize {
        self.jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }
}

/// The memory of the machine or, if less, of the container, where Linux tells it.
fn machine_memory() -> Option<u64> {
    let first_number =
        |path| fs::read_to_string(path).ok()?.split_whitespace().find_map(|it| it.parse().ok());
    let total = first_number("/proc/meminfo").map(|kib: u64| kib << 10);
    total.into_iter().chain(first_number("/sys/fs/cgroup/memory.max")).min()
}

type Bound<M> = Box<dyn Fn(&M, NodeId) -> bool + Sync>;

/// What a protocol's definition says to the search.
pub(crate) struct Exploring<M: Networked> {
    /// The search for its type of node.
    jobs: Option<Jobs<M>>,
    /// Why it must not be searched, even if it can be.
    refusal: Option<&'static str>,
    bounds: Vec<(&'static str, Bound<M>)>,
    settings: fn(&mut M::Settings, usize),
}

/// Lets code that knows nothing of a node's traits run the jobs that need them.
struct Jobs<M: Networked> {
    search: fn(&Simulation<M>, &Search) -> Result<Explored, Error>,
    replay: fn(&Simulation<M>, &Document, &Reproduce) -> Result<Explored, Error>,
    kinds: fn(&Simulation<M>, &Run) -> Result<Kinds, Error>,
}

impl<M: Networked> Default for Exploring<M> {
    fn default() -> Self {
        Self { jobs: None, refusal: None, bounds: vec![], settings: |_, _| {} }
    }
}

impl<N: Explorable> Simulation<Cluster<N>> {
    /// Lets [`search`](Self::search) and the command line explore the protocol.
    pub fn explorable(mut self) -> Self {
        let jobs = Jobs { search: job::search, replay: repro::replay, kinds: kinds::compare };
        self.exploring.jobs = Some(jobs);
        self
    }

    /// Keeps a search to the states in which every node is `inside`, and makes the protocol
    /// [`explorable`](Self::explorable). Reports state the bound by its `name`: "terms up to 2".
    pub fn bound(
        mut self,
        name: &'static str,
        inside: impl Fn(&N) -> bool + Sync + 'static,
    ) -> Self {
        let inside = move |cluster: &Cluster<N>, node| cluster.last(node).is_none_or(&inside);
        self.exploring.bounds.push((name, Box::new(inside)));
        self.explorable()
    }

    /// Completes the settings of a search, given its number of nodes, with what a seed would draw.
    /// It makes the protocol [`explorable`](Self::explorable).
    pub fn search_settings(mut self, complete: fn(&mut N::Settings, usize)) -> Self {
        self.exploring.settings = complete;
        self.explorable()
    }

    /// Searches inside a `#[test]`. A counterexample is saved under `stepwell-repros/TEST/explored/`
    /// in the package, for `replay`.
    ///
    /// # Panics
    /// On anything but a pass.
    #[track_caller]
    pub fn explore(self, mut search: Search) -> Explored {
        search.out.get_or_insert_with(|| crate::sim::test_folder().join("explored"));
        let explored = match self.explorable().search(&search) {
            Ok(explored) => explored,
            Err(error) => panic!("\n{error}"),
        };
        let text = explored.report(|_| None).text();
        assert!(explored.verdict == Verdict::Pass, "\n{text}");
        // The test harness shows this under `--nocapture`.
        eprint!("{text}");
        explored
    }
}

impl<M: Networked> Simulation<M> {
    /// Makes a search refuse the protocol, and say why.
    pub fn not_explorable(mut self, why: &'static str) -> Self {
        self.exploring.refusal = Some(why);
        self
    }

    /// Whether a search would take the protocol on.
    pub fn is_explorable(&self) -> bool {
        self.jobs().is_ok()
    }

    /// Searches every order of events, until a property fails.
    pub fn search(&self, search: &Search) -> Result<Explored, Error> {
        (self.jobs()?.search)(self, search)
    }

    /// Runs a repro file that a search wrote; see [`Document::explored_target`].
    pub fn replay_path(&self, repro: &Document, options: &Reproduce) -> Result<Explored, Error> {
        (self.jobs()?.replay)(self, repro, options)
    }

    /// Compares the kinds of transition in a run with all those that a search finds.
    pub fn kinds(&self, run: &Run) -> Result<Kinds, Error> {
        (self.jobs()?.kinds)(self, run)
    }

    fn jobs(&self) -> Result<&Jobs<M>, Error> {
        // With no `..`: whatever a definition comes to say, such as that it has clients or other
        // links, a search must cover or refuse.
        let Self {
            isolate,
            exploring,
            workload,
            ordered_links: _,
            catalog: _,
            sizes: _,
            rare: _,
            faults: _,
            counters: _,
            properties: _,
            model: _,
            draw: _,
            validate: _,
            round: _,
            latency_bounds: _,
            former_settings: _,
            plants: _,
            logger: _,
            validator: _,
        } = self;
        if isolate.is_some() {
            return Err(self.cannot_explore("its nodes ask the system for the time or for entropy"));
        }
        if workload.is_some() {
            return Err(self.cannot_explore("it has clients, and a search makes no requests"));
        }
        if let Some(why) = exploring.refusal {
            return Err(self.cannot_explore(why));
        }
        let why = "its definition does not call `explorable`, which needs a node with `Clone`, `Eq` \
                   and `Hash`";
        exploring.jobs.as_ref().ok_or_else(|| self.cannot_explore(why))
    }

    fn cannot_explore(&self, why: &str) -> Error {
        Error::Input(format!("{} cannot be explored: {why}", self.catalog.protocol))
    }
}

/// Does each job on a thread of its own, the first on this one, and keeps their order.
fn parallel<J: Send, T: Send>(
    mut jobs: impl Iterator<Item = J>,
    work: impl Fn(J) -> T + Sync,
) -> Vec<T> {
    thread::scope(|scope| {
        let first = jobs.next();
        let others = Vec::from_iter(jobs.map(|job| scope.spawn(|| work(job))));
        let join = |other: thread::ScopedJoinHandle<T>| {
            other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        first.map(&work).into_iter().chain(others.into_iter().map(join)).collect()
    })
}
