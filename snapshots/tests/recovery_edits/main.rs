//! Edits of our own recovery runs, each with the verdict that it must get.

mod notation;
mod run;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use jsonschema::Validator;
use serde_json::Value;
use stepwell::{App, Status};
use stepwell_core::validate::{Validated, Validation};
use stepwell_recovery::{SCHEMA, recovery};
use tempfile::TempDir;

use crate::notation::Edit;
use crate::run::Run;

const RUNS: [&str; 4] = ["quorum", "failover", "multiple-timeout", "minority"];

fn folder(run: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/recovery/simulated").join(run)
}

fn edits(run: &str) -> Vec<Edit> {
    notation::parse(&fs::read_to_string(folder(run).join("edits.txt")).unwrap())
}

fn schema() -> Value {
    serde_json::from_str(SCHEMA).unwrap()
}

fn validate(run: &Run, scratch: &Path) -> Validated {
    run.write(scratch);
    let validation =
        Validation { participants: Some(run.participants), ..Validation::of([scratch]) };
    recovery().validate_logs(&validation).unwrap()
}

/// The row of the table for an edited run, or how its verdict is wrong.
fn judge(run: &Run, edit: &Edit, schema: &Validator, scratch: &Path) -> Result<String, String> {
    let report = validate(run, scratch);
    let verdict = serde_json::json!(report)["verdict"].as_str().unwrap().to_owned();
    let fits_schema = run.lines().filter(|line| line.edited).all(|line| {
        !line.is_garbled() && line.record.as_ref().is_none_or(|record| schema.is_valid(record))
    });
    let (rule, detail, right) = match &report.error {
        None => {
            let counts = (report.actions, report.observations);
            ("", format!("{}, {}", counts.0, counts.1), counts == run.counts())
        }
        Some(error) => {
            let cited = error.locations.first().map(|at| run.line(&at.file, at.line));
            let right = cited.is_some() && edit.rules.contains(&error.rule);
            (&*error.rule, cited.and_then(|line| line.name()).unwrap_or("a line".into()), right)
        }
    };
    let schema = if fits_schema { "fits" } else { "off" };
    let row = format!("{verdict:<10}  {rule:<12}  {schema:<6}  {detail:<8}  {}", edit.operations);
    if right && verdict == edit.verdict && fits_schema == edit.fits_schema {
        return Ok(row);
    }
    Err(format!(
        "{row}\nmust be {} {:?}\n{}",
        edit.verdict,
        edit.rules,
        report.clone().report().text()
    ))
}

#[test]
fn each_edit_gets_its_verdict() {
    let schema = jsonschema::validator_for(&schema()).unwrap();
    let mut table =
        "Detail: the actions and observations of a valid run, or else the first record \
                     cited.\n"
            .to_owned();
    let mut wrong = vec![];
    for name in RUNS {
        let (base, scratch) = (Run::read(&folder(name)), TempDir::new().unwrap());
        let unedited = Edit::new("valid", "unedited".to_owned());
        let mut rows = vec![judge(&base, &unedited, &schema, scratch.path())];
        for edit in edits(name) {
            let mut run = base.clone();
            for operation in edit.operations.split("; ") {
                let before = run.clone();
                run.apply(operation);
                assert!(run != before, "{name}: `{operation}` does nothing in {}", edit.operations);
            }
            rows.push(judge(&run, &edit, &schema, scratch.path()));
        }
        writeln!(table, "\n{name}\nverdict     rule          schema  detail    edit").unwrap();
        for row in rows {
            match row {
                Ok(row) => writeln!(table, "{}", row.trim_end()).unwrap(),
                Err(why) => wrong.push(format!("{name}: {why}")),
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    insta::assert_snapshot!("verdicts", table);
}

#[test]
fn the_runs_match_the_schema() {
    let folders = RUNS.map(|run| folder(run).display().to_string());
    let arguments = ["check-schema"].into_iter().chain(folders.iter().map(|it| &**it));
    let (mut out, mut err) = (vec![], vec![]);
    let status = App::built_in().run(arguments, &mut out, &mut err);
    assert_eq!(status, Status::Passed, "{}", String::from_utf8_lossy(&[out, err].concat()));
}

#[test]
fn the_edits_cover_every_rule_and_every_field() {
    let each_run = RUNS.map(edits);
    for edits in &each_run {
        assert_eq!(BTreeSet::from_iter(edits.iter().map(|it| &it.operations)).len(), edits.len());
    }
    let edits = Vec::from_iter(each_run.into_iter().flatten());
    assert!(edits.len() >= 400, "{}", edits.len());
    let invalid = "record config sequence start commit-order retry replay scenario";
    let incomplete = "config sequence start retry delivery scenario";
    for (verdict, rules) in [("invalid", invalid), ("incomplete", incomplete)] {
        for rule in rules.split(' ') {
            let covered = edits.iter().any(|edit| edit.verdict == verdict && edit.rules == [rule]);
            assert!(covered, "no edit is {verdict} by {rule}");
        }
    }
    // Each field is given a value that is malformed, and one that only the other rules can refuse.
    for field in schema()["properties"].as_object().unwrap().keys() {
        let setting = format!(" {field}=");
        let mut rejected = edits.iter().filter(|edit| edit.operations.contains(&setting));
        assert!(rejected.clone().any(|edit| edit.rules == ["record"]), "{field}");
        assert!(rejected.any(|edit| edit.fits_schema && edit.verdict != "valid"), "{field}");
    }
}
