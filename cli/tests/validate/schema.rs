//! `check-schema`, and the agreement of the schema with the parser.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Map, Value, json};
use stepwell_recovery::{Record, SCHEMA};

use crate::{Folder, sample};

#[test]
fn each_violation_is_listed_with_its_line() {
    let logs = sample("quorum").map(|log| log.replace("\"restart\":true", "\"restart\":false"));
    let folder = Folder::with(logs);
    let answer = folder.run("check-schema --format json --junit report.xml .");
    let places = answer.json()["violations"].as_array().unwrap().clone();
    let places: Vec<_> =
        places.iter().map(|it| (it["line"].as_u64(), it["pointer"].as_str())).collect();
    assert_eq!(places, [(Some(17), Some("/restart")), (Some(13), Some("/restart"))]);
    assert!(answer.status == 1 && folder.path("report.xml").exists());
}

#[test]
fn a_log_long_enough_for_threads_keeps_its_order() {
    let (folder, all) = (Folder::new(), sample("quorum").concat() + "RDP_TRACE {\n");
    folder.write("all.out", all.repeat(30));
    let report = folder.run("check-schema --format json .").json();
    let lines =
        report["violations"].as_array().unwrap().iter().map(|it| it["line"].as_u64().unwrap());
    assert!(lines.eq((1..=30).map(|copy| copy * all.lines().count() as u64)));
}

#[test]
fn logs_with_no_record_do_not_pass_and_a_missing_one_is_an_error() {
    let folder = Folder::with(["starting\n"; 3]);
    let answer = folder.run("check-schema .");
    assert!(answer.status == 1 && answer.out.contains("CCF_RECOVERY_TRACE=1"), "{answer:?}");
    folder.run("check-schema d.out").assert_error("d.out: no such file");
}

#[test]
fn the_schema_can_be_printed() {
    assert!(jsonschema::meta::is_valid(&Folder::new().run("check-schema --print").json()));
}

/// Whether a record that parses breaks one of the rules that only the schema has.
fn is_laxer_than_the_schema(record: &Map<String, Value>) -> bool {
    record.iter().any(|(field, value)| match (field.as_str(), value) {
        ("version" | "pre_version", _) => value == 0,
        ("restart", _) => value == false,
        ("txid", Value::String(txid)) => {
            txid.split('.').any(|it| it.len() > 1 && it.starts_with('0'))
        }
        // The replay leaves these to its `config` rule.
        ("expected_locations", Value::Array(names)) => {
            let repeat = (0..names.len()).any(|at| names[..at].contains(&names[at]));
            repeat || names.is_empty() || names.contains(&json!(""))
        }
        _ => false,
    })
}

/// The record, mended where it breaks one of the two rules that CCF leaves to the replay.
fn mended(record: &Map<String, Value>) -> Map<String, Value> {
    let is = |field: &str, word: &str| record.get(field).is_some_and(|value| value == word);
    let mut mended = record.clone();
    if is("pre", "Gossiping") && is("post", "Voting") {
        mended.entry("chosen").or_insert("a".into());
    }
    let phases = ["Gossiping", "Voting", "Opening", "Open"];
    if is("kind", "iamopen_accepted") && phases.iter().any(|phase| is("pre", phase)) {
        mended["pre"] = "Joining".into();
    }
    mended
}

#[test]
fn two_rules_are_left_to_the_replay() {
    let no_choice: fn(String) -> String = |log| {
        let (before, rest) = log.split_once(r#""chosen":"#).unwrap();
        format!("{before}{}", rest.split_once(',').unwrap().1)
    };
    let wrong_pre = |log: String| log.replace(r#""pre":"Joining""#, r#""pre":"Voting""#);
    for (edit, rule) in [(no_choice, "needs `chosen`"), (wrong_pre, "must be Joining")] {
        let folder = Folder::with(sample("quorum").map(edit));
        assert_eq!(folder.run("check-schema .").status, 0, "{rule}");
        let answer = folder.run("validate-trace --wait-ms 0 .");
        assert!(answer.status == 1 && answer.out.contains(rule), "{answer:?}");
    }
}

#[test]
fn the_schema_and_the_parser_agree_but_for_the_stated_differences() {
    let schema = jsonschema::validator_for(&serde_json::from_str(SCHEMA).unwrap()).unwrap();
    let text = sample("quorum").concat();
    let records = text.lines().filter_map(|line| line.split_once("RDP_TRACE "));
    let records: Vec<Map<_, _>> =
        records.map(|(_, json)| serde_json::from_str(json).unwrap()).collect();
    let fields: Vec<(String, Value)> = records.iter().flat_map(Map::clone).collect();
    let odd = json!([
        null, false, 0, -1, 1.5, u64::MAX, "", "é", "Failover", "1", "1.", "02.1", "2.01", "0.0", "1.2.3",
        "+1.2", "2.21\n", [], [""], ["a", "a"], [1], {}, {"Open": null}
    ]);
    let value = prop_oneof![
        select(odd.as_array().unwrap().clone()),
        select(fields.clone()).prop_map(|(_, value)| value)
    ];
    // A field with a value that it has elsewhere, or with any other, or with none.
    let name = prop_oneof![9 => select(fields.clone()).prop_map(|(name, _)| name), 1 => Just("x".to_owned())];
    let edit = prop_oneof![
        select(fields).prop_map(|(name, value)| (Some(name), Some(value))),
        (prop::option::of(name), prop::option::weighted(0.8, value)),
    ];
    let cases = (select(records), prop::collection::vec((edit, any::<Index>()), 1..3));
    let config = ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let agree = TestRunner::new(config).run(&cases, |(mut record, edits)| {
        for ((name, value), own) in edits {
            let name =
                name.unwrap_or_else(|| record.keys().nth(own.index(record.len())).unwrap().clone());
            match value {
                Some(value) => record.insert(name, value),
                None => record.remove(&name),
            };
        }
        let text = serde_json::to_string(&mended(&record)).unwrap();
        let expected = Record::parse(&text).is_ok() && !is_laxer_than_the_schema(&record);
        prop_assert_eq!(schema.is_valid(&record.into()), expected, "{}", text);
        Ok(())
    });
    agree.unwrap();
}
