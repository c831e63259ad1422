//! The logs of a run, and the operations that edit them. It shares no code with the validator.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::rc::Rc;

use serde_json::{Map, Value};

const MARKER: &str = "RDP_TRACE ";

#[derive(Clone, PartialEq)]
pub(crate) struct Line {
    /// With its newline, if it has one.
    text: String,
    /// The JSON after the marker.
    pub(crate) record: Option<Rc<Value>>,
    pub(crate) edited: bool,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Run {
    logs: Vec<Vec<Line>>,
    pub(crate) participants: usize,
}

impl Line {
    fn new(text: String) -> Self {
        let json = text.split_once(MARKER).and_then(|(_, json)| serde_json::from_str(json).ok());
        Self { text, record: json.map(Rc::new), edited: true }
    }

    /// Whether it is whole, and has a marker with no JSON after it.
    pub(crate) fn is_garbled(&self) -> bool {
        self.record.is_none() && self.text.contains(MARKER) && self.text.ends_with('\n')
    }

    fn get(&self, field: &str) -> Option<&Value> {
        self.record.as_ref()?.get(field)
    }

    /// Its record as `NODE:SEQUENCE`.
    pub(crate) fn name(&self) -> Option<String> {
        Some(format!("{}:{}", self.get("node")?.as_str()?, self.get("sequence")?))
    }

    fn is_among(&self, records: &str) -> bool {
        let (node, which) = records.split_once(':').unwrap();
        let Some(sequence) = self.get("sequence").and_then(Value::as_u64) else { return false };
        let named = match (which.split_once('='), which.split_once('-')) {
            (Some((field, value)), _) => self.get(field) == Some(&json(value)),
            (_, Some((first, last))) => (number(first)..=number(last)).contains(&sequence),
            _ => which == "*" || number::<u64>(which) == sequence,
        };
        named && (node == "*" || self.get("node").is_some_and(|name| name == node))
    }

    fn change(&mut self, change: impl FnOnce(&mut Map<String, Value>)) {
        let Some(old) = &self.record else { return };
        let mut record = Value::clone(old);
        change(record.as_object_mut().unwrap());
        if record != **old {
            let (prefix, _) = self.text.split_once(MARKER).unwrap();
            let text = format!("{prefix}{MARKER}{record}\n");
            *self = Self { text, record: Some(Rc::new(record)), edited: true };
        }
    }

    fn set(&mut self, assignments: &str) {
        let pairs = assignments.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        self.change(|record| {
            record.extend(pairs.map(|(field, value)| (field.into(), json(value))))
        });
    }
}

impl Run {
    /// Reads `0.out`, `1.out` and so on.
    pub(crate) fn read(folder: &Path) -> Self {
        let line = |text: &str| Line { edited: false, ..Line::new(text.to_owned()) };
        let texts =
            (0..).map_while(|log| fs::read_to_string(folder.join(format!("{log}.out"))).ok());
        let logs = Vec::from_iter(texts.map(|text| text.split_inclusive('\n').map(line).collect()));
        Self { participants: logs.len(), logs }
    }

    pub(crate) fn write(&self, folder: &Path) {
        for (log, lines) in self.logs.iter().enumerate() {
            let text = String::from_iter(lines.iter().map(|line| &*line.text));
            fs::write(folder.join(format!("{log}.out")), text).unwrap();
        }
    }

    pub(crate) fn lines(&self) -> impl Iterator<Item = &Line> {
        self.logs.iter().flatten()
    }

    /// Line `line`, from 1, of the log at `path`.
    pub(crate) fn line(&self, path: &str, line: u64) -> &Line {
        let log: usize = number(Path::new(path).file_stem().unwrap().to_str().unwrap());
        &self.logs[log][line as usize - 1]
    }

    /// Its actions and observations: a retry has one observation, and an execution three.
    pub(crate) fn counts(&self) -> (u64, u64) {
        let batch =
            |line: &Line| Some((line.get("node")?.to_string(), line.get("batch")?.as_u64()));
        let retries = BTreeSet::from_iter(self.lines().filter_map(batch)).len() as u64;
        let executions = self.lines().filter(|line| line.get("post").is_some()).count() as u64;
        (retries + executions, retries + 3 * executions)
    }

    /// Applies one operation.
    pub(crate) fn apply(&mut self, operation: &str) {
        let (first, rest) = word(operation);
        let (second, last) = word(rest);
        match first {
            "participants" => self.participants = number(rest),
            "renumber" => self.renumber(),
            "rename" => self.rename(second, last),
            "reverse" => self.log(second).reverse(),
            "line" => self.log(second).push(Line::new(format!("{last}\n"))),
            "chop" => {
                let line = self.log(second).last_mut().unwrap();
                *line = Line::new(line.text[..line.text.len() - number::<usize>(last)].to_owned());
            }
            records => self.apply_to(records, second, last),
        }
    }

    fn apply_to(&mut self, records: &str, verb: &str, arguments: &str) {
        let named = |line: &Line| line.is_among(records);
        let mut moved = vec![];
        for log in &mut self.logs {
            match verb {
                "drop" => log.retain(|line| !named(line)),
                "move" => moved.extend(log.extract_if(.., |line| named(line))),
                "copy" => {
                    let mut copies = Vec::from_iter(log.iter().filter(|line| named(line)).cloned());
                    copies.iter_mut().for_each(|copy| copy.set(arguments));
                    log.extend(copies);
                }
                _ => {
                    let lines = log.iter_mut().filter(|line| named(line));
                    lines.for_each(|line| rewrite(line, verb, arguments));
                }
            }
        }
        if verb == "move" {
            self.log(arguments).extend(moved);
        }
    }

    fn log(&mut self, log: &str) -> &mut Vec<Line> {
        &mut self.logs[number::<usize>(log)]
    }

    fn renumber(&mut self) {
        for log in &mut self.logs {
            let mut lines = Vec::from_iter(log.iter_mut().filter(|line| line.record.is_some()));
            lines.sort_by_key(|line| line.get("sequence").and_then(Value::as_u64));
            for (sequence, line) in lines.into_iter().enumerate() {
                line.change(|record| record["sequence"] = sequence.into());
            }
        }
    }

    /// No other string of a record is ever a location's name.
    fn rename(&mut self, old: &str, new: &str) {
        fn visit(value: &mut Value, old: &str, new: &str) {
            match value {
                Value::Array(names) => names.iter_mut().for_each(|name| visit(name, old, new)),
                name if name == old => *name = new.into(),
                _ => {}
            }
        }
        for line in self.logs.iter_mut().flatten() {
            line.change(|record| record.values_mut().for_each(|value| visit(value, old, new)));
        }
    }
}

fn rewrite(line: &mut Line, verb: &str, arguments: &str) {
    match verb {
        "set" => line.set(arguments),
        "unset" => line.change(|record| _ = record.remove(arguments)),
        "add" => line.change(|record| {
            let (field, amount) = word(arguments);
            if let Some(value) = record.get_mut(field) {
                *value = (value.as_u64().unwrap() + number::<u64>(amount)).into();
            }
        }),
        "replace" => {
            let (old, new) = arguments.split_once(" with ").unwrap();
            *line = Line::new(line.text.replace(old, new));
        }
        _ => panic!("there is no operation `{verb}`"),
    }
}

/// The first word, and the rest.
fn word(text: &str) -> (&str, &str) {
    text.split_once(' ').unwrap_or((text, ""))
}

fn number<T: std::str::FromStr>(text: &str) -> T {
    text.parse().unwrap_or_else(|_| panic!("`{text}` is not a number"))
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| panic!("`{text}` is not JSON"))
}
