//! Any text as a scenario, a repro and a report.
#![no_main]

use libfuzzer_sys::fuzz_target;
use stepwell_core::sim::{Document, Replay, Report, Scenario, Simulator, simulate};
use stepwell_core::{Context, Node, NodeId, Time};
use stepwell_swim::{Membership, SimulatedSwim};

/// Says one thing and falls silent, so that a run is quick whatever the file asks for.
struct Terse;

impl Node for Terse {
    type Settings = ();
    type Message = ();
    type Timer = ();
    type Event = ();

    fn start((): &(), cx: &mut Context<Self>) -> Self {
        cx.after(Time::millis(300), ());
        Self
    }

    fn receive(&mut self, _: NodeId, (): &(), _: &mut Context<Self>) {}

    fn timer(&mut self, (): &(), cx: &mut Context<Self>) {
        cx.send(0, ());
    }
}

fuzz_target!(|text: &str| {
    let document = Document::new("fuzzed", text);
    if let Ok(scenario) = Scenario::new(&Membership::<SimulatedSwim>::new(), document.clone(), None)
    {
        (0..4).for_each(|seed| assert!(scenario.plan(seed).nodes > 0));
    }
    // It has the name of the tutorial's protocol, whose repro is then a valid input.
    let terse = simulate::<Terse>("election").round(Time::secs(600));
    if let Ok(replayed) = terse.replay(&document, &Replay::default()) {
        assert_eq!(replayed.report.failures, [], "the engine fails a harmless node");
    }
    if let Ok(report) = Report::merge([Ok(document)]) {
        assert!(!report.text(&|_| None).contains(|c: char| c.is_control() && c != '\n'));
    }
});
