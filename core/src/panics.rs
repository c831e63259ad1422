//! Turns a panic into a value, without printing it.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

/// Why a node cannot go on. The simulator tells it from any other panic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Abort {
    /// The node has crashed, and that fails a rule which the protocol declares.
    Failed {
        /// The rule.
        rule: &'static str,
        /// What it did, as the rest of a sentence that begins with "node 2".
        message: String,
    },
    /// The node asked for something that is not simulated, so the run proves nothing. This
    /// completes "seed 1 hit".
    Unsupported(&'static str),
}

impl Abort {
    /// Ends the step, by a panic. None of its effects take place.
    pub fn raise(self) -> ! {
        panic::panic_any(self)
    }
}

/// A panic that was caught.
#[derive(Debug)]
pub(crate) struct Panic {
    /// With its place in the source.
    pub(crate) message: String,
    pub(crate) abort: Option<Box<Abort>>,
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static MESSAGE: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// Runs `work`, and catches its panic.
pub(crate) fn catch<T>(work: impl FnOnce() -> T) -> Result<T, Panic> {
    let outer = begin_catching();
    let result = panic::catch_unwind(AssertUnwindSafe(work));
    CATCHING.set(outer);
    result.map_err(caught)
}

/// Returns whether this thread was already catching.
fn begin_catching() -> bool {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !CATCHING.get() {
                return previous(info);
            }
            let place = info.location().map(|at| format!(" ({}:{})", at.file(), at.line()));
            let message = info.payload_as_str().unwrap_or("no message");
            MESSAGE.set(Some(format!("{message}{}", place.unwrap_or_default())));
        }));
    });
    CATCHING.replace(true)
}

fn caught(payload: Box<dyn Any + Send>) -> Panic {
    let (abort, message) = (payload.downcast::<Abort>().ok(), MESSAGE.take());
    let message = abort.as_ref().map(|abort| format!("{abort:?}")).or(message);
    Panic { message: message.unwrap_or_else(|| "no message".to_owned()), abort }
}
