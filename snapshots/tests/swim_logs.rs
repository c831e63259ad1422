//! What `validate-trace` and `check-schema` say of SWIM's logs.

use std::fs;
use std::path::{Path, PathBuf};

use insta::assert_snapshot;
use stepwell::{App, Status};
use tempfile::TempDir;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap().join("fixtures/swim").join(name)
}

/// Runs a command on the logs in a folder, and leaves the folder's name out of what it prints.
fn run(command: &str, folder: &Path) -> (Status, String) {
    let (mut out, mut err, folder) = (vec![], vec![], folder.to_str().unwrap());
    let arguments = command.split_whitespace().chain(["--protocol", "swim", folder]);
    let status = App::built_in().run(arguments, &mut out, &mut err);
    let text = String::from_utf8([out, err].concat()).unwrap();
    (status, text.replace(&format!("{folder}{}", std::path::MAIN_SEPARATOR), ""))
}

fn validate(folder: &Path, expected: Status) -> String {
    let (status, text) = run("validate-trace --wait-ms 0", folder);
    assert_eq!(status, expected, "{text}");
    text
}

/// The valid sample, with one log edited.
fn edited(name: &str, edit: impl Fn(String) -> String) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for log in ["a.log", "b.log", "c.log"] {
        let text = fs::read_to_string(fixture("valid").join(log)).unwrap();
        fs::write(folder.path().join(log), if log == name { edit(text) } else { text }).unwrap();
    }
    folder
}

fn replaced(name: &str, old: &str, new: &str) -> TempDir {
    edited(name, |text| {
        assert!(text.contains(old), "{old}");
        text.replacen(old, new, 1)
    })
}

fn rejection(name: &str, old: &str, new: &str) -> String {
    validate(replaced(name, old, new).path(), Status::Failed)
}

#[test]
fn the_sample_of_format_1_is_valid() {
    assert_snapshot!(validate(&fixture("valid"), Status::Passed));
    assert_eq!(run("check-schema", &fixture("valid")).0, Status::Passed);
}

#[test]
fn an_early_death() {
    assert_snapshot!(validate(&fixture("early-death"), Status::Failed));
}

#[test]
fn an_early_death_as_json() {
    assert_snapshot!(run("validate-trace --format json", &fixture("early-death")).1);
}

#[test]
fn a_record_that_falls() {
    assert_snapshot!(rejection(
        "a.log",
        r#""dead","member":"b","incarnation":1"#,
        r#""dead","member":"b","incarnation":0"#
    ));
}

#[test]
fn a_tombstone_that_expires_early() {
    assert_snapshot!(rejection("a.log", "45000000", "44000000"));
}

#[test]
fn an_incarnation_that_nobody_had() {
    assert_snapshot!(rejection("b.log", r#""c/1","incarnation":0"#, r#""c/1","incarnation":3"#));
}

#[test]
fn a_log_that_may_lack_its_last_records() {
    let logs = edited("b.log", |text| text.split_inclusive('\n').take(5).collect());
    assert_snapshot!(validate(logs.path(), Status::Failed));
}

#[test]
fn a_missing_log() {
    assert_snapshot!(validate(edited("c.log", |_| String::new()).path(), Status::Failed));
}

#[test]
fn a_killed_node_whose_next_life_goes_on_on_its_last_line() {
    let logs = replaced(
        "b.log",
        "ber\":\"a\",\"incarnation\":0,\"peer\":\"a\"}\nWARN restarting after a crash\n",
        "",
    );
    assert_snapshot!(validate(logs.path(), Status::Passed));
}

#[test]
fn a_killed_node_whose_log_ends_in_half_a_record() {
    let logs = edited("a.log", |text| text[..text.len() - 20].to_owned());
    assert_snapshot!(validate(logs.path(), Status::Passed));
}

#[test]
fn a_newer_format() {
    assert_snapshot!(validate(
        replaced("a.log", r#""format":1"#, r#""format":2"#).path(),
        Status::Error
    ));
}

#[test]
fn the_page_has_each_step_with_its_line() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("run.html");
    run(&format!("validate-trace --html {}", page.display()), &fixture("early-death"));
    let page = fs::read_to_string(page).unwrap();
    for text in
        ["raises its incarnation to 1", "6080000", "decides that b is Dead at 1", "justified-death"]
    {
        assert!(page.contains(text), "{text}");
    }
}

/// Each field of each record of the sample, in turn left out or given each sort of value.
#[test]
fn the_schema_and_the_validator_refuse_the_same_records() {
    use stepwell_core::logs::LineId;
    use stepwell_swim::trace::FORMAT;

    let values = ["null", "true", "0", "-1", "4294967296", "1.5", "\"\"", "\"x\"", "[]"];
    let long = format!("\"{}\"", "é".repeat(257));
    let mut records = vec![];
    for log in ["a.log", "b.log", "c.log"] {
        let text = fs::read_to_string(fixture("valid").join(log)).unwrap();
        let text = text.replace("\\\"", "\"").replace("}\"}", "}");
        for (_, record) in text.lines().filter_map(|line| line.split_once(FORMAT.marker)) {
            let fields: Vec<_> = record.trim_matches(['{', '}']).split(',').collect();
            for (index, field) in fields.iter().enumerate() {
                let others = [&fields[..index], &fields[index + 1..]].concat().join(",");
                let (name, _) = field.split_once(':').unwrap();
                let changed = |value| format!("{{{others},{name}:{value}}}");
                records.extend(values.into_iter().chain([&*long]).map(changed));
                records.extend([format!("{{{others}}}"), format!("{{{others},\"x\":0}}")]);
            }
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let lines = records.iter().map(|record| format!("{}{record}\n", FORMAT.marker));
    fs::write(folder.path().join("all.log"), String::from_iter(lines)).unwrap();
    let (_, violations) = run("check-schema", folder.path());
    for (line, record) in (1..).zip(&records) {
        let refused = stepwell_swim::swim()
            .validate_records([(LineId::new(0, line), &**record)], None)
            .is_err();
        assert_eq!(violations.contains(&format!("all.log:{line}:")), refused, "{record}");
    }
}
