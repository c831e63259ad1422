//! Any bytes as a history of clients' operations.
#![no_main]

use libfuzzer_sys::fuzz_target;
use stepwell_core::history::{Decision, read_from};

fuzz_target!(|bytes: &[u8]| {
    let Ok(history) = read_from(bytes, "fuzzed".as_ref()) else { return };
    let decision = history.check_within(1_000_000);
    if let Decision::NotLinearizable(conflict) = &decision {
        assert!(!conflict.operations.is_empty(), "a failure names no operation");
    }
    let text = history.report(&decision, "fuzzed").text();
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
});
