//! Pairs the events of clients into operations.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::machine::NEVER;
use super::{Sequential, Value};
use crate::Error;

/// The most events in a history, so that a position fits 32 bits.
const MAX_EVENTS: u32 = 1_000_000_000;

/// Something that happens to a client, under Jepsen's name for it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event<Request, Response> {
    /// It makes a request.
    Invoke(Request),
    /// Its request took effect, with this response.
    Ok(Response),
    /// Its request did not take effect, and never will.
    Fail,
    /// It gave up. Its request may have taken effect, may do so later, or never.
    Info,
}

/// A request, and what came of it.
#[derive(Debug)]
pub struct Operation<M: Sequential> {
    /// The client.
    pub process: Value,
    /// What it asked.
    pub request: M::Request,
    /// What it was told, if the operation ended in [`Event::Ok`].
    pub response: Option<M::Response>,
    /// Whether it ended in [`Event::Fail`].
    pub failed: bool,
    /// The line or step of its invocation.
    pub invoked: u64,
    /// The line or step at which it ended, in whichever way.
    pub completed: Option<u64>,
    /// The positions among all events of its invocation and of its response.
    pub(super) start: u32,
    pub(super) end: u32,
}

/// The operations of clients on a service whose model is `M`.
pub struct History<M: Sequential> {
    pub(crate) model: M,
    pub(super) operations: Vec<Operation<M>>,
    /// What an operation's `process` is called in a message.
    pub(super) caller: &'static str,
    open: FxHashMap<Value, usize>,
    events: u32,
}

impl<M: Sequential> History<M> {
    /// A history in which nothing has happened. It allocates nothing.
    pub fn new(model: M) -> Self {
        let (operations, open) = (Vec::new(), FxHashMap::default());
        Self { model, operations, caller: "process", open, events: 0 }
    }

    /// One in which each operation has a request's id in place of a process.
    pub(crate) fn of_requests(model: M) -> Self {
        Self { caller: "request", ..Self::new(model) }
    }

    /// Adds the next event. `at` is its line or step, and only serves to name it.
    ///
    /// # Errors
    ///
    /// If a process invokes while it has an operation open, or ends one while it has none.
    pub fn push(
        &mut self,
        at: u64,
        process: impl Into<Value>,
        event: Event<M::Request, M::Response>,
    ) -> Result<(), Error> {
        if self.events == MAX_EVENTS {
            return Err(Error::Limit(format!("a history has at most {MAX_EVENTS} events")));
        }
        self.events += 1;
        match (self.open.entry(process.into()), event) {
            (Entry::Vacant(entry), Event::Invoke(request)) => {
                let process = entry.key().clone();
                entry.insert(self.operations.len());
                self.operations.push(Operation {
                    process,
                    request,
                    response: None,
                    failed: false,
                    invoked: at,
                    completed: None,
                    start: self.events,
                    end: NEVER,
                });
            }
            (Entry::Vacant(entry), _) => {
                let process = entry.key();
                return Err(Error::Input(format!(
                    "process {process} ends an operation, but has none open"
                )));
            }
            (Entry::Occupied(entry), Event::Invoke(_)) => {
                let (process, at) = (entry.key(), self.operations[*entry.get()].invoked);
                return Err(Error::Input(format!(
                    "process {process} invokes an operation while the one that it invoked at {at} \
                     is open; end that with `ok`, `fail` or `info`"
                )));
            }
            (Entry::Occupied(entry), end) => {
                let operation = &mut self.operations[entry.remove()];
                operation.completed = Some(at);
                operation.failed = matches!(end, Event::Fail);
                if let Event::Ok(response) = end {
                    operation.response = Some(response);
                    operation.end = self.events;
                }
            }
        }
        Ok(())
    }

    /// Every operation, in the order of invocation.
    pub fn operations(&self) -> &[Operation<M>] {
        &self.operations
    }

    /// The operation that a process has open.
    pub(super) fn open(&self, process: &Value) -> Option<&Operation<M>> {
        self.open.get(process).map(|&index| &self.operations[index])
    }
}
