//! Checks each record by itself, as a JSON Schema does.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::PathBuf;
use std::thread;

use serde::Serialize;
use serde_json::Value;

use crate::Error;
use crate::logs::{Format, LineId, Reader, RecordError, parse};
use crate::text::{abridged, count, printable};
use crate::validate::Verdict;

/// How much text the threads share out at a time.
const ROUND: usize = 4 << 20;
/// Less text than this is not worth a thread.
const SHARE: usize = 64 << 10;

/// One way in which a record breaks a schema.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Violation {
    /// The JSON pointer of the value at fault. It is empty for the record as a whole.
    pub pointer: String,
    /// What is wrong with it.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
struct Located {
    file: String,
    line: u64,
    #[serde(flatten)]
    violation: Violation,
}

/// Every violation of a schema in a set of logs. It serializes as the JSON report.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SchemaReport {
    format: u32,
    protocol: &'static str,
    verdict: Verdict,
    /// How many records were checked.
    pub records: u64,
    violations: Vec<Located>,
    /// What was not read, and hints.
    pub warnings: Vec<String>,
}

impl SchemaReport {
    /// Reads the logs as they are, and asks `violations` about each record that is JSON.
    pub fn check(
        format: Format,
        paths: &[PathBuf],
        violations: impl Fn(&Value) -> Vec<Violation> + Sync,
    ) -> Result<Self, Error> {
        let mut reader = Reader::new(format, paths);
        let (mut records, mut found, mut round) = (0, vec![], Round::default());
        reader.read_all(|entry, place| {
            records += 1;
            match entry.record() {
                Ok(record) => round.push(record, place),
                Err(refusal) => found.push((place, whole(refusal))),
            }
            if round.text.len() >= ROUND {
                found.extend(std::mem::take(&mut round).check(&violations));
            }
        })?;
        found.extend(round.check(&violations));
        found.sort_by_key(|(place, _)| *place);

        let mut warnings = reader.remarks();
        warnings.extend(reader.without_records().map(|log| format!("{log} holds no record")));
        warnings.extend(format.hint.filter(|_| records == 0).map(str::to_owned));
        let locate = |(place, violation): (LineId, Violation)| Located {
            file: reader.name(place.log()),
            line: place.line(),
            violation: Violation { message: abridged(&violation.message).into(), ..violation },
        };
        let verdict = match (records, found.len()) {
            (0, _) => Verdict::Incomplete,
            (_, 0) => Verdict::Valid,
            _ => Verdict::Invalid,
        };
        let violations = found.into_iter().map(locate).collect();
        Ok(Self { format: 1, protocol: format.protocol, verdict, records, violations, warnings })
    }

    /// Whether there were records, and none broke the schema.
    pub fn passed(&self) -> bool {
        self.verdict == Verdict::Valid
    }

    /// The verdict, in a sentence.
    pub fn sentence(&self) -> String {
        let (records, violations) = (count(self.records, "record"), self.violations.len());
        match self.verdict {
            Verdict::Valid => format!("checked {records}, with no violation of the schema"),
            Verdict::Invalid => {
                format!("checked {records}, with {}", count(violations, "violation"))
            }
            Verdict::Incomplete => "the logs hold no record to check".to_owned(),
        }
    }

    /// A line for each violation, and the verdict last.
    pub fn text(&self) -> String {
        let violations = self.violations.iter().map(|Located { file, line, violation }| {
            match violation.pointer.strip_prefix('/') {
                Some(field) => format!("{file}:{line}: `{field}`: {}", violation.message),
                None => format!("{file}:{line}: {}", violation.message),
            }
        });
        let warnings = self.warnings.iter().map(|warning| format!("warning: {warning}"));
        let lines = violations.chain(warnings).chain([self.sentence()]);
        lines.map(|line| format!("{}\n", printable(&line))).collect()
    }
}

fn whole(refusal: RecordError) -> Violation {
    let (RecordError::Malformed(_, message) | RecordError::Limit(message)) = refusal;
    Violation { pointer: String::new(), message }
}

/// Records that wait to be checked on all cores.
#[derive(Default)]
struct Round {
    text: String,
    records: Vec<(LineId, Range<usize>)>,
}

impl Round {
    fn push(&mut self, record: &str, place: LineId) {
        self.records.push((place, self.text.len()..self.text.len() + record.len()));
        self.text.push_str(record);
    }

    fn check(self, check: &(impl Fn(&Value) -> Vec<Violation> + Sync)) -> Vec<(LineId, Violation)> {
        let share = |records: &[(LineId, Range<usize>)]| {
            let violations = records.iter().flat_map(|(place, range)| {
                let value = parse(&self.text[range.clone()]);
                let found =
                    value.map_or_else(|refusal| vec![whole(refusal)], |value| check(&value));
                found.into_iter().map(|violation| (*place, violation))
            });
            violations.collect::<Vec<_>>()
        };
        if self.text.len() < 2 * SHARE {
            return share(&self.records);
        }
        let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let size = self.records.len().div_ceil(cores.min(self.text.len() / SHARE));
        thread::scope(|scope| {
            let spawn = |records| scope.spawn(move || share(records));
            let threads: Vec<_> = self.records.chunks(size).map(spawn).collect();
            let join = |thread: thread::ScopedJoinHandle<'_, _>| thread.join();
            let shares = threads.into_iter().map(join);
            shares
                .flat_map(|found| found.unwrap_or_else(|it| std::panic::resume_unwind(it)))
                .collect()
        })
    }
}
