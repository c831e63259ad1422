//! What the validator makes of emitted logs.

use std::fs;

use stepwell_core::Rng;
use stepwell_core::logs::LineId;
use stepwell_core::report::Verdict;
use stepwell_core::trace::Finality;
use stepwell_recovery::{Kind, Record, recovery};

use crate::{Emitted, seeds};

/// Each log's records, each with the time at the start of its line.
fn records(emitted: &Emitted) -> Vec<Vec<(String, String)>> {
    let entries = emitted.folder.path().read_dir().unwrap();
    let mut paths = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
    paths.sort();
    let record = |line: &str| {
        Some((line.split_once(' ')?.0.to_owned(), line.split_once("RDP_TRACE ")?.1.to_owned()))
    };
    let read = |path| fs::read_to_string(path).unwrap().lines().filter_map(record).collect();
    paths.into_iter().map(read).collect()
}

#[test]
fn logs_are_valid_if_the_run_finished_and_otherwise_incomplete() {
    let (seeds, mut finished) = (seeds(200), 0);
    for seed in seeds.clone() {
        let emitted = Emitted::new("swarm", seed, None);
        let Some(report) = emitted.validate() else { continue };
        let expected = if emitted.is("finished") { Verdict::Pass } else { Verdict::Incomplete };
        assert_eq!(report.verdict, expected, "seed {seed}: {report:?}");
        if let Some(error) = &report.error {
            assert_eq!(error.rule, "scenario", "seed {seed}: {report:?}");
            continue;
        }
        let warned = report.warnings.iter().any(|warning| warning.contains("fork"));
        assert_eq!(warned, emitted.is("forked"), "seed {seed}: {report:?}");
        finished += 1;
    }
    println!("{finished} of {} runs finished, and their logs are valid", seeds.end);
    assert!(finished * 4 > seeds.end * 3);
}

#[test]
fn json_logs_tell_the_same_run() {
    let [text, json] = ["text", "json"].map(|format| {
        let scenario = format!("nodes = 4\nfaults = []\n[settings]\nlog_format = \"{format}\"");
        Emitted::new(&scenario, 1, None)
    });
    for line in fs::read_to_string(json.folder.path().join("0.out")).unwrap().lines() {
        assert!(serde_json::from_str::<serde_json::Value>(line).unwrap()["msg"].is_string());
    }
    let [text, json] = [text, json].map(|emitted| emitted.validate().unwrap());
    assert_eq!((json.verdict, json.summary), (Verdict::Pass, text.summary));
}

#[test]
fn logs_have_gaps_in_versions_and_each_kind_of_race() {
    let scenario = "nodes = 5\nfaults = [{ kind = \"absent\", nodes = [4] }]\n[settings]";
    let logs = records(&Emitted::new(scenario, 0, None));
    let parse =
        |(_, record): &(_, String)| serde_json::from_str::<serde_json::Value>(record).unwrap();
    let logs = Vec::from_iter(logs.iter().map(|log| Vec::from_iter(log.iter().map(parse))));
    let somewhere = |field: &str, holds: fn(u64, u64) -> bool| {
        logs.iter().any(|log| {
            let values = Vec::from_iter(log.iter().filter_map(|record| record[field].as_u64()));
            values.windows(2).any(|pair| holds(pair[0], pair[1]))
        })
    };
    assert!(somewhere("version", |earlier, later| later > earlier + 3), "no gap");
    assert!(somewhere("version", |earlier, later| later < earlier), "no late write");
    assert!(somewhere("sequence", |earlier, later| later < earlier), "no lines out of order");
    let splits_a_retry = |three: &[serde_json::Value]| {
        three[0]["batch"].is_u64()
            && three[0]["batch"] == three[2]["batch"]
            && three[1]["kind"] != "send"
    };
    assert!(logs.iter().any(|log| log.windows(3).any(splits_a_retry)), "no split retry");
}

/// A validator that follows live nodes sees their logs grow by the clock, or one ahead of another.
#[test]
fn only_the_replay_rule_ever_objects_to_a_growing_log() {
    let (mut judged, mut mismatches) = (0, 0);
    for seed in seeds(20) {
        let logs = records(&Emitted::new("swarm", seed, None));
        let rng = &mut Rng::new(seed, 0);
        for by_the_clock in [true, false] {
            let (mut seen, mut read) = (vec![], vec![0; logs.len()]);
            let total: usize = logs.iter().map(Vec::len).sum();
            for count in 0..total {
                let open = (0..logs.len()).filter(|&log| read[log] < logs[log].len());
                let log = match by_the_clock {
                    true => open.min_by_key(|&log| &logs[log][read[log]].0).unwrap(),
                    false => rng.pick(&Vec::from_iter(open)),
                };
                let record = &logs[log][read[log]].1;
                read[log] += 1;
                seen.push((LineId::new(log, read[log] as u64), &**record));
                // Each judgement reads the whole run, so a long one gets a sample.
                let acted = Record::parse(record).unwrap().kind != Some(Kind::Send);
                if count > 100 && !(acted && rng.one_in(count as u64 / 20)) {
                    continue;
                }
                judged += 1;
                let replayed = recovery().validate_records(seen.iter().copied(), Some(logs.len()));
                let Some(problem) = replayed.unwrap().problem else { continue };
                match (problem.finality, &*problem.violation.rule) {
                    (Finality::Incomplete, _) => {}
                    (Finality::Provisional, "replay") => mismatches += 1,
                    _ => panic!("seed {seed}, lines {read:?}: {problem:?}"),
                }
            }
        }
    }
    println!("{mismatches} of {judged} prefixes had a provisional mismatch");
    assert!(judged > 0);
}
