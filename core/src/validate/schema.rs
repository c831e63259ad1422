//! Checks each record by itself, against the JSON Schema of its format.

use std::path::PathBuf;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use rayon::prelude::*;
use serde::Serialize;

use crate::Error;
use crate::logs::{Format, LineId, Reader, RecordError, parse};
use crate::report::{Case, Report, Verdict};
use crate::text::{abridged, count, printable};

/// How many records the threads share out at a time.
const BATCH: usize = 16_384;
/// Fewer records than this are not worth a thread.
const SHARE: usize = 256;
const MATCH: &str = "the records match the schema";

/// The JSON report.
#[derive(Serialize)]
struct Checked {
    format: u32,
    protocol: &'static str,
    #[serde(serialize_with = "Verdict::of_logs")]
    verdict: Verdict,
    records: u64,
    violations: Vec<Mismatch>,
    warnings: Vec<String>,
}

/// One way in which a record breaks the schema.
#[derive(Serialize)]
struct Mismatch {
    file: String,
    line: u64,
    /// The JSON pointer of the value at fault. It is empty for the record as a whole.
    pointer: String,
    message: String,
}

/// Reads the logs as they are, and checks each record against the schema of `format`. `hints` are
/// for logs that hold no record.
pub fn check_schema(
    format: Format,
    paths: &[PathBuf],
    hints: Vec<String>,
) -> Result<Report, Error> {
    let unusable = |why: String| Error::Input(format!("{}: {why}", format.protocol));
    let schema = format.schema.ok_or_else(|| unusable("its records have no schema".into()))?;
    let validator = compile(schema).map_err(|why| unusable(format!("bad schema: {why}")))?;

    let mut reader = Reader::new(format, paths);
    let (mut records, mut batch, mut found) = (0, vec![], vec![]);
    let mut check = |batch: &mut Vec<(LineId, Result<String, RecordError>)>| {
        let check =
            |(line, record)| errors(&validator, record).into_iter().map(move |it| (line, it));
        match batch.len() < 2 * SHARE {
            true => found.extend(batch.drain(..).flat_map(check)),
            false => found.par_extend(batch.par_drain(..).with_min_len(SHARE).flat_map_iter(check)),
        }
    };
    reader.read_all(|entry, line| {
        records += 1;
        batch.push((line, entry.record().map(str::to_owned)));
        if batch.len() == BATCH {
            check(&mut batch);
        }
    })?;
    check(&mut batch);
    tiny_sort::stable::sort_by_key(&mut found, |(line, _)| *line);

    let mut warnings = reader.remarks();
    warnings.extend(reader.without_records().map(|log| format!("{log} holds no record")));
    if records == 0 {
        warnings.extend(format.hint.map(str::to_owned).into_iter().chain(hints));
    }
    let locate = |(line, (pointer, message)): (LineId, (String, String))| {
        let message = abridged(&message).into();
        Mismatch { file: reader.name(line.log()), line: line.line(), pointer, message }
    };
    let verdict = match (records, found.len()) {
        (0, _) => Verdict::Incomplete,
        (_, 0) => Verdict::Pass,
        _ => Verdict::Fail,
    };
    let violations = found.into_iter().map(locate).collect();
    Ok(Checked { format: 1, protocol: format.protocol, verdict, records, violations, warnings }
        .report())
}

fn compile(schema: &str) -> Result<Validator, String> {
    let schema = serde_json::from_str(schema).map_err(|error| error.to_string())?;
    jsonschema::validator_for(&schema).map_err(|error| error.to_string())
}

/// The pointer and the message of each error.
fn errors(validator: &Validator, record: Result<String, RecordError>) -> Vec<(String, String)> {
    match record.and_then(|text| parse(&text)) {
        Err(why) => vec![(String::new(), why.to_string())],
        Ok(value) if validator.is_valid(&value) => vec![],
        Ok(value) => {
            let mut found = Vec::from_iter(validator.iter_errors(&value).map(in_plain_words));
            // Two parts of a schema may each refuse one value.
            found.dedup_by(|next, one| !one.0.is_empty() && next.0 == one.0);
            found
        }
    }
}

fn in_plain_words(error: ValidationError<'_>) -> (String, String) {
    let message = match error.kind() {
        ValidationErrorKind::PropertyNames { error } => {
            format!("this kind of record has no field {}", error.instance())
        }
        ValidationErrorKind::FalseSchema => "this record must not have it".to_owned(),
        ValidationErrorKind::Enum { options } => {
            format!("{} is not one of {options}", error.instance())
        }
        _ => error.to_string(),
    };
    (error.instance_path().to_string(), message)
}

impl Checked {
    fn report(self) -> Report {
        let (records, violations) = (count(self.records, "record"), self.violations.len());
        let headline = match self.verdict {
            Verdict::Pass => format!("checked {records}, with no violation of the schema"),
            Verdict::Fail => format!("checked {records}, with {}", count(violations, "violation")),
            _ => "the logs hold no record to check".to_owned(),
        };
        let line = |Mismatch { file, line, pointer, message }: &Mismatch| {
            let field = pointer.strip_prefix('/').map(|field| format!("`{field}`: "));
            format!(
                "{}\n",
                printable(&format!("{file}:{line}: {}{message}", field.unwrap_or_default()))
            )
        };
        let case = match self.verdict {
            Verdict::Pass => Case::Passed(MATCH.to_owned()),
            _ => {
                Case::failed(MATCH, &headline, &String::from_iter(self.violations.iter().map(line)))
            }
        };
        Report {
            suite: format!("check-schema.{}", self.protocol),
            title: self.protocol.to_owned(),
            verdict: self.verdict,
            cases: vec![case],
            warnings: self.warnings.clone(),
            closing: Some(headline.clone()),
            headline,
            ..Report::new(&self)
        }
    }
}
