//! Histories as users save them, and bad ones.

use std::path::Path;

use stepwell_core::history::{self, Decision};

const STALE: &str = r#"{"process": 0, "type": "invoke", "f": "write", "key": "a", "value": 3}
{"process": 0, "type": "ok", "f": "write", "key": "a", "value": 3}
{"process": 1, "type": "invoke", "f": "read", "key": "a", "value": null}
{"process": 1, "type": "ok", "f": "read", "key": "a", "value": null}
"#;

fn passes(bytes: impl AsRef<[u8]>) -> Result<bool, String> {
    let history =
        history::read_from(bytes.as_ref(), Path::new("h")).map_err(|it| it.to_string())?;
    Ok(history.check() == Decision::Linearizable)
}

/// A write, and then a read, each with its key and value.
fn write_then_read([key, value]: [&str; 2], [read_key, seen]: [&str; 2]) -> bool {
    passes(format!(
        r#"{{"process": 0, "type": "invoke", "f": "write", "key": {key}, "value": {value}}}
           {{"process": 0, "type": "ok"}}
           {{"process": 0, "type": "invoke", "f": "read", "key": {read_key}}}
           {{"process": 0, "type": "ok", "value": {seen}}}"#
    ))
    .unwrap()
}

#[test]
fn a_file_means_the_same_however_it_was_saved() {
    let nemesis =
        r#"{"process": "nemesis", "type": "info", "f": ["kill"], "value": {"n1": 1e999}}"#;
    let fresh = STALE.replace("null}", "3}");
    for (text, expected) in [(STALE, false), (&fresh, true)] {
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let variants: [Vec<u8>; _] = [
            text.into(),
            utf16,
            format!("\u{feff}{text}").into(),
            text.replace('\n', "\n\u{feff}").into(),
            text.replace('\n', "\r\n").into(),
            text.replace('\n', "\n \t\n\n").into(),
            text.trim_end().into(),
            text.replace('{', r#"{"time": 1.5, "error": [{"type": "x"}], "#).into(),
            text.replace('\n', &format!("\n{nemesis}\n")).into(),
            text.replace(r#""key": "a", "#, "").into(),
            text.replace(": 0,", r#": "c0","#).replace("write", r"writ\u0065").into(),
        ];
        for (index, variant) in variants.iter().enumerate() {
            assert_eq!(passes(variant), Ok(expected), "variant {index}");
        }
    }
}

#[test]
fn keys_and_values_are_equal_as_json_values_are() {
    let equal = [
        ["1", "1.0"],
        ["100", "1E+2"],
        ["0", "-0.0"],
        ["0.015", "1.50e-2"],
        ["-12.5", "-125e-1"],
        ["1e400", "10e399"],
        ["18446744073709551616", "18446744073709551616.0"],
        [r#""é""#, r#""\u00e9""#],
        [r#"{"a": [1, true], "b": null}"#, r#"{"b":null,"a":[1.0,true]}"#],
    ];
    let different = [
        ["1", r#""1""#],
        ["1", "true"],
        ["1.5", "-1.5"],
        ["0.1", "0.10000000000000000001"],
        ["9007199254740993", "9007199254740992.0"],
        ["18446744073709551616", "18446744073709551617"],
        ["null", r#""""#],
        ["[1]", r#""[1]""#],
    ];
    for (pairs, same) in [(&equal[..], true), (&different[..], false)] {
        for &[a, b] in pairs {
            assert_eq!(write_then_read(["0", a], ["0", b]), same, "values {a} and {b}");
            assert_eq!(write_then_read([a, "7"], [b, "7"]), same, "keys {a} and {b}");
        }
    }
}

#[test]
fn a_bad_event_is_named_by_its_line() {
    let open = r#"{"process": 0, "type": "invoke", "f": "cas", "key": "a", "value": [1, 2]}"#;
    let deep = format!(r#"{{"process": {}{}}}"#, "[".repeat(9_999), "]".repeat(9_999));
    let cases = [
        (r#"{"process": 0, "type": "o"#, "the event is cut short"),
        (r#"{"process": 0} {}"#, "trailing characters at column 16"),
        (r#"[0, "ok"]"#, "expected an event"),
        (r#"{"type": "ok"}"#, "missing field `process`"),
        (r#"{"process": 0}"#, "missing field `type`"),
        (r#"{"process": 0, "type": "ok", "type": "fail"}"#, "duplicate field `type`"),
        (r#"{"process": 0, "type": "done"}"#, r#"unknown type "done""#),
        (r#"{"process": 1, "type": "ok"}"#, "process 1 ends an operation, but has none open"),
        (open, "process 0 invokes an operation while the one that it invoked at 1 is open"),
        (r#"{"process": 0, "type": "ok", "f": "read"}"#, "`f` is read, but process 0 invoked"),
        (r#"{"process": 0, "type": "ok", "key": "b"}"#, r#"`key` is "b", but"#),
        (r#"{"process": 0, "type": "ok", "value": false}"#, "`value` is false, but"),
        (r#"{"process": 1, "type": "invoke", "f": "add"}"#, r#"unknown f "add""#),
        (r#"{"process": 1, "type": "invoke", "f": "write"}"#, "missing field `value`"),
        (r#"{"process": 1, "type": "invoke", "f": "cas", "value": [1]}"#, "the value of a cas"),
        (
            r#"{"process": 1, "type": "invoke", "f": "append", "value": 1}"#,
            "the value of an append",
        ),
        (&deep, "bad `process`: it nests more than 64 deep"),
    ];
    for (line, expected) in cases {
        let error = passes(format!("{open}\n\n{line}\n")).unwrap_err();
        assert!(error.starts_with(&format!("h:3: {expected}")), "{error}");
    }
    assert_eq!(passes(b"\n{\"process\": \"\xff\"}").unwrap_err(), "h:2: the line is not UTF-8");
}

#[test]
fn a_file_without_operations_is_no_pass() {
    for text in ["", "\u{feff}\n\n", r#"{"process": "nemesis", "type": "info", "f": "start"}"#] {
        assert_eq!(passes(text).unwrap_err(), "h has no operations, so there is nothing to check");
    }
}

#[test]
fn an_endless_line_is_refused() {
    let error = history::read_from(std::io::repeat(b' '), Path::new("h")).err().unwrap();
    assert_eq!(error.to_string(), "h:1: a line has at most 64 MiB");
}
