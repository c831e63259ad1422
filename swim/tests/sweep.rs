//! The default sweep of the correct node. Mutation testing runs this test alone.

use std::num::NonZeroUsize;

use stepwell_core::sim::{Seeds, Simulator, Sweep, Verdict};
use stepwell_swim::Membership;

#[test]
fn the_node_passes() {
    let seeds = std::env::var("SWIM_SEEDS").map_or(200, |seeds| seeds.parse().unwrap());
    let sweep = Sweep {
        fail_fast: true,
        shrink: false,
        jobs: Some(NonZeroUsize::MIN),
        ..Sweep::new(Seeds::new(0, seeds).unwrap())
    };
    let report = <Membership>::new().sweep(&sweep).unwrap().report;
    assert_eq!(report.verdict, Verdict::Pass, "{}", report.text(&|_| None));
}
