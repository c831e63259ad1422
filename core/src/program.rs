//! Protocols whose nodes run a program that was built apart from this one.

use std::hash::Hasher;
use std::sync::Arc;

use rustc_hash::FxHasher;

use crate::Networked;
use crate::protocol::{Build, Setup, Simulation};

/// About how many steps of a Rust node take as long as one of a program.
const STEP_COST: usize = 50;
/// About how many of its own steps it takes to start a run's programs.
const START_COST: usize = 200;

pub(crate) struct Program {
    pub(crate) path: String,
    pub(crate) hash: u64,
}

impl<M: Networked + 'static> Simulation<M> {
    /// Says that the nodes run the program in a file, whose content is `code`. `load` puts it into
    /// each run's copy of the settings. Call this after [`logger`](Self::logger).
    ///
    /// Reports and repros name the file, and shards of different programs do not merge. Shrinking
    /// tries fewer runs, since they are slow. It leaves the settings alone, since they describe the
    /// program and do not configure it.
    pub fn program(
        self,
        path: &str,
        code: &[u8],
        load: impl Fn(&mut M::Settings) + Send + Sync + 'static,
    ) -> Self {
        let (mut hasher, load) = (FxHasher::default(), Arc::new(load));
        hasher.write(code);
        Self {
            program: Some(Program { path: path.to_owned(), hash: hasher.finish() }),
            logger: self.logger.map(|logger| loading(logger, load.clone())),
            model: loading(self.model, load),
            ..self
        }
    }
}

impl<M: Networked> Simulation<M> {
    /// What a run of so many steps counts for, in the budgets of the searches around a failure.
    pub(crate) fn cost(&self, steps: usize) -> usize {
        if self.program.is_some() { (START_COST + steps) * STEP_COST } else { steps }
    }
}

fn loading<S: Clone + 'static, T: 'static>(
    build: Build<S, T>,
    load: Arc<impl Fn(&mut S) + Send + Sync + 'static>,
) -> Build<S, T> {
    Box::new(move |setup| {
        let mut settings = setup.settings.clone();
        load(&mut settings);
        build(Setup { settings: &settings, ..setup })
    })
}
