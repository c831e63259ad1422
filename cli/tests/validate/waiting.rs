//! The validator runs while this process writes the logs.

use std::fs::OpenOptions;
use std::io::{Read, Write};
use std::process::Child;
use std::thread::sleep;
use std::time::Duration;

use crate::{Folder, NODES, finish, sample};

/// Far longer than any test, so that an answer shows that it did not wait.
const WATCH: &str = "validate-trace --format json --wait-ms 600000 --participants 3";

fn append(folder: &Folder, name: &str, text: &[u8]) {
    let file = OpenOptions::new().create(true).append(true).open(folder.path(name));
    file.unwrap().write_all(text).unwrap();
}

/// Starts a validator, and returns once it has judged the logs as they are.
fn watch(folder: &Folder, paths: &str) -> Child {
    let mut child = folder.start(&format!("{WATCH} --log-level debug {paths}"));
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

/// A log without its last line, and that line.
fn all_but_last(log: &str) -> (&str, &str) {
    log.split_at(log.trim_end().rfind('\n').unwrap() + 1)
}

#[test]
fn no_prefix_of_a_run_is_rejected_while_it_grows_a_few_bytes_at_a_time() {
    let (folder, logs) = (Folder::new(), sample("quorum"));
    let mut child = folder.start(&format!("{WATCH} a.out b.out c.out"));
    // The opener's log comes first, since its last records are not needed for a whole run.
    for node in [1, 0, 2] {
        for piece in logs[node].trim_end().as_bytes().chunks(89) {
            assert!(child.try_wait().unwrap().is_none(), "{:?}", finish(child));
            sleep(Duration::from_millis(3));
            append(&folder, NODES[node], piece);
        }
    }
    finish(child).assert_valid();
}

#[test]
fn a_log_may_appear_late_in_a_directory() {
    let (folder, [a, b, c]) = (Folder::new(), sample("quorum"));
    folder.write("run/a/out", a);
    folder.write("run/b/out", b);
    let child = watch(&folder, "run");
    folder.write("run/c/out", c);
    finish(child).assert_valid();
}

#[test]
fn a_file_that_never_appears_is_an_error_that_names_it() {
    let answer = Folder::with(sample("quorum")).run("validate-trace --wait-ms 30 . late.out");
    answer.assert_error("late.out: no such file");
}

#[test]
fn a_line_that_ruins_the_run_ends_the_wait() {
    let [a, b, c] = sample("quorum");
    let folder = Folder::with([&a, &b, all_but_last(&c).0]);
    let child = watch(&folder, ".");
    append(&folder, "a.out", all_but_last(&a).1.as_bytes());
    finish(child).assert_fails("invalid", "sequence");
}

#[test]
fn a_ruinous_line_in_an_open_pipe_ends_the_wait() {
    let mut child = Folder::new().start(&format!("{WATCH} -"));
    let mut input = child.stdin.take().unwrap();
    input.write_all((sample("quorum").concat() + &sample("quorum")[0]).as_bytes()).unwrap();
    finish(child).assert_fails("invalid", "sequence");
}

#[test]
fn a_pipe_that_stays_open_leaves_the_run_incomplete() {
    let mut child = Folder::new().start("validate-trace --format json --wait-ms 1 -");
    let mut input = child.stdin.take().unwrap();
    input.write_all(sample("quorum").concat().as_bytes()).unwrap();
    while writeln!(input, "still here").is_ok() {}
    let answer = finish(child);
    answer.assert_fails("incomplete", "scenario");
    assert!(answer.out.contains("<stdin> is still open"), "{answer:?}");
}

#[test]
fn a_stuck_node_that_retries_for_ever_into_a_pipe_does_not_put_off_the_deadline() {
    let mut child = Folder::new().start("validate-trace --format json --wait-ms 1 -");
    let mut input = child.stdin.take().unwrap();
    let start = r#""kind":"start","expected_locations":["a"],"version":5"#;
    let retry = r#""kind":"send","message":"gossip","target":"a","txid":"2.1","pre_version":5"#;
    for sequence in 0.. {
        let fields =
            if sequence == 0 { start.to_owned() } else { format!(r#"{retry},"batch":{sequence}"#) };
        if writeln!(input, r#"RDP_TRACE {{"node":"a","sequence":{sequence},{fields}}}"#).is_err() {
            break;
        }
        sleep(Duration::from_millis(50));
    }
    finish(child).assert_fails("incomplete", "scenario");
}

#[test]
fn a_restart_that_truncates_a_log_loses_no_record() {
    let [a, b, c] = sample("quorum");
    let (most, last) = all_but_last(&c);
    let folder = Folder::with([&a, &b, most]);
    let child = watch(&folder, ".");
    folder.write("a.out", sample("wrong-choice").concat());
    sleep(Duration::from_millis(30));
    append(&folder, "c.out", last.as_bytes());
    finish(child).assert_valid();
}

#[test]
fn a_log_that_is_rotated_is_read_once_and_to_its_end() {
    let [a, b, c] = sample("quorum");
    let (most, last) = all_but_last(&c);
    let folder = Folder::with([&a, &b, most]);
    let child = watch(&folder, ".");
    std::fs::rename(folder.path("c.out"), folder.path("c.out.1")).unwrap();
    folder.write("c.out", last);
    finish(child).assert_valid();
}

/// The `quorum` run as it looks before the opener logs the first of its three timeouts, which it
/// numbers last. It seems whole, and does not replay.
fn with_a_late_write() -> (Folder, String) {
    let [a, b, c] = sample("quorum");
    let mut lines: Vec<String> = b.split_inclusive('\n').map(str::to_owned).collect();
    let late = lines.remove(17).replace("\"sequence\":16", "\"sequence\":18");
    let b = lines.concat().replace("\"sequence\":17", "\"sequence\":16");
    (Folder::with([a, b.replace("\"sequence\":18", "\"sequence\":17"), c]), late)
}

#[test]
fn a_mismatch_is_not_final_while_a_late_write_may_mend_it() {
    let (folder, late) = with_a_late_write();
    folder.validate(".").assert_fails("invalid", "replay");
    let child = watch(&folder, ".");
    append(&folder, "b.out", late.as_bytes());
    finish(child).assert_valid();
}

#[test]
fn a_mismatch_is_final_once_no_record_comes_whatever_else_is_logged() {
    let (folder, _) = with_a_late_write();
    let mut child = watch(&folder, ".");
    while child.try_wait().unwrap().is_none() {
        append(&folder, "b.out", b"still here\n");
        sleep(Duration::from_millis(20));
    }
    finish(child).assert_fails("invalid", "replay");
}
