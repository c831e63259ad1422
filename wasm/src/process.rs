//! One instance of a program, which runs until it waits.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use stepwell_core::text::clip;
use stepwell_core::{Rng, Time};
use wasmtime::{Store, Trap, WasmBacktrace};

use crate::failure::{Failure, LOOP, TRAP};
use crate::wasi::{Exit, Host, Shared, Streams, Wait};
use crate::{Limits, Program};

/// How many of the functions on its stack a failure names.
const FRAMES: usize = 5;

/// A guest's `_start`, on a stack of its own. Polling it runs the guest.
type Main = Pin<Box<dyn Future<Output = wasmtime::Result<()>>>>;

pub(crate) struct Process {
    main: Main,
    shared: Shared,
    limits: Limits,
}

/// Why a process stopped running.
pub(crate) enum Stop {
    Waits(Wait),
    Exited(u32),
    Failed(Failure),
    /// The system could not give it memory or a stack, which is no fault of the guest's.
    NoResources,
}

/// The whole lines that a process wrote while it ran, each with its line end.
pub(crate) struct Output {
    pub(crate) stdout: Vec<u8>,
    pub(crate) stderr: Vec<u8>,
}

impl Process {
    /// A process that has yet to run.
    pub(crate) fn new(program: &Program, limits: Limits, rng: Rng) -> Self {
        let (linked, host) = (program.linked().clone(), Host::new(limits, rng));
        let shared = host.shared();
        let main = Box::pin(async move {
            let mut store = Store::new(linked.module().engine(), host);
            store.limiter(|host| host);
            store.set_fuel(limits.instructions)?;
            let instance = linked.instantiate_async(&mut store).await?;
            instance.get_typed_func(&mut store, "_start")?.call_async(&mut store, ()).await
        });
        Self { main, shared, limits }
    }

    /// Adds a line to its standard input.
    pub(crate) fn write(&mut self, line: &str) {
        let stdin = &mut self.shared.lock().stdin;
        stdin.extend(line.as_bytes());
        stdin.push_back(b'\n');
    }

    /// Runs it at this time on its node's clock. It must not be run again unless it waits.
    pub(crate) fn run(&mut self, now: Time) -> (Stop, Output) {
        self.shared.lock().now = now;
        let polled = self.main.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let mut streams = self.shared.lock();
        let stop = match polled {
            Poll::Pending => Stop::Waits(streams.wait),
            Poll::Ready(Ok(())) => Stop::Exited(0),
            Poll::Ready(Err(error)) => explain(error, &self.limits, &streams),
        };
        let stdout = whole_lines(&mut streams.stdout);
        let stderr = match stop {
            Stop::Waits(_) => whole_lines(&mut streams.stderr),
            _ => std::mem::take(&mut streams.stderr),
        };
        (stop, Output { stdout, stderr })
    }

    /// Whether the last thing on its standard output lacks a line end.
    pub(crate) fn has_open_line(&self) -> bool {
        !self.shared.lock().stdout.is_empty()
    }
}

fn whole_lines(stream: &mut Vec<u8>) -> Vec<u8> {
    let Some(last) = memchr::memrchr(b'\n', stream) else { return vec![] };
    let rest = stream.split_off(last + 1);
    std::mem::replace(stream, rest)
}

fn explain(error: wasmtime::Error, limits: &Limits, streams: &Streams) -> Stop {
    if let Some(&Exit(status)) = error.downcast_ref() {
        return Stop::Exited(status);
    }
    let frames = error.downcast_ref().map_or(&[][..], WasmBacktrace::frames);
    let names = frames.iter().filter_map(|frame| Some(clip(frame.func_name()?, 100)));
    let place = match Vec::from_iter(names.take(FRAMES)).join(", called by ") {
        names if names.is_empty() => names,
        names => format!("\nIn {names}"),
    };
    Stop::Failed(match (error.downcast_ref(), error.downcast_ref()) {
        (Some(Trap::OutOfFuel), _) => {
            let most = limits.instructions;
            // The loop may have been on its way to another limit.
            let (memory, output) =
                (streams.memory >> 20, streams.stdout.len() + streams.stderr.len());
            let what = format!(
                "ran {most} instructions without waiting (`limits.instructions`), with {memory} MiB \
                 of memory and {output} bytes of output"
            );
            Failure::new(LOOP, what + &place)
        }
        (Some(trap), _) => Failure::new(TRAP, format!("hit a {trap}{place}")),
        (None, Some(Failure { rule, what })) => Failure::new(rule, format!("{what}{place}")),
        (None, None) => return Stop::NoResources,
    })
}
