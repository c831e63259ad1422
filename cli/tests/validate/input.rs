//! Logs as users bring them give the same verdict and counts as clean ones.

use std::io::Write;

use serde_json::{Value, json};

use crate::{Folder, finish, sample};

/// A line in CCF's JSON format.
fn as_json(line: &str) -> String {
    let message = line.split_once("| ").unwrap().1;
    json!({"h_ts": "2026-09-30T07:50:00Z", "level": "info", "msg": message, "tag": ""}).to_string()
}

/// A line whose record has its keys reversed, with spaces between them.
fn respelled(line: &str) -> String {
    let Some((head, record)) = line.split_once("RDP_TRACE ") else { return line.to_owned() };
    let Ok(Value::Object(fields)) = serde_json::from_str(record) else { panic!("{line}") };
    let fields: Vec<_> =
        fields.iter().rev().map(|(key, value)| format!("{key:?} : {value}")).collect();
    format!("{head}RDP_TRACE {{ {} }}", fields.join(" ,\t"))
}

fn each_line(change: impl Fn(&str) -> String) -> [String; 3] {
    sample("quorum").map(|log| log.lines().map(|line| change(line) + "\n").collect())
}

#[test]
fn either_format_is_read_behind_any_prefix() {
    let formats: [fn(&str) -> String; 4] =
        [str::to_owned, respelled, as_json, |line| as_json(&respelled(line))];
    let dresses = [
        ("", ""),
        ("\x1b[36mnode-1  | \x1b[0m", "\x1b[0m"),
        ("[pod/ccf-0/node] 2026-09-30T07:50:00.123456789Z ", ""),
        ("Sep 30 07:50:00 host cchost[812]: ", "\r\n\r"),
    ];
    for format in formats {
        for (prefix, suffix) in dresses {
            let logs = each_line(|line| format!("{prefix}{}{suffix}", format(line)));
            Folder::with(logs).validate("--participants 3 .").assert_valid();
        }
    }
}

#[test]
fn each_encoding_is_read_with_no_final_newline() {
    let encodings: [fn(String) -> Vec<u8>; 3] = [
        String::into_bytes,
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for encode in encodings {
        // The mark then stands right before a record.
        let records = |log: &str| log.split_once('\n').unwrap().1.trim_end().replace('\n', "\r\n");
        let logs = each_line(as_json).map(|log| encode(format!("\u{feff}{}", records(&log))));
        Folder::with(logs).validate(".").assert_valid();
    }
}

#[test]
fn other_lines_may_hold_anything() {
    let noise = b"\xff\xfe\0\0{\"msg\":[[[\n-----BEGIN CERTIFICATE-----\nRDP_TRACE\n\x1b[\n\0\0\0";
    let logs = sample("quorum").map(|log| {
        let lines = log.split_inclusive('\n').map(|line| [line.as_bytes(), noise].concat());
        lines.chain([vec![b'x'; 3 << 20]]).collect::<Vec<_>>().concat()
    });
    Folder::with(logs).validate(".").assert_valid();
}

#[test]
fn one_file_may_hold_all_nodes_in_any_order() {
    let (folder, all) = (Folder::new(), sample("quorum").concat());
    let mut lines: Vec<&str> = all.split_inclusive('\n').collect();
    for _ in 0..3 {
        lines = (0..lines.len()).map(|at| lines[(at * 7 + 3) % lines.len()]).collect();
        folder.write("all", lines.concat());
        folder.validate("all").assert_valid();
    }
}

#[test]
fn a_log_given_twice_is_read_once_and_a_copy_is_called_one() {
    let folder = Folder::with(sample("quorum"));
    folder.validate("a.out b.out ./a.out c.out a.out .").assert_valid();
    folder.write("copy.out", &sample("quorum")[0]);
    assert!(folder.validate(".").out.contains("two copies of one log"));
}

const SOURCE_CODE: &str = r#"// Each RDP_TRACE record has a sequence.
LOG_INFO_FMT("RDP_TRACE {}", record.dump());
LOG_FAIL_FMT("Failed to trace recovery-decision-protocol: {}", e.what());
"#;

#[test]
fn a_directory_stands_for_the_logs_under_it() {
    let (folder, [a, b, c]) = (Folder::new(), sample("quorum"));
    folder.write("run/a/out", a);
    folder.write("run/b/deep/node.log.1", b);
    folder.write("run/c's console", format!("\0\0\0{c}"));
    folder.write("run/a/core", b"\x7fELF\x02\x01\0RDP_TRACE {\"sequence\":0}\n");
    folder.write("run/a/ledger_1-9", b"\x09\0\0\xffRDP_TRACE {\0\n}\xfe RDP_TRACE \0\n");
    folder.write("run/a/trace.cpp", SOURCE_CODE);
    folder.write("run/a/config.json", r#"{"marker": "RDP_TRACE ", "node": {"id": 1}}"#);
    folder.write("run/a/cchost", "RDP_TRACE {}\n");
    folder.write("run/client.log", "no records\n");
    let answer = folder.validate("run");
    answer.assert_valid();
    assert_eq!(answer.json()["logs"].as_array().unwrap().len(), 4, "{answer:?}");
    folder.write("empty/notes.txt", "");
    folder.validate("run empty").assert_error("empty: no logs in this directory");
}

#[test]
fn a_file_with_no_record_matters_only_without_participants() {
    let folder = Folder::with(sample("quorum"));
    folder.write("d.out", "starting\n");
    folder.validate("--participants 3 . d.out").assert_valid();
    for paths in ["d.out .", ". d.out", ". ./d.out"] {
        folder.validate(paths).assert_fails("incomplete", "scenario");
    }
}

#[test]
fn standard_input_is_read_to_its_end() {
    let all = sample("quorum").concat();
    for (last, status) in [("", 0), ("RDP_TRACE {}\n", 1)] {
        let mut child = Folder::new().start("validate-trace --format json - -");
        let mut input = child.stdin.take().unwrap();
        input.write_all(all.as_bytes()).unwrap();
        // The run looks whole by now.
        std::thread::sleep(std::time::Duration::from_millis(100));
        input.write_all(last.as_bytes()).unwrap();
        drop(input);
        assert_eq!(finish(child).status, status);
    }
}

#[cfg(unix)]
#[test]
fn pipes_are_read_in_whatever_order_they_are_written() {
    let script = "mkfifo one two; (cat b.out >two; cat a.out >one) &
                  stepwell validate-trace --format json --wait-ms 0 one two /dev/stdin <c.out";
    Folder::with(sample("quorum")).shell(script).assert_valid();
}

#[cfg(unix)]
#[test]
fn a_record_late_in_a_long_pipe_is_quoted() {
    let padding = " ".repeat(300_000);
    let logs = sample("wrong-choice")
        .map(|log| log.replace("\"sequence", &format!("{padding}\"sequence")));
    let script = "cat a.out c.out b.out | stepwell validate-trace --format json -";
    let report = Folder::with(logs).shell(script).json();
    let cited = &report["error"]["locations"][0];
    assert_eq!(cited["file"], "<stdin>");
    assert!(cited["record"].as_str().unwrap().starts_with(r#"{"chosen":"c""#));
}

#[test]
fn control_characters_in_names_never_reach_the_terminal() {
    let hostile = |log: String| log.replace("\"b\"", "\"\\u001b[2J\u{9b}\\n\u{202e}\"");
    for name in ["quorum", "wrong-choice"] {
        let folder = Folder::with(sample(name).map(hostile));
        for format in ["text", "json"] {
            let answer = folder
                .run(&format!("validate-trace --wait-ms 0 --log-level trace --format {format} ."));
            let all = answer.out + &answer.err;
            assert!(
                all.contains("[2J") && !all.contains(|c: char| c.is_control() && c != '\n'),
                "{all}"
            );
        }
    }
}

#[test]
fn what_comes_before_the_first_record_of_a_file_with_any_name_counts() {
    let (folder, [a, b, c]) = (Folder::new(), sample("quorum"));
    let noise = "starting\n".repeat(10_000);
    folder.write("x", format!("Failed to trace recovery-decision-protocol\n{noise}{a}{b}{c}"));
    folder.validate(".").assert_fails("invalid", "record");
}

#[test]
fn an_export_is_read_on_one_line_or_many() {
    let events =
        |name| Value::from_iter(sample(name).concat().lines().map(|it| json!({"text": it})));
    let folder = Folder::new();
    for export in [events("quorum").to_string(), format!("{:#}", events("quorum"))] {
        folder.write("export.json", export);
        folder.validate(".").assert_valid();
    }
    folder.write("export.json", events("wrong-choice").to_string());
    let report = folder.validate(".").json();
    let cited = report["error"]["locations"][0]["record"].as_str().unwrap();
    assert!(cited.starts_with(r#"{"chosen":"c""#), "{report}");
}

#[test]
fn a_record_that_a_runtime_split_is_refused() {
    let [a, b, c] = sample("quorum");
    let a = a.replacen(",\"node\"", "\n07:50Z stdout F ,\"node\"", 1);
    Folder::with([a, b, c])
        .validate("a.out b.out c.out")
        .assert_error("a.out:2: a record is split");
}

#[cfg(unix)]
#[test]
fn gzip_is_read_from_files_and_pipes_and_must_be_whole() {
    let folder = Folder::with(sample("quorum"));
    let validate = "stepwell validate-trace --format json --wait-ms 0";
    folder.shell(&format!("gzip a.out b.out; mv b.out.gz b; {validate} .")).assert_valid();
    folder.shell(&format!("gzip <c.out | cat a.out.gz b - | {validate} -")).assert_valid();
    let cut = "head -c $(($(wc -c <b) - 1)) b >d; mv d b";
    folder.shell(&format!("{cut}; {validate} .")).assert_error("b: its gzip data is cut short");
}

#[cfg(unix)]
#[test]
fn what_may_hide_a_log_in_a_directory_is_refused() {
    for (script, words) in [
        ("ln -s gone d.log", "d.log: this link leads nowhere"),
        ("ln -s gone.log current", "current: this link leads nowhere"),
        ("mkfifo d.log", "d.log: a pipe is read only if"),
        ("tar cf old a.out", "old: tar files are not read"),
        ("tar czf 'o\nld' a.out", "o\\nld: tar files are not read"),
    ] {
        let script = format!("{script}; stepwell validate-trace --wait-ms 0 .");
        Folder::with(sample("quorum")).shell(&script).assert_error(words);
    }
}

#[cfg(unix)]
#[test]
fn links_sockets_and_reports_in_a_directory_change_nothing() {
    let folder = Folder::with(sample("quorum"));
    let _socket = std::os::unix::net::UnixListener::bind(folder.path("rpc")).unwrap();
    let validate = "stepwell validate-trace --format json --wait-ms 0";
    let links =
        "ln a.out hard; ln -s b.out soft.log; ln -s . loop; ln -s gone cchost; mkfifo control";
    let reports = format!("{validate} --html run.html --junit run.xml . >run.json");
    folder.shell(&format!("{links}; {reports}; {validate} .")).assert_valid();
}
