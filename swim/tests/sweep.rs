//! The default sweep of the correct node. Mutation testing runs this test alone.

use std::num::NonZeroUsize;

use stepwell_core::report::Verdict;
use stepwell_core::sim::{Seeds, Sweep};
use stepwell_swim::swim;

#[test]
fn the_node_passes() {
    let seeds = std::env::var("SWIM_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    let sweep = Sweep {
        fail_fast: true,
        shrink: false,
        jobs: Some(NonZeroUsize::MIN),
        ..Sweep::new(Seeds::new(0, seeds).unwrap())
    };
    let report = swim().sweep(&sweep).unwrap().summary;
    assert_eq!(report.verdict, Verdict::Pass, "{report}");
}
