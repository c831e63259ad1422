//! Any lines as records of the standard log format, for the tutorial's node.
#![no_main]

#[path = "../../examples/election/src/elector.rs"]
mod elector;

use libfuzzer_sys::fuzz_target;
use stepwell_core::logs::LineId;
use stepwell_core::sim::simulate;

fuzz_target!(|text: &str| {
    let election = simulate::<elector::Elector>("election").logs("TRACE");
    let verdict = |records: Vec<&str>| {
        let lines = (1..).map(|line| LineId::new(0, line));
        let validated = election.validate_records(lines.zip(records), None).ok()?;
        Some(validated.verdict)
    };
    let (forwards, backwards) = (text.lines().collect(), text.lines().rev().collect());
    assert_eq!(verdict(forwards), verdict(backwards), "the order of lines changes the verdict");
});
