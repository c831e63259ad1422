//! Writing and validating `SWIM_TRACE` records.

mod emitted;
mod lives;
mod rules;

use stepwell_core::Error;
use stepwell_core::trace::Finality;
use stepwell_core::validate::{Validated, Validation};
use stepwell_swim::trace::FORMAT;

/// Validates the texts of some logs.
fn validate<'a>(
    logs: impl IntoIterator<Item = &'a str>,
    participants: Option<usize>,
) -> Result<Validated, Error> {
    let folder = tempfile::tempdir().unwrap();
    let write = |(number, text): (usize, &str)| {
        let path = folder.path().join(number.to_string());
        std::fs::write(&path, text).unwrap();
        path
    };
    let job = Validation::of(logs.into_iter().enumerate().map(write));
    stepwell_swim::swim().validate_logs(&Validation { participants, ..job })
}

fn replay<'a>(logs: impl IntoIterator<Item = &'a str>, participants: Option<usize>) -> Validated {
    validate(logs, participants).unwrap()
}

/// A verdict in a few words: `valid`, or its finality, its rule and the first `log:line` cited.
fn verdict(validated: &Validated) -> String {
    let Some(problem) = &validated.problem else { return "valid".to_owned() };
    let finality = if problem.finality == Finality::Incomplete { "incomplete" } else { "invalid" };
    let cited = problem.citations.first().map(|cited| format!(" {:?}", cited.line));
    format!("{finality} {}{}", problem.violation.rule, cited.unwrap_or_default())
}

/// A log from a script of records, parted by `;`. Each is its kind, then its member and its
/// incarnation if it has them, then `field=JSON` or `@SECONDS`. Each start begins a life.
fn log(node: &str, script: &str) -> String {
    let (mut life, mut sequence, mut time) = (0, 0, 0);
    let record = |words: &str| {
        let mut words = words.split_whitespace();
        let mut record = serde_json::json!({"node": node, "kind": words.next()});
        if record["kind"] == "start" {
            (life, sequence, time) = (life + 1, 0, 0);
            record["format"] = 1.into();
            record["incarnation"] = 0.into();
            record["min_suspicion_us"] = 4_000_000.into();
        }
        (record["life"], record["sequence"]) = (life.into(), sequence.into());
        for word in words {
            match (word.split_once('='), word.strip_prefix('@'), word.parse::<u32>()) {
                (Some((field, value)), ..) => record[field] = value.parse().unwrap_or(value.into()),
                (_, Some(seconds), _) => time = seconds.parse::<u64>().unwrap() * 1_000_000,
                (.., Ok(incarnation)) => record["incarnation"] = incarnation.into(),
                _ => record["member"] = word.into(),
            }
        }
        record["time_us"] = time.into();
        sequence += 1;
        format!("{}{record}\n", FORMAT.marker)
    };
    script.split(';').map(record).collect()
}

/// The verdict on the scripts of nodes a, b and c, whose logs are 0, 1 and 2.
fn run(scripts: &[&str]) -> String {
    let logs = Vec::from_iter(["a", "b", "c"].iter().zip(scripts).map(|(node, it)| log(node, it)));
    verdict(&replay(logs.iter().map(String::as_str), None))
}
