//! Any bytes as a log, through the reader and everything behind it.
#![no_main]

use std::collections::BTreeMap;
use std::io::Write;
use std::ops::ControlFlow;
use std::time::Duration;

use libfuzzer_sys::fuzz_target;
use stepwell_core::logs::{Entry, LineId, Reader};
use stepwell_core::validate::Validation;
use stepwell_recovery::{FORMAT, recovery};

fn poll(reader: &mut Reader, entries: &mut Vec<(LineId, String)>) -> bool {
    let keep = |entry: Entry<'_>, line_id| {
        entries.push((line_id, format!("{entry:?}")));
        ControlFlow::Continue(())
    };
    reader.poll(Duration::ZERO, 0, keep).is_ok()
}

fuzz_target!(|bytes: &[u8]| {
    let mut log = tempfile::NamedTempFile::new().unwrap();
    let paths = [log.path().to_owned()];
    let (mut follower, mut followed, mut whole) = (Reader::new(FORMAT, &paths), vec![], vec![]);
    let (head, tail) = bytes.split_at(bytes.len() * 2 / 3);
    for piece in [head, tail] {
        log.write_all(piece).unwrap();
        if !poll(&mut follower, &mut followed) {
            return;
        }
    }
    // An archive is known by its first read, which may have been too short for the follower.
    if !poll(&mut Reader::new(FORMAT, &paths), &mut whole) {
        return;
    }
    // The line that was cut in two may have held entries before its second half changed it.
    assert!(whole.iter().all(|entry| followed.contains(entry)), "{whole:?} {followed:?}");
    let mut surplus = BTreeMap::<_, i64>::new();
    followed.iter().for_each(|(line_id, _)| *surplus.entry(line_id.line()).or_default() += 1);
    whole.iter().for_each(|(line_id, _)| *surplus.entry(line_id.line()).or_default() -= 1);
    assert!(surplus.values().filter(|&&more| more != 0).count() <= 1, "{whole:?} {followed:?}");

    let validation = Validation { record: true, ..Validation::of(paths) };
    if let Ok(validated) = recovery().validate_logs(&validation) {
        assert!(!validated.report().text().contains(|c: char| c.is_control() && c != '\n'));
    }
});
