//! WASI preview 1 in simulated time: three streams, two clocks and seeded entropy. A guest has no
//! file, socket or variable.

mod calls;
mod memory;
mod waiting;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stepwell_core::{Rng, Time};
use wasmtime::{Memory, ResourceLimiter};

pub(crate) use self::calls::linker;
use crate::Limits;
use crate::failure::{Failure, MEMORY};

/// The most entries in a table of functions.
const MAX_TABLE: usize = 1 << 20;

/// What a suspended guest waits for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wait {
    pub(crate) input: bool,
    /// A time on its node's clock.
    pub(crate) until: Option<Time>,
}

/// What passes between a guest and its node.
#[derive(Default)]
pub(crate) struct Streams {
    pub(crate) now: Time,
    pub(crate) stdin: VecDeque<u8>,
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
    pub(crate) wait: Wait,
    /// The size of its memory.
    pub(crate) memory: usize,
}

/// A suspended guest owns its store, so this is the one way to reach it. They never run at once.
#[derive(Clone, Default)]
pub(crate) struct Shared(Arc<Mutex<Streams>>);

impl Shared {
    pub(crate) fn lock(&self) -> MutexGuard<'_, Streams> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The error by which `proc_exit` unwinds the guest.
#[derive(Debug, thiserror::Error)]
#[error("exit status {0}")]
pub(crate) struct Exit(pub(crate) u32);

/// The operating system of one guest.
pub(crate) struct Host {
    shared: Shared,
    limits: Limits,
    rng: Rng,
    memory: Option<Memory>,
    /// The flags of each standard stream, until it is closed.
    descriptors: [Option<u16>; 3],
    /// The nanoseconds by which its clocks are ahead of its node's. Programs seed generators from
    /// the time, and real ones never start at the same nanosecond.
    skew: u64,
    /// The last reading of its node's clock, in nanoseconds.
    clock: u64,
    /// How often it has asked for the time or for input since it was last suspended.
    spins: u32,
    /// Whether any of those calls was for input.
    looked_for_input: bool,
    written: u64,
}

impl Host {
    pub(crate) fn new(limits: Limits, mut rng: Rng) -> Self {
        Self {
            shared: Shared::default(),
            limits,
            skew: rng.below(1_000_000),
            rng,
            memory: None,
            descriptors: [Some(0); 3],
            clock: 0,
            spins: 0,
            looked_for_input: false,
            written: 0,
        }
    }

    pub(crate) fn shared(&self) -> Shared {
        self.shared.clone()
    }

    fn flags(&self, descriptor: u32) -> Option<u16> {
        *self.descriptors.get(descriptor as usize)?
    }
}

/// Growth past a limit ends the guest. If it were only refused, the cause would be lost in
/// whatever the guest did next.
impl ResourceLimiter for Host {
    fn memory_growing(&mut self, _: usize, to: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        let most = self.limits.memory_mib;
        if to as u64 > u64::from(most) << 20 {
            let what = format!("asked for over {most} MiB of memory (`limits.memory_mib`)");
            return Err(Failure::new(MEMORY, what).into());
        }
        self.shared.lock().memory = to;
        Ok(true)
    }

    fn table_growing(&mut self, _: usize, to: usize, _: Option<usize>) -> wasmtime::Result<bool> {
        if to > MAX_TABLE {
            let what = format!("asked for a table of over {MAX_TABLE} entries");
            return Err(Failure::new(MEMORY, what).into());
        }
        Ok(true)
    }
}
