//! The refusal, on systems where the C library's functions cannot be replaced.

use std::sync::atomic::AtomicU64;

use crate::Error;

fn refusal() -> Error {
    Error(
        "it needs Linux on x86-64 or AArch64, with glibc linked dynamically. Run the test there, \
         or hand the code a seeded generator, ordered maps and the simulated time"
            .into(),
    )
}

pub(crate) fn supported() -> Result<(), Error> {
    Err(refusal())
}

pub(crate) fn isolate<T>(_: u64, _: &AtomicU64, _: impl FnOnce() -> T) -> Result<T, Error> {
    Err(refusal())
}
