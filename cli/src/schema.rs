//! `check-schema`.

use std::path::PathBuf;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use stepwell_core::validate::{SchemaReport, Violation};
use stepwell_core::{Error, files};

use crate::App;
use crate::console::{Console, Status};
use crate::junit::{self, Outcome};
use crate::reporting::{Format, vacate};

const EXAMPLES: &str = "Examples:
  stepwell check-schema workspace/*/out
  stepwell check-schema --print > record.schema.json";

#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    /// A log, which may be gzipped; a directory of them; or - for standard input
    #[arg(value_name = "PATH", required_unless_present = "print")]
    paths: Vec<PathBuf>,
    /// The protocol; by default the first listed below
    #[arg(long, value_name = "NAME")]
    protocol: Option<String>,
    /// Print the JSON Schema of a record
    #[arg(long, visible_alias = "print-schema", conflicts_with_all = ["paths", "junit"])]
    print: bool,
    /// What to print on standard output
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Also write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Arguments {
    pub(crate) fn run(self, app: &App, console: &mut Console<'_>) -> Result<Status, Error> {
        self.junit.as_deref().map_or(Ok(()), vacate)?;
        let format = app.find_validator(self.protocol.as_deref())?.format();
        let unusable = |why: &str| Error::Input(format!("{}: {why}", format.protocol));
        let schema = format.schema.ok_or_else(|| unusable("its records have no schema"))?;
        if self.print {
            return console.print(schema).map(|()| Status::Passed);
        }
        let validator = compile(schema).map_err(|why| unusable(&format!("bad schema: {why}")))?;
        let mut report = SchemaReport::check(format, &self.paths, |record| {
            if validator.is_valid(record) {
                return vec![];
            }
            // Two parts of a schema may each refuse one value.
            let mut found = Vec::from_iter(validator.iter_errors(record).map(violation));
            found.dedup_by(|next, one| !one.pointer.is_empty() && next.pointer == one.pointer);
            found
        })?;
        if report.records == 0 {
            report.warnings.extend(app.other_protocols(format.protocol));
        }
        console.print(&self.format.render(&report, || report.text()))?;
        if let Some(path) = &self.junit {
            let text = report.text();
            let outcome = match report.passed() {
                true => Outcome::Passed,
                false => Outcome::Failed(report.sentence(), text.clone()),
            };
            let cases = vec![("the records match the schema".to_owned(), outcome)];
            files::write(path, junit::render(format.protocol, cases, &text).as_bytes())?;
        }
        Ok(if report.passed() { Status::Passed } else { Status::Failed })
    }
}

/// Puts in plain words the errors that the library words in terms of the schema.
fn violation(error: ValidationError<'_>) -> Violation {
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
    Violation { pointer: error.instance_path().to_string(), message }
}

fn compile(schema: &str) -> Result<Validator, String> {
    let schema = serde_json::from_str(schema).map_err(|error| error.to_string())?;
    jsonschema::validator_for(&schema).map_err(|error| error.to_string())
}
