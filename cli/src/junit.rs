//! JUnit XML, for CI systems that show it.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use stepwell_core::sim::{PropertyStatus, Report, Stop, Verdict};
use stepwell_core::text::{printable, printable_lines};

/// What became of one test case.
pub(crate) enum Outcome {
    Passed,
    /// With the reason.
    Skipped(String),
    /// With a sentence, and the whole explanation.
    Failed(String, String),
    /// The job could not be done, for this reason.
    Error(String),
}

/// One suite of named cases. `output` has what a pass alone would not say, such as a warning.
pub(crate) fn render(suite: &str, cases: Vec<(String, Outcome)>, output: &str) -> String {
    let case = |(name, outcome): (String, Outcome)| {
        let failure = TestCaseStatus::non_success;
        let (mut status, message, detail) = match outcome {
            Outcome::Passed => (TestCaseStatus::success(), None, None),
            Outcome::Skipped(why) => (TestCaseStatus::skipped(), Some(why), None),
            Outcome::Failed(why, all) => (failure(NonSuccessKind::Failure), Some(why), Some(all)),
            Outcome::Error(why) => (failure(NonSuccessKind::Error), Some(why), None),
        };
        if let Some(message) = message {
            status.set_message(xml_text(&message));
        }
        if let Some(detail) = detail {
            status.set_description(xml_text(&detail));
        }
        let mut case = TestCase::new(xml_text(&printable(&name)), status);
        case.set_classname(xml_text(suite));
        case
    };
    let mut tests = TestSuite::new(xml_text(suite));
    tests.add_test_cases(cases.into_iter().map(case)).set_system_out(xml_text(output));
    let mut report = quick_junit::Report::new("stepwell");
    report.add_test_suite(tests);
    report.to_string().expect("writing to memory cannot fail")
}

/// XML has no way to write these two, even escaped.
fn xml_text(text: &str) -> String {
    printable_lines(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// A case for each property of a simulation.
pub(crate) fn of_simulation(report: &Report) -> String {
    let mut cases = vec![];
    for (name, coverage) in &report.properties {
        let outcome = match report.failures.iter().find(|failure| failure.property == *name) {
            Some(failure) => Outcome::Failed(failure.message.clone(), report.tell(failure)),
            None if coverage.status == PropertyStatus::Held => Outcome::Passed,
            None => Outcome::Skipped(coverage.excluded.clone().unwrap_or("not exercised".into())),
        };
        cases.push((name.clone(), outcome));
    }
    let interrupted = report.stopped == Some(Stop::Interrupted);
    if report.verdict == Verdict::Unfinished || interrupted || report.limited.is_some() {
        cases.push(("the sweep is whole".to_owned(), Outcome::Error(report.sentence())));
    }
    render(&report.title(), cases, &report.sentence())
}
