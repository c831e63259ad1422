//! Reads a history of a key-value store from JSON lines.

use std::borrow::Cow;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Event, History, KeyValue, Operation, Request, Value};
use crate::Error;
use crate::logs::present;
use crate::text::{abridged, printable, unknown};

const MAX_LINE_BYTES: u64 = 64 << 20;

/// An event, with its fields unparsed, since a nemesis may put anything in them.
#[derive(Deserialize)]
struct Line<'a> {
    #[serde(borrow)]
    process: &'a RawValue,
    #[serde(borrow, rename = "type")]
    kind: Option<&'a RawValue>,
    #[serde(borrow)]
    f: Option<&'a RawValue>,
    #[serde(borrow)]
    key: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "present")]
    value: Option<&'a RawValue>,
}

/// Reads a file of JSON lines, and names each event by its line.
///
/// # Errors
///
/// If the file cannot be read, has a bad event, or has no operation.
pub fn read(path: &Path) -> Result<History<KeyValue>, Error> {
    read_from(File::open(path).map_err(Error::io(path))?, path)
}

/// As [`read`], from any source. `path` is what errors call it.
pub fn read_from(source: impl Read, path: &Path) -> Result<History<KeyValue>, Error> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source);
    let mut text = BufReader::with_capacity(64 << 10, text);
    let mut history = History::new(KeyValue);
    let mut line = Vec::new();
    for number in 1.. {
        let at = |message: &str| {
            printable(&format!("{}:{number}: {}", path.display(), abridged(message))).into_owned()
        };
        line.clear();
        let length = text.by_ref().take(MAX_LINE_BYTES + 1).read_until(b'\n', &mut line);
        match length.map_err(|source| Error::io(path)(source))? as u64 {
            0 => break,
            1..=MAX_LINE_BYTES => {
                add(&mut history, number, &line).map_err(|message| Error::Input(at(&message)))?;
            }
            _ => return Err(Error::Limit(at("a line has at most 64 MiB"))),
        }
    }
    if history.operations().is_empty() {
        let path = path.display();
        return Err(Error::Input(format!(
            "{path} has no operations, so there is nothing to check"
        )));
    }
    Ok(history)
}

fn add(history: &mut History<KeyValue>, number: u64, line: &[u8]) -> Result<(), String> {
    let line = str::from_utf8(line).map_err(|_| "the line is not UTF-8")?;
    // Files that were joined have a byte order mark at the start of each part.
    let line = line.trim_start_matches('\u{feff}').trim_end();
    if line.is_empty() {
        return Ok(());
    }
    if !line.trim_start().starts_with('{') {
        return Err("expected an event; a history has one JSON object on each line".into());
    }
    let line: Line = serde_json::from_str(line).map_err(|error| match error.is_eof() {
        true => "the event is cut short; a history has one whole JSON object on each line".into(),
        false => error.to_string().replace(" at line 1 column ", " at column "),
    })?;
    let process = field("process", Some(line.process))?;
    match &process {
        Value::Text(name) if matches!(&**name, "nemesis" | ":nemesis") => return Ok(()),
        Value::Null => return Err("`process` is null".into()),
        _ => {}
    }
    let event = match &*word("type", line.kind)? {
        "invoke" => Event::Invoke(line.request()?),
        "ok" => Event::Ok(Value::Null),
        "fail" => Event::Fail,
        "info" => Event::Info,
        other => return Err(unknown("type", other, ["invoke", "ok", "fail", "info"])),
    };
    let event = match (event, history.open(&process)) {
        (event @ Event::Invoke(_), _) | (event, None) => event,
        (event, Some(open)) => line.ending(event, open)?,
    };
    history.push(number, process, event).map_err(|error| error.to_string())
}

impl Line<'_> {
    fn request(&self) -> Result<Request, String> {
        let key = field("key", self.key)?;
        let argument = || self.value.ok_or("missing field `value`");
        Ok(match &*word("f", self.f)? {
            "read" => Request::Read { key },
            "write" => Request::Write { key, value: field("value", Some(argument()?))? },
            "cas" => {
                let pair = argument()?;
                let [from, to]: [&RawValue; 2] = serde_json::from_str(pair.get())
                    .map_err(|_| format!("the value of a cas is [from, to], and not {pair}"))?;
                Request::Cas {
                    key,
                    from: field("value", Some(from))?,
                    to: field("value", Some(to))?,
                }
            }
            "append" => match field("value", Some(argument()?))? {
                Value::Text(text) => Request::Append { key, text },
                other => {
                    return Err(format!("the value of an append is a string, and not {other}"));
                }
            },
            other => return Err(unknown("f", other, ["read", "write", "cas", "append"])),
        })
    }

    /// Fills in the event that ends `open`. What it repeats of the request must be the same.
    fn ending(
        &self,
        event: Event<Request, Value>,
        open: &Operation<KeyValue>,
    ) -> Result<Event<Request, Value>, String> {
        let differs = |name: &str, here: &dyn std::fmt::Display, there: &dyn std::fmt::Display| {
            let (process, line) = (&open.process, open.invoked);
            Err(format!(
                "`{name}` is {here}, but process {process} invoked with {there} on line {line}"
            ))
        };
        let f = match open.request {
            Request::Read { .. } => "read",
            Request::Write { .. } => "write",
            Request::Cas { .. } => "cas",
            Request::Append { .. } => "append",
        };
        if self.f.is_some() && word("f", self.f)? != f {
            return differs("f", &word("f", self.f)?, &f);
        }
        let key = field("key", self.key)?;
        if key != Value::Null && key != *open.request.key() {
            return differs("key", &key, open.request.key());
        }
        // After `fail` and `info`, the value is often the error.
        let Event::Ok(_) = event else { return Ok(event) };
        let value = field("value", self.value)?;
        let argument = match &open.request {
            Request::Read { .. } => return Ok(Event::Ok(value)),
            Request::Write { value, .. } => value.clone(),
            Request::Cas { from, to, .. } => Value::Other(format!("[{from},{to}]").into()),
            Request::Append { text, .. } => Value::Text(text.clone()),
        };
        if value != Value::Null && value != argument {
            return differs("value", &value, &argument);
        }
        Ok(event)
    }
}

/// The value of a field, which is `null` if it is missing.
fn field(name: &str, json: Option<&RawValue>) -> Result<Value, String> {
    json.map_or(Ok(Value::Null), Value::parse).map_err(|cause| format!("bad `{name}`: {cause}"))
}

/// The text of a field that must be a string.
fn word<'a>(name: &str, json: Option<&'a RawValue>) -> Result<Cow<'a, str>, String> {
    #[derive(Deserialize)]
    struct Word<'a>(#[serde(borrow)] Cow<'a, str>);

    let json = json.ok_or_else(|| format!("missing field `{name}`"))?;
    let word = serde_json::from_str(json.get());
    word.map(|Word(word)| word).map_err(|_| format!("`{name}` is a string, and not {json}"))
}
