//! Edits of a valid run that leave its records well formed, so that they reach every rule.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use serde_json::{Map, Value, json};
use stepwell_core::logs::LineId;
use stepwell_core::validate::Validation;
use stepwell_recovery::recovery;

type Record = Map<String, Value>;

const LOGS: [&str; 3] = [
    include_str!("../../fixtures/recovery/quorum/a.out"),
    include_str!("../../fixtures/recovery/quorum/b.out"),
    include_str!("../../fixtures/recovery/quorum/c.out"),
];

static RUN: LazyLock<Vec<Record>> = LazyLock::new(|| {
    let records =
        LOGS.iter().flat_map(|log| log.lines()).filter_map(|it| it.split_once("RDP_TRACE "));
    records.map(|(_, json)| serde_json::from_str(json).unwrap()).collect()
});

/// Each edit is an operation, a record, and two choices.
fn edit(records: &mut Vec<Record>, [operation, at, field, choice]: [usize; 4]) {
    let (at, other) = (at % records.len(), &RUN[choice % RUN.len()]);
    let name = records[at].keys().nth(field % records[at].len()).unwrap().clone();
    let value = match (operation % 8, &records[at][&name]) {
        (0, _) if records.len() > 1 => return drop(records.remove(at)),
        (1, _) => return records.push(other.clone()),
        (2, _) => return records.truncate(at + 1),
        // Another record in its place, so that the sequences stay whole.
        (3, _) => {
            let kept = ["node", "sequence"].map(|key| (key.to_owned(), records[at][key].clone()));
            records[at] = other.clone().into_iter().chain(kept).collect();
            return;
        }
        (4, Value::Number(_)) => json!(if choice == 255 { u64::MAX } else { choice as u64 % 40 }),
        (4, Value::Array(_)) => json!(["c", "a", "x", "b", "a"][choice % 4..][..choice / 4 % 3]),
        (4, _) if ["node", "source", "target", "chosen"].contains(&&*name) => json!("x"),
        _ => other.get(&name).unwrap_or(&records[at][&name]).clone(),
    };
    records[at].insert(name, value);
}

fuzz_target!(|input: (Option<u8>, Vec<[u8; 4]>)| {
    let (participants, mut records) = (input.0.map(|n| usize::from(n % 5)), RUN.clone());
    input.1.iter().take(24).for_each(|bytes| edit(&mut records, bytes.map(usize::from)));
    let texts: Vec<String> = records.iter().map(|it| serde_json::to_string(it).unwrap()).collect();

    let log = tempfile::NamedTempFile::new().unwrap();
    fs::write(&log, texts.iter().map(|it| format!("RDP_TRACE {it}\n")).collect::<String>())
        .unwrap();
    let validation = Validation { participants, record: true, ..Validation::of([log.path()]) };
    let validated = recovery().validate_logs(&validation).unwrap();
    let text = validated.clone().report().text();
    assert!(validated.error.iter().all(|error| !error.locations.is_empty()), "{text}");

    let reversed = (1..).map(|line| LineId::new(0, line)).zip(texts.iter().rev().map(|it| &**it));
    if let Ok(replayed) = recovery().validate_records(reversed, participants) {
        let rule = replayed.problem.map(|problem| problem.violation.rule);
        assert_eq!(rule, validated.error.map(|error| error.rule), "{text}");
        assert!(rule.is_some() || replayed.actions == validated.actions);
    }
});
