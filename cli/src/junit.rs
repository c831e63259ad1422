//! A report as JUnit XML, for CI systems that show it.

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use stepwell_core::report::{Case, Report};
use stepwell_core::text::{printable, printable_lines};

/// One suite, whose names stay the same from job to job, so that a server can follow each case.
pub(crate) fn render(report: &Report) -> String {
    let case = |case: &Case| {
        let failure = TestCaseStatus::non_success;
        let (name, mut status, message) = match case {
            Case::Passed(name) => (name, TestCaseStatus::success(), None),
            Case::Skipped(name, why) => (name, TestCaseStatus::skipped(), Some(why)),
            Case::Unfinished(name, why) => (name, failure(NonSuccessKind::Error), Some(why)),
            Case::Failed { name, message, .. } => {
                (name, failure(NonSuccessKind::Failure), Some(message))
            }
        };
        if let Some(message) = message {
            status.set_message(xml_text(message));
        }
        if let Case::Failed { explanation, .. } = case {
            status.set_description(xml_text(explanation));
        }
        let mut test = TestCase::new(xml_text(&printable(name)), status);
        test.set_classname(xml_text(&report.suite));
        // Some servers show no message of a skipped case.
        if let Case::Skipped(_, why) = case {
            test.set_system_out(xml_text(why));
        }
        test
    };
    // Not all servers show a suite's output, where a warning would then go unseen.
    let warned = Case::Skipped("there is no warning".to_owned(), report.warnings.join("\n"));
    let warned = (!report.warnings.is_empty()).then_some(&warned);
    let mut suite = TestSuite::new(xml_text(&report.suite));
    suite.add_test_cases(report.cases.iter().chain(warned).map(case));
    suite.set_system_out(xml_text(&report.text()));
    let mut all = quick_junit::Report::new("stepwell");
    all.add_test_suite(suite);
    all.to_string().expect("writing to memory cannot fail")
}

/// XML has no way to write these two, even escaped.
fn xml_text(text: &str) -> String {
    printable_lines(text).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
