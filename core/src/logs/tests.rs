use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::{self, Read, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::batch::Batch;
use super::scanner::{Halt, Scanner};
use super::*;

const FORMAT: Format = Format { alarm: Some("cannot trace"), ..Format::new("toy", "TOY") };

/// Gives its bytes a few at a time, and runs dry after each few.
struct Trickle {
    bytes: io::Cursor<Vec<u8>>,
    sizes: std::iter::Cycle<std::vec::IntoIter<usize>>,
    /// How many bytes it has given since it last ran dry.
    given: usize,
}

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.given >= 3 {
            self.given = 0;
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let size = buffer.len().min(self.sizes.next().unwrap());
        let read = self.bytes.read(&mut buffer[..size])?;
        self.given += read;
        Ok(read)
    }
}

/// Each entry as `line text`, or why the log is refused.
fn scan_in(bytes: &[u8], sizes: &[usize]) -> Result<Vec<String>, String> {
    let (bytes, sizes) = (io::Cursor::new(bytes.to_vec()), Vec::from(sizes).into_iter().cycle());
    let mut scanner = Scanner::new(Trickle { bytes, sizes, given: 0 }, &FORMAT, true);
    let (mut found, mut seen) = (vec![], BTreeSet::new());
    loop {
        let mut batch = Batch::default();
        let scanned = scanner.scan(&mut batch);
        let new = batch.entries(0).zip(batch.digests()).filter(|(_, digest)| seen.insert(*digest));
        found.extend(new.map(|((line_id, entry), _)| match entry.kind {
            batch::Kind::Record => format!("{} {}", line_id.line(), entry.text),
            other => format!("{} {other:?}({:?})", line_id.line(), entry.text),
        }));
        match scanned {
            Ok(()) | Err(Halt::Drained | Halt::Unfinished(_)) => {}
            Err(Halt::Ended | Halt::Program) => return Ok(found),
            Err(Halt::Limit(line, why) | Halt::Unreadable(line, why)) => {
                return Err(format!("{line}: {why}"));
            }
            Err(Halt::Failed(error)) => return Err(error.to_string()),
        }
    }
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(vec![], flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

#[track_caller]
fn assert_refused(bytes: impl AsRef<[u8]>, words: &str) {
    let scanned = scan_in(bytes.as_ref(), &[usize::MAX]);
    let text = String::from_utf8_lossy(bytes.as_ref());
    assert!(scanned.as_ref().is_err_and(|why| why.contains(words)), "{scanned:?} for {text}");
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
    r#"      "message": "TOY {\"a\":\"é\"}","#,
    r#"level=INFO msg="TOY {\"a\":\"é\"}" thread=main"#,
    r#"{"message":"TOY {\"a\":\"é\"}","original":"x TOY {\"a\":\"é\"}"}"#,
    r#"{"template":"TOY {}","message":"TOY {\"a\":\"é\"}"}"#,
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
fn a_marker_that_is_only_mentioned_is_no_record() {
    assert!(scan("{\"msg\":\"hello\",\"note\":\"TOY {}\"}\nTOYS {}\nTOY\n").is_empty());
    assert!(scan("sizes: 1084,79,89,5\n").is_empty());
}

const RECORD: &str = r#"{"node":"a","sequence":7}"#;

#[test]
fn each_record_of_a_line_is_read() {
    assert_eq!(
        scan("TOY x TOY {} | TOY {\"a\":\"TOY b\"}\n"),
        ["1 x", "1 {}", "1 {\"a\":\"TOY b\"}"]
    );
    let records = Vec::from_iter((0..150).map(|n| format!("{{\"sequence\":{n:10000}}}")));
    let lines = Vec::from_iter(records.iter().map(|record| format!("TOY {record}")));
    for export in [serde_json::json!(lines), serde_json::json!({"log": lines.join("\n")})] {
        let expected = records.iter().map(|record| format!("1 {record}"));
        assert!(scan(export.to_string()).into_iter().eq(expected));
    }
}

type Writer = fn(&str) -> String;

/// How runtimes write the first part of a line, and a line's end.
fn runtimes() -> [[Writer; 2]; 3] {
    fn docker(text: &str) -> String {
        format!("{}\n", serde_json::json!({"log": text, "stream": "stdout"}))
    }
    [
        [|it| format!("07:50Z stdout P {it}\n"), |it| format!("07:50Z stdout F {it}\n")],
        [docker, |it| docker(&format!("{it}\n"))],
        [|it| format!("{it}\r\n"); 2],
    ]
}

#[test]
fn a_record_that_is_split_anywhere_is_refused_and_one_that_only_breaks_off_is_not() {
    let line = format!("TOY {RECORD}");
    for [part, end] in runtimes() {
        for (head, tail) in (1..line.len()).map(|at| line.split_at(at)) {
            for between in [String::new(), end("other {words}")] {
                let log = [part(head), between, end(tail)].concat();
                assert_refused(&log, "split over several lines");
                assert_refused(log.trim_end(), "split over several lines");
                assert!(scan_in(log.as_bytes(), &[5]).is_err(), "{log}");
            }
            let killed = scan([part(head), end("{\"up\": {}}"), end(&line)].concat());
            assert_eq!(killed.last(), Some(&format!("3 {RECORD}")));
        }
    }
}

#[test]
fn a_form_that_is_not_read_is_refused_with_its_line() {
    let line = format!("TOY {RECORD}");
    for wrapped in [
        format!("1,\"{}\"", line.replace('"', "\"\"")),
        line.replace('"', "&quot;"),
        line.replace('"', "\\x22"),
        line.replace(' ', "%20").replace('"', "%22"),
        line.replace(' ', "\t"),
        format!("{{\"TOY\":{RECORD}}}"),
    ] {
        assert_refused(format!("\n{wrapped}\n"), "2: the record that begins `TOY");
    }
    let bytes = serde_json::json!({"MESSAGE": line.as_bytes()});
    assert_refused(format!("{line}\n{bytes}\n"), "2: a record is written as an array");
    assert_refused(format!("{bytes:#}\n"), "3: a record is written as an array");
    assert_refused(Vec::from_iter(line.encode_utf16().flat_map(u16::to_be_bytes)), "UTF-16");
    assert_refused([b"text\n", &*gzip(&line)].concat(), "2: gzip data follows text");
    assert_refused(gzip(b"\x28\xb5\x2f\xfd\x24\x05"), "zstd files are not read");
}

#[test]
fn gzip_that_is_cut_short_or_damaged_is_refused() {
    let whole = gzip(format!("TOY {RECORD}\n"));
    for length in 3..whole.len() {
        assert_refused(&whole[..length], "its gzip data is cut short");
    }
    assert_refused([&whole[..], b"TOY {} and more\n"].concat(), "its gzip data cannot be read");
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
        members in 0..3_usize,
    ) {
        let text = lines.iter().map(|line| line.unwrap_or("other 🌍")).collect::<Vec<_>>().join("\n");
        let marked = format!("\u{feff}{text}");
        let bytes = match encoding {
            0 => text.into_bytes(),
            1 => marked.into_bytes(),
            2 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        };
        let bytes = match members {
            0 => bytes,
            _ => bytes.chunks(bytes.len().div_ceil(members)).flat_map(gzip).collect(),
        };
        let records = (1..).zip(&lines).filter(|(_, line)| line.is_some());
        let expected: Vec<_> = records.map(|(line, _)| format!(r#"{line} {{"a":"é"}}"#)).collect();
        prop_assert_eq!(scan_in(&bytes, &sizes).unwrap(), expected);
    }
}

/// A reader of one file, which the test writes.
struct Followed {
    folder: TempDir,
    path: PathBuf,
    reader: Reader,
}

impl Followed {
    fn new(format: Format) -> Self {
        Self::given(format, "out")
    }

    /// The reader is given this path, in the file's folder.
    fn given(format: Format, given: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (path, reader) =
            (folder.path().join("out"), Reader::new(format, &[folder.path().join(given)]));
        Self { folder, path, reader }
    }

    fn append(&mut self, text: impl AsRef<[u8]>) -> Vec<String> {
        let mut file = OpenOptions::new().create(true).append(true).open(&self.path).unwrap();
        file.write_all(text.as_ref()).unwrap();
        self.poll()
    }

    fn rewrite(&mut self, text: &str) -> Vec<String> {
        fs::write(&self.path, text).unwrap();
        self.poll()
    }

    fn poll(&mut self) -> Vec<String> {
        let mut found = vec![];
        let visit = |entry: Entry<'_>, line_id| {
            found.push(format!("{line_id:?} {}", entry.text));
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
    assert_eq!(log.rewrite("TOY 1\n"), ["1:1 1"]);
    assert_eq!(log.reader.without_records().count(), 0);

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
        log.append((1..=900).map(|line| format!("TOY {}\n", record(line))).collect::<String>());
    assert!(found.into_iter().eq((1..=900).map(|line| format!("0:{line} {}", record(line)))));
    let quoted = log.reader.quote([1, 700, 900].map(|line| LineId::new(0, line)));
    assert!(quoted.into_values().eq([1, 700, 900].map(record)));
}

fn numbered(sequences: std::ops::Range<u32>) -> String {
    sequences.map(|n| format!("TOY {{\"node\":\"a\",\"sequence\":{n}}}\n")).collect()
}

#[track_caller]
fn assert_gives(found: Vec<String>, sequences: std::ops::Range<u32>) {
    let texts = found.iter().map(|it| format!("TOY {}\n", it.split_once(' ').unwrap().1));
    assert_eq!(
        BTreeSet::from_iter(texts).into_iter().collect::<String>(),
        numbered(sequences.clone())
    );
    assert_eq!(found.len(), sequences.len());
}

#[test]
fn a_log_that_is_renamed_is_read_on_under_both_names() {
    for given in ["", "out"].into_iter().take(if cfg!(unix) { 2 } else { 1 }) {
        let mut log = Followed::given(FORMAT, given);
        assert_gives(log.append(numbered(0..2)), 0..2);
        fs::write(&log.path, numbered(0..3)).unwrap();
        fs::rename(&log.path, log.folder.path().join("old")).unwrap();
        assert_gives(log.append(numbered(3..5)), 2..5);
        assert_gives(log.append(numbered(5..6)), 5..6);
    }
}

#[test]
fn a_log_that_is_copied_truncated_and_compressed_gives_each_record_once() {
    let mut log = Followed::given(FORMAT, "");
    let [copy, compressed] = ["out.1", "out.1.gz"].map(|name| log.folder.path().join(name));
    assert_gives(log.append(numbered(0..2)), 0..2);
    fs::write(&copy, numbered(0..3)).unwrap();
    assert_gives(log.poll(), 2..3);
    assert_gives(log.rewrite(&numbered(3..4)), 3..4);
    let bytes = gzip(numbered(0..3));
    for length in 6..=bytes.len() {
        fs::write(&compressed, &bytes[..length]).unwrap();
        assert!(log.poll().is_empty());
        assert_eq!(log.reader.absent().is_some(), length < bytes.len());
    }
    fs::remove_file(copy).unwrap();
    assert_gives(log.append(numbered(4..5)), 4..5);
    // A record that the log itself repeats is no copy.
    assert_gives(log.append(numbered(4..5)), 4..5);
}

#[test]
fn each_record_of_a_line_is_quoted_as_itself() {
    let mut log = Followed::new(FORMAT);
    log.append("TOY {\"a\":1} TOY {\"a\":2}\n");
    let quoted = log.reader.quote([0, 1].map(|index| LineId::nth(1, index)));
    assert!(quoted.into_values().eq(["{\"a\":1}", "{\"a\":2}"]));
}

#[test]
fn places_keep_their_lines_and_their_order_in_a_long_log() {
    let lines = [1, (1 << 20) - 1, 1 << 20, 1 << 40];
    let line_ids = lines.map(|line| LineId::nth(line, 5).in_log(3));
    assert!(line_ids.is_sorted() && line_ids.iter().all(|line_id| line_id.log() == 3));
    assert_eq!(line_ids.map(LineId::line), lines);
}
