//! One self-contained HTML page for any recorded run. The viewer's source is in `page/`.

use std::fmt::Write;

use serde::Serialize;

use crate::run::Run;
use crate::text::printable_lines;

const STYLE: &str = include_str!("../page/src/page.css");

/// What a page shows. It opens from a file, with no server and no network.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Page {
    /// What was checked: the protocol, and the seeds or the logs.
    pub title: String,
    /// Whether it passed.
    pub passed: bool,
    /// The verdict, in a sentence.
    pub verdict: String,
    /// A sweep's report, as plain text. It may be empty.
    pub summary: String,
    /// One run, or for a sweep one for each property that failed.
    pub runs: Vec<Run>,
}

impl From<Run> for Page {
    fn from(run: Run) -> Self {
        Self {
            title: run.title.clone(),
            passed: run.passed,
            verdict: run.verdict.clone(),
            summary: String::new(),
            runs: vec![run],
        }
    }
}

impl Page {
    /// The page's HTML. The verdict and the summary can be read even where scripts are blocked.
    pub fn render(&self) -> String {
        let (class, word) =
            if self.passed { ("pass", "✓ Passed") } else { ("fail", "✕ Failed") };
        let [title, verdict, summary] =
            [&self.title, &self.verdict, &self.summary].map(|text| escape(text));
        let mut html = format!(
            include_str!("../page/src/page.html"),
            class = class,
            word = word,
            title = title,
            verdict = verdict,
            summary = summary,
            style = STYLE,
        );
        for run in &self.runs {
            let _ = writeln!(html, r#"<script type="application/json">{}</script>"#, json(run));
        }
        html
    }
}

/// Text for the inside of an element.
fn escape(text: &str) -> String {
    printable_lines(text).replace('&', "&amp;").replace('<', "&lt;")
}

/// JSON for the inside of a script element, which only a `<` could end.
fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a run is plain data").replace('<', "\\u003c")
}
