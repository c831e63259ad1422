//! One self-contained HTML page for any recorded run. The viewer's source is in `page/`.

use super::{Report, Verdict};
use crate::text::printable_lines;

const STYLE: &str = concat!(
    include_str!("../../page/src/colours.css"),
    include_str!("../../page/src/page.css"),
    include_str!("../../page/src/overview.css"),
    include_str!("../../page/src/controls.css"),
    include_str!("../../page/src/diagram.css"),
    include_str!("../../page/src/lanes.css"),
    include_str!("../../page/src/panel.css"),
    include_str!("../../page/src/operations.css"),
    include_str!("../../page/src/narrow.css"),
);

/// The viewer's modules, each after those that it imports.
const MODULES: &[&str] = &[
    include_str!("../../page/src/dom.js"),
    include_str!("../../page/src/history.js"),
    include_str!("../../page/src/faults.js"),
    include_str!("../../page/src/operations.js"),
    include_str!("../../page/src/trace.js"),
    include_str!("../../page/src/causes.js"),
    include_str!("../../page/src/words.js"),
    include_str!("../../page/src/view.js"),
    include_str!("../../page/src/rows.js"),
    include_str!("../../page/src/lanes.js"),
    include_str!("../../page/src/arrows.js"),
    include_str!("../../page/src/labels.js"),
    include_str!("../../page/src/diagram.js"),
    include_str!("../../page/src/overview.js"),
    include_str!("../../page/src/states.js"),
    include_str!("../../page/src/records.js"),
    include_str!("../../page/src/panel.js"),
    include_str!("../../page/src/keys.js"),
    include_str!("../../page/src/controls.js"),
    include_str!("../../page/src/viewer.js"),
    include_str!("../../page/src/notices.js"),
    include_str!("../../page/src/tabs.js"),
    include_str!("../../page/src/main.js"),
];

impl Report {
    /// As a page, which opens from a file with no server and no network. The verdict and the text
    /// can be read even where scripts are blocked.
    pub fn page(&self) -> String {
        let (class, word) = match self.verdict {
            Verdict::Pass => ("pass", "✓ Passed"),
            Verdict::Unfinished => ("fail", "? Unfinished"),
            Verdict::Fail | Verdict::Incomplete => ("fail", "✕ Failed"),
        };
        let (verdict, remarks) = self.headline.split_once('\n').unwrap_or((&self.headline, ""));
        let warnings = String::from_iter(self.warnings.iter().map(|it| format!("Warning: {it}\n")));
        let [title, verdict, warnings, remarks, summary] =
            [&self.title, verdict, &warnings, remarks, &self.text()].map(escape);
        let mut html = format!(
            include_str!("../../page/src/page.html"),
            class = class,
            word = word,
            title = title,
            verdict = verdict,
            warnings = warnings,
            remarks = remarks,
            summary = summary,
            style = STYLE,
        );
        for run in &self.runs {
            html += "<script type=\"application/json\">";
            // Only a `<` can end a script element, and JSON has one only inside a string.
            html +=
                &serde_json::to_string(run).expect("a run is plain data").replace('<', "\\u003c");
            html += "</script>\n";
        }
        html += "<script type=\"module\">\n";
        // Joined into one module, they need no imports, and so no bundler.
        let lines = MODULES.iter().flat_map(|module| module.lines());
        html.extend(
            lines.filter(|line| !line.starts_with("import ")).flat_map(|line| [line, "\n"]),
        );
        html + "</script>\n"
    }
}

/// Text for the inside of an element.
fn escape(text: &str) -> String {
    printable_lines(text).replace('&', "&amp;").replace('<', "&lt;")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::{RecordedStep, Run, StateChange};

    fn page(text: &str) -> String {
        let text = || text.to_owned();
        let run = Run {
            title: text(),
            verdict: text(),
            nodes: vec![text()],
            initial: vec![StateChange { phase: Some(text()), ..StateChange::default() }],
            steps: vec![RecordedStep { text: text(), events: vec![text()], ..Default::default() }],
            ..Run::default()
        };
        let (title, headline, summary) = (text(), text(), vec![text()]);
        let (warnings, runs) = (vec![text()], vec![run]);
        Report { title, headline, summary, warnings, runs, ..Report::default() }.page()
    }

    #[test]
    fn text_adds_no_markup() {
        let tags = |html: String| html.matches('<').count();
        assert_eq!(tags(page("</script></title><!-- <b a='\"'>")), tags(page("plain")));
    }

    #[test]
    fn the_verdict_needs_no_script() {
        assert!(page("a < b & c").contains("a &lt; b &amp; c</h1>"));
    }

    #[test]
    fn every_imported_module_is_embedded() {
        let imports = MODULES.iter().flat_map(|module| module.lines());
        let html = page("");
        for line in imports.filter_map(|line| line.strip_prefix("import { ")) {
            let (names, _) = line.split_once(" }").expect("an import fits on one line");
            for name in names.split(", ") {
                let mut forms = ["const", "function", "class"].iter();
                assert!(
                    forms.any(|form| html.contains(&format!("export {form} {name}"))),
                    "{name}"
                );
            }
        }
    }
}
