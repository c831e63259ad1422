//! `simulate`, `replay` and `merge`, across processes.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::{Finished, Sandbox};

#[test]
fn one_seed_gives_one_log() {
    let log = |seed| Sandbox::new().run(&format!("simulate --seed {seed} --log-level trace")).err;
    let first = log(42);
    assert!(first.lines().count() > 100 && first.contains("TRACE step{time=0s node=0}: start"));
    assert!(first == log(42) && first != log(43));
}

#[test]
fn the_info_level_has_the_faults_of_nodes_too() {
    let log = Sandbox::new().run("simulate --scenario lossy-crash --seed 0 --log-level info").err;
    assert!(log.contains("node=4}: crash") && log.lines().count() < 9, "{log}");
}

#[test]
fn threads_and_shards_change_nothing_in_a_report() {
    let sandbox = Sandbox::new();
    let sweep = |rest: &str| {
        sandbox.run(&format!("simulate --seeds 0..40 --bug stale-dead --format json {rest}"))
    };
    let whole = sweep("--jobs 1");
    assert_eq!((whole.status, &whole.json()["verdict"]), (1, &"fail".into()));
    assert_eq!(sweep("--jobs 3").out, whole.out);

    for shard in 1..=2 {
        sandbox.write(&format!("{shard}.json"), &sweep(&format!("--shard {shard}/2")).out);
    }
    let merged = sandbox.run("merge 2.json 1.json --format json");
    assert_eq!((merged.status, merged.out), (1, whole.out));
    let partial = sandbox.run("merge 1.json");
    assert!(partial.status == 2 && partial.err.contains("shard 2/2 is missing"));
}

#[cfg(target_os = "linux")]
#[test]
fn shards_merge_only_if_they_are_of_one_build() {
    let sandbox = Sandbox::new();
    // A shell makes the copies, since a file that this process has open for writing cannot run.
    let script = r#"cp "$0" copy; cp "$0" other; echo >>other
        shard() { "$1" simulate --protocol recovery --seeds 0..4 --format json --shard "$2"; }
        shard "$0" 1/2 >1.json; shard ./copy 2/2 >copy.json; shard ./other 2/2 >other.json
        grep -v '"build":' 1.json >old-1.json; grep -v '"build":' other.json >old-2.json"#;
    let made =
        Command::new("sh").args(["-ec", script, crate::BINARY]).current_dir(&sandbox.0).status();
    assert!(made.unwrap().success());
    for shards in ["1.json copy.json", "old-1.json old-2.json"] {
        assert_eq!(sandbox.run(&format!("merge {shards}")).status, 0, "{shards}");
    }
    for shards in ["1.json other.json", "1.json old-2.json", "old-1.json copy.json"] {
        let Finished { status, err, .. } = sandbox.run(&format!("merge {shards}"));
        assert!(status == 2 && err.contains("another build") && err.contains("2/2 again"), "{err}");
    }
}

#[test]
fn the_command_that_a_failure_prints_runs_it_again() {
    let sandbox = Sandbox::new();
    let found =
        sandbox.run("simulate --seeds 0..200 --fail-fast --bug stale-dead --junit junit.xml");
    let again = found.out.lines().find_map(|line| line.split_once("Run it again: stepwell "));
    let again = again.unwrap().1;
    let replayed = sandbox.run(again);
    assert!(
        replayed.status == 1 && replayed.out.contains("This is the run that the file recorded")
    );
    assert_eq!(sandbox.run(&format!("{again} --no-bug")).status, 0);

    let junit = sandbox.read("junit.xml");
    assert!(
        junit.contains("<testcase name=\"monotonic-view/order\"") && junit.contains("<failure ")
    );
}

#[cfg(unix)]
#[test]
fn a_signal_ends_a_sweep_with_a_report_that_is_not_a_pass() {
    for signal in ["-INT", "-TERM"] {
        let sandbox = Sandbox::new();
        let mut command =
            sandbox.command("simulate --seeds 0..999999999 --format json --log-level info");
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
        assert!(log.any(|line| line.unwrap().contains("seed 3:")));
        let kill = format!("kill {signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        log.for_each(drop);

        let finished = Finished::from(child.wait_with_output().unwrap());
        let report = finished.json();
        assert_eq!((finished.status, &report["verdict"]), (2, &"unfinished".into()));
        assert_eq!(report["ran"][0], format!("0..{}", report["seeds"]));
    }
}

#[test]
fn a_reader_that_is_slow_is_not_taken_for_a_node_that_hangs() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("simulate --scenario split-brain --seed 0 --log-level trace");
    let child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    // Longer than a step may take. Meanwhile the pipe is full.
    std::thread::sleep(std::time::Duration::from_secs(23));
    let output = child.wait_with_output().unwrap();
    assert!(output.stderr.len() > 1 << 17 && output.status.success(), "{}", output.status);
}
