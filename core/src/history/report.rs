//! What `check-history` says of a history.

use std::io;
use std::path::Path;

use serde::Serialize;

use super::{Decision, History, KeyValue, read, read_from};
use crate::Error;
use crate::report::{self, Case, Report};
use crate::text::{abridged, count};

const FORMAT: u32 = 1;
const PROPERTY: &str = "linearizability";

#[derive(Serialize)]
struct Json<'a> {
    format: u32,
    verdict: report::Verdict,
    file: &'a str,
    operations: usize,
    unanswered: usize,
    failures: Vec<Failure>,
    unfinished: Option<&'a str>,
}

#[derive(Serialize)]
struct Failure {
    property: &'static str,
    rule: &'static str,
    count: u32,
    /// The history is its own repro.
    repro: (),
    minimal: bool,
    operations: Vec<Listed>,
    sources: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    invoked: u64,
    completed: Option<u64>,
    text: String,
}

/// Checks the history in a file, or on standard input if `path` is `-`. Without `max_steps`, the
/// budget is that of [`History::check`].
pub fn check_file(path: &Path, max_steps: Option<u64>) -> Result<Report, Error> {
    let (history, name) = match path.to_string_lossy() {
        name if name == "-" => {
            let name = "standard input";
            (read_from(io::stdin().lock(), name.as_ref())?, name.into())
        }
        name => (read(path)?, name),
    };
    let verdict = max_steps.map_or_else(|| history.check(), |steps| history.check_within(steps));
    Ok(history.report(&verdict, &name))
}

impl History<KeyValue> {
    /// Reports a verdict on this history, which was read from the file `name`.
    pub fn report(&self, verdict: &Decision, name: &str) -> Report {
        let total = self.operations.len();
        let failed = self.operations.iter().filter(|it| it.failed).count();
        let answered = self.operations.iter().filter(|it| it.response.is_some()).count();
        let unanswered = total - answered - failed;
        let (mut failures, runs) = (Vec::new(), vec![self.drawing(verdict)]);
        let unfinished = |why: String| {
            (report::Verdict::Unfinished, why.clone(), Case::Unfinished(PROPERTY.into(), why))
        };
        let (verdict, headline, case) = match verdict {
            Decision::Linearizable if answered == 0 => {
                unfinished("no operation ended in `ok`, so any store would pass".to_owned())
            }
            Decision::Linearizable => {
                let headline = "the history is linearizable".to_owned();
                (report::Verdict::Pass, headline, Case::Passed(PROPERTY.into()))
            }
            Decision::NotLinearizable(conflict) => {
                failures.push(Failure {
                    property: PROPERTY,
                    rule: PROPERTY,
                    count: 1,
                    repro: (),
                    minimal: conflict.minimal,
                    operations: self.listed(&conflict.operations),
                    sources: self.listed(&conflict.sources),
                });
                let headline = "the history is not linearizable".to_owned();
                let case = Case::failed(PROPERTY, &headline, &self.explain(conflict, "line"));
                (report::Verdict::Fail, headline, case)
            }
            Decision::Unfinished { budget, operation } => {
                let key = self.operations[*operation].request.key().to_string();
                unfinished(format!(
                    "key {} is too hard to decide in {}, and this is not a pass; record fewer \
                     operations at once on a key, or fewer without an answer",
                    abridged(&key),
                    count(budget, "step"),
                ))
            }
        };
        let json = Report::new(&Json {
            format: FORMAT,
            verdict,
            file: name,
            operations: total,
            unanswered,
            failures,
            unfinished: (verdict == report::Verdict::Unfinished).then_some(&headline),
        });
        let counts = format!("{answered} ok, {failed} failed, {unanswered} without an answer");
        Report {
            suite: "check-history".into(),
            title: name.into(),
            verdict,
            opening: vec![format!("{name}: {} ({counts})", count(total, "operation"))],
            cases: vec![case],
            closing: Some(format!("{verdict}: {headline}")),
            headline,
            runs,
            ..json
        }
    }

    fn listed(&self, indices: &[usize]) -> Vec<Listed> {
        let operations = indices.iter().map(|&index| &self.operations[index]);
        let listed = operations.map(|operation| Listed {
            invoked: operation.invoked,
            completed: operation.completed,
            text: self.describe(operation),
        });
        listed.collect()
    }
}
