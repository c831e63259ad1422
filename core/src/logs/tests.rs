use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::scanner::{Batch, Halt, Scanner};
use super::*;

const FORMAT: Format = Format { alarm: Some("cannot trace"), ..Format::new("toy", "TOY") };

/// Gives its bytes a few at a time, and runs dry after each few.
struct Trickle<'a> {
    bytes: &'a [u8],
    sizes: std::iter::Cycle<std::slice::Iter<'a, usize>>,
    /// How many bytes it has given since it last ran dry.
    given: usize,
}

impl Read for Trickle<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A file is not read until it could hold a whole byte order mark.
        if self.given >= 3 {
            self.given = 0;
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let size = buffer.len().min(*self.sizes.next().unwrap());
        let read = self.bytes.read(&mut buffer[..size])?;
        self.given += read;
        Ok(read)
    }
}

/// Each entry as `line text`, or the limit that was reached.
fn scan_in(bytes: &[u8], sizes: &[usize]) -> Result<Vec<String>, String> {
    let mut scanner =
        Scanner::new(Trickle { bytes, sizes: sizes.iter().cycle(), given: 0 }, &FORMAT);
    let mut batch = Batch::default();
    loop {
        match scanner.scan(&mut batch) {
            Ok(()) | Err(Halt::Drained) => {}
            Err(Halt::Ended) => break,
            Err(Halt::Limit(line, limit)) => return Err(format!("{line}: {limit}")),
            Err(Halt::Failed(error)) => panic!("{error}"),
        }
    }
    let show = |(line, entry)| match entry {
        Entry::Record(text) => format!("{line} {text}"),
        other => format!("{line} {other:?}"),
    };
    Ok(batch.entries().map(show).collect())
}

fn scan(bytes: impl AsRef<[u8]>) -> Vec<String> {
    scan_in(bytes.as_ref(), &[usize::MAX]).unwrap()
}

/// The record `{"a":"é"}` in each way that a line can hold it.
const DRESSES: &[&str] = &[
    r#"TOY {"a":"é"}"#,
    "12:00 [info ] x.cpp:93 | TOY  {\"a\":\"é\"} \r",
    r#"pod {app} {"label":1} TOYS and TOY {"a":"é"}"#,
    "\x1b[36mnode-1 |\x1b[0m \x1b[1;31m\x1b[KTOY\x1b[m\x1b[K {\"a\":\x1b[32m\"é\"}\x1b(B\x1b[m",
    r#"{"level":"info","msg":"TOY {\"a\":\"\u00e9\"}"}"#,
    r#"  { "msg" : "said TOY {\"a\":\"é\"}\n" , "z" : {"msg": 1} }"#,
    r#"node-1 | {x} {"note":"TOY no","msg":"\u001b[1mTOY {\"a\":\"é\"}\u001b[0m"}"#,
    "\x1b[33mweb |\x1b[0m {\"msg\":\"TOY {\\\"a\\\":\\\"é\\\"}\"}\x1b[0m",
    "\x1b[01;31mTO\x1b[mY {\"a\":\"é\"}",
    r#"{"MESSAGE":"TOY {\"a\":\"é\"}","ABOUT":"TOY no"}"#,
    r#"{"level":"INFO","fields":{"message":"TOY {\"a\":\"é\"}"}}"#,
    r#"{"log":"{\"msg\":\"TOY {\\\"a\\\":\\\"é\\\"}\"}\n","stream":"stdout"}"#,
];

#[test]
fn a_record_is_found_in_each_dress_with_or_without_a_newline() {
    for line in DRESSES {
        for end in ["", "\n", "\r\n"] {
            assert_eq!(scan(format!("other\n\n{line}{end}")), [r#"3 {"a":"é"}"#], "{line}");
        }
    }
}

#[test]
fn a_marker_outside_a_json_lines_msg_is_no_record() {
    assert!(scan("{\"msg\":\"hello\",\"note\":\"TOY {}\"}\nTOYS {}\nTOY\n").is_empty());
}

#[test]
fn only_the_first_marker_of_a_line_counts() {
    assert_eq!(scan("TOY x TOY {}\n"), ["1 x TOY {}"]);
}

#[test]
fn a_last_line_is_read_once_it_holds_a_whole_record_and_only_once() {
    assert!(scan("TOY {\"a\":").is_empty());
    assert_eq!(scan("TOY {\"a\":\n"), ["1 {\"a\":"]);
    assert_eq!(scan_in(b"TOY {}\nTOY {}\n", &[3]).unwrap(), ["1 {}", "2 {}"]);
    // What spoils the line afterwards is not lost.
    assert_eq!(scan_in(b"TOY {}junk\n", &[3]).unwrap(), ["1 {}", "1 {}junk"]);
}

#[test]
fn stray_bytes_matter_only_inside_a_record() {
    let found = scan(b"\0\0\xff\n\0\xfe TOY {}\nTOY {\"a\":\"\xff\"}\n");
    assert_eq!(found, ["2 {}", "3 Garbled(\"{\\\"a\\\":\\\"\u{fffd}\\\"}\")"]);
}

#[test]
fn an_alarm_counts_anywhere_in_a_line() {
    let found = scan("TOY {} cannot trace 1\nTOY {}\nx cannot trace 2");
    assert_eq!(found, ["1 Alarm(\"cannot trace 1\")", "2 {}", "3 Alarm(\"cannot trace 2\")"]);
}

#[test]
fn colour_codes_hide_no_alarm_and_a_broken_one_takes_no_line_with_it() {
    for end in ["", "\n"] {
        assert_eq!(scan(format!("cannot \x1b[1mtrace{end}")), ["1 Alarm(\"cannot trace\")"]);
    }
    assert_eq!(scan("\x1b[1\nTOY 1\n\x1b(\nTOY 2\n"), ["2 1", "4 2"]);
}

#[test]
fn a_very_long_line_hides_no_record_and_no_alarm() {
    let long = "\0".repeat(2 * MAX_RECORD_BYTES);
    assert_eq!(scan(format!("{long}\n{long}TOY {{}}\nTOY 1\n")), ["2 {}", "3 1"]);
    assert!(scan(format!("cannot trace{long}\n"))[0].starts_with("1 Alarm"));
}

#[test]
fn a_record_past_a_limit_is_refused_with_its_line() {
    let refused =
        |record: String| scan_in(format!("\nTOY {record}").as_bytes(), &[usize::MAX]).err();
    let text = |bytes: usize| format!("{{\"a\":\"{}\"}}", "x".repeat(bytes - 8));
    let nested =
        |depth: usize| format!("{{\"a\":{}{}}}\n", "[".repeat(depth - 1), "]".repeat(depth - 1));
    assert_eq!(refused(text(MAX_RECORD_BYTES)), None);
    assert_eq!(refused(nested(MAX_NESTING)), None);
    assert_eq!(refused(format!("{{\"a\":\"\\\"{}\"}}\n", "[".repeat(200))), None);
    for long in [text(MAX_RECORD_BYTES + 1) + "\n", "x".repeat(2 * MAX_RECORD_BYTES)] {
        assert_eq!(refused(long).unwrap(), "2: a record may be at most 1048576 bytes long");
    }
    assert_eq!(refused(nested(MAX_NESTING + 1)).unwrap(), "2: a record may nest at most 64 deep");
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn neither_the_encoding_nor_the_sizes_of_writes_change_what_is_read(
        lines in prop::collection::vec(prop::option::of(prop::sample::select(DRESSES)), 1..8),
        sizes in prop::collection::vec(1..40_usize, 1..6),
        encoding in 0..4,
    ) {
        let text = lines.iter().map(|line| line.unwrap_or("other 🌍")).collect::<Vec<_>>().join("\n");
        let marked = format!("\u{feff}{text}");
        let bytes = match encoding {
            0 => text.into_bytes(),
            1 => marked.into_bytes(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        let records = (1..).zip(&lines).filter(|(_, line)| line.is_some());
        let expected: Vec<_> = records.map(|(line, _)| format!(r#"{line} {{"a":"é"}}"#)).collect();
        prop_assert_eq!(scan_in(&bytes, &sizes).unwrap(), expected);
    }
}

/// A reader of one file, which the test writes.
struct Followed {
    _folder: TempDir,
    path: PathBuf,
    reader: Reader,
}

impl Followed {
    fn new(format: Format) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("out");
        let reader = Reader::new(format, std::slice::from_ref(&path));
        Self { _folder: folder, path, reader }
    }

    fn append(&mut self, text: &str) -> Vec<String> {
        let mut file = OpenOptions::new().create(true).append(true).open(&self.path).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        self.poll()
    }

    fn rewrite(&mut self, text: &str) -> Vec<String> {
        fs::write(&self.path, text).unwrap();
        // The first look finds the truncation, and the second reads on if it should.
        [self.poll(), self.poll()].concat()
    }

    fn poll(&mut self) -> Vec<String> {
        let mut found = vec![];
        let visit = |entry: Entry<'_>, place| {
            found.push(format!("{place:?} {}", entry.text()));
            ControlFlow::Continue(())
        };
        self.reader.poll(Duration::ZERO, 0, visit).unwrap();
        found
    }
}

#[test]
fn a_growing_file_gives_only_what_is_new() {
    let mut log = Followed::new(FORMAT);
    assert!(log.poll().is_empty() && log.reader.absent().is_some());
    assert!(log.append("T").is_empty() && log.reader.absent().is_none());
    assert_eq!(log.append("OY 1\nTOY {\"a\""), ["0:1 1"]);
    assert!(log.reader.remarks()[0].contains("out:2 holds half a record"));
    assert_eq!(log.append(":2}"), ["0:2 {\"a\":2}"]);
    assert_eq!(log.append("\nTOY 3\n"), ["0:3 3"]);
    assert!(log.poll().is_empty() && log.reader.remarks().is_empty());
}

#[test]
fn a_file_that_is_empty_at_first_may_turn_out_to_be_utf_16() {
    let mut log = Followed::new(FORMAT);
    assert!(log.append("").is_empty() && log.poll().is_empty());
    let bytes = "\u{feff}TOY 1\n".encode_utf16().flat_map(u16::to_le_bytes);
    fs::write(&log.path, Vec::from_iter(bytes)).unwrap();
    assert_eq!(log.poll(), ["0:1 1"]);
}

#[test]
fn a_truncated_file_keeps_its_records_even_if_it_has_grown_back() {
    for again in ["", "TOY 2\nTOY 3\nTOY 4\n"] {
        let mut log = Followed::new(FORMAT);
        log.append("TOY 1\n");
        assert!(log.rewrite(again).is_empty() && log.append("TOY 5\n").is_empty());
        assert_eq!(log.reader.quote([LineId::new(0, 1)])[&LineId::new(0, 1)], "1");
    }
}

#[test]
fn a_truncated_file_is_read_again_if_it_had_no_record_or_runs_span_restarts() {
    let mut log = Followed::new(FORMAT);
    log.append("starting\nstill starting\n");
    assert_eq!(log.rewrite("TOY 1\n"), ["0:1 1"]);

    let mut log = Followed::new(Format { spans_restarts: true, ..FORMAT });
    log.append("TOY 1\n");
    assert_eq!(log.rewrite("TOY 2\n"), ["1:1 2"]);
    assert_eq!(log.reader.name(0), log.reader.name(1));
}

#[test]
fn a_log_too_long_to_keep_is_read_in_order_and_quoted_from_its_file() {
    let record = |line: u64| format!("{line}{}", "x".repeat(10_000));
    let mut log = Followed::new(FORMAT);
    let found =
        log.append(&(1..=900).map(|line| format!("TOY {}\n", record(line))).collect::<String>());
    assert!(found.into_iter().eq((1..=900).map(|line| format!("0:{line} {}", record(line)))));
    let quoted = log.reader.quote([1, 700, 900].map(|line| LineId::new(0, line)));
    assert!(quoted.into_values().eq([1, 700, 900].map(record)));
}
