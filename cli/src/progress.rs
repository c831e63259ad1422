//! A sweep's progress bar, which is drawn only on a terminal.

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use stepwell_core::sim::Seeds;

pub(crate) fn bar(seeds: Seeds, wanted: bool) -> ProgressBar {
    if !wanted || seeds.count() == 1 {
        return ProgressBar::hidden();
    }
    let template = if seeds.is_endless() {
        "{human_pos} seeds, {per_sec:0}, {elapsed} so far"
    } else {
        "{wide_bar} {human_pos}/{human_len} seeds, {per_sec:0}, {eta} left"
    };
    let style = ProgressStyle::with_template(template).expect("the templates are well formed");
    ProgressBar::new(seeds.count()).with_style(style).with_finish(ProgressFinish::AndClear)
}

/// A search's count of states, whose message is its depth.
pub(crate) fn states(wanted: bool) -> ProgressBar {
    if !wanted {
        return ProgressBar::hidden();
    }
    let template = "{human_pos} states, depth {msg}, {per_sec:0}, {elapsed} so far";
    let style = ProgressStyle::with_template(template).expect("the template is well formed");
    ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear)
}
