//! Follows the records of one life of a node as it writes them.

use std::collections::BTreeMap;

use stepwell_core::logs;

use super::record::{FORMAT, LogRecord};
use crate::Record;
use crate::spec::{Cause, Change};

/// A node's view, as its `SWIM_TRACE` records have told it so far. With this, a program in any
/// language can be a [`Subject`](crate::Subject).
#[derive(Default)]
pub struct LiveView {
    records: u64,
    identity: String,
    view: BTreeMap<String, Record>,
}

impl LiveView {
    /// Whether a line of a log may hold a record.
    pub fn is_marked(line: &str) -> bool {
        line.contains(FORMAT.marker)
    }

    /// Reads a line of the node's log, and hands its record's change and cause to `changed`. An end
    /// record has no change. Fails for a record that is malformed or out of place.
    pub fn read(
        &mut self,
        line: &str,
        changed: impl FnOnce(Option<Change<&str>>, Option<Cause>),
    ) -> Result<(), String> {
        let Some(record) = logs::record_in(line, FORMAT.marker) else { return Ok(()) };
        let LogRecord { sequence, change, cause, .. } =
            LogRecord::parse(&record).map_err(|why| why.to_string())?;
        if sequence != self.records {
            return Err(format!("its `sequence` should be {}", self.records));
        }
        if matches!(change, Some(Change::Start { .. })) != (sequence == 0) {
            return Err("a life has one start record, which is its first".to_owned());
        }
        self.records += 1;
        let mut name = String::new();
        let change = change.map(|change| change.map(|member| name = member.into_owned()));
        match change {
            Some(Change::Start { .. } | Change::Renew(..)) => self.identity.clone_from(&name),
            Some(Change::Hold(..)) if name == self.identity => {
                return Err("a node holds no record of itself".to_owned());
            }
            Some(Change::Hold((), record)) => _ = self.view.insert(name.clone(), record),
            Some(Change::Forget(())) => _ = self.view.remove(&name),
            _ => {}
        }
        changed(change.map(|change| change.map(|()| &*name)), cause);
        Ok(())
    }

    /// Who the node is, once it has written its start record.
    pub fn identity(&self) -> Option<&str> {
        (self.records > 0).then_some(&self.identity)
    }

    /// Its record of each other member.
    pub fn view(&self) -> impl Iterator<Item = (&str, Record)> {
        self.view.iter().map(|(member, &record)| (&**member, record))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn line(sequence: u64, rest: &str) -> String {
        format!(r#"SWIM_TRACE {{"node":"a","life":1,"sequence":{sequence},"time_us":0,{rest}}}"#)
    }

    #[test]
    fn records_are_read_in_any_wrapping_and_only_in_order() {
        let start = r#""kind":"start","format":1,"min_suspicion_us":1"#;
        let alive = |member| format!(r#""kind":"alive","member":"{member}","incarnation":0"#);
        let mut log = LiveView::default();
        let mut read = |line: String| log.read(&line, |_, _| {});
        assert!(read(line(0, &alive("b"))).unwrap_err().contains("start record"));
        read(format!("12:00 \u{1b}[32m{}\u{1b}[0m caller=main.go", line(0, start))).unwrap();
        read(json!({"level": "info", "msg": line(1, &alive("b"))}).to_string()).unwrap();
        read("no record".to_owned()).unwrap();
        assert!(read(line(3, &alive("c"))).unwrap_err().contains("should be 2"));
        assert!(read("SWIM_TRACE {\"node\"".to_owned()).unwrap_err().contains("cut short"));
        assert!(read(line(2, &alive("a"))).unwrap_err().contains("of itself"));
        assert_eq!(Vec::from_iter(log.view().map(|(member, _)| member)), ["b"]);
    }
}
