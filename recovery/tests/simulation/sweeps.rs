//! What sweeps of the correct node report.

use stepwell_core::Time;
use stepwell_core::report::Verdict;
use stepwell_core::sim::Sweep;
use stepwell_recovery::recovery;

use crate::{run, seeds, sweep};

#[test]
fn the_correct_node_keeps_every_property_and_meets_every_outcome() {
    let report = run(&sweep("swarm", seeds(1_000)));
    let text = report.to_string();
    assert_eq!(report.verdict, Verdict::Pass, "{text}");
    assert!(!text.contains("not exercised") && !text.contains("never fired"), "{text}");
    assert!(report.counters.values().all(|&runs| runs > 0), "{text}");
}

#[test]
fn each_scenario_ends_as_its_name_says() {
    let always = |scenario| {
        let mut counters = run(&sweep(scenario, 0..20)).counters;
        counters.remove("stale-opener");
        assert!(counters.values().all(|&runs| runs % 20 == 0), "{scenario}: {counters:?}");
        Vec::from_iter(counters.into_iter().filter(|&(_, runs)| runs > 0).map(|(name, _)| name))
    };
    assert_eq!(always("quorum"), ["finished", "opened-by-quorum"]);
    assert_eq!(always("failover"), ["finished", "opened-by-failover"]);
    assert_eq!(always("multiple-timeout"), ["finished", "forked", "opened-by-failover"]);
}

#[test]
fn one_run_warns_of_each_bad_end_that_it_counts() {
    let words = [
        ("forked", "the service forked"),
        ("never-opened", "no node opened"),
        ("stale-opener", "newer ledger"),
        ("stranded", "never learnt"),
    ];
    let reports = Vec::from_iter((0..300).map(|seed| run(&sweep("swarm", seed..seed + 1))));
    for (counter, words) in words {
        assert!(reports.iter().any(|report| report.counters[counter] > 0), "{counter}");
        for report in &reports {
            let warned = report.warnings.iter().any(|warning| warning.contains(words));
            assert_eq!(warned, report.counters[counter] > 0, "{report}");
        }
    }
    assert!(run(&sweep("multiple-timeout", 0..2)).warnings.is_empty());
}

#[test]
fn the_first_retry_goes_out_at_once() {
    let packets = |settings| {
        let scenario = format!(
            "nodes = 2\nduration = '50ms'\ncalm = false\nfaults = []\nlatency = {{ min = '1ms', max = '1ms' }}\n[settings]\n{settings}"
        );
        run(&sweep(&scenario, 0..1)).packets
    };
    assert_eq!(["", "delay_first_retry = true"].map(packets), [4, 0]);
}

#[test]
fn a_longer_timeout_forks_less_and_none_never_does() {
    let forks = |timeout| {
        let scenario = format!("nodes = 3\n[settings]\ntimeout = \"{timeout}\"");
        run(&sweep(&scenario, 0..200)).counters["forked"]
    };
    let [short, usual, none] = ["200ms", "2s", "0s"].map(forks);
    assert!(short > usual && usual > none && none == 0, "{short}, {usual}, {none}");
}

#[test]
fn a_run_ends_only_when_its_outcome_is_final() {
    let settings = "nodes = 3\n[settings]\ntimeout = \"300ms\"";
    let lingering = recovery().eventually("linger", Time::secs(10), |_| Err("".into()));
    let job = Sweep { keep_going: true, shrink: false, ..sweep(settings, seeds(400)) };
    let (usual, longer) = (run(&job), lingering.sweep(&job).unwrap());
    assert!(longer.events > usual.events);
    assert_eq!(usual.counters, longer.counters);
}

#[test]
fn a_run_waits_for_the_timeout_after_a_late_vote() {
    // Node 0 has chosen node 1, which is gone. Its only vote is the last word of node 2.
    let scenario = r#"
        nodes = 3
        duration = "400ms"
        settings = { timeout = "250ms", txids = ["2.2", "2.3", "2.1"] }
        faults = [
            { kind = "cut", nodes = [1, 2] },
            { kind = "crash", at = "150ms", nodes = [1] },
            { kind = "delay", packet = { from = 2, to = 0, nth = 3 }, by = "3s" },
            { kind = "crash", at = "350ms", nodes = [2] },
        ]"#;
    assert_eq!(run(&sweep(scenario, 0..1)).counters["opened-by-failover"], 1);
}

#[test]
fn an_older_ledger_that_opens_is_counted() {
    let stale = |txids| {
        let faults = "faults = [{ kind = \"mute\", nodes = [0] }]\nduration = \"5s\"";
        run(&sweep(&format!("nodes = 3\n{faults}\n[settings]\ntxids = {txids}"), 0..1)).counters["stale-opener"]
    };
    assert_eq!(stale(r#"["2.10", "2.9", "2.9"]"#), 1);
    assert_eq!(stale(r#"["2.9", "2.9", "2.10"]"#), 0);
}

#[test]
fn impossible_settings_and_faults_are_refused() {
    for (scenario, expected) in [
        ("[settings]\nretry = \"0s\"", "the retry must be from 1ms"),
        ("[settings]\ntimeout = \"1h\"", "the timeout must be from 1ms"),
        ("nodes = 3\n[settings]\ntxids = [\"2.9\"]", "1 txid for 3 nodes"),
        ("nodes = 1\n[settings]\ntxids = [\"2,9\"]", "expected a string of two 64-bit numbers"),
        ("nodes = 1\n[settings]\ntxids = [2.10]", "expected a string"),
        ("nodes = 1025", "over recovery's limit of 1024"),
        ("random_faults = [\"duplicate\"]", "does not admit duplicate"),
        ("faults = [{ kind = \"restart\", nodes = [0] }]", "does not admit restart"),
    ] {
        let error = recovery().sweep(&sweep(scenario, 0..1)).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_stale_opener_is_allowed_when_a_voter_missed_its_own_gossip() {
    // Node 1's gossip is lost until both nodes have timed out, and so chosen node 0.
    let lost =
        |to, nth| format!("{{ kind = 'loss', packet = {{ from = 1, to = {to}, nth = {nth} }} }}");
    let lost = [lost(0, 1), lost(0, 2), lost(1, 1), lost(1, 2)].join(", ");
    let scenario = format!(
        "nodes = 3\nlatency = {{ min = '1ms', max = '1ms' }}
        settings = {{ timeout = '150ms', txids = ['2.1', '2.2', '2.3'] }}
        faults = [{{ kind = 'absent', nodes = [2] }}, {lost}]"
    );
    let report = run(&sweep(&scenario, 0..1));
    let counted = ["opened-by-quorum", "stale-opener"].map(|name| report.counters[name]);
    assert_eq!((report.verdict, counted), (Verdict::Pass, [1, 1]), "{report}");
}
