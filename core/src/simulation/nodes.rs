//! Nodes that need more than a constructor: unchanged Rust, and programs that were built apart.

use std::fmt::Display;
use std::sync::atomic::AtomicU64;

use super::Simulation;
use crate::Networked;
use crate::digest::hash_of_file;

impl<M: Networked + 'static> Simulation<M> {
    /// Makes nodes deterministic that ask the system for entropy or the time:
    /// `.isolate(stepwell_hermetic::each_run)`.
    ///
    /// `isolate` is given each run's seed, the acting node's clock in microseconds, and the run,
    /// which it must call once.
    pub fn isolate<E: Display>(
        mut self,
        isolate: impl Fn(u64, &AtomicU64, &mut (dyn FnMut() + Send)) -> Result<(), E> + Sync + 'static,
    ) -> Self {
        self.definition().isolate = Some(Box::new(move |seed, clock, run| {
            isolate(seed, clock, run).map_err(|error| error.to_string())
        }));
        self
    }

    /// Says that the nodes run the program in a file, whose content is `code`. `load` puts it into
    /// each run's copy of the settings.
    ///
    /// Reports and repros name the file, and shards of different programs do not merge. Shrinking
    /// tries fewer runs, since they are slow. It leaves the settings alone, since they describe the
    /// program and do not configure it.
    pub fn program(
        mut self,
        path: &str,
        code: &[u8],
        load: impl Fn(&mut M::Settings) + Sync + 'static,
    ) -> Self {
        let hash = hash_of_file(code).expect("memory can be read");
        self.definition().program = Some((path.to_owned(), hash));
        self.hooks().load = Box::new(load);
        self
    }
}
