//! Any text as a scenario, a repro and a report.
#![no_main]

use libfuzzer_sys::fuzz_target;
use stepwell_core::sim::{BadSetting, Document, Reproduce, Seeds, Summary, Sweep, simulate};
use stepwell_core::{Context, Node, NodeId, Time};

/// Says one thing and falls silent, so that a run is quick whatever the file asks for.
#[derive(Clone, PartialEq, Eq, Hash)]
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
    // It has the name of the tutorial's protocol, whose repro is then a valid input.
    let terse = simulate::<Terse>("election").round(Time::secs(600));
    let sweep = Sweep { scenario: document.clone(), ..Sweep::new(Seeds::one(0).unwrap()) };
    if let Ok(swept) = terse.sweep(&sweep) {
        assert_eq!(swept.failures, [], "the engine fails a harmless node");
    }
    if let Ok(replayed) = terse.reproduce(&document, &Reproduce::default()) {
        assert_eq!(replayed.failures, [], "the engine fails a harmless node");
    }
    let small = terse.explorable().validate_settings(|(), nodes| match nodes {
        ..=3 => Ok(()),
        _ => Err(BadSetting { key: "nodes", message: "a search of more is slow".into() }),
    });
    if let Ok(explored) = small.reproduce_path(&document, &Reproduce::default()) {
        assert!(explored.failures.is_empty(), "the search fails a harmless node");
    }
    if let Ok(report) = Summary::merge([Ok(document)]) {
        assert!(!report.to_string().contains(|c: char| c.is_control() && c != '\n'));
    }
});
