//! Any file gets a verdict with an explanation and a run, or an error.
#![no_main]

use libfuzzer_sys::fuzz_target;
use stepwell_core::validate::{Validation, Verdict};
use stepwell_swim::trace::SwimTrace;

fuzz_target!(|log: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let validation = Validation { record: true, ..Validation::of([file.path()]) };
    if let Ok(validated) = validation.run(&mut SwimTrace::default()) {
        assert!(!validated.report.text().contains('\u{1b}'));
        assert_eq!(validated.run.unwrap().passed, validated.report.verdict == Verdict::Valid);
    }
});
