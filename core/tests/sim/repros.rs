//! From a failure to a small file, and back.

use std::fs;
use std::path::Path;

use stepwell_core::report::Verdict;
use stepwell_core::sim::*;
use stepwell_core::{Context, Error, Node, NodeId, Rng, Time};

use crate::toy::{bank, buggy, is_recorded_run, scenario, seeds};

fn save(sweep: Sweep, folder: &Path) -> String {
    let summary = bank().sweep(&Sweep { out: Some(folder.into()), ..sweep }).unwrap();
    summary.failures[0].repro.clone().unwrap()
}

fn text(sweep: Sweep) -> String {
    fs::read_to_string(save(sweep, tempfile::tempdir().unwrap().path())).unwrap()
}

fn replay(text: &str, without_bug: bool) -> Result<Summary, Error> {
    bank().reproduce(
        &Document::new("repro.toml", text),
        &Reproduce { without_bug, ..Reproduce::default() },
    )
}

#[test]
fn a_loss_rate_in_a_large_cluster_shrinks_to_one_lost_packet_between_two_nodes() {
    let noisy = "nodes = 40
        faults = [{ kind = 'loss', rate = '10%' }, { kind = 'crash', nodes = [7], at = '2s' }]";
    let text = text(Sweep { scenario: scenario(noisy), ..buggy(1) });
    let repro: toml::Table = text.parse().unwrap();
    assert_eq!(repro["nodes"].as_integer(), Some(2));
    assert_eq!(repro["settings"]["retry"].as_str(), Some("1s"), "{text}");
    let [fault] = repro["faults"].as_array().unwrap().as_slice() else { panic!("{text}") };
    assert_eq!(
        (fault["kind"].as_str(), fault["packet"]["from"].as_integer()),
        (Some("loss"), Some(1))
    );
}

#[test]
fn a_repro_fails_the_same_way_and_passes_after_the_fix() {
    for (start, shrink) in [(0, true), (100, true), (200, false), (u64::MAX - 100, false)] {
        let seeds = Seeds::new(start, start + 50).unwrap();
        let text = text(Sweep { seeds, shrink, ..buggy(1) });
        let (before, after) = (replay(&text, false).unwrap(), replay(&text, true).unwrap());
        assert_eq!(before.failures[0].property, "paid-once");
        assert!(is_recorded_run(&before));
        assert_eq!(after.verdict, Verdict::Pass);
        assert!(after.to_string().contains("This run differs from the recorded one"));
    }
}

#[test]
fn a_repro_whose_run_has_shifted_still_fails_and_only_with_its_bug() {
    let text = text(Sweep {
        scenario: scenario("faults = [{ kind = 'loss', rate = '10%' }]"),
        ..buggy(9)
    });
    // No run has so many packets on one link before its faults end.
    let line = text.lines().find(|line| line.starts_with("nth")).expect(&text);
    let duration = text.lines().find(|line| line.starts_with("duration")).unwrap();
    let shifted = text.replace(line, "nth = 12").replace(duration, "duration = '2s'");
    let (with, without) = (replay(&shifted, false).unwrap(), replay(&shifted, true).unwrap());
    assert_eq!((&*with.failures[0].rule, without.verdict), ("paid-once", Verdict::Pass));
    assert_eq!(serde_json::json!(with)["replay"]["shifted"], true);
    assert!(without.to_string().contains("in 1000 runs with nearby timings and seeds: none"));
}

#[test]
fn a_repro_leaves_out_what_its_scenario_did() {
    let protocol = bank().always("first", |_| Err("at once".into()));
    let text = "exclude = ['first']";
    let folder = tempfile::tempdir().unwrap();
    let sweep = Sweep { scenario: scenario(text), out: Some(folder.path().into()), ..buggy(30) };
    let path = protocol.sweep(&sweep).unwrap().failures[0].repro.clone().unwrap();
    let fixed = Reproduce { without_bug: true, ..Reproduce::default() };
    let replayed = protocol.reproduce(&Document::read(Path::new(&path)).unwrap(), &fixed);
    assert_eq!(replayed.unwrap().verdict, Verdict::Pass);
}

#[test]
fn shrinking_adds_no_steps_unless_it_removes_nodes_or_faults() {
    // With the default retry, it would take more steps to get as far in time.
    let text = "nodes = 2\nfaults = []\nsettings = { retry = '5s', payments = 1 }\nduration = '9s'";
    let protocol = bank().always("early", |step| match step.world.now() >= Time::secs(5) {
        true => Err("it is late".into()),
        false => Ok(()),
    });
    let summary = protocol.sweep(&Sweep { scenario: scenario(text), ..seeds(1) }).unwrap();
    let opening = &summary.failures[0].story[0];
    assert!(opening.ends_with("in 3 steps to 2 nodes and 0 faults in 3."), "{opening}");
}

#[test]
fn a_failure_that_luck_put_late_in_a_long_run_is_found_in_a_shorter_one() {
    struct Unlucky;
    impl Node for Unlucky {
        type Settings = ();
        type Message = ();
        type Timer = ();
        type Event = ();

        fn start(_: &(), cx: &mut Context<Self>) -> Self {
            cx.every(Time::millis(10), ());
            Self
        }

        fn receive(&mut self, _: NodeId, _: &(), _: &mut Context<Self>) {}

        fn timer(&mut self, _: &(), cx: &mut Context<Self>) {
            assert!(!cx.rng().one_in(60_000));
        }
    }
    let scenario = scenario("nodes = 1\nduration = '2000s'\nfaults = []");
    let summary = simulate::<Unlucky>("unlucky").sweep(&Sweep { scenario, ..seeds(1) }).unwrap();
    assert!(summary.failures[0].time > Some(Time::secs(200)), "{summary}");
    assert!(summary.runs[0].violations[0].time < Some(Time::secs(100)), "{summary}");
}

#[test]
fn a_failure_behind_another_gets_a_repro_of_its_own() {
    let protocol = bank().always("first", |_| Err("at once".into()));
    let folder = tempfile::tempdir().unwrap();
    let sweep = Sweep { keep_going: true, out: Some(folder.path().into()), ..buggy(30) };
    let failures = protocol.sweep(&sweep).unwrap().failures;
    let hidden = failures.iter().find(|failure| failure.property == "paid-once").unwrap();
    let repro = Document::read(Path::new(hidden.repro.as_ref().unwrap())).unwrap();
    assert!(is_recorded_run(&protocol.reproduce(&repro, &Reproduce::default()).unwrap()));
}

#[test]
fn a_different_repro_is_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let first = save(buggy(30), folder.path());
    let content = fs::read(&first).unwrap();
    assert_eq!(save(buggy(30), folder.path()), first);
    assert_ne!(save(Sweep { shrink: false, ..buggy(30) }, folder.path()), first);
    assert_eq!(fs::read(&first).unwrap(), content);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
}

#[test]
fn a_folder_that_cannot_be_written_loses_no_verdict() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let summary = bank().sweep(&Sweep { out: Some(file.path().into()), ..buggy(30) }).unwrap();
    assert_eq!((summary.verdict, summary.errors.len()), (Verdict::Fail, 1));
}

#[test]
fn no_truncated_repro_loads() {
    let text = text(buggy(30));
    for end in 0..text.trim_end().len() {
        assert!(replay(&text[..end], false).is_err(), "{}", &text[..end]);
    }
}

#[test]
fn a_newer_format_is_named_before_its_unknown_keys() {
    let newer = text(buggy(30)).replace("format = 2", "format = 3\nnovelty = true");
    assert!(replay(&newer, false).unwrap_err().to_string().contains("a newer Stepwell wrote it"));
}

#[test]
fn a_damaged_repro_never_panics() {
    let (text, mut rng) = (text(Sweep { shrink: false, ..buggy(30) }), Rng::new(0, 0));
    let mut refused = 0;
    for _ in 0..300 {
        let mut bytes = text.clone().into_bytes();
        bytes[rng.index(text.len())] = rng.pick(b"019-.\"[]\n\0\xffs%");
        refused += u32::from(replay(&String::from_utf8_lossy(&bytes), false).is_err());
    }
    assert!(refused > 150, "{refused}");
}

#[test]
fn a_repro_loads_as_editors_save_it() {
    let text = text(buggy(30));
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [text.trim_end().into(), windows.into_bytes(), utf16] {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write::<_, Vec<u8>>(&file, bytes).unwrap();
        let replayed =
            bank().reproduce(&Document::read(file.path()).unwrap(), &Reproduce::default());
        assert!(is_recorded_run(&replayed.unwrap()));
    }
}

#[test]
fn a_saved_repro_does_not_fail_a_test_whose_scenario_has_come_to_exclude_its_rule() {
    let (protocol, folder) =
        (bank().always("first", |_| Err("at once".into())), tempfile::tempdir().unwrap());
    protocol.sweep(&Sweep { out: Some(folder.path().into()), ..seeds(1) }).unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    let test = Test::new(&protocol).seeds(0..5).repros(folder.path());
    assert_eq!(test.scenario("exclude = ['first']").run().seeds, 5);
}
