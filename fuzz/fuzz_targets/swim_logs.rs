//! Any file gets a verdict with an explanation and a run, or an error.
#![no_main]

use libfuzzer_sys::fuzz_target;
use stepwell_core::validate::Validation;

fuzz_target!(|log: &[u8]| {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, log).unwrap();
    let validation = Validation { record: true, ..Validation::of([file.path()]) };
    if let Ok(validated) = stepwell_swim::swim().validate_logs(&validation) {
        let report = validated.report();
        assert!(!report.text().contains('\u{1b}'));
        assert_eq!(report.runs.len(), 1);
    }
});
